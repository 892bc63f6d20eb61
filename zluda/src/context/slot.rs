//! What a `CUcontext` names. A primary context keeps its handle across resets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ext::cuda::*;
use parking_lot::RwLock;

use super::Context;
use crate::Result;
use crate::device::Device;
use crate::handles::{self, Handle, Object};

pub struct ContextHandle {
    pub handle: Handle,
    pub device: &'static Device,
    pub is_primary: bool,
    flags: AtomicU32,
    state: RwLock<State>,
    /// Held for writing while the runtime's destructors run, so that nobody retains a context without them.
    closing: RwLock<()>,
}

#[derive(Default)]
struct State {
    context: Option<Arc<Context>>,
    references: u32,
    closer: Option<u32>,
}

impl State {
    /// The destructors may call the driver.
    fn is_closed_by_this_thread(&self) -> bool {
        self.closer == Some(crate::os::thread_number())
    }
}

impl Object for ContextHandle {
    type Opaque = CUctx_st;
    const INVALID: CUresult = CUDA_ERROR_INVALID_CONTEXT;
}

impl ContextHandle {
    fn register(device: &'static Device, is_primary: bool) -> Arc<Self> {
        handles::insert_with(None, |handle| {
            let (flags, state, closing) = Default::default();
            Arc::new(Self { handle, device, is_primary, flags, state, closing })
        })
    }

    /// An inactive primary context.
    pub fn primary(device: &'static Device) -> Arc<Self> {
        Self::register(device, true)
    }

    /// An active context with one reference.
    pub fn create(device: &'static Device, flags: u32) -> Result<Arc<Self>> {
        let slot = Self::register(device, false);
        if let Err(error) = slot.set_flags(flags).and_then(|()| slot.retain()) {
            handles::remove::<Self>(slot.handle)?;
            return Err(error);
        }
        Ok(slot)
    }

    /// The active context, even if it has a sticky error.
    pub fn context(&self) -> Result<Arc<Context>> {
        self.state.read().context.clone().ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)
    }

    pub fn flags(&self) -> u32 {
        self.flags.load(Ordering::Relaxed)
    }

    pub fn set_flags(&self, flags: u32) -> Result {
        let scheduling = flags & CU_CTX_SCHED_MASK.0;
        crate::require!(flags & !CU_CTX_FLAGS_MASK.0 == 0 && scheduling.count_ones() <= 1)?;
        self.flags.store(flags, Ordering::Relaxed);
        Ok(())
    }

    /// Adds a reference, and activates the context if need be.
    pub fn retain(&self) -> Result {
        // A thread that closes takes `closing` first, so `state` must be free before this one waits.
        let is_destructor = self.state.read().is_closed_by_this_thread();
        let _open = (!is_destructor).then(|| self.closing.read());
        let mut state = self.state.write();
        if state.context.is_none() {
            state.context = Some(Context::new(self.device, self.handle)?);
        }
        state.references = state.references.saturating_add(1);
        Ok(())
    }

    /// Drops a reference. The last one takes the context with it, and gives `true`.
    pub fn release(&self) -> Result<bool> {
        let mut state = self.state.write();
        state.references = state.references.checked_sub(1).ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        let last = state.references == 0;
        drop(state);
        if last {
            self.deactivate(|state| state.references == 0)?;
        }
        Ok(last)
    }

    /// Destroys the context, however many references it has.
    pub fn reset(&self) -> Result {
        self.deactivate(|_| true)
    }

    /// `still_wanted` is asked at the last moment, since another thread may retain the context.
    fn deactivate(&self, still_wanted: impl FnOnce(&State) -> bool) -> Result {
        if self.state.read().is_closed_by_this_thread() {
            return Ok(());
        }
        self.context().iter().try_for_each(|context| context.drain())?;
        let closing = self.closing.write();
        let mut state = self.state.write();
        if !still_wanted(&state) {
            return Ok(());
        }
        state.closer = Some(crate::os::thread_number());
        let context = state.context.clone();
        drop(state);
        // The destructors need the context to be active.
        context.iter().for_each(|context| context.storage.run_destructors(self.handle));
        self.flags.store(0, Ordering::Relaxed);
        let mut state = self.state.write();
        (state.context, state.closer) = (None, None);
        drop((state, closing));
        if !self.is_primary {
            handles::remove::<Self>(self.handle)?;
        }
        context.map_or(Ok(()), |context| context.destroy())
    }
}
