//! Contexts: what owns streams, memory and modules, and remembers a kernel's fault.

pub mod captures;
pub mod current;
mod limits;
mod parts;
mod slot;
mod storage;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use ext::cuda::*;

pub use limits::{Limit, Limits};
pub use parts::Part;
pub use slot::ContextHandle;
pub use storage::{Destructor, Storage};

use crate::Result;
use crate::device::{Device, DeviceContext, PerDevice};
use crate::handles::{self, Handle};

/// A context from its creation to its destruction or reset. Its handle names a [`ContextHandle`].
pub struct Context {
    pub id: u64,
    pub handle: Handle,
    pub backend: &'static DeviceContext,

    pub limits: Limits,
    pub storage: Storage,
    /// A hint that is only read back.
    pub cache_config: AtomicU32,
    /// The error that every later call returns, or success.
    sticky: AtomicU32,
    destroyed: AtomicBool,
    parts: parts::Parts,
}

/// A device's primary context.
pub fn primary(device: &'static Device) -> &'static Arc<ContextHandle> {
    static PRIMARY: PerDevice<OnceLock<Arc<ContextHandle>>> = PerDevice::new();
    PRIMARY.of(device).get_or_init(|| ContextHandle::primary(device))
}

impl Context {
    fn new(device: &'static Device, handle: Handle) -> Result<Arc<Self>> {
        let backend = device.backend()?;
        Ok(Arc::new(Self {
            id: crate::unique_id(),
            handle,
            backend,

            limits: Limits::default(),
            storage: Storage::default(),
            cache_config: AtomicU32::new(CU_FUNC_CACHE_PREFER_NONE.0),
            sticky: AtomicU32::new(CUDA_SUCCESS.0),
            destroyed: AtomicBool::new(false),
            parts: parts::Parts::default(),
        }))
    }

    /// The thread's context, if it is fit for work.
    pub fn current() -> Result<Arc<Self>> {
        let context = current::slot()?.context()?;
        context.check()?;
        Ok(context)
    }

    /// The context's part of this type, made now if need be.
    pub fn part<T: Part + Default>(&self) -> &T {
        self.parts.get()
    }

    pub fn device(&self) -> &'static Device {
        self.backend.device
    }

    /// Fails if the context is destroyed or has a sticky error.
    pub fn check(&self) -> Result {
        if self.destroyed.load(Ordering::Acquire) {
            return Err(CUDA_ERROR_CONTEXT_IS_DESTROYED);
        }
        match CUresult(self.sticky.load(Ordering::Relaxed)) {
            CUDA_SUCCESS => Ok(()),
            error => Err(error),
        }
    }

    /// Makes an error of queued work stick, unless an earlier one has.
    pub fn fail(&self, error: CUresult) {
        let relaxed = Ordering::Relaxed;
        if self.sticky.compare_exchange(CUDA_SUCCESS.0, error.0, relaxed, relaxed).is_ok() {
            log::info!("the context is lost to {}", error.name().unwrap_or("an unknown error"));
        }
    }

    /// Collects what finished kernels have reported. Call it whenever work is seen to be complete.
    pub fn after_wait(&self) -> Result {
        if let Err(error) = self.backend.transfers.collect() {
            self.fail(error);
        }
        if let Some(migration) = &self.backend.migration {
            migration.watch_for_early_access();
        }
        if let Err(error) = self.parts.each(|part| part.after_wait()) {
            self.fail(error);
        }
        self.check()
    }

    /// Waits for all the work submitted so far, whether or not it succeeds.
    pub fn drain(&self) -> Result {
        self.parts.each(|part| part.drain())?;
        // The error sticks, and the caller decides whether it matters.
        let _ = self.after_wait();
        Ok(())
    }

    pub fn synchronize(&self) -> Result {
        captures::forbid_waiting_for(self.id)?;
        self.drain()?;
        self.check()
    }

    fn destroy(&self) -> Result {
        self.drain()?;
        self.destroyed.store(true, Ordering::Release);
        self.parts.each(|part| part.close())?;
        handles::remove_owned_by(self.id);
        let released = self.parts.each(|part| part.release(self));
        // A failure here loses nothing, since the writes were to memory that is now free.
        let _ = self.backend.transfers.finish();
        released
    }
}
