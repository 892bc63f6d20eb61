//! Streams: a [`SubmissionQueue`] of work each, with CUDA's rules for ordering and capture on top.

mod attributes;
mod capture;
mod event;
mod fence;
mod queues;
mod set;
mod submission;
mod throttle;
mod transfers;
mod workers;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use ext::cuda::*;
use parking_lot::Mutex;

pub use attributes::{Attributes, GREATEST_PRIORITY};
pub use fence::Fence;
pub use set::Streams;
pub use submission::may_wait as outside_host_function;

use crate::Result;
use crate::context::{Context, captures};
use crate::handles::{self, Object};
use crate::operation::Operation;
use crate::settings::SETTINGS;
pub use capture::{Dependencies, Point, Recorder};
pub use event::Event;
use submission::SubmissionQueue;
use throttle::Throttle;

thread_local! {
    /// The entry point being served is a `_ptds` or `_ptsz` variant.
    pub static NULL_IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Waits for the blocking streams, which in turn wait for it.
    Legacy,
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub context: Arc<Context>,
    pub kind: Kind,
    pub attributes: Mutex<Attributes>,
    pub id: u64,
    queue: Arc<SubmissionQueue>,
    throttle: Throttle,
    /// The position in the legacy stream that this stream has waited for, and the reverse.
    legacy_seen: AtomicU64,
    seen_by_legacy: AtomicU64,
    capture: Mutex<Option<Arc<dyn Recorder>>>,
    /// No more work will come, so the context may drop the stream once it is idle.
    retired: AtomicBool,
}

impl Object for Stream {
    type Opaque = CUstream_st;

    fn resolve(handle: CUstream) -> Result<Arc<Self>> {
        if handle == CU_STREAM_PER_THREAD || handle.is_null() && NULL_IS_PER_THREAD.get() {
            Streams::per_thread(&Context::current()?)
        } else if handle == CU_STREAM_LEGACY || handle.is_null() {
            Streams::legacy(&Context::current()?)
        } else {
            let stream: Arc<Self> = handles::get(handle.into())?;
            stream.context.check().map(|()| stream)
        }
    }
}

impl Stream {
    /// The stream of the calls that name none.
    pub fn default() -> Result<Arc<Self>> {
        Self::resolve(std::ptr::null_mut())
    }

    fn new(context: &Arc<Context>, kind: Kind, priority: c_int) -> Result<Arc<Self>> {
        let id = crate::unique_id();
        Ok(Arc::new(Self {
            context: context.clone(),
            kind,
            attributes: Mutex::new(Attributes::new(priority)),
            id,
            queue: SubmissionQueue::new(context, id, priority < 0)?,
            throttle: Throttle::default(),
            legacy_seen: AtomicU64::new(0),
            seen_by_legacy: AtomicU64::new(0),
            capture: Mutex::new(None),
            retired: AtomicBool::new(false),
        }))
    }

    /// Queues an operation, or records it if the stream is being captured.
    pub fn submit(&self, operation: Operation) -> Result {
        if let Some(recorder) = self.recorder() {
            return recorder.record(self, operation);
        }
        let blocks = SETTINGS.launch_blocking && matches!(operation, Operation::Launch(_));
        self.throttle.admit(&self.queue)?;
        self.prepare()?;
        self.queue.run(operation)?;
        if blocks { self.finish() } else { Ok(()) }
    }

    /// Runs an operation that borrows the program's memory, and waits for it. A capture records it.
    pub fn submit_and_wait(&self, operation: Operation) -> Result {
        submission::may_wait()?;
        // Intel's driver can block while it queues a copy. If the copy engine waits for a kernel
        // and the GPU is reset, it never returns.
        if self.context.device().profile.engines.copy.is_some() && !self.is_capturing() {
            self.prepare()?;
            self.finish()?;
        }
        // Even a failure may leave a part of the operation queued.
        let submitted = self.submit(operation);
        submitted.and(if self.is_capturing() { Ok(()) } else { self.finish() })
    }

    /// A fence that completes after the work submitted so far, and notes the time.
    pub fn record(&self) -> Result<Arc<Fence>> {
        self.refuse_in_capture()?;
        self.prepare()?;
        self.queue.record()
    }

    /// Programs time a launch by an event before it, and NVIDIA's driver builds no kernel there.
    pub fn discount_build(&self) -> Result {
        if self.is_capturing() { Ok(()) } else { self.queue.restart_clock() }
    }

    /// Holds later work until the fence completes.
    pub fn follow(&self, fence: Arc<Fence>) -> Result {
        self.refuse_in_capture()?;
        self.prepare()?;
        self.queue.follow(fence)
    }

    pub fn synchronize(&self) -> Result {
        self.prepare_to_observe()?;
        self.finish()
    }

    pub fn is_idle(&self) -> Result<bool> {
        self.prepare_to_observe()?;
        let idle = self.queue.poll()?;
        self.context.after_wait()?;
        Ok(idle)
    }

    /// Work is waiting for the host, perhaps for the calling thread itself.
    pub fn is_held(&self) -> bool {
        self.queue.is_held()
    }

    pub fn retire(&self) {
        self.abandon_capture();
        if let Some(migration) = &self.context.backend.migration {
            migration.detach_from(self.id);
        }
        self.retired.store(true, Ordering::Release);
    }

    fn finish(&self) -> Result {
        self.queue.wait()?;
        self.context.after_wait()
    }

    fn prepare_to_observe(&self) -> Result {
        self.refuse_in_capture()?;
        if self.kind == Kind::Legacy {
            self.prepare()?;
        }
        captures::forbid_unrecorded_call()
    }

    /// Adds the waits that the legacy stream implies, ahead of new work.
    fn prepare(&self) -> Result {
        self.context.check()?;
        match self.kind {
            Kind::Legacy => {
                for other in self.context.part::<Streams>().of_kind(Kind::Blocking) {
                    if other.invalidate_capture() {
                        return Err(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
                    }
                    self.catch_up(&other, &other.seen_by_legacy)?;
                }
                Ok(())
            }
            Kind::Blocking => match self.context.part::<Streams>().existing_legacy() {
                Some(legacy) => self.catch_up(&legacy, &self.legacy_seen),
                None => Ok(()),
            },
            Kind::NonBlocking => Ok(()),
        }
    }

    /// Waits for the work of `other` that lies past the position `seen`.
    fn catch_up(&self, other: &Self, seen: &AtomicU64) -> Result {
        if other.queue.has_work_after(seen.load(Ordering::Acquire)) {
            let fence = other.queue.end()?;
            let position = fence.position;
            self.queue.follow(fence)?;
            seen.fetch_max(position, Ordering::AcqRel);
        }
        Ok(())
    }
}
