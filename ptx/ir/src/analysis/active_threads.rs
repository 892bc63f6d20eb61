//! Which threads of a block may get to each place, going by the tests of their numbers on the way.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Cfg, Loops, defining_blocks};
use crate::{Binary, Block, BlockShape, Function, Op, Terminator, Thread, Unary, Value, evaluate};

/// How far to look into a condition.
const MAX_DEPTH: u32 = 5;

/// The lanes of each warp.
#[derive(Clone, Copy, Default)]
pub struct Threads([u32; 32]);

impl Threads {
    const ALL: Self = Self([u32::MAX; 32]);

    fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|warp| self.0[warp] & other.0[warp]))
    }

    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|warp| self.0[warp] | other.0[warp]))
    }

    pub fn count(self) -> u32 {
        self.0.iter().map(|lanes| lanes.count_ones()).sum()
    }

    pub fn warps(self) -> usize {
        self.0.iter().filter(|&&lanes| lanes != 0).count()
    }

    /// The lanes that are there in any warp.
    pub fn lanes(self) -> u32 {
        self.0.iter().fold(0, |lanes, warp| lanes | warp)
    }

    pub fn includes(self, other: Self) -> bool {
        self.and(other).0 == other.0
    }
}

/// For each block, the threads that may run it.
pub fn active_threads(
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    shape: BlockShape,
) -> Vec<Threads> {
    let mut walk = Walk {
        function,
        loops,
        shape,
        defining_blocks: defining_blocks(function),
        blocks: vec![Threads::default(); cfg.size()],
        conditions: FxHashMap::default(),
    };
    walk.blocks[Block::ENTRY.index()] = walk.threads_where(|_| Some(true)).unwrap_or(Threads::ALL);
    for &block in loops.order() {
        for &next in cfg.successors(block) {
            let arriving = walk.on_edge(block, next, MAX_DEPTH);
            walk.blocks[next.index()] = walk.blocks[next.index()].or(arriving);
        }
    }
    walk.blocks
}

struct Walk<'a> {
    function: &'a Function,
    loops: &'a Loops,
    shape: BlockShape,
    defining_blocks: Vec<Block>,
    blocks: Vec<Threads>,
    conditions: FxHashMap<(Value, bool), Threads>,
}

impl Walk<'_> {
    fn on_edge(&mut self, from: Block, to: Block, depth: u32) -> Threads {
        self.blocks[from.index()].and(match self.function[from].terminator {
            Terminator::Branch { condition, then, otherwise } if then != otherwise => {
                self.may_be(condition, then == to, depth)
            }
            _ => Threads::ALL,
        })
    }

    fn may_be(&mut self, condition: Value, outcome: bool, depth: u32) -> Threads {
        if let Some(&known) = self.conditions.get(&(condition, outcome)) {
            return known;
        }
        let Some(depth) = depth.checked_sub(1) else { return Threads::ALL };
        let (function, defining_block) = (self.function, self.defining_blocks[condition.index()]);
        let threads = match (function[condition].op, &function[condition].args[..]) {
            (Op::Unary(Unary::Not), &[inner]) => self.may_be(inner, !outcome, depth),
            (Op::Binary(op @ (Binary::And | Binary::Or)), &[a, b]) => {
                let [a, b] = [a, b].map(|side| self.may_be(side, outcome, depth));
                if (op == Binary::And) == outcome { a.and(b) } else { a.or(b) }
            }
            (Op::Phi, args) if !self.loops.is_header(defining_block) => {
                let incoming = function[defining_block].phi_sources.iter().zip(args);
                incoming.fold(Threads::default(), |threads, (&from, &arg)| {
                    threads.or(self
                        .on_edge(from, defining_block, depth)
                        .and(self.may_be(arg, outcome, depth)))
                })
            }
            _ => self
                .threads_where(|thread| {
                    Some(self.value(condition, thread, MAX_DEPTH)? == outcome.into())
                })
                .unwrap_or(Threads::ALL),
        };
        self.conditions.insert((condition, outcome), threads);
        threads
    }

    fn threads_where(&self, test: impl Fn(u32) -> Option<bool>) -> Option<Threads> {
        let mut threads = Threads::default();
        for thread in 0..self.shape.threads().unwrap_or(1024) {
            threads.0[thread as usize / 32] |= u32::from(test(thread)?) << (thread % 32);
        }
        Some(threads)
    }

    /// A value that depends on nothing but the thread's number.
    fn value(&self, value: Value, thread: u32, depth: u32) -> Option<u64> {
        let instruction = &self.function[value];
        match instruction.op {
            Op::Constant(bits) => Some(bits),
            Op::Thread(Thread::Linear) => Some(thread.into()),
            Op::Thread(Thread::Id(0)) if self.shape.has_one_row() => Some(thread.into()),
            Op::Thread(Thread::Id(axis)) => {
                let (sizes, axis) = (self.shape.known()?, usize::from(axis));
                Some((thread / sizes[..axis].iter().product::<u32>() % sizes[axis]).into())
            }
            Op::Phi => None,
            op => {
                let (&first, depth) = (instruction.args.first()?, depth.checked_sub(1)?);
                let args = instruction.args.iter().map(|&arg| self.value(arg, thread, depth));
                let args: SmallVec<[u64; 4]> = args.collect::<Option<_>>()?;
                Some(evaluate(op, self.function[first].ty, &args)? & instruction.ty.mask())
            }
        }
    }
}
