//! The streams of a context.

use std::cell::RefCell;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use ext::cuda::*;
use parking_lot::RwLock;
use smallvec::SmallVec;

use super::{Fence, Kind, Stream};
use crate::Result;
use crate::context::{Context, Part};

type List = SmallVec<[Arc<Stream>; 8]>;

#[derive(Default)]
pub struct Streams {
    members: RwLock<Members>,
}

#[derive(Default)]
struct Members {
    legacy: Option<Arc<Stream>>,
    /// The legacy stream included, and retired ones that may still have work.
    all: Vec<Arc<Stream>>,
    /// What every stream waits for, including those that are yet to be made.
    barriers: Vec<Arc<Fence>>,
    closed: bool,
}

/// A thread's default stream in the context of this id.
struct OwnStream(u64, Weak<Stream>);

impl Drop for OwnStream {
    fn drop(&mut self) {
        if let Some(stream) = self.1.upgrade() {
            stream.retired.store(true, Ordering::Release);
        }
    }
}

thread_local! {
    static OWN_STREAMS: RefCell<Vec<OwnStream>> = const { RefCell::new(Vec::new()) };
}

impl Streams {
    pub fn create(context: &Arc<Context>, kind: Kind, priority: c_int) -> Result<Arc<Stream>> {
        context.part::<Streams>().drop_finished();
        let stream = Stream::new(context, kind, priority)?;
        let mut members = context.part::<Streams>().members.write();
        if members.closed {
            return Err(CUDA_ERROR_CONTEXT_IS_DESTROYED);
        }
        members.barriers.retain(|fence| !fence.is_known_complete());
        members.barriers.iter().try_for_each(|fence| stream.queue.follow(fence.clone()))?;
        if kind == Kind::Legacy {
            if let Some(earlier) = &members.legacy {
                return Ok(earlier.clone());
            }
            members.legacy = Some(stream.clone());
        }
        members.all.push(stream.clone());
        Ok(stream)
    }

    pub fn legacy(context: &Arc<Context>) -> Result<Arc<Stream>> {
        context
            .part::<Streams>()
            .existing_legacy()
            .map_or_else(|| Self::create(context, Kind::Legacy, 0), Ok)
    }

    pub fn per_thread(context: &Arc<Context>) -> Result<Arc<Stream>> {
        let own = OWN_STREAMS.try_with(|own| {
            let mut own = own.borrow_mut();
            if let Some(stream) =
                own.iter().find(|it| it.0 == context.id).and_then(|it| it.1.upgrade())
            {
                return Ok(stream);
            }
            own.retain(|it| it.1.strong_count() > 0);
            let stream = Self::create(context, Kind::Blocking, 0)?;
            own.push(OwnStream(context.id, Arc::downgrade(&stream)));
            Ok(stream)
        });
        // Exit handlers outlive thread-locals. The legacy stream keeps their work in order.
        own.unwrap_or_else(|_| Self::legacy(context))
    }

    pub(super) fn existing_legacy(&self) -> Option<Arc<Stream>> {
        self.members.read().legacy.clone()
    }

    pub(super) fn filtered(&self, wanted: impl Fn(&Stream) -> bool) -> List {
        self.members.read().all.iter().filter(|stream| wanted(stream)).cloned().collect()
    }

    pub(super) fn of_kind(&self, kind: Kind) -> List {
        self.filtered(|stream| stream.kind == kind)
    }

    /// Lends `with` a stream that waits for the work that every other has now.
    pub fn join(context: &Arc<Context>, with: impl FnOnce(&Stream) -> Result) -> Result {
        Self::join_some(context, context.part::<Streams>().all_uncaptured()?, with)
    }

    /// As [`Self::join`], but leaves captures alone. Gives nothing if all work is known to be complete.
    pub fn join_if_busy(
        context: &Arc<Context>,
        with: impl FnOnce(&Stream) -> Result,
    ) -> Option<Result> {
        let busy = context.part::<Streams>().filtered(|stream| stream.queue.has_work_after(0));
        (!busy.is_empty()).then(|| Self::join_some(context, busy, with))
    }

    fn join_some(
        context: &Arc<Context>,
        members: List,
        with: impl FnOnce(&Stream) -> Result,
    ) -> Result {
        let joined = Self::create(context, Kind::NonBlocking, 0)?;
        let mut busy = members.iter().filter(|stream| stream.queue.has_work_after(0));
        let followed = busy.try_for_each(|stream| joined.queue.follow(stream.queue.end()?));
        let outcome = followed.and_then(|()| with(&joined));
        joined.retire();
        outcome
    }

    /// Holds all later work of the context until the fence completes.
    pub fn follow(&self, fence: &Arc<Fence>) -> Result {
        self.all_uncaptured()?;
        let mut members = self.members.write();
        members.barriers.retain(|fence| !fence.is_known_complete());
        members.barriers.push(fence.clone());
        drop(members);
        let live = self.filtered(|stream| !stream.retired.load(Ordering::Acquire));
        live.iter().try_for_each(|stream| stream.queue.follow(fence.clone()))
    }

    /// For calls that concern every stream: any capture is invalidated, and fails the call.
    fn all_uncaptured(&self) -> Result<List> {
        let all = self.filtered(|_| true);
        let refusals: Vec<Result> = all.iter().map(|stream| stream.refuse_in_capture()).collect();
        refusals.into_iter().collect::<Result>().map(|()| all)
    }

    pub fn drop_finished(&self) {
        for stream in self.filtered(|stream| stream.retired.load(Ordering::Acquire)) {
            if stream.queue.poll() == Ok(true) {
                self.members.write().all.retain(|other| other.id != stream.id);
            }
        }
    }
}

impl Part for Streams {
    fn drain(&self) -> Result {
        let busy = self.filtered(|stream| stream.queue.has_work_after(0));
        busy.iter().try_for_each(|stream| stream.queue.wait())
    }

    /// Lets go of the streams, which refer to the context in their turn.
    fn close(&self) -> Result {
        let closed = Members { closed: true, ..Members::default() };
        let members = std::mem::replace(&mut *self.members.write(), closed);
        members.all.iter().try_for_each(|stream| {
            stream.retire();
            stream.queue.wait()
        })
    }
}
