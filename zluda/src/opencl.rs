//! The only caller of OpenCL: objects that release themselves, and errors as values.
//!
//! This layer checks nothing that CUDA's rules ask for.

mod buffer;
mod device;
mod loader;
mod memory;
mod program;
mod queue;

use std::ffi::c_void;
use std::{fmt, ptr};

use ext::cuda::*;
use ocl_core::ffi::*;

pub use buffer::MemObject;
pub use device::{Device, Kind, Properties, devices};
pub use memory::{Memory, Placement, Scheme};
pub use program::{Kernel, Program};
pub use queue::{Engine, Event, Queue};

use loader::cl;

#[derive(Clone, Copy, Debug)]
pub struct Error {
    call: &'static str,
    code: cl_int,
}

type Result<T = ()> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed with OpenCL error {}", self.call, self.code)
    }
}

impl Error {
    pub fn is_missing_kernel(self) -> bool {
        self.code == CL_INVALID_KERNEL_NAME
    }

    pub fn is_out_of_resources(self) -> bool {
        self.code == CL_OUT_OF_RESOURCES && self.call.starts_with("clCreate")
    }

    pub fn is_out_of_memory(self) -> bool {
        matches!(self.code, CL_OUT_OF_HOST_MEMORY | CL_MEM_OBJECT_ALLOCATION_FAILURE)
    }
}

impl From<Error> for CUresult {
    fn from(error: Error) -> Self {
        log::warn!("{error}");
        let launching = error.call == "clEnqueueNDRangeKernel";
        match error.code {
            _ if error.is_out_of_memory() => CUDA_ERROR_OUT_OF_MEMORY,
            CL_OUT_OF_RESOURCES | CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE
                if launching =>
            {
                CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
            }
            _ if error.is_out_of_resources() => CUDA_ERROR_OUT_OF_MEMORY,
            // These are how a driver reports a lost device.
            CL_OUT_OF_RESOURCES
            | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
            | CL_INVALID_COMMAND_QUEUE => CUDA_ERROR_LAUNCH_FAILED,
            CL_DEVICE_NOT_AVAILABLE => CUDA_ERROR_DEVICE_UNAVAILABLE,
            _ => CUDA_ERROR_UNKNOWN,
        }
    }
}

fn check(call: &'static str, code: cl_int) -> Result {
    if code == CL_SUCCESS { Ok(()) } else { Err(Error { call, code }) }
}

/// Calls a function that returns an object and writes its status through a pointer.
fn create(call: &'static str, function: impl FnOnce(*mut cl_int) -> *mut c_void) -> Result<Raw> {
    let mut code = CL_SUCCESS;
    let object = function(&mut code);
    check(call, code)?;
    if object.is_null() { Err(Error { call, code: CL_OUT_OF_RESOURCES }) } else { Ok(Raw(object)) }
}

/// Calls a `clGet*Info` function, given its last three arguments, for an answer of any length.
fn query(
    call: &'static str,
    function: impl Fn(usize, *mut c_void, *mut usize) -> cl_int,
) -> Result<Vec<u8>> {
    let mut size = 0;
    check(call, function(0, ptr::null_mut(), &mut size))?;
    let mut bytes = vec![0; size];
    if size > 0 {
        check(call, function(size, bytes.as_mut_ptr().cast(), ptr::null_mut()))?;
    }
    Ok(bytes)
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).replace('\0', "").trim().to_owned()
}

/// An OpenCL object.
#[derive(Clone, Copy)]
struct Raw(*mut c_void);

// SAFETY: OpenCL's calls are thread-safe, except those that change a kernel, which take `&mut`.
unsafe impl Send for Raw {}
// SAFETY: as above.
unsafe impl Sync for Raw {}

/// An OpenCL context of one device. It lasts as long as the process.
pub struct Context {
    raw: Raw,
    device: Device,
    pub memory: Box<dyn Memory>,
}

impl Context {
    pub fn new(device: Device, properties: &Properties, scheme: Scheme) -> Result<Self> {
        let platform = [CL_CONTEXT_PLATFORM as isize, device.platform.0 as isize, 0];
        // SAFETY: the list ends with 0, and there is one device.
        let raw = create("clCreateContext", |status| unsafe {
            (cl().clCreateContext)(
                platform.as_ptr(),
                1,
                &device.raw.0,
                ptr::null(),
                ptr::null_mut(),
                status,
            )
        })?;
        Ok(Self { raw, device, memory: memory::open(raw, device, properties, scheme)? })
    }
}
