//! The driver's life in a process: start-up, calls in flight, `fork` and exit.

pub mod builds;

use std::cell::Cell;

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ext::cuda::*;

use crate::{Result, os};

/// How long exit waits for other threads to leave the driver.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

/// What every call returns at this stage of the process, or success while the driver runs.
static STAGE: AtomicU32 = AtomicU32::new(CUDA_ERROR_NOT_INITIALIZED.0);
static CALLS_IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_CALLS: Cell<usize> = const { Cell::new(0) };
    static EXIT_ALARM: ExitAlarm = const { ExitAlarm };
}

/// The main thread's thread-locals are the first thing that its exit destroys.
struct ExitAlarm;

impl Drop for ExitAlarm {
    fn drop(&mut self) {
        if os::is_main_thread() {
            builds::stop_others();
        }
    }
}

extern "C" fn set_exit_alarm() {
    let _ = EXIT_ALARM.try_with(|_| ());
}

/// Runs when the library is loaded, since the main thread may never call it.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = set_exit_alarm;

/// Call it after OpenCL has registered its exit handlers, so that ours runs before them.
pub fn start() {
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
    wait_until(EXIT_TIMEOUT, || CALLS_IN_FLIGHT.load(Ordering::SeqCst) <= OWN_CALLS.get());
}

fn wait_until(timeout: Duration, done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && !os::is_last_thread() && start.elapsed() < timeout {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The child has none of OpenCL's threads, and perhaps locks that nobody will release.
extern "C" fn forked() {
    STAGE.store(CUDA_ERROR_NOT_INITIALIZED.0, Ordering::SeqCst);
}
