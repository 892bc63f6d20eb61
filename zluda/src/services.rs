//! What a context provides to its running kernels, and what they report back.

mod assertions;
pub mod check;
pub mod crash;
mod format;
mod heap;
mod output;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use ext::cuda::*;
use ptx::abi::{Fault, services};

use crate::Result;
use crate::context::{Context, Limit, Part};
use crate::device::Buffer;
use crate::opencl::{Kind, Placement};
use crash::Subscription;
use output::Output;

const SIGNALS_BYTES: usize = 512;

/// Each buffer is made when the first kernel needs it. That may be on a stream's own thread, so no
/// method may wait for a stream.
#[derive(Default)]
pub struct Services {
    /// `Implicit::Signals`: pinned, so that reading it costs no transfer.
    signals: OnceLock<(Option<Subscription>, Buffer)>,
    /// `Implicit::Context`
    buffer: OnceLock<Buffer>,
    output: OnceLock<Arc<Output>>,
    heap: OnceLock<Buffer>,
    assertions_reported: OnceLock<()>,
}

impl Services {
    pub fn signals_address(&self, context: &Context) -> Result<u64> {
        let make = || {
            let signals = Buffer::new(context.backend, Placement::Host, SIGNALS_BYTES)?;
            // SAFETY: the buffer is host memory of this size, which nothing else knows yet.
            unsafe { (signals.address as *mut u8).write_bytes(0, SIGNALS_BYTES) };
            let is_cpu = context.device().properties.kind == Kind::Cpu;
            // SAFETY: the subscription comes first, and so is dropped first.
            Ok((is_cpu.then(|| unsafe { Subscription::new(signals.address) }), signals))
        };
        Ok(get_or_make(&self.signals, make)?.1.address)
    }

    /// What a kernel has stored to say why it stopped, or 0.
    fn fault(&self) -> u32 {
        // SAFETY: the buffer is aligned, initialised host memory.
        let word = |signals: &Buffer| unsafe { &*(signals.address as *const AtomicU32) };
        self.signals.get().map_or(0, |(_, signals)| word(signals).load(Ordering::Acquire))
    }

    pub fn buffer_address(&self, context: &Context) -> Result<u64> {
        let make = || {
            Buffer::zeroed(context.backend, Placement::Device, services::context::BYTES as usize)
        };
        Ok(get_or_make(&self.buffer, make)?.address)
    }

    pub fn output_address(&self, context: &Context) -> Result<u64> {
        let make = || Output::new(context.backend, context.limits.get(Limit::PrintfFifoSize));
        Ok(get_or_make(&self.output, make)?.address())
    }

    /// Makes room for a kernel's output. That may print, and so wait for a full pipe.
    pub fn collect_output(&self) {
        self.output.get().iter().for_each(|output| output.collect());
    }

    pub fn heap_address(&self, context: &Context) -> Result<u64> {
        let make = || heap::new(context.backend, context.limits.get(Limit::HeapSize));
        Ok(get_or_make(&self.heap, make)?.address)
    }

    /// Whether the limit has been used to make something, and so can no longer change.
    pub fn has_fixed(&self, limit: Limit) -> bool {
        match limit {
            Limit::PrintfFifoSize => self.output.get().is_some(),
            Limit::HeapSize => self.heap.get().is_some(),
            _ => false,
        }
    }
}

impl Part for Services {
    fn after_wait(&self) -> Result {
        let word = self.fault();
        if let Some(output) = self.output.get() {
            output.flush();
        }
        if word == 0 {
            return Ok(());
        }
        if let Some(buffer) = self.buffer.get() {
            self.assertions_reported.get_or_init(|| {
                if assertions::report(buffer).and_then(|()| check::report(buffer)).is_err() {
                    log::warn!("cannot read why the kernel stopped");
                }
            });
        }
        Err(match Fault::try_from(word) {
            Ok(Fault::Trap) | Err(_) => CUDA_ERROR_LAUNCH_FAILED,
            Ok(Fault::Assertion) => CUDA_ERROR_ASSERT,
            Ok(Fault::StackOverflow | Fault::IllegalAddress) => CUDA_ERROR_ILLEGAL_ADDRESS,
            Ok(Fault::BadCall) => CUDA_ERROR_INVALID_PC,
            Ok(Fault::MisalignedAddress) => CUDA_ERROR_MISALIGNED_ADDRESS,
        })
    }
}

/// If two threads make one, the loser's is dropped unused.
fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
