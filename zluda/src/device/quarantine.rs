//! How memory is handed out under `ZLUDA_CHECK`. Each buffer has a gap after it, and a freed one is
//! held back, so that a bad address does not land in another.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::settings::SETTINGS;

const GAP_BYTES: usize = 512;
const HELD_BYTES: usize = 256 << 20;
const REMEMBERED_FREES: usize = 4096;

/// A start and a length.
pub type Range = [u64; 2];

type Release = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    /// The lengths of the buffers that are not the program's.
    own_buffers: BTreeMap<u64, u64>,
    /// Both lists have the oldest first.
    freed: VecDeque<Range>,
    held: VecDeque<(usize, Release)>,
    held_bytes: usize,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

/// The room that a buffer of this size takes.
pub fn with_gap(size: usize) -> usize {
    if SETTINGS.check { size.saturating_add(GAP_BYTES) } else { size }
}

pub fn buffer_made(address: u64, size: usize) {
    if SETTINGS.check {
        STATE.lock().own_buffers.insert(address, size as u64);
    }
}

/// From now on, only the allocations that lie in the buffer may be accessed.
pub fn buffer_given_to_program(address: u64) {
    if SETTINGS.check {
        STATE.lock().own_buffers.remove(&address);
    }
}

/// Calls `release` now, or later if the buffer was the program's.
pub fn buffer_dropped(address: u64, size: usize, release: impl FnOnce() + Send + 'static) {
    if !SETTINGS.check || STATE.lock().own_buffers.remove(&address).is_some() {
        return release();
    }
    let (mut state, mut due) = (STATE.lock(), Vec::new());
    // The newest stays, however large.
    while state.held_bytes + size > HELD_BYTES
        && let Some((size, release)) = state.held.pop_front()
    {
        state.held_bytes -= size;
        due.push(release);
    }
    state.held_bytes += size;
    state.held.push_back((size, Box::new(release)));
    drop(state);
    due.into_iter().for_each(|release| release());
}

pub fn allocation_freed(address: u64, size: usize) {
    if SETTINGS.check {
        let freed = &mut STATE.lock().freed;
        freed.drain(..freed.len().saturating_sub(REMEMBERED_FREES));
        freed.push_back([address, size as u64]);
    }
}

pub fn own_ranges() -> Vec<Range> {
    STATE.lock().own_buffers.iter().map(|(&start, &length)| [start, length]).collect()
}

/// The allocations that were freed last, the newest first.
pub fn freed_ranges() -> Vec<Range> {
    STATE.lock().freed.iter().rev().copied().collect()
}
