//! NCCL for communicators of one rank, in which every collective is a copy.

// The functions have NVIDIA's names and parameters.
#![allow(non_snake_case, non_upper_case_globals, clippy::too_many_arguments)]

mod collectives;
mod communicator;
mod group;
#[allow(nonstandard_style, unused, clippy::all)]
#[rustfmt::skip]
#[path = "generated/nccl.rs"]
mod types;

use libs_core::Kind;
use libs_core::entry::Library;
use types::*;

mod functions {
    pub(crate) use crate::{collectives::*, communicator::*, group::*};
}

pub static LIBRARY: Library = Library { title: c"NCCL", status, status_names: STATUS_NAMES };

fn status(kind: Kind) -> u32 {
    match kind {
        Kind::NoDriver | Kind::ExecutionFailed | Kind::OutOfMemory => ncclUnhandledCudaError,
        Kind::BadHandle | Kind::InvalidValue => ncclInvalidArgument,
        Kind::NotSupported => ncclInvalidUsage,
        Kind::Internal | Kind::Status(_) => ncclInternalError,
    }
}

include!("generated/nccl_table.rs");
