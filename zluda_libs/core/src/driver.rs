//! The functions of `libcuda` that the libraries call.

use std::ptr;
use std::sync::LazyLock;

use ext::cuda::*;
use ext::libraries::{SERVICES, Services};
use libloading::Library;

use crate::{Error, Kind, Result};

const FILE: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($type),*) -> CUresult,)*
        }

        fn look_up(library: &Library) -> Result<Functions> {
            // SAFETY: these are the signatures in CUDA's header.
            unsafe {
                Ok(Functions { $($name: *library.get(stringify!($name).as_bytes()).map_err(unusable)?,)* })
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuGetExportTable(*mut *const c_void, *const [u8; 16]);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxSetCurrent(CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuLibraryLoadData(*mut CUlibrary, *const u8, usize, usize, c_uint, usize, usize, c_uint);
    cuLibraryGetKernel(*mut CUkernel, CUlibrary, *const c_char);
    cuLaunchKernel(CUkernel, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, usize, *const usize);
    cuLaunchHostFunc(CUstream, unsafe extern "C" fn(*mut c_void), *mut c_void);
    cuPointerGetAttributes(c_uint, *const CUpointer_attribute, *const *mut c_void, u64);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemFreeHost(*mut c_void);
    cuMemPoolCreate(*mut CUmemoryPool, *const CUmemPoolProps);
    cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, *const u64);
    cuMemAllocFromPoolAsync(*mut u64, usize, CUmemoryPool, CUstream);
    cuMemFreeAsync(u64, CUstream);
    cuMemcpyAsync(u64, u64, usize, CUstream);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
    cuMemsetD8Async(u64, u8, usize, CUstream);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventRecord(CUevent, CUstream);
    cuEventDestroy_v2(CUevent);
    cuStreamGetCaptureInfo_v2(CUstream, *mut CUstreamCaptureStatus, usize, *mut CUgraph, usize, usize);
    cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);
    cuUserObjectCreate(*mut CUuserObject, *mut c_void, unsafe extern "C" fn(*mut c_void), c_uint, c_uint);
    cuGraphRetainUserObject(CUgraph, CUuserObject, c_uint, c_uint);
}

pub struct Driver {
    pub functions: Functions,
    pub services: &'static Services,
    _library: Library,
}

fn unusable(error: libloading::Error) -> Error {
    Error::new(Kind::NoDriver, format!("cannot use {FILE}: {error}"))
}

fn open() -> Result<Driver> {
    // SAFETY: a driver does nothing unsound when it is loaded.
    let library = unsafe { Library::new(FILE) }.map_err(unusable)?;
    let (functions, mut table) = (look_up(&library)?, ptr::null());
    // SAFETY: both pointers are valid.
    if unsafe { (functions.cuGetExportTable)(&mut table, &SERVICES) } != CUDA_SUCCESS {
        let problem =
            format!("{FILE} is not the driver that came with this library: use `zluda run`");
        return Err(Error::new(Kind::NoDriver, problem));
    }
    // SAFETY: the id names this type, and the table lasts as long as the library.
    Ok(Driver { functions, services: unsafe { &*table.cast() }, _library: library })
}

pub fn driver() -> Result<&'static Driver> {
    static DRIVER: LazyLock<Result<Driver>> = LazyLock::new(open);
    DRIVER.as_ref().map_err(Error::clone)
}

/// Calls a function of the driver, which is unsafe.
macro_rules! cuda {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::driver().and_then(|driver| match (driver.functions.$name)($($argument),*) {
            ext::cuda::CUDA_SUCCESS => Ok(()),
            code => Err($crate::Error::of_driver(stringify!($name), code)),
        })
    };
}
pub(crate) use cuda;
