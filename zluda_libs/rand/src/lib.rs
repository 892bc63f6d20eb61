//! cuRAND's host API, with NVIDIA's sequences and orderings.

// The functions have NVIDIA's names and parameters.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod distribution;
mod functions;
mod generator;
mod pseudo;
mod quasi;
mod scramble;
#[allow(nonstandard_style, unused, clippy::all)]
#[rustfmt::skip]
#[path = "generated/curand.rs"]
mod types;

use libs_core::Kind;
use libs_core::entry::Library;
use types::*;

pub static LIBRARY: Library = Library { title: c"cuRAND", status, status_names: STATUS_NAMES };

fn status(kind: Kind) -> u32 {
    match kind {
        Kind::NoDriver => CURAND_STATUS_INITIALIZATION_FAILED,
        Kind::BadHandle => CURAND_STATUS_NOT_INITIALIZED,
        Kind::InvalidValue => CURAND_STATUS_OUT_OF_RANGE,
        Kind::NotSupported => CURAND_STATUS_TYPE_ERROR,
        Kind::OutOfMemory => CURAND_STATUS_ALLOCATION_FAILED,
        Kind::ExecutionFailed => CURAND_STATUS_LAUNCH_FAILURE,
        Kind::Internal | Kind::Status(_) => CURAND_STATUS_INTERNAL_ERROR,
    }
}

include!("generated/curand_table.rs");
