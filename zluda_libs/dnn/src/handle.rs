//! A handle, and the library's statuses and version.

use std::ffi::CStr;

use libs_core::{Binding, FromC, Handles, Out, Queue, Result, Stream, entry, slice_mut, version};

use crate::LIBRARY;
use crate::types::*;

static HANDLES: Handles<Binding> = Handles::new();

/// A handle, for the length of one call.
pub struct Dnn {
    pub queue: Queue,
}

impl FromC<cudnnHandle_t> for Dnn {
    unsafe fn from_c(handle: cudnnHandle_t) -> Result<Self> {
        let binding = *HANDLES.get(handle.addr())?.lock();
        Ok(Self { queue: binding.queue()? })
    }
}

pub fn cudnnCreate(handle: Out<cudnnHandle_t>) -> Result {
    handle.set(HANDLES.insert(Binding::new()?))
}

pub fn cudnnDestroy(handle: cudnnHandle_t) -> Result {
    HANDLES.remove(handle.addr())
}

pub fn cudnnSetStream(handle: cudnnHandle_t, stream: Stream) -> Result {
    HANDLES.get(handle.addr())?.lock().stream = stream;
    Ok(())
}

pub fn cudnnGetStream(handle: cudnnHandle_t, stream: Out<cudaStream_t>) -> Result {
    stream.set(HANDLES.get(handle.addr())?.lock().stream.raw())
}

pub fn cudnnGetVersion() -> usize {
    CUDNN_VERSION as usize
}

pub fn cudnnGetMaxDeviceVersion() -> usize {
    CUDNN_MAX_DEVICE_VERSION as usize
}

pub fn cudnnGetCudartVersion() -> usize {
    version::CUDART_VERSION
}

pub fn cudnnGetProperty(which: u32, value: Out<i32>) -> Result {
    value.set(version::property([CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL], which)?)
}

/// The parts that NVIDIA ships apart are one file here, and so always match.
pub fn cudnnGraphVersionCheck() -> Result {
    Ok(())
}

pub use {
    cudnnGraphVersionCheck as cudnnAdvVersionCheck, cudnnGraphVersionCheck as cudnnCnnVersionCheck,
    cudnnGraphVersionCheck as cudnnOpsVersionCheck,
};

pub fn cudnnGetErrorString(status: u32) -> &'static CStr {
    LIBRARY.status_name(status).unwrap_or(c"CUDNN_UNKNOWN_STATUS")
}

pub fn cudnnGetLastErrorString(text: *mut c_char, room: i64) {
    let message = entry::take_last_error();
    // SAFETY: the program promises so many bytes.
    if let Ok(text @ [_, ..]) = unsafe { slice_mut(text.cast::<u8>(), room) } {
        let length = message.len().min(text.len() - 1);
        text[..length].copy_from_slice(&message.as_bytes()[..length]);
        text[length] = 0;
    }
}
