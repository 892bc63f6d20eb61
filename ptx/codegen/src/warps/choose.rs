//! Decides whether the direct and guarded forms are sure to make a kernel's threads wait rightly.

use ptx_ir::analysis::{Agreement, Cfg, DivergencePropagator, Loops, SpinLoop, Uniformity};
use ptx_ir::{Barrier, Block, Function, Op, Value};

use super::pairing::check_pairing;
use super::waits::check_waits;
use crate::Variant;

/// What the checks look at.
pub(crate) struct Kernel<'a> {
    pub(crate) function: &'a Function,
    pub(crate) cfg: &'a Cfg,
    pub(crate) loops: &'a Loops,
    pub(crate) polling: &'a [SpinLoop],
}

impl Kernel<'_> {
    pub(crate) fn find(&self, block: Block, test: impl Fn(Op) -> bool) -> Option<Value> {
        self.function[block].body.iter().copied().find(|&value| test(self.function[value].op))
    }

    /// Names an instruction for the user.
    pub(crate) fn blame(&self, what: &str, value: Value, problem: &str) -> String {
        match self.function[value].location.line {
            0 => format!("a {what} {problem}"),
            line => format!("the {what} on line {line} {problem}"),
        }
    }
}

pub(crate) fn is_barrier(op: Op) -> bool {
    matches!(op, Op::Barrier(_))
}

pub(crate) fn is_warp_op(op: Op) -> bool {
    matches!(op, Op::Warp(_))
}

pub(crate) const TOO_TANGLED: &str = "its control flow is too tangled to analyse";

/// Fails with the reason why only the scheduled form will do. With `in_step`, each warp operation
/// holds up the whole block.
pub(crate) fn check_fast_forms(
    kernel: &Kernel,
    variant: &Variant,
    in_step: bool,
) -> Result<(), String> {
    let Kernel { function, cfg, loops, polling } = *kernel;
    if variant.force_scheduled {
        return Err("it is forced".into());
    }
    if let Some(barrier) =
        function.body_values().find(|&value| is_partial_barrier(function, value, variant))
    {
        return Err(kernel.blame("barrier", barrier, "may be for a part of the block"));
    }
    if variant.shape().threads() == Some(1) {
        return Ok(());
    }

    let mut is_latch = vec![false; cfg.size()];
    polling.iter().for_each(|polling| is_latch[polling.latch.index()] = true);
    let relevant = cfg.reaching(|block| {
        is_latch[block.index()]
            || kernel.find(block, |op| is_barrier(op) || is_warp_op(op)).is_some()
    });
    let propagator = DivergencePropagator::new(cfg, loops);
    let uniformity = Uniformity::of(function, cfg, loops, &propagator, &relevant, variant.shape())
        .ok_or(TOO_TANGLED)?;
    check_waits(kernel, &uniformity, variant, in_step)?;
    check_pairing(kernel, &uniformity)?;
    check_barriers(kernel, &uniformity, &propagator)
}

fn is_partial_barrier(function: &Function, value: Value, variant: &Variant) -> bool {
    let Op::Barrier(barrier) = function[value].op else { return false };
    let whole_block =
        variant.shape().threads().map(|threads| u64::from(threads.next_multiple_of(32)));
    let count = function.as_constant(function[value].args[1]);
    barrier == Barrier::Arrive || count.is_none() || count != Some(0) && count != whole_block
}

fn check_barriers(
    kernel: &Kernel,
    uniformity: &Uniformity,
    propagator: &DivergencePropagator,
) -> Result<(), String> {
    let cfg = kernel.cfg;
    let barriers: Vec<_> =
        kernel.function.block_ids().map(|it| kernel.find(it, is_barrier)).collect();
    let ahead = cfg.reaching(|block| barriers[block.index()].is_some());
    for &branch in cfg.reverse_postorder().iter().filter(|block| ahead[block.index()]) {
        let staying = cfg.successors(branch).iter().filter(|to| ahead[to.index()]);
        if uniformity.branch_level(branch) < Agreement::BLOCK_WITHOUT_RACES && staying.count() > 1 {
            let apart = propagator.trace(branch, &ahead).ok_or(TOO_TANGLED)?.apart;
            if let Some(barrier) = apart.into_iter().find_map(|block| barriers[block.index()]) {
                return Err(kernel.blame("barrier", barrier, "may pair with another one"));
            }
        }
    }
    Ok(())
}
