//! What the driver knows about an address.

use std::sync::atomic::Ordering;

use super::memory::device_pointer;
use super::prelude::*;
use crate::invalid_value;
use crate::memory::{self, Allocation, Kind, Location, Origin, aliases, mapping};

/// An answer whose size depends on the attribute.
pub(super) enum Value {
    Word(u32),
    Wide(u64),
}

/// An attribute's value. Without an allocation it is the default that the plural call gives.
fn value(
    attribute: CUpointer_attribute,
    address: u64,
    allocation: Option<&Allocation>,
) -> Result<Value> {
    let word = |get: &dyn Fn(&Allocation) -> u32| Value::Word(allocation.map_or(0, get));
    let wide = |get: &dyn Fn(&Allocation) -> u64| Value::Wide(allocation.map_or(0, get));
    Ok(match attribute {
        CU_POINTER_ATTRIBUTE_CONTEXT => wide(&|it| {
            let owner = it.context.upgrade().map(|context| context.handle);
            let user = crate::context::current::handle().filter(|_| it.origin == Origin::Module);
            owner.or(user).map_or(0, |it| it.raw::<()>() as u64)
        }),
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE => {
            word(&|it| if it.is_on_host() { CU_MEMORYTYPE_HOST.0 } else { CU_MEMORYTYPE_DEVICE.0 })
        }
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER => {
            let seen_at = allocation.map(|it| device_pointer(it, address)).transpose()?;
            Value::Wide(seen_at.flatten().unwrap_or(0))
        }
        CU_POINTER_ATTRIBUTE_HOST_POINTER => {
            Value::Wide(if allocation.is_some_and(|it| it.kind == Kind::Device) {
                0
            } else {
                address
            })
        }
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => {
            word(&|it| it.sync_memops.load(Ordering::Relaxed).into())
        }
        CU_POINTER_ATTRIBUTE_BUFFER_ID | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => wide(&|it| it.id),
        CU_POINTER_ATTRIBUTE_IS_MANAGED => word(&|it| (it.kind == Kind::Managed).into()),
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => {
            Value::Word(allocation.map_or(-2, |it| it.backend.device.ordinal) as u32)
        }
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => wide(&|it| range(it).start),
        CU_POINTER_ATTRIBUTE_RANGE_SIZE => wide(&|it| range(it).end - range(it).start),
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => wide(&|it| it.address),
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE => wide(&|it| it.size as u64),
        CU_POINTER_ATTRIBUTE_MAPPED => word(&|_| 1),
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => word(&|it| {
            let granted = it
                .mapping()
                .map(|mapping| mapping.access(Location::Device(it.backend.device.ordinal)));
            granted.unwrap_or(CU_MEM_ACCESS_FLAGS_PROT_READWRITE).0
        }),
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => {
            wide(&|it| crate::pool::of(it).map_or(0, |pool| pool.handle.raw::<()>() as u64))
        }
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
        | CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
        | CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => Value::Word(0),
        CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL => Value::Word(u32::MAX),
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => Value::Wide(0),
        _ => return Err(invalid_value()),
    })
}

/// The allocation, or the reservation around a mapping.
fn range(allocation: &Allocation) -> std::ops::Range<u64> {
    let reservation = allocation.mapping().and_then(|_| mapping::reservation(allocation.address));
    reservation.unwrap_or(allocation.address..allocation.end())
}

impl Value {
    /// # Safety
    /// `data` is null, or has room for the attribute's type.
    pub(super) unsafe fn store(self, data: *mut c_void) -> Result {
        require!(!data.is_null())?;
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Word(word) => data.cast::<u32>().write_unaligned(word),
                Self::Wide(wide) => data.cast::<u64>().write_unaligned(wide),
            }
        }
        Ok(())
    }
}

pub unsafe fn cuPointerGetAttribute(
    data: *mut c_void,
    attribute: CUpointer_attribute,
    address: CUdeviceptr,
) -> Result {
    let address = aliases::to_host(address);
    let allocation = memory::find(address).ok_or_else(|| invalid_value())?;
    let value = value(attribute, address, Some(&allocation))?;
    if attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER {
        Context::current()?;
    }
    let is_address = matches!(
        attribute,
        CU_POINTER_ATTRIBUTE_HOST_POINTER | CU_POINTER_ATTRIBUTE_DEVICE_POINTER
    );
    require!(!(is_address && matches!(value, Value::Wide(0))))?;
    // SAFETY: the program gives room for the attribute that it names.
    unsafe { value.store(data) }
}

pub unsafe fn cuPointerGetAttributes(
    count: c_uint,
    attributes: Array<CUpointer_attribute>,
    data: Array<*mut c_void>,
    address: CUdeviceptr,
) -> Result {
    require!(count > 0)?;
    let address = aliases::to_host(address);
    let allocation = memory::find(address);
    // SAFETY: the program gives the arrays' length, and room for each attribute that it names.
    unsafe {
        std::iter::zip(attributes.read(count as usize)?, data.read(count as usize)?).try_for_each(
            |(&attribute, &data)| match attribute {
                CU_POINTER_ATTRIBUTE_RANGE_START_ADDR | CU_POINTER_ATTRIBUTE_RANGE_SIZE
                    if allocation.is_none() =>
                {
                    Ok(())
                }
                _ => value(attribute, address, allocation.as_deref())?.store(data),
            },
        )
    }
}

pub unsafe fn cuPointerSetAttribute(
    value: *const c_void,
    attribute: CUpointer_attribute,
    address: CUdeviceptr,
) -> Result {
    require!(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && !value.is_null())?;
    let allocation = memory::find(address).ok_or_else(|| invalid_value())?;
    // SAFETY: the value is a boolean, of which the first byte tells whatever its width.
    allocation.sync_memops.store(unsafe { *value.cast::<u8>() } != 0, Ordering::Relaxed);
    Ok(())
}
