//! In-order command queues and their events.

use std::ptr;

use ocl_core::ffi::*;

use super::{Context, Kernel, Raw, Result, check, cl, create};

const QUEUE_PRIORITY: cl_ulong = 0x1096;
const QUEUE_FAMILY: cl_ulong = 0x418c;
const QUEUE_INDEX: cl_ulong = 0x418d;
const PRIORITY_HIGH: cl_ulong = 1;

/// A part of a device that runs commands one after another, beside its other engines.
#[derive(Clone, Copy, Debug)]
pub struct Engine {
    /// An index into [`Properties::queue_families`](super::Properties::queue_families).
    pub family: u32,
    pub index: u32,
}

pub struct Queue(pub(super) Raw);

impl Queue {
    /// A queue with timestamps and the wanted priority, as far as the device has them. Without an
    /// engine, OpenCL chooses.
    pub fn new(context: &Context, engine: Option<Engine>, urgent: bool) -> Result<Self> {
        let place = engine.map(|it| [QUEUE_FAMILY, it.family.into(), QUEUE_INDEX, it.index.into()]);
        let with = |wishes: &[cl_ulong]| {
            let properties = [wishes, place.as_slice().as_flattened(), &[0]].concat();
            // SAFETY: the list ends with 0.
            create("clCreateCommandQueueWithProperties", |status| unsafe {
                let (context, device) = (context.raw.0, context.device.raw.0);
                (cl().clCreateCommandQueueWithProperties)(
                    context,
                    device,
                    properties.as_ptr(),
                    status,
                )
            })
        };
        let (flags, timed) = (CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE);
        if urgent && let Ok(raw) = with(&[flags, timed, QUEUE_PRIORITY, PRIORITY_HIGH]) {
            return Ok(Self(raw));
        }
        match with(&[flags, timed]) {
            Err(error) if error.code == CL_INVALID_QUEUE_PROPERTIES => with(&[]).map(Self),
            outcome => outcome.map(Self),
        }
    }

    pub fn launch(&self, kernel: &mut Kernel, global: [usize; 3], local: [usize; 3]) -> Result {
        let dimensions = global.iter().rposition(|&size| size > 1).unwrap_or(0) + 1;
        // The runtime finishes loading a kernel at its first launch, much of it inside `malloc`.
        let is_first = !std::mem::replace(&mut kernel.has_run, true);
        let _deferred = is_first.then(crate::os::signals::Deferred::handlers);
        // SAFETY: both arrays cover the dimensions.
        check("clEnqueueNDRangeKernel", unsafe {
            (cl().clEnqueueNDRangeKernel)(
                self.0.0,
                kernel.raw.0,
                dimensions as cl_uint,
                ptr::null(),
                global.as_ptr(),
                local.as_ptr(),
                0,
                ptr::null(),
                ptr::null_mut(),
            )
        })
    }

    /// An event that completes after everything queued so far.
    pub fn mark(&self) -> Result<Event> {
        let mut event = ptr::null_mut();
        // SAFETY: the wait list is empty, and there is room for the event.
        check("clEnqueueMarkerWithWaitList", unsafe {
            (cl().clEnqueueMarkerWithWaitList)(self.0.0, 0, ptr::null(), &mut event)
        })?;
        Ok(Event(Raw(event)))
    }

    /// Holds later commands until an event of the same context completes.
    pub fn follow(&self, event: &Event) -> Result {
        // SAFETY: the wait list has one event.
        check("clEnqueueBarrierWithWaitList", unsafe {
            (cl().clEnqueueBarrierWithWaitList)(self.0.0, 1, &event.0.0, ptr::null_mut())
        })
    }

    pub fn flush(&self) -> Result {
        // SAFETY: the queue is alive.
        check("clFlush", unsafe { (cl().clFlush)(self.0.0) })
    }

    pub fn finish(&self) -> Result {
        // SAFETY: the queue is alive.
        check("clFinish", unsafe { (cl().clFinish)(self.0.0) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that the value owns.
        unsafe { (cl().clReleaseCommandQueue)(self.0.0) };
    }
}

pub struct Event(Raw);

impl Event {
    pub fn is_complete(&self) -> Result<bool> {
        let status = self.status()?;
        check("a queued command", status.min(CL_SUCCESS))?;
        Ok(status == CL_COMPLETE)
    }

    /// Whether the command is known to have stopped, even if by failing.
    pub fn has_ended(&self) -> bool {
        self.try_has_ended().unwrap_or(false)
    }

    pub fn try_has_ended(&self) -> Result<bool> {
        Ok(self.status()? <= CL_COMPLETE)
    }

    fn status(&self) -> Result<cl_int> {
        let mut status: cl_int = 0;
        // SAFETY: the answer is one integer.
        check("clGetEventInfo", unsafe {
            let (name, value) = (CL_EVENT_COMMAND_EXECUTION_STATUS, (&raw mut status).cast());
            (cl().clGetEventInfo)(self.0.0, name, size_of::<cl_int>(), value, ptr::null_mut())
        })?;
        Ok(status)
    }

    pub fn wait(&self) -> Result {
        // SAFETY: the list has one event.
        check("clWaitForEvents", unsafe { (cl().clWaitForEvents)(1, &self.0.0) })
    }

    /// When the event completed, by the device's clock.
    pub fn nanoseconds(&self) -> Result<u64> {
        let mut time: cl_ulong = 0;
        // SAFETY: the answer is one 64-bit integer.
        check("clGetEventProfilingInfo", unsafe {
            let (name, value) = (CL_PROFILING_COMMAND_END, (&raw mut time).cast());
            (cl().clGetEventProfilingInfo)(self.0.0, name, size_of::<u64>(), value, ptr::null_mut())
        })?;
        Ok(time)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that the value owns.
        unsafe { (cl().clReleaseEvent)(self.0.0) };
    }
}
