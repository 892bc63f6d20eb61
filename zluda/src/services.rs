//! What a context provides to its running kernels, and what they report back.

mod assertions;
mod format;
mod heap;
mod output;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock};

use ext::cuda::*;
use ptx::abi::{Fault, services};

use crate::Result;
use crate::context::Context;
use crate::device::Backend;
use crate::memory::Block;
use crate::opencl::Placement;
use output::Output;

const SIGNALS_BYTES: usize = 512;

const FAULTS: [(Fault, CUresult); 6] = [
    (Fault::Trap, CUDA_ERROR_LAUNCH_FAILED),
    (Fault::Assertion, CUDA_ERROR_ASSERT),
    (Fault::StackOverflow, CUDA_ERROR_ILLEGAL_ADDRESS),
    (Fault::BadCall, CUDA_ERROR_INVALID_PC),
    (Fault::IllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS),
    (Fault::MisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS),
];

pub struct Services {
    /// `Implicit::Signals`: pinned, so that reading it costs no transfer.
    signals: Block,
    /// `Implicit::Context`. Like the next two, it is made when the first kernel needs it.
    block: OnceLock<Block>,
    output: OnceLock<Arc<Output>>,
    heap: OnceLock<Block>,
    assertions_reported: Once,
}

impl Services {
    pub fn new(backend: &'static Backend) -> Result<Self> {
        let signals = Block::new(backend, Placement::Host, SIGNALS_BYTES)?;
        // SAFETY: the block is host memory of this size, which nothing else knows yet.
        unsafe { (signals.address as *mut u8).write_bytes(0, SIGNALS_BYTES) };
        Ok(Self {
            signals,
            block: OnceLock::new(),
            output: OnceLock::new(),
            heap: OnceLock::new(),
            assertions_reported: Once::new(),
        })
    }

    pub fn signals_address(&self) -> u64 {
        self.signals.address
    }

    fn signals(&self) -> &[AtomicU32; SIGNALS_BYTES / 4] {
        // SAFETY: the block is aligned, initialised host memory of this size.
        unsafe { &*(self.signals.address as *const _) }
    }

    /// Gives the address of `Implicit::Context`, just before a kernel that takes it is queued. The
    /// stream is locked, so neither this nor the next two may wait for one.
    pub fn block_address(&self, context: &Context) -> Result<u64> {
        let make =
            || Block::zeroed(context.backend, Placement::Device, services::context::BYTES as usize);
        Ok(get_or_make(&self.block, make)?.address)
    }

    pub fn output_address(&self, context: &Context) -> Result<u64> {
        let make = || Output::new(context.backend, context.limits.get(CU_LIMIT_PRINTF_FIFO_SIZE)?);
        let output = get_or_make(&self.output, make)?;
        output.collect();
        Ok(output.address())
    }

    pub fn heap_address(&self, context: &Context) -> Result<u64> {
        let make = || heap::new(context.backend, context.limits.get(CU_LIMIT_MALLOC_HEAP_SIZE)?);
        Ok(get_or_make(&self.heap, make)?.address)
    }

    /// Whether the limit has been used to make something, and so can no longer change.
    pub fn has_fixed(&self, limit: CUlimit) -> bool {
        match limit {
            CU_LIMIT_PRINTF_FIFO_SIZE => self.output.get().is_some(),
            CU_LIMIT_MALLOC_HEAP_SIZE => self.heap.get().is_some(),
            _ => false,
        }
    }

    /// Runs after each wait for some of the context's work, while other work may still run. An
    /// error sticks to the context.
    pub fn after_wait(&self) -> Result {
        crate::crash::waited();
        let word = self.signals()[0].load(Ordering::Acquire);
        if let Some(output) = self.output.get() {
            output.flush();
        }
        if word == 0 {
            return Ok(());
        }
        if let Some(block) = self.block.get() {
            self.assertions_reported.call_once(|| {
                if assertions::report(block).and_then(|()| crate::check::report(block)).is_err() {
                    log::warn!("cannot read why the kernel stopped");
                }
            });
        }
        let known = FAULTS.iter().find(|(fault, _)| *fault as u32 == word);
        Err(known.map_or(CUDA_ERROR_LAUNCH_FAILED, |&(_, error)| error))
    }
}

/// If two threads make one, the loser's is dropped unused.
fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
