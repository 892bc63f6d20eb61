//! Uniformity analysis: which threads are sure to compute the same value, or values that differ by
//! constants, and which are sure to be at a place together.
//!
//! Control flow must be reducible, with one latch for each loop and one exit.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::affine::{Agreement, Facts, Tables};
use super::divergence::DivergencePropagator;
use super::{Cfg, Divergence, Loops, defining_blocks};
use crate::{
    Barrier, Block, BlockShape, Function, Group, Op, Space, Thread, Type, Value, Warp, WorkItem,
};

const MAX_SWEEPS: usize = 60;

#[derive(Clone, Copy)]
pub struct Assumptions<'a> {
    pub shape: BlockShape,
    /// The number of threads that run in lock step: a power of two, up to 32.
    pub lanes: u32,
    /// Agreement beyond this is of no interest.
    pub widest: Agreement,
    /// Whether the active lanes run this impure instruction at one moment, and with no partners at
    /// another instruction, and so see one state.
    pub is_simultaneous: &'a dyn Fn(Value) -> bool,
}

impl Assumptions<'_> {
    /// For a whole warp whose lanes stay in lock step.
    pub fn of_warp(shape: BlockShape) -> Self {
        Self { shape, lanes: crate::WARP_SIZE, widest: Agreement::Warp, is_simultaneous: &|_| true }
    }
}

pub struct Uniformity<'a> {
    function: &'a Function,
    loops: &'a Loops,
    defining_blocks: Vec<Block>,
    facts: Vec<Option<Facts>>,
    tables: Tables,
    /// For each phi, the threads that are sure to take the same argument.
    choices: Vec<Agreement>,
    /// For each loop, the threads that are sure to leave it in the same iteration.
    departures: Vec<Agreement>,
    /// For each block, the threads that are sure to run it together.
    presence: Vec<Agreement>,
    divergences: FxHashMap<Block, (Agreement, Divergence)>,
    is_tangled: bool,
}

impl<'a> Uniformity<'a> {
    pub fn of(function: &'a Function, cfg: &Cfg, loops: &'a Loops, given: Assumptions) -> Self {
        let start = |agreement| Self {
            function,
            loops,
            defining_blocks: defining_blocks(function),
            facts: function.instructions.iter().map(|it| constant_facts(it.op, it.ty)).collect(),
            tables: Tables::new(given.lanes),
            choices: vec![agreement; function.instructions.len()],
            departures: vec![agreement; cfg.size()],
            presence: vec![agreement; cfg.size()],
            divergences: FxHashMap::default(),
            is_tangled: agreement == Agreement::Thread,
        };
        let mut optimistic = start(Agreement::Block);
        if optimistic.solve(cfg, given).is_some() {
            return optimistic;
        }
        let mut pessimistic = start(Agreement::Thread);
        loops.order().iter().for_each(|&block| _ = pessimistic.update_values(block, given));
        pessimistic
    }

    /// Following the branches would have taken too long, so every phi counts as varying.
    pub fn is_tangled(&self) -> bool {
        self.is_tangled
    }

    /// The facts of a value where it is defined.
    pub fn at_definition(&self, value: Value) -> Facts {
        self.facts[value.index()].unwrap_or(Facts::VARYING)
    }

    /// The facts of a value that is used in a block.
    pub fn facts(&self, value: Value, block: Block) -> Facts {
        let left = self.loops_left(value, block);
        left.fold(self.at_definition(value), |facts, it| {
            facts.limited_to(self.departures[it.index()])
        })
    }

    /// What each lane adds to the base.
    pub fn offsets(&self, facts: Facts) -> &[u64] {
        self.tables.offsets(facts)
    }

    /// The outermost loop between a value and its use that lanes may leave in different iterations.
    pub fn divergent_loop_left(&self, value: Value, block: Block) -> Option<Block> {
        self.loops_left(value, block).filter(|&header| self.has_divergent_exit(header)).last()
    }

    pub fn has_divergent_exit(&self, header: Block) -> bool {
        self.departures[header.index()] == Agreement::Thread
    }

    /// The threads that leave a block by the same edge.
    pub fn branch(&self, block: Block) -> Agreement {
        let condition = self.function[block].terminator.args().first();
        condition.map_or(Agreement::Block, |&condition| self.facts(condition, block).agreement())
    }

    /// The threads that run a block all together, or not at all.
    pub fn presence(&self, block: Block) -> Agreement {
        self.presence[block.index()]
    }

    /// What follows from a branch on which threads may disagree.
    pub fn divergence(&self, branch: Block) -> Option<&Divergence> {
        Some(&self.divergences.get(&branch)?.1)
    }

    fn loops_left(&self, value: Value, block: Block) -> impl Iterator<Item = Block> {
        let around = self.loops.around(self.defining_blocks[value.index()]);
        around.take_while(move |&header| !self.loops.contains(header, block))
    }

    fn solve(&mut self, cfg: &Cfg, given: Assumptions) -> Option<()> {
        let propagator = DivergencePropagator::new(cfg, self.loops);
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            for &block in self.loops.order() {
                changed |= self.update_values(block, given);
                if self.branch(block) < given.widest {
                    changed |= self.update_branch(block, &propagator)?;
                }
            }
            if !changed {
                return Some(());
            }
        }
        None
    }

    fn update_values(&mut self, block: Block, given: Assumptions) -> bool {
        let (function, mut changed) = (self.function, false);
        for &value in function[block].phis.iter().chain(&function[block].body) {
            let old = self.facts[value.index()];
            if old == Some(Facts::VARYING) {
                continue;
            }
            let new = self.transfer(value, block, given);
            self.facts[value.index()] =
                Some(old.map_or(new, |old| old.meet(new, function[value].ty)));
            changed |= self.facts[value.index()] != old;
        }
        changed
    }

    fn update_branch(&mut self, branch: Block, propagator: &DivergencePropagator) -> Option<bool> {
        let agreement = self.branch(branch);
        let (applied, divergence) = match self.divergences.entry(branch) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                unknown.insert((Agreement::Block, propagator.trace(branch, &|_| true)?))
            }
        };
        if std::mem::replace(applied, agreement) == agreement {
            return Some(false);
        }
        let lower = |known: &mut Agreement| *known = agreement.min(*known);
        divergence.apart.iter().for_each(|block| lower(&mut self.presence[block.index()]));
        divergence.loops.iter().for_each(|header| lower(&mut self.departures[header.index()]));
        let is_concerned = |source: &Block| *source == branch || divergence.contains(*source);
        for &join in &divergence.joins {
            let data = &self.function[join];
            for &phi in &data.phis {
                let incoming = data.phi_sources.iter().zip(&self.function[phi].args);
                let mut args = incoming.filter(|(source, _)| is_concerned(source)).map(|it| it.1);
                let first = args.next();
                if args.any(|arg| Some(arg) != first) {
                    lower(&mut self.choices[phi.index()]);
                }
            }
        }
        Some(true)
    }

    fn transfer(&mut self, value: Value, block: Block, given: Assumptions) -> Facts {
        let function = self.function;
        let (op, ty) = (function[value].op, function[value].ty);
        // A phi's argument on a back edge has no facts in the first sweep.
        let visited = function[value].args.iter().filter(|arg| self.facts[arg.index()].is_some());
        let args: SmallVec<[Facts; 4]> = visited.map(|&arg| self.facts(arg, block)).collect();
        let within =
            |index: usize, most: Agreement| Facts::uniform(args[index].agreement().min(most));
        let is_simultaneous = || (given.is_simultaneous)(value);
        match op {
            Op::Phi => {
                let common = args.iter().copied().reduce(|a, b| a.meet(b, ty));
                common.unwrap_or(Facts::VARYING).limited_to(self.choices[value.index()])
            }
            Op::Select if args[0].is_uniform() => {
                args[1].meet(args[2], ty).limited_to(args[0].base)
            }
            Op::Thread(query) => self.thread(query, given.shape),
            Op::WorkItem(WorkItem::LocalId, _) => Facts::VARYING,
            Op::Lane => self.counting(1).with_low_bits(ty, 64, 0).limited_to(Agreement::Warp),
            Op::Load(_) if op.is_pure() => within(0, Agreement::Block),
            Op::Load(access) if is_simultaneous() => within(
                0,
                match access.space {
                    Space::Local | Space::Generic => Agreement::Thread,
                    _ if access.is_volatile() => Agreement::Warp,
                    Space::Shared => Agreement::Block,
                    _ => Agreement::BlockWithoutRaces,
                },
            ),
            Op::Clock
            | Op::Warp(Warp::ActiveMask)
            | Op::Group(Group::ActiveLanes | Group::Ballot)
                if is_simultaneous() =>
            {
                Facts::uniform(Agreement::Warp)
            }
            // A lane that takes no part may be read only if the result is ignored.
            Op::Warp(Warp::Shuffle) | Op::Group(Group::Shuffle)
                if args[1].is_uniform() && is_simultaneous() =>
            {
                args[1]
            }
            Op::Warp(Warp::Shuffle) | Op::Group(Group::Shuffle) => within(2, Agreement::Warp),
            Op::Group(Group::Reduce(_)) => Facts::uniform(Agreement::Warp),
            Op::Warp(Warp::Ballot | Warp::Reduce(_)) => within(0, Agreement::Warp),
            Op::Barrier(Barrier::Count | Barrier::Any)
                if function.as_constant(function[value].args[1]) == Some(0) =>
            {
                Facts::uniform(Agreement::Block)
            }
            Op::Barrier(_) => Facts::uniform(Agreement::Warp),
            _ if op.is_pure() || op == Op::PtrAdd => {
                let from = function[value].args.first().map_or(ty, |&first| function[first].ty);
                self.tables.transfer(op, from, ty, &args)
            }
            _ => Facts::VARYING,
        }
    }

    /// A value that grows by one from each `stride` lanes to the next, from an aligned base.
    fn counting(&mut self, stride: u32) -> Facts {
        let lanes = self.tables.lanes as u32;
        let numbers: Vec<u64> = (0..lanes).map(|lane| (lane / stride).into()).collect();
        let facts = self.tables.affine(Agreement::Warp, Type::I32, &numbers);
        facts.with_low_bits(Type::I32, (lanes / stride).ilog2(), 0)
    }

    fn thread(&mut self, query: Thread, shape: BlockShape) -> Facts {
        let lanes = self.tables.lanes as u32;
        let axis = match query {
            Thread::Linear => return self.counting(1),
            Thread::Id(axis) => axis,
            Thread::BlockSize(0) if shape.whole_warp_rows => {
                return Facts::uniform(Agreement::Block).with_low_bits(Type::I32, 5, 0);
            }
            _ => return Facts::uniform(Agreement::Block),
        };
        if shape.whole_warp_rows {
            return if axis == 0 { self.counting(1) } else { Facts::uniform(Agreement::Warp) };
        }
        // The numbers of threads after which this id changes, and after which it repeats.
        let Some(stride) = (0..axis).map(|lower| shape.size(lower)).product::<Option<u32>>() else {
            return Facts::VARYING;
        };
        let period = shape.size(axis).map(|size| size * stride);
        let is_outermost = (axis + 1..3).all(|higher| shape.size(higher) == Some(1));
        match period {
            _ if stride % lanes == 0 => Facts::uniform(Agreement::Warp),
            Some(period) if lanes.is_multiple_of(period) => {
                let ids: Vec<u64> =
                    (0..lanes).map(|lane| (lane % period / stride).into()).collect();
                self.tables.affine(Agreement::Block, Type::I32, &ids).with_low_bits(
                    Type::I32,
                    64,
                    0,
                )
            }
            _ if !lanes.is_multiple_of(stride) => Facts::VARYING,
            _ if is_outermost || period.is_some_and(|it| it % lanes == 0) => self.counting(stride),
            _ => Facts::VARYING,
        }
    }
}

fn constant_facts(op: Op, ty: Type) -> Option<Facts> {
    match op {
        Op::Constant(_) if ty.is_vector() => Some(Facts::uniform(Agreement::Block)),
        Op::Constant(bits) => Some(Facts::constant(bits)),
        _ => None,
    }
}
