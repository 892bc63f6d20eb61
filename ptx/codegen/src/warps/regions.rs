//! Finds the stretches of a kernel in which some threads of a block run an operation that OpenCL
//! wants all of them to run.

use std::ops::Range;

use ptx_ir::analysis::{Agreement, Cfg, DivergencePropagator, Loops, Uniformity};
use ptx_ir::{Block, Function, Op};

use super::choose::is_barrier;
use crate::Variant;

type Edge = (Block, Block);

/// All threads enter a region together. They leave it together, or with no collective ahead.
pub(crate) struct Region {
    /// Each before its successors, and each loop unbroken.
    pub(crate) blocks: Vec<Block>,
    /// The edges on which threads may leave others behind at a block barrier.
    pub(crate) early_exits: Vec<Edge>,
}

/// No collective may be in the entry, or in a block that branches. Gives nothing if this would take too long.
pub(crate) fn divergent_regions(
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    variant: &Variant,
    is_collective: impl Fn(Op) -> bool,
) -> Option<Vec<Region>> {
    let has = |block: Block, test: &dyn Fn(Op) -> bool| {
        function[block].body.iter().any(|&value| test(function[value].op))
    };
    let ahead = cfg.reaching(|block| has(block, &is_collective));
    let barrier_ahead = cfg.reaching(|block| has(block, &is_barrier));
    let only_barriers = !function.contains(|op| is_collective(op) && !is_barrier(op));
    let uniformity = Uniformity::of(
        function,
        cfg,
        loops,
        &DivergencePropagator::new(cfg, loops),
        &ahead,
        variant.shape(),
    )?;

    let mut stretches: Vec<(Range<usize>, Vec<Edge>)> = Vec::new();
    for &branch in loops.order() {
        let Some(divergence) = uniformity.divergence(branch) else { continue };
        let blocks = || divergence.apart.iter().copied().chain([branch]);
        let edges =
            blocks().flat_map(|from| cfg.successors(from).iter().map(move |&to| (from, to)));
        let mut exits: Vec<_> = edges.filter(|(_, to)| !ahead[to.index()]).collect();
        let outermost = loops.around(branch).last();
        // CUDA has the block agree on the way to a barrier, but lets a race decide who returns.
        let may_return = !exits.is_empty() && outermost.is_none();
        if uniformity.branch_level(branch) == Agreement::BLOCK_WITHOUT_RACES
            && only_barriers
            && !may_return
        {
            continue;
        }
        let positions = || blocks().map(|block| loops.position(block));
        let span = if exits.is_empty() {
            positions().min()?..positions().max()? + 1
        } else {
            loops.position(outermost.unwrap_or(branch))..loops.order().len()
        };
        exits.retain(|_| barrier_ahead[branch.index()]);
        stretches.push((span, exits));
    }

    stretches.sort_by_key(|(span, _)| span.start);
    stretches.dedup_by(|(span, exits), (earlier, earlier_exits)| {
        let overlaps = span.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(span.end);
            earlier_exits.append(exits);
        }
        overlaps
    });
    let regions = stretches.into_iter().map(|(span, early_exits)| Region {
        blocks: loops.order()[span].iter().copied().filter(|block| ahead[block.index()]).collect(),
        early_exits,
    });
    Some(regions.filter(|it| it.blocks.iter().any(|&block| has(block, &is_collective))).collect())
}
