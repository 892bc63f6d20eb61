//! Works round Intel's GPU compiler's faults on doubles, by computing on their bits.

use ptx_ir::{Binary, Builder, Conversion, Error, Function, Op, Rounding, Type, Unary, Value};

use crate::edit::rewrite;
use crate::legalise::operations::extremum;

pub(crate) const SIGN: u64 = 1 << 63;
pub(crate) const FRACTION_BITS: u32 = 52;
pub(crate) const BIAS: u32 = 1023;

/// For `Workaround::CeilSign`: rounding never changes the sign.
pub(crate) fn keep_sign_of_ceil(function: &mut Function) {
    rewrite(function, |b, site| {
        if site.op != Op::Unary(Unary::Round(Rounding::Up)) || b.ty(site.value) != Type::F64 {
            return None;
        }
        let rounded = b.bits_of(b.emit(site.op, Type::F64, &site.args));
        Some(b.bitcast(b.or(rounded, b.and(b.bits_of(site.args[0]), SIGN)), Type::F64))
    });
}

/// The old compiler copies about 2,000 instructions for each operation. With 64 of them a build took
/// over ten minutes, and with 144 the kernel gave wrong values.
const MAX_OPERATIONS: usize = 48;

/// For `Workaround::EmulatedDoubles`.
pub(crate) fn limit_operations(function: &Function) -> Result<(), Error> {
    let is_emulated = |&value: &Value| {
        function[value].ty == Type::F64 && matches!(function[value].op, Op::Binary(_) | Op::Fma)
    };
    let count = function.body_values().filter(is_emulated).count();
    if count > MAX_OPERATIONS {
        return Err(Error::unsupported(format!(
            "it has {count} operations on doubles, and this driver emulates at most {MAX_OPERATIONS}"
        )));
    }
    Ok(())
}

/// For `Workaround::EmulatedDoubles`: leaves only arithmetic, comparisons and exact conversions.
pub(crate) fn spell_out(function: &mut Function) {
    rewrite(function, |b, site| {
        let &x = site.args.first().filter(|&&x| b.ty(x) == Type::F64)?;
        let bits = match site.op {
            Op::Unary(Unary::FAbs) => b.and(b.bits_of(x), !SIGN),
            Op::Unary(Unary::FNeg) => b.xor(b.bits_of(x), SIGN),
            Op::Unary(Unary::Round(rounding)) => round(b, b.bits_of(x), rounding),
            Op::Binary(op @ (Binary::FMin | Binary::FMax)) => {
                extremum(b, op == Binary::FMax, x, site.args[1])
            }
            Op::Convert(Conversion::FloatToFloat(rounding)) => narrow(b, b.bits_of(x), rounding),
            _ => return None,
        };
        Some(b.bitcast(bits, b.ty(site.value)))
    });
}

/// Whether a directed rounding makes the magnitude larger.
fn rounds_outward(b: &Builder, bits: Value, rounding: Rounding) -> Value {
    match rounding {
        Rounding::Down => b.lt_signed(bits, 0),
        Rounding::Up => b.ge_signed(bits, 0),
        Rounding::NearestEven | Rounding::TowardZero => b.bool(false),
    }
}

/// `magnitude` without its lowest `count` bits, rounded. `bits` has the sign.
pub(crate) fn shift_and_round(
    b: &Builder,
    magnitude: Value,
    count: Value,
    bits: Value,
    rounding: Rounding,
) -> Value {
    let dropped = b.sub(b.shl(b.u64(1), count), 1);
    let increment = match rounding {
        Rounding::NearestEven => {
            let last_kept_bit = b.and(b.shr_unsigned(magnitude, count), 1);
            b.add(b.shr_unsigned(dropped, 1), last_kept_bit)
        }
        _ => b.select(rounds_outward(b, bits, rounding), dropped, 0),
    };
    b.shr_unsigned(b.add(magnitude, increment), count)
}

pub(crate) fn exponent(b: &Builder, magnitude: Value) -> Value {
    b.resize_unsigned(b.shr_unsigned(magnitude, FRACTION_BITS), Type::I32)
}

fn round(b: &Builder, bits: Value, rounding: Rounding) -> Value {
    let magnitude = b.and(bits, !SIGN);
    let fraction_bits = b.sub(b.u32(BIAS + FRACTION_BITS), exponent(b, magnitude));
    let whole = b.shl(shift_and_round(b, magnitude, fraction_bits, bits, rounding), fraction_bits);

    let goes_to_one = match rounding {
        Rounding::NearestEven => b.gt_unsigned(magnitude, 0.5f64.to_bits()),
        _ => b.and(rounds_outward(b, bits, rounding), b.ne(magnitude, 0)),
    };
    let zero_or_one = b.select(goes_to_one, b.u64(1f64.to_bits()), 0);
    let rounded = b.select(b.lt_unsigned(magnitude, 1f64.to_bits()), zero_or_one, whole);
    b.select(b.le_signed(fraction_bits, 0), bits, b.or(rounded, b.and(bits, SIGN)))
}

/// Gives the bits of an `F32`.
fn narrow(b: &Builder, bits: Value, rounding: Rounding) -> Value {
    const LOWEST_NORMAL: u32 = BIAS - 126;
    const EXTRA_BITS: u32 = FRACTION_BITS - 23;
    let magnitude = b.and(bits, !SIGN);
    // Each step below the lowest normal exponent drops one more bit.
    let exponent = b.min_unsigned(b.max_unsigned(exponent(b, magnitude), 1), LOWEST_NORMAL);
    let count = b.min_unsigned(b.sub(b.u32(EXTRA_BITS + LOWEST_NORMAL), exponent), 62);
    let excess = b.shl(b.resize_unsigned(b.sub(exponent, 1), Type::I64), FRACTION_BITS);
    let rounded = shift_and_round(b, b.sub(magnitude, excess), count, bits, rounding);

    let infinity = f64::INFINITY.to_bits();
    let may_be_infinite = match rounding {
        Rounding::NearestEven => b.bool(true),
        _ => b.or(rounds_outward(b, bits, rounding), b.eq(magnitude, infinity)),
    };
    let limit =
        b.select(may_be_infinite, b.u64(f32::INFINITY.to_bits().into()), f32::MAX.to_bits());
    let number = b.resize_unsigned(b.min_unsigned(rounded, limit), Type::I32);
    let result = b.select(b.le_unsigned(magnitude, infinity), number, f32::NAN.to_bits());
    b.or(result, b.and(b.unpack(bits, Type::I32, 1), 1u32 << 31))
}
