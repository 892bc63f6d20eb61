//! Tells the user at a terminal why the program seems to hang.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(2);

/// The time that earlier builds have taken.
static WAITED_MILLISECONDS: AtomicU64 = AtomicU64::new(0);

/// Lasts as long as a build. That is named if it takes long, or if it is the one with which many short
/// builds come to take long.
pub struct Notice {
    start: Instant,
    _running: Sender<()>,
}

impl Notice {
    pub fn while_building(kernel: &str) -> Self {
        let (running, ended) = mpsc::channel();
        if crate::logging::shows(log::Level::Warn) && io::stderr().is_terminal() {
            let later =
                if super::cache::is_open() { "; later runs will find it in the cache" } else { "" };
            let message = format!("zluda: building kernel {kernel}{later}\n");
            let waited = Duration::from_millis(WAITED_MILLISECONDS.load(Ordering::Relaxed));
            let patience = PATIENCE.checked_sub(waited).unwrap_or(PATIENCE);
            let _ = std::thread::Builder::new().name("zluda notice".into()).spawn(move || {
                if ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                    let _ = io::stderr().write_all(message.as_bytes());
                }
            });
        }
        Self { start: Instant::now(), _running: running }
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        WAITED_MILLISECONDS
            .fetch_add(self.start.elapsed().as_millis() as u64 + 1, Ordering::Relaxed);
    }
}
