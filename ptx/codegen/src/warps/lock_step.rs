//! Keeps the lanes of a warp in step where code relies on that without saying so.

use ptx_ir::analysis::{Cfg, Loops, Strides};
use ptx_ir::{Access, Function, Op, Semantics, Space, Type, Warp};
use rustc_hash::FxHashSet;

use crate::Variant;
use crate::edit::rewrite;

pub(crate) fn mark_lock_step(function: &mut Function, variant: &Variant) {
    let threads = variant.shape().threads();
    if threads != Some(1) {
        mark_volatile_accesses(function);
    }
    if matches!(threads, Some(2..=32)) {
        protect_broadcasts(function);
    }
}

/// Older code synchronises a warp through volatile shared memory alone, so such accesses count as
/// warp operations.
fn mark_volatile_accesses(function: &mut Function) {
    let generic_may_be_shared = function.contains(|op| op == Op::ToGeneric(Space::Shared));
    rewrite(function, |b, site| {
        let Some(Access { space, semantics: Semantics::Volatile }) = site.op.access() else {
            return None;
        };
        (space == Space::Shared || space == Space::Generic && generic_may_be_shared).then(|| {
            b.warp(Warp::Converge, &[]);
            let access = b.emit(site.op, b.ty(site.value), &site.args);
            if matches!(site.op, Op::Store(_)) {
                b.warp(Warp::Converge, &[]);
            }
            access
        })
    });
}

/// In a block of one warp, all lanes read a shared word and one then overwrites it, with no barrier
/// between. That is a race, but one that NVIDIA's hardware never loses.
fn protect_broadcasts(function: &mut Function) {
    let cfg = Cfg::of(function);
    let strides = Strides::of(function, &cfg, &Loops::of(&cfg));
    let mut early_stores = FxHashSet::default();
    // Each entry is a block, and whether such a word may have been read since the lanes last met.
    let mut pending: Vec<_> = cfg.reverse_postorder().iter().map(|&block| (block, false)).collect();
    let mut is_entered_reading = vec![false; cfg.size()];
    while let Some((block, mut is_reading)) = pending.pop() {
        for &value in &function[block].body {
            match function[value].op {
                Op::Load(Access { space: Space::Shared, .. }) => {
                    is_reading |= strides.is_uniform(function[value].args[0]);
                }
                Op::Store(Access { space: Space::Shared, .. }) => {
                    early_stores.extend(std::mem::take(&mut is_reading).then_some(value));
                }
                Op::Barrier(_) | Op::Warp(Warp::Sync | Warp::Converge) => is_reading = false,
                _ => {}
            }
        }
        for &next in cfg.successors(block).iter().filter(|_| is_reading) {
            if !std::mem::replace(&mut is_entered_reading[next.index()], true) {
                pending.push((next, true));
            }
        }
    }
    rewrite(function, |b, site| {
        if early_stores.contains(&site.value) {
            b.warp(Warp::Converge, &[]);
        }
        None
    });
}

/// All lanes of a warp in lock step may run the same code on the same memory, as if they were one
/// thread. So none may write until the others have done the reads that come before.
pub(crate) fn converge_before_writes(function: &mut Function) {
    for block in function.block_ids() {
        let mut may_have_read = true;
        for value in std::mem::take(&mut function[block].body) {
            let op = function[value].op;
            if op.access().is_some_and(|access| access.space != Space::Local) {
                if may_have_read && !matches!(op, Op::Load(_)) {
                    let location = function[value].location;
                    let meeting =
                        function.create(Op::Warp(Warp::Converge), Type::Void, &[], location);
                    function[block].body.push(meeting);
                }
                may_have_read = !matches!(op, Op::Store(_));
            }
            function[block].body.push(value);
        }
    }
}
