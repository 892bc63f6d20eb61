//! Programs and kernels.

use std::ffi::CStr;
use std::ptr;

use ocl_core::ffi::*;
use smallvec::SmallVec;

use super::{Context, Device, MemObject, Raw, Result, check, cl, create, query, text};

pub struct Program {
    raw: Raw,
    device: Device,
}

impl Program {
    pub fn from_spirv(context: &Context, code: &[u8]) -> Result<Self> {
        // SAFETY: the pointer and length are those of a slice.
        let raw = create("clCreateProgramWithIL", |status| unsafe {
            (cl().clCreateProgramWithIL)(context.raw.0, code.as_ptr().cast(), code.len(), status)
        })?;
        Ok(Self { raw, device: context.device })
    }

    pub fn from_source(context: &Context, code: &[u8]) -> Result<Self> {
        // SAFETY: there is one string, with its length.
        let raw = create("clCreateProgramWithSource", |status| unsafe {
            let (text, length) = (code.as_ptr().cast(), code.len());
            (cl().clCreateProgramWithSource)(context.raw.0, 1, &text, &length, status)
        })?;
        Ok(Self { raw, device: context.device })
    }

    pub fn from_binary(context: &Context, binary: &[u8]) -> Result<Self> {
        // SAFETY: there is one device, and one binary with its length.
        let raw = create("clCreateProgramWithBinary", |status| unsafe {
            (cl().clCreateProgramWithBinary)(
                context.raw.0,
                1,
                &context.device.raw.0,
                &binary.len(),
                &binary.as_ptr(),
                ptr::null_mut(),
                status,
            )
        })?;
        Ok(Self { raw, device: context.device })
    }

    pub fn build(&self, options: &CStr) -> Result {
        // SAFETY: there is one device, and the options end with NUL.
        check("clBuildProgram", unsafe {
            let (device, options) = (&self.device.raw.0, options.as_ptr());
            (cl().clBuildProgram)(self.raw.0, 1, device, options, ptr::null(), ptr::null_mut())
        })
    }

    pub fn build_log(&self) -> String {
        // SAFETY: `query` passes as much room as it states.
        let log = query("clGetProgramBuildInfo", |room, value, size| unsafe {
            let device = self.device.raw.0;
            (cl().clGetProgramBuildInfo)(
                self.raw.0,
                device,
                CL_PROGRAM_BUILD_LOG,
                room,
                value,
                size,
            )
        });
        log.map(text).unwrap_or_default()
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        // SAFETY: a program of one device answers both queries with one word.
        let ask = |name, word: *mut c_void| unsafe {
            let room = size_of::<usize>();
            check(
                "clGetProgramInfo",
                (cl().clGetProgramInfo)(self.raw.0, name, room, word, ptr::null_mut()),
            )
        };
        let mut size = 0_usize;
        ask(CL_PROGRAM_BINARY_SIZES, (&raw mut size).cast())?;
        let mut binary = vec![0_u8; size];
        let mut destination = binary.as_mut_ptr();
        ask(CL_PROGRAM_BINARIES, (&raw mut destination).cast())?;
        Ok(binary)
    }

    /// A kernel that may use any of the context's memory, however it learns the address.
    pub fn kernel(&self, context: &Context, name: &CStr) -> Result<Kernel> {
        // The runtime parses the code again here, which spends long inside `malloc`.
        let _deferred = crate::os::signals::Deferred::handlers();
        // SAFETY: the name ends with NUL.
        let raw = create("clCreateKernel", |status| unsafe {
            (cl().clCreateKernel)(self.raw.0, name.as_ptr(), status)
        })?;
        let mut kernel =
            Kernel { raw, arguments: Vec::new(), lists_allocations: false, has_run: false };
        context.memory.expose_to(&mut kernel)?;
        Ok(kernel)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // Freeing code spends long inside `malloc`, where a handler that exits would deadlock.
        let _deferred = crate::os::signals::Deferred::handlers();
        // SAFETY: this gives up the one reference that the value owns. Kernels hold their own.
        unsafe { (cl().clReleaseProgram)(self.raw.0) };
    }
}

/// A kernel, which remembers its arguments so as to set only those that change.
pub struct Kernel {
    pub(super) raw: Raw,
    /// The bytes of each value, or of each local argument's size.
    arguments: Vec<SmallVec<[u8; 16]>>,
    /// It names shared allocations, which may since have been freed.
    pub(super) lists_allocations: bool,
    pub(super) has_run: bool,
}

impl Kernel {
    pub fn set_value(&mut self, index: usize, bytes: &[u8]) -> Result {
        self.set(index, bytes, bytes.len(), bytes.as_ptr().cast())
    }

    pub fn set_local(&mut self, index: usize, size: usize) -> Result {
        self.set(index, &size.to_ne_bytes(), size, ptr::null())
    }

    /// A handle may be reused, so this is always passed on.
    pub fn set_buffer(&mut self, index: usize, buffer: Option<&MemObject>) -> Result {
        let handle = buffer.map_or(ptr::null_mut(), |buffer| buffer.0.0);
        // SAFETY: the value is a live buffer or null.
        check("clSetKernelArg", unsafe {
            let value = (&raw const handle).cast();
            (cl().clSetKernelArg)(self.raw.0, index as cl_uint, size_of::<cl_mem>(), value)
        })
    }

    /// What the object holds for each hardware thread of one of Intel's GPUs.
    pub fn private_bytes(&self, context: &Context) -> Result<u64> {
        let mut bytes: cl_ulong = 0;
        // SAFETY: the answer is one 64-bit integer.
        check("clGetKernelWorkGroupInfo", unsafe {
            (cl().clGetKernelWorkGroupInfo)(
                self.raw.0,
                context.device.raw.0,
                CL_KERNEL_PRIVATE_MEM_SIZE,
                size_of::<cl_ulong>(),
                (&raw mut bytes).cast(),
                ptr::null_mut(),
            )
        })?;
        Ok(bytes)
    }

    fn set(&mut self, index: usize, memo: &[u8], size: usize, value: *const c_void) -> Result {
        if index >= self.arguments.len() {
            self.arguments.resize(index + 1, SmallVec::new());
        }
        let last = &mut self.arguments[index];
        if last.as_slice() != memo {
            last.clear();
            // SAFETY: both callers pass null or `size` readable bytes.
            check("clSetKernelArg", unsafe {
                (cl().clSetKernelArg)(self.raw.0, index as cl_uint, size, value)
            })?;
            last.extend_from_slice(memo);
        }
        Ok(())
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // Freeing code spends long inside `malloc`, where a handler that exits would deadlock.
        let _deferred = crate::os::signals::Deferred::handlers();
        // SAFETY: this gives up the one reference that the value owns.
        unsafe { (cl().clReleaseKernel)(self.raw.0) };
    }
}
