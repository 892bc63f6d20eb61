//! Why a batch ends early.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The batch did something that the hardware forbids, or that the emulator lacks.
    Fault(String),
    /// The batch ran for longer than the watchdog allows.
    Timeout,
    /// The batch's queue was destroyed.
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Stop>;

/// Returns a [`Stop::Fault`] with a formatted message.
macro_rules! fault {
    ($($message:tt)*) => {
        return Err($crate::stop::Stop::Fault(format!($($message)*)))
    };
}
pub(crate) use fault;

impl Stop {
    /// Adds to a fault's message where it happened.
    pub fn at(self, place: std::fmt::Arguments) -> Self {
        match self {
            Self::Fault(message) => Self::Fault(format!("{message}, {place}")),
            other => other,
        }
    }
}

/// What can end a running batch from outside.
pub struct Watch<'a> {
    cancelled: &'a AtomicBool,
    limit: Option<Duration>,
    since: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(cancelled: &'a AtomicBool, limit: Option<Duration>) -> Self {
        Self { cancelled, limit, since: Instant::now() }
    }

    /// Starts the watchdog's time again, at a point where the engine could run other work.
    pub fn restart(&mut self) {
        self.since = Instant::now();
    }

    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Acquire) {
            return Err(Stop::Cancelled);
        }
        match self.limit {
            Some(limit) if self.since.elapsed() > limit => Err(Stop::Timeout),
            _ => Ok(()),
        }
    }
}

/// Ends the process at once. Exit handlers would wait for the GPU, so they do not run.
pub fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
