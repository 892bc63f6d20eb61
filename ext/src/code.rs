//! Finds the PTX in the images that programs hand to the driver.
//!
//! The readers take untrusted bytes. Their time and memory are linear in the input and in the
//! decompressed size, which [`MAX_BYTES`] limits.

pub mod cubin;
pub mod fatbin;
pub mod host;
mod image;
pub mod linked;

pub use image::Input;

/// The compute capability that the driver reports unless it is told otherwise: 7.5.
pub const DEFAULT_CAPABILITY: u32 = 80;

/// The most bytes that an image, or one decompressed entry of it, may take.
pub const MAX_BYTES: usize = 1 << 31;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the {0} is truncated or damaged")]
    Damaged(&'static str),
    #[error("the {0} is larger than the limit of {MAX_BYTES} bytes")]
    TooLarge(&'static str),
    #[error("too many units are linked into one module")]
    TooManyUnits,
    #[error("the module was linked by a later release of this driver: link it again")]
    Newer,
}

/// What an image is, going by its first four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A [`fatbin::Wrapper`], which exists only in memory.
    Wrapper,
    Fatbin,
    Cubin,
    Text,
}

impl Format {
    pub fn of(image: &[u8]) -> Self {
        match image.first_chunk().copied().map(u32::from_le_bytes) {
            Some(fatbin::WRAPPER_MAGIC) => Self::Wrapper,
            Some(fatbin::MAGIC) => Self::Fatbin,
            Some(cubin::MAGIC) => Self::Cubin,
            _ => Self::Text,
        }
    }
}

/// One PTX translation unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// The source file's name, or empty.
    pub name: String,
    pub text: Vec<u8>,
}

impl Unit {
    /// nvcc links its device runtime into programs that never call it.
    pub fn is_device_runtime(&self) -> bool {
        let contains = |word: &[u8]| self.text.windows(word.len()).any(|window| window == word);
        contains(b"__nv_static_") && contains(b"cuda_device_runtime")
    }
}

/// Little-endian fields of a `what`, with bounds checks.
#[derive(Clone, Copy)]
struct Fields<'a> {
    bytes: &'a [u8],
    what: &'static str,
}

impl<'a> Fields<'a> {
    fn slice(self, offset: usize, length: usize) -> Result<&'a [u8], Error> {
        self.rest(offset)?.bytes.get(..length).ok_or(Error::Damaged(self.what))
    }

    fn rest(self, offset: usize) -> Result<Self, Error> {
        Ok(Self { bytes: self.bytes.get(offset..).ok_or(Error::Damaged(self.what))?, ..self })
    }

    fn number(self, offset: usize, width: usize) -> Result<u64, Error> {
        let bytes = self.slice(offset, width)?;
        Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// A size or offset, which is small enough to add to others.
    fn size(self, offset: usize, width: usize) -> Result<usize, Error> {
        let size = usize::try_from(self.number(offset, width)?).ok();
        size.filter(|&size| size <= MAX_BYTES).ok_or(Error::TooLarge(self.what))
    }
}
