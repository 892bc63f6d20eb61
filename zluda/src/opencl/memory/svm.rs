//! Shared virtual memory, for devices that lack Intel's extension.
//!
//! Kernels get addresses as integers, and no allocation is declared to them. OpenCL does not
//! promise that this works, so the device's profile chooses this scheme only where it does.

use std::collections::HashMap;
use std::ptr;

use ocl_core::ffi::*;
use parking_lot::Mutex;

use super::{ALIGNMENT, Memory, Placement, extension};
use crate::opencl::{Device, Kernel, MemObject, Properties, Queue, Raw, Result, check, cl, create};

pub const PINNING_EXTENSION: &str = "cl_nv_create_buffer";
const PINNED: cl_mem_flags = 1 << 1;

type CreateBuffer = unsafe extern "system" fn(
    cl_context,
    cl_mem_flags,
    cl_mem_flags,
    usize,
    *mut c_void,
    *mut cl_int,
) -> cl_mem;

pub struct Svm {
    context: Raw,
    /// Maps the buffers that stand in for fine-grained memory, where the device has none.
    mapper: Option<Queue>,
    create_pinned: Option<CreateBuffer>,
    /// SVM need not be aligned as far as we promise, so each address lies a little way into one.
    sources: Mutex<HashMap<u64, Source>>,
}

struct Source {
    start: Raw,
    /// The buffer that is mapped at `start`.
    buffer: Option<Raw>,
}

impl Svm {
    pub fn new(context: Raw, device: Device, properties: &Properties) -> Result<Self> {
        let queue = || {
            // SAFETY: a queue needs no properties.
            create("clCreateCommandQueueWithProperties", |status| unsafe {
                (cl().clCreateCommandQueueWithProperties)(
                    context.0,
                    device.raw.0,
                    ptr::null(),
                    status,
                )
            })
        };
        let mapper = if properties.fine_grained_svm { None } else { Some(Queue(queue()?)) };
        // SAFETY: the field has the type that the extension specifies.
        let create_pinned = properties
            .can_pin()
            .then(|| unsafe { extension(device, c"clCreateBufferNV") })
            .flatten();
        Ok(Self { context, mapper, create_pinned, sources: Mutex::default() })
    }

    fn shared(&self, flags: cl_mem_flags, size: usize) -> Result<Source> {
        // SAFETY: the context is alive.
        let start = create("clSVMAlloc", |_| unsafe {
            (cl().clSVMAlloc)(self.context.0, CL_MEM_READ_WRITE | flags, size, 0)
        })?;
        Ok(Source { start, buffer: None })
    }

    fn mapped(&self, mapper: &Queue, size: usize) -> Result<Source> {
        // SAFETY: the flags ask for no memory of ours.
        let buffer = create("clCreateBuffer", |status| unsafe {
            let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
            (cl().clCreateBuffer)(self.context.0, flags, size, ptr::null_mut(), status)
        })?;
        // SAFETY: the range is the buffer, and the wait list is empty.
        let start = create("clEnqueueMapBuffer", |status| unsafe {
            let (queue, access) = (mapper.0.0, CL_MAP_READ | CL_MAP_WRITE);
            let (waits, event) = (ptr::null(), ptr::null_mut());
            (cl().clEnqueueMapBuffer)(
                queue, buffer.0, CL_TRUE, access, 0, size, 0, waits, event, status,
            )
        });
        if start.is_err() {
            // SAFETY: this gives up the only reference.
            unsafe { (cl().clReleaseMemObject)(buffer.0) };
        }
        Ok(Source { start: start?, buffer: Some(buffer) })
    }
}

impl Memory for Svm {
    fn allocate(&self, placement: Placement, size: usize) -> Result<u64> {
        let size = size.saturating_add(ALIGNMENT);
        let source = match (placement, &self.mapper) {
            (Placement::Device, _) => self.shared(0, size),
            (_, None) => self.shared(CL_MEM_SVM_FINE_GRAIN_BUFFER, size),
            (_, Some(mapper)) => self.mapped(mapper, size),
        }?;
        let address = (source.start.0 as u64).next_multiple_of(ALIGNMENT as u64);
        self.sources.lock().insert(address, source);
        Ok(address)
    }

    unsafe fn free(&self, _: Placement, address: u64) -> Result {
        let Some(Source { start, buffer }) = self.sources.lock().remove(&address) else {
            return check("clSVMFree", CL_INVALID_VALUE);
        };
        // SAFETY: the caller's promise. A buffer lasts until its queued unmapping is done.
        unsafe {
            let Some((buffer, mapper)) = buffer.zip(self.mapper.as_ref()) else {
                (cl().clSVMFree)(self.context.0, start.0);
                return Ok(());
            };
            let (waits, event) = (ptr::null(), ptr::null_mut());
            let code =
                (cl().clEnqueueUnmapMemObject)(mapper.0.0, buffer.0, start.0, 0, waits, event);
            (cl().clReleaseMemObject)(buffer.0);
            check("clEnqueueUnmapMemObject", code).and_then(|()| mapper.flush())
        }
    }

    unsafe fn copy(&self, queue: &Queue, to: u64, from: u64, size: usize) -> Result {
        let (waits, event) = (ptr::null(), ptr::null_mut());
        // SAFETY: the caller's promise.
        check("clEnqueueSVMMemcpy", unsafe {
            (cl().clEnqueueSVMMemcpy)(
                queue.0.0, CL_FALSE, to as _, from as _, size, 0, waits, event,
            )
        })
    }

    unsafe fn fill(&self, queue: &Queue, to: u64, pattern: &[u8], size: usize) -> Result {
        let (pattern, width) = (pattern.as_ptr().cast(), pattern.len());
        let (waits, event) = (ptr::null(), ptr::null_mut());
        // SAFETY: the caller's promise. OpenCL copies the pattern before it returns.
        check("clEnqueueSVMMemFill", unsafe {
            (cl().clEnqueueSVMMemFill)(queue.0.0, to as _, pattern, width, size, 0, waits, event)
        })
    }

    unsafe fn pin(&self, address: u64, size: usize) -> Result<Option<MemObject>> {
        let Some(create_pinned) = self.create_pinned else { return Ok(None) };
        // SAFETY: the caller's promise.
        let buffer = create("clCreateBufferNV", |status| unsafe {
            let flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;
            create_pinned(self.context.0, flags, PINNED, size, address as _, status)
        })?;
        Ok(Some(MemObject(buffer)))
    }

    fn expose_to(&self, _: &mut Kernel) -> Result {
        Ok(())
    }
}
