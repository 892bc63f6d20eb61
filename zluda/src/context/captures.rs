//! The stream captures that are open, and the calls that they forbid.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, ThreadId};

use ext::cuda::*;
use num_enum::TryFromPrimitive;
use parking_lot::Mutex;

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq, TryFromPrimitive)]
#[repr(u32)]
pub enum Mode {
    Global = CU_STREAM_CAPTURE_MODE_GLOBAL.0,
    ThreadLocal = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL.0,
    Relaxed = CU_STREAM_CAPTURE_MODE_RELAXED.0,
}

thread_local! {
    /// Which captures may forbid this thread's calls. NVIDIA's driver takes any number for it.
    pub static THREAD_MODE: Cell<CUstreamCaptureMode> =
        const { Cell::new(CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

static OPEN: Mutex<Vec<Arc<Status>>> = Mutex::new(Vec::new());
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);

/// What there is to know of a capture, apart from its graph.
pub struct Status {
    pub id: u64,
    /// The id of the stream where it began.
    pub origin: u64,
    context: u64,
    mode: Mode,
    thread: ThreadId,
    invalidated: AtomicBool,
    ended: AtomicBool,
}

impl Status {
    pub fn new(mode: Mode, origin: u64, context: u64) -> Arc<Self> {
        let (id, thread) = (crate::unique_id(), thread::current().id());
        Arc::new(Self {
            id,
            origin,
            context,
            mode,
            thread,
            invalidated: false.into(),
            ended: false.into(),
        })
    }

    pub fn open(self: &Arc<Self>) {
        OPEN_COUNT.fetch_add(1, Ordering::AcqRel);
        OPEN.lock().push(self.clone());
    }

    pub fn end(&self) {
        self.ended.store(true, Ordering::Release);
        OPEN.lock().retain(|open| open.id != self.id);
        OPEN_COUNT.fetch_sub(1, Ordering::AcqRel);
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }

    pub fn invalidate(&self) {
        self.invalidated.store(true, Ordering::Release);
    }

    pub fn is_invalidated(&self) -> bool {
        self.invalidated.load(Ordering::Acquire)
    }

    pub fn may_end_on_this_thread(&self) -> bool {
        self.mode == Mode::Relaxed || self.thread == thread::current().id()
    }

    fn binds_this_thread(&self) -> bool {
        match (Mode::try_from(THREAD_MODE.get().0), self.mode) {
            (Ok(Mode::Relaxed), _) | (_, Mode::Relaxed) => false,
            (Ok(Mode::Global), Mode::Global) => true,
            _ => self.thread == thread::current().id(),
        }
    }
}

pub fn any_is_open() -> bool {
    OPEN_COUNT.load(Ordering::Acquire) > 0
}

/// Invalidates the open captures that are `affected`, and fails if there are any.
fn forbid(affected: impl Fn(&Status) -> bool) -> Result {
    if !any_is_open() {
        return Ok(());
    }
    let mut outcome = Ok(());
    for capture in OPEN.lock().iter().filter(|capture| affected(capture)) {
        capture.invalidate();
        outcome = Err(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    outcome
}

/// For calls whose effect a graph would lack. The modes of the thread and the captures decide.
pub fn forbid_unrecorded_call() -> Result {
    forbid(Status::binds_this_thread)
}

/// For calls that wait for every stream of the context with this id, which no mode allows.
pub(super) fn forbid_waiting_for(context: u64) -> Result {
    forbid(|capture| capture.context == context || capture.binds_this_thread())
}
