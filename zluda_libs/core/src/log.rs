//! Messages, which go through the driver so that `ZLUDA_LOG` governs them too.

use std::ffi::CString;
use std::io::Write;

use crate::driver::driver;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Error = 1,
    Warn,
    Info,
    Debug,
}

pub fn shows(level: Level) -> bool {
    driver().map_or(level <= Level::Warn, |driver| level as i32 <= (driver.services.log_level)())
}

/// The driver gives each warning and error only once.
pub fn say(level: Level, message: impl FnOnce() -> String) {
    if !shows(level) {
        return;
    }
    match driver() {
        Ok(driver) => {
            let message = CString::new(message()).unwrap_or_default();
            // SAFETY: the message is a C string.
            unsafe { (driver.services.log)(level as i32, message.as_ptr()) };
        }
        // A closed standard error is no reason to fail the call.
        Err(_) => _ = writeln!(std::io::stderr(), "zluda: error: {}", message()),
    }
}
