//! Finds the code that lanes are sure to run together after they have met at a `bar.warp.sync`.
//!
//! Hardware that schedules lanes on their own need not reconverge them, even at that sync, so the
//! active lanes are no guide to who is there. In such code it is safe to wait for all who met.

use std::collections::BTreeSet;

use ptx_ir::analysis::{Cfg, Loops};
use ptx_ir::{Block, Function, Op, Value, Warp};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct Together {
    /// For each such instruction, the sync.
    pub(super) syncs: FxHashMap<Value, Value>,
    pub(super) detours: Vec<Detour>,
}

/// Code that only some lanes may run, between two blocks that all run.
pub(super) struct Detour {
    pub(super) sync: Value,
    pub(super) start: Block,
    pub(super) between: Vec<Block>,
    pub(super) end: Block,
}

/// A lane may stay here until another has gone further.
fn may_wait(op: Op) -> bool {
    matches!(op, Op::Warp(_) | Op::Barrier(_) | Op::Yield)
}

impl Together {
    pub(super) fn of(function: &Function, cfg: &Cfg, loops: &Loops) -> Self {
        let mut found = Self::default();
        let mut at_start = FxHashMap::default();
        for &block in loops.order() {
            let mut last = at_start.get(&block).copied();
            for &value in &function[block].body {
                if may_wait(function[value].op) {
                    last = (function[value].op == Op::Warp(Warp::Sync)).then_some(value);
                }
                found.syncs.extend(last.map(|sync| (value, sync)));
            }
            if let Some(sync) = last
                && let Some((between, end)) = join_after(function, cfg, loops, block)
            {
                at_start.insert(end, sync);
                found.detours.push(Detour { sync, start: block, between, end });
            }
        }
        found
    }
}

/// Follows all ways out of a block to where they join, unless a lane may wait, enter or leave before.
/// Also gives the blocks on the way.
fn join_after(
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    start: Block,
) -> Option<(Vec<Block>, Block)> {
    let own_loop = loops.around(start).next();
    let mut seen = FxHashSet::from_iter([start]);
    let mut between = Vec::new();
    let mut pending = BTreeSet::new();
    let mut block = start;
    loop {
        cfg.successors(block).first()?;
        for &next in cfg.successors(block) {
            if loops.position(next) <= loops.position(start) {
                return None;
            }
            pending.extend((!seen.contains(&next)).then(|| loops.position(next)));
        }
        block = loops.order()[pending.pop_first()?];
        let is_entry = |from: &Block| loops.position(*from) < loops.position(block);
        if cfg.predecessors(block).iter().any(|from| is_entry(from) && !seen.contains(from)) {
            return None;
        }
        if pending.is_empty() && loops.around(block).next() == own_loop {
            return Some((between, block));
        }
        if function[block].body.iter().any(|&it| may_wait(function[it].op)) {
            return None;
        }
        seen.insert(block);
        between.push(block);
    }
}
