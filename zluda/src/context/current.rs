//! Each thread's stack of contexts.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use ext::cuda::*;
use smallvec::SmallVec;

use super::ContextHandle;
use crate::Result;
use crate::handles::{self, Handle};

thread_local! {
    // Without a destructor, because exit handlers call CUDA after thread-locals are destroyed.
    static STACK: ManuallyDrop<RefCell<SmallVec<[Handle; 8]>>> =
        const { ManuallyDrop::new(RefCell::new(SmallVec::new_const())) };
}

pub fn handle() -> Option<Handle> {
    STACK.with(|stack| stack.borrow().last().copied())
}

pub fn slot() -> Result<Arc<ContextHandle>> {
    let handle = handle().ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
    handles::get(handle).map_err(|_| CUDA_ERROR_CONTEXT_IS_DESTROYED)
}

/// The context of a call whose handle may be null for the current one.
pub fn slot_or(handle: CUcontext) -> Result<Arc<ContextHandle>> {
    if handle.is_null() { slot() } else { handles::get(handle.into()) }
}

pub fn push(handle: Handle) {
    STACK.with(|stack| stack.borrow_mut().push(handle));
}

pub fn pop() -> Option<Handle> {
    STACK.with(|stack| {
        let mut stack = stack.borrow_mut();
        let top = stack.pop();
        if stack.len() <= stack.inline_size() {
            stack.shrink_to_fit();
        }
        top
    })
}
