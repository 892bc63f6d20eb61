//! cuDNN 9. Convolutions and recurrent networks are built on the matrix product, and most of the rest on
//! one kernel that evaluates a formula over tensors.

// The functions have NVIDIA's names and parameters.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod activation;
mod backend;
mod batch_norm;
mod convolution;
mod ctc;
mod descriptor;
mod dropout;
mod formula;
mod handle;
mod pooling;
mod recurrent;
mod sampler;
mod tensor;
mod tensor_ops;
#[allow(nonstandard_style, unused, clippy::all)]
#[rustfmt::skip]
#[path = "generated/cudnn.rs"]
mod types;
mod view;
mod window;

mod functions {
    pub(crate) use crate::activation::*;
    pub(crate) use crate::backend::*;
    pub(crate) use crate::batch_norm::*;
    pub(crate) use crate::convolution::legacy::*;
    pub(crate) use crate::ctc::*;
    pub(crate) use crate::dropout::*;
    pub(crate) use crate::handle::*;
    pub(crate) use crate::pooling::*;
    pub(crate) use crate::recurrent::descriptors::*;
    pub(crate) use crate::recurrent::*;
    pub(crate) use crate::sampler::*;
    pub(crate) use crate::tensor::*;
    pub(crate) use crate::tensor_ops::*;
}

use libs_core::Kind;
use libs_core::entry::Library;
use types::*;

pub static LIBRARY: Library = Library { title: c"cuDNN", status, status_names: STATUS_NAMES };

fn status(kind: Kind) -> u32 {
    match kind {
        Kind::NoDriver => CUDNN_STATUS_NOT_INITIALIZED,
        Kind::BadHandle | Kind::InvalidValue => CUDNN_STATUS_BAD_PARAM,
        Kind::NotSupported => CUDNN_STATUS_NOT_SUPPORTED,
        Kind::OutOfMemory => CUDNN_STATUS_ALLOC_FAILED,
        Kind::ExecutionFailed => CUDNN_STATUS_EXECUTION_FAILED,
        Kind::Internal | Kind::Status(_) => CUDNN_STATUS_INTERNAL_ERROR,
    }
}

include!("generated/cudnn_table.rs");
