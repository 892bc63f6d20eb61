//! Checks that each warp operation finds its partners at the same instruction at the same time,
//! which is all that sub-groups offer.
//!
//! An operation that some lanes run without the others is sound if its mask cannot name those
//! others, or if they come to no operation of its kind: then they exit, or the kernel would hang
//! on NVIDIA's hardware too.

use ptx_ir::analysis::{Agreement, Uniformity, defining_blocks};
use ptx_ir::{Binary, Block, Function, Op, Terminator, Unary, Value, Warp};

use super::choose::{Kernel, is_barrier};

/// A bit for each kind of operation that waits for partners of the same kind.
fn kind(op: Op) -> u8 {
    match op {
        Op::Warp(Warp::Sync) => 1,
        Op::Warp(Warp::Shuffle) => 2,
        Op::Warp(Warp::Ballot) => 4,
        Op::Warp(Warp::Match) => 8,
        Op::Warp(Warp::Reduce(_)) => 16,
        _ => 0,
    }
}

/// For each block, the kinds that can be reached from its start before any block barrier.
fn kinds_ahead(kernel: &Kernel) -> Vec<u8> {
    let mut ahead = vec![0; kernel.cfg.size()];
    let mut is_open = vec![true; kernel.cfg.size()];
    for &block in kernel.cfg.reverse_postorder() {
        let ops = kernel.function[block].body.iter().map(|&value| kernel.function[value].op);
        ahead[block.index()] =
            ops.take_while(|&op| !is_barrier(op)).fold(0, |kinds, op| kinds | kind(op));
        is_open[block.index()] = kernel.find(block, is_barrier).is_none();
    }
    let mut pending = kernel.cfg.reverse_postorder().to_vec();
    while let Some(block) = pending.pop() {
        for &source in kernel.cfg.predecessors(block) {
            if is_open[source.index()] && ahead[block.index()] & !ahead[source.index()] != 0 {
                ahead[source.index()] |= ahead[block.index()];
                pending.push(source);
            }
        }
    }
    ahead
}

pub(crate) fn check_pairing(kernel: &Kernel, uniformity: &Uniformity) -> Result<(), String> {
    let function = kernel.function;
    let (ahead, defining_blocks) = (kinds_ahead(kernel), defining_blocks(function));
    let waiting_ops =
        |block: Block| function[block].body.iter().copied().filter(|&v| kind(function[v].op) != 0);
    let waiting_ops: Vec<Vec<Value>> =
        function.block_ids().map(|block| waiting_ops(block).collect()).collect();
    for &branch in kernel.cfg.reverse_postorder() {
        let Some(divergence) = uniformity.divergence(branch) else { continue };
        let level = uniformity.branch_level(branch);
        let (mut seen, mut contested) = (0, 0);
        for side in kernel.cfg.successors(branch) {
            contested |= seen & ahead[side.index()];
            seen |= ahead[side.index()];
        }
        if level >= Agreement::WARP || contested == 0 {
            continue;
        }
        let mut apart = divergence.apart.clone();
        apart.sort_unstable();
        let masks = Masks {
            function,
            uniformity,
            defining_blocks: &defining_blocks,
            apart: &apart,
            branch,
            level,
        };
        let mut ops = apart.iter().flat_map(|block| &waiting_ops[block.index()]);
        let is_unsafe = |op: &&Value| {
            kind(function[**op].op) & contested != 0
                && !masks.stays_on_one_side(function[**op].args[0], 8)
        };
        if let Some(&op) = ops.find(is_unsafe) {
            return Err(kernel.blame(
                "warp operation",
                op,
                "may pair with lanes that took another branch",
            ));
        }
    }
    Ok(())
}

/// Judges masks against one branch.
struct Masks<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity<'a>,
    defining_blocks: &'a [Block],
    /// Sorted.
    apart: &'a [Block],
    branch: Block,
    level: Agreement,
}

impl Masks<'_> {
    /// Whether all lanes of a mask took the same side of the branch. A mask names its own lane.
    fn stays_on_one_side(&self, mask: Value, depth: u32) -> bool {
        let args = &self.function[mask].args;
        let stays = |index: usize| depth > 0 && self.stays_on_one_side(args[index], depth - 1);
        match self.function[mask].op {
            Op::Constant(lanes) => fits_group(
                lanes >> (lanes.trailing_zeros() >> self.level.0 << self.level.0).min(63),
                self.level,
            ),
            Op::Warp(Warp::ActiveMask) => {
                self.apart.binary_search(&self.defining_blocks[mask.index()]).is_ok()
            }
            Op::Warp(Warp::Ballot) => self.is_condition(args[1]) || stays(0),
            Op::Warp(Warp::Match) => stays(0),
            Op::Unary(Unary::Not) => {
                let inverse = &self.function[args[0]];
                inverse.op == Op::Warp(Warp::Ballot) && self.is_condition(inverse.args[1])
            }
            Op::Binary(Binary::And) => stays(0) || stays(1),
            Op::Binary(Binary::Shl) => {
                let group = Agreement(self.level.0.min(self.uniformity.zeros(args[1])));
                self.function.as_constant(args[0]).is_some_and(|lanes| fits_group(lanes, group))
            }
            Op::Select => stays(1) && stays(2),
            _ => false,
        }
    }

    fn is_condition(&self, predicate: Value) -> bool {
        let Terminator::Branch { condition, .. } = self.function[self.branch].terminator else {
            return false;
        };
        let negated = self.function[predicate].op == Op::Unary(Unary::Not);
        predicate == condition || negated && self.function[predicate].args[0] == condition
    }
}

/// Whether all these lanes are in the first group at a level below the warp's.
fn fits_group(lanes: u64, level: Agreement) -> bool {
    lanes >> (1 << level.0) == 0
}
