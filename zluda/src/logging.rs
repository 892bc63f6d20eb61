//! Messages on standard error, chosen by `ZLUDA_LOG`.

pub mod journal;

use std::collections::BTreeSet;
use std::ffi::CString;
use std::io::Write;
use std::sync::{Once, OnceLock};

use ext::cuda::*;
use ext::tables::Listener;
use log::{Level, LevelFilter, Metadata, Record};
use parking_lot::Mutex;

/// Set when a listener raises the crate's own level above it.
static SHOWN: OnceLock<LevelFilter> = OnceLock::new();
static LISTENER: OnceLock<Listener> = OnceLock::new();

/// Whether the user wants messages of this level.
pub fn shows(level: Level) -> bool {
    level <= SHOWN.get().copied().unwrap_or_else(log::max_level)
}

/// Passes warnings and errors to a tool as well. False if one listens already.
pub fn listen(listener: Listener) -> bool {
    log::set_max_level(*SHOWN.get_or_init(log::max_level).max(&LevelFilter::Warn));
    LISTENER.set(listener).is_ok()
}

/// Whether a message has not been shown yet.
fn is_new(message: &str) -> bool {
    const MOST_REMEMBERED: usize = 10_000;
    static SEEN: Mutex<BTreeSet<[u8; 32]>> = Mutex::new(BTreeSet::new());
    let mut seen = SEEN.lock();
    if seen.len() == MOST_REMEMBERED {
        seen.clear();
    }
    seen.insert(blake3::hash(message.as_bytes()).into())
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        if let Some(listener) = LISTENER.get().filter(|_| record.level() <= Level::Warn) {
            let message = CString::new(record.args().to_string().replace('\0', " "));
            // SAFETY: the listener takes a C string.
            unsafe { listener(message.unwrap_or_default().as_ptr()) };
        }
        if !shows(record.level()) {
            return;
        }
        let level = record.level().as_str().to_lowercase();
        let message = record.args().to_string();
        match record.level() {
            Level::Error => journal::record(CU_LOG_LEVEL_ERROR, &message),
            Level::Warn => journal::record(CU_LOG_LEVEL_WARNING, &message),
            _ => {}
        }
        if record.level() <= Level::Warn && !is_new(&message) {
            return;
        }
        let line = format!("zluda: {level}: {message}\n");
        // A closed standard error is no reason to fail the call.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    fn flush(&self) {}
}

pub fn start() {
    static START: Once = Once::new();
    START.call_once(|| {
        // Nobody else sets a logger in this library's copy of the crate.
        let _ = log::set_logger(&Logger);
        log::set_max_level(LevelFilter::Warn);
        let expected = "off, error, warn, info, debug or trace";
        if let Some(level) = crate::settings::read("ZLUDA_LOG", expected, |text| text.parse().ok())
        {
            log::set_max_level(level);
        }
        std::panic::set_hook(Box::new(|panic| log::error!("internal fault: {panic}")));
    });
}

/// Notes how a call from the program ended.
pub fn call_ended(symbol: &str, code: CUresult) {
    let message = || format!("{symbol} returned {}", code.name().unwrap_or_default());
    let level = if code == CUDA_SUCCESS { Level::Trace } else { Level::Debug };
    log::log!(level, "{}", message());
    // After `fork` the journal's lock may have no owner. The runtime's private calls fail routinely.
    let is_routine = matches!(
        code,
        CUDA_SUCCESS | CUDA_ERROR_NOT_READY | CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED
    );
    if !is_routine && symbol.starts_with("cu") {
        journal::record(CU_LOG_LEVEL_ERROR, &message());
        journal::announce();
    }
}
