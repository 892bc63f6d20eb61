//! Chooses whether a block becomes one work-item, and how many lanes its vectors have.

use ptx_ir::analysis::{Cfg, Loops};
use ptx_ir::{BlockShape, Function, Op, WARP_SIZE};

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
    let communicates = compilation.is_coroutine
        || function.contains(|op| is_subgroup_op(op) || is_racy(op) || matches!(op, Op::Matrix(_)));
    let has_barriers = function.contains(|op| matches!(op, Op::Barrier(_)));
    let barriers_are_ours =
        has_barriers && (target.tuning.lane_hints || interface.form != Form::Direct);
    compilation.vector_lanes = if !target.takes_vectors() {
        (communicates || barriers_are_ours).then_some(WARP_SIZE)
    } else if communicates || compilation.lock_step {
        Some(WARP_SIZE)
    } else {
        Some(by_weight(function).min(by_shape(variant.shape())))
    };
}

/// A loop may run for one lane alone, and has values to keep.
fn by_weight(function: &Function) -> u32 {
    let loops = Loops::of(&Cfg::of(function));
    let is_light = function.body_values().count() <= MAX_WIDE_INSTRUCTIONS;
    match loops.headers().map(|header| function[header].phis.len()).max() {
        None if is_light => WARP_SIZE,
        Some(phis) if is_light && phis <= MAX_WIDE_PHIS => WIDE,
        _ => NARROW,
    }
}

/// A vector that stays within a row has one number for each other axis.
fn by_shape(shape: BlockShape) -> u32 {
    match shape.size(0) {
        Some(row) if !shape.has_one_row() && row % NARROW == 0 => 1 << row.trailing_zeros(),
        Some(row) if shape.has_one_row() => row.next_power_of_two().max(NARROW),
        _ => WARP_SIZE,
    }
}
