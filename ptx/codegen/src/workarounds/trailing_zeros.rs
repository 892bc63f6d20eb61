//! For `Workaround::TrailingZeros`.

use ptx_ir::{Function, Op, Unary};

use super::hide;
use crate::edit::rewrite;

/// Combines the operand of each bit count with a zero that the vendor's compiler cannot know, so
/// that it recognises no idiom there.
pub(crate) fn hide_operands(function: &mut Function) {
    rewrite(function, |b, site| {
        if matches!(site.op, Op::Unary(Unary::CountOnes | Unary::LeadingZeros)) {
            let hidden = hide(b, site.args[0]);
            b.function_mut()[site.value].args[0] = hidden;
        }
        None
    });
}
