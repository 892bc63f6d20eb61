//! Proves that a spin loop can wait only for other blocks, so that it need not yield. That holds where one
//! thread or one whole warp runs it, and the others write nothing before the next barrier, as in a barrier
//! of the grid and in a scan's decoupled look-back.

use ptx_ir::analysis::{Agreement, Assumptions, Cfg, Dominators, Loops, SpinLoop, Uniformity};
use ptx_ir::{
    Block, BlockShape, Function, Op, Space, Terminator, Thread, Value, WARP_SIZE, evaluate,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::{find_counted_barrier, is_barrier};

const MAX_DEPTH: u32 = 6;

/// For the header of each such loop, the block to which the other threads go instead.
pub(super) fn find_lone_spinners(
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    shape: BlockShape,
    spinning: &[SpinLoop],
) -> FxHashMap<Block, Block> {
    let given = Assumptions { widest: Agreement::Block, ..Assumptions::of_warp(shape) };
    let uniformity = Uniformity::of(function, cfg, loops, given);
    let is_loose = |&block: &Block| {
        uniformity.presence(block) < Agreement::BlockWithoutRaces
            && has(function, block, is_barrier)
    };
    let Some(sizes) = shape.known() else { return FxHashMap::default() };
    if find_counted_barrier(function, shape).is_some() || loops.order().iter().any(is_loose) {
        return FxHashMap::default();
    }
    let headers = spinning.iter().map(|it| it.header).collect();
    let prover = Prover {
        function,
        cfg,
        loops,
        dominators: Dominators::of(cfg),
        uniformity,
        sizes,
        headers,
    };
    let prove = |spin: &SpinLoop| {
        let mut entries =
            prover.dominators.chain(spin.header).take_while(|&it| !has(function, it, is_barrier));
        Some((spin.header, entries.find_map(|entry| prover.bypass(entry, spin.header))?))
    };
    spinning.iter().filter_map(prove).collect()
}

fn has(function: &Function, block: Block, test: impl Fn(Op) -> bool) -> bool {
    function[block].body.iter().any(|&it| test(function[it].op))
}

struct Prover<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    dominators: Dominators,
    uniformity: Uniformity<'a>,
    sizes: [u32; 3],
    headers: FxHashSet<Block>,
}

impl Prover<'_> {
    /// The other side of the branch to `entry`, if that branch leaves the loop's threads alone.
    fn bypass(&self, entry: Block, header: Block) -> Option<Block> {
        let function = self.function;
        let mut sources = self
            .cfg
            .predecessors(entry)
            .iter()
            .filter(|&&it| !self.dominators.dominates(entry, it));
        let branch = *sources.next().filter(|_| sources.next().is_none())?;
        let Terminator::Branch { condition, then, otherwise } = function[branch].terminator else {
            return None;
        };
        let mut entering = Vec::new();
        for thread in 0..self.sizes.iter().product() {
            let holds = self.evaluate(condition, thread, MAX_DEPTH)? != 0;
            entering.extend((holds == (then == entry)).then_some(thread));
        }
        let is_one_warp = entering.first()? / WARP_SIZE == entering.last()? / WARP_SIZE;
        let is_alone = entering.len() == 1 || is_one_warp && self.stays_whole(entry);
        let reads_shared = self.loops.blocks(header).iter().any(|&block| {
            has(function, block, |op| op.access().is_some_and(|it| it.space == Space::Shared))
        });
        let may_matter = |op: Op| match op {
            Op::Store(it) | Op::Atomic(_, it) => {
                it.space == Space::Global || it.space == Space::Shared && reads_shared
            }
            _ => matches!(op, Op::RuntimeCall(_)),
        };
        let bypass = if then == entry { otherwise } else { then };
        (is_alone && then != otherwise && self.others_avoid(branch, entry, may_matter))
            .then_some(bypass)
    }

    /// What a thread computes from its ids alone.
    fn evaluate(&self, value: Value, thread: u32, depth: u32) -> Option<u64> {
        let instruction = &self.function[value];
        match instruction.op {
            Op::Constant(bits) => Some(bits),
            Op::Thread(Thread::Linear) => Some(thread.into()),
            Op::Thread(Thread::Id(axis)) => {
                let (lower, own) = self.sizes.split_at(axis.into());
                Some((thread / lower.iter().product::<u32>() % own[0]).into())
            }
            op => {
                let args = instruction
                    .args
                    .iter()
                    .map(|&arg| self.evaluate(arg, thread, depth.checked_sub(1)?));
                let args: Vec<u64> = args.collect::<Option<_>>()?;
                Some(
                    evaluate(op, self.function[*instruction.args.first()?].ty, &args)?
                        & instruction.ty.mask(),
                )
            }
        }
    }

    fn may_suspend(&self, block: Block) -> bool {
        self.headers.contains(&block) || has(self.function, block, |op| matches!(op, Op::Warp(_)))
    }

    fn stays_whole(&self, entry: Block) -> bool {
        let inside = self.loops.order().iter().filter(|&&it| self.dominators.dominates(entry, it));
        inside
            .filter(|&&it| self.may_suspend(it))
            .all(|&it| self.uniformity.presence(it) >= Agreement::Warp)
    }

    /// Whether no thread that keeps out of `entry` meets such an operation between the barriers around
    /// `branch`, and none has been suspended since the first of those.
    fn others_avoid(&self, branch: Block, entry: Block, is_shunned: impl Fn(Op) -> bool) -> bool {
        let function = self.function;
        let ops = |block: Block| function[block].body.iter().map(|&it| function[it].op);
        let (mut before, mut pending) = (FxHashSet::default(), vec![branch]);
        while let Some(block) = pending.pop() {
            if !before.insert(block) {
                continue;
            }
            let mut since_barrier = ops(block).rev().take_while(|&op| !is_barrier(op));
            if self.headers.contains(&block)
                || since_barrier.any(|op| is_shunned(op) || matches!(op, Op::Warp(_)))
            {
                return false;
            }
            if !ops(block).any(is_barrier) {
                pending.extend(self.cfg.predecessors(block));
            }
        }
        pending.extend(before.iter().flat_map(|&block| self.cfg.successors(block)));
        let mut seen = FxHashSet::from_iter([entry]);
        while let Some(block) = pending.pop() {
            if !seen.insert(block) {
                continue;
            }
            if ops(block).take_while(|&op| !is_barrier(op)).any(&is_shunned) {
                return false;
            }
            if !ops(block).any(is_barrier) {
                pending.extend(self.cfg.successors(block));
            }
        }
        true
    }
}
