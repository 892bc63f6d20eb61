//! Buffers, which the driver uses only to put the program's own memory within reach of kernels.

use ocl_core::ffi::*;

use super::{Context, Properties, Raw, Result, cl, create};

const EXTENSION: &str = "cl_intel_mem_force_host_memory";
const FORCE_HOST_MEMORY: cl_mem_flags = 1 << 20;

pub struct MemObject(pub(super) Raw);

impl Properties {
    pub fn shares_host_pages(&self) -> bool {
        self.has(EXTENSION)
    }
}

impl MemObject {
    /// A buffer that is these very pages, not a copy, where [`Properties::shares_host_pages`].
    ///
    /// # Safety
    /// The range is whole pages, which stay memory of the process for as long as the result lasts.
    pub unsafe fn of_host_pages(context: &Context, address: u64, size: usize) -> Result<Self> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR | FORCE_HOST_MEMORY;
        // SAFETY: the caller's promise.
        create("clCreateBuffer", |status| unsafe {
            (cl().clCreateBuffer)(context.raw.0, flags, size, address as _, status)
        })
        .map(Self)
    }
}

impl Drop for MemObject {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that the value owns.
        unsafe { (cl().clReleaseMemObject)(self.0.0) };
    }
}
