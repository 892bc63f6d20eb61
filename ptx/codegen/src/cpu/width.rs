//! Chooses whether a block becomes one work-item, and how many lanes its vectors have.

use ptx_ir::analysis::{Cfg, Loops};
use ptx_ir::{Function, Op, WARP_SIZE};

use crate::compilation::Compilation;
use crate::interface::Form;
use crate::legalise::thread_ids::is_subgroup_op;
use crate::target::Warps;

/// Wider vectors spread the cost of scalar code, until their values no longer fit in registers.
const WIDE: u32 = 16;
const NARROW: u32 = 8;
const MAX_WIDE_INSTRUCTIONS: usize = 300;
const MAX_WIDE_PHIS: usize = 6;

pub(crate) fn choose_width(compilation: &mut Compilation) {
    let Compilation { function, target, variant, interface, .. } = &*compilation;
    if target.features.warps == Warps::Linear
        || variant.shape().threads() == Some(1) && !compilation.is_coroutine
    {
        return;
    }
    let is_racy = |op: Op| matches!(op, Op::Load(it) | Op::Store(it) if it.is_racy());
    let communicates =
        compilation.is_coroutine || function.contains(|op| is_subgroup_op(op) || is_racy(op));
    let has_barriers = function.contains(|op| matches!(op, Op::Barrier(_)));
    let barriers_are_ours =
        has_barriers && (target.tuning.lane_hints || interface.form != Form::Direct);
    compilation.vector_lanes = if !target.takes_vectors() {
        (communicates || barriers_are_ours).then_some(WARP_SIZE)
    } else if communicates || compilation.lock_step {
        Some(WARP_SIZE)
    } else if let Ok(lanes) = std::env::var("TUNE_LANES") {
        lanes.parse().ok()
    } else {
        Some(if is_light(function) { WIDE } else { NARROW })
    };
}

fn is_light(function: &Function) -> bool {
    let loops = Loops::of(&Cfg::of(function));
    function.body_values().count() <= MAX_WIDE_INSTRUCTIONS
        && loops.headers().all(|header| function[header].phis.len() <= MAX_WIDE_PHIS)
}
