//! The versions that the libraries report, which are those of the headers that their tables come from.

use crate::{Error, Result};

/// That of CUDA 13.0's runtime.
pub const CUDART_VERSION: usize = 13000;

/// The major or the minor number, or the patch level.
pub fn property(version: [u32; 3], which: u32) -> Result<i32> {
    version
        .get(which as usize)
        .map(|&it| it as i32)
        .ok_or(Error::invalid("there is no such property"))
}
