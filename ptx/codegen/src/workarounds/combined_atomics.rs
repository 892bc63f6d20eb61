//! For `Workaround::CombinedAtomics`.

use ptx_ir::abi::Implicit;
use ptx_ir::{Function, Op, Type, WorkItem};

use crate::edit::rewrite;

/// Makes the address of each atomic operation seem to differ between lanes. A constant operand needs
/// no reduction, so counters stay combined.
pub(crate) fn hide_addresses(function: &mut Function) {
    rewrite(function, |b, site| {
        if matches!(site.op, Op::Atomic(..)) && b.as_constant(site.args[1]).is_none() {
            let ids =
                [0, 1, 2].map(|axis| b.emit(Op::WorkItem(WorkItem::LocalId, axis), Type::I64, &[]));
            let zero = b.and(b.or(b.or(ids[0], ids[1]), ids[2]), b.implicit(Implicit::Zero));
            let address = b.add(site.args[0], b.resize_unsigned(zero, b.ty(site.args[0])));
            b.function_mut()[site.value].args[0] = address;
        }
        None
    });
}
