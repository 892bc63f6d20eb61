//! For `Workaround::ShufflesInPlace`.

use ptx_ir::{Binary, Conversion, Function, Group, Op, Value};
use rustc_hash::FxHashSet;

use super::hide;
use crate::edit::rewrite;

/// Gives a register of its own to each shuffle that could be coalesced with a phi.
pub(crate) fn separate_results(function: &mut Function) {
    if !function.contains(|op| op == Op::Group(Group::Shuffle)) {
        return;
    }
    let coalescable = copied_to_phis(function);
    rewrite(function, |b, site| {
        // A shuffle from one lane is a broadcast, which reads before it writes.
        let permutes =
            site.op == Op::Group(Group::Shuffle) && b.as_constant(site.args[2]).is_none();
        (permutes && coalescable.contains(&site.value))
            .then(|| hide(b, b.emit(site.op, b.ty(site.value), &site.args)))
    });
}

fn copied_to_phis(function: &Function) -> FxHashSet<Value> {
    let phis = function.block_ids().flat_map(|block| &function[block].phis);
    let mut pending: Vec<Value> = phis.copied().collect();
    let mut copied = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if copied.insert(value) && may_become_copy(function[value].op) {
            pending.extend(&function[value].args);
        }
    }
    copied
}

/// Whether the vendor's compiler may fold the operation to one of its operands.
fn may_become_copy(op: Op) -> bool {
    use Binary::{And, Or, Shl, ShrSigned, ShrUnsigned, Xor};
    use Conversion::{Bitcast, SignExtend, Truncate, ZeroExtend};
    matches!(
        op,
        Op::Phi
            | Op::Select
            | Op::BuildVector
            | Op::ExtractElement(_)
            | Op::Convert(Bitcast | Truncate | ZeroExtend | SignExtend)
            | Op::Binary(And | Or | Xor | Shl | ShrSigned | ShrUnsigned)
    )
}
