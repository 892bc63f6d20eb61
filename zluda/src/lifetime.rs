//! The driver's life in a process: start-up, calls in flight, `fork` and exit.

pub mod builds;

use std::cell::Cell;
use std::sync::OnceLock;

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ext::cuda::*;

use crate::{Result, os};

/// How long exit waits for queued work. Then the work is abandoned, as on NVIDIA's driver.
const WORK_TIMEOUT: Duration = Duration::from_millis(100);
/// How long exit waits for other threads to leave the driver.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// What every call returns at this stage of the process, or success while the driver runs.
static STAGE: AtomicU32 = AtomicU32::new(CUDA_ERROR_NOT_INITIALIZED.0);
static CALLS_IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

/// An address in each vendor's runtime.
static RUNTIMES: OnceLock<Vec<usize>> = OnceLock::new();
/// Whether all queued work is complete. It is set by the first stream.
pub static IS_IDLE: OnceLock<fn() -> bool> = OnceLock::new();

thread_local! {
    static OWN_CALLS: Cell<usize> = const { Cell::new(0) };
    static HAS_CALLED: Cell<bool> = const { Cell::new(false) };
}

extern "C" fn set_exit_alarm() {
    if !HAS_CALLED.replace(true) {
        os::before_main_exits(builds::stop_others);
    }
}

/// Runs when the library is loaded, since the main thread may never call it.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = set_exit_alarm;

/// Call it after OpenCL has registered its exit handlers, so that ours runs before them.
pub fn start(runtimes: Vec<usize>) {
    runtimes.iter().copied().for_each(os::imports::drop_later_exit_handlers);
    RUNTIMES.get_or_init(|| runtimes);
    os::at_exit(exit);
    os::in_forked_child(forked);
    STAGE.store(CUDA_SUCCESS.0, Ordering::SeqCst);
}

fn is_running() -> bool {
    STAGE.load(Ordering::SeqCst) == CUDA_SUCCESS.0
}

/// Permission to use OpenCL, which holds up the exit of the process while it lasts.
pub struct Call(());

impl Call {
    pub fn begin() -> Result<Self> {
        set_exit_alarm();
        CALLS_IN_FLIGHT.fetch_add(1, Ordering::SeqCst);
        OWN_CALLS.set(OWN_CALLS.get() + 1);
        let call = Self(());
        match CUresult(STAGE.load(Ordering::SeqCst)) {
            CUDA_SUCCESS if os::is_last_thread() => Err(CUDA_ERROR_DEINITIALIZED),
            CUDA_SUCCESS => Ok(call),
            error => Err(error),
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        OWN_CALLS.set(OWN_CALLS.get() - 1);
        CALLS_IN_FLIGHT.fetch_sub(1, Ordering::SeqCst);
    }
}

extern "C" fn exit() {
    if STAGE.swap(CUDA_ERROR_DEINITIALIZED.0, Ordering::SeqCst) != CUDA_SUCCESS.0 {
        return;
    }
    // A signal handler may have called `exit` in the middle of anything.
    let is_quiet = OWN_CALLS.get() == 0
        && wait_until(EXIT_TIMEOUT, || CALLS_IN_FLIGHT.load(Ordering::SeqCst) == 0)
        && IS_IDLE.get().is_none_or(|&is_idle| wait_until(WORK_TIMEOUT, is_idle));
    if !is_quiet {
        freeze_runtimes();
    }
}

/// Ends the driver's service at once, since the vendor's exit handlers would hang or crash.
fn give_up() {
    STAGE.store(CUDA_ERROR_DEINITIALIZED.0, Ordering::SeqCst);
    freeze_runtimes();
}

extern "C" fn freeze_runtimes() {
    os::freeze::freeze_files_at(RUNTIMES.get().map_or(&[], Vec::as_slice));
}

/// Returns whether it came to be.
fn wait_until(timeout: Duration, done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !os::is_last_thread() && start.elapsed() < timeout {
        if done() {
            return true;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    false
}

/// The child has none of OpenCL's threads, and perhaps locks that nobody will release.
extern "C" fn forked() {
    STAGE.store(CUDA_ERROR_NOT_INITIALIZED.0, Ordering::SeqCst);
    os::at_exit(freeze_runtimes);
}
