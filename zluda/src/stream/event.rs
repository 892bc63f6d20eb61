//! Events: names for the fence that was last recorded in them.

use std::sync::Arc;

use ext::cuda::*;
use parking_lot::Mutex;

use super::{Fence, Point, Stream};
use crate::context::{Context, captures};
use crate::handles::{Handle, Object};
use crate::{Result, handles};

pub struct Event {
    pub handle: Handle,
    pub context: Arc<Context>,
    timed: bool,
    recorded: Mutex<Option<Recorded>>,
}

#[derive(Clone)]
enum Recorded {
    InStream(Arc<Fence>),
    InCapture(Point),
}

impl Object for Event {
    type Opaque = CUevent_st;

    fn check(&self) -> Result {
        self.context.check()
    }
}

impl Event {
    pub fn create(context: &Arc<Context>, timed: bool) -> Handle {
        let make = |handle| {
            Arc::new(Self { handle, context: context.clone(), timed, recorded: Mutex::new(None) })
        };
        handles::insert_with(Some(context.id), make).handle
    }

    /// Absent until the event is recorded. Such an event counts as complete.
    pub fn fence(&self) -> Result<Option<Arc<Fence>>> {
        self.fence_or(|point| point.misuse(true))
    }

    fn fence_or(&self, captured: impl FnOnce(Point) -> CUresult) -> Result<Option<Arc<Fence>>> {
        let recorded = self.recorded.lock().clone();
        match recorded {
            None => Ok(None),
            Some(Recorded::InStream(fence)) => Ok(Some(fence)),
            Some(Recorded::InCapture(point)) => Err(captured(point)),
        }
    }

    /// The fence, for a call that asks whether it is complete.
    fn observed(&self) -> Result<Option<Arc<Fence>>> {
        let fence = self.fence()?;
        captures::forbid_unrecorded_call().map(|()| fence)
    }

    /// Makes a stream's later work wait for the event.
    pub fn hold(&self, stream: &Stream) -> Result {
        let recorded = self.recorded.lock().clone();
        match recorded {
            None => Ok(()),
            Some(Recorded::InCapture(point)) => stream.join_capture(point),
            Some(_) if stream.invalidate_capture() => Err(CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
            Some(Recorded::InStream(fence)) => stream.follow(fence),
        }
    }

    pub fn record(&self, stream: &Stream) -> Result {
        if stream.context.id != self.context.id {
            return Err(CUDA_ERROR_INVALID_HANDLE);
        }
        let recorded = match stream.capture_point()? {
            Some(point) => Recorded::InCapture(point),
            None => Recorded::InStream(stream.record()?),
        };
        *self.recorded.lock() = Some(recorded);
        Ok(())
    }

    pub fn is_complete(&self) -> Result<bool> {
        let complete = self.observed()?.map_or(Ok(true), |fence| fence.is_complete())?;
        self.context.after_wait()?;
        Ok(complete)
    }

    pub fn synchronize(&self) -> Result {
        self.observed()?.map_or(Ok(()), |fence| fence.wait())?;
        self.context.after_wait()
    }

    pub fn milliseconds_until(&self, end: &Self) -> Result<f32> {
        let timed = |event: &Self| {
            let comparable = event.timed && event.context.id == self.context.id;
            let fence = event.fence_or(|point| point.misuse(false))?;
            fence.filter(|_| comparable).ok_or(CUDA_ERROR_INVALID_HANDLE)
        };
        let (start, end) = (timed(self)?, timed(end)?);
        if !(start.is_complete()? && end.is_complete()?) {
            return Err(CUDA_ERROR_NOT_READY);
        }
        self.context.after_wait()?;
        Ok((start.nanoseconds_until(&end)? as f64 / 1e6) as f32)
    }
}
