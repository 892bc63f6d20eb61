//! Work that depends on a value which earlier kernels set.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Operation;
use crate::Result;
use crate::context::Context;
use crate::device::Buffer;
use crate::opencl::Placement;

/// A word of pinned memory. Its address is the handle that `cudaGraphSetConditional` stores through.
pub struct Condition {
    pub context: Arc<Context>,
    buffer: Buffer,
    /// What each launch of the graph starts with, if not the last value.
    initial: Option<u32>,
}

impl Condition {
    pub fn new(context: Arc<Context>, initial: Option<u32>) -> Result<Self> {
        let buffer = Buffer::zeroed(context.backend, Placement::Host, size_of::<u32>())?;
        Ok(Self { context, buffer, initial })
    }

    pub fn address(&self) -> u64 {
        self.buffer.address
    }

    pub fn reset(&self) {
        self.initial.inspect(|&initial| self.word().store(initial, Ordering::Release));
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: the buffer is aligned host memory that lives as long as `self`.
        unsafe { AtomicU32::from_ptr(self.buffer.address as *mut u32) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    If,
    While,
    Switch,
}

pub struct Branch {
    pub condition: Arc<Condition>,
    pub form: Form,
    pub bodies: Vec<Vec<Operation>>,
}

impl Branch {
    /// What runs in the branch's place, now that the work before it is complete.
    pub fn choose(self: &Arc<Self>) -> impl DoubleEndedIterator<Item = Operation> {
        let value = self.condition.word().load(Ordering::Acquire);
        let chosen = match self.form {
            Form::If | Form::While => usize::from(value == 0),
            Form::Switch => value as usize,
        };
        let again =
            (self.form == Form::While && value != 0).then(|| Operation::Branch(self.clone()));
        self.bodies.get(chosen).into_iter().flatten().cloned().chain(again)
    }
}
