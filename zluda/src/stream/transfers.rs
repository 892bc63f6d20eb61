//! Submits copies and fills, with CUDA's rules for when such calls return.

use super::Stream;
use crate::Result;
use crate::operation::{Completion, Fill, Operation, Transfer};

impl Transfer {
    /// Pageable memory is free for reuse on return, whatever the `completion`.
    pub fn submit(self, stream: &Stream, completion: Completion) -> Result {
        if self.to.is_empty() {
            return Ok(());
        }
        if self.waits(completion, stream.is_held()) {
            return stream.submit_and_wait(Operation::Copy(self));
        }
        // A graph reads its source each time it runs.
        let is_staged = self.borrows_source() && !stream.is_capturing();
        stream.submit(Operation::Copy(if is_staged { self.snapshot()? } else { self }))
    }
}

impl Fill {
    /// Even a synchronous fill waits only if the host can see the memory.
    pub fn submit(self, stream: &Stream, completion: Completion) -> Result {
        if self.to.is_empty() {
            Ok(())
        } else if completion == Completion::Synchronous && self.to.device().is_none() {
            stream.submit_and_wait(Operation::Fill(self))
        } else {
            stream.submit(Operation::Fill(self))
        }
    }
}
