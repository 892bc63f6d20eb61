//! Communicators, and what else is not a collective.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

use libs_core::{
    Address, Allocation, Binding, Error, Handles, Out, Queue, Result, Scalar, Shared, require,
    slice,
};

use crate::collectives::element_type;
use crate::types::*;

pub struct Communicator {
    pub device: i32,
    /// The factor and the data type of each operation that scales before it sums.
    pub scaled_sums: BTreeMap<u32, (Scalar, u32)>,
}

static COMMUNICATORS: Handles<Communicator> = Handles::new();
static BUFFERS: Handles<Allocation> = Handles::new();

pub(crate) fn find(handle: ncclComm_t) -> Result<Shared<Communicator>> {
    COMMUNICATORS.get(handle.addr()).map_err(|_| Error::invalid("there is no such communicator"))
}

fn create(handle: Out<ncclComm_t>, ranks: i32, rank: i32, device: i32) -> Result {
    require!((0..ranks).contains(&rank));
    if ranks > 1 {
        return Err(Error::unsupported(format!(
            "a communicator can have only one rank, not {ranks}"
        )));
    }
    handle.set(COMMUNICATORS.insert(Communicator { device, scaled_sums: BTreeMap::new() }))
}

pub fn ncclGetVersion(version: Out<i32>) -> Result {
    version.set(NCCL_VERSION_CODE as i32)
}

pub fn ncclGetErrorString(result: u32) -> &'static CStr {
    match result {
        ncclSuccess => c"no error",
        ncclUnhandledCudaError => c"a call of the CUDA driver failed",
        ncclInvalidArgument => c"invalid argument",
        ncclInvalidUsage => c"invalid usage, such as more than one rank",
        _ => c"internal error",
    }
}

pub fn ncclGetLastError(_: ncclComm_t) -> &'static CStr {
    c"any cause is on standard error"
}

pub fn ncclGetUniqueId(id: Out<ncclUniqueId>) -> Result {
    static MADE: AtomicU64 = AtomicU64::new(0);
    let bytes = [u64::from(std::process::id()), MADE.fetch_add(1, Ordering::Relaxed)]
        .map(u64::to_le_bytes)
        .concat();
    id.set(ncclUniqueId {
        internal: std::array::from_fn(|index| bytes.get(index).map_or(0, |&it| it as _)),
    })
}

pub fn ncclCommInitRank(handle: Out<ncclComm_t>, ranks: i32, _: ncclUniqueId, rank: i32) -> Result {
    create(handle, ranks, rank, Binding::new()?.device)
}

/// Nothing is ever in progress, so the configuration makes no difference.
pub fn ncclCommInitRankConfig(
    handle: Out<ncclComm_t>,
    ranks: i32,
    id: ncclUniqueId,
    rank: i32,
    _: *mut ncclConfig_t,
) -> Result {
    ncclCommInitRank(handle, ranks, id, rank)
}

pub fn ncclCommInitRankScalable(
    handle: Out<ncclComm_t>,
    ranks: i32,
    rank: i32,
    _: i32,
    _: *mut ncclUniqueId,
    _: *mut ncclConfig_t,
) -> Result {
    create(handle, ranks, rank, Binding::new()?.device)
}

pub unsafe fn ncclCommInitAll(handle: Out<ncclComm_t>, count: i32, devices: *const i32) -> Result {
    // SAFETY: the program promises null, or so many devices.
    let device = unsafe { slice(devices, count.min(1).into()) }
        .ok()
        .and_then(<[i32]>::first)
        .map_or(0, |&it| it);
    require!((0..Queue::device_count()?).contains(&device));
    create(handle, count, 0, device)
}

/// A negative colour leaves the rank out.
pub fn ncclCommSplit(
    parent: ncclComm_t,
    colour: i32,
    _: i32,
    handle: Out<ncclComm_t>,
    _: *mut ncclConfig_t,
) -> Result {
    let device = find(parent)?.lock().device;
    if colour < 0 { handle.set(std::ptr::null_mut()) } else { create(handle, 1, 0, device) }
}

pub fn ncclCommDestroy(handle: ncclComm_t) -> Result {
    if handle.is_null() { Ok(()) } else { COMMUNICATORS.remove(handle.addr()) }
}

pub use ncclCommDestroy as ncclCommAbort;

pub fn ncclCommFinalize(handle: ncclComm_t) -> Result {
    find(handle).map(drop)
}

pub fn ncclCommGetAsyncError(handle: ncclComm_t, error: Out<u32>) -> Result {
    find(handle)?;
    error.set(ncclSuccess)
}

pub fn ncclCommCount(handle: ncclComm_t, count: Out<i32>) -> Result {
    find(handle)?;
    count.set(1)
}

pub fn ncclCommUserRank(handle: ncclComm_t, rank: Out<i32>) -> Result {
    find(handle)?;
    rank.set(0)
}

pub fn ncclCommCuDevice(handle: ncclComm_t, device: Out<i32>) -> Result {
    device.set(find(handle)?.lock().device)
}

/// A copy needs no registration, and so the handle is null.
pub fn ncclCommRegister(
    handle: ncclComm_t,
    _: Address,
    _: usize,
    registration: Out<*mut c_void>,
) -> Result {
    find(handle)?;
    registration.set(std::ptr::null_mut())
}

pub fn ncclCommDeregister(handle: ncclComm_t, _: Address) -> Result {
    find(handle).map(drop)
}

pub fn ncclMemAlloc(pointer: Out<*mut c_void>, bytes: i64) -> Result {
    Binding::new()?;
    let buffer = Allocation::new(bytes)?;
    let address = buffer.address as usize;
    BUFFERS.insert_at(address, buffer);
    pointer.set(std::ptr::without_provenance_mut(address))
}

pub fn ncclMemFree(pointer: Address) -> Result {
    if pointer.is_null() { Ok(()) } else { BUFFERS.remove(pointer.address as usize) }
}

pub unsafe fn ncclRedOpCreatePreMulSum(
    operation: Out<u32>,
    factor: Address,
    data_type: u32,
    residence: u32,
    handle: ncclComm_t,
) -> Result {
    let communicator = find(handle)?;
    let Communicator { device, scaled_sums } = &mut *communicator.lock();
    let queue = Binding { device: *device, ..Binding::default() }.queue()?;
    // SAFETY: the program promises that the factor is where it says.
    let factor = unsafe {
        Scalar::new(&queue, factor.typed(element_type(data_type)?), residence == ncclScalarDevice)
    }?;
    let number = scaled_sums.keys().next_back().map_or(ncclNumOps, |last| last + 1);
    scaled_sums.insert(number, (factor, data_type));
    operation.set(number)
}

pub fn ncclRedOpDestroy(operation: u32, handle: ncclComm_t) -> Result {
    require!(find(handle)?.lock().scaled_sums.remove(&operation).is_some());
    Ok(())
}
