//! Suspension and reconvergence, for every kind of device.

pub(crate) mod barrier_unit;
pub(crate) mod choose;
pub(crate) mod coroutines;
pub(crate) mod lock_step;
pub(crate) mod pairing;
pub(crate) mod predicate;
pub(crate) mod regions;
pub(crate) mod speculate;
pub(crate) mod wait_table;
pub(crate) mod waits;
