//! The links between devices, and to the host. Copies cross them, but no kernel reaches another
//! device's memory, and OpenCL promises no atomic operation across a link.

use super::prelude::*;
use crate::context::ContextHandle;

pub fn cuDeviceCanAccessPeer(can: Out<c_int>, _device: &Device, _peer: &Device) -> Result {
    can.set(0)
}

pub fn cuCtxEnablePeerAccess(_peer: Arc<ContextHandle>, flags: c_uint) -> Result {
    Context::current()?;
    require!(flags == 0)?;
    Err(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED)
}

pub fn cuCtxDisablePeerAccess(_peer: Arc<ContextHandle>) -> Result {
    Context::current()?;
    Err(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED)
}

fn check_link(from: &Device, to: &Device) -> Result {
    if from.ordinal == to.ordinal { Err(CUDA_ERROR_INVALID_DEVICE) } else { Ok(()) }
}

pub fn cuDeviceGetP2PAttribute(
    value: Out<c_int>,
    attribute: CUdevice_P2PAttribute,
    from: &Device,
    to: &Device,
) -> Result {
    check_link(from, to)?;
    require!(attribute.name().is_some())?;
    value.set(0)
}

pub unsafe fn cuDeviceGetHostAtomicCapabilities(
    capabilities: Array<c_uint>,
    operations: Array<CUatomicOperation>,
    count: c_uint,
    _device: &Device,
) -> Result {
    // SAFETY: the program gives the arrays' length.
    unsafe {
        let operations = operations.read(count as usize)?;
        require!(count > 0 && operations.iter().all(|it| it.0 < CU_ATOMIC_OPERATION_MAX.0))?;
        capabilities.fill(count as usize, std::iter::repeat(0))
    }
}

pub unsafe fn cuDeviceGetP2PAtomicCapabilities(
    capabilities: Array<c_uint>,
    operations: Array<CUatomicOperation>,
    count: c_uint,
    from: &Device,
    to: &Device,
) -> Result {
    check_link(from, to)?;
    // SAFETY: the program gives the arrays' length.
    unsafe { cuDeviceGetHostAtomicCapabilities(capabilities, operations, count, from) }
}
