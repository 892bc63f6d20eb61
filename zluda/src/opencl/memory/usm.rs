//! Intel's unified shared memory.

use std::collections::HashMap;
use std::ptr;
use std::sync::OnceLock;

use ocl_core::ffi::*;
use parking_lot::Mutex;
use ptx::abi::address::{canonical, for_program};

use super::{Memory, Placement, extension};
use crate::opencl::{Device, Kernel, Kind, Properties, Queue, Raw, Result, check, cl, create};

pub const EXTENSION: &str = "cl_intel_unified_shared_memory";

const ALIGNMENT: cl_uint = super::ALIGNMENT as cl_uint;
const MEMORY_FLAGS: cl_ulong = 0x10001;
const ALLOW_UNRESTRICTED_SIZE: cl_ulong = 1 << 23;
const INDIRECT_HOST_ACCESS: cl_uint = 0x4200;
const INDIRECT_DEVICE_ACCESS: cl_uint = 0x4201;
const INDIRECT_SHARED_ACCESS: cl_uint = 0x4202;
const USM_POINTERS: cl_uint = 0x4203;

type AllocateOnHost = unsafe extern "system" fn(
    cl_context,
    *const cl_ulong,
    usize,
    cl_uint,
    *mut cl_int,
) -> *mut c_void;
type AllocateForDevice = unsafe extern "system" fn(
    cl_context,
    cl_device_id,
    *const cl_ulong,
    usize,
    cl_uint,
    *mut cl_int,
) -> *mut c_void;
type Free = unsafe extern "system" fn(cl_context, *mut c_void) -> cl_int;
type EnqueueCopy = unsafe extern "system" fn(
    cl_command_queue,
    cl_bool,
    *mut c_void,
    *const c_void,
    usize,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;
type EnqueueFill = unsafe extern "system" fn(
    cl_command_queue,
    *mut c_void,
    *const c_void,
    usize,
    usize,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;

pub struct Usm {
    context: Raw,
    device: Raw,
    /// The largest allocation that needs no special flag.
    ordinary_bytes: u64,
    migrates: bool,
    /// A CPU reaches all memory anyway, and would go through every allocation at each launch.
    needs_exposing: bool,
    /// A host allocation that stands for an empty list, which Intel's driver 22.43 refuses.
    placeholder: OnceLock<u64>,
    /// Where allocations really start, on a runtime that ignores the alignment, as PoCL does.
    starts: Mutex<HashMap<u64, u64>>,
    allocate_host: AllocateOnHost,
    allocate_device: AllocateForDevice,
    allocate_shared: Option<AllocateForDevice>,
    free: Free,
    copy: EnqueueCopy,
    fill: EnqueueFill,
}

impl Usm {
    pub fn new(context: Raw, device: Device, properties: &Properties) -> Option<Self> {
        // SAFETY: the fields have the types that the extension specifies.
        unsafe {
            Some(Self {
                context,
                device: device.raw,
                ordinary_bytes: properties.allocation_bytes,
                migrates: properties.migrates(),
                needs_exposing: properties.kind != Kind::Cpu,
                placeholder: OnceLock::new(),
                starts: Mutex::default(),
                allocate_host: extension(device, c"clHostMemAllocINTEL")?,
                allocate_device: extension(device, c"clDeviceMemAllocINTEL")?,
                allocate_shared: extension(device, c"clSharedMemAllocINTEL")
                    .filter(|_| properties.shared_memory),
                free: extension(device, c"clMemFreeINTEL")?,
                copy: extension(device, c"clEnqueueMemcpyINTEL")?,
                fill: extension(device, c"clEnqueueMemFillINTEL")?,
            })
        }
    }

    fn ask_for(&self, placement: Placement, size: usize) -> Result<u64> {
        let for_device = match placement {
            Placement::Device => Some(self.allocate_device),
            Placement::Shared => self.allocate_shared,
            Placement::Host => None,
        };
        let (context, device) = (self.context.0, self.device.0);
        let with = |properties| {
            // SAFETY: the properties are null or end with 0.
            create("allocating unified shared memory", |status| unsafe {
                match for_device {
                    Some(allocate) => {
                        allocate(context, device, properties, size, ALIGNMENT, status)
                    }
                    None => (self.allocate_host)(context, properties, size, ALIGNMENT, status),
                }
            })
        };
        // Intel's GPUs need the flag for a large allocation. The CPUs do not know it.
        let unrestricted = [MEMORY_FLAGS, ALLOW_UNRESTRICTED_SIZE, 0];
        let large = (size as u64 > self.ordinary_bytes).then(|| with(unrestricted.as_ptr()).ok());
        let start = large.flatten().map_or_else(|| with(ptr::null()), Ok)?;
        Ok(for_program(start.0 as u64))
    }
}

impl Memory for Usm {
    fn allocate(&self, placement: Placement, size: usize) -> Result<u64> {
        let start = self.ask_for(placement, size)?;
        if start.is_multiple_of(ALIGNMENT.into()) {
            return Ok(start);
        }
        // SAFETY: nothing has used the memory.
        unsafe { self.free(placement, start) }?;
        let start = self.ask_for(placement, size.saturating_add(super::ALIGNMENT))?;
        let address = start.next_multiple_of(ALIGNMENT.into());
        self.starts.lock().insert(address, start);
        Ok(address)
    }

    unsafe fn free(&self, _: Placement, address: u64) -> Result {
        let start = self.starts.lock().remove(&address).unwrap_or(address);
        // SAFETY: the caller's promise.
        check("clMemFreeINTEL", unsafe { (self.free)(self.context.0, canonical(start) as _) })
    }

    unsafe fn copy(&self, queue: &Queue, to: u64, from: u64, size: usize) -> Result {
        // SAFETY: the caller's promise.
        check("clEnqueueMemcpyINTEL", unsafe {
            (self.copy)(
                queue.0.0,
                CL_FALSE,
                canonical(to) as _,
                canonical(from) as _,
                size,
                0,
                ptr::null(),
                ptr::null_mut(),
            )
        })
    }

    unsafe fn fill(&self, queue: &Queue, to: u64, pattern: &[u8], size: usize) -> Result {
        let (pattern, width) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the caller's promise. OpenCL copies the pattern before it returns.
        check("clEnqueueMemFillINTEL", unsafe {
            (self.fill)(
                queue.0.0,
                canonical(to) as _,
                pattern,
                width,
                size,
                0,
                ptr::null(),
                ptr::null_mut(),
            )
        })
    }

    fn expose_to(&self, kernel: &mut Kernel) -> Result {
        if !self.needs_exposing {
            return Ok(());
        }
        let shared =
            self.allocate_shared.filter(|_| !self.migrates).map(|_| INDIRECT_SHARED_ACCESS);
        for flag in [INDIRECT_HOST_ACCESS, INDIRECT_DEVICE_ACCESS].into_iter().chain(shared) {
            let yes: cl_bool = CL_TRUE;
            // SAFETY: each flag takes one boolean.
            check("clSetKernelExecInfo", unsafe {
                let value = (&raw const yes).cast();
                (cl().clSetKernelExecInfo)(kernel.raw.0, flag, size_of::<cl_bool>(), value)
            })?;
        }
        Ok(())
    }

    fn list_shared(&self, kernel: &mut Kernel, addresses: &[u64]) -> Result {
        if addresses.is_empty() && !kernel.lists_allocations {
            return Ok(());
        }
        let mut pointers: Vec<u64> = addresses.iter().copied().map(canonical).collect();
        if pointers.is_empty() {
            pointers.push(match self.placeholder.get() {
                Some(&placeholder) => placeholder,
                None => {
                    let made = canonical(self.ask_for(Placement::Host, 1)?);
                    *self.placeholder.get_or_init(|| made)
                }
            });
        }
        kernel.lists_allocations = true;
        // SAFETY: the size is that of the list.
        check("clSetKernelExecInfo", unsafe {
            let (size, list) = (size_of_val(&pointers[..]), pointers.as_ptr().cast());
            (cl().clSetKernelExecInfo)(kernel.raw.0, USM_POINTERS, size, list)
        })?;
        kernel.lists_allocations = !addresses.is_empty();
        Ok(())
    }
}
