//! Advice, prefetches, discards and stream attachment for managed memory.

use std::ops::Range;

use super::batch::{self, spread};
use super::prelude::*;
use crate::device::Attachment;
use crate::memory::advice::Advice;
use crate::memory::{self, Allocation, Kind, Location};
use crate::operation::Operation;
use crate::{invalid_value, stream};

/// A part of one managed allocation.
struct Part(Arc<Allocation>, Range<usize>);

impl Part {
    fn new(address: CUdeviceptr, size: usize) -> Result<Self> {
        let allocation = memory::find(address).filter(|it| it.kind == Kind::Managed);
        let allocation = allocation.ok_or_else(|| invalid_value())?;
        let start = (address - allocation.address) as usize;
        require!((1..=allocation.size - start).contains(&size))?;
        Ok(Self(allocation, start..start + size))
    }

    fn change(&self, change: impl Fn(&mut Advice)) {
        self.0.advice.lock().change(self.1.clone(), change);
    }

    fn advice(&self) -> Advice {
        self.0.advice.lock().common(self.1.clone())
    }
}

/// The location that the functions of before CUDA 12.2 name by an ordinal.
fn by_ordinal(ordinal: CUdevice) -> CUmemLocation {
    if ordinal == Location::Host.ordinal() { Location::Host } else { Location::Device(ordinal) }
        .to_c()
}

fn destination(location: &CUmemLocation, absent: CUresult) -> Result<Location> {
    match location.type_ {
        CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(Location::HostNode),
        _ => Location::somewhere(location, absent),
    }
}

pub fn cuMemAdvise(
    address: CUdeviceptr,
    size: usize,
    advice: CUmem_advise,
    ordinal: CUdevice,
) -> Result {
    cuMemAdvise_v2(address, size, advice, by_ordinal(ordinal))
}

pub fn cuMemAdvise_v2(
    address: CUdeviceptr,
    size: usize,
    advice: CUmem_advise,
    location: CUmemLocation,
) -> Result {
    let part = Part::new(address, size)?;
    require!(location.type_ != CU_MEM_LOCATION_TYPE_INVALID)?;
    let location = destination(&location, CUDA_ERROR_INVALID_VALUE);
    match advice {
        CU_MEM_ADVISE_SET_READ_MOSTLY => part.change(|it| it.read_mostly = true),
        CU_MEM_ADVISE_UNSET_READ_MOSTLY => part.change(|it| it.read_mostly = false),
        CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
            let location = location?;
            part.change(|it| it.preferred = location);
        }
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => {
            part.change(|it| it.preferred = Location::Nowhere)
        }
        CU_MEM_ADVISE_SET_ACCESSED_BY | CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
            let location = location?;
            require!(location != Location::HostNode)?;
            part.change(|it| {
                it.accessed_by.remove(&location);
                it.accessed_by
                    .extend((advice == CU_MEM_ADVISE_SET_ACCESSED_BY).then_some(location));
            });
        }
        _ => return Err(invalid_value()),
    }
    Ok(())
}

pub fn cuMemPrefetchAsync(
    address: CUdeviceptr,
    size: usize,
    ordinal: CUdevice,
    stream: Arc<Stream>,
) -> Result {
    cuMemPrefetchAsync_v2(address, size, by_ordinal(ordinal), 0, stream)
}

pub fn cuMemPrefetchAsync_v2(
    address: CUdeviceptr,
    size: usize,
    location: CUmemLocation,
    flags: c_uint,
    stream: Arc<Stream>,
) -> Result {
    require!(flags == 0)?;
    stream.context.check()?;
    stream.refuse_in_capture()?;
    let part = Part::new(address, size)?;
    let location = destination(&location, CUDA_ERROR_INVALID_DEVICE)?;
    part.change(|it| it.prefetched = location);
    Ok(())
}

/// # Safety
/// Both arrays have `count` items.
unsafe fn parts(
    addresses: Array<CUdeviceptr>,
    sizes: Array<usize>,
    count: usize,
) -> Result<Vec<Part>> {
    // SAFETY: the caller's promise.
    let ranges = unsafe { std::iter::zip(addresses.read(count)?, sizes.read(count)?) };
    ranges.map(|(&address, &size)| Part::new(address, size)).collect()
}

pub unsafe fn cuMemPrefetchBatchAsync(
    addresses: Array<CUdeviceptr>,
    sizes: Array<usize>,
    count: usize,
    locations: Array<CUmemLocation>,
    firsts: Array<usize>,
    location_count: usize,
    flags: c_ulonglong,
    stream: Arc<Stream>,
) -> Result {
    batch::begin(count, flags, &stream)?;
    // SAFETY: the program gives the arrays' lengths.
    let (parts, locations) = unsafe {
        (parts(addresses, sizes, count)?, spread(locations, firsts, location_count, count)?)
    };
    for (part, location) in parts.iter().zip(locations) {
        let location = destination(location, CUDA_ERROR_INVALID_DEVICE)?;
        part.change(|it| it.prefetched = location);
    }
    Ok(())
}

/// The old contents are one of the values that discarded memory may hold.
pub unsafe fn cuMemDiscardBatchAsync(
    addresses: Array<CUdeviceptr>,
    sizes: Array<usize>,
    count: usize,
    flags: c_ulonglong,
    stream: Arc<Stream>,
) -> Result {
    batch::begin(count, flags, &stream)?;
    // SAFETY: the program gives the arrays' length.
    unsafe { parts(addresses, sizes, count) }.map(drop)
}

pub use cuMemPrefetchBatchAsync as cuMemDiscardAndPrefetchBatchAsync;

/// Attachment is a promise to use less, which matters only where managed memory moves.
pub fn cuStreamAttachMemAsync(
    stream: Arc<Stream>,
    address: CUdeviceptr,
    size: usize,
    flags: c_uint,
) -> Result {
    stream.context.check()?;
    stream.refuse_in_capture()?;
    let Part(allocation, _) = Part::new(address, size.max(1))?;
    // A module's managed variables share one allocation.
    let whole = address == allocation.address && (size == 0 || size == allocation.size);
    require!(whole || allocation.origin == memory::Origin::Module)?;
    let attachment = match CUmemAttach_flags_enum(flags) {
        CU_MEM_ATTACH_GLOBAL => Attachment::Global,
        CU_MEM_ATTACH_HOST => Attachment::Host,
        CU_MEM_ATTACH_SINGLE if stream.kind != stream::Kind::Legacy => {
            Attachment::Stream(stream.id)
        }
        _ => return Err(invalid_value()),
    };
    // The others share what moves with further variables or blocks.
    let moves_alone = allocation.origin == memory::Origin::Program && allocation.lease().is_none();
    if allocation.backend.migration.is_some() && moves_alone {
        stream.submit(Operation::Attach(allocation, attachment))?;
    }
    Ok(())
}

/// # Safety
/// `data` is null or has room for `size` bytes.
unsafe fn answer(
    advice: &Advice,
    attribute: CUmem_range_attribute,
    data: *mut c_void,
    size: usize,
) -> Result {
    let one = |value: c_int| require!(size == size_of::<c_int>()).map(|()| vec![value]);
    let values = match attribute {
        CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => one(advice.read_mostly.into()),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION => one(advice.preferred.ordinal()),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => one(advice.preferred.kind().0 as c_int),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => one(advice.preferred.id()),
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION => one(advice.prefetched.ordinal()),
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => {
            one(advice.prefetched.kind().0 as c_int)
        }
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => one(advice.prefetched.id()),
        CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => {
            Ok(advice.accessed_by.iter().map(|it| it.ordinal()).collect())
        }
        _ => Err(invalid_value()),
    }?;
    require!(!data.is_null() && size > 0 && size.is_multiple_of(size_of::<c_int>()))?;
    let padded = values.into_iter().chain(std::iter::repeat(Location::Nowhere.ordinal()));
    for (index, value) in padded.take(size / size_of::<c_int>()).enumerate() {
        // SAFETY: the caller's promise.
        unsafe { data.cast::<c_int>().add(index).write_unaligned(value) };
    }
    Ok(())
}

pub unsafe fn cuMemRangeGetAttribute(
    data: *mut c_void,
    data_size: usize,
    attribute: CUmem_range_attribute,
    address: CUdeviceptr,
    size: usize,
) -> Result {
    // SAFETY: the program states the room that it gives.
    unsafe { answer(&Part::new(address, size)?.advice(), attribute, data, data_size) }
}

pub unsafe fn cuMemRangeGetAttributes(
    data: Array<*mut c_void>,
    data_sizes: Array<usize>,
    attributes: Array<CUmem_range_attribute>,
    count: usize,
    address: CUdeviceptr,
    size: usize,
) -> Result {
    require!(count > 0)?;
    let advice = Part::new(address, size)?.advice();
    // SAFETY: the program gives the arrays' length, and states the room for each answer.
    unsafe {
        let (data, sizes, attributes) =
            (data.read(count)?, data_sizes.read(count)?, attributes.read(count)?);
        (0..count).try_for_each(|it| answer(&advice, attributes[it], data[it], sizes[it]))
    }
}
