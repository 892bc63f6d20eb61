//! The memory of a module's variables.

use std::sync::{Arc, Weak};

use ext::cuda::*;
use parking_lot::Mutex;
use ptx::{Addresses, Segment};

use super::{Failure, Image};
use crate::Result;
use crate::context::Context;
use crate::device::{Buffer, DeviceContext};
use crate::memory::{Allocation, Origin};
use crate::opencl::Placement;

/// A segment's memory, before it is initialised.
struct Reserved {
    buffer: Buffer,
    /// The aligned start within the buffer.
    address: u64,
}

/// A segment that is in the address space for as long as it lives.
struct Published {
    allocation: Arc<Allocation>,
    address: u64,
}

impl Drop for Published {
    fn drop(&mut self) {
        self.allocation.unregister();
    }
}

fn reserve(
    module: &ptx::Module,
    segment: Segment,
    backend: &'static DeviceContext,
) -> Result<Option<Reserved>> {
    let layout = module.layout(segment);
    if layout.size == 0 {
        return Ok(None);
    }
    let placement = if segment == Segment::Managed { Placement::Shared } else { Placement::Device };
    let padding = if layout.align > Buffer::ALIGNMENT { layout.align } else { 0 };
    let buffer = Buffer::zeroed(backend, placement, layout.size.saturating_add(padding) as usize)?;
    Ok(Some(Reserved { address: buffer.address.next_multiple_of(layout.align.max(1)), buffer }))
}

impl Reserved {
    fn register(
        self,
        module: &ptx::Module,
        segment: Segment,
        addresses: Addresses,
        context: Weak<Context>,
    ) -> Result<Published> {
        let contents =
            module.initial_contents(segment, addresses).map_err(|it| Failure::from(it).report())?;
        let start = self.address - self.buffer.address;
        self.buffer
            .write(contents.iter().map(|(offset, bytes)| (start + offset, bytes.as_slice())))?;
        let allocation = Allocation::of(self.buffer, Origin::Module, context).register();
        Ok(Published { allocation, address: self.address })
    }
}

/// The managed variables of an image, which all its modules share.
pub struct SharedVariables {
    managed: Option<Published>,
    /// Managed variables may start out pointing at device variables. So those of the first module
    /// get their place now.
    first_device_segment: Mutex<Option<Reserved>>,
}

impl SharedVariables {
    pub fn new(image: &Image, backend: &'static DeviceContext) -> Result<Arc<Self>> {
        let (mut managed, mut device) = (None, None);
        if let Some(module) = image.try_module()
            && let Some(reserved) = reserve(module, Segment::Managed, backend)?
        {
            device = reserve(module, Segment::Device, backend)?;
            let device = device.as_ref().map_or(0, |it| it.address);
            let addresses = Addresses { device, managed: reserved.address };
            managed = Some(reserved.register(module, Segment::Managed, addresses, Weak::new())?);
        }
        Ok(Arc::new(Self { managed, first_device_segment: Mutex::new(device) }))
    }

    fn address(&self) -> u64 {
        self.managed.as_ref().map_or(0, |segment| segment.address)
    }

    /// The address and size of a managed variable.
    pub fn find(&self, image: &Image, name: &str) -> Result<(u64, usize)> {
        let global = image.module()?.global(name).filter(|it| it.segment == Segment::Managed);
        let global = global.ok_or(CUDA_ERROR_NOT_FOUND)?;
        Ok((self.address() + global.offset, global.size as usize))
    }
}

/// The variables of an image in one context.
pub struct Variables {
    device: Option<Published>,
    shared: Arc<SharedVariables>,
}

impl Variables {
    pub fn new(
        image: &Image,
        shared: Arc<SharedVariables>,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let Some(module) = image.try_module() else { return Ok(Self { device: None, shared }) };
        let first =
            shared.first_device_segment.lock().take_if(|it| it.buffer.backend == context.backend);
        let reserved = first
            .map_or_else(|| reserve(module, Segment::Device, context.backend), |it| Ok(Some(it)))?;
        let device = reserved.map(|reserved| {
            let addresses = Addresses { device: reserved.address, managed: shared.address() };
            reserved.register(module, Segment::Device, addresses, Arc::downgrade(context))
        });
        Ok(Self { device: device.transpose()?, shared })
    }

    pub fn addresses(&self) -> Addresses {
        let device = self.device.as_ref().map_or(0, |segment| segment.address);
        Addresses { device, managed: self.shared.address() }
    }

    /// The address and size of a variable.
    pub fn find(&self, image: &Image, name: &str) -> Result<(u64, usize)> {
        let global = image.module()?.global(name).ok_or(CUDA_ERROR_NOT_FOUND)?;
        crate::require!(global.opaque.is_none())?;
        let start = match global.segment {
            Segment::Device => self.addresses().device,
            Segment::Managed => self.addresses().managed,
        };
        Ok((start + global.offset, global.size as usize))
    }
}
