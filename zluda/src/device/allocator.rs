//! Blocks of OpenCL memory. Small ones are cut from slabs, since OpenCL's allocations are slow.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use ext::cuda::*;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::slabs::{self, Slabs, Taken};
use super::{DeviceContext, Migration, quarantine};
use crate::Result;
use crate::opencl::{Kind, Placement};
use crate::os::pages::PAGE_BYTES;

/// CUDA does not promise it, but new memory tends to read as zeros on NVIDIA's driver, and programs
/// forget to clear their counters. Up to these sizes, doing likewise costs next to nothing.
const ZEROED_CELL_BYTES: usize = 8 << 10;
const ZEROED_MANAGED_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Allocator {
    slabs: Mutex<BTreeMap<(Placement, usize), Slabs>>,
    /// The bytes of device memory in use.
    used: AtomicU64,
}

/// The cell that a buffer takes, if it comes from a slab. Managed memory does not, because it
/// migrates one OpenCL allocation at a time.
fn cell_size(placement: Placement, size: usize) -> Option<usize> {
    slabs::cell_size(quarantine::with_gap(size)).filter(|_| placement != Placement::Shared)
}

impl DeviceContext {
    pub fn free_bytes(&self) -> u64 {
        self.device.properties.memory_bytes - self.allocator.used.load(Ordering::Relaxed)
    }

    /// Counts memory as used. A CPU device would promise any amount, and the process would die
    /// using it.
    pub fn charge(&self, placement: Placement, size: usize) -> Result {
        let (device, relaxed) = (&self.device.properties, Ordering::Relaxed);
        let add =
            |used: u64| used.checked_add(size as u64).filter(|&sum| sum <= device.memory_bytes);
        let fits = match placement {
            Placement::Device => self.allocator.used.fetch_update(relaxed, relaxed, add).is_ok(),
            _ => !device.integrated || add(0).is_some(),
        };
        if fits { Ok(()) } else { Err(CUDA_ERROR_OUT_OF_MEMORY) }
    }

    pub fn refund(&self, placement: Placement, size: usize) {
        if placement == Placement::Device {
            self.allocator.used.fetch_sub(size as u64, Ordering::Relaxed);
        }
    }

    /// What the private memory of kernel objects should keep to.
    pub fn private_memory_budget(&self) -> u64 {
        (self.device.properties.memory_bytes / 4).min(self.free_bytes() / 2)
    }

    fn migration_of(&self, placement: Placement) -> Option<&Migration> {
        self.migration.as_ref().filter(|_| placement == Placement::Shared)
    }

    /// The unused bytes before and after an allocation. NVIDIA's driver maps blocks of 2 MiB, so programs
    /// overrun theirs unnoticed. On a CPU the host's heap lies next to them, and untouched pages cost nothing.
    fn margins(&self, size: usize) -> (usize, usize) {
        const BLOCK_BYTES: usize = 2 << 20;
        const LEAST_BYTES: usize = 64 << 10;
        match self.device.properties.kind {
            Kind::Cpu if size < LEAST_BYTES => (PAGE_BYTES as usize, LEAST_BYTES),
            Kind::Cpu => (PAGE_BYTES as usize, LEAST_BYTES.max(size.wrapping_neg() % BLOCK_BYTES)),
            _ => (0, 0),
        }
    }

    fn reserve(&self, placement: Placement, size: usize) -> Result<u64> {
        let migration = self.migration_of(placement);
        // A pointer just past the end must not be taken for one to the next allocation.
        let size = size.saturating_add(migration.is_some().into());
        self.kernel_objects.trim(self.private_memory_budget());
        let (before, after) = self.margins(size);
        let allocate =
            || self.opencl.memory.allocate(placement, size.saturating_add(before + after));
        let outcome = match allocate() {
            Err(_) if self.kernel_objects.release_all() => allocate(),
            outcome => outcome,
        };
        let start = outcome.map_err(|error| {
            log::info!("no room for {size} bytes: {error}");
            CUDA_ERROR_OUT_OF_MEMORY
        })?;
        let address = start + before as u64;
        if let Some(migration) = migration {
            migration.add(address, size);
        }
        Ok(address)
    }

    fn release(&self, placement: Placement, address: u64) {
        if let Some(migration) = self.migration_of(placement) {
            migration.remove(address);
        }
        // A failure means that the device is lost, and its writes with it.
        let _ = self.transfers.finish();
        let start = address - self.margins(0).0 as u64;
        // SAFETY: the owner of a `Buffer` drops it only when no stream's work uses it.
        if let Err(error) = unsafe { self.opencl.memory.free(placement, start) } {
            log::warn!("{error}");
        }
    }

    /// Writes a range of one live buffer, ahead of all work that is queued later.
    pub fn upload(&self, address: u64, bytes: &[u8]) -> Result {
        // SAFETY: the caller holds the buffer, and `release` waits for the write.
        unsafe { self.transfers.write(&self.opencl, vec![(address, bytes.to_vec())]) }
    }

    /// Reads a range of one live allocation, at once and outside every stream.
    pub fn download(&self, address: u64, size: usize) -> Result<Vec<u8>> {
        // SAFETY: the caller holds the allocation.
        unsafe { self.transfers.read(&self.opencl, address, size) }
    }

    /// Zeroes memory ahead of all work that is queued later.
    ///
    /// # Safety
    /// The ranges are memory of this placement that nothing else uses.
    unsafe fn zero(
        &self,
        placement: Placement,
        ranges: impl Iterator<Item = (u64, usize)>,
    ) -> Result {
        // SAFETY: the caller's promise, and `release` waits for the writes.
        unsafe {
            if placement == Placement::Device {
                return self.transfers.zero(&self.opencl, ranges);
            }
            ranges.for_each(|(start, size)| (start as *mut u8).write_bytes(0, size));
        }
        Ok(())
    }

    fn slabs(&self, placement: Placement, cell: usize) -> MappedMutexGuard<'_, Slabs> {
        MutexGuard::map(self.allocator.slabs.lock(), |all| {
            all.entry((placement, cell)).or_insert_with(|| Slabs::new(cell))
        })
    }

    fn take_cell(&self, placement: Placement, cell: usize, prefer_zeroed: bool) -> Result<u64> {
        loop {
            let mut slabs = self.slabs(placement, cell);
            let (taken, slab_bytes) = (slabs.take(prefer_zeroed), slabs.slab_bytes());
            drop(slabs);
            match taken {
                Some(Taken::Cell(address)) => return Ok(address),
                Some(Taken::ToZero(mut cells)) => {
                    cells.sort_unstable();
                    let runs = cells.chunk_by(|a, b| a + cell as u64 == *b);
                    // SAFETY: the cells are ours until they are given back.
                    let outcome =
                        unsafe { self.zero(placement, runs.map(|run| (run[0], run.len() * cell))) };
                    // Keeping one keeps the slab.
                    let kept = usize::from(outcome.is_ok());
                    self.give_back(placement, cell, &cells[kept..], outcome.is_ok());
                    return outcome.map(|()| cells[0]);
                }
                None => {
                    let slab = self.reserve(placement, slab_bytes)?;
                    self.slabs(placement, cell).add(slab);
                }
            }
        }
    }

    /// The cells are of one slab.
    fn give_back(&self, placement: Placement, cell: usize, cells: &[u64], are_zeroed: bool) {
        let mut slabs = self.slabs(placement, cell);
        let unwanted = cells.iter().rev().find_map(|&it| slabs.give_back(it, are_zeroed));
        drop(slabs);
        if let Some(slab) = unwanted {
            self.release(placement, slab);
        }
    }
}

/// Memory that is freed on drop. Its owner keeps it until the work that uses it is complete.
pub struct Buffer {
    pub address: u64,
    pub size: usize,
    pub placement: Placement,
    pub backend: &'static DeviceContext,
}

impl Buffer {
    pub const ALIGNMENT: u64 = 512;

    /// `size` uninitialised bytes.
    pub fn new(backend: &'static DeviceContext, placement: Placement, size: usize) -> Result<Self> {
        Self::take(backend, placement, size, false)
    }

    /// Bytes that are zeroed where that is cheap.
    pub fn for_program(
        backend: &'static DeviceContext,
        placement: Placement,
        size: usize,
    ) -> Result<Self> {
        if placement == Placement::Shared && size <= ZEROED_MANAGED_BYTES {
            return Self::zeroed(backend, placement, size);
        }
        Self::take(backend, placement, size, size <= ZEROED_CELL_BYTES)
    }

    pub fn zeroed(
        backend: &'static DeviceContext,
        placement: Placement,
        size: usize,
    ) -> Result<Self> {
        let buffer = Self::new(backend, placement, size)?;
        // SAFETY: the range is the new buffer.
        unsafe { backend.zero(placement, [(buffer.address, size)].into_iter()) }?;
        Ok(buffer)
    }

    fn take(
        backend: &'static DeviceContext,
        placement: Placement,
        size: usize,
        prefer_zeroed: bool,
    ) -> Result<Self> {
        crate::require!(size > 0)?;
        backend.charge(placement, size)?;
        let address = match cell_size(placement, size) {
            Some(cell) => backend.take_cell(placement, cell, prefer_zeroed),
            None => backend.reserve(placement, quarantine::with_gap(size)),
        };
        let address = address.inspect_err(|_| backend.refund(placement, size))?;
        quarantine::buffer_made(address, size);
        Ok(Self { address, size, placement, backend })
    }

    /// Writes pieces of the buffer, each given by its offset, ahead of all work that is queued later.
    pub fn write<'a>(&self, pieces: impl IntoIterator<Item = (u64, &'a [u8])>) -> Result {
        let mut queued = Vec::new();
        for (offset, bytes) in pieces.into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            crate::require!(offset.saturating_add(bytes.len() as u64) <= self.size as u64)?;
            let to = self.address + offset;
            if self.placement == Placement::Device {
                queued.push((to, bytes.to_vec()));
            } else {
                // SAFETY: the range lies in the buffer, which the host can touch.
                unsafe { (to as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
            }
        }
        if queued.is_empty() {
            return Ok(());
        }
        // SAFETY: the ranges lie in the buffer, and `release` waits for the writes.
        unsafe { self.backend.transfers.write(&self.backend.opencl, queued) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Self { address, size, placement, backend } = *self;
        quarantine::buffer_dropped(address, size, move || match cell_size(placement, size) {
            Some(cell) => backend.give_back(placement, cell, &[address], false),
            None => backend.release(placement, address),
        });
        backend.refund(placement, size);
    }
}
