//! Virtual memory management, for devices that reach every address of the process.
//!
//! The operating system does the mapping. Access rights bind copies and fills but not kernels,
//! since a fault in a kernel would end the process.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use ext::cuda::*;
use parking_lot::Mutex;

use super::{ALLOCATIONS, Allocation, Kind, Location, Origin, Storage};
use crate::device::DeviceContext;
use crate::handles::{self, Handle, Object};
use crate::os::pages;
use crate::{Result, invalid_value, require};

pub const GRANULARITY: usize = 2 << 20;

/// The size of each reserved range. Mappings change only under this lock.
static RESERVATIONS: Mutex<BTreeMap<u64, usize>> = Mutex::new(BTreeMap::new());

/// Memory without an address that the program knows.
pub struct Physical {
    pub handle: Handle,
    pub location: Location,
    pages: u64,
    size: usize,
    backend: &'static DeviceContext,
    /// The program's references to the handle.
    references: AtomicUsize,
    /// Those and the mappings, which keep the handle for the program to ask for again.
    holders: AtomicUsize,
}

pub struct Mapping {
    pub physical: Arc<Physical>,
    access: Mutex<BTreeMap<Location, CUmemAccess_flags>>,
}

impl Object for Physical {
    type Opaque = c_void;
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

fn out_of_memory(error: std::io::Error) -> CUresult {
    log::info!("the system refuses to map memory: {error}");
    CUDA_ERROR_OUT_OF_MEMORY
}

fn granular(address: u64, size: usize) -> Result<Range<u64>> {
    require!(
        size > 0 && size.is_multiple_of(GRANULARITY) && address.is_multiple_of(GRANULARITY as u64),
    )?;
    Ok(address..address.checked_add(size as u64).ok_or_else(|| invalid_value())?)
}

impl Physical {
    pub fn create(
        backend: &'static DeviceContext,
        size: usize,
        location: Location,
    ) -> Result<Handle> {
        granular(0, size)?;
        let placement = location.placement();
        backend.charge(placement, size)?;
        let pages = pages::create(size).inspect_err(|_| backend.refund(placement, size));
        let pages = pages.map_err(out_of_memory)?;
        let (references, holders) = (AtomicUsize::new(1), AtomicUsize::new(1));
        let make =
            |handle| Arc::new(Self { handle, location, pages, size, backend, references, holders });
        Ok(handles::insert_with(None, make).handle)
    }

    /// The memory behind an address, with one more reference.
    pub fn retain_at(address: u64) -> Result<Handle> {
        let _reservations = RESERVATIONS.lock();
        let allocation = super::find(address).ok_or_else(|| invalid_value())?;
        let physical = &allocation.mapping().ok_or_else(|| invalid_value())?.physical;
        physical.references.fetch_add(1, Ordering::Relaxed);
        physical.holders.fetch_add(1, Ordering::Relaxed);
        Ok(physical.handle)
    }

    pub fn release(&self) -> Result {
        let _reservations = RESERVATIONS.lock();
        require!(self.references.load(Ordering::Relaxed) > 0)?;
        self.references.fetch_sub(1, Ordering::Relaxed);
        self.let_go()
    }

    fn let_go(&self) -> Result {
        if self.holders.fetch_sub(1, Ordering::Relaxed) == 1 {
            handles::remove::<Self>(self.handle)?;
        }
        Ok(())
    }

    pub fn map(self: Arc<Self>, address: u64, size: usize, offset: usize) -> Result {
        let range = granular(address, size)?;
        if offset != 0 || size != self.size {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let reservations = RESERVATIONS.lock();
        require!(self.holders.load(Ordering::Relaxed) > 0)?;
        require!(is_reserved(&reservations, &range) && touching(&range).is_empty())?;
        // SAFETY: the range is reserved and holds no mapping, and the pages have its size.
        unsafe { pages::alias(self.pages, address, size) }.map_err(out_of_memory)?;
        self.holders.fetch_add(1, Ordering::Relaxed);
        let kind = Kind::from(self.location.placement());
        let allocation = Allocation::new(address, size, kind, self.backend, Weak::new());
        let storage = Storage::Mapping(Mapping { physical: self, access: Mutex::default() });
        Allocation { origin: Origin::Mapping, storage, ..allocation }.register();
        Ok(())
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: the pages came from `create`, and only their aliases are ever used.
        unsafe { pages::release(self.pages, self.size) };
        self.backend.refund(self.location.placement(), self.size);
    }
}

impl Mapping {
    pub fn access(&self, location: Location) -> CUmemAccess_flags {
        let access = self.access.lock().get(&location.processor()).copied();
        access.unwrap_or(CU_MEM_ACCESS_FLAGS_PROT_NONE)
    }

    pub(super) fn is_accessible(&self) -> bool {
        self.access.lock().values().any(|&flags| flags != CU_MEM_ACCESS_FLAGS_PROT_NONE)
    }
}

/// The reservation that holds an address.
pub fn reservation(address: u64) -> Option<Range<u64>> {
    reservation_in(&RESERVATIONS.lock(), address)
}

fn reservation_in(reservations: &BTreeMap<u64, usize>, address: u64) -> Option<Range<u64>> {
    let (&start, &size) = reservations.range(..=address).next_back()?;
    Some(start..start + size as u64).filter(|range| range.contains(&address))
}

/// Adjacent reservations count as one.
fn is_reserved(reservations: &BTreeMap<u64, usize>, range: &Range<u64>) -> bool {
    let next = |&address: &u64| Some(reservation_in(reservations, address)?.end);
    std::iter::successors(Some(range.start), next).any(|reached| reached >= range.end)
}

/// The allocations that have a byte in the range, from last to first.
fn touching(range: &Range<u64>) -> Vec<Arc<Allocation>> {
    let allocations = ALLOCATIONS.read();
    let before_end = allocations.range(..range.end).rev().map(|(_, allocation)| allocation);
    before_end.take_while(|it| it.end() > range.start).cloned().collect()
}

/// The mappings in a reserved range, which must cut none of them.
fn whole_mappings(
    reservations: &BTreeMap<u64, usize>,
    range: &Range<u64>,
) -> Result<Vec<Arc<Allocation>>> {
    let mappings = touching(range);
    let whole = |it: &Arc<Allocation>| range.start <= it.address && it.end() <= range.end;
    require!(is_reserved(reservations, range) && mappings.iter().all(whole))?;
    Ok(mappings)
}

pub fn reserve(size: usize, alignment: usize, wish: u64) -> Result<u64> {
    granular(wish, size)?;
    require!(alignment == 0 || alignment.is_power_of_two())?;
    let address = pages::reserve(wish, size, alignment.max(GRANULARITY)).map_err(out_of_memory)?;
    RESERVATIONS.lock().insert(address, size);
    Ok(address)
}

pub fn free_reservation(address: u64, size: usize) -> Result {
    let range = granular(address, size)?;
    let mut reservations = RESERVATIONS.lock();
    require!(reservations.get(&address) == Some(&size) && touching(&range).is_empty())?;
    reservations.remove(&address);
    // SAFETY: the range was reserved, and holds no mapping.
    unsafe { pages::release(address, size) };
    Ok(())
}

/// Unmaps a range, after the work that might use it.
pub fn unmap(address: u64, size: usize) -> Result {
    let range = granular(address, size)?;
    if let Some(mapping) = touching(&range).first() {
        mapping.await_users()?;
    }
    let reservations = RESERVATIONS.lock();
    for allocation in whole_mappings(&reservations, &range)? {
        let mapping = allocation.mapping().ok_or_else(|| invalid_value())?;
        // SAFETY: the range is an alias, and the work on it is complete.
        unsafe { pages::clear(allocation.address, allocation.size) }.map_err(out_of_memory)?;
        allocation.unregister();
        mapping.physical.let_go()?;
    }
    Ok(())
}

pub fn set_access(address: u64, size: usize, grants: &[(Location, CUmemAccess_flags)]) -> Result {
    let mappings = whole_mappings(&RESERVATIONS.lock(), &granular(address, size)?)?;
    require!(mappings.iter().map(|it| it.size).sum::<usize>() == size)?;
    for mapping in mappings.iter().filter_map(|it| it.mapping()) {
        mapping.access.lock().extend(grants.iter().copied());
    }
    Ok(())
}
