//! What the driver, the launcher and our maths libraries agree on. All three come from one build.

mod names;

use std::fmt::Write;

use crate::cuda::{CUdevice, CUresult, c_char, c_int};
use crate::tables::TableId;
pub use names::{LIBRARIES, Library, SYMBOL_PREFIX};

/// The one export of the file with the libraries' code that is not NVIDIA's. It calls back with each function's library, name and [`Support`].
pub const LIST_FUNCTIONS: &str = "zluda_list_functions";
pub type ListFunctions = unsafe extern "C" fn(Visit, *mut ());
pub type Visit = unsafe extern "C" fn(*mut (), *const c_char, *const c_char, Support);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Support {
    Works,
    /// It returns the library's "not supported" status.
    Refused,
    /// Likewise, but it is in none of the current headers.
    Undeclared,
}

/// The id of [`Services`].
pub const SERVICES: TableId = *b"zluda-library-v1";

/// What the driver offers the libraries beyond the CUDA API.
#[repr(C)]
pub struct Services {
    pub size: usize,
    pub describe: unsafe extern "C" fn(*mut Traits, CUdevice) -> CUresult,
    /// The most detailed level that is wanted, from 0 for none to 5 for `trace`.
    pub log_level: extern "C" fn() -> c_int,
    pub log: unsafe extern "C" fn(level: c_int, message: *const c_char),
}

/// What a library's kernels are tuned by.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Traits {
    /// The width of a CPU's vectors, or 0 for a GPU. The host can use a CPU device's memory.
    pub vector_bytes: u32,
    /// How many work-groups keep the device busy.
    pub units: u32,
    /// The columns of one `dpas`, or 0 without matrix units.
    pub matrix_columns: u32,
    /// A work-item has room for 64 sums.
    pub has_large_registers: bool,
    pub has_doubles: bool,
    pub emulates_doubles: bool,
}

/// A kernel in OpenCL C, as the image of a module.
pub struct OwnKernel<'a> {
    pub name: &'a str,
    pub uses_doubles: bool,
    /// Each is a multiple of 8.
    pub parameter_sizes: Vec<u32>,
    /// It declares one kernel, `cuda_kernel`.
    pub source: &'a str,
}

const MAGIC: &str = "// zluda OpenCL C 1: ";

impl<'a> OwnKernel<'a> {
    pub fn image(&self) -> String {
        let mut image = format!("{MAGIC}{} {}", self.name, self.uses_doubles);
        self.parameter_sizes.iter().for_each(|size| _ = write!(image, " {size}"));
        format!("{image}\n{}\0", self.source)
    }

    pub fn parse(image: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(image.strip_prefix(MAGIC.as_bytes())?).ok()?;
        let (header, source) = text.trim_end_matches('\0').split_once('\n')?;
        let mut words = header.split(' ');
        let (name, uses_doubles) = (words.next()?, words.next()?.parse().ok()?);
        let parameter_sizes = words.map(|size| size.parse().ok()).collect::<Option<_>>()?;
        Some(Self { name, uses_doubles, parameter_sizes, source })
    }
}
