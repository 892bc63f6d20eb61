//! The tables behind `cuGetExportTable`: those of NVIDIA's runtime, and one of our own.

use crate::cuda::{CUDA_SUCCESS, CUdevice, CUfunction, CUresult, c_char, c_void};

/// The bytes of a table's `CUuuid`.
pub type TableId = [u8; 16];

pub const RUNTIME: TableId = 0x6bd5fb6c5bf4e74a8987d93912fd9df9_u128.to_be_bytes();
pub const HOOKS: TableId = 0xa094798c2e742e7493f20800200c0a66_u128.to_be_bytes();
pub const TOOLS: TableId = 0x42d85a8123f6cb478298f6e78a3aecdc_u128.to_be_bytes();
pub const STORAGE: TableId = 0xc693336e1121df11a8c368f355d89593_u128.to_be_bytes();
pub const HANDSHAKE: TableId = 0xd4082055bde6704b8d34ba123c66e1f2_u128.to_be_bytes();
pub const CHECKS: TableId = 0x263e88607cd2614392f6bbd5006dfa7e_u128.to_be_bytes();
pub const CONTEXT: TableId = 0x21318c60971432488ca641ff7324c8f2_u128.to_be_bytes();

/// The id of [`Tooling`].
pub const TOOLING: TableId = *b"zluda-tooling-v1";

/// What the driver offers the `zluda` command beyond the CUDA API. Fields are only ever appended.
#[repr(C)]
pub struct Tooling {
    /// The size of the driver's table, which tells a client which fields it has.
    pub size: usize,
    /// Needs `cuInit`.
    pub describe_device: unsafe extern "C" fn(*mut DeviceDescription, CUdevice) -> CUresult,
    /// Whether the driver implements the exported symbol of this name.
    pub implements: unsafe extern "C" fn(*mut bool, *const c_char) -> CUresult,
    /// From now on the listener gets each warning and error, whatever `ZLUDA_LOG` says. There is
    /// room for one.
    pub listen: unsafe extern "C" fn(Listener) -> CUresult,
    /// Builds a kernel into the cache, for blocks of this shape. `[0, 1, 1]` stands for all of one
    /// row, and `[0, 0, 0]` for all others.
    pub precompile: unsafe extern "C" fn(CUfunction, *const [u32; 3]) -> CUresult,
    /// Describes the cache, after clearing it if the flag is set. If kernels cannot be stored
    /// there, the driver warns of the reason.
    pub survey_cache: unsafe extern "C" fn(*mut CacheDescription, bool) -> CUresult,
    /// Builds kernels for the driver in the process with this id, which talks on standard input.
    pub serve_builds: unsafe extern "C" fn(u32) -> CUresult,
}

pub type Listener = unsafe extern "C" fn(message: *const c_char);
type GetExportTable = unsafe extern "C" fn(*mut *const c_void, *const TableId) -> CUresult;

impl Tooling {
    /// The table of a driver that is ours, and no older than this code.
    ///
    /// # Safety
    /// The function is a driver's `cuGetExportTable`, and stays loaded.
    pub unsafe fn find(get_export_table: GetExportTable) -> Option<&'static Self> {
        let mut table = std::ptr::null();
        // SAFETY: a table starts with its size, and lasts as long as the driver.
        unsafe {
            let fits = get_export_table(&mut table, &TOOLING) == CUDA_SUCCESS
                && *table.cast::<usize>() >= size_of::<Self>();
            fits.then(|| &*table.cast())
        }
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CacheDescription {
    /// UTF-8 that lasts as long as the process. Empty if the cache is off.
    pub folder: *const c_char,
    pub is_writable: bool,
    pub entries: u64,
    pub bytes: u64,
    pub limit_bytes: u64,
}

/// The strings are UTF-8 and last as long as the process.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DeviceDescription {
    /// With `device_index`, the value of `ZLUDA_DEVICE` that selects the device.
    pub platform_index: u32,
    pub device_index: u32,
    pub platform_name: *const c_char,
    pub device_name: *const c_char,
    pub driver_version: *const c_char,
    /// `GPU`, `CPU` or `accelerator`.
    pub kind: *const c_char,
    /// Short phrases, separated by `, `.
    pub features: *const c_char,
}
