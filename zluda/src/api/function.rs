//! What can be asked of a function, and set for it.

use std::sync::atomic::Ordering;

use super::convert::Given;
use super::prelude::*;
use crate::invalid_value;
use crate::module::function::Function;

pub fn cuFuncGetAttribute(
    value: Out<c_int>,
    attribute: CUfunction_attribute,
    function: Arc<Function>,
) -> Result {
    value.set(function.attributes().get(attribute)?)
}

pub fn cuFuncSetAttribute(
    function: Arc<Function>,
    attribute: CUfunction_attribute,
    value: c_int,
) -> Result {
    function.attributes().set(attribute, value)
}

/// A preference, which has no effect where the cache's size is fixed.
pub fn cuFuncSetCacheConfig(_: Arc<Function>, config: CUfunc_cache) -> Result {
    require!(config.name().is_some())
}

/// A preference, which has no effect where the banks' size is fixed.
pub fn cuFuncSetSharedMemConfig(_: Arc<Function>, config: CUsharedconfig) -> Result {
    require!(config.name().is_some())
}

pub fn cuFuncLoad(function: Arc<Function>) -> Result {
    function.load()
}

pub fn cuFuncIsLoaded(state: Out<CUfunctionLoadingState>, function: Arc<Function>) -> Result {
    state.set(match function.loaded.load(Ordering::Relaxed) {
        true => CU_FUNCTION_LOADING_STATE_LOADED,
        false => CU_FUNCTION_LOADING_STATE_UNLOADED,
    })
}

pub fn cuFuncGetModule(module: Out<CUmodule>, Given(function): Given<Function>) -> Result {
    module.set(function.module.raw())
}

pub fn cuFuncGetName(name: Out<*const c_char>, Given(function): Given<Function>) -> Result {
    name.set(function.code.name().as_ptr())
}

pub fn cuFuncGetParamCount(function: Arc<Function>, count: Out<usize>) -> Result {
    count.set(function.code.kernel().parameters.len())
}

pub fn give_parameter(
    kernel: &ptx::Kernel,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result {
    let parameter = kernel.parameters.get(index).ok_or_else(|| invalid_value())?;
    offset.set(parameter.offset as usize)?;
    Out::set_optional(size, parameter.size as usize)
}

pub fn cuFuncGetParamInfo(
    Given(function): Given<Function>,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result {
    give_parameter(function.code.kernel(), index, offset, size)
}
