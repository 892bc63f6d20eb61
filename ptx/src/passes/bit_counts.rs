//! For `Workaround::TrailingZeros`.

use super::edit::rewrite;
use crate::abi::Hidden;
use crate::ir::{Function, Op, Unary};

/// Combines the operand of each bit count with a zero that the vendor's compiler cannot know, so
/// that it recognises no idiom there.
pub(super) fn hide_operands(function: &mut Function) {
    rewrite(function, |b, site| {
        if matches!(site.op, Op::Unary(Unary::CountOnes | Unary::LeadingZeros)) {
            let zero = b.resize_unsigned(b.hidden(Hidden::Zero), b.ty(site.value));
            let hidden = b.xor(site.args[0], zero);
            b.function_mut()[site.value].args[0] = hidden;
        }
        None
    });
}
