//! Finds the loops that may wait for another thread to write memory.

use rustc_hash::FxHashSet;

use super::{Cfg, Dominators, Loops, defining_blocks, latches};
use crate::{
    Access, Atomic, Binary, Block, Comparison, Conversion, Function, Instruction, Op, Semantics,
    Space, Terminator, Value,
};

const MAX_ADDRESS_DEPTH: u32 = 6;

/// A loop whose end depends on memory that other threads write meanwhile.
pub struct SpinLoop {
    pub header: Block,
    pub latch: Block,
    /// The loads and atomics that decide when it ends.
    pub reads: Vec<Value>,
    /// The blocks whose branches do.
    pub exiting_branches: Vec<Block>,
    /// Every round passes a block barrier, so all other threads get their turn.
    pub has_barrier: bool,
}

pub fn spin_loops(function: &Function, cfg: &Cfg, loops: &Loops) -> Vec<SpinLoop> {
    let is_suspect =
        |op| matches!(op, Op::Fence { .. }) || is_racy_read(op) || is_uncached_load(op);
    if !function.contains(is_suspect) {
        return Vec::new();
    }
    let (dominators, defining_blocks) = (Dominators::of(cfg), defining_blocks(function));
    let examine = |header| {
        let latch = latches(cfg, header).next()?;
        let view = LoopView {
            function,
            cfg,
            loops,
            dominators: &dominators,
            defining_blocks: &defining_blocks,
            header,
            latch,
        };
        view.values().any(|value| is_suspect(function[value].op)).then(|| view.as_polling())?
    };
    loops.headers().filter_map(examine).collect()
}

fn is_racy_read(op: Op) -> bool {
    match op {
        Op::Load(access) => access.is_racy() && access.space != Space::Local,
        Op::Atomic(..) => true,
        _ => false,
    }
}

fn is_uncached_load(op: Op) -> bool {
    matches!(op, Op::Load(Access { semantics: Semantics::Uncached(_), .. }))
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

    /// Whether a value is the same in every round.
    fn is_fixed(&self, value: Value, depth: u32) -> bool {
        let instruction = &self.function[value];
        !self.is_inside(value)
            || instruction.op.is_pure()
                && depth > 0
                && instruction.args.iter().all(|&arg| self.is_fixed(arg, depth - 1))
    }

    /// A plain load of one address, which polls if it is uncached or there is a fence between its rounds.
    fn reloads(&self, value: Value) -> bool {
        let Instruction { op, args, .. } = &self.function[value];
        matches!(op, Op::Load(it) if it.space != Space::Local && !it.is_racy() && !op.is_pure())
            && self.is_fixed(args[0], MAX_ADDRESS_DEPTH)
    }

    fn runs_every_round(&self, value: Value) -> bool {
        self.dominators.dominates(self.defining_blocks[value.index()], self.latch)
    }

    fn as_polling(&self) -> Option<SpinLoop> {
        let (reads, exiting_branches) = self.exit_dependencies();
        let retries = self.ends_when_stable() || reads.iter().any(|&read| self.is_retry(read));
        if retries
            || reads
                .iter()
                .all(|&read| self.claims_work(read, &exiting_branches) || self.probes(read))
        {
            return None;
        }
        let is_barrier = |value: Value| matches!(self.function[value].op, Op::Barrier(_));
        let has_barrier =
            self.values().any(|value| is_barrier(value) && self.runs_every_round(value));
        Some(SpinLoop {
            header: self.header,
            latch: self.latch,
            reads,
            exiting_branches,
            has_barrier,
        })
    }

    /// The racy reads and the branches in the loop on which its exits depend.
    fn exit_dependencies(&self) -> (Vec<Value>, Vec<Block>) {
        let function = self.function;
        let has_fence = self.values().any(|value| matches!(function[value].op, Op::Fence { .. }));
        let mut slice = Slice::default();
        for (from, _) in self.loops.exits(self.cfg, self.header) {
            slice.add_branch(function, from);
            // The branches that decide whether a round gets as far as this exit.
            let mut block = from;
            while !self.dominators.dominates(block, self.latch) {
                block = self.add_branches_into(&mut slice, block);
            }
        }
        let mut reads = Vec::new();
        let mut through_memory = false;
        while let Some(value) = slice.pending.pop() {
            if !self.is_inside(value) || !slice.values.insert(value) {
                continue;
            }
            slice.pending.extend(&function[value].args);
            if (has_fence || is_uncached_load(function[value].op)) && self.reloads(value) {
                reads.push(value);
            }
            match function[value].op {
                op if is_racy_read(op) => reads.push(value),
                Op::Load(access)
                    if matches!(access.space, Space::Local | Space::Generic) && !through_memory =>
                {
                    // Unoptimised code keeps what it read in its frame.
                    through_memory = true;
                    slice.pending.extend(self.values().filter(|&v| is_racy_read(function[v].op)));
                }
                Op::Phi if !self.loops.is_header(self.defining_blocks[value.index()]) => {
                    self.add_branches_into(&mut slice, self.defining_blocks[value.index()]);
                }
                _ => {}
            }
        }
        (reads, slice.branches)
    }

    /// Adds the branches between a block and its dominator, and returns the dominator.
    fn add_branches_into(&self, slice: &mut Slice, block: Block) -> Block {
        let dominator = self.dominators.parent(block).unwrap_or(self.header);
        if slice.joins.insert(block) {
            let between = self.loops.position(dominator)..self.loops.position(block);
            self.loops.order()[between]
                .iter()
                .for_each(|&branch| slice.add_branch(self.function, branch));
        }
        dominator
    }

    fn without_casts(&self, mut value: Value) -> Value {
        while matches!(
            self.function[value].op,
            Op::Convert(Conversion::Bitcast | Conversion::Truncate | Conversion::ZeroExtend)
        ) {
            value = self.function[value].args[0];
        }
        value
    }

    /// Whether the loop is left once a round finds what the last one found.
    fn ends_when_stable(&self) -> bool {
        let (function, header) = (self.function, &self.function[self.header]);
        let back = header.phi_sources.iter().position(|&source| source == self.latch);
        let precedes = |last: Value, now: Value| {
            header.phis.contains(&last)
                && back.is_some_and(|back| self.without_casts(function[last].args[back]) == now)
        };
        self.loops.exits(self.cfg, self.header).any(|(from, to)| {
            let Terminator::Branch { condition, then, .. } = function[from].terminator else {
                return false;
            };
            let on_equal = if then == to { Comparison::Equal } else { Comparison::NotEqual };
            let side = |index: usize| self.without_casts(function[condition].args[index]);
            function[condition].op == Op::Compare(on_equal)
                && self.dominators.dominates(from, self.latch)
                && (precedes(side(0), side(1)) || precedes(side(1), side(0)))
        })
    }

    /// A compare-and-swap against the value last seen fails only when another thread succeeds.
    fn is_retry(&self, read: Value) -> bool {
        let function = self.function;
        let Op::Atomic(Atomic::CompareExchange, _) = function[read].op else { return false };
        let (address, expected) =
            (function[read].args[0], self.without_casts(function[read].args[2]));
        let is_fresh = |value: Value| {
            let reloaded =
                matches!(function[value].op, Op::Load(_)) && function[value].args[0] == address;
            value == read || reloaded && self.is_inside(value)
        };
        let carried = function[self.header].phis.contains(&expected).then(|| {
            let mut incoming =
                function[self.header].phi_sources.iter().zip(&function[expected].args);
            incoming
                .any(|(&source, &arg)| source == self.latch && is_fresh(self.without_casts(arg)))
        });
        self.runs_every_round(read)
            && carried.unwrap_or_else(|| is_fresh(expected))
            && self.ends_on_success(read)
    }

    /// Whether the loop is left as soon as this swap is made, whatever it found.
    fn ends_on_success(&self, swap: Value) -> bool {
        let function = self.function;
        let operands = [swap, function[swap].args[2]].map(|value| self.without_casts(value));
        self.loops.exits(self.cfg, self.header).any(|(from, _)| {
            let Terminator::Branch { condition, .. } = function[from].terminator else {
                return false;
            };
            let mut tests = vec![condition];
            if matches!(function[condition].op, Op::Binary(Binary::And | Binary::Or)) {
                tests.extend(&function[condition].args);
            }
            tests.into_iter().any(|test| {
                let compared = || function[test].args.iter().map(|&arg| self.without_casts(arg));
                matches!(function[test].op, Op::Compare(_))
                    && operands.iter().all(|o| compared().any(|c| c == *o))
            })
        })
    }

    /// Taking the next item from a counter, until it passes a bound, brings the end nearer.
    fn claims_work(&self, read: Value, exiting_branches: &[Block]) -> bool {
        let function = self.function;
        let Op::Atomic(Atomic::Add, _) = function[read].op else { return false };
        let address = function[read].args[0];
        let undoes = |other: Value| {
            other != read
                && function[other].op.access().is_some()
                && function[other].args[0] == address
        };
        let tests_equality = |&block: &Block| {
            let condition = function[block].terminator.args()[0];
            matches!(function[condition].op, Op::Compare(Comparison::Equal | Comparison::NotEqual))
                && function[condition].args.contains(&read)
        };
        function.as_constant(function[read].args[1]).is_some_and(|step| step != 0)
            && !self.values().any(undoes)
            && !exiting_branches.iter().any(tests_equality)
    }

    /// A swap that tries another address in each round looks for a free place, as in a hash table.
    fn probes(&self, read: Value) -> bool {
        let function = self.function;
        let mut pending = vec![function[read].args[0]];
        let mut seen = FxHashSet::default();
        matches!(function[read].op, Op::Atomic(Atomic::CompareExchange, _))
            && std::iter::from_fn(|| {
                let value = pending.pop()?;
                if self.is_inside(value) && function[value].op.is_pure() && seen.insert(value) {
                    pending.extend(&function[value].args);
                }
                Some(value)
            })
            .any(|value| self.changes_every_round(value))
    }

    fn changes_every_round(&self, value: Value) -> bool {
        let header = &self.function[self.header];
        header.phis.contains(&value)
            && header.phi_sources.iter().zip(&self.function[value].args).all(|(&source, &next)| {
                source != self.latch
                    || self.function[next].op.is_pure() && self.function[next].op != Op::Select
            })
    }
}

#[derive(Default)]
struct Slice {
    pending: Vec<Value>,
    values: FxHashSet<Value>,
    joins: FxHashSet<Block>,
    branches: Vec<Block>,
}

impl Slice {
    fn add_branch(&mut self, function: &Function, block: Block) {
        if let Some(&condition) = function[block].terminator.args().first() {
            self.pending.push(condition);
            self.branches.push(block);
        }
    }
}
