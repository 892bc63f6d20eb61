//! A queue of batches. Each queue has a thread, so all of them make progress.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::Outcome;
use crate::clock;
use crate::command::Streamer;
use crate::memory::{AddressSpace, Memory, Use};
use crate::settings::SETTINGS;
use crate::stop::{self, Result, Stop, Watch, fault};

const FAULT_STATUS: i32 = 99;

pub(super) struct Job {
    pub batch: u64,
    pub space: Arc<AddressSpace>,
    /// GPU addresses, and the values to write there afterwards.
    pub fences: Vec<(u64, u64)>,
    /// These objects are busy until the job is dropped.
    pub _uses: Vec<Use>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// With `xe`, a queue belongs to an address space.
    pub space: Option<Arc<AddressSpace>>,
    status: Arc<Status>,
    /// Intel's driver makes many queues that it never uses, so the thread starts with a job.
    jobs: OnceLock<Sender<Job>>,
}

#[derive(Default)]
struct Status {
    cancelled: AtomicBool,
    banned: AtomicBool,
}

impl Queue {
    pub fn in_space(space: Arc<AddressSpace>) -> Self {
        Self { space: Some(space), ..Self::default() }
    }

    pub fn is_banned(&self) -> bool {
        self.status.banned.load(Ordering::Acquire)
    }

    pub fn cancel(&self) {
        self.status.cancelled.store(true, Ordering::Release);
    }

    /// Says whether the queue took the job, which a banned one does not.
    pub fn submit(&self, job: Job) -> bool {
        let jobs = self.jobs.get_or_init(|| {
            let (sender, receiver) = mpsc::channel();
            let status = self.status.clone();
            std::thread::spawn(move || serve(&receiver, &status));
            sender
        });
        !self.is_banned() && jobs.send(job).is_ok()
    }
}

fn serve(jobs: &Receiver<Job>, status: &Status) {
    let mut streamer = Streamer::new();
    for job in jobs {
        let outcome = catch_unwind(AssertUnwindSafe(|| run(&job, &mut streamer, status)));
        match outcome.unwrap_or_else(|_| fault!("the emulator itself failed")) {
            Ok(()) => continue,
            Err(_) if status.cancelled.load(Ordering::Acquire) => {}
            Err(Stop::Fault(message)) => {
                eprintln!("xe_emulator: {message}");
                if !SETTINGS.ban {
                    stop::exit(FAULT_STATUS);
                }
            }
            Err(Stop::Timeout | Stop::Cancelled) => {}
        }
        return status.banned.store(true, Ordering::Release);
    }
}

fn run(job: &Job, streamer: &mut Streamer, status: &Status) -> Result<()> {
    let mut memory = Memory::new(job.space.clone());
    streamer.run(job.batch, &mut memory, &mut Watch::new(&status.cancelled, SETTINGS.watchdog))?;
    job.fences.iter().try_for_each(|&(address, value)| memory.write(address, 8, value))
}

/// Polls until `is_done` holds or fails. A negative timeout never ends.
pub(super) fn wait_until(timeout_ns: i64, is_done: impl Fn() -> Outcome<bool>) -> Outcome {
    let timeout = u64::try_from(timeout_ns).map_or(Duration::MAX, Duration::from_nanos);
    let began = Instant::now();
    while !is_done()? {
        if began.elapsed() >= timeout {
            return Err(libc::ETIME);
        }
        clock::pause(began.elapsed());
    }
    Ok(())
}
