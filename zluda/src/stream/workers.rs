//! The threads that work off streams' backlogs.
//!
//! They are reused, because Intel's CPU runtime keeps some memory for every thread it has seen.

use std::sync::mpsc::{Sender, channel};

use ext::cuda::*;
use parking_lot::Mutex;

use crate::Result;

const MOST_IDLE: usize = 64;
/// Host functions expect the stack of an ordinary thread.
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

static IDLE: Mutex<Vec<Sender<Job>>> = Mutex::new(Vec::new());

/// Starts a job at once, since any other may be waiting for it.
pub fn start(job: impl FnOnce() + Send + 'static) -> Result {
    let idle = IDLE.lock().pop();
    idle.map_or_else(spawn_worker, Ok)?.send(Box::new(job)).map_err(|_| CUDA_ERROR_OPERATING_SYSTEM)
}

fn spawn_worker() -> Result<Sender<Job>> {
    let (worker, jobs) = channel::<Job>();
    let own = worker.clone();
    let serve = move || {
        for job in jobs {
            job();
            let mut idle = IDLE.lock();
            if idle.len() == MOST_IDLE {
                return;
            }
            idle.push(own.clone());
        }
    };
    let thread = std::thread::Builder::new().name("zluda stream".into()).stack_size(STACK_BYTES);
    thread.spawn(serve).map(|_| worker).map_err(|_| CUDA_ERROR_OPERATING_SYSTEM)
}
