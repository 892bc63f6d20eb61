//! Opens the OpenCL library at run time, so that the driver loads even where there is none.

use std::sync::OnceLock;

use libloading::Library;
use ocl_core::ffi::*;

use crate::os;

macro_rules! functions {
    ($(fn $name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> $result,)*
            _library: Library,
        }

        impl Functions {
            fn open() -> Result<Self, libloading::Error> {
                // SAFETY: the library of this name is OpenCL, whose functions have these types.
                unsafe {
                    let library = Library::new(os::OPENCL_LIBRARY)?;
                    Ok(Self {
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                        _library: library,
                    })
                }
            }
        }
    };
}

/// A callback, of which the driver passes none.
type Callback = *const c_void;

functions! {
    fn clGetPlatformIDs(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    fn clGetPlatformInfo(cl_platform_id, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    fn clGetDeviceIDs(cl_platform_id, cl_device_type, cl_uint, *mut cl_device_id, *mut cl_uint) -> cl_int;
    fn clGetDeviceInfo(cl_device_id, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    fn clGetExtensionFunctionAddressForPlatform(cl_platform_id, *const c_char) -> *mut c_void;
    fn clCreateContext(*const isize, cl_uint, *const cl_device_id, Callback, *mut c_void, *mut cl_int) -> cl_context;

    fn clCreateCommandQueueWithProperties(cl_context, cl_device_id, *const cl_ulong, *mut cl_int) -> cl_command_queue;
    fn clReleaseCommandQueue(cl_command_queue) -> cl_int;
    fn clFlush(cl_command_queue) -> cl_int;
    fn clFinish(cl_command_queue) -> cl_int;
    fn clEnqueueMarkerWithWaitList(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> cl_int;
    fn clEnqueueBarrierWithWaitList(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> cl_int;
    fn clEnqueueNDRangeKernel(
        cl_command_queue, cl_kernel, cl_uint, *const usize, *const usize, *const usize,
        cl_uint, *const cl_event, *mut cl_event
    ) -> cl_int;

    fn clSVMAlloc(cl_context, cl_mem_flags, usize, cl_uint) -> *mut c_void;
    fn clSVMFree(cl_context, *mut c_void) -> ();
    fn clEnqueueSVMMemcpy(
        cl_command_queue, cl_bool, *mut c_void, *const c_void, usize, cl_uint, *const cl_event, *mut cl_event
    ) -> cl_int;
    fn clEnqueueSVMMemFill(
        cl_command_queue, *mut c_void, *const c_void, usize, usize, cl_uint, *const cl_event, *mut cl_event
    ) -> cl_int;
    fn clCreateBuffer(cl_context, cl_mem_flags, usize, *mut c_void, *mut cl_int) -> cl_mem;
    fn clEnqueueMapBuffer(
        cl_command_queue, cl_mem, cl_bool, cl_map_flags, usize, usize,
        cl_uint, *const cl_event, *mut cl_event, *mut cl_int
    ) -> *mut c_void;
    fn clEnqueueUnmapMemObject(cl_command_queue, cl_mem, *mut c_void, cl_uint, *const cl_event, *mut cl_event) -> cl_int;
    fn clReleaseMemObject(cl_mem) -> cl_int;

    fn clWaitForEvents(cl_uint, *const cl_event) -> cl_int;
    fn clGetEventInfo(cl_event, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    fn clGetEventProfilingInfo(cl_event, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    fn clReleaseEvent(cl_event) -> cl_int;

    fn clCreateProgramWithIL(cl_context, *const c_void, usize, *mut cl_int) -> cl_program;
    fn clCreateProgramWithSource(cl_context, cl_uint, *const *const c_char, *const usize, *mut cl_int) -> cl_program;
    fn clCreateProgramWithBinary(
        cl_context, cl_uint, *const cl_device_id, *const usize, *const *const u8, *mut cl_int, *mut cl_int
    ) -> cl_program;
    fn clBuildProgram(cl_program, cl_uint, *const cl_device_id, *const c_char, Callback, *mut c_void) -> cl_int;
    fn clGetProgramInfo(cl_program, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    fn clGetProgramBuildInfo(cl_program, cl_device_id, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    fn clReleaseProgram(cl_program) -> cl_int;

    fn clCreateKernel(cl_program, *const c_char, *mut cl_int) -> cl_kernel;
    fn clSetKernelArg(cl_kernel, cl_uint, usize, *const c_void) -> cl_int;
    fn clSetKernelExecInfo(cl_kernel, cl_uint, usize, *const c_void) -> cl_int;
    fn clGetKernelWorkGroupInfo(cl_kernel, cl_device_id, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    fn clReleaseKernel(cl_kernel) -> cl_int;
}

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

pub fn load() -> Result<(), String> {
    let functions = Functions::open()
        .map_err(|error| format!("cannot load OpenCL ({error}): {}", os::INSTALL_LOADER))?;
    FUNCTIONS.get_or_init(|| functions);
    Ok(())
}

pub fn cl() -> &'static Functions {
    FUNCTIONS.get().expect("every OpenCL object stems from a call that loaded the library")
}
