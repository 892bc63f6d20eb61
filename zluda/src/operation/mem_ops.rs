//! StreamMemOps of memory that a stream writes, or waits for.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use ext::cuda::*;

use super::Fill;
use crate::context::Context;
use crate::device::DeviceContext;
use crate::memory::region::Region;
use crate::opencl::Queue;
use crate::{Result, invalid_value, lifetime, require};

const MAX_STEPS: usize = 255;
const FIRST_PAUSE: Duration = Duration::from_micros(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// A batch of memory operations, which run in order.
#[derive(Clone)]
pub struct StreamMemOps {
    /// As the program gave it.
    pub batch: Arc<[CUstreamBatchMemOpParams]>,
    /// A wait ends when its context fails, since the writer may have failed with it.
    pub context: Weak<Context>,
    steps: Arc<[Step]>,
}

enum Step {
    Write(Fill),
    Wait { word: Region, condition: CUstreamWaitValue_flags, value: u64 },
}

impl StreamMemOps {
    pub fn new(context: &Arc<Context>, batch: &[CUstreamBatchMemOpParams]) -> Result<Self> {
        require!(batch.len() <= MAX_STEPS)?;
        let steps = batch.iter().filter_map(|item| Step::new(item).transpose());
        let steps = steps.collect::<Result<_>>()?;
        Ok(Self { batch: batch.into(), context: Arc::downgrade(context), steps })
    }

    pub(super) fn needs_host(&self, backend: &DeviceContext) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Write(fill) => fill.needs_host(backend),
            Step::Wait { .. } => true,
        })
    }

    pub(super) fn enqueue(&self, backend: &DeviceContext, queue: &Queue) -> Result {
        self.steps.iter().try_for_each(|step| match step {
            Step::Write(fill) => fill.enqueue(backend, queue),
            Step::Wait { .. } => Err(CUDA_ERROR_ILLEGAL_STATE),
        })
    }

    pub(super) fn run_on_host(&self) -> Result {
        self.steps.iter().try_for_each(|step| match step {
            Step::Write(fill) => fill.run_on_host(),
            Step::Wait { word, condition, value } => {
                self.poll(|| Ok(holds(*condition, read(word)?, *value, word.bytes())))
            }
        })
    }

    fn poll(&self, is_met: impl Fn() -> Result<bool>) -> Result {
        let mut pause = FIRST_PAUSE;
        loop {
            let call = lifetime::Call::begin()?;
            if is_met()? {
                return Ok(());
            }
            self.context.upgrade().ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)?.check()?;
            drop(call);
            std::thread::sleep(pause);
            pause = (pause + pause / 4).min(LONGEST_PAUSE);
        }
    }
}

impl Step {
    /// A barrier gives no step, because each step already sees the effects of those before it.
    fn new(item: &CUstreamBatchMemOpParams) -> Result<Option<Self>> {
        // SAFETY: every member of the union is made of integers, and `operation` starts each.
        let (kind, barrier, access) =
            unsafe { (item.operation, item.memoryBarrier, item.waitValue) };
        let (writes, size) = match kind {
            CU_STREAM_MEM_OP_WAIT_VALUE_32 => (false, 4),
            CU_STREAM_MEM_OP_WAIT_VALUE_64 => (false, 8),
            CU_STREAM_MEM_OP_WRITE_VALUE_32 => (true, 4),
            CU_STREAM_MEM_OP_WRITE_VALUE_64 => (true, 8),
            CU_STREAM_MEM_OP_BARRIER => {
                return require!(barrier.flags <= CU_STREAM_MEMORY_BARRIER_TYPE_GPU.0)
                    .map(|()| None);
            }
            _ if kind.name().is_some() => return Err(CUDA_ERROR_NOT_SUPPORTED),
            _ => return Err(invalid_value()),
        };
        // SAFETY: the operation gives the value's size. Writes and waits have the same layout.
        let value = unsafe {
            let value = access.__bindgen_anon_1;
            if size == 4 { value.value.into() } else { value.value64 }
        };
        require!(access.address.is_multiple_of(size as u64))?;
        let word = Region::on_device(access.address, [size; 2], [size, 1, 1])?;
        if writes {
            require!(access.flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER.0)?;
            return Ok(Some(Self::Write(Fill::new(word, &value.to_le_bytes()[..size])?)));
        }
        if access.flags & CU_STREAM_WAIT_VALUE_FLUSH.0 != 0 {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        require!(access.flags <= CU_STREAM_WAIT_VALUE_NOR.0)?;
        Ok(Some(Self::Wait { word, condition: CUstreamWaitValue_flags(access.flags), value }))
    }
}

fn read(word: &Region) -> Result<u64> {
    if let Some(allocation) = word.allocation.as_ref().filter(|it| !it.is_on_host()) {
        let bytes = allocation.backend.download(word.address, word.bytes())?;
        return Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)));
    }
    // SAFETY: the word is aligned, and lies in host memory that the region keeps alive.
    Ok(unsafe {
        match word.bytes() {
            4 => AtomicU32::from_ptr(word.address as _).load(Ordering::Acquire).into(),
            _ => AtomicU64::from_ptr(word.address as _).load(Ordering::Acquire),
        }
    })
}

fn holds(condition: CUstreamWaitValue_flags, found: u64, value: u64, size: usize) -> bool {
    let unused_bits = 64 - 8 * size;
    match condition {
        CU_STREAM_WAIT_VALUE_EQ => found == value,
        CU_STREAM_WAIT_VALUE_AND => found & value != 0,
        CU_STREAM_WAIT_VALUE_NOR => !(found | value) << unused_bits != 0,
        _ => (found.wrapping_sub(value) << unused_bits) as i64 >= 0,
    }
}
