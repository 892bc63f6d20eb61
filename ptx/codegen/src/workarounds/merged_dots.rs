//! For `Workaround::MergedDots`.

use ptx_ir::abi::Implicit;
use ptx_ir::{Binary, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

use crate::edit::rewrite;

/// No product exceeds 2^18, so a sum of this many cannot overflow.
const MOST_TERMS: u32 = 1 << 12;

#[derive(Clone, Copy)]
struct Sum {
    terms: u32,
    is_unsigned: bool,
}

/// Gives each dot product an accumulator, which leaves the vendor's compiler nothing to merge. That is
/// a sum of other products where it can be, and otherwise a zero that the compiler cannot know.
pub(crate) fn add_accumulators(function: &mut Function) {
    if !function.contains(|op| matches!(op, Op::DotProduct { .. })) {
        return;
    }
    let mut sums: FxHashMap<Value, Sum> = FxHashMap::default();
    rewrite(function, |b, site| {
        let (op, args, sum) = match site.op {
            Op::DotProduct { first_signed, second_signed } => {
                let zero = b.resize_unsigned(b.implicit(Implicit::Zero), Type::I32);
                let sum = Sum { terms: 1, is_unsigned: !first_signed && !second_signed };
                (site.op, [site.args[0], site.args[1], zero], sum)
            }
            Op::Binary(Binary::Add) => {
                let orders = [(site.args[0], site.args[1]), (site.args[1], site.args[0])];
                let (product, rest, sum) = orders.into_iter().find_map(|(product, rest)| {
                    Some((product, rest, accumulate(*sums.get(&product)?, *sums.get(&rest)?)?))
                })?;
                (b.op(product), [b.arg(product, 0), b.arg(product, 1), rest], sum)
            }
            _ => return None,
        };
        let value = b.emit(op, Type::I32, &args);
        sums.insert(value, sum);
        Some(value)
    });
}

/// The accumulator of an unsigned product is read as unsigned.
fn accumulate(product: Sum, rest: Sum) -> Option<Sum> {
    let fits = rest.terms < MOST_TERMS && (rest.is_unsigned || !product.is_unsigned);
    (product.terms == 1 && fits).then_some(Sum { terms: rest.terms + 1, ..product })
}
