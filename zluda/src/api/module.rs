//! Modules.

use super::image::{self, Address};
use super::jit::Options;
use super::prelude::*;
use crate::code::{Failure, Image};
use crate::module::Module;
use crate::settings::SETTINGS;

fn load(
    module: Out<CUmodule>,
    mut options: Options,
    read: impl FnOnce() -> Result<Image, Failure>,
) -> Result {
    let context = Context::current()?;
    // A handler that exits would deadlock if it interrupted `malloc` in the parser.
    let _deferred = crate::os::signals::Deferred::handlers();
    let image = options.run(|| read()?.usable())?;
    module.set(Module::load(&context, image)?.handle.raw())
}

pub fn cuModuleLoad(module: Out<CUmodule>, path: &CStr) -> Result {
    load(module, Options::default(), || image::load_file(path))
}

pub fn cuModuleLoadData(module: Out<CUmodule>, code: Address) -> Result {
    load(module, Options::default(), || code.load())
}

pub use cuModuleLoadData as cuModuleLoadFatBinary;

pub unsafe fn cuModuleLoadDataEx(
    module: Out<CUmodule>,
    code: Address,
    option_count: c_uint,
    options: Array<CUjit_option>,
    values: *mut *mut c_void,
) -> Result {
    // SAFETY: the program gives the arrays' length and the logs' sizes.
    load(module, unsafe { Options::new(option_count, options, values) }?, || code.load())
}

pub fn cuModuleUnload(module: Arc<Module>) -> Result {
    if module.of_library { Err(CUDA_ERROR_NOT_PERMITTED) } else { module.unload() }
}

pub fn cuModuleGetLoadingMode(mode: Out<CUmoduleLoadingMode>) -> Result {
    mode.set(if SETTINGS.eager_loading { CU_MODULE_EAGER_LOADING } else { CU_MODULE_LAZY_LOADING })
}

pub fn cuModuleGetFunction(function: Out<CUfunction>, module: Arc<Module>, name: &str) -> Result {
    function.set(module.function(module.image.kernel_index(name)?)?.handle.raw())
}

pub fn cuModuleGetFunctionCount(count: Out<c_uint>, module: Arc<Module>) -> Result {
    count.set(module.image.kernel_count()? as c_uint)
}

pub unsafe fn cuModuleEnumerateFunctions(
    functions: Array<CUfunction>,
    room: c_uint,
    module: Arc<Module>,
) -> Result {
    let indices = 0..module.image.kernel_count()?.min(room as usize);
    let found: Result<Vec<CUfunction>> =
        indices.map(|index| Ok(module.listed_function(index)?.handle.raw())).collect();
    // SAFETY: the program gives the array's length.
    unsafe { functions.fill(room as usize, found?) }
}

/// Gives a variable's address and size, at least one of which the program must want.
pub fn give_variable(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    found: (u64, usize),
) -> Result {
    require!(address.is_some() || size.is_some())?;
    Out::set_optional(address, found.0)?;
    Out::set_optional(size, found.1)
}

pub fn cuModuleGetGlobal_v2(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    module: Arc<Module>,
    name: &str,
) -> Result {
    give_variable(address, size, module.global(name)?)
}
