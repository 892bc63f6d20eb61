//! The OpenCL queues behind one stream, and the engines that they run on.
//!
//! An engine runs the commands of all its queues in one order. So streams are spread over the
//! compute engines, and a stream that is idle sends its copies to the copy engine, where they pass
//! the kernels of other streams.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::device::DeviceContext;
use crate::opencl::{Error, Queue};

pub struct Queues {
    backend: &'static DeviceContext,
    /// An index into [`DeviceContext::streams_per_engine`].
    engine: usize,
    compute: Queue,
    copy: OnceLock<Queue>,
    /// The latest command went to the copy queue, so the compute queue is empty.
    is_copying: AtomicBool,
}

impl Queues {
    pub fn new(backend: &'static DeviceContext, urgent: bool) -> Result<Self, Error> {
        let mut streams = backend.streams_per_engine.lock();
        let engine = (0..streams.len()).min_by_key(|&engine| streams[engine]).unwrap_or(0);
        let further = &backend.device.profile.engines.further_compute;
        let place = engine.checked_sub(1).map(|index| further[index]);
        let compute = Queue::new(&backend.opencl, place, urgent)?;
        streams[engine] += 1;
        Ok(Self { backend, engine, compute, copy: OnceLock::new(), is_copying: false.into() })
    }

    /// The queue that has the latest command. When it is done, so is all earlier work.
    pub fn latest(&self) -> &Queue {
        let copy = self.copy.get().filter(|_| self.is_copying.load(Ordering::Acquire));
        copy.unwrap_or(&self.compute)
    }

    /// The queue for any command. `is_idle` says that all earlier work is known to be complete.
    pub fn for_compute(&self, is_idle: bool) -> Result<&Queue, Error> {
        if self.is_copying.load(Ordering::Acquire) {
            if !is_idle {
                let copied = self.latest().mark()?;
                self.latest().flush()?;
                self.compute.follow(&copied)?;
            }
            self.is_copying.store(false, Ordering::Release);
        }
        Ok(&self.compute)
    }

    /// The queue for a copy between the host and the device. A copy that must wait for a kernel
    /// stays behind it, since it would hold up the copy engine for everyone.
    pub fn for_copy(&self, is_idle: bool) -> Result<&Queue, Error> {
        if is_idle && let Some(engine) = self.backend.device.profile.engines.copy {
            if self.copy.get().is_none() {
                let queue = Queue::new(&self.backend.opencl, Some(engine), false)?;
                self.copy.get_or_init(|| queue);
            }
            self.is_copying.store(true, Ordering::Release);
        }
        Ok(self.latest())
    }
}

impl Drop for Queues {
    fn drop(&mut self) {
        self.backend.streams_per_engine.lock()[self.engine] -= 1;
    }
}
