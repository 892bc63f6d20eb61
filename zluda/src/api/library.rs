//! Libraries and their kernels.

use super::convert::Given;
use super::function::give_parameter;
use super::image::{self, Address};
use super::jit::Options;
use super::module::give_variable;
use super::prelude::*;
use crate::code::{Failure, Image};
use crate::module::library::{Kernel, Library};

/// Neither library option matters: the code is always copied, and symbols are found by name.
fn load(
    library: Out<CUlibrary>,
    mut options: Options,
    library_options: &[CUlibraryOption],
    read: impl FnOnce() -> Result<Image, Failure>,
) -> Result {
    require!(library_options.iter().all(|option| option.0 < CU_LIBRARY_NUM_OPTIONS.0))?;
    library.set(Library::load(options.run(read)?).handle.raw())
}

macro_rules! loads {
    ($($name:ident($source:ty) => $read:expr;)*) => {$(
        pub unsafe fn $name(
            library: Out<CUlibrary>,
            source: $source,
            jit_options: Array<CUjit_option>,
            jit_values: *mut *mut c_void,
            jit_count: c_uint,
            options: Array<CUlibraryOption>,
            _values: *mut *mut c_void,
            count: c_uint,
        ) -> Result {
            // SAFETY: the program gives the arrays' lengths and the logs' sizes.
            let (jit, options) = unsafe {
                (Options::new(jit_count, jit_options, jit_values)?, options.read(count as usize)?)
            };
            load(library, jit, options, || $read(&source))
        }
    )*};
}

loads! {
    cuLibraryLoadData(Address) => Address::load;
    cuLibraryLoadFromFile(&CStr) => image::load_file;
}

pub fn cuLibraryUnload(library: Arc<Library>) -> Result {
    library.unload()
}

pub fn cuLibraryGetModule(module: Out<CUmodule>, library: Arc<Library>) -> Result {
    module.set(library.module(&Context::current()?)?.handle.raw())
}

pub fn cuLibraryGetKernel(kernel: Out<CUkernel>, library: Arc<Library>, name: &str) -> Result {
    kernel.set(library.kernel(library.image.kernel_index(name)?))
}

pub fn cuLibraryGetKernelCount(count: Out<c_uint>, library: Arc<Library>) -> Result {
    count.set(library.image.kernel_count()? as c_uint)
}

pub unsafe fn cuLibraryEnumerateKernels(
    kernels: Array<CUkernel>,
    room: c_uint,
    library: Arc<Library>,
) -> Result {
    let found = (0..library.image.kernel_count()?).map(|index| library.kernel(index));
    // SAFETY: the program gives the array's length.
    unsafe { kernels.fill(room as usize, found) }
}

pub fn cuLibraryGetGlobal(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: Arc<Library>,
    name: &str,
) -> Result {
    give_variable(address, size, library.module(&Context::current()?)?.global(name)?)
}

pub fn cuLibraryGetManaged(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: Arc<Library>,
    name: &str,
) -> Result {
    give_variable(address, size, library.managed(name)?)
}

/// No device has unified function pointers. A kernel is no device function on any.
pub fn cuLibraryGetUnifiedFunction(
    _: Out<*mut c_void>,
    library: Arc<Library>,
    name: &str,
) -> Result {
    require!(library.image.module()?.kernel(name).is_none())?;
    Err(CUDA_ERROR_NOT_FOUND)
}

pub fn cuKernelGetFunction(function: Out<CUfunction>, kernel: Arc<Kernel>) -> Result {
    function.set(kernel.function(&Context::current()?)?.handle.raw())
}

pub fn cuKernelGetLibrary(library: Out<CUlibrary>, kernel: Arc<Kernel>) -> Result {
    library.set(kernel.library.handle.raw())
}

pub fn cuKernelGetName(name: Out<*const c_char>, Given(kernel): Given<Kernel>) -> Result {
    name.set(kernel.any_code()?.name().as_ptr())
}

pub fn cuKernelGetParamCount(kernel: Arc<Kernel>, count: Out<usize>) -> Result {
    count.set(kernel.any_code()?.kernel().parameters.len())
}

pub fn cuKernelGetParamInfo(
    Given(kernel): Given<Kernel>,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result {
    give_parameter(kernel.any_code()?.kernel(), index, offset, size)
}

pub fn cuKernelGetAttribute(
    value: Out<c_int>,
    attribute: CUfunction_attribute,
    kernel: Arc<Kernel>,
    device: &'static Device,
) -> Result {
    value.set(kernel.code(device)?.attributes().get(attribute)?)
}

pub fn cuKernelSetAttribute(
    attribute: CUfunction_attribute,
    value: c_int,
    kernel: Arc<Kernel>,
    device: &'static Device,
) -> Result {
    kernel.code(device)?.attributes().set(attribute, value)
}

/// A preference, which has no effect where the cache's size is fixed.
pub fn cuKernelSetCacheConfig(_: Arc<Kernel>, config: CUfunc_cache, _: &Device) -> Result {
    require!(config.name().is_some())
}
