//! Runs a stream's work in order.
//!
//! Work goes straight to an OpenCL queue until a step needs the host: a host function, say, or a
//! wait for work that is itself held. That step and all later ones go to a backlog, which a thread
//! of the driver works off. So nothing in OpenCL's queues ever waits for the host.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use ext::cuda::*;
use parking_lot::{Mutex, MutexGuard};

use super::queues::Queues;
use super::{Fence, workers};
use crate::context::Context;
use crate::device::{DeviceContext, PerDevice};
use crate::operation::{InFlight, Operation};
use crate::{Result, lifetime, opencl};

/// The end of the latest cooperative launch that OpenCL has been given, on any stream.
static LAST_COOPERATIVE: PerDevice<Mutex<Option<opencl::Event>>> = PerDevice::new();

static ALL: Mutex<Vec<Weak<SubmissionQueue>>> = Mutex::new(Vec::new());

/// How long a new fence gets to pass through a queue that may well be idle.
const MARKER_LATENCY: Duration = Duration::from_micros(100);

thread_local! {
    static IN_HOST_STEP: Cell<bool> = const { Cell::new(false) };
}

/// A host function that waited for a stream could be waiting for itself.
pub fn may_wait() -> Result {
    if IN_HOST_STEP.get() { Err(CUDA_ERROR_NOT_PERMITTED) } else { Ok(()) }
}

fn have_all_drained() -> bool {
    ALL.lock().iter().filter_map(Weak::upgrade).all(|queue| queue.has_drained())
}

enum Step {
    Run(Operation),
    Follow(Arc<Fence>),
    Signal(Arc<Fence>),
}

impl Step {
    fn abandon(self) {
        if let Self::Signal(fence) = &self {
            fence.event.get_or_init(|| Err(CUDA_ERROR_DEINITIALIZED));
        }
        std::mem::forget(self);
    }
}

pub struct SubmissionQueue {
    context: Weak<Context>,
    backend: &'static DeviceContext,
    /// The id of its stream.
    stream: u64,
    queues: Queues,
    /// Positions count the work submitted, and how much of it is known to be complete.
    submitted: AtomicU64,
    completed: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    backlog: VecDeque<Step>,
    /// The worker is in the middle of a step from the backlog.
    stepping: bool,
    has_worker: bool,
    /// The worker should wait on the queue.
    watch: bool,
    last_marker: Option<Arc<Fence>>,
    /// What exit waits for.
    last_of_all: Option<opencl::Event>,
    /// How many of the driver's own writes the queued work follows.
    writes_seen: u64,
    /// What queued commands use, each lot until its event.
    in_flight: VecDeque<(opencl::Event, InFlight)>,
}

impl State {
    fn is_held(&self) -> bool {
        self.stepping || !self.backlog.is_empty()
    }

    fn collect_loans(&mut self) {
        while self.in_flight.front().is_some_and(|(event, _)| event.has_ended()) {
            self.in_flight.pop_front();
        }
    }
}

impl SubmissionQueue {
    pub fn new(context: &Arc<Context>, stream: u64, urgent: bool) -> Result<Arc<Self>> {
        let queue = Arc::new(Self {
            context: Arc::downgrade(context),
            backend: context.backend,
            stream,
            queues: Queues::new(context.backend, urgent)?,
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            state: Mutex::default(),
        });
        lifetime::IS_IDLE.get_or_init(|| have_all_drained);
        let mut all = ALL.lock();
        if all.len() == all.capacity() {
            all.retain(|it| it.strong_count() > 0);
        }
        all.push(Arc::downgrade(&queue));
        Ok(queue)
    }

    pub fn run(self: &Arc<Self>, operation: Operation) -> Result {
        operation.prepare()?;
        self.push(&mut self.advance(), Step::Run(operation))
    }

    pub fn follow(self: &Arc<Self>, fence: Arc<Fence>) -> Result {
        if fence.is_known_complete() || fence.queue.as_ptr() == Arc::as_ptr(self) {
            return Ok(());
        }
        self.push(&mut self.advance(), Step::Follow(fence))
    }

    /// A new fence, which counts as work so that waiting for the queue completes it.
    pub fn record(self: &Arc<Self>) -> Result<Arc<Fence>> {
        self.mark(&mut self.advance())
    }

    /// Has intervals that start at a fence with no work after it start now.
    pub fn restart_clock(self: &Arc<Self>) -> Result {
        let last = self.marker_at_end(&self.state.lock());
        if let Some(last) = last {
            _ = last.resumed.set(self.record()?);
        }
        Ok(())
    }

    /// A fence after all the work so far.
    pub fn end(self: &Arc<Self>) -> Result<Arc<Fence>> {
        let mut state = self.state.lock();
        self.marker_at_end(&state).map_or_else(|| self.mark(&mut state), Ok)
    }

    pub fn has_reached(&self, position: u64) -> bool {
        self.completed.load(Ordering::Acquire) >= position
    }

    /// Whether there is work past `position` that may be unfinished.
    pub fn has_work_after(&self, position: u64) -> bool {
        let submitted = self.submitted.load(Ordering::Acquire);
        submitted > position && !self.has_reached(submitted)
    }

    /// How much work is not known to be complete.
    pub fn outstanding(&self) -> u64 {
        self.submitted
            .load(Ordering::Acquire)
            .saturating_sub(self.completed.load(Ordering::Acquire))
    }

    /// Whether OpenCL has finished what it was given. For exit, when no worker would start.
    pub fn has_drained(&self) -> bool {
        if !self.has_work_after(0) {
            return true;
        }
        let (mut state, queue) = (self.state.lock(), self.queues.latest());
        if state.last_of_all.is_none() {
            state.last_of_all = queue.mark().and_then(|event| queue.flush().map(|()| event)).ok();
        }
        state.last_of_all.as_ref().is_none_or(opencl::Event::has_ended)
    }

    pub fn is_held(&self) -> bool {
        self.state.lock().is_held()
    }

    /// Whether all the work so far is complete.
    pub fn poll(self: &Arc<Self>) -> Result<bool> {
        if !self.has_work_after(0) {
            return Ok(true);
        }
        let mut state = self.state.lock();
        let (fence, patience) = match self.marker_at_end(&state) {
            Some(fence) => (fence, Duration::ZERO),
            None => (self.mark(&mut state)?, MARKER_LATENCY),
        };
        drop(state);
        let start = Instant::now();
        while !fence.is_complete()? {
            if start.elapsed() >= patience {
                return Ok(false);
            }
            std::thread::yield_now();
        }
        Ok(true)
    }

    /// Waits for the work so far. A failure sticks to the context instead of being returned.
    pub fn wait(self: &Arc<Self>) -> Result {
        if !self.has_work_after(0) {
            return Ok(());
        }
        may_wait()?;
        let state = self.state.lock();
        let (position, held) = (self.submitted.load(Ordering::Acquire), state.is_held());
        drop(state);
        let by_marker = held.then(|| self.end().and_then(|end| end.wait()));
        if by_marker != Some(Ok(())) {
            // Also when the fence has failed, since the caller may go on to free what the work uses.
            self.report(by_marker.unwrap_or(Ok(())).and(self.finish()));
        }
        self.reach(position);
        Ok(())
    }

    /// Has the worker wait on the queue for a program that only polls. Intel's CPU runtime keeps
    /// one core for the waiting thread, and a grid that needs every core stalls without it.
    pub(super) fn watch(self: &Arc<Self>) -> Result {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.watch, true) {
            self.wake_worker(&mut state)?;
        }
        Ok(())
    }

    pub(super) fn reach(&self, position: u64) {
        self.completed.fetch_max(position, Ordering::AcqRel);
        self.state.lock().collect_loans();
    }

    /// Makes the failure of a wait stick, since it means that queued work was lost.
    pub(super) fn check<T>(&self, outcome: Result<T, opencl::Error>) -> Result<T> {
        let outcome = outcome.map_err(|error| self.backend.device.explain_failed_wait(error));
        outcome.inspect_err(|&error| self.report(Err(error)))
    }

    fn report(&self, outcome: Result) {
        if let (Err(error), Some(context)) = (outcome, self.context.upgrade()) {
            context.fail(error);
        }
    }

    fn finish(&self) -> Result {
        self.check(self.queues.latest().finish())
    }

    /// Locks the queue, and counts one more piece of work.
    fn advance(&self) -> MutexGuard<'_, State> {
        let state = self.state.lock();
        self.submitted.fetch_add(1, Ordering::AcqRel);
        state
    }

    fn marker_at_end(&self, state: &State) -> Option<Arc<Fence>> {
        let end = self.submitted.load(Ordering::Acquire);
        state.last_marker.as_ref().filter(|fence| fence.position == end).cloned()
    }

    fn mark(self: &Arc<Self>, state: &mut State) -> Result<Arc<Fence>> {
        let fence = Arc::new(Fence {
            queue: Arc::downgrade(self),
            backend: self.backend,
            position: self.submitted.load(Ordering::Acquire),
            event: OnceLock::new(),
            resumed: OnceLock::new(),
        });
        self.push(state, Step::Signal(fence.clone()))?;
        state.last_marker = Some(fence.clone());
        Ok(fence)
    }

    fn needs_host(&self, step: &Step) -> bool {
        match step {
            Step::Run(operation) => operation.needs_host(self.backend),
            Step::Follow(fence) => fence.backend != self.backend || fence.event.get().is_none(),
            Step::Signal(_) => false,
        }
    }

    fn push(self: &Arc<Self>, state: &mut State, step: Step) -> Result {
        if !state.is_held() && !self.needs_host(&step) {
            self.issue(state, &step)?;
            return if state.watch { self.wake_worker(state) } else { Ok(()) };
        }
        self.wake_worker(state)?;
        state.backlog.push_back(step);
        Ok(())
    }

    /// Hands a step to OpenCL.
    fn issue(&self, state: &mut State, step: &Step) -> Result {
        let queue = self.queue_for(state, step)?;
        match step {
            Step::Run(operation) => {
                self.backend.transfers.precede(queue, &mut state.writes_seen)?;
                let mut in_flight = InFlight::new();
                let mut enqueue =
                    || operation.enqueue(self.backend, self.stream, queue, &mut in_flight);
                let queued = match operation.needs_every_core() {
                    true => self.after_last_cooperative(queue, enqueue),
                    false => enqueue(),
                };
                state.watch |= operation.needs_every_core();
                if !in_flight.is_empty() {
                    state.collect_loans();
                    match queue.mark() {
                        Ok(event) => state.in_flight.push_back((event, in_flight)),
                        Err(_) => self.finish()?,
                    }
                }
                queued?;
            }
            Step::Follow(fence) => queue.follow(fence.issued()?)?,
            Step::Signal(fence) => {
                // Flushed first, since another queue may wait for the event as soon as it is set.
                let event = queue.mark().and_then(|event| queue.flush().map(|()| event));
                fence.event.get_or_init(|| Ok(event?));
                return fence.issued().map(drop);
            }
        }
        if self.backend.device.profile.needs_flush {
            queue.flush()?;
        }
        Ok(())
    }

    /// Two launches that each held some of the cores would wait for each other for ever.
    fn after_last_cooperative(
        &self,
        queue: &opencl::Queue,
        enqueue: impl FnOnce() -> Result,
    ) -> Result {
        let mut last = LAST_COOPERATIVE.of(self.backend.device).lock();
        last.iter().filter(|it| !it.has_ended()).try_for_each(|event| queue.follow(event))?;
        enqueue()?;
        *last = Some(queue.mark()?);
        Ok(queue.flush()?)
    }

    fn queue_for(&self, state: &State, step: &Step) -> Result<&opencl::Queue, opencl::Error> {
        // The step itself has been counted already. In a backlog, several may share one position.
        let is_idle =
            || !state.is_held() && self.has_reached(self.submitted.load(Ordering::Acquire) - 1);
        match step {
            Step::Signal(_) => Ok(self.queues.latest()),
            Step::Run(Operation::Copy(copy)) if copy.suits_copy_engine(self.backend) => {
                self.queues.for_copy(is_idle())
            }
            Step::Run(_) | Step::Follow(_) => self.queues.for_compute(is_idle()),
        }
    }

    fn wake_worker(self: &Arc<Self>, state: &mut State) -> Result {
        if !state.has_worker {
            let queue = self.clone();
            workers::start(move || match queue.work() {
                Ok(_call) => drop(queue),
                Err(_) => queue.abandon(),
            })?;
            state.has_worker = true;
        }
        Ok(())
    }

    /// Works until nothing is left, and gives leave to let go of the queue. It fails only when the
    /// process exits.
    fn work(&self) -> Result<lifetime::Call> {
        let mut state = self.state.lock();
        loop {
            let call = lifetime::Call::begin()?;
            if let Some(step) = state.backlog.pop_front() {
                drop(call);
                state.stepping = true;
                MutexGuard::unlocked(&mut state, || {
                    let outcome = catch_unwind(AssertUnwindSafe(|| self.take_step(step)));
                    self.report(outcome.unwrap_or(Err(CUDA_ERROR_UNKNOWN)));
                });
                state.stepping = false;
            } else if std::mem::take(&mut state.watch) {
                let position = self.submitted.load(Ordering::Acquire);
                if MutexGuard::unlocked(&mut state, || self.finish()).is_ok() {
                    self.completed.fetch_max(position, Ordering::AcqRel);
                }
            } else {
                state.has_worker = false;
                return Ok(call);
            }
        }
    }

    /// The process is exiting, and OpenCL may be gone. Whoever waits for held work is let go.
    fn abandon(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.has_worker = false;
        state.backlog.drain(..).for_each(Step::abandon);
        drop(state);
        std::mem::forget(self);
    }

    fn take_step(&self, step: Step) -> Result {
        match &step {
            Step::Run(operation) if operation.needs_host(self.backend) => {
                let context = self.context.upgrade().ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)?;
                let call = lifetime::Call::begin()?;
                let status = self.finish().and_then(|()| context.after_wait());
                // Exit waits for the driver's own use of OpenCL, but not for the program.
                let _call =
                    matches!(operation, Operation::Copy(_) | Operation::Fill(_)).then_some(call);
                IN_HOST_STEP.set(true);
                let outcome = operation.run_on_host(status);
                IN_HOST_STEP.set(false);
                if let (Operation::Branch(branch), Ok(())) = (operation, outcome) {
                    let backlog = &mut self.state.lock().backlog;
                    branch.choose().rev().for_each(|chosen| backlog.push_front(Step::Run(chosen)));
                }
                return outcome;
            }
            Step::Follow(fence) if fence.backend != self.backend => return fence.wait(),
            Step::Follow(fence) => fence.issued().map(drop)?,
            Step::Run(_) | Step::Signal(_) => {}
        }
        let Ok(_call) = lifetime::Call::begin() else {
            step.abandon();
            return Err(CUDA_ERROR_DEINITIALIZED);
        };
        if let Step::Run(operation) = &step {
            operation.prepare()?;
        }
        self.issue(&mut self.state.lock(), &step)
    }
}
