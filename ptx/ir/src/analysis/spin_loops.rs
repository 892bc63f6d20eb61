//! Finds the loops that may wait for another thread to write memory.
//!
//! A loop is left out only if it provably does not wait. Whether one really does shows as it runs.

use rustc_hash::FxHashSet;

use super::{Cfg, Dominators, Loops, defining_blocks, latches};
use crate::{
    Atomic, Barrier, Block, Comparison, Conversion, Function, Op, Semantics, Space, Terminator,
    Value,
};

const MAX_ADDRESS_DEPTH: u32 = 6;

/// A loop whose end may depend on memory that other threads write meanwhile.
pub struct SpinLoop {
    pub header: Block,
    pub latch: Block,
    /// One of the loads or atomics that it may depend on.
    pub read: Value,
    /// Every iteration waits at a barrier, where all other threads of the block get their turn.
    pub has_barrier: bool,
}

pub fn spin_loops(function: &Function, cfg: &Cfg, loops: &Loops) -> Vec<SpinLoop> {
    let is_suspect =
        |op: Op| matches!(op, Op::Fence { .. }) || op.access().is_some_and(|it| it.is_volatile());
    if !function.contains(is_suspect) {
        return Vec::new();
    }
    let (dominators, defining_blocks) = (&Dominators::of(cfg), &defining_blocks(function));
    let examine = |header| {
        let latch = latches(cfg, header).next()?;
        let view = LoopView { function, cfg, loops, dominators, defining_blocks, header, latch };
        if view.is_lock_free_retry() {
            return None;
        }
        let read = view.racy_dependency()?;
        let waits =
            |value: Value| matches!(function[value].op, Op::Barrier(it) if it != Barrier::Arrive);
        let has_barrier =
            view.values().any(|it| waits(it) && view.runs_each_time(defining_blocks[it.index()]));
        Some(SpinLoop { header, latch, read, has_barrier })
    };
    loops.headers().filter_map(examine).collect()
}

struct LoopView<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    dominators: &'a Dominators,
    defining_blocks: &'a [Block],
    header: Block,
    latch: Block,
}

impl LoopView<'_> {
    fn values(&self) -> impl Iterator<Item = Value> + '_ {
        let blocks = self.loops.blocks(self.header).iter();
        blocks.flat_map(|&block| self.function[block].body.iter().copied())
    }

    fn is_inside(&self, value: Value) -> bool {
        self.loops.contains(self.header, self.defining_blocks[value.index()])
    }

    fn runs_each_time(&self, block: Block) -> bool {
        self.dominators.dominates(block, self.latch)
    }

    fn is_invariant(&self, value: Value, depth: u32) -> bool {
        let instruction = &self.function[value];
        !self.is_inside(value)
            || instruction.op.is_pure()
                && depth > 0
                && instruction.args.iter().all(|&arg| self.is_invariant(arg, depth - 1))
    }

    /// A plain load is racy behind a fence. One with a cache operator is if its address stays.
    fn is_racy_read(&self, value: Value, has_fence: bool) -> bool {
        let instruction = &self.function[value];
        match instruction.op {
            Op::Atomic(..) => true,
            Op::Load(access) if access.space == Space::Local || instruction.op.is_pure() => false,
            Op::Load(access) if has_fence || access.is_racy() => true,
            Op::Load(access) => {
                matches!(access.semantics, Semantics::Uncached(_))
                    && self.is_invariant(instruction.args[0], MAX_ADDRESS_DEPTH)
            }
            _ => false,
        }
    }

    /// A racy read in the backward slice of the loop's exits.
    fn racy_dependency(&self) -> Option<Value> {
        let function = self.function;
        let has_fence = self.values().any(|value| matches!(function[value].op, Op::Fence { .. }));
        let racy: Vec<Value> =
            self.values().filter(|&it| self.is_racy_read(it, has_fence)).collect();
        let first = *racy.first()?;
        let mut slice = Slice::default();
        let mut exits = self.loops.exits(self.cfg, self.header).peekable();
        if exits.peek().is_none() {
            return Some(first);
        }
        for (from, _) in exits {
            slice.pending.extend(function[from].terminator.args());
            self.add_control(&mut slice, from);
        }
        let mut has_passed_memory = false;
        while let Some(value) = slice.pending.pop() {
            if !self.is_inside(value) || !slice.values.insert(value) {
                continue;
            }
            if self.is_racy_read(value, has_fence) {
                return Some(value);
            }
            slice.pending.extend(&function[value].args);
            let block = self.defining_blocks[value.index()];
            match function[value].op {
                // Any store may have put a racy value there.
                op @ Op::Load(_)
                    if !op.is_pure() && !std::mem::replace(&mut has_passed_memory, true) =>
                {
                    for store in self.values().filter(|&it| matches!(function[it].op, Op::Store(_)))
                    {
                        slice.pending.extend(&function[store].args);
                        self.add_control(&mut slice, self.defining_blocks[store.index()]);
                    }
                }
                Op::Phi if block != self.header => self.add_branches_into(&mut slice, block),
                Op::Warp(_) => self.add_control(&mut slice, block),
                _ => {}
            }
            // When an inner loop ends decides what its values are.
            for inner in self.loops.around(block).take_while(|&it| it != self.header) {
                if slice.inner_loops.insert(inner) {
                    slice.add_branches(function, self.loops.blocks(inner));
                }
            }
        }
        None
    }

    /// Adds the branches that decide whether an iteration reaches a block.
    fn add_control(&self, slice: &mut Slice, block: Block) {
        for block in self.dominators.chain(block).take_while(|&it| !self.runs_each_time(it)) {
            self.add_branches_into(slice, block);
        }
    }

    /// Adds the branches between a block and its immediate dominator.
    fn add_branches_into(&self, slice: &mut Slice, block: Block) {
        let dominator = self.dominators.parent(block).unwrap_or(self.header);
        if slice.joins.insert(block) {
            let between = self.loops.position(dominator)..self.loops.position(block);
            slice.add_branches(self.function, &self.loops.order()[between]);
        }
    }

    /// Whether the loop ends once a compare-and-swap finds what the previous one found. It then
    /// repeats only when another thread has written, so it never waits for one.
    fn is_lock_free_retry(&self) -> bool {
        let (function, header) = (self.function, &self.function[self.header]);
        let bits = |value: Value| match function[value].op {
            Op::Convert(Conversion::Bitcast) => function[value].args[0],
            _ => value,
        };
        let Some(back) = header.phi_sources.iter().position(|&source| source == self.latch) else {
            return false;
        };
        let is_retry = |swap: Value, seen: Value| {
            matches!(function[swap].op, Op::Atomic(Atomic::CompareExchange, _))
                && bits(function[swap].args[2]) == seen
                && self.is_invariant(function[swap].args[0], MAX_ADDRESS_DEPTH)
                && header.phis.contains(&seen)
                && bits(function[seen].args[back]) == swap
        };
        self.loops.exits(self.cfg, self.header).any(|(from, to)| {
            let Terminator::Branch { condition, then, .. } = function[from].terminator else {
                return false;
            };
            let on_success = if then == to { Comparison::Equal } else { Comparison::NotEqual };
            let side = |index: usize| bits(function[condition].args[index]);
            function[condition].op == Op::Compare(on_success)
                && self.runs_each_time(from)
                && (is_retry(side(0), side(1)) || is_retry(side(1), side(0)))
        })
    }
}

#[derive(Default)]
struct Slice {
    pending: Vec<Value>,
    values: FxHashSet<Value>,
    joins: FxHashSet<Block>,
    inner_loops: FxHashSet<Block>,
}

impl Slice {
    fn add_branches(&mut self, function: &Function, blocks: &[Block]) {
        self.pending.extend(blocks.iter().flat_map(|&block| function[block].terminator.args()));
    }
}
