//! Statuses and versions.

use std::ffi::CStr;

use libs_core::{Kind, Out, Result, version};

use crate::LIBRARY;
use crate::types::*;

pub(crate) const VERSION: u32 =
    CUBLAS_VER_MAJOR * 10000 + CUBLAS_VER_MINOR * 100 + CUBLAS_VER_PATCH;

pub(crate) fn status(kind: Kind) -> u32 {
    match kind {
        Kind::NoDriver | Kind::BadHandle => CUBLAS_STATUS_NOT_INITIALIZED,
        Kind::InvalidValue => CUBLAS_STATUS_INVALID_VALUE,
        Kind::NotSupported => CUBLAS_STATUS_NOT_SUPPORTED,
        Kind::OutOfMemory => CUBLAS_STATUS_ALLOC_FAILED,
        Kind::ExecutionFailed => CUBLAS_STATUS_EXECUTION_FAILED,
        Kind::Internal | Kind::Status(_) => CUBLAS_STATUS_INTERNAL_ERROR,
    }
}

pub fn cublasGetStatusName(status: u32) -> &'static CStr {
    LIBRARY.status_name(status).unwrap_or(c"<unknown>")
}

pub fn cublasGetStatusString(status: u32) -> &'static CStr {
    match status {
        CUBLAS_STATUS_SUCCESS => c"success",
        CUBLAS_STATUS_NOT_INITIALIZED => c"the handle is not valid, or the driver cannot start",
        CUBLAS_STATUS_ALLOC_FAILED => c"there is not enough memory",
        CUBLAS_STATUS_INVALID_VALUE => c"an argument is not valid",
        CUBLAS_STATUS_MAPPING_ERROR => c"a copy failed",
        CUBLAS_STATUS_EXECUTION_FAILED => c"the work could not be launched",
        CUBLAS_STATUS_NOT_SUPPORTED | CUBLAS_STATUS_ARCH_MISMATCH => {
            c"the operation is not supported"
        }
        _ => c"an internal error",
    }
}

/// The handle may be null.
pub fn cublasGetVersion(_: cublasHandle_t, version: Out<i32>) -> Result {
    version.set(VERSION as i32)
}

pub fn cublasGetProperty(which: u32, value: Out<i32>) -> Result {
    value.set(version::property([CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH], which)?)
}

pub fn cublasGetCudartVersion() -> usize {
    version::CUDART_VERSION
}
