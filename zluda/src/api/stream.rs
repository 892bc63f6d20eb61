//! Streams and host functions.

use super::prelude::*;
use crate::graph::Work;
use crate::graph::work::OpaqueCopy;
use crate::invalid_value;
use crate::operation::Operation;
use crate::stream::{Event, Kind, Streams};

pub fn cuStreamCreateWithPriority(stream: Out<CUstream>, flags: c_uint, priority: c_int) -> Result {
    let context = Context::current()?;
    require!(flags <= CU_STREAM_NON_BLOCKING.0)?;
    let kind = if flags == CU_STREAM_DEFAULT.0 { Kind::Blocking } else { Kind::NonBlocking };
    stream.set(handles::insert(Some(context.id), Streams::create(&context, kind, priority)?))
}

pub fn cuStreamCreate(stream: Out<CUstream>, flags: c_uint) -> Result {
    cuStreamCreateWithPriority(stream, flags, 0)
}

/// The stream's work goes on.
pub fn cuStreamDestroy_v2(stream: CUstream) -> Result {
    let stream = handles::remove::<Stream>(stream.into())?;
    stream.retire();
    stream.context.part::<Streams>().drop_finished();
    stream.context.check()
}

pub use cuStreamDestroy_v2 as cuStreamDestroy;

pub fn cuStreamSynchronize(stream: Arc<Stream>) -> Result {
    stream.synchronize()
}

pub fn cuStreamQuery(stream: Arc<Stream>) -> Result {
    if stream.is_idle()? { Ok(()) } else { Err(CUDA_ERROR_NOT_READY) }
}

pub fn cuStreamWaitEvent(stream: Arc<Stream>, event: Arc<Event>, flags: c_uint) -> Result {
    require!(flags <= CU_EVENT_WAIT_EXTERNAL.0)?;
    if flags == CU_EVENT_WAIT_EXTERNAL.0 {
        return stream.add_to_capture(|_, _| Ok(Work::Wait(event)));
    }
    event.hold(&stream)
}

pub fn cuStreamGetFlags(stream: Arc<Stream>, flags: Out<c_uint>) -> Result {
    flags.set(if stream.kind == Kind::NonBlocking {
        CU_STREAM_NON_BLOCKING.0
    } else {
        CU_STREAM_DEFAULT.0
    })
}

pub fn cuStreamGetPriority(stream: Arc<Stream>, priority: Out<c_int>) -> Result {
    priority.set(stream.attributes.lock().priority)
}

pub fn cuStreamGetAttribute(
    stream: Arc<Stream>,
    id: CUstreamAttrID,
    value: Out<CUstreamAttrValue>,
) -> Result {
    value.set(stream.attributes.lock().get(id)?)
}

pub fn cuStreamSetAttribute(
    stream: Arc<Stream>,
    id: CUstreamAttrID,
    value: &CUstreamAttrValue,
) -> Result {
    stream.attributes.lock().set(id, value)
}

pub fn cuStreamCopyAttributes(to: Arc<Stream>, from: Arc<Stream>) -> Result {
    require!(to.context.id == from.context.id)?;
    let attributes = *from.attributes.lock();
    *to.attributes.lock() = attributes;
    Ok(())
}

pub fn cuStreamGetId(stream: Arc<Stream>, id: Out<c_ulonglong>) -> Result {
    id.set(stream.id)
}

pub fn cuStreamGetDevice(stream: Arc<Stream>, device: Out<CUdevice>) -> Result {
    device.set(stream.context.device().ordinal)
}

pub fn cuStreamGetCtx(stream: Arc<Stream>, context: Out<CUcontext>) -> Result {
    context.set(stream.context.handle.raw())
}

pub fn cuStreamGetCtx_v2(
    stream: Arc<Stream>,
    context: Option<Out<CUcontext>>,
    green: Option<Out<CUgreenCtx>>,
) -> Result {
    Out::set_optional(context, stream.context.handle.raw())?;
    Out::set_optional(green, std::ptr::null_mut())
}

/// A call of `function` that is skipped once the context has an error.
pub unsafe fn host_function(function: CUhostFn, data: *mut c_void) -> Result<Work> {
    let given = OpaqueCopy(CUDA_HOST_NODE_PARAMS { fn_: function, userData: data });
    let (function, data) = (function.ok_or_else(|| invalid_value())?, data as usize);
    let call = Operation::Host(Arc::new(move |status| {
        if status.is_ok() {
            // SAFETY: the program asked for this call, on a thread of the driver's.
            unsafe { function(data as _) }
        }
    }));
    Ok(Work::Host(call, given))
}

pub unsafe fn cuLaunchHostFunc(
    stream: Arc<Stream>,
    function: CUhostFn,
    data: *mut c_void,
) -> Result {
    // SAFETY: the program gives a function and its argument.
    stream.submit_work(unsafe { host_function(function, data) }?)
}

/// The mode says only whether the driver's thread spins or sleeps.
pub unsafe fn cuLaunchHostFunc_v2(
    stream: Arc<Stream>,
    function: CUhostFn,
    data: *mut c_void,
    mode: c_uint,
) -> Result {
    require!(mode <= CU_HOST_TASK_SPINWAIT.0)?;
    // SAFETY: the program gives a function and its argument.
    unsafe { cuLaunchHostFunc(stream, function, data) }
}

pub unsafe fn cuStreamAddCallback(
    handle: CUstream,
    callback: CUstreamCallback,
    data: *mut c_void,
    flags: c_uint,
) -> Result {
    let stream = <Stream as handles::Object>::resolve(handle)?;
    let callback = callback.filter(|_| flags == 0).ok_or_else(|| invalid_value())?;
    stream.refuse_in_capture()?;
    let (handle, data) = (handle as usize, data as usize);
    stream.submit(Operation::Host(Arc::new(move |status| {
        // SAFETY: the program asked for this call, on a thread of the driver's.
        unsafe { callback(handle as _, status.err().unwrap_or(CUDA_SUCCESS), data as _) }
    })))
}
