//! The CUDA driver API on OpenCL.
//!
//! `api` turns C arguments into checked values, the other modules own the behaviour, and `opencl`
//! is the only caller of OpenCL. `docs/contributing/architecture.md` gives the order in which modules
//! may import each other, and the order of the locks.

// `invalid_value` logs its caller, which it cannot tell when it is passed by name.
#![allow(clippy::redundant_closure)]

mod api;
mod code;
mod context;
mod device;
mod graph;
mod handles;
mod lifetime;
mod logging;
mod memory;
mod module;
mod opencl;
mod operation;
mod os;
mod pool;
mod refusal;
mod services;
mod settings;
mod stream;
mod texture;

use ext::cuda::CUresult;

use refusal::{invalid_value, require};

type Result<T = (), E = CUresult> = std::result::Result<T, E>;

/// A number that no other object of this process has.
fn unique_id() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering};
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
