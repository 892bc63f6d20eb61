//! Contexts, primary and created.

use std::sync::atomic::Ordering;

use super::prelude::*;
use crate::context::{ContextHandle, Limit, current};
use crate::invalid_value;
use crate::services::Services;
use crate::stream::{Event, GREATEST_PRIORITY, Streams};

/// What NVIDIA's driver reports for every context since CUDA 3.2.
const API_VERSION: c_uint = 3020;

pub fn cuDevicePrimaryCtxRetain(context: Out<CUcontext>, device: &'static Device) -> Result {
    crate::context::primary(device).retain()?;
    context.set(crate::context::primary(device).handle.raw())
}

pub fn cuDevicePrimaryCtxRelease_v2(device: &'static Device) -> Result {
    crate::context::primary(device).release().map(drop)
}

pub fn cuDevicePrimaryCtxReset_v2(device: &'static Device) -> Result {
    crate::context::primary(device).reset()
}

pub fn cuDevicePrimaryCtxSetFlags_v2(device: &'static Device, flags: c_uint) -> Result {
    crate::context::primary(device).set_flags(flags)
}

pub fn cuDevicePrimaryCtxSetFlags(device: &'static Device, flags: c_uint) -> Result {
    match crate::context::primary(device).context() {
        Ok(_) => Err(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE),
        Err(_) => crate::context::primary(device).set_flags(flags),
    }
}

pub fn cuDevicePrimaryCtxGetState(
    device: &'static Device,
    flags: Out<c_uint>,
    active: Out<c_int>,
) -> Result {
    flags.set(crate::context::primary(device).flags())?;
    active.set(crate::context::primary(device).context().is_ok().into())
}

pub fn cuCtxCreate_v2(context: Out<CUcontext>, flags: c_uint, device: &'static Device) -> Result {
    let slot = ContextHandle::create(device, flags)?;
    current::push(slot.handle);
    context.set(slot.handle.raw())
}

pub fn cuCtxCreate_v3(
    context: Out<CUcontext>,
    _affinities: *mut CUexecAffinityParam,
    affinity_count: c_int,
    flags: c_uint,
    device: &'static Device,
) -> Result {
    match affinity_count {
        ..0 => Err(invalid_value()),
        0 => cuCtxCreate_v2(context, flags, device),
        1.. => Err(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY),
    }
}

pub fn cuCtxCreate_v4(
    context: Out<CUcontext>,
    parameters: Option<&mut CUctxCreateParams>,
    flags: c_uint,
    device: &'static Device,
) -> Result {
    let it = parameters.copied().unwrap_or_default();
    if !it.cigParams.is_null() {
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    }
    cuCtxCreate_v3(context, it.execAffinityParams, it.numExecAffinityParams, flags, device)
}

fn non_null(context: CUcontext) -> Result<Arc<ContextHandle>> {
    require!(!context.is_null())?;
    handles::get(context.into())
}

fn created(context: CUcontext) -> Result<Arc<ContextHandle>> {
    Some(non_null(context)?).filter(|slot| !slot.is_primary).ok_or(CUDA_ERROR_INVALID_CONTEXT)
}

fn pop_if_current(slot: &ContextHandle) {
    if current::handle() == Some(slot.handle) {
        current::pop();
    }
}

pub fn cuCtxDestroy_v2(context: CUcontext) -> Result {
    let slot = created(context)?;
    slot.reset()?;
    pop_if_current(&slot);
    Ok(())
}

pub fn cuCtxAttach(context: Out<CUcontext>, flags: c_uint) -> Result {
    require!(flags == 0)?;
    let slot = current::slot()?;
    slot.retain()?;
    context.set(slot.handle.raw())
}

pub fn cuCtxDetach(context: CUcontext) -> Result {
    let slot = non_null(context)?;
    if slot.release()? {
        pop_if_current(&slot);
    }
    Ok(())
}

pub fn cuCtxPushCurrent_v2(context: CUcontext) -> Result {
    current::push(non_null(context)?.handle);
    Ok(())
}

pub fn cuCtxPopCurrent_v2(context: Option<Out<CUcontext>>) -> Result {
    Out::set_optional(context, current::pop().ok_or(CUDA_ERROR_INVALID_CONTEXT)?.raw())
}

/// Replaces the top of the stack, or pops it when given null.
pub fn cuCtxSetCurrent(context: CUcontext) -> Result {
    let slot = (!context.is_null()).then(|| non_null(context)).transpose()?;
    current::pop();
    if let Some(slot) = slot {
        current::push(slot.handle);
    }
    Ok(())
}

pub fn cuCtxGetCurrent(context: Out<CUcontext>) -> Result {
    context.set(current::handle().unwrap_or(handles::Handle::NULL).raw())
}

pub fn cuCtxGetDevice_v2(device: Out<CUdevice>, context: CUcontext) -> Result {
    device.set(current::slot_or(context)?.device.ordinal)
}

pub fn cuCtxGetDevice(device: Out<CUdevice>) -> Result {
    device.set(current::slot()?.device.ordinal)
}

pub fn cuCtxSynchronize_v2(context: CUcontext) -> Result {
    current::slot_or(context)?.context()?.synchronize()
}

pub fn cuCtxSynchronize() -> Result {
    cuCtxSynchronize_v2(std::ptr::null_mut())
}

pub fn cuCtxRecordEvent(slot: Arc<ContextHandle>, event: Arc<Event>) -> Result {
    Streams::join(&slot.context()?, |stream| event.record(stream))
}

pub fn cuCtxWaitEvent(slot: Arc<ContextHandle>, event: Arc<Event>) -> Result {
    let context = slot.context()?;
    context.check()?;
    event.fence()?.map_or(Ok(()), |fence| context.part::<Streams>().follow(&fence))
}

pub fn cuCtxGetApiVersion(context: CUcontext, version: Out<c_uint>) -> Result {
    current::slot_or(context)?.context().map_err(|_| CUDA_ERROR_INVALID_CONTEXT)?;
    version.set(API_VERSION)
}

pub fn cuCtxGetId(context: CUcontext, id: Out<c_ulonglong>) -> Result {
    id.set(current::slot_or(context)?.context()?.id)
}

pub fn cuCtxGetFlags(flags: Out<c_uint>) -> Result {
    flags.set(current::slot()?.flags())
}

pub fn cuCtxSetFlags(flags: c_uint) -> Result {
    current::slot()?.set_flags(flags)
}

pub fn cuCtxGetLimit(value: Out<usize>, limit: CUlimit) -> Result {
    value.set(Context::current()?.limits.get(Limit::from_c(limit)?))
}

pub fn cuCtxSetLimit(limit: CUlimit, value: usize) -> Result {
    let context = Context::current()?;
    let limit = Limit::from_c(limit)?;
    require!(!context.part::<Services>().has_fixed(limit))?;
    context.limits.set(limit, value)
}

pub fn cuCtxGetCacheConfig(config: Out<CUfunc_cache>) -> Result {
    config.set(CUfunc_cache(Context::current()?.cache_config.load(Ordering::Relaxed)))
}

pub fn cuCtxSetCacheConfig(config: CUfunc_cache) -> Result {
    require!(config.name().is_some())?;
    Context::current()?.cache_config.store(config.0, Ordering::Relaxed);
    Ok(())
}

/// Like NVIDIA's current devices, ours have banks of one size.
pub fn cuCtxGetSharedMemConfig(config: Out<CUsharedconfig>) -> Result {
    Context::current()?;
    config.set(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)
}

pub fn cuCtxSetSharedMemConfig(config: CUsharedconfig) -> Result {
    Context::current()?;
    require!(config.name().is_some())
}

/// The device's attributes allow no persisting lines, so there are none to reset.
pub fn cuCtxResetPersistingL2Cache() -> Result {
    Context::current().map(drop)
}

pub fn cuCtxGetStreamPriorityRange(
    least: Option<Out<c_int>>,
    greatest: Option<Out<c_int>>,
) -> Result {
    Context::current()?;
    Out::set_optional(least, 0)?;
    Out::set_optional(greatest, GREATEST_PRIORITY)
}

pub use {
    cuCtxCreate_v2 as cuCtxCreate, cuCtxDestroy_v2 as cuCtxDestroy,
    cuCtxPopCurrent_v2 as cuCtxPopCurrent, cuCtxPushCurrent_v2 as cuCtxPushCurrent,
    cuDevicePrimaryCtxRelease_v2 as cuDevicePrimaryCtxRelease,
    cuDevicePrimaryCtxReset_v2 as cuDevicePrimaryCtxReset,
};
