//! Stream-ordered allocation and its pools.

use super::memory::freeable;
use super::prelude::*;
use crate::graph;
use crate::memory::{Kind, Location, location};
use crate::pool::{self, Pool, Purpose};

pub fn cuMemAllocAsync(address: Out<CUdeviceptr>, size: usize, stream: Arc<Stream>) -> Result {
    let pool = Pool::current_for(Purpose::on_device(stream.context.device().ordinal));
    cuMemAllocFromPoolAsync(address, size, pool, stream)
}

pub fn cuMemAllocFromPoolAsync(
    address: Out<CUdeviceptr>,
    size: usize,
    pool: Arc<Pool>,
    stream: Arc<Stream>,
) -> Result {
    stream.context.check()?;
    if size == 0 {
        return address.set(0);
    }
    if stream.is_capturing() {
        return address.set(super::graph::capture_allocation(&stream, pool.purpose, size)?);
    }
    address.set(pool.allocate(size, &stream)?)
}

pub fn cuMemFreeAsync(address: CUdeviceptr, stream: Arc<Stream>) -> Result {
    if address == 0 {
        return stream.context.check();
    }
    if stream.is_capturing() {
        return stream.add_to_capture(|graph, _| graph.free(address));
    }
    if graph::memory::owns(address) {
        return graph::memory::free(address, Some(&stream));
    }
    let allocation = freeable(address)?;
    match allocation.kind {
        Kind::Managed if allocation.lease().is_none() => Err(CUDA_ERROR_NOT_SUPPORTED),
        Kind::Pinned | Kind::Registered if allocation.lease().is_none() => {
            Err(CUDA_ERROR_INVALID_VALUE)
        }
        _ => crate::pool::free_in(allocation, &stream),
    }
}

pub fn cuMemPoolCreate(pool: Out<CUmemoryPool>, properties: &CUmemPoolProps) -> Result {
    let purpose = Purpose::from_c(&properties.location, properties.allocType)?;
    if properties.handleTypes != CU_MEM_HANDLE_TYPE_NONE || properties.usage != 0 {
        log::warn!("a pool's memory can be neither shared with another process nor decompressed");
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    }
    pool.set(Pool::create(purpose, properties.maxSize).handle.raw())
}

pub fn cuMemPoolDestroy(pool: Arc<Pool>) -> Result {
    pool.destroy()
}

pub fn cuMemPoolTrimTo(pool: Arc<Pool>, bytes: usize) -> Result {
    pool.trim_to(bytes as u64);
    Ok(())
}

pub unsafe fn cuMemPoolGetAttribute(
    pool: Arc<Pool>,
    attribute: CUmemPool_attribute,
    data: *mut c_void,
) -> Result {
    use super::pointer::Value::{Wide, Word};
    let Purpose { location, managed } = pool.purpose;
    let value = match attribute {
        CU_MEMPOOL_ATTR_ALLOCATION_TYPE if managed => Word(CU_MEM_ALLOCATION_TYPE_MANAGED.0),
        CU_MEMPOOL_ATTR_ALLOCATION_TYPE => Word(CU_MEM_ALLOCATION_TYPE_PINNED.0),
        CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES | CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED => Word(0),
        CU_MEMPOOL_ATTR_LOCATION_TYPE => Word(location.kind().0),
        CU_MEMPOOL_ATTR_LOCATION_ID => Word(location.id() as u32),
        CU_MEMPOOL_ATTR_MAX_POOL_SIZE => Wide(pool.most_bytes as u64),
        _ if pool::policy(attribute).is_some() => Word(pool.attribute(attribute)? as u32),
        _ => Wide(pool.attribute(attribute)?),
    };
    // SAFETY: the program gives room for the attribute that it names.
    unsafe { value.store(data) }
}

pub unsafe fn cuMemPoolSetAttribute(
    pool: Arc<Pool>,
    attribute: CUmemPool_attribute,
    data: *mut c_void,
) -> Result {
    require!(!data.is_null())?;
    // An attribute that does not exist has no size to read.
    pool.attribute(attribute)?;
    // SAFETY: the program gives a value of the attribute's type.
    let value = unsafe {
        match pool::policy(attribute) {
            Some(_) => data.cast::<u32>().read_unaligned().into(),
            None => data.cast::<u64>().read_unaligned(),
        }
    };
    pool.set_attribute(attribute, value)
}

pub fn cuMemPoolGetAccess(
    flags: Out<CUmemAccess_flags>,
    pool: Arc<Pool>,
    location: &CUmemLocation,
) -> Result {
    flags.set(pool.access(Location::somewhere(location, CUDA_ERROR_INVALID_VALUE)?))
}

pub unsafe fn cuMemPoolSetAccess(
    pool: Arc<Pool>,
    list: Array<CUmemAccessDesc>,
    count: usize,
) -> Result {
    // SAFETY: the program gives the list's length.
    pool.set_access(location::grants(unsafe { list.read(count) }?, CUDA_ERROR_INVALID_DEVICE)?)
}

pub fn cuDeviceGetDefaultMemPool(pool: Out<CUmemoryPool>, device: &'static Device) -> Result {
    pool.set(Pool::default_for(Purpose::on_device(device.ordinal)).handle.raw())
}

pub fn cuDeviceGetMemPool(pool: Out<CUmemoryPool>, ordinal: CUdevice) -> Result {
    require!(crate::device::get(ordinal).is_ok())?;
    pool.set(Pool::current_for(Purpose::on_device(ordinal)).handle.raw())
}

pub fn cuDeviceSetMemPool(ordinal: CUdevice, pool: Arc<Pool>) -> Result {
    pool.make_current(Purpose::on_device(ordinal))
}

pub fn cuMemGetDefaultMemPool(
    pool: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Result {
    pool.set(Pool::default_for(Purpose::from_c(location, kind)?).handle.raw())
}

pub fn cuMemGetMemPool(
    pool: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Result {
    pool.set(Pool::current_for(Purpose::from_c(location, kind)?).handle.raw())
}

pub fn cuMemSetMemPool(
    location: &CUmemLocation,
    kind: CUmemAllocationType,
    pool: Arc<Pool>,
) -> Result {
    pool.make_current(Purpose::from_c(location, kind)?)
}
