//! Contexts: what owns streams, memory and modules, and remembers a kernel's fault.

pub mod current;
mod limits;
mod slot;
mod storage;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use ext::cuda::*;

pub use limits::Limits;
pub use slot::Slot;
pub use storage::{Destructor, Storage};

use crate::device::{Backend, Device};
use crate::handles::{self, Handle};
use crate::services::Services;
use crate::stream::{Streams, capture};
use crate::texture::Textures;
use crate::{Result, memory};

/// A context from its creation to its destruction or reset. Its handle names a [`Slot`].
pub struct Context {
    pub id: u64,
    pub handle: Handle,
    pub backend: &'static Backend,
    pub streams: Streams,
    pub services: Services,
    pub textures: Textures,
    pub limits: Limits,
    pub storage: Storage,
    /// A hint that is only read back.
    pub cache_config: AtomicU32,
    /// The error that every later call returns, or success.
    sticky: AtomicU32,
    destroyed: AtomicBool,
}

impl Context {
    fn new(device: &'static Device, handle: Handle) -> Result<Arc<Self>> {
        let backend = device.backend()?;
        Ok(Arc::new(Self {
            id: crate::unique_id(),
            handle,
            backend,
            streams: Streams::default(),
            services: Services::new(backend)?,
            textures: Textures::default(),
            limits: Limits::default(),
            storage: Storage::default(),
            cache_config: AtomicU32::new(CU_FUNC_CACHE_PREFER_NONE.0),
            sticky: AtomicU32::new(CUDA_SUCCESS.0),
            destroyed: AtomicBool::new(false),
        }))
    }

    /// The thread's context, if it is fit for work.
    pub fn current() -> Result<Arc<Self>> {
        let context = current::slot()?.context()?;
        context.check()?;
        Ok(context)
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
        memory::pool::release_surplus();
        self.backend.transfers.collect();
        if let Some(migration) = &self.backend.migration {
            migration.watch_for_early_access();
        }
        if let Err(error) = self.services.after_wait() {
            self.fail(error);
        }
        self.check()
    }

    /// Waits for all the work submitted so far, whether or not it succeeds.
    pub fn drain(&self) -> Result {
        self.streams.drain()?;
        // The error sticks, and the caller decides whether it matters.
        let _ = self.after_wait();
        Ok(())
    }

    pub fn synchronize(&self) -> Result {
        capture::forbid_waiting_for(self)?;
        self.drain()?;
        self.check()
    }

    fn destroy(&self) -> Result {
        self.drain()?;
        self.destroyed.store(true, Ordering::Release);
        self.streams.close()?;
        handles::remove_owned_by(self);
        memory::release(self);
        Ok(())
    }
}
