//! The devices that programs see.

mod attributes;
mod discovery;
mod kernel_objects;
mod profile;
mod transfers;

use std::sync::{Arc, Once, OnceLock};

use ext::cuda::*;
use parking_lot::Mutex;

pub use discovery::discover;
pub use kernel_objects::KernelObject;
pub use profile::{MAX_GRID, Profile};

use crate::context::Slot;
use crate::memory::{Allocator, Migration};
use crate::operation::Movers;
use crate::{Result, opencl};
use kernel_objects::KernelObjects;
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
    /// Present where managed memory moves.
    pub migration: Option<Migration>,
    pub kernel_objects: KernelObjects,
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

    /// Where there is a watchdog, it is what resets the GPU.
    pub fn explain_failed_wait(&self, error: opencl::Error) -> CUresult {
        static MESSAGE: Once = Once::new();
        match (CUresult::from(error), self.profile.watchdog) {
            (CUDA_ERROR_LAUNCH_FAILED, Some(cure)) => {
                MESSAGE.call_once(|| {
                    log::error!(
                        "the system's watchdog reset the GPU, because a kernel hung or ran for too \
                         long: {cure}"
                    )
                });
                CUDA_ERROR_LAUNCH_TIMEOUT
            }
            (error, _) => error,
        }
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
            migration: self.profile.migrates.then(Migration::default),
            kernel_objects: KernelObjects::new(&self.properties, self.profile.has_private_memory),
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
