//! Conversions among integers, `F32` and `F64`. Saturation is spelled out, because OpenCL's
//! saturating conversions do not link on every device.

use super::float::{flush_if, sign_bit, smallest_normal};
use crate::{Binary, Builder, Conversion, Rounding, Type, Unary, Value};

/// The range of an integer type, which may be narrower than any type of the IR.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Integer {
    pub bits: u32,
    pub signed: bool,
}

impl Integer {
    /// From a name such as `s4` or `u32`.
    pub fn named(name: &str) -> Option<Self> {
        let bits = name.strip_prefix(['s', 'u'])?.parse().ok();
        let bits = bits.filter(|bits| [2, 4, 8, 16, 32, 64].contains(bits))?;
        Some(Self { bits, signed: name.starts_with('s') })
    }

    fn lowest(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    fn highest(self) -> i128 {
        self.lowest() + (1 << self.bits) - 1
    }

    /// The nearest value in this range to an integer, in that integer's type.
    pub fn clamp(self, b: &Builder, mut x: Value, signed: bool) -> Value {
        let from = Self { bits: b.ty(x).bits(), signed };
        if self.lowest() > from.lowest() {
            x = b.max_signed(x, self.lowest() as i64);
        }
        if self.highest() < from.highest() {
            let min = if signed { Binary::MinSigned } else { Binary::MinUnsigned };
            x = b.binary(min, x, self.highest() as i64);
        }
        x
    }

    /// The field of this width that starts at a bit of an `I32`, extended to an `I32`.
    pub fn field(self, b: &Builder, word: Value, offset: u32) -> Value {
        if self.signed {
            b.shr_signed(b.shl(word, 32 - self.bits - offset), 32 - self.bits)
        } else {
            b.and(b.shr_unsigned(word, offset), self.highest() as u64)
        }
    }
}

/// Saturates. A NaN gives 0, but only the top bit if it is an `F64` or the result has 64 bits.
pub fn float_to_integer(b: &Builder, x: Value, to: Integer, rounding: Rounding) -> Value {
    let ty = Type::int(to.bits);
    let wide = Type::int(to.bits.max(32));
    let whole =
        if rounding == Rounding::TowardZero { x } else { b.unary(Unary::Round(rounding), x) };
    let conversion =
        if to.signed { Conversion::FloatToSigned } else { Conversion::FloatToUnsigned };
    // This also turns a NaN into the lowest value.
    let raised = b.binary(Binary::FMax, whole, to.lowest() as f64);
    let precision = if b.ty(x) == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let clamped = if to.bits <= precision {
        b.convert(conversion, b.binary(Binary::FMin, raised, to.highest() as f64), wide)
    } else {
        let fits = b.flt(raised, (to.highest() + 1) as f64);
        b.select(fits, b.convert(conversion, raised, wide), to.highest() as u64)
    };
    let result = b.resize_unsigned(clamped, ty);
    let nan_is_top_bit = b.ty(x) == Type::F64 || to.bits == 64;
    // A GPU's compiler makes one saturating move of a double's clamps, which turns a NaN into 0.
    if nan_is_top_bit == to.signed && b.ty(x) == Type::F32 {
        return result;
    }
    b.select(b.is_nan(x), b.constant(ty, if nan_is_top_bit { sign_bit(ty) } else { 0 }), result)
}

/// An integer, `F32` or `F64` as an `F32` or `F64`. `signed` matters only for an integer.
pub fn to_float(b: &Builder, x: Value, signed: bool, to: Type, rounding: Rounding) -> Value {
    let from = b.ty(x);
    let rounding = if is_exact(from, to) { Rounding::NearestEven } else { rounding };
    if from == to {
        x
    } else if from.is_float() {
        b.convert(Conversion::FloatToFloat(rounding), x, to)
    } else {
        let conversion =
            if signed { Conversion::SignedToFloat } else { Conversion::UnsignedToFloat };
        b.convert(conversion(rounding), b.resize(x, Type::int(from.bits().max(32)), signed), to)
    }
}

fn is_exact(from: Type, to: Type) -> bool {
    from == to || from.bits() < to.bits()
}

/// An `F32` that rounds to any narrower format as `x` itself would.
pub fn to_intermediate(b: &Builder, x: Value, signed: bool, rounding: Rounding) -> Value {
    let convert = |rounding| to_float(b, x, signed, Type::F32, rounding);
    if rounding != Rounding::NearestEven || is_exact(b.ty(x), Type::F32) {
        return convert(rounding);
    }
    // Of two neighbours, the odd one is never a tie of the narrower format.
    let below = convert(Rounding::Down);
    b.select(b.test_bit(b.bits_of(below), 0), below, convert(Rounding::Up))
}

/// `F64` to `F32` with `.ftz`, which looks at the result rounded to full precision.
pub fn to_flushed_single(b: &Builder, x: Value, rounding: Rounding) -> Value {
    let [result, doubled] = [x, b.fadd(x, x)].map(|x| to_float(b, x, true, Type::F32, rounding));
    flush_if(b, b.flt(b.fabs(doubled), 2.0 * smallest_normal(Type::F32)), result)
}
