//! Finds data races between warps, by vector clocks.
//!
//! Every atomic or volatile access counts as both an acquire and a release. So a missing fence goes
//! unnoticed, but no correct kernel is accused.

use rustc_hash::FxHashMap;

use super::Stop;

/// For each warp, the last of its epochs that is known to have happened before.
#[derive(Clone, Default)]
pub(super) struct Clock(Vec<u32>);

impl Clock {
    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (mine, &theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = theirs.max(*mine);
        }
    }
}

pub(super) struct Touch {
    /// For shared memory, whose it is.
    pub(super) block: Option<usize>,
    pub(super) address: u64,
    pub(super) size: u32,
    pub(super) is_write: bool,
    pub(super) is_atomic: bool,
}

#[derive(Clone, Copy)]
struct Earlier {
    warp: usize,
    epoch: u32,
    is_write: bool,
    is_atomic: bool,
}

type Place = (Option<usize>, u64);

pub(super) struct Races {
    clocks: Vec<Clock>,
    released: FxHashMap<Place, Clock>,
    /// For each byte, the latest access of each kind by each warp.
    history: FxHashMap<Place, Vec<Earlier>>,
}

impl Races {
    pub(super) fn new(warps: usize) -> Self {
        let start = |warp| Clock((0..warps).map(|other| u32::from(other == warp)).collect());
        let clocks = (0..warps).map(start).collect();
        Self { clocks, released: FxHashMap::default(), history: FxHashMap::default() }
    }

    pub(super) fn release(&mut self, warp: usize, into: &mut Clock) {
        into.join(&self.clocks[warp]);
        self.clocks[warp].0[warp] += 1;
    }

    pub(super) fn acquire(&mut self, warp: usize, from: &Clock) {
        self.clocks[warp].join(from);
    }

    pub(super) fn record(&mut self, warp: usize, touch: Touch) -> Result<(), Stop> {
        let Touch { block, address, size, is_write, is_atomic } = touch;
        let word = (block, address & !7);
        if is_atomic && let Some(released) = self.released.get(&word) {
            self.clocks[warp].join(released);
        }
        let clock = &self.clocks[warp].0;
        for byte in address..address + u64::from(size) {
            let history = self.history.entry((block, byte)).or_default();
            let conflicts = |it: &&Earlier| {
                (it.is_write || is_write)
                    && !(it.is_atomic && is_atomic)
                    && it.epoch > clock[it.warp]
            };
            if let Some(other) = history.iter().find(conflicts) {
                return Err(Stop::Race(format!("warps {} and {warp} at {byte:#x}", other.warp)));
            }
            history
                .retain(|it| (it.warp, it.is_write, it.is_atomic) != (warp, is_write, is_atomic));
            history.push(Earlier { warp, epoch: clock[warp], is_write, is_atomic });
        }
        if is_atomic && is_write {
            let mut released = self.released.remove(&word).unwrap_or_default();
            self.release(warp, &mut released);
            self.released.insert(word, released);
        }
        Ok(())
    }
}
