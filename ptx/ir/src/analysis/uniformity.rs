//! Which threads are sure to compute the same value.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Cfg, Divergence, DivergencePropagator, Loops, defining_blocks};
use crate::{
    Barrier, Binary, Block, BlockShape, Comparison, Conversion, Function, Op, Semantics, Space,
    Thread, Value, Warp,
};

/// The threads that agree on a value, as far as they compute it together. Up to [`Agreement::WARP`],
/// level `n` stands for aligned groups of `2^n` lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Agreement(pub u32);

impl Agreement {
    pub const THREAD: Self = Self(0);
    pub const WARP: Self = Self(5);
    /// The whole block, unless other blocks write what it reads.
    pub const BLOCK_WITHOUT_RACES: Self = Self(6);
    pub const BLOCK: Self = Self(7);
}

#[derive(Clone, Copy, PartialEq)]
struct Facts {
    level: Agreement,
    /// Within aligned groups of `2^lane_bits` lanes the value counts up from a multiple of that.
    lane_bits: u32,
    /// At least this many low bits are 0.
    zeros: u32,
}

impl Facts {
    const BEST: Self = Self { level: Agreement::BLOCK, lane_bits: 5, zeros: 64 };

    fn at(level: Agreement) -> Self {
        Self { level, lane_bits: 0, zeros: 0 }
    }

    fn meet(self, other: Self) -> Self {
        Self {
            level: self.level.min(other.level),
            lane_bits: self.lane_bits.min(other.lane_bits),
            zeros: self.zeros.min(other.zeros),
        }
    }

    /// The facts about a value that differs between groups of threads at this level anyway.
    fn limited_to(self, level: Agreement) -> Self {
        self.meet(Self { level, lane_bits: level.0, zeros: 64 })
    }

    /// The groups within which adding `step` to this value, or comparing with it, carries nothing
    /// into or out of the lane bits.
    fn aligned_with(self, step: Self) -> u32 {
        self.lane_bits.min(step.zeros).min(step.level.0)
    }
}

pub struct Uniformity<'a> {
    function: &'a Function,
    loops: &'a Loops,
    shape: BlockShape,
    defining_blocks: Vec<Block>,
    facts: Vec<Facts>,
    /// For each block, the threads that are sure to enter it by the same edge.
    entries: Vec<Agreement>,
    /// For each loop, the threads that are sure to leave it in the same round.
    departures: Vec<Agreement>,
    divergences: FxHashMap<Block, Divergence>,
}

impl<'a> Uniformity<'a> {
    /// Analyses the `relevant` blocks, which include all that lead to one. Gives nothing if that
    /// would take too long.
    pub fn of(
        function: &'a Function,
        cfg: &Cfg,
        loops: &'a Loops,
        propagator: &DivergencePropagator,
        relevant: &[bool],
        shape: BlockShape,
    ) -> Option<Self> {
        let start = |op| match op {
            Op::Constant(bits) => {
                Facts { zeros: bits.trailing_zeros(), ..Facts::at(Agreement::BLOCK) }
            }
            _ => Facts::BEST,
        };
        let mut this = Self {
            function,
            loops,
            shape,
            defining_blocks: defining_blocks(function),
            facts: function.instructions.iter().map(|instruction| start(instruction.op)).collect(),
            entries: vec![Agreement::BLOCK; cfg.size()],
            departures: vec![Agreement::BLOCK; cfg.size()],
            divergences: FxHashMap::default(),
        };
        const MAX_SWEEPS: usize = 100;
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            for &block in loops.order().iter().filter(|block| relevant[block.index()]) {
                changed |= this.update_values(block);
                changed |= this.update_branch(block, propagator, relevant)?;
            }
            if !changed {
                return Some(this);
            }
        }
        None
    }

    /// The threads that agree on a value that they use in a block.
    pub fn level(&self, value: Value, block: Block) -> Agreement {
        let level = self.facts_in(value, block).level;
        let one_warp = self.shape.threads().is_some_and(|threads| threads <= 32);
        if one_warp && level == Agreement::WARP { Agreement::BLOCK_WITHOUT_RACES } else { level }
    }

    /// The threads that leave a block by the same edge.
    pub fn branch_level(&self, block: Block) -> Agreement {
        let condition = self.function[block].terminator.args().first();
        condition.map_or(Agreement::BLOCK, |&condition| self.level(condition, block))
    }

    /// What follows from a relevant branch on which the block may disagree.
    pub fn divergence(&self, branch: Block) -> Option<&Divergence> {
        self.divergences.get(&branch)
    }

    /// The number of low bits that are known to be 0.
    pub fn zeros(&self, value: Value) -> u32 {
        self.facts[value.index()].zeros
    }

    fn facts_in(&self, value: Value, block: Block) -> Facts {
        let left = self
            .loops
            .around(self.defining_blocks[value.index()])
            .take_while(|&l| !self.loops.contains(l, block));
        left.fold(self.facts[value.index()], |facts, l| {
            facts.limited_to(self.departures[l.index()])
        })
    }

    fn update_values(&mut self, block: Block) -> bool {
        let mut changed = false;
        for &value in self.function[block].phis.iter().chain(&self.function[block].body) {
            let old = self.facts[value.index()];
            self.facts[value.index()] = old.meet(self.transfer(value, block));
            changed |= self.facts[value.index()] != old;
        }
        changed
    }

    fn update_branch(
        &mut self,
        block: Block,
        propagator: &DivergencePropagator,
        relevant: &[bool],
    ) -> Option<bool> {
        let level = self.branch_level(block);
        if level == Agreement::BLOCK {
            return Some(false);
        }
        let divergence = match self.divergences.entry(block) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(propagator.trace(block, relevant)?),
        };
        let mut changed = false;
        for (levels, blocks) in
            [(&mut self.entries, &divergence.joins), (&mut self.departures, &divergence.loops)]
        {
            for block in blocks {
                changed |= level < levels[block.index()];
                levels[block.index()] = level.min(levels[block.index()]);
            }
        }
        Some(changed)
    }

    fn transfer(&self, value: Value, block: Block) -> Facts {
        let instruction = &self.function[value];
        let arg = |index: usize| self.facts_in(instruction.args[index], block);
        let all = (0..instruction.args.len()).map(arg).fold(Facts::BEST, Facts::meet);
        let constant = || self.function.as_constant(instruction.args[1]);
        match instruction.op {
            Op::Phi => all.limited_to(self.entries[block.index()]),
            Op::Select => arg(1).meet(arg(2)).limited_to(arg(0).level),
            Op::Convert(Conversion::Truncate | Conversion::ZeroExtend | Conversion::SignExtend) => {
                all
            }
            Op::Binary(op) => binary(op, arg(0), arg(1), constant()),
            Op::Compare(comparison) => {
                let constants =
                    [0, 1].map(|side| self.function.as_constant(instruction.args[side]));
                Facts::at(all.level.max(compare(comparison, [arg(0), arg(1)], constants)))
            }
            Op::Thread(query) => self.thread(query),
            Op::Load(access) => Facts::at(all.level.min(match (access.space, access.semantics) {
                (Space::Parameter, _) | (Space::Global, Semantics::ReadOnly) => Agreement::BLOCK,
                (Space::Shared, Semantics::Weak) => Agreement::BLOCK,
                (Space::Global, Semantics::Weak) => Agreement::BLOCK_WITHOUT_RACES,
                _ => Agreement::THREAD,
            })),
            Op::Warp(Warp::ActiveMask) => Facts::at(Agreement::WARP),
            Op::Warp(Warp::Shuffle) => {
                Facts::at(arg(1).level.max(arg(2).level).min(Agreement::WARP))
            }
            Op::Warp(Warp::Ballot | Warp::Reduce(_)) => {
                Facts::at(arg(0).level.min(Agreement::WARP))
            }
            Op::Barrier(Barrier::Count | Barrier::Any) => Facts::at(Agreement::BLOCK),
            op if op.is_pure() => Facts::at(all.level),
            _ => Facts::at(Agreement::THREAD),
        }
    }

    fn thread(&self, query: Thread) -> Facts {
        // The power of two in the number of threads for which the ids from this axis on are equal.
        let stride_bits = |axis: u8| {
            let sizes = (0..axis).map(|lower| self.shape.size(lower));
            sizes.map(|size| size.map_or(0, u32::trailing_zeros)).sum::<u32>().min(5)
        };
        let counting = |lane_bits| Facts { lane_bits, ..Facts::at(Agreement::THREAD) };
        match query {
            Thread::Linear => counting(5),
            Thread::Id(0) if self.shape.has_one_row() => counting(5),
            Thread::Id(0) => counting(stride_bits(1)),
            Thread::Id(axis) => Facts::at(Agreement(stride_bits(axis))),
            Thread::BlockSize(_) | Thread::BlockId(_) | Thread::GridSize(_) => {
                Facts::at(Agreement::BLOCK)
            }
        }
    }
}

fn binary(op: Binary, a: Facts, b: Facts, constant: Option<u64>) -> Facts {
    let plain = Facts::at(a.level.min(b.level));
    let without_low = |bits: u32| plain.level.max(Agreement(a.lane_bits.min(bits)));
    let zeros = a.zeros.min(b.zeros);
    match (op, constant) {
        (Binary::Add | Binary::Or, _) => {
            Facts { lane_bits: a.aligned_with(b).max(b.aligned_with(a)), zeros, ..plain }
        }
        (Binary::Sub, _) => Facts { lane_bits: a.aligned_with(b), zeros, ..plain },
        (Binary::Mul, _) => Facts { zeros: (a.zeros + b.zeros).min(64), ..plain },
        (Binary::Shl, Some(count)) => {
            Facts { zeros: (a.zeros + count.min(64) as u32).min(64), ..plain }
        }
        (Binary::ShrSigned | Binary::ShrUnsigned, Some(count)) => {
            Facts::at(without_low(count.min(64) as u32))
        }
        (Binary::And, Some(mask)) => Facts {
            level: without_low(mask.trailing_zeros()),
            lane_bits: a.lane_bits.min(mask.trailing_ones()),
            zeros: a.zeros.max(b.zeros),
        },
        _ => plain,
    }
}

/// `lane < 16` is the same within each half of a warp, and so is `lane <= 15`.
fn compare(comparison: Comparison, [a, b]: [Facts; 2], constants: [Option<u64>; 2]) -> Agreement {
    let below_boundary = |side: usize| constants[side].map_or(0, u64::trailing_ones);
    Agreement(match comparison {
        Comparison::LtSigned | Comparison::LtUnsigned => {
            a.aligned_with(b).max(b.lane_bits.min(below_boundary(0)))
        }
        Comparison::LeSigned | Comparison::LeUnsigned => {
            b.aligned_with(a).max(a.lane_bits.min(below_boundary(1)))
        }
        _ => 0,
    })
}
