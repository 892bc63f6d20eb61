//! The devices that programs see.

mod attributes;
mod defects;
mod discovery;
mod profile;

use std::sync::{Arc, OnceLock};

use ext::cuda::*;
use parking_lot::Mutex;

pub use discovery::discover;
pub use profile::{MAX_GRID, Profile};

use crate::context::Slot;
use crate::memory::Allocator;
use crate::operation::Movers;
use crate::{Result, opencl};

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
    /// For the driver's own transfers, which wait for no stream.
    pub transfers: opencl::Queue,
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
        let transfers = opencl::Queue::new(&opencl, false)?;
        let opened = Backend {
            last_cooperative: Default::default(),
            device: self,
            opencl,
            allocator: Allocator::default(),
            movers: Movers::default(),
            transfers,
        };
        Ok(backend.insert(Box::leak(Box::new(opened))))
    }
}

impl PartialEq for Backend {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
