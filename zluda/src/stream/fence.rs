//! Points in a stream that the host, or another stream, can wait for.

use std::sync::{Arc, OnceLock, Weak};

use super::submission;
use super::submission::SubmissionQueue;
use crate::device::DeviceContext;
use crate::{Result, opencl};

pub struct Fence {
    pub(super) queue: Weak<SubmissionQueue>,
    pub(super) backend: &'static DeviceContext,
    /// How much work precedes the fence.
    pub(super) position: u64,
    /// Set when the fence leaves the backlog for OpenCL's queue.
    pub(super) event: OnceLock<Result<opencl::Event>>,
    /// The fence at which the stream went on, if it had to wait here for a kernel's build.
    pub(super) resumed: OnceLock<Arc<Fence>>,
}

impl Fence {
    /// A queue is dropped only when all its work is complete.
    fn unfinished_queue(&self) -> Option<Arc<SubmissionQueue>> {
        self.queue.upgrade().filter(|queue| !queue.has_reached(self.position))
    }

    /// Whether someone has already seen the fence complete.
    pub fn is_known_complete(&self) -> bool {
        self.unfinished_queue().is_none()
    }

    /// Whether the fence waits for nothing but the device.
    pub fn is_queued(&self) -> bool {
        self.event.get().is_some()
    }

    pub(super) fn issued(&self) -> Result<&opencl::Event> {
        self.event.wait().as_ref().map_err(|&error| error)
    }

    pub fn is_complete(&self) -> Result<bool> {
        let Some(queue) = self.unfinished_queue() else { return Ok(true) };
        let complete = self.event.get().is_some() && queue.check(self.issued()?.is_complete())?;
        if complete {
            queue.reach(self.position);
        } else {
            queue.watch()?;
        }
        Ok(complete)
    }

    pub fn wait(&self) -> Result {
        let Some(queue) = self.unfinished_queue() else { return Ok(()) };
        submission::may_wait()?;
        queue.check(self.issued()?.wait())?;
        queue.reach(self.position);
        Ok(())
    }

    /// The time between two complete fences, less a build that the stream began by waiting for.
    pub fn nanoseconds_until(&self, end: &Self) -> Result<i64> {
        let precedes_end =
            |it: &&Arc<Self>| it.queue.ptr_eq(&end.queue) && it.position < end.position;
        let start = self.resumed.get().filter(precedes_end).map_or(self, Arc::as_ref);
        Ok(end.nanoseconds()?.wrapping_sub(start.nanoseconds()?) as i64)
    }

    /// When a complete fence was reached, by the device's clock.
    fn nanoseconds(&self) -> Result<u64> {
        let event = self.issued()?;
        event.wait()?;
        Ok(event.nanoseconds()?)
    }
}
