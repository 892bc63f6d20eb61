//! Prints a finished kernel. The emitters decide nothing: each operation has one spelling.

mod opencl_c;
mod spirv;

use ptx_ir::{Error, Op};

use crate::compilation::Finished;
use crate::target::{Language, Target};

/// A SPIR-V module or OpenCL C source, as the target's language says.
pub fn emit(kernel: &Finished, target: &Target) -> Result<Vec<u8>, Error> {
    match target.language {
        Language::SpirV => spirv::write(kernel, target),
        Language::OpenClC => Ok(opencl_c::write(kernel, false)?.into()),
        Language::OpenClCWithPtx => Ok(opencl_c::write(kernel, true)?.into()),
    }
}

fn left_over(op: Op) -> Error {
    Error::internal(format!("`{op}` is left after the last pass"))
}
