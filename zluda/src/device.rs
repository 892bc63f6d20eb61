//! The devices that programs see.

mod attributes;
mod defects;
mod discovery;
mod profile;
mod transfers;

use std::sync::{Arc, OnceLock};

use ext::cuda::*;
use parking_lot::Mutex;

pub use discovery::discover;
pub use profile::{MAX_GRID, Profile};

use crate::context::Slot;
use crate::memory::Allocator;
use crate::operation::Movers;
use crate::{Result, opencl};
use transfers::Transfers;

pub struct Device {
    pub ordinal: CUdevice,
    pub opencl: opencl::Device,
    pub properties: opencl::Properties,
    pub profile: Profile,
    pub uuid: [u8; 16],
    /// Domain, bus and device. Invented for a device that is not on the bus.
    pub pci: [u32; 3],
    primary: OnceLock<Arc<Slot>>,
    backend: Mutex<Option<&'static Backend>>,
}

/// A device that is in use. All of its CUDA contexts share one OpenCL context, and so one address
/// space, as they do on NVIDIA's hardware.
pub struct Backend {
    pub device: &'static Device,
    pub opencl: opencl::Context,
    pub allocator: Allocator,
    pub movers: Movers,
    pub transfers: Transfers,
    /// For [`Self::run_now`].
    spare_queue: OnceLock<opencl::Queue>,
    /// How many streams use each compute engine, starting with OpenCL's ordinary one.
    pub streams_per_engine: Mutex<Vec<usize>>,
    /// The end of the latest cooperative launch, on any stream.
    pub last_cooperative: parking_lot::Mutex<Option<Arc<crate::stream::Marker>>>,
}

impl Device {
    pub fn primary(&'static self) -> &'static Arc<Slot> {
        self.primary.get_or_init(|| Slot::primary(self))
    }

    pub fn backend(&'static self) -> Result<&'static Backend> {
        let mut backend = self.backend.lock();
        if let Some(backend) = *backend {
            return Ok(backend);
        }
        let opencl = opencl::Context::new(self.opencl, &self.properties, self.profile.scheme)?;
        let engines = &self.profile.engines;
        let transfers = Transfers::new(&opencl, engines.copy)?;
        let opened = Backend {
            last_cooperative: Default::default(),
            device: self,
            opencl,
            allocator: Allocator::default(),
            movers: Movers::default(),
            transfers,
            spare_queue: OnceLock::new(),
            streams_per_engine: Mutex::new(vec![0; 1 + engines.further_compute.len()]),
        };
        Ok(backend.insert(Box::leak(Box::new(opened))))
    }
}

impl Backend {
    /// Runs commands outside every stream, and waits for them even if some could not be queued.
    pub fn run_now(&self, enqueue: impl FnOnce(&opencl::Queue) -> Result) -> Result {
        let queue = match self.spare_queue.get() {
            Some(queue) => queue,
            None => {
                let queue = opencl::Queue::new(&self.opencl, None, false)?;
                self.spare_queue.get_or_init(|| queue)
            }
        };
        self.transfers.precede(queue, &mut 0)?;
        let queued = enqueue(queue);
        queue.finish()?;
        queued
    }
}

impl PartialEq for Backend {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
