//! cuSPARSE. Products that gather along compressed rows are kernels. Whatever scatters, sorts or solves
//! runs on the host, in the order of the stream.

// The functions have NVIDIA's names and parameters.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod conversions;
mod descriptors;
mod entries;
mod handle;
mod matrix;
mod merges;
mod products;
mod solves;
mod sorts;
#[allow(nonstandard_style, unused, clippy::all)]
#[rustfmt::skip]
#[path = "generated/cusparse.rs"]
mod types;
mod vectors;
mod workspaces;

mod functions {
    pub(crate) use crate::conversions::*;
    pub(crate) use crate::descriptors::*;
    pub(crate) use crate::handle::*;
    pub(crate) use crate::merges::*;
    pub(crate) use crate::products::*;
    pub(crate) use crate::solves::*;
    pub(crate) use crate::sorts::*;
    pub(crate) use crate::vectors::*;
    pub(crate) use crate::workspaces::*;
}

use libs_core::Kind;
use libs_core::entry::Library;
use types::*;

pub static LIBRARY: Library = Library { title: c"cuSPARSE", status, status_names: STATUS_NAMES };

fn status(kind: Kind) -> u32 {
    match kind {
        Kind::NoDriver => CUSPARSE_STATUS_NOT_INITIALIZED,
        Kind::BadHandle | Kind::InvalidValue => CUSPARSE_STATUS_INVALID_VALUE,
        Kind::NotSupported => CUSPARSE_STATUS_NOT_SUPPORTED,
        Kind::OutOfMemory => CUSPARSE_STATUS_ALLOC_FAILED,
        Kind::ExecutionFailed => CUSPARSE_STATUS_EXECUTION_FAILED,
        Kind::Internal | Kind::Status(_) => CUSPARSE_STATUS_INTERNAL_ERROR,
    }
}

include!("generated/cusparse_table.rs");
