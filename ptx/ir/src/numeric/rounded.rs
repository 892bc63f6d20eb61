//! Correctly rounded arithmetic in all four directions, from operations that round to the nearest.
//!
//! A directed result is the nearest one, or its neighbour if the nearest lies on the wrong side of
//! the exact value. A fused multiply-add finds the side. Where that residual underflows it still
//! keeps its sign, as -0 or +0, while an exact zero is always +0; so no range needs a slow path.

use super::float::{
    constant, either, flip, flush, flush_if, is_saturated, largest, sign_bit, sign_of,
    smallest_normal,
};
use crate::{Binary, Builder, Rounding, Type, Unary, Value};

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add(Value, Value),
    Sub(Value, Value),
    Mul(Value, Value),
    Fma(Value, Value, Value),
    Div(Value, Value),
    Sqrt(Value),
}

use Arithmetic::{Add, Div, Fma, Mul, Sqrt, Sub};

impl Arithmetic {
    pub(super) fn map(self, f: impl Fn(Value) -> Value) -> Self {
        match self {
            Add(x, y) => Add(f(x), f(y)),
            Sub(x, y) => Sub(f(x), f(y)),
            Mul(x, y) => Mul(f(x), f(y)),
            Fma(x, y, z) => Fma(f(x), f(y), f(z)),
            Div(x, y) => Div(f(x), f(y)),
            Sqrt(x) => Sqrt(f(x)),
        }
    }

    pub(super) fn nearest(self, b: &Builder) -> Value {
        match self {
            Add(x, y) => b.fadd(x, y),
            Sub(x, y) => b.fsub(x, y),
            Mul(x, y) => b.fmul(x, y),
            Fma(x, y, z) => b.fma(x, y, z),
            Div(x, y) => b.fdiv(x, y),
            Sqrt(x) => b.unary(Unary::Sqrt, x),
        }
    }

    pub fn rounded(self, b: &Builder, rounding: Rounding) -> Value {
        if rounding == Rounding::NearestEven {
            return self.nearest(b);
        }
        // Terms that cancel give -0 when rounding down, which is +0 mirrored.
        let nearest = match (self, rounding) {
            (Sub(x, y), _) => return Add(x, b.fneg(y)).rounded(b, rounding),
            (Fma(x, y, z), _) if stays_near_addend(b, x, y, z) => {
                return fma_near_addend(b, rounding, x, y, z);
            }
            (Add(x, y), Rounding::Down) => b.fneg(b.fsub(b.fneg(x), y)),
            (Fma(x, y, z), Rounding::Down) => b.fneg(b.fma(b.fneg(x), y, b.fneg(z))),
            _ => self.nearest(b),
        };
        // Mirrors the problem so that it is one of rounding down.
        let mirror = |x| match rounding {
            Rounding::Down => x,
            Rounding::Up => b.fneg(x),
            _ => flip(b, x, sign_of(b, nearest)),
        };
        let result = mirror(nearest);
        let too_high = match self {
            Add(x, y) | Sub(x, y) => b.fgt(mirror(excess_of_sum(b, x, y, nearest)), 0.0),
            Mul(x, y) => is_negative(b, b.fma(mirror(x), y, b.fneg(result))),
            Fma(x, y, z) => is_negative(b, fma_residual(b, mirror(x), y, mirror(z), result)),
            Div(x, y) => {
                let dividend = flip(b, mirror(x), sign_of(b, y));
                is_negative(b, b.fma(b.fneg(result), b.fabs(y), dividend))
            }
            Sqrt(x) => {
                let magnitude = b.fabs(nearest);
                let [root, square] = [magnitude, b.fabs(x)]
                    .map(|value| if rounding == Rounding::Up { b.fneg(value) } else { value });
                is_negative(b, b.fma(b.fneg(root), magnitude, square))
            }
        };
        let bits = b.bits_of(nearest);
        let step = match rounding {
            Rounding::TowardZero => b.constant(b.ty(bits), 1),
            _ => b.or(b.shr_signed(b.bits_of(result), b.ty(bits).bits() - 1), 1),
        };
        b.select(too_high, b.bitcast(b.sub(bits, step), b.ty(nearest)), nearest)
    }

    /// With `.ftz`, which flushes a result that would be subnormal if exponents had no lower end.
    pub fn flushed(self, b: &Builder, rounding: Rounding) -> Value {
        let operation = self.map(|x| flush(b, x));
        let result = operation.rounded(b, rounding);
        let smallest = smallest_normal(b.ty(result));
        let twice = |x| b.fadd(x, x);
        // Doubling a result near the smallest normal gives it its full precision.
        let doubled = match operation {
            Sqrt(_) => return result,
            Add(..) | Sub(..) => return flush(b, result),
            Fma(_, _, z) if is_moderate(b, z) => return result,
            // No quotient is so near below a power of two that it rounds up to it.
            Div(x, y) => {
                let tiny = b.flt(b.fabs(b.fmul(x, smallest.recip())), b.fabs(y));
                return flush_if(b, tiny, result);
            }
            Mul(x, y) => Mul(twice(x), y),
            Fma(x, y, z) => Fma(twice(x), y, twice(z)),
        };
        flush_if(b, b.flt(b.fabs(doubled.rounded(b, rounding)), 2.0 * smallest), result)
    }
}

/// Has its sign bit set and is no NaN.
fn is_negative(b: &Builder, x: Value) -> Value {
    b.le_signed(b.bits_of(x), b.bits_of(b.float(b.ty(x), f64::NEG_INFINITY)))
}

/// `sum - (x + y)` exactly, where `sum` is that rounded to the nearest. It is infinite if the sum
/// overflowed, and a NaN if a term is not finite.
pub(super) fn excess_of_sum(b: &Builder, x: Value, y: Value, sum: Value) -> Value {
    let ordered = b.fge(b.fabs(x), b.fabs(y));
    b.fsub(b.fsub(sum, b.select(ordered, x, y)), b.select(ordered, y, x))
}

/// A constant so far from both ends of the range that a sum with it needs no care there.
fn is_moderate(b: &Builder, x: Value) -> bool {
    constant(b, x).is_some_and(|known| (1e-18..1e18).contains(&known.abs()))
}

/// Something with the sign of `x * y + z - nearest`, or a NaN if an operand is not finite.
///
/// `z - nearest` is split exactly into `difference - excess`. Where the excess is not zero, the
/// product nearly cancels the difference, and their sum is exact if it is close to the excess.
fn fma_residual(b: &Builder, x: Value, y: Value, z: Value, nearest: Value) -> Value {
    let ty = b.ty(x);
    let [x, z, nearest] = if is_moderate(b, z) {
        [x, z, nearest]
    } else {
        // Keeps the product's last bit above underflow, and the difference below overflow.
        let headroom = if ty == Type::F32 { 2f64.powi(28) } else { 2f64.powi(57) };
        let size = b.fadd(b.fabs(z), b.fabs(nearest));
        let shrink = either(b, b.feq(size, f64::INFINITY), x, 0.25, 1.0);
        let is_small = b.flt(size, smallest_normal(ty) * headroom);
        let scale = b.select(is_small, b.float(ty, headroom), shrink);
        [x, z, nearest].map(|value| b.fmul(value, scale))
    };
    let difference = b.fsub(z, nearest);
    let excess = excess_of_sum(b, z, b.fneg(nearest), difference);
    // After an overflow the excess is a NaN, which must not hide the infinite residual.
    b.fsub(b.fma(x, y, difference), b.binary(Binary::FMin, excess, largest(ty)))
}

/// Whether `x * y + z` is known to be within a factor of two of `z`, as in every `expf`.
fn stays_near_addend(b: &Builder, x: Value, y: Value, z: Value) -> bool {
    let bounded = constant(b, y).zip(constant(b, z)).is_some_and(|(y, z)| y.abs() <= z.abs() / 2.0);
    bounded && is_moderate(b, z) && is_saturated(b, x)
}

fn fma_near_addend(b: &Builder, rounding: Rounding, x: Value, y: Value, z: Value) -> Value {
    // The sign of a zero is lost here, so `x` can take the form that GPUs clamp for free.
    let x = b.binary(Binary::FMin, b.binary(Binary::FMax, b.arg(b.arg(x, 1), 0), 0.0), 1.0);
    let nearest = b.fma(x, y, z);
    let ty = b.ty(nearest);
    let negative = b.as_constant(z).is_some_and(|bits| bits & sign_bit(ty) != 0);
    let up = rounding == Rounding::Up || rounding == Rounding::TowardZero && negative;
    let residual =
        if up { b.fma(b.fneg(x), y, b.fsub(nearest, z)) } else { b.fma(x, y, b.fsub(z, nearest)) };
    let wrong_side = b.shr_signed(b.bits_of(residual), ty.bits() - 1);
    let op = if up == negative { Binary::Add } else { Binary::Sub };
    b.bitcast(b.binary(op, b.bits_of(nearest), wrong_side), ty)
}
