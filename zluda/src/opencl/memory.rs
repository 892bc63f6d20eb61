//! Memory that kernels reach through plain addresses.

mod svm;
mod usm;

use std::ffi::CStr;

use ocl_core::ffi::CL_INVALID_OPERATION;

use super::{Device, Error, Kernel, Kind, MemObject, Properties, Queue, Raw, Result, cl};

const ALIGNMENT: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    /// On the device. The host must not touch it.
    Device,
    /// On the host, where kernels can reach it.
    Host,
    /// Wherever it was last used.
    Shared,
}

/// One of OpenCL's ways to give memory an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Usm,
    Svm,
}

/// What each [`Scheme`] provides.
pub trait Memory: Send + Sync {
    /// `size` bytes, aligned to at least 512.
    fn allocate(&self, placement: Placement, size: usize) -> Result<u64>;

    /// # Safety
    /// The address came from [`Memory::allocate`], and no queued command uses the memory.
    unsafe fn free(&self, placement: Placement, address: u64) -> Result;

    /// Queues a copy of at least one byte.
    ///
    /// # Safety
    /// Each range is memory of this context or of the host, and stays so until the copy is done.
    /// They do not overlap.
    unsafe fn copy(&self, queue: &Queue, to: u64, from: u64, size: usize) -> Result;

    /// Queues a fill of at least one byte. The address and size are multiples of the pattern's size.
    ///
    /// # Safety
    /// The range is memory of this context, and stays so until the fill is done. With
    /// [`Scheme::Svm`] it is device memory.
    unsafe fn fill(&self, queue: &Queue, to: u64, pattern: &[u8], size: usize) -> Result;

    /// Lets kernels reach a range of the program's own memory, if this takes a step and the device
    /// has one.
    ///
    /// # Safety
    /// The range stays memory of the process for as long as the result lasts.
    unsafe fn pin(&self, _address: u64, _size: usize) -> Result<Option<MemObject>> {
        Ok(None)
    }

    /// Lets a kernel use addresses that are not among its arguments.
    fn expose_to(&self, kernel: &mut Kernel) -> Result;

    /// Where [`Properties::migrates`], names the shared allocations that the kernel's next launches
    /// may use. They can use no others.
    fn list_shared(&self, _kernel: &mut Kernel, _addresses: &[u64]) -> Result {
        Ok(())
    }
}

/// # Safety
/// `F` is the pointer type of the named function.
unsafe fn extension<F>(device: Device, name: &CStr) -> Option<F> {
    // SAFETY: the name ends with NUL, and the caller vouches for the type.
    unsafe {
        let address =
            (cl().clGetExtensionFunctionAddressForPlatform)(device.platform.0, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

impl Properties {
    pub fn can_pin(&self) -> bool {
        self.has(svm::PINNING_EXTENSION)
    }

    /// Shared allocations are copied whole to a GPU's own memory, and back on a page fault.
    pub fn migrates(&self) -> bool {
        let is_discrete = self.kind == Kind::Gpu && !self.integrated;
        is_discrete && self.shared_memory && !self.concurrent_shared_memory
    }

    pub fn has_usm(&self) -> bool {
        self.has(usm::EXTENSION)
    }
}

pub(super) fn open(
    context: Raw,
    device: Device,
    properties: &Properties,
    scheme: Scheme,
) -> Result<Box<dyn Memory>> {
    let missing =
        Error { call: "clGetExtensionFunctionAddressForPlatform", code: CL_INVALID_OPERATION };
    Ok(match scheme {
        Scheme::Usm => Box::new(usm::Usm::new(context, device, properties).ok_or(missing)?),
        Scheme::Svm => Box::new(svm::Svm::new(context, device, properties)?),
    })
}
