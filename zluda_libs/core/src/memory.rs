//! Memory that outlasts a call.

use ext::cuda::CU_STREAM_NON_BLOCKING;

use crate::driver::cuda;
use crate::queue::despite_capture;
use crate::{Queue, Result};

/// A block of the current context's. Dropping it waits for the device.
pub struct Allocation {
    pub address: u64,
}

impl Allocation {
    pub fn new(bytes: i64) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer is valid for one write.
        despite_capture(|| unsafe { cuda!(cuMemAlloc_v2(&mut address, bytes.max(1) as usize)) })?;
        Ok(Self { address })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the block is ours. If its context has ended, it is gone already.
        _ = despite_capture(|| unsafe { cuda!(cuMemFree_v2(self.address)) });
    }
}

/// Data that the host computes and kernels use, for as long as a handle lasts.
#[derive(Default)]
pub struct Table {
    /// Graphs may still use the earlier ones.
    blocks: Vec<Allocation>,
    /// The size of the last, if no graph has been given it.
    reusable_bytes: usize,
}

impl Table {
    pub fn address(&mut self, queue: &Queue) -> Result<u64> {
        if queue.is_capturing()? {
            self.reusable_bytes = 0;
        }
        Ok(self.blocks.last().map_or(0, |block| block.address))
    }

    /// Work that is already queued still sees the old contents.
    pub fn replace(&mut self, queue: &Queue, words: &[u32]) -> Result {
        let (from, bytes) = (words.as_ptr() as u64, size_of_val(words));
        let address = self.address(queue)?;
        if bytes <= self.reusable_bytes {
            // SAFETY: the driver is done with pageable memory when the call returns.
            return unsafe { queue.copy_any(address, from, bytes as i64) };
        }
        let (block, mut stream) = (Allocation::new(bytes as i64)?, std::ptr::null_mut());
        // SAFETY: as above. A stream of its own keeps the copy out of any capture.
        despite_capture(|| unsafe {
            cuda!(cuStreamCreate(&mut stream, CU_STREAM_NON_BLOCKING.0))?;
            let copied = cuda!(cuMemcpyAsync(block.address, from, bytes, stream));
            copied.and(cuda!(cuStreamSynchronize(stream))).and(cuda!(cuStreamDestroy_v2(stream)))
        })?;
        self.blocks.push(block);
        self.reusable_bytes = bytes;
        Ok(())
    }
}
