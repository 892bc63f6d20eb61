//! The model of warps that all targets share.
//!
//! A warp's lanes run in lock step and reconverge as early as they can. Where that may not be enough,
//! because lanes or warps may have to wait for each other, the kernel becomes a coroutine: it tests
//! as it runs whether they really must, and only then suspends them.

mod barrier_unit;
pub(crate) mod coroutines;
pub(crate) mod lock_step;
pub(crate) mod native;
mod pairing;
pub(crate) mod plan;
mod routes;
mod scheduler;
pub(crate) mod spill;
mod versioning;
pub(crate) mod yields;

pub(crate) use barrier_unit::reserve_table;
