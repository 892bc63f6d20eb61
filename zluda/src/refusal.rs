//! Refuses a call with the commonest of CUDA's errors, and logs why.

use std::panic::Location;

use ext::cuda::{CUDA_ERROR_INVALID_VALUE, CUresult};

/// Fails unless the arguments meet a condition.
macro_rules! require {
    ($condition:expr $(,)?) => {
        $crate::refusal::check($condition, stringify!($condition))
    };
}
pub(crate) use require;

#[track_caller]
pub fn check(holds: bool, condition: &str) -> Result<(), CUresult> {
    if holds {
        return Ok(());
    }
    log::debug!("refused at {}: expected `{condition}`", Location::caller());
    Err(CUDA_ERROR_INVALID_VALUE)
}

#[track_caller]
pub fn invalid_value() -> CUresult {
    log::debug!("refused at {}", Location::caller());
    CUDA_ERROR_INVALID_VALUE
}
