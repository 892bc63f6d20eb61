//! Managed memory on a GPU that has memory of its own.
//!
//! Intel's driver moves a whole allocation to the GPU when a kernel that may use it is queued, and
//! back when the host touches it. A write that the host makes during the first move is lost. So a
//! launch moves only the allocations that the kernel can reach.

use std::collections::BTreeMap;
use std::sync::{Arc, Once};

use parking_lot::Mutex;

use crate::opencl::{Event, Queue};
use crate::{Result, os};

/// Which kernels may follow a pointer that they find in memory into an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    Global,
    Host,
    /// Those of the stream with this id.
    Stream(u64),
}

#[derive(Default)]
pub struct Migration {
    /// By their addresses.
    allocations: Mutex<BTreeMap<u64, Movable>>,
    /// The allocations whose kernels the host has not yet seen to end, each with the last of them.
    in_use: Mutex<BTreeMap<u64, Arc<Event>>>,
}

struct Movable {
    size: usize,
    attachment: Attachment,
    /// What it is attached to once its stream is destroyed.
    initial: Attachment,
    /// A destroyed stream whose queued work still has access.
    former_stream: Option<u64>,
}

impl Movable {
    fn is_visible_to(&self, stream: u64) -> bool {
        [Attachment::Global, Attachment::Stream(stream)].contains(&self.attachment)
            || self.former_stream == Some(stream)
    }
}

impl Migration {
    pub(super) fn add(&self, address: u64, size: usize) {
        let global = Attachment::Global;
        let movable = Movable { size, attachment: global, initial: global, former_stream: None };
        self.allocations.lock().insert(address, movable);
    }

    pub(super) fn remove(&self, address: u64) {
        self.allocations.lock().remove(&address);
        self.in_use.lock().remove(&address);
    }

    pub fn is_empty(&self) -> bool {
        self.allocations.lock().is_empty()
    }

    pub fn start_on_host(&self, address: u64) {
        if let Some(movable) = self.allocations.lock().get_mut(&address) {
            (movable.attachment, movable.initial) = (Attachment::Host, Attachment::Host);
        }
    }

    pub fn attach(&self, address: u64, attachment: Attachment) {
        if let Some(movable) = self.allocations.lock().get_mut(&address) {
            movable.attachment = attachment;
        }
    }

    pub fn detach_from(&self, stream: u64) {
        for movable in self.allocations.lock().values_mut() {
            if movable.attachment == Attachment::Stream(stream) {
                (movable.attachment, movable.former_stream) = (movable.initial, Some(stream));
            }
        }
    }

    /// The allocations that these words point into, and all that a stream has access to.
    pub fn reached(&self, words: impl IntoIterator<Item = u64>, stream: Option<u64>) -> Vec<u64> {
        let allocations = self.allocations.lock();
        let around = |word| {
            let (&start, movable) = allocations.range(..=word).next_back()?;
            (word - start < movable.size as u64).then_some(start)
        };
        let mut starts: Vec<u64> = words.into_iter().filter_map(around).collect();
        if let Some(stream) = stream {
            let visible = allocations.iter().filter(|(_, it)| it.is_visible_to(stream));
            starts.extend(visible.map(|(&start, _)| start));
        }
        starts.sort_unstable();
        starts.dedup();
        starts
    }

    /// Notes that the kernel which was queued last has moved these allocations.
    pub fn note_use(&self, starts: &[u64], queue: &Queue) -> Result {
        if !starts.is_empty() {
            let end = Arc::new(queue.mark()?);
            self.in_use.lock().extend(starts.iter().map(|&start| (start, end.clone())));
        }
        Ok(())
    }

    /// Warns if the host has taken an allocation back without waiting for its kernels. Call it
    /// before the program can learn that any work is complete.
    pub fn watch_for_early_access(&self) {
        static WARNING: Once = Once::new();
        self.in_use.lock().retain(|&start, last_kernel| {
            if !WARNING.is_completed() && os::pages::is_readable(start) {
                WARNING.call_once(|| {
                    log::warn!(
                        "the host touched the managed memory at {start:#x} before it had waited \
                         for a kernel that may use it, so writes to it may be lost. This device \
                         has no concurrent managed access: synchronise first, or attach the \
                         memory to the host or to a stream"
                    )
                });
            }
            !last_kernel.has_ended()
        });
    }
}
