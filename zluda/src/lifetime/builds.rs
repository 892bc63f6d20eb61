//! Keeps builds apart from the exit of the process.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

/// How long exit waits for a build.
const TIMEOUT: Duration = Duration::from_secs(60);

static BUILDS: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);
thread_local! {
    static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// A build in progress, which exit waits for.
pub struct Building(());

impl Building {
    /// Gives nothing if it is too late.
    pub fn begin() -> Option<Self> {
        BUILDS.fetch_add(1, SeqCst);
        let building = Self(());
        if EXITING.load(SeqCst) && !IS_EXITING_THREAD.get() { None } else { Some(building) }
    }
}

impl Drop for Building {
    fn drop(&mut self) {
        BUILDS.fetch_sub(1, SeqCst);
    }
}

/// For the thread that ends the process, as early as can be.
pub fn stop_others() {
    IS_EXITING_THREAD.set(true);
    EXITING.store(true, SeqCst);
    // A forked child has its parent's count, but not its threads.
    if super::is_running() {
        super::wait_until(TIMEOUT, || BUILDS.load(SeqCst) == 0);
    }
}
