//! The devices that programs see.

mod allocator;
mod attributes;
mod discovery;
mod kernel_objects;
mod migration;
mod profile;
pub mod quarantine;
mod slabs;
pub mod texture_limits;
mod transfers;
mod visible;

use std::sync::{Once, OnceLock};

use ext::cuda::*;
use parking_lot::Mutex;

pub use allocator::Buffer;
pub use kernel_objects::KernelObject;
pub use migration::{Attachment, Migration};
pub use profile::{MAX_GRID, Profile};
pub use visible::{PerDevice, all, get, initialise};

use crate::{Result, opencl, os};
use allocator::Allocator;
use kernel_objects::KernelObjects;
use transfers::Transfers;

pub const PITCH_ALIGNMENT: usize = 512;

pub struct Device {
    pub ordinal: CUdevice,
    pub opencl: opencl::Device,
    pub properties: opencl::Properties,
    pub profile: Profile,
    pub uuid: [u8; 16],
    /// Domain, bus and device. Invented for a device that is not on the bus.
    pub pci: [u32; 3],

    backend: Mutex<Option<&'static DeviceContext>>,
}

/// A device that is in use. All of its CUDA contexts share one OpenCL context, and so one address
/// space, as they do on NVIDIA's hardware.
pub struct DeviceContext {
    pub device: &'static Device,
    pub opencl: opencl::Context,
    pub allocator: Allocator,
    /// Present where managed memory moves.
    pub migration: Option<Migration>,
    pub kernel_objects: KernelObjects,

    pub transfers: Transfers,
    /// For [`Self::run_now`].
    spare_queue: OnceLock<opencl::Queue>,
    /// How many streams use each compute engine, starting with OpenCL's ordinary one.
    pub streams_per_engine: Mutex<Vec<usize>>,
}

impl Device {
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

    pub fn backend(&'static self) -> Result<&'static DeviceContext> {
        let mut backend = self.backend.lock();
        if let Some(backend) = *backend {
            return Ok(backend);
        }
        let open = || opencl::Context::new(self.opencl, &self.properties, self.profile.scheme);
        let opencl = os::signals::preserving(open)?;
        let engines = &self.profile.engines;
        let transfers = Transfers::new(&opencl, engines.copy)?;
        let opened = DeviceContext {
            device: self,
            opencl,
            allocator: Allocator::default(),
            migration: self.profile.migrates.then(Migration::default),
            kernel_objects: KernelObjects::new(&self.properties, self.profile.has_private_memory),

            transfers,
            spare_queue: OnceLock::new(),
            streams_per_engine: Mutex::new(vec![0; 1 + engines.further_compute.len()]),
        };
        Ok(backend.insert(Box::leak(Box::new(opened))))
    }
}

impl DeviceContext {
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

impl PartialEq for DeviceContext {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
