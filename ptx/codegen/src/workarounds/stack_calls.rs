//! Correctly rounded division and square root of doubles, by digit recurrence on integers.
//!
//! Each digit is estimated in single precision, and the remainder is exact. The products wrap, but
//! a true remainder is small, so its low 64 bits are all of it.

use ptx_ir::{Binary, Builder, Conversion, Function, Math, Op, Rounding, Type, Unary, Value};

use super::emulated_doubles::{BIAS, FRACTION_BITS, SIGN, exponent, shift_and_round};
use crate::edit::rewrite;

const INFINITY: u64 = f64::INFINITY.to_bits();
const HIDDEN_BIT: u64 = 1 << FRACTION_BITS;

/// For `Workaround::StackCalls`. In a subroutine, the vendor's own versions lose their tables.
pub(crate) fn expand(function: &mut Function) {
    rewrite(function, |b, site| {
        if b.ty(site.value) != Type::F64 {
            return None;
        }
        let bits = |index: usize| b.bits_of(site.args[index]);
        let result = match site.op {
            Op::Binary(Binary::FDiv) => divide(b, bits(0), bits(1)),
            Op::Unary(Unary::Sqrt) => square_root(b, bits(0)),
            Op::Unary(Unary::Accurate(Math::Rsqrt)) => {
                divide(b, b.u64(1f64.to_bits()), square_root(b, bits(0)))
            }
            _ => return None,
        };
        Some(b.bitcast(result, Type::F64))
    });
}

/// The significand with its top bit at 52, and the biased exponent, which is below 1 for a subnormal.
fn normalise(b: &Builder, magnitude: Value) -> (Value, Value) {
    let zeros = b.resize_unsigned(b.unary(Unary::LeadingZeros, magnitude), Type::I32);
    let shift = b.sub(b.max_unsigned(zeros, 11), 11);
    let significand = b.or(b.and(b.shl(magnitude, shift), HIDDEN_BIT - 1), HIDDEN_BIT);
    (significand, b.sub(b.max_unsigned(exponent(b, magnitude), 1), shift))
}

fn to_single(b: &Builder, integer: Value) -> Value {
    b.convert(Conversion::SignedToFloat(Rounding::NearestEven), integer, Type::F32)
}

fn nearest_integer(b: &Builder, single: Value) -> Value {
    let whole = b.unary(Unary::Round(Rounding::NearestEven), single);
    b.resize_signed(b.convert(Conversion::FloatToSigned, whole, Type::I32), Type::I64)
}

/// Rounds 55 `digits` that are less than one unit from the truth, on the side that the sign of the
/// `remainder` tells. Gives the bits of the magnitude.
fn round_digits(b: &Builder, digits: Value, remainder: Value, exponent: Value) -> Value {
    let truncated = b.sub(digits, b.bool_to_int(b.lt_signed(remainder, 0), Type::I64));
    let with_sticky_bit = b.or(b.shl(truncated, 1), b.bool_to_int(b.ne(remainder, 0), Type::I64));
    let subnormal_shift = b.min_signed(b.max_signed(b.sub(b.u32(1), exponent), 0), 58);
    let count = b.add(subnormal_shift, 3);
    let rounded = shift_and_round(b, with_sticky_bit, count, b.u64(0), Rounding::NearestEven);
    // The hidden bit adds one to the exponent.
    let field = b.sub(b.min_signed(b.max_signed(exponent, 1), 2047), 1);
    let bits = b.add(rounded, b.shl(b.resize_unsigned(field, Type::I64), FRACTION_BITS));
    b.min_unsigned(bits, INFINITY)
}

fn divide(b: &Builder, x: Value, y: Value) -> Value {
    const DIGIT_BITS: u32 = 18;
    let (x_magnitude, y_magnitude) = (b.and(x, !SIGN), b.and(y, !SIGN));
    let (dividend, x_exponent) = normalise(b, x_magnitude);
    let (divisor, y_exponent) = normalise(b, y_magnitude);
    let extra_shift = b.bool_to_int(b.lt_unsigned(dividend, divisor), Type::I32);
    let exponent = b.sub(b.add(b.sub(x_exponent, y_exponent), BIAS), extra_shift);

    let reciprocal = b.unary(Unary::Native(Math::Reciprocal), to_single(b, divisor));
    let scale = b.fmul(reciprocal, f64::from(1 << DIGIT_BITS));
    let mut remainder = b.shl(dividend, extra_shift);
    let mut quotient = b.u64(0);
    for _ in 0..3 {
        let digit = nearest_integer(b, b.fmul(to_single(b, remainder), scale));
        remainder = b.sub(b.shl(remainder, DIGIT_BITS), b.mul(digit, divisor));
        quotient = b.add(b.shl(quotient, DIGIT_BITS), digit);
    }
    let finite = round_digits(b, quotient, remainder, exponent);

    let is_zero = b.or(b.eq(x_magnitude, 0), b.eq(y_magnitude, INFINITY));
    let is_infinite = b.or(b.eq(x_magnitude, INFINITY), b.eq(y_magnitude, 0));
    let has_nan = b.gt_unsigned(b.max_unsigned(x_magnitude, y_magnitude), INFINITY);
    let magnitude = b.select(is_zero, b.u64(0), b.select(is_infinite, b.u64(INFINITY), finite));
    let signed = b.or(magnitude, b.and(b.xor(x, y), SIGN));
    b.select(b.or(has_nan, b.and(is_zero, is_infinite)), b.u64(f64::NAN.to_bits()), signed)
}

fn square_root(b: &Builder, x: Value) -> Value {
    const DIGIT_BITS: u32 = 14;
    let (significand, exponent) = normalise(b, b.and(x, !SIGN));
    let unbiased = b.sub(exponent, BIAS);
    let radicand = b.shl(significand, b.and(unbiased, 1));

    let estimate = b.unary(Unary::Native(Math::Sqrt), to_single(b, radicand));
    let reciprocal = b.unary(Unary::Native(Math::Reciprocal), estimate);
    let remainder = |root, step| b.sub(b.shl(radicand, 2 * DIGIT_BITS * step), b.mul(root, root));
    let mut root = nearest_integer(b, estimate);
    for (step, scale) in [(0, f64::from(1 << DIGIT_BITS) / 2.0), (1, 0.5)] {
        let correction = b.fmul(to_single(b, remainder(root, step)), b.fmul(reciprocal, scale));
        root = b.add(b.shl(root, DIGIT_BITS), nearest_integer(b, correction));
    }
    let exponent = b.add(b.shr_signed(unbiased, 1), BIAS);
    let finite = round_digits(b, root, remainder(root, 2), exponent);

    let is_own_root = b.or(b.eq(b.and(x, !SIGN), 0), b.eq(x, INFINITY));
    let is_negative_or_nan = b.gt_unsigned(x, INFINITY);
    b.select(is_own_root, x, b.select(is_negative_or_nan, b.u64(f64::NAN.to_bits()), finite))
}
