//! The driver's side of `ZLUDA_CHECK`: what kernels may access, and what they did wrong.
//!
//! They may access the program's allocations and the driver's own blocks.

mod report;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use report::report;

use crate::code::JitKernel;
use crate::device::quarantine::{self, Range};
use crate::memory;

/// By the number that a launch is given.
static KERNELS: Mutex<BTreeMap<u64, Weak<JitKernel>>> = Mutex::new(BTreeMap::new());

/// The table of `Value::Ranges`.
pub fn table() -> Vec<u8> {
    let mut ranges = memory::ranges();
    ranges.extend(quarantine::own_ranges());
    ranges.push([0, 0]);
    ranges.sort_unstable();
    let words = [ranges.len() as u64].into_iter().chain(ranges.into_flattened());
    words.flat_map(u64::to_le_bytes).collect()
}

/// The range of the allocation that a pointer is in, for `Value::Start` and `Value::Length`.
pub fn range_around(pointer: u64) -> Range {
    memory::find(pointer).map_or([0, 0], |it| [it.address, it.size as u64])
}

/// `Value::Kernel`
pub fn number_of(code: &Arc<JitKernel>) -> u64 {
    let number = Arc::as_ptr(code) as u64;
    KERNELS.lock().entry(number).or_insert_with(|| Arc::downgrade(code));
    number
}
