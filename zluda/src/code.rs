//! From the image that a program loads to kernels that a device can run.

mod attributes;
mod build;
pub mod cache;
pub mod compiler;
pub mod helper;
mod image;
pub mod job;
mod kernel;
mod link;
mod missing_ptx;
mod notice;
mod own_kernel;
mod variables;

use ext::cuda::*;
use ptx::ErrorKind;

pub use attributes::{AttributeOverrides, Attributes};
pub use build::CompiledKernel;
pub use ext::code::Input;
pub use image::Image;
pub use kernel::{Found, JitKernel, Needs};
pub use link::Linker;
pub use variables::{SharedVariables, Variables};

/// Why some code cannot run, for the program and for its user.
#[derive(Clone, Debug)]
pub struct Failure {
    pub code: CUresult,
    pub message: String,
}

impl Failure {
    pub fn new(code: CUresult, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    /// Tells the user, and gives the code for the program. Programs try several files to find theirs.
    pub fn report(&self) -> CUresult {
        let is_probe = self.code == CUDA_ERROR_FILE_NOT_FOUND;
        log::log!(if is_probe { log::Level::Info } else { log::Level::Error }, "{}", self.message);
        self.code
    }
}

impl From<ptx::Error> for Failure {
    fn from(error: ptx::Error) -> Self {
        let code = match error.kind {
            ErrorKind::Version => CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            ErrorKind::Unsupported => CUDA_ERROR_NOT_SUPPORTED,
            ErrorKind::Invalid | ErrorKind::Link | ErrorKind::Limit | ErrorKind::Internal => {
                CUDA_ERROR_INVALID_PTX
            }
        };
        Self::new(code, error)
    }
}

impl From<ext::code::Error> for Failure {
    fn from(error: ext::code::Error) -> Self {
        Self::new(CUDA_ERROR_INVALID_IMAGE, error)
    }
}

impl From<crate::opencl::Error> for Failure {
    fn from(error: crate::opencl::Error) -> Self {
        Self::new(error.into(), error)
    }
}
