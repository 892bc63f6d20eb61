//! Allocating, freeing and registering memory.

use super::prelude::*;
use crate::device::PITCH_ALIGNMENT;
use crate::invalid_value;
use crate::memory::{self, Allocation, Kind, Origin};
use crate::opencl::Placement;

pub fn cuMemGetInfo_v2(free: Option<Out<usize>>, total: Option<Out<usize>>) -> Result {
    let backend = Context::current()?.backend;
    let bytes = backend.device.properties.memory_bytes;
    Out::set_optional(free, backend.free_bytes() as usize)?;
    Out::set_optional(total, bytes as usize)
}

pub fn cuMemAlloc_v2(address: Out<CUdeviceptr>, size: usize) -> Result {
    address.set(memory::allocate(&Context::current()?, Placement::Device, size, 0)?)
}

pub fn cuMemAllocPitch_v2(
    address: Out<CUdeviceptr>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_size: c_uint,
) -> Result {
    require!(matches!(element_size, 4 | 8 | 16))?;
    let row = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
    cuMemAlloc_v2(address, row.checked_mul(height).ok_or(CUDA_ERROR_OUT_OF_MEMORY)?)?;
    pitch.set(row)
}

pub fn cuMemAllocManaged(address: Out<CUdeviceptr>, size: usize, flags: c_uint) -> Result {
    let context = Context::current()?;
    require!(flags == CU_MEM_ATTACH_GLOBAL.0 || flags == CU_MEM_ATTACH_HOST.0)?;
    address.set(memory::allocate(&context, Placement::Shared, size, flags)?)
}

pub fn cuMemHostAlloc(pointer: Out<*mut c_void>, size: usize, flags: c_uint) -> Result {
    let context = Context::current()?;
    let known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    require!(flags & !known == 0)?;
    // With unified addressing all pinned memory is mapped.
    let flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
    pointer.set(if size == 0 {
        0
    } else {
        memory::allocate(&context, Placement::Host, size, flags)?
    } as _)
}

pub fn cuMemAllocHost_v2(pointer: Out<*mut c_void>, size: usize) -> Result {
    cuMemHostAlloc(pointer, size, 0)
}

/// The allocation that starts at an address, if it is the program's to free.
pub(super) fn freeable(address: u64) -> Result<Arc<Allocation>> {
    let allocation =
        memory::find(address).filter(|it| it.address == address && it.origin == Origin::Program);
    allocation.ok_or_else(|| invalid_value())
}

fn free(address: u64, kinds: &[Kind]) -> Result {
    if address == 0 {
        return Ok(());
    }
    let allocation = freeable(address)?;
    require!(
        kinds.contains(&allocation.kind)
            || allocation.lease().is_some() && kinds.contains(&Kind::Device),
    )?;
    crate::pool::free_now(allocation)
}

pub fn cuMemFree_v2(address: CUdeviceptr) -> Result {
    if crate::graph::memory::owns(address) {
        return crate::graph::memory::free(address, None);
    }
    free(address, &[Kind::Device, Kind::Managed])
}

pub fn cuMemFreeHost(pointer: *mut c_void) -> Result {
    free(pointer as u64, &[Kind::Pinned])
}

pub fn cuMemHostRegister_v2(pointer: *mut c_void, size: usize, flags: c_uint) -> Result {
    let context = Context::current()?;
    let unsupported = CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;
    require!(
        flags & !(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | unsupported) == 0,
    )?;
    if flags & unsupported != 0 {
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    }
    memory::register(&context, pointer as u64, size, flags | CU_MEMHOSTREGISTER_DEVICEMAP)
}

pub use cuMemHostRegister_v2 as cuMemHostRegister;

pub fn cuMemHostUnregister(pointer: *mut c_void) -> Result {
    require!(!pointer.is_null())?;
    memory::find(pointer as u64).ok_or(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)?;
    free(pointer as u64, &[Kind::Registered])
}

fn on_host(pointer: *mut c_void) -> Result<Arc<Allocation>> {
    Context::current()?;
    memory::find(pointer as u64).filter(|it| it.is_on_host()).ok_or_else(|| invalid_value())
}

pub fn cuMemHostGetDevicePointer_v2(
    address: Out<CUdeviceptr>,
    pointer: *mut c_void,
    flags: c_uint,
) -> Result {
    require!(flags == 0)?;
    let allocation = on_host(pointer)?;
    let Some(seen_at) = device_pointer(&allocation, pointer as u64)? else {
        log::warn!("kernels on this device cannot reach registered memory: use cuMemHostAlloc");
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    };
    address.set(seen_at)
}

/// Where kernels see an address of an allocation, if they can.
pub(super) fn device_pointer(allocation: &Allocation, address: u64) -> Result<Option<u64>> {
    let start = allocation.device_address(|buffer| allocation.backend.locate(buffer))?;
    Ok(start.map(|start| start + (address - allocation.address)))
}

pub fn cuMemHostGetFlags(flags: Out<c_uint>, pointer: *mut c_void) -> Result {
    let allocation = memory::find(pointer as u64).filter(|it| it.kind != Kind::Device);
    let allocation = allocation.ok_or_else(|| invalid_value())?;
    flags.set(if allocation.is_on_host() { allocation.flags } else { CU_MEMHOSTALLOC_DEVICEMAP })
}

pub fn cuMemGetAddressRange_v2(
    start: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    address: CUdeviceptr,
) -> Result {
    Context::current()?;
    let allocation = memory::find(address).ok_or(CUDA_ERROR_NOT_FOUND)?;
    Out::set_optional(start, allocation.address)?;
    Out::set_optional(size, allocation.size)
}
