//! cuSOLVER's dense part. Factorisations run on the host in double precision, and solves on the device.

// The functions have NVIDIA's names and parameters.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod factors;
mod handle;
mod numerics;
mod spectra;
#[allow(nonstandard_style, unused, clippy::all)]
#[rustfmt::skip]
#[path = "generated/cusolver.rs"]
mod types;
mod workspaces;

mod functions {
    pub(crate) use crate::factors::*;
    pub(crate) use crate::handle::*;
    pub(crate) use crate::spectra::*;
    pub(crate) use crate::workspaces::*;
}

use libs_core::Kind;
use libs_core::entry::Library;
use types::*;

pub static LIBRARY: Library = Library { title: c"cuSOLVER", status, status_names: STATUS_NAMES };

fn status(kind: Kind) -> u32 {
    match kind {
        Kind::NoDriver | Kind::BadHandle => CUSOLVER_STATUS_NOT_INITIALIZED,
        Kind::InvalidValue => CUSOLVER_STATUS_INVALID_VALUE,
        Kind::NotSupported => CUSOLVER_STATUS_NOT_SUPPORTED,
        Kind::OutOfMemory => CUSOLVER_STATUS_ALLOC_FAILED,
        Kind::ExecutionFailed => CUSOLVER_STATUS_EXECUTION_FAILED,
        Kind::Internal | Kind::Status(_) => CUSOLVER_STATUS_INTERNAL_ERROR,
    }
}

include!("generated/cusolver_table.rs");
