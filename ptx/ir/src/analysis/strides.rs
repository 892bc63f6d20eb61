//! How values differ between threads that are neighbours along x. Where that is hard to tell, as
//! after a loop that threads leave in different rounds, it guesses. So it may decide where a
//! precaution is taken, but must never be the proof that a rewrite keeps a value.

use super::{Cfg, DivergencePropagator, Loops};
use crate::{Binary, Block, Conversion, Function, Op, Space, Thread, Value, WorkItem};

#[derive(Clone, Copy, PartialEq)]
enum Stride {
    Unvisited,
    Exactly(i64),
    Irregular,
}

impl Stride {
    const UNIFORM: Self = Self::Exactly(0);

    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unvisited, known) | (known, Self::Unvisited) => known,
            _ if self == other => self,
            _ => Self::Irregular,
        }
    }

    fn combine(self, other: Self, op: impl Fn(i64, i64) -> Option<i64>) -> Self {
        match (self, other) {
            (Self::Exactly(a), Self::Exactly(b)) => op(a, b).map_or(Self::Irregular, Self::Exactly),
            (Self::Unvisited, _) | (_, Self::Unvisited) => Self::Unvisited,
            _ => Self::Irregular,
        }
    }
}

pub struct Strides(Vec<Stride>);

impl Strides {
    pub fn of(function: &Function, cfg: &Cfg, loops: &Loops) -> Self {
        const MAX_SWEEPS: usize = 6;
        let start =
            |op| if matches!(op, Op::Constant(_)) { Stride::UNIFORM } else { Stride::Unvisited };
        let mut this = Self(function.instructions.iter().map(|it| start(it.op)).collect());
        let (propagator, everywhere) =
            (DivergencePropagator::new(cfg, loops), vec![true; cfg.size()]);
        let [mut is_traced, mut is_join] = [(); 2].map(|()| vec![false; cfg.size()]);
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            for &block in loops.order() {
                let parted = is_join[block.index()];
                for &value in function[block].phis.iter().chain(&function[block].body) {
                    let old = this.0[value.index()];
                    this.0[value.index()] = old.merge(this.transfer(function, value, parted));
                    changed |= this.0[value.index()] != old;
                }
                if this.parts_at(function, block)
                    && !std::mem::replace(&mut is_traced[block.index()], true)
                    && let Some(divergence) = propagator.trace(block, &everywhere)
                {
                    divergence.joins.iter().for_each(|join| is_join[join.index()] = true);
                }
            }
            if !changed {
                break;
            }
        }
        this
    }

    /// What the next thread adds to a value, if that is constant.
    pub fn get(&self, value: Value) -> Option<i64> {
        match self.0.get(value.index()) {
            Some(&Stride::Exactly(stride)) => Some(stride),
            _ => None,
        }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.get(value) == Some(0)
    }

    /// Whether neighbours may leave a block by different edges.
    pub fn parts_at(&self, function: &Function, block: Block) -> bool {
        function[block].terminator.args().iter().any(|&condition| !self.is_uniform(condition))
    }

    fn transfer(&self, function: &Function, value: Value, parted: bool) -> Stride {
        let instruction = &function[value];
        let of = |index: usize| self.0[instruction.args[index].index()];
        let all = || (0..instruction.args.len()).map(of);
        let constant =
            || function.as_constant(instruction.args[1]).map(|it| instruction.ty.signed(it));
        let scaled = |factor: i64| of(0).combine(of(1), |stride, _| stride.checked_mul(factor));
        let uniform_if_all_are = || {
            all().fold(Stride::UNIFORM, |a, b| a.combine(b, |a, b| (a == 0 && b == 0).then_some(0)))
        };
        match instruction.op {
            Op::Thread(Thread::Id(0) | Thread::Linear) | Op::WorkItem(WorkItem::LocalId, 0) => {
                Stride::Exactly(1)
            }
            Op::Phi if parted => Stride::Irregular,
            Op::Phi => all().fold(Stride::Unvisited, Stride::merge),
            Op::Select if of(0) == Stride::UNIFORM => of(1).merge(of(2)),
            Op::Binary(Binary::Add) | Op::PtrAdd => of(0).combine(of(1), i64::checked_add),
            Op::Binary(Binary::Sub) => of(0).combine(of(1), i64::checked_sub),
            Op::Binary(Binary::Mul) => constant().map_or_else(uniform_if_all_are, scaled),
            Op::Binary(Binary::Shl) => {
                constant().map_or_else(uniform_if_all_are, |count| scaled(1 << (count & 31)))
            }
            Op::Convert(Conversion::Truncate | Conversion::SignExtend) => of(0),
            Op::Load(access) if access.space == Space::Local => Stride::Irregular,
            Op::Atomic(..) | Op::RuntimeCall(_) => Stride::Irregular,
            _ => uniform_if_all_are(),
        }
    }
}
