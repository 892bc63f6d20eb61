//! A handle, its settings, and the library's statuses and version.

use std::ffi::CStr;

use libs_core::{
    Binding, FromC, Handles, Out, Pointer, Queue, Result, Scalar, Stream, require, version,
};
use libs_linalg::host::Job;

use crate::LIBRARY;
use crate::types::*;

#[derive(Clone, Copy)]
struct Settings {
    binding: Binding,
    pointer_mode: u32,
}

static HANDLES: Handles<Settings> = Handles::new();

/// A handle, for the length of one call.
pub struct Session {
    pub queue: Queue,
    scalars_on_device: bool,
}

impl FromC<cusparseHandle_t> for Session {
    unsafe fn from_c(handle: cusparseHandle_t) -> Result<Self> {
        let settings = settings(handle)?;
        let scalars_on_device = settings.pointer_mode == CUSPARSE_POINTER_MODE_DEVICE;
        Ok(Self { queue: settings.binding.queue()?, scalars_on_device })
    }
}

impl Session {
    /// Only entry points call this, with a factor's pointer as the program gave it.
    pub fn scalar(&self, pointer: Pointer) -> Result<Scalar> {
        // SAFETY: the program promises that the pointer is valid where the pointer mode says.
        unsafe { Scalar::new(&self.queue, pointer, self.scalars_on_device) }
    }

    /// Lets work write a result to the device. One that belongs on the host is then waited for.
    pub fn answer(&self, result: Pointer, work: impl FnOnce(Pointer) -> Result) -> Result {
        // SAFETY: the program promises room for the result.
        unsafe { self.queue.answer(result, self.scalars_on_device, work) }
    }

    /// Waits for the stream, and gives the sum of so many integers.
    pub fn sum_of(&self, array: Pointer, length: i64) -> Result<i64> {
        let mut job = Job::new(&self.queue);
        let array = job.input_array(array, length)?;
        job.run_now(|| Ok(array.read::<i64>(0).iter().sum()))
    }
}

fn settings(handle: cusparseHandle_t) -> Result<Settings> {
    Ok(*HANDLES.get(handle.addr())?.lock())
}

pub fn cusparseCreate(handle: Out<cusparseHandle_t>) -> Result {
    let settings = Settings { binding: Binding::new()?, pointer_mode: CUSPARSE_POINTER_MODE_HOST };
    handle.set(HANDLES.insert(settings))
}

pub fn cusparseDestroy(handle: cusparseHandle_t) -> Result {
    HANDLES.remove(handle.addr())
}

pub fn cusparseSetStream(handle: cusparseHandle_t, stream: Stream) -> Result {
    HANDLES.get(handle.addr())?.lock().binding.stream = stream;
    Ok(())
}

pub fn cusparseGetStream(handle: cusparseHandle_t, stream: Out<cudaStream_t>) -> Result {
    stream.set(settings(handle)?.binding.stream.raw())
}

pub fn cusparseSetPointerMode(handle: cusparseHandle_t, mode: u32) -> Result {
    require!(mode <= CUSPARSE_POINTER_MODE_DEVICE);
    HANDLES.get(handle.addr())?.lock().pointer_mode = mode;
    Ok(())
}

pub fn cusparseGetPointerMode(handle: cusparseHandle_t, mode: Out<u32>) -> Result {
    mode.set(settings(handle)?.pointer_mode)
}

pub fn cusparseGetVersion(_: cusparseHandle_t, version: Out<i32>) -> Result {
    version.set(CUSPARSE_VERSION as i32)
}

pub fn cusparseGetProperty(which: u32, value: Out<i32>) -> Result {
    let version = [CUSPARSE_VER_MAJOR, CUSPARSE_VER_MINOR, CUSPARSE_VER_PATCH];
    value.set(version::property(version, which)?)
}

pub fn cusparseGetErrorName(status: u32) -> &'static CStr {
    LIBRARY.status_name(status).unwrap_or(c"unrecognized error code")
}

pub use cusparseGetErrorName as cusparseGetErrorString;
