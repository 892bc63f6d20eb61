//! The work that a stream runs and a graph stores.
//!
//! An operation is checked when it is made, owns all that it needs, and can run any number of times.

mod blit;
mod branch;
mod copy;
mod fill;
mod launch;
mod mem_ops;

use std::sync::Arc;

use ext::cuda::*;

pub use branch::{Branch, Condition, Form};
pub use copy::Transfer;
pub use fill::Fill;
pub use launch::{Launch, Parameters, Shape};
pub use mem_ops::StreamMemOps;

use crate::Result;
use crate::device::{Attachment, DeviceContext};
use crate::memory::Allocation;
use crate::opencl::Queue;

/// Things that must stay alive until a queued command is complete.
pub type InFlight = Vec<Box<dyn Send>>;

/// A call into the program, which is told whether the work before it succeeded.
pub type HostCall = Arc<dyn Fn(Result) + Send + Sync>;

#[derive(Clone)]
pub enum Operation {
    Launch(Launch),
    Copy(Transfer),
    Fill(Fill),
    MemOps(StreamMemOps),
    Host(HostCall),
    /// The stream puts the chosen operations in its place.
    Branch(Arc<Branch>),
    Attach(Arc<Allocation>, Attachment),
    /// Keeps something alive until the work before it is complete.
    Keep(Arc<dyn Send + Sync>),
}

/// Which family of entry points asked for a copy or a fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    Synchronous,
    Asynchronous,
}

impl Operation {
    /// Whether a stream on this backend uses [`Self::run_on_host`] rather than [`Self::enqueue`].
    pub fn needs_host(&self, backend: &DeviceContext) -> bool {
        match self {
            Self::Launch(_) | Self::Attach(..) | Self::Keep(_) => false,
            Self::Copy(copy) => copy.needs_host(backend),
            Self::Fill(fill) => fill.needs_host(backend),
            Self::MemOps(ops) => ops.needs_host(backend),
            Self::Host(_) | Self::Branch(_) => true,
        }
    }

    /// Whether the operation stalls unless all of its work-groups run at once.
    pub fn needs_every_core(&self) -> bool {
        matches!(self, Self::Launch(launch) if launch.cooperative)
    }

    /// Call it before [`Self::enqueue`], with no lock held.
    pub fn prepare(&self) -> Result {
        if let Self::Launch(launch) = self { launch.prepare() } else { Ok(()) }
    }

    /// Queues the operation's commands for the stream with this id. The stream is locked, so this
    /// must not wait for one.
    pub fn enqueue(
        &self,
        backend: &'static DeviceContext,
        stream: u64,
        queue: &Queue,
        in_flight: &mut InFlight,
    ) -> Result {
        match self {
            Self::Launch(launch) => launch.enqueue(backend, stream, queue, in_flight),
            Self::Copy(copy) => copy.enqueue(backend, queue, in_flight),
            Self::Fill(fill) => fill.enqueue(backend, queue),
            Self::MemOps(ops) => ops.enqueue(backend, queue),
            Self::Attach(allocation, attachment) => {
                if let Some(migration) = &allocation.backend.migration {
                    migration.attach(allocation.address, *attachment);
                }
                Ok(())
            }
            Self::Keep(kept) => {
                in_flight.push(Box::new(kept.clone()));
                Ok(())
            }
            Self::Host(_) | Self::Branch(_) => Err(CUDA_ERROR_ILLEGAL_STATE),
        }
    }

    /// Does the work on the stream's own thread, after earlier work has ended with `status`.
    pub fn run_on_host(&self, status: Result) -> Result {
        match self {
            Self::Launch(_) | Self::Attach(..) | Self::Keep(_) => Err(CUDA_ERROR_ILLEGAL_STATE),
            Self::Branch(_) => status,
            Self::Copy(copy) => status.and_then(|()| copy.run_on_host()),
            Self::Fill(fill) => status.and_then(|()| fill.run_on_host()),
            Self::MemOps(words) => status.and_then(|()| words.run_on_host()),
            Self::Host(call) => {
                call(status);
                Ok(())
            }
        }
    }
}
