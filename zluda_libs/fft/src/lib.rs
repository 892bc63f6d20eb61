//! cuFFT. A plan is a list of passes, each of which transforms many lines along one axis. A CPU runs them
//! in a host function, and a GPU in kernels.

// The functions have NVIDIA's names and parameters.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod device;
mod functions;
mod host;
mod pass;
mod plan;
#[allow(nonstandard_style, unused, clippy::all)]
#[rustfmt::skip]
#[path = "generated/cufft.rs"]
mod types;

use libs_core::Kind;
use libs_core::entry::Library;
use types::*;

pub static LIBRARY: Library = Library { title: c"cuFFT", status, status_names: STATUS_NAMES };

fn status(kind: Kind) -> u32 {
    match kind {
        Kind::NoDriver => CUFFT_SETUP_FAILED,
        Kind::BadHandle => CUFFT_INVALID_PLAN,
        Kind::InvalidValue => CUFFT_INVALID_VALUE,
        Kind::NotSupported => CUFFT_NOT_SUPPORTED,
        Kind::OutOfMemory => CUFFT_ALLOC_FAILED,
        Kind::ExecutionFailed => CUFFT_EXEC_FAILED,
        Kind::Internal | Kind::Status(_) => CUFFT_INTERNAL_ERROR,
    }
}

include!("generated/cufft_table.rs");
