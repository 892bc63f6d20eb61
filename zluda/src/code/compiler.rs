//! Runs builds on a thread of their own, and keeps them apart from the exit of the process.
//!
//! A vendor's compiler makes static objects as it runs. Exit destroys the newest first, and so
//! pulls them from under a build long before the driver's own handler runs.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver};

use ext::cuda::*;

use super::Failure;
use crate::lifetime::builds::{self, Building};
use crate::os;

/// Vendors' compilers recurse, and the program's thread may have a small stack.
const STACK_BYTES: usize = 64 << 20;
static COMPILER_IS_GONE: AtomicBool = AtomicBool::new(false);

fn too_late() -> Failure {
    Failure::new(CUDA_ERROR_DEINITIALIZED, "the process is exiting, so it is too late to build it")
}

/// `meanwhile` runs on the calling thread, with a channel that closes when the build ends.
pub fn on_own_thread<T: Send>(
    build: impl FnOnce() -> Result<T, Failure> + Send,
    meanwhile: impl FnOnce(&Receiver<()>),
) -> Result<T, Failure> {
    let _in_progress = Building::begin().ok_or_else(too_late)?;
    let (running, ended) = mpsc::channel();
    let build = move || {
        let _running = running;
        build()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("zluda build".into()).stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, build);
        let thread = thread.map_err(|error| Failure::new(CUDA_ERROR_OUT_OF_MEMORY, error))?;
        meanwhile(&ended);
        let fault = || Failure::new(CUDA_ERROR_INVALID_PTX, "the translator has a fault");
        thread.join().unwrap_or_else(|_| Err(fault()))
    })
}

/// Runs the vendor's compiler, which loading a cached kernel does not need.
pub fn run<T>(compile: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    extern "C" fn before_its_destructors() {
        COMPILER_IS_GONE.store(true, SeqCst);
        builds::stop_others();
    }
    if COMPILER_IS_GONE.load(SeqCst) {
        return Err(too_late());
    }
    let outcome = compile();
    os::at_exit(before_its_destructors);
    outcome
}
