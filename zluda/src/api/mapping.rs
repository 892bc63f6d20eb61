//! Virtual memory management.

use super::convert::FromC;
use super::prelude::*;
use crate::handles::Object;
use crate::invalid_value;
use crate::memory::mapping::{self, GRANULARITY, Physical};
use crate::memory::{self, Location, location};

impl FromC<CUmemGenericAllocationHandle> for Arc<Physical> {
    unsafe fn from_c(handle: CUmemGenericAllocationHandle) -> Result<Self> {
        Physical::resolve(std::ptr::without_provenance_mut(handle as usize))
    }
}

/// The device at a location, or for the host any device, provided that it has virtual memory.
fn device_for(location: Location) -> Result<&'static Device> {
    let fits =
        |it: &&Device| !matches!(location, Location::Device(ordinal) if ordinal != it.ordinal);
    let device =
        crate::device::all().iter().filter(fits).find(|it| it.profile.has_virtual_memory());
    device.ok_or(CUDA_ERROR_NOT_SUPPORTED)
}

pub fn cuMemGetAllocationGranularity(
    granularity: Out<usize>,
    _: &CUmemAllocationProp,
    option: CUmemAllocationGranularity_flags,
) -> Result {
    require!(matches!(
        option,
        CU_MEM_ALLOC_GRANULARITY_MINIMUM | CU_MEM_ALLOC_GRANULARITY_RECOMMENDED
    ))?;
    device_for(Location::Host)?;
    granularity.set(GRANULARITY)
}

pub fn cuMemAddressReserve(
    address: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    wish: CUdeviceptr,
    flags: c_ulonglong,
) -> Result {
    require!(flags == 0)?;
    device_for(Location::Host)?;
    address.set(mapping::reserve(size, alignment, wish)?)
}

pub fn cuMemAddressFree(address: CUdeviceptr, size: usize) -> Result {
    mapping::free_reservation(address, size)
}

pub fn cuMemCreate(
    handle: Out<CUmemGenericAllocationHandle>,
    size: usize,
    properties: &CUmemAllocationProp,
    flags: c_ulonglong,
) -> Result {
    require!(flags == 0 && properties.type_ == CU_MEM_ALLOCATION_TYPE_PINNED)?;
    let location = Location::somewhere(&properties.location, CUDA_ERROR_INVALID_DEVICE)?;
    // PyTorch asks for a descriptor in case it is wanted later. Exporting one is what fails.
    let allowed = [CU_MEM_HANDLE_TYPE_NONE, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR];
    if !allowed.contains(&properties.requestedHandleTypes) || properties.allocFlags.usage != 0 {
        log::info!(
            "memory from cuMemCreate can be neither shared with another process nor put to a special use"
        );
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    }
    let physical = Physical::create(device_for(location)?.backend()?, size, location)?;
    handle.set(physical.raw::<()>() as u64)
}

pub fn cuMemRelease(physical: Arc<Physical>) -> Result {
    physical.release()
}

pub fn cuMemRetainAllocationHandle(
    handle: Out<CUmemGenericAllocationHandle>,
    address: *mut c_void,
) -> Result {
    handle.set(Physical::retain_at(address as u64)?.raw::<()>() as u64)
}

pub fn cuMemGetAllocationPropertiesFromHandle(
    properties: Out<CUmemAllocationProp>,
    physical: Arc<Physical>,
) -> Result {
    let (type_, location) = (CU_MEM_ALLOCATION_TYPE_PINNED, physical.location.to_c());
    properties.set(CUmemAllocationProp { type_, location, ..Default::default() })
}

pub fn cuMemMap(
    address: CUdeviceptr,
    size: usize,
    offset: usize,
    physical: Arc<Physical>,
    flags: c_ulonglong,
) -> Result {
    require!(flags == 0)?;
    physical.map(address, size, offset)
}

pub fn cuMemUnmap(address: CUdeviceptr, size: usize) -> Result {
    mapping::unmap(address, size)
}

pub unsafe fn cuMemSetAccess(
    address: CUdeviceptr,
    size: usize,
    list: Array<CUmemAccessDesc>,
    count: usize,
) -> Result {
    // SAFETY: the program gives the list's length.
    let grants = location::grants(unsafe { list.read(count) }?, CUDA_ERROR_INVALID_VALUE)?;
    grants.iter().try_for_each(|&(location, _)| device_for(location).map(drop))?;
    mapping::set_access(address, size, &grants)
}

pub fn cuMemGetAccess(
    flags: Out<c_ulonglong>,
    location: &CUmemLocation,
    address: CUdeviceptr,
) -> Result {
    let location = Location::somewhere(location, CUDA_ERROR_INVALID_VALUE)?;
    let access = memory::find(address).and_then(|it| Some(it.mapping()?.access(location)));
    flags.set(access.ok_or_else(|| invalid_value())?.0.into())
}
