//! What `F32` and `F64` instructions do besides rounded arithmetic.

use crate::{Approx, Binary, Builder, Comparison, Conversion, Op, Type, Unary, Value};

/// Bounds the time that [`is_flushed`] takes.
const MAX_PHI_ARGUMENTS: usize = 4;

pub fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

pub fn smallest_normal(ty: Type) -> f64 {
    if ty == Type::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
}

pub fn largest(ty: Type) -> f64 {
    if ty == Type::F32 { f32::MAX.into() } else { f64::MAX }
}

pub fn constant(b: &Builder, x: Value) -> Option<f64> {
    let bits = b.as_constant(x)?;
    Some(if b.ty(x) == Type::F32 {
        f32::from_bits(bits as u32).into()
    } else {
        f64::from_bits(bits)
    })
}

/// One of two constants, in the type of `like`.
pub fn either(b: &Builder, condition: Value, like: Value, then: f64, otherwise: f64) -> Value {
    b.select(condition, b.float(b.ty(like), then), otherwise)
}

/// The sign bit alone, as an integer.
pub fn sign_of(b: &Builder, x: Value) -> Value {
    b.and(b.bits_of(x), sign_bit(b.ty(x)))
}

/// `x`, negated if `sign`, a result of [`sign_of`], is set.
pub fn flip(b: &Builder, x: Value, sign: Value) -> Value {
    b.bitcast(b.xor(b.bits_of(x), sign), b.ty(x))
}

pub fn copy_sign(b: &Builder, sign: Value, magnitude: Value) -> Value {
    let ty = b.ty(magnitude);
    b.bitcast(b.or(b.and(b.bits_of(magnitude), !sign_bit(ty)), sign_of(b, sign)), ty)
}

pub fn is_tiny(b: &Builder, x: Value) -> Value {
    b.flt(b.fabs(x), smallest_normal(b.ty(x)))
}

/// A zero with the sign of `x` if the condition holds.
pub fn flush_if(b: &Builder, condition: Value, x: Value) -> Value {
    b.select(condition, b.bitcast(sign_of(b, x), b.ty(x)), x)
}

/// `.ftz`
pub fn flush(b: &Builder, x: Value) -> Value {
    match constant(b, x) {
        Some(known) => flush_if(b, b.bool(known.abs() < smallest_normal(b.ty(x))), x),
        None if is_flushed(b, x) => x,
        None => flush_if(b, is_tiny(b, x), x),
    }
}

/// Whether `x` is known to be no subnormal. Code built with `-ftz` flushes every operand and result,
/// so most operands need nothing more.
pub fn is_flushed(b: &Builder, x: Value) -> bool {
    is_flushed_within(b, x, 3)
}

fn is_flushed_within(b: &Builder, x: Value, depth: u32) -> bool {
    use Conversion::{SignedToFloat, UnsignedToFloat};
    let flushed = |index| depth > 0 && is_flushed_within(b, b.arg(x, index), depth - 1);
    match b.op(x) {
        Op::Constant(_) => flush(b, x) == x,
        Op::Convert(SignedToFloat(_) | UnsignedToFloat(_)) | Op::Unary(Unary::Round(_)) => true,
        Op::Flushing(_) => true,
        Op::Convert(Conversion::FloatToFloat(_)) => b.ty(b.arg(x, 0)) == Type::F16,
        Op::Phi => {
            let count = b.function()[x].args.len();
            count <= MAX_PHI_ARGUMENTS && (0..count).all(flushed)
        }
        Op::Approx { function, flush } => flush && function != Approx::Tanh,
        Op::Unary(Unary::FNeg | Unary::FAbs) => flushed(0),
        Op::Binary(Binary::FMin | Binary::FMax) => flushed(0) && flushed(1),
        Op::Select if covers_subnormals(b, b.arg(x, 0), b.arg(x, 2)) => flushed(1),
        Op::Select => flushed(1) && flushed(2),
        Op::Convert(Conversion::Bitcast) => {
            let bits = b.arg(x, 0);
            b.op(bits) == Op::Binary(Binary::And)
                && b.as_constant(b.arg(bits, 1)) == Some(sign_bit(b.ty(x)))
        }
        _ => false,
    }
}

/// Whether a condition is one that `.ftz` makes for `x`: of `x` itself, or of a product doubled.
fn covers_subnormals(b: &Builder, condition: Value, x: Value) -> bool {
    if b.op(condition) != Op::Compare(Comparison::FLt)
        || b.op(b.arg(condition, 0)) != Op::Unary(Unary::FAbs)
    {
        return false;
    }
    let tested = b.arg(b.arg(condition, 0), 0);
    let bound = constant(b, b.arg(condition, 1)).map(|bound| bound / smallest_normal(b.ty(x)));
    if tested == x {
        return bound == Some(1.0);
    }
    let is_doubled = |index| {
        let (sum, term) = (b.arg(tested, index), b.arg(x, index));
        b.op(sum) == Op::Binary(Binary::FAdd) && [b.arg(sum, 0), b.arg(sum, 1)] == [term; 2]
    };
    bound == Some(2.0)
        && b.op(tested) == b.op(x)
        && (b.op(x) == Op::Binary(Binary::FMul) || b.op(x) == Op::Fma && is_doubled(2))
        && is_doubled(0)
        && b.arg(tested, 1) == b.arg(x, 1)
}

/// `.sat`: NaNs and -0 become +0.
pub fn saturate(b: &Builder, x: Value) -> Value {
    b.select(b.fgt(x, 0.0), b.binary(Binary::FMin, x, 1.0), 0.0)
}

/// Whether `x` is a result of [`saturate`].
pub fn is_saturated(b: &Builder, x: Value) -> bool {
    b.op(x) == Op::Select && {
        let [condition, then, otherwise] = [0, 1, 2].map(|index| b.arg(x, index));
        b.op(condition) == Op::Compare(Comparison::FLt)
            && b.op(then) == Op::Binary(Binary::FMin)
            && b.arg(condition, 1) == b.arg(then, 0)
            && [b.arg(condition, 0), b.arg(then, 1), otherwise].map(|c| constant(b, c))
                == [Some(0.0), Some(1.0), Some(0.0)]
    }
}

/// `.relu`: NaNs stay, and -0 becomes +0.
pub fn relu(b: &Builder, x: Value) -> Value {
    b.select(b.fle(x, 0.0), b.float(b.ty(x), 0.0), x)
}

/// `min` or `max`, for which -0 is below +0.
#[derive(Clone, Copy)]
pub struct Extremum {
    pub greatest: bool,
    /// `.NaN`: one NaN makes the result a NaN.
    pub propagate_nan: bool,
    /// `.xorsign.abs`
    pub xor_sign: bool,
}

impl Extremum {
    pub fn apply(self, b: &Builder, x: Value, y: Value) -> Value {
        let ty = b.ty(x);
        let op = if self.greatest { Binary::FMax } else { Binary::FMin };
        let is_nonzero = |value| constant(b, value).is_some_and(|known| known != 0.0);
        let result = if self.xor_sign {
            let sign = sign_of(b, b.xor(b.bits_of(x), b.bits_of(y)));
            flip(b, b.binary(op, b.fabs(x), b.fabs(y)), sign)
        } else if is_nonzero(x) || is_nonzero(y) {
            b.binary(op, x, y)
        } else if self.greatest && b.as_constant(y) == Some(0) {
            b.select(b.fgt(x, y), x, y)
        } else {
            let merge = if self.greatest { Binary::And } else { Binary::Or };
            let of_equals = b.bitcast(b.binary(merge, b.bits_of(x), b.bits_of(y)), ty);
            b.select(b.feq(x, y), of_equals, b.binary(op, x, y))
        };
        if self.propagate_nan {
            let nan = b.constant(ty, !sign_bit(ty));
            b.select(b.compare(Comparison::FUnordered, x, y), nan, result)
        } else {
            result
        }
    }
}

/// `testp`. `None` if there is no such class.
pub fn is_in_class(b: &Builder, class: &str, x: Value) -> Option<Value> {
    let is_finite = || b.flt(b.fabs(x), f64::INFINITY);
    let is_subnormal = || b.and(is_tiny(b, x), b.not(b.feq(x, 0.0)));
    Some(match class {
        "finite" => is_finite(),
        "infinite" => b.feq(b.fabs(x), f64::INFINITY),
        "number" => b.not(b.is_nan(x)),
        "notanumber" => b.is_nan(x),
        // The hardware counts zero as normal.
        "normal" => b.and(is_finite(), b.not(is_subnormal())),
        "subnormal" => is_subnormal(),
        _ => return None,
    })
}

/// The comparison with this PTX name, if there is one.
pub fn compare(b: &Builder, name: &str, x: Value, y: Value) -> Option<Value> {
    let differ = || b.or(b.flt(x, y), b.fgt(x, y));
    Some(match name {
        "eq" => b.feq(x, y),
        "ne" => differ(),
        "lt" => b.flt(x, y),
        "le" => b.fle(x, y),
        "gt" => b.fgt(x, y),
        "ge" => b.fge(x, y),
        "equ" => b.not(differ()),
        "neu" => b.not(b.feq(x, y)),
        "ltu" => b.not(b.fge(x, y)),
        "leu" => b.not(b.fgt(x, y)),
        "gtu" => b.not(b.fle(x, y)),
        "geu" => b.not(b.flt(x, y)),
        "num" => b.not(b.compare(Comparison::FUnordered, x, y)),
        "nan" => b.compare(Comparison::FUnordered, x, y),
        _ => return None,
    })
}
