//! For `Workaround::SpeculatedDivision`.
//!
//! ```text
//! div x, y      hidden = xor y, zero
//!               div x, select (hidden == 0), 1, hidden
//! ```

use ptx_ir::abi::Implicit;
use ptx_ir::{Binary, Function, Op};

use crate::edit::rewrite;

/// Guards each divisor by a test that the vendor's compiler cannot prove needless.
pub(crate) fn guard_divisors(function: &mut Function) {
    rewrite(function, |b, site| {
        let signed = matches!(site.op, Op::Binary(Binary::DivSigned | Binary::RemSigned));
        let divides =
            signed || matches!(site.op, Op::Binary(Binary::DivUnsigned | Binary::RemUnsigned));
        if divides && b.as_constant(site.args[1]).is_none() {
            let ty = b.ty(site.value);
            let hidden = b.xor(site.args[1], b.resize_unsigned(b.implicit(Implicit::Zero), ty));
            let overflows = b.and(b.eq(site.args[0], 1u64 << (ty.bits() - 1)), b.eq(hidden, -1));
            let traps = b.or(b.eq(hidden, 0), b.and(overflows, b.bool(signed)));
            let divisor = b.select(traps, b.constant(ty, 1), hidden);
            b.function_mut()[site.value].args[1] = divisor;
        }
        None
    });
}
