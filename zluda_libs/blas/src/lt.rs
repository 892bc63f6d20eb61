//! cuBLASLt.

mod algorithms;
mod descriptors;
mod layout;
mod matmul;
mod transform;
#[allow(nonstandard_style, unused, clippy::all)]
#[rustfmt::skip]
#[path = "generated/cublas_lt.rs"]
mod types;

use libs_core::entry::Library;
use types::*;

mod functions {
    use libs_core::{Binding, Out, Result};

    use super::types::cublasLtHandle_t;
    pub(super) use super::{algorithms::*, descriptors::*, matmul::*, transform::*};
    use crate::handle::{HANDLES, Settings};
    pub(super) use crate::status::{
        cublasGetCudartVersion as cublasLtGetCudartVersion,
        cublasGetProperty as cublasLtGetProperty, cublasGetStatusName as cublasLtGetStatusName,
        cublasGetStatusString as cublasLtGetStatusString,
    };

    pub fn cublasLtCreate(handle: Out<cublasLtHandle_t>) -> Result {
        let mut settings = Settings::default();
        settings.binding = Binding::new()?;
        handle.set(HANDLES.insert(settings))
    }

    pub fn cublasLtDestroy(handle: cublasLtHandle_t) -> Result {
        HANDLES.remove(handle.addr())
    }

    pub fn cublasLtGetVersion() -> usize {
        crate::status::VERSION as usize
    }
}

pub static LIBRARY: Library = Library {
    title: c"cuBLASLt",
    status: crate::status::status,
    status_names: crate::types::STATUS_NAMES,
};

include!("generated/cublas_lt_table.rs");
