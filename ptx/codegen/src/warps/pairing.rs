//! Finds the barriers and warp operations whose partners may be at another instruction, or at the
//! same one at another time.
//!
//! An operation that some lanes run without the others is sound if its mask cannot name those
//! others, or if they come to no operation of its kind: then they exit, or the kernel would hang
//! on NVIDIA's hardware too.

use ptx_ir::abi::Implicit;
use ptx_ir::analysis::{
    Agreement, Cfg, Divergence, DivergencePropagator, Loops, Uniformity, defining_blocks,
};
use ptx_ir::{Binary, Block, Function, Op, Space, Terminator, Unary, Value, Warp};
use rustc_hash::FxHashSet;

const MAX_MASK_DEPTH: u32 = 8;

/// A set of the kinds of operation that wait for partners of the same kind.
type Kinds = u16;

const SYNC: Kinds = 1;
const BARRIER: Kinds = 32;
const ALIGN: Kinds = 64;
/// A write that other threads can read. It waits for nobody, but must precede its thread's exit.
const WRITE: Kinds = 128;
/// It waits for nobody either.
const YIELD: Kinds = 256;

fn kind(op: Op) -> Kinds {
    match op {
        Op::Warp(Warp::Sync) => SYNC,
        Op::Warp(Warp::Shuffle) => 2,
        Op::Warp(Warp::Ballot) => 4,
        Op::Warp(Warp::Match) => 8,
        Op::Warp(Warp::Reduce(_)) => 16,
        Op::Barrier(_) => BARRIER,
        Op::Yield => YIELD,
        Op::Warp(Warp::Align { .. }) => ALIGN,
        Op::Store(access) | Op::Atomic(_, access) if access.space != Space::Local => WRITE,
        _ => 0,
    }
}

#[derive(Default)]
pub(super) struct Pairing {
    /// The warp operations whose partners may have taken another branch.
    pub(super) contested: FxHashSet<Value>,
    /// For each block: lanes of a warp may run it while others wait somewhere else.
    pub(super) is_unordered: Vec<bool>,
    /// A barrier that some threads may leave out on their way to the exit.
    pub(super) skipped_barrier: Option<Value>,
    /// A barrier that some threads may reach while others are at another.
    pub(super) unpaired_barrier: Option<Value>,
    /// The barriers before which other lanes of the warp may still have work to do.
    pub(super) dividing: FxHashSet<Value>,
    /// The loops in which lanes that enter together may run a warp operation apart.
    pub(super) uneven_loops: FxHashSet<Block>,
    /// The yields at which other lanes of the warp may be elsewhere, with work to do.
    pub(super) partial_yields: FxHashSet<Value>,
}

impl Pairing {
    /// Gives nothing if following the branches would take too long.
    pub(super) fn of(
        function: &Function,
        cfg: &Cfg,
        loops: &Loops,
        uniformity: &Uniformity,
    ) -> Option<Self> {
        let own = kinds_in_blocks(function, cfg);
        let judge = Judge {
            function,
            cfg,
            ahead: kinds_ahead(cfg, &own, |_| true),
            before_barrier: kinds_before_barrier(function, cfg, &own),
            own,
            propagator: DivergencePropagator::new(cfg, loops),
            defining_blocks: defining_blocks(function),
        };
        let mut pairing = Self { is_unordered: vec![false; cfg.size()], ..Self::default() };
        let has_effects = |block: Block| {
            function[block].body.iter().any(|&it| function[it].op.has_side_effects())
        };
        let has_work = function.contains(|op| op == Op::Yield).then(|| cfg.reaching(has_effects));
        for &branch in cfg.reverse_postorder() {
            let Some(divergence) = uniformity.divergence(branch) else { continue };
            let agreement = uniformity.branch(branch);
            judge.check_barriers(branch, divergence, agreement, &mut pairing)?;
            if agreement == Agreement::Thread {
                judge.check_warp_ops(branch, divergence, &mut pairing)?;
                let has_warp_op = |it: &&Block| judge.own[it.index()] & !(WRITE | YIELD) != 0;
                for &block in divergence.apart.iter().filter(has_warp_op) {
                    pairing
                        .uneven_loops
                        .extend(loops.around(branch).filter(|&it| loops.contains(it, block)));
                }
                if let Some(has_work) = &has_work {
                    let working = judge.propagator.trace(branch, &|it| has_work[it.index()])?;
                    pairing.partial_yields.extend(judge.ops_apart(&working, YIELD));
                }
            }
        }
        Some(pairing)
    }
}

/// A thread that is bound to trap writes nothing that matters.
fn kinds_in_blocks(function: &Function, cfg: &Cfg) -> Vec<Kinds> {
    let reports_fault = |&value: &Value| {
        matches!(function[value].op, Op::Store(_))
            && function[function[value].args[0]].op == Op::Implicit(Implicit::Signals)
    };
    let mut is_doomed = vec![true; cfg.size()];
    let mut pending = function.exits();

    while let Some(block) = pending.pop() {
        if is_doomed[block.index()] && !function[block].body.iter().any(reports_fault) {
            is_doomed[block.index()] = false;
            pending.extend(cfg.predecessors(block));
        }
    }
    let kinds = |block: Block| {
        let all = function[block].body.iter().fold(0, |all, &it| all | kind(function[it].op));
        if is_doomed[block.index()] { all & !WRITE } else { all }
    };
    function.block_ids().map(kinds).collect()
}

/// For each block, the kinds that can be reached from its start through open blocks.
fn kinds_ahead(cfg: &Cfg, own: &[Kinds], is_open: impl Fn(Block) -> bool) -> Vec<Kinds> {
    let mut ahead = own.to_vec();
    let mut pending = cfg.reverse_postorder().to_vec();
    while let Some(block) = pending.pop() {
        for &source in cfg.predecessors(block) {
            if is_open(source) && ahead[block.index()] & !ahead[source.index()] != 0 {
                ahead[source.index()] |= ahead[block.index()];
                pending.push(source);
            }
        }
    }
    ahead
}

fn kinds_before_barrier(function: &Function, cfg: &Cfg, own: &[Kinds]) -> Vec<Kinds> {
    let first_kinds = |block: Block| {
        let kinds = function[block].body.iter().map(|&value| kind(function[value].op));
        kinds.take_while(|&it| it != BARRIER).fold(0, |all, it| all | it) & own[block.index()]
    };
    let first: Vec<Kinds> = function.block_ids().map(first_kinds).collect();
    kinds_ahead(cfg, &first, |block| own[block.index()] & BARRIER == 0)
}

struct Judge<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    own: Vec<Kinds>,
    ahead: Vec<Kinds>,
    before_barrier: Vec<Kinds>,
    propagator: DivergencePropagator<'a>,
    defining_blocks: Vec<Block>,
}

impl Judge<'_> {
    fn sides<'s>(&'s self, branch: Block, kinds: &'s [Kinds]) -> impl Iterator<Item = Kinds> + 's {
        self.cfg.successors(branch).iter().map(|side| kinds[side.index()])
    }

    fn ops_apart<'s>(
        &'s self,
        divergence: &'s Divergence,
        kinds: Kinds,
    ) -> impl Iterator<Item = Value> + 's {
        let blocks = divergence.apart.iter().filter(move |it| self.own[it.index()] & kinds != 0);
        let values = blocks.flat_map(|&block| self.function[block].body.iter().copied());
        values.filter(move |&value| kind(self.function[value].op) & kinds != 0)
    }

    /// The divergence among the threads that still have one of these kinds before them.
    /// If some meet one before they reconverge, the others may never do so, and it is that among all.
    fn among_staying(&self, branch: Block, kinds: Kinds) -> Option<Divergence> {
        let staying =
            self.propagator.trace(branch, &|block| self.ahead[block.index()] & kinds != 0)?;
        let is_harmless = self.ops_apart(&staying, kinds).next().is_none();
        if is_harmless { Some(staying) } else { self.propagator.trace(branch, &|_| true) }
    }

    /// Whether threads may part here into those that come to this kind, and those that write and exit.
    fn leaves_with_writes(&self, block: Block, kind: Kinds) -> bool {
        let has_side =
            |kinds, wanted| self.sides(block, &self.ahead).any(|it| it & kinds == wanted);
        has_side(kind, kind) && has_side(kind | WRITE, WRITE)
    }

    fn has_leaving_writers(&self, branch: Block, staying: &Divergence, kind: Kinds) -> bool {
        staying.apart.iter().chain([&branch]).any(|&block| self.leaves_with_writes(block, kind))
    }

    fn check_barriers(
        &self,
        branch: Block,
        divergence: &Divergence,
        agreement: Agreement,
        pairing: &mut Pairing,
    ) -> Option<()> {
        let Some(barrier) = self.ops_apart(divergence, BARRIER).next() else { return Some(()) };
        let staying_sides = self.sides(branch, &self.ahead).filter(|it| it & BARRIER != 0).count();
        // Programs do race for a flag that ends all blocks early, but not for the bounds of their work.
        let is_early_return = staying_sides == 1 && divergence.loops.is_empty();
        if agreement == Agreement::BlockWithoutRaces && !is_early_return {
            return Some(());
        }
        pairing.skipped_barrier.get_or_insert(barrier);
        let staying = self.among_staying(branch, BARRIER)?;
        let unpaired = self.ops_apart(&staying, BARRIER).next();
        pairing.unpaired_barrier = pairing.unpaired_barrier.or(unpaired);
        if agreement == Agreement::Thread
            && (unpaired.is_some() || self.has_leaving_writers(branch, &staying, BARRIER))
        {
            pairing.dividing.extend(self.ops_apart(divergence, BARRIER));
        }
        Some(())
    }

    fn check_warp_ops(
        &self,
        branch: Block,
        divergence: &Divergence,
        pairing: &mut Pairing,
    ) -> Option<()> {
        let staying = self.among_staying(branch, !(WRITE | YIELD))?;
        staying.apart.iter().for_each(|block| pairing.is_unordered[block.index()] = true);
        let (mut seen, mut contested) = (0, 0);
        for kinds in self.sides(branch, &self.before_barrier) {
            contested |= seen & kinds;
            seen |= kinds;
        }
        let masks = Masks { judge: self, divergence, branch };
        let is_contested =
            |&op: &Value| !masks.stays_on_one_side(self.function[op].args[0], MAX_MASK_DEPTH);
        pairing.contested.extend(
            self.ops_apart(&staying, contested & !(ALIGN | WRITE | YIELD)).filter(is_contested),
        );
        if self.has_leaving_writers(branch, &staying, SYNC) {
            pairing.contested.extend(self.ops_apart(divergence, SYNC).filter(is_contested));
        }
        Some(())
    }
}

/// Judges masks against one branch.
struct Masks<'a> {
    judge: &'a Judge<'a>,
    divergence: &'a Divergence,
    branch: Block,
}

impl Masks<'_> {
    /// Whether all lanes of a mask took the same side of the branch. A mask names its own lane.
    fn stays_on_one_side(&self, mask: Value, depth: u32) -> bool {
        let function = self.judge.function;
        let args = &function[mask].args;
        let stays = |index: usize| depth > 0 && self.stays_on_one_side(args[index], depth - 1);
        match function[mask].op {
            Op::Constant(lanes) => lanes.is_power_of_two(),
            Op::Warp(Warp::ActiveMask) => {
                self.divergence.contains(self.judge.defining_blocks[mask.index()])
            }
            Op::Warp(Warp::Ballot) => self.is_condition(args[1]) || stays(0),
            Op::Warp(Warp::Match) => stays(0),
            Op::Unary(Unary::Not) => {
                let inverse = &function[args[0]];
                inverse.op == Op::Warp(Warp::Ballot) && self.is_condition(inverse.args[1])
            }
            Op::Binary(Binary::And) => stays(0) || stays(1),
            Op::Binary(Binary::Shl) => function.as_constant(args[0]) == Some(1),
            Op::Select => stays(1) && stays(2),
            _ => false,
        }
    }

    fn is_condition(&self, predicate: Value) -> bool {
        let function = self.judge.function;
        let Terminator::Branch { condition, .. } = function[self.branch].terminator else {
            return false;
        };
        let negated = function[predicate].op == Op::Unary(Unary::Not);
        predicate == condition || negated && function[predicate].args[0] == condition
    }
}
