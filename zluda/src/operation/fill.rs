//! Fills with a pattern of up to eight bytes.

use smallvec::SmallVec;

use crate::device::DeviceContext;
use crate::memory::region::{Region, runs};
use crate::opencl::{Queue, Scheme};
use crate::{Result, require};

/// From this size on, a kernel makes up for a device's slow fills.
const LARGE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Fill {
    pub to: Region,
    pub pattern: SmallVec<[u8; 4]>,
}

impl Fill {
    pub fn new(to: Region, pattern: &[u8]) -> Result<Self> {
        let [width, rows, slices] = to.extent;
        let pitch = |axis: usize, count| if count > 1 { to.pitches[axis] } else { 0 };
        let sizes = [to.address as usize, width, pitch(0, rows), pitch(1, slices)];
        require!(to.is_empty() || sizes.iter().all(|size| size.is_multiple_of(pattern.len())))?;
        Ok(Self { to, pattern: SmallVec::from_slice(pattern) })
    }

    /// A queue fills only memory of its own context, and mappings on its device.
    pub(super) fn needs_host(&self, backend: &DeviceContext) -> bool {
        self.to
            .allocation
            .as_ref()
            .is_none_or(|it| it.backend != backend || it.is_on_host() && !it.is_known_to_opencl())
    }

    pub(super) fn enqueue(&self, backend: &DeviceContext, queue: &Queue) -> Result {
        let (to, profile) = (&self.to, &backend.device.profile);
        let has_command = to.allocation.as_ref().is_some_and(|it| it.is_known_to_opencl())
            && (profile.scheme == Scheme::Usm || to.device().is_some());
        let blit_kernels = if !has_command || profile.slow_fills && to.bytes() >= LARGE_BYTES {
            Some(backend.blit_kernels()?)
        } else {
            backend.blit_kernels_for(runs([to]).len())
        };
        if let Some(blit_kernels) = blit_kernels {
            return blit_kernels.fill(queue, to, &self.pattern);
        }
        // Intel's CPU runtime fills with single bytes several times faster.
        let is_uniform = self.pattern.iter().all(|&byte| byte == self.pattern[0]);
        let pattern = if is_uniform { &self.pattern[..1] } else { &self.pattern };
        for ([to], size) in runs([to]) {
            // SAFETY: the region lies in an allocation of this backend, and frees wait for streams.
            unsafe { backend.opencl.memory.fill(queue, to, pattern, size) }?;
        }
        Ok(())
    }

    pub(super) fn run_on_host(&self) -> Result {
        if let Some(backend) = self.to.device() {
            return backend.run_now(|queue| self.enqueue(backend, queue));
        }
        for ([to], size) in runs([&self.to]) {
            // SAFETY: the region is memory that the host can touch.
            let run = unsafe { std::slice::from_raw_parts_mut(to as *mut u8, size) };
            run.chunks_exact_mut(self.pattern.len())
                .for_each(|it| it.copy_from_slice(&self.pattern));
        }
        Ok(())
    }
}
