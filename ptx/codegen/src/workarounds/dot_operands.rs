//! For `Workaround::DotOperands`.

use ptx_ir::{Binary, BlockShape, Conversion, Function, Op, Value};
use rustc_hash::FxHashSet;

use super::hide;
use crate::edit::{build, rewrite};
use crate::opt::known_bits::KnownBits;

/// Combines each factor that may be an extended 16-bit value with a zero that the vendor's compiler
/// cannot know.
pub(crate) fn hide_extensions(function: &mut Function, shape: BlockShape) {
    if !function.contains(|op| matches!(op, Op::DotProduct { .. })) {
        return;
    }
    let values: Vec<Value> = function.body_values().collect();
    let mut known = KnownBits::new(function, shape);
    let mut narrow = FxHashSet::default();
    build(function, |b| {
        for value in values {
            known.learn(b, value);
            if !matches!(b.op(value), Op::DotProduct { .. }) {
                continue;
            }
            for factor in [b.arg(value, 0), b.arg(value, 1)] {
                let may_extend_sign = matches!(
                    b.op(factor),
                    Op::Convert(Conversion::SignExtend)
                        | Op::Binary(Binary::ShrSigned)
                        | Op::ExtractBits { .. }
                );
                let is_short_negative = b.as_constant(factor).is_some_and(|it| it >= 0xffff_8000);
                if may_extend_sign || is_short_negative || known.of(b, factor).most <= 0xffff {
                    narrow.insert((value, factor));
                }
            }
        }
    });
    rewrite(function, |b, site| {
        for (index, &factor) in site.args.iter().enumerate() {
            if narrow.contains(&(site.value, factor)) {
                let hidden = hide(b, factor);
                b.function_mut()[site.value].args[index] = hidden;
            }
        }
        None
    });
}
