//! The driver's side: a pool of helpers, with one for each build that is under way.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::command::command;
use super::messages::{Greeting, Request, receive, send};
use crate::code::job::{Job, Outcome};
use crate::device::{Device, PerDevice};
use crate::lifetime::builds;
use crate::os::child::Child;
use crate::settings::SETTINGS;

const MOST_HELPERS: usize = 8;
/// How often a wait looks whether it should give up.
const PERIOD: Duration = Duration::from_millis(20);
const START_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    returned: Condvar,
    /// A helper could not start, so no other is tried.
    is_unusable: AtomicBool,
}

#[derive(Default)]
struct State {
    idle: Vec<Child>,
    lent: usize,
}

static POOLS: PerDevice<Pool> = PerDevice::new();

/// A place in the pool.
pub struct Helper {
    device: &'static Device,
    child: Option<Child>,
    /// It has answered the greeting.
    is_ready: bool,
}

impl Helper {
    pub fn take(device: &'static Device) -> Option<Self> {
        let pool = POOLS.of(device);
        if !device.profile.has_final_binaries || pool.is_unusable.load(Relaxed) {
            return None;
        }
        command()?;
        let most = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_HELPERS);
        let mut state = pool.state.lock();
        pool.returned.wait_while(&mut state, |state| state.lent >= most);
        state.lent += 1;
        let child = state.idle.pop();
        drop(state);
        Some(Self { device, is_ready: child.is_some(), child: child.or_else(|| start(device)) })
    }

    pub fn build(mut self, Job { is_spirv, code, options }: Job) -> Outcome {
        let request = Request { is_spirv, code: code.into(), options: options.into() };
        // One that has served before may have left for want of work, or been damaged by an earlier build.
        let mut may_be_stale = self.is_ready;
        loop {
            let Some(mut child) = self.ready_child() else { return self.do_without() };
            let channel = &mut Channel::new(&child, SETTINGS.build_timeout);
            let error = match send(channel, &request).and_then(|()| receive(channel)) {
                Ok(outcome) => {
                    (self.child, self.is_ready) = (Some(child), true);
                    return outcome;
                }
                Err(error) => error,
            };
            let ending = child.end();
            if builds::are_stopped() {
                return Outcome::TooLate;
            }
            if error.kind() == ErrorKind::TimedOut {
                let seconds = SETTINGS.build_timeout.as_secs();
                return Outcome::Died(format!(
                    "had not finished after {seconds} s (ZLUDA_BUILD_TIMEOUT)"
                ));
            }
            if !std::mem::take(&mut may_be_stale) {
                let words = child.last_words();
                let saying = if words.is_empty() { "" } else { ", after saying:\n" };
                return Outcome::Died(format!("{ending}{saying}{words}"));
            }
            self.child = start(self.device);
        }
    }

    fn ready_child(&mut self) -> Option<Child> {
        let mut child = self.child.take()?;
        if std::mem::take(&mut self.is_ready)
            || receive(&mut Channel::new(&child, START_TIMEOUT)).unwrap_or(false)
        {
            return Some(child);
        }
        log::info!("the helper for builds {}. {}", child.end(), child.last_words());
        None
    }

    fn do_without(&self) -> Outcome {
        if builds::are_stopped() {
            return Outcome::TooLate;
        }
        log::info!("building kernels in the program's own process");
        POOLS.of(self.device).is_unusable.store(true, Relaxed);
        Outcome::NoHelper
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let pool = POOLS.of(self.device);
        let child = self.child.take().filter(|_| self.is_ready);
        let mut state = pool.state.lock();
        state.lent -= 1;
        state.idle.extend(child);
        pool.returned.notify_one();
    }
}

fn start(device: &Device) -> Option<Child> {
    let command = command()?;
    let start = || {
        let mut environment = command.environment.clone();
        // Intel's compiler takes doubles in OpenCL C only if its driver claims to have them.
        if device.profile.target.features.doubles == ptx::Doubles::Emulated {
            environment.push(c"OverrideDefaultFP64Settings=1".into());
        }
        let child = Child::start(command.arguments.clone(), environment)?;
        child.socket.set_read_timeout(Some(PERIOD))?;
        child.socket.set_write_timeout(Some(PERIOD))?;
        send(
            &mut Channel::new(&child, START_TIMEOUT),
            &Greeting::of(&device.opencl, &device.properties),
        )?;
        io::Result::Ok(child)
    };
    start().inspect_err(|error| log::info!("cannot start the helper for builds: {error}")).ok()
}

/// A helper's socket, which gives up after a time or when the process exits.
struct Channel<'a> {
    child: &'a Child,
    start: Instant,
    timeout: Duration,
}

impl<'a> Channel<'a> {
    fn new(child: &'a Child, timeout: Duration) -> Self {
        Self { child, start: Instant::now(), timeout }
    }

    fn patiently(&self, mut attempt: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
        loop {
            match attempt() {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                outcome => return outcome,
            }
            if builds::are_stopped() || self.start.elapsed() > self.timeout {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }
}

impl Read for Channel<'_> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.patiently(|| (&self.child.socket).read(room))
    }
}

impl Write for Channel<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|| self.child.send(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
