//! Copies, and CUDA's rules for when they return.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ext::cuda::*;

use super::blit::FEW_RUNS;
use super::{Completion, InFlight};
use crate::Result;
use crate::device::{Buffer, DeviceContext};
use crate::memory::Kind;
use crate::memory::region::{Region, runs};
use crate::opencl::{Placement, Queue};

/// Past this size, waiting for an upload of pageable memory is cheaper than copying it twice.
const STAGING_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Transfer {
    pub to: Region,
    pub from: Region,
    /// The snapshot that `from` points to.
    staged: Option<Arc<Vec<u8>>>,
}

impl Transfer {
    /// The regions have the same extent.
    pub fn new(to: Region, from: Region) -> Self {
        assert_eq!(to.extent, from.extent);
        Self { to, from, staged: None }
    }

    /// Whether the call must wait for the copy. In a stream that `is_held`, it waits only if it must.
    pub fn waits(&self, completion: Completion, is_held: bool) -> bool {
        let leaves_host_alone = |region: &Region| {
            let allocation = region.allocation.as_ref();
            allocation.is_some_and(|it| {
                it.kind == Kind::Device && !it.sync_memops.load(Ordering::Relaxed)
            })
        };
        match (completion, self.to.kind(), self.from.kind()) {
            (Completion::Synchronous, ..) => {
                !(leaves_host_alone(&self.to) && leaves_host_alone(&self.from))
            }
            (_, Some(_), None) if self.staged.is_some() => false,
            (_, None, _) | (_, Some(Kind::Pinned | Kind::Registered), None) => true,
            (.., None) => self.from.bytes() > STAGING_BYTES && !is_held,
            _ => false,
        }
    }

    /// Whether the source is pageable memory of the program's.
    pub fn borrows_source(&self) -> bool {
        self.from.allocation.is_none() && self.staged.is_none()
    }

    /// A copy from what the source holds now.
    pub fn snapshot(self) -> Result<Self> {
        let bytes = gather(&self.from)?;
        let from = Region::own(bytes.as_ptr() as u64, self.from.extent);
        Ok(Self { from, staged: Some(Arc::new(bytes)), ..self })
    }

    /// Memory of another device is out of the queue's reach, and the host is the quickest to
    /// gather or scatter many rows that kernels cannot see.
    pub(super) fn needs_host(&self, backend: &DeviceContext) -> bool {
        [&self.to, &self.from].into_iter().any(|region| match region.device() {
            Some(holder) => holder != backend,
            None => runs([region]).len() > FEW_RUNS && !region.is_visible_to(backend),
        })
    }

    /// Whether this is one command that moves bytes between the host and the device.
    pub fn suits_copy_engine(&self, backend: &DeviceContext) -> bool {
        let is_on_host = |it: &Region| it.allocation.as_ref().is_none_or(|it| it.is_on_host());
        let crosses = |a: &Region, b: &Region| a.device().is_some() && is_on_host(b);
        (crosses(&self.to, &self.from) || crosses(&self.from, &self.to))
            && self.to.bytes() <= backend.device.profile.engines.most_copy_bytes
            && runs([&self.to, &self.from]).len() == 1
    }

    pub(super) fn enqueue(
        &self,
        backend: &'static DeviceContext,
        queue: &Queue,
        in_flight: &mut InFlight,
    ) -> Result {
        in_flight.extend(self.staged.clone().map(|snapshot| Box::new(snapshot) as _));
        enqueue(backend, queue, [&self.to, &self.from], in_flight)
    }

    pub(super) fn run_on_host(&self) -> Result {
        let bytes = gather(&self.from)?;
        copy_now(&self.to, &Region::own(bytes.as_ptr() as u64, self.from.extent))
    }
}

fn enqueue(
    backend: &'static DeviceContext,
    queue: &Queue,
    [to, from]: [&Region; 2],
    in_flight: &mut InFlight,
) -> Result {
    let blit_kernels = backend.blit_kernels_for(runs([to, from]).len());
    // `visible` is the side, or the sides, that a kernel would have to reach.
    let step = |to: &Region, from: &Region, visible: &[&Region]| {
        if let Some(blit_kernels) = blit_kernels
            && runs([to, from]).len() > FEW_RUNS
            && visible.iter().all(|it| it.is_visible_to(backend))
        {
            return blit_kernels.copy(queue, to, from);
        }
        // SAFETY: a region's memory outlasts the work on it: frees wait for the streams, pageable
        // memory is waited for, and the driver's own is on loan. No run overlaps its source.
        runs([to, from]).try_for_each(|([to, from], size)| unsafe {
            Ok(backend.opencl.memory.copy(queue, to, from, size)?)
        })
    };
    let hidden_from_kernel =
        blit_kernels.is_some() && to.is_visible_to(backend) != from.is_visible_to(backend);
    if !hidden_from_kernel && !to.overlaps(from) {
        return step(to, from, &[to, from]);
    }
    let buffer = Buffer::new(backend, Placement::Device, from.bytes())?;
    let between = Region::own(buffer.address, from.extent);
    in_flight.push(Box::new(buffer));
    step(&between, from, &[from])?;
    step(to, &between, &[to])
}

/// Copies at once, outside every stream. At most one of the regions is on a device.
fn copy_now(to: &Region, from: &Region) -> Result {
    if let Some(backend) = to.device().or(from.device()) {
        let mut in_flight = InFlight::new();
        return backend.run_now(|queue| enqueue(backend, queue, [to, from], &mut in_flight));
    }
    for ([to, from], size) in runs([to, from]) {
        // SAFETY: both regions are memory that the host can touch.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, size) };
    }
    Ok(())
}

/// A region's bytes as they are now.
fn gather(region: &Region) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(region.bytes()).map_err(|_| CUDA_ERROR_OUT_OF_MEMORY)?;
    copy_now(&Region::own(bytes.as_mut_ptr() as u64, region.extent), region)?;
    // SAFETY: the copy wrote all of these bytes.
    unsafe { bytes.set_len(region.bytes()) };
    Ok(bytes)
}
