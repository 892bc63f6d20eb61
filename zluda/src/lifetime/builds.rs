//! Keeps builds apart from the exit of the process.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

/// How long exit waits for a build.
const TIMEOUT: Duration = Duration::from_secs(2);

static BUILDS: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);
thread_local! {
    static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) };
 static OWN_BUILDS: Cell<usize> = const { Cell::new(0) };
}

/// A build in progress, which exit waits for.
pub struct Building(());

impl Building {
    /// Gives nothing if it is too late.
    pub fn begin() -> Option<Self> {
        BUILDS.fetch_add(1, SeqCst);
        OWN_BUILDS.set(OWN_BUILDS.get() + 1);
        Some(Self(())).filter(|_| !are_stopped())
    }
}

/// Whether another thread is ending the process.
pub fn are_stopped() -> bool {
    EXITING.load(SeqCst) && !IS_EXITING_THREAD.get()
}

impl Drop for Building {
    fn drop(&mut self) {
        OWN_BUILDS.set(OWN_BUILDS.get() - 1);
        BUILDS.fetch_sub(1, SeqCst);
    }
}

/// For the thread that ends the process, as early as can be.
pub extern "C" fn stop_others() {
    IS_EXITING_THREAD.set(true);
    EXITING.store(true, SeqCst);
    // A forked child has its parent's count, but not its threads.
    if !super::is_running() {
        return;
    }
    // A signal handler may have interrupted this thread's own build, whose locks others then wait for.
    if OWN_BUILDS.get() > 0 || !super::wait_until(TIMEOUT, || BUILDS.load(SeqCst) == 0) {
        super::give_up();
    }
}
