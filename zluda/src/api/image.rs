//! Finds the extent of code that a program gives by address or by file name.

use std::io::Read;

use ext::code::MAX_BYTES;

use super::convert::FromC;
use super::prelude::*;
use crate::code::{Failure, Image, Input};

/// PTX text, a fatbin, a fatbin's wrapper or a cubin, in the program's memory.
pub struct Address(*const u8);

impl FromC<*const c_void> for Address {
    unsafe fn from_c(pointer: *const c_void) -> Result<Self> {
        require!(!pointer.is_null()).map(|()| Self(pointer.cast()))
    }
}

impl Address {
    pub fn load(&self) -> Result<Image, Failure> {
        // SAFETY: `from_c` was promised a whole image.
        Image::load(unsafe { Input::at(self.0) }?)
    }
}

pub fn load_file(name: &CStr) -> Result<Image, Failure> {
    Image::load(Input::Single(&read_file(name)?))
}

pub fn read_file(name: &CStr) -> Result<Vec<u8>, Failure> {
    let path = crate::os::path(name);
    let mut bytes = Vec::new();
    std::fs::File::open(&path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            Failure::new(
                CUDA_ERROR_FILE_NOT_FOUND,
                format!("cannot read {}: {error}", path.display()),
            )
        })?;
    if bytes.len() > MAX_BYTES {
        return Err(ext::code::Error::TooLarge("module").into());
    }
    Ok(bytes)
}
