//! The sizes that `cuCtxSetLimit` changes.

use std::sync::atomic::{AtomicUsize, Ordering};

use ext::cuda::*;
use num_enum::TryFromPrimitive;
use ptx::abi::services::heap;

use crate::{Result, require};

const MAX_STACK_BYTES: usize = 512 << 10;
const MAX_HEAP_BYTES: usize = heap::MAX_UNITS as usize * heap::UNIT_BYTES as usize;

/// The limits that the driver supports.
#[derive(Clone, Copy, PartialEq, Eq, TryFromPrimitive)]
#[repr(u32)]
pub enum Limit {
    StackSize = CU_LIMIT_STACK_SIZE.0,
    PrintfFifoSize = CU_LIMIT_PRINTF_FIFO_SIZE.0,
    HeapSize = CU_LIMIT_MALLOC_HEAP_SIZE.0,
    SyncDepth = CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH.0,
    PendingLaunches = CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT.0,
    L2FetchGranularity = CU_LIMIT_MAX_L2_FETCH_GRANULARITY.0,
    PersistingL2Size = CU_LIMIT_PERSISTING_L2_CACHE_SIZE.0,
}

impl Limit {
    pub fn from_c(limit: CUlimit) -> Result<Self> {
        require!(limit.0 < CU_LIMIT_MAX.0)?;
        Self::try_from(limit.0).or(Err(CUDA_ERROR_UNSUPPORTED_LIMIT))
    }
}

/// In the order of [`Limit`], whose numbers start at 0.
const DEFAULTS: [usize; 7] = [1024, 8 << 20, 8 << 20, 2, 2048, 64, 0];

pub struct Limits([AtomicUsize; DEFAULTS.len()]);

impl Default for Limits {
    fn default() -> Self {
        Self(DEFAULTS.map(AtomicUsize::new))
    }
}

impl Limits {
    pub fn get(&self, limit: Limit) -> usize {
        self.0[limit as usize].load(Ordering::Relaxed)
    }

    pub fn set(&self, limit: Limit, value: usize) -> Result {
        let value = match limit {
            Limit::StackSize => {
                require!(value <= MAX_STACK_BYTES)?;
                value.next_multiple_of(16)
            }
            Limit::PrintfFifoSize => value.clamp(512 << 10, 1 << 30).next_multiple_of(256),
            Limit::HeapSize => value.clamp(4 << 20, MAX_HEAP_BYTES).next_multiple_of(64 << 10),
            Limit::L2FetchGranularity => {
                require!(value <= 128)?;
                value
            }
            Limit::PersistingL2Size if value > 0 => return Err(CUDA_ERROR_UNSUPPORTED_LIMIT),
            _ => value,
        };
        self.0[limit as usize].store(value, Ordering::Relaxed);
        Ok(())
    }
}
