//! The driver's own transfers, which belong to no stream.
//!
//! Where a device has one engine, they run behind every kernel, and a kernel may be waiting for
//! the host. So the host does not wait for a write: later work on every queue does.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::Result;
use crate::opencl::{Context, Engine, Event, Queue};

/// A copy engine zeroes memory by copying this many zeros at a time.
const ZEROS_BYTES: usize = 1 << 20;

/// Host memory that a queued write reads.
type Source = Vec<u8>;

pub struct Transfers {
    queue: Queue,
    /// Present on a copy engine, where older drivers would run a fill as a kernel.
    zeros: Option<Source>,
    /// The writes that may be unfinished, oldest first.
    pending: Mutex<VecDeque<(Event, Vec<Source>)>>,
    /// How many there have been.
    writes: AtomicU64,
}

impl Transfers {
    pub fn new(context: &Context, copy_engine: Option<Engine>) -> Result<Self> {
        Ok(Self {
            queue: Queue::new(context, copy_engine, false)?,
            zeros: copy_engine.map(|_| vec![0; ZEROS_BYTES]),
            pending: Mutex::default(),
            writes: AtomicU64::new(0),
        })
    }

    /// Queues writes of device memory, each given by its address.
    ///
    /// # Safety
    /// The ranges are memory of the context, which is freed only after [`Self::finish`].
    pub unsafe fn write(&self, context: &Context, pieces: Vec<(u64, Vec<u8>)>) -> Result {
        self.queue_writes(|sources| {
            for (to, bytes) in pieces {
                let (from, size) = (bytes.as_ptr() as u64, bytes.len());
                sources.push(bytes);
                // SAFETY: the caller's promise, and the source is kept until the copy has ended.
                unsafe { context.memory.copy(&self.queue, to, from, size) }?;
            }
            Ok(())
        })
    }

    /// Queues the zeroing of device memory, given by addresses and sizes.
    ///
    /// # Safety
    /// As for [`Self::write`].
    pub unsafe fn zero(
        &self,
        context: &Context,
        ranges: impl Iterator<Item = (u64, usize)>,
    ) -> Result {
        self.queue_writes(|_| {
            for (start, size) in ranges {
                let Some(zeros) = &self.zeros else {
                    // SAFETY: the caller's promise.
                    unsafe { context.memory.fill(&self.queue, start, &[0], size) }?;
                    continue;
                };
                for offset in (0..size).step_by(ZEROS_BYTES) {
                    let (to, part) = (start + offset as u64, ZEROS_BYTES.min(size - offset));
                    // SAFETY: the caller's promise, and the zeros last as long as the queue.
                    unsafe { context.memory.copy(&self.queue, to, zeros.as_ptr() as u64, part) }?;
                }
            }
            Ok(())
        })
    }

    /// Reads memory, after the writes so far.
    ///
    /// # Safety
    /// The range is memory of the context until this returns.
    pub unsafe fn read(&self, context: &Context, address: u64, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        // SAFETY: the caller's promise, and the vector outlives the copy.
        unsafe { context.memory.copy(&self.queue, bytes.as_mut_ptr() as u64, address, size) }?;
        self.queue.finish()?;
        Ok(bytes)
    }

    /// Holds a queue's later commands until the writes so far are done. `seen` is the count of
    /// writes that it has been held for already.
    pub fn precede(&self, queue: &Queue, seen: &mut u64) -> Result {
        let writes = self.writes.load(Ordering::Acquire);
        if writes != *seen {
            let mut pending = self.pending.lock();
            drop_ended(&mut pending)?;
            if let Some((last, _)) = pending.back() {
                queue.follow(last)?;
            }
            *seen = writes;
        }
        Ok(())
    }

    /// Waits for the writes so far.
    pub fn finish(&self) -> Result {
        if self.pending.lock().is_empty() {
            return Ok(());
        }
        let outcome = self.queue.finish();
        if outcome.is_err() {
            // The events will never be seen to end, and the device may still read the sources.
            self.pending.lock().drain(..).for_each(|(_, sources)| std::mem::forget(sources));
        }
        outcome?;
        self.collect()
    }

    /// Lets go of the sources of the writes that have ended.
    pub fn collect(&self) -> Result {
        drop_ended(&mut self.pending.lock())
    }

    fn queue_writes(&self, enqueue: impl FnOnce(&mut Vec<Source>) -> Result) -> Result {
        let mut pending = self.pending.lock();
        drop_ended(&mut pending)?;
        let mut sources = Vec::new();
        let queued = enqueue(&mut sources);
        // Another queue may wait for the event only once this one is flushed.
        match self.queue.mark().and_then(|event| self.queue.flush().map(|()| event)) {
            Ok(event) => {
                pending.push_back((event, sources));
                self.writes.fetch_add(1, Ordering::Release);
            }
            Err(_) => self.queue.finish()?,
        }
        queued
    }
}

fn drop_ended(pending: &mut VecDeque<(Event, Vec<Source>)>) -> Result {
    while let Some((event, _)) = pending.front()
        && event.try_has_ended()?
    {
        pending.pop_front();
    }
    Ok(())
}
