//! The model of warps that all targets share.
//!
//! A warp's lanes run in lock step and reconverge as early as they can. Where that may not be enough,
//! because lanes or warps may have to wait for each other, the kernel becomes a coroutine: it tests
//! as it runs whether they really must, and only then suspends them.

mod barrier_unit;
pub(crate) mod coroutines;
pub(crate) mod lock_step;
mod lone_spinners;
pub(crate) mod native;
mod pairing;
pub(crate) mod plan;
pub(crate) mod routes;
mod scheduler;
pub(crate) mod spill;
mod table;
mod together;
mod versioning;
pub(crate) mod whole_warps;
pub(crate) mod words;
pub(crate) mod yields;

pub(crate) use barrier_unit::{TABLE_BYTES as BARRIER_TABLE_BYTES, reserve_table};
