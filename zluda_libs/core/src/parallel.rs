//! The threads that host functions share their work among.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A pool of our own leaves the program's `RAYON_NUM_THREADS` to the program.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().ok()?.get();
    ThreadPoolBuilder::new().num_threads(cores).thread_name(|_| "zluda-library".into()).build().ok()
});

pub fn threads() -> usize {
    POOL.as_ref().map_or(1, ThreadPool::current_num_threads)
}

/// Runs each of so many tasks, and returns when all have ended.
pub fn for_each(count: usize, task: &(dyn Fn(usize) + Sync)) {
    match (count > 1).then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| (0..count).into_par_iter().for_each(task)),
        None => (0..count).for_each(task),
    }
}
