//! For `Workaround::TrailingZeros`.

use ptx_ir::abi::Implicit;
use ptx_ir::{Function, Op, Unary};

use crate::edit::rewrite;

/// Combines the operand of each bit count with a zero that the vendor's compiler cannot know, so
/// that it recognises no idiom there.
pub(crate) fn hide_operands(function: &mut Function) {
    rewrite(function, |b, site| {
        if matches!(site.op, Op::Unary(Unary::CountOnes | Unary::LeadingZeros)) {
            let zero = b.resize_unsigned(b.implicit(Implicit::Zero), b.ty(site.value));
            let hidden = b.xor(site.args[0], zero);
            b.function_mut()[site.value].args[0] = hidden;
        }
        None
    });
}
