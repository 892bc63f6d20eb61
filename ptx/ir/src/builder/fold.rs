//! Local simplifications. They are those that our own analyses need; the vendor's compiler does
//! the rest. Each looks a bounded distance into its arguments.

use smallvec::SmallVec;

use crate::evaluate::evaluate;
use crate::{Binary, Builder, Comparison, Conversion, Op, Type, Unary, Value, WorkItem, window};

pub(super) fn fold(b: &Builder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    let &first = args.first()?;
    let from = b.ty(first);
    if op == Op::Convert(Conversion::Bitcast) && from.lanes() != ty.lanes() {
        return cast_mask(b, first, ty);
    }
    let constants: Option<SmallVec<[u64; 4]>> = args.iter().map(|&a| b.as_constant(a)).collect();
    if let Some(bits) = constants.and_then(|constants| evaluate(op, from.lane(), &constants)) {
        return Some(b.constant(ty, bits));
    }
    match (op, args) {
        (Op::Binary(op), &[x, y]) if !op.is_float() => binary(b, op, ty, x, y),
        (Op::Compare(_) | Op::Convert(_), _) if ty.is_vector() => None,
        (Op::Compare(comparison), &[x, y]) => compare(b, comparison, x, y),
        (Op::Convert(conversion), &[x]) => convert(b, conversion, ty, x),
        (Op::Select, &[condition, then, otherwise]) => select(b, condition, then, otherwise),
        (Op::Unary(Unary::Not), &[x]) if b.op(x) == op => Some(b.arg(x, 0)),
        (Op::ExtractElement(_), &[x]) if b.as_constant(x).is_some() => {
            Some(b.constant(ty, b.as_constant(x)?))
        }
        (Op::ExtractElement(lane), &[x]) if b.op(x) == Op::BuildVector => {
            Some(b.arg(x, lane.into()))
        }
        _ => None,
    }
}

/// Between a vector of `Bool`s and its bits.
fn cast_mask(b: &Builder, x: Value, ty: Type) -> Option<Value> {
    match b.op(x) {
        Op::Constant(0) => Some(b.constant(ty, 0)),
        Op::Constant(bits) if bits == b.ty(x).mask() => Some(b.constant(ty, u64::MAX)),
        Op::Convert(Conversion::Bitcast) if b.ty(b.arg(x, 0)) == ty => Some(b.arg(x, 0)),
        _ => None,
    }
}

/// The `x` and `c` of a value that is `x op c` for a constant `c`.
fn with_constant(b: &Builder, op: Binary, value: Value) -> Option<(Value, u64)> {
    if b.op(value) != Op::Binary(op) {
        return None;
    }
    Some((b.arg(value, 0), b.as_constant(b.arg(value, 1))?))
}

fn binary(b: &Builder, op: Binary, ty: Type, x: Value, y: Value) -> Option<Value> {
    use Binary::*;
    let commutes = matches!(op, Add | Mul | And | Or | Xor);
    let Some(constant) = b.as_constant(y) else {
        return match op {
            _ if commutes && b.as_constant(x).is_some() => Some(b.binary(op, y, x)),
            And | Or if x == y => Some(x),
            Sub | Xor if x == y => Some(b.constant(ty, 0)),
            _ => None,
        };
    };
    let all_ones = constant == ty.mask();
    match (op, constant) {
        (Add | Sub | Or | Xor | Shl | ShrSigned | ShrUnsigned | RotateLeft, 0) => Some(x),
        (Mul | DivSigned | DivUnsigned, 1) => Some(x),
        (Mul | And, 0) => Some(y),
        (And, _) if all_ones => Some(x),
        (Or, _) if all_ones => Some(y),
        (Xor, _) if all_ones => Some(b.not(x)),
        (Sub, _) => Some(b.add(x, constant.wrapping_neg())),
        (DivUnsigned, _) if constant.is_power_of_two() => Some(b.shr_unsigned(x, constant.ilog2())),
        (RemUnsigned, _) if constant.is_power_of_two() => Some(b.and(x, constant - 1)),
        _ if commutes => {
            let (inner, earlier) = with_constant(b, op, x)?;
            let merged = evaluate(Op::Binary(op), ty.lane(), &[earlier, constant])?;
            Some(b.binary(op, inner, merged))
        }
        _ => None,
    }
}

/// Sees through the integers in which PTX keeps truth values.
fn compare(b: &Builder, comparison: Comparison, x: Value, y: Value) -> Option<Value> {
    if b.op(x) != Op::Select {
        return None;
    }
    let outcome = |side| {
        let constants = [b.as_constant(b.arg(x, side))?, b.as_constant(y)?];
        evaluate(Op::Compare(comparison), b.ty(x), &constants)
    };
    let (then, otherwise) = (outcome(1)?, outcome(2)?);
    Some(b.select(b.arg(x, 0), b.bool(then != 0), otherwise))
}

fn select(b: &Builder, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
    if let Some(taken) = b.as_constant(condition) {
        return Some(if taken != 0 { then } else { otherwise });
    }
    if then == otherwise {
        return Some(then);
    }
    if b.op(condition) == Op::Unary(Unary::Not) {
        return Some(b.select(b.arg(condition, 0), otherwise, then));
    }
    match (b.ty(then), b.as_constant(then), b.as_constant(otherwise)) {
        (Type::Bool, Some(1), Some(0)) => Some(condition),
        (Type::Bool, Some(0), Some(1)) => Some(b.not(condition)),
        _ => None,
    }
}

fn convert(b: &Builder, conversion: Conversion, ty: Type, x: Value) -> Option<Value> {
    use Conversion::*;
    match (conversion, b.op(x)) {
        (Bitcast, Op::Convert(Bitcast)) => Some(b.bitcast(b.arg(x, 0), ty)),
        (Truncate, Op::Convert(inner @ (Truncate | ZeroExtend | SignExtend))) => {
            Some(b.resize(b.arg(x, 0), ty, inner == SignExtend))
        }
        (ZeroExtend | SignExtend, Op::Convert(ZeroExtend)) => {
            Some(b.resize_unsigned(b.arg(x, 0), ty))
        }
        (ZeroExtend | SignExtend, Op::Convert(Truncate))
            if b.ty(x) == Type::I32
                && matches!(b.op(b.arg(x, 0)), Op::WorkItem(WorkItem::LocalId, _)) =>
        {
            Some(b.arg(x, 0))
        }
        (SignExtend, Op::Convert(SignExtend)) => Some(b.resize_signed(b.arg(x, 0), ty)),
        (Truncate, Op::ToGeneric(space)) if window(space).is_some() => {
            Some(b.resize_unsigned(b.arg(x, 0), ty))
        }
        // Shared and local addresses are often computed in 64 bits, and only then cut.
        (Truncate, Op::Binary(op)) if ty == Type::I32 && is_widened(b, x, 4) => {
            let [left, right] = [0, 1].map(|side| b.resize_unsigned(b.arg(x, side), ty));
            Some(b.binary(op, left, right))
        }
        _ => None,
    }
}

/// Whether the low half of a value can be computed from 32-bit values with no conversion left.
fn is_widened(b: &Builder, value: Value, depth: u32) -> bool {
    let widened = |side| depth > 0 && is_widened(b, b.arg(value, side), depth - 1);
    match b.op(value) {
        Op::Constant(_) | Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) => true,
        Op::ToGeneric(space) => window(space).is_some(),
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Or) => {
            widened(0) && widened(1)
        }
        Op::Binary(Binary::Shl) => {
            b.as_constant(b.arg(value, 1)).is_some_and(|count| count < 32) && widened(0)
        }
        _ => false,
    }
}
