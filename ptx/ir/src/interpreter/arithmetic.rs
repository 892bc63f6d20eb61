//! Operations on the bits of scalars.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{JUNK, Stop};
use crate::{
    Approx, Binary, Comparison, Conversion, Flushing, Math, Op, Rounding, Type, Unary, evaluate,
};

/// `from` is the type of the first argument. Gives nothing if the operation is undefined.
pub(super) fn compute(op: Op, from: Type, to: Type, args: &[u64]) -> Option<u64> {
    let float = |index: usize| to_host(from, args[index]);
    let bits = match op {
        Op::Binary(Binary::Shl | Binary::ShrSigned | Binary::ShrUnsigned)
            if args[1] >= to.bits().into() =>
        {
            JUNK
        }
        Op::Binary(Binary::DivSigned | Binary::RemSigned)
            if args[0] == 1 << (to.bits() - 1) && args[1] == to.mask() =>
        {
            return None;
        }
        Op::Binary(op) | Op::Contractable(op) if op.is_float() => {
            // A double has over twice the precision of the narrower types, so rounding twice is exact.
            from_host(to, binary(op, float(0), float(1)), Rounding::NearestEven)
        }
        Op::Unary(Unary::FNeg) => args[0] ^ 1 << (to.bits() - 1),
        Op::Unary(Unary::FAbs) => args[0] & to.mask() >> 1,
        Op::Unary(op) if from.is_float() => {
            from_host(to, unary(op, float(0)), Rounding::NearestEven)
        }
        Op::Compare(op) if from.is_float() => compare(op, float(0), float(1)).into(),
        Op::Fma => fma(to, [args[0], args[1], args[2]], Rounding::NearestEven),
        Op::Flushing(op) => flushing(op, args),
        Op::Approx { function, flush } => approximate(function, flush, args),
        Op::Convert(Conversion::FloatToFloat(rounding)) => from_host(to, float(0), rounding),
        Op::Convert(Conversion::SignedToFloat(rounding)) => {
            from_integer(to, from.signed(args[0]).into(), rounding)
        }
        Op::Convert(Conversion::UnsignedToFloat(rounding)) => {
            from_integer(to, args[0].into(), rounding)
        }
        Op::Convert(Conversion::FloatToSigned) => to_integer(float(0), to, -(1 << (to.bits() - 1))),
        Op::Convert(Conversion::FloatToUnsigned) => to_integer(float(0), to, 0),
        Op::ExtractBits { signed } => extract_bits(to, signed, args[0], args[1], args[2]),
        Op::InsertBits if args[2] + args[3] > to.bits().into() => JUNK,
        Op::InsertBits => {
            let field = ((1_u128 << args[3]) - 1) << args[2];
            (u128::from(args[0]) & !field | u128::from(args[1]) << args[2] & field) as u64
        }
        Op::DotProduct { first_signed, second_signed } => {
            let byte =
                |word, signed, index: u64| extract_bits(Type::I32, signed, word, 8 * index, 8);
            let product = |index| {
                byte(args[0], first_signed, index).wrapping_mul(byte(args[1], second_signed, index))
            };
            (0..4).map(product).fold(args.get(2).copied().unwrap_or(0), u64::wrapping_add)
        }
        Op::PtrAdd => args[0].wrapping_add(args[1]),
        _ => evaluate(op, from, args)?,
    };
    Some(bits & to.mask())
}

pub(super) fn bad_division() -> Stop {
    Stop::Undefined("a division by zero, or one that overflows".into())
}

pub(super) fn extract_bits(ty: Type, signed: bool, value: u64, offset: u64, count: u64) -> u64 {
    if offset + count > ty.bits().into() {
        return JUNK;
    }
    if count == 0 {
        return 0;
    }
    let raised = value << (64 - offset - count);
    if signed { (raised as i64 >> (64 - count)) as u64 } else { raised >> (64 - count) }
}

fn mode(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::TowardZero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    }
}

pub(super) fn to_host(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => {
            let double: Double = Half::from_bits(bits.into()).convert(&mut false).value;
            f64::from_bits(double.to_bits() as u64)
        }
        Type::Bf16 => f32::from_bits((bits as u32) << 16).into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// A NaN that is narrower than a double is the one that NVIDIA's hardware makes.
pub(super) fn from_host(ty: Type, x: f64, rounding: Rounding) -> u64 {
    fn narrow<T: Float>(x: f64, rounding: Rounding) -> u64
    where
        Double: FloatConvert<T>,
    {
        let double = Double::from_bits(x.to_bits().into());
        double.convert_r(mode(rounding), &mut false).value.to_bits() as u64
    }
    match ty {
        Type::F64 => x.to_bits(),
        _ if x.is_nan() => ty.mask() >> 1,
        Type::F16 => narrow::<Half>(x, rounding),
        Type::Bf16 => narrow::<BFloat>(x, rounding),
        _ if rounding == Rounding::NearestEven => (x as f32).to_bits().into(),
        _ => narrow::<Single>(x, rounding),
    }
}

fn from_integer(ty: Type, x: i128, rounding: Rounding) -> u64 {
    match ty {
        Type::F64 => Double::from_i128_r(x, mode(rounding)).value.to_bits() as u64,
        _ => Single::from_i128_r(x, mode(rounding)).value.to_bits() as u64,
    }
}

fn to_integer(x: f64, ty: Type, lowest: i128) -> u64 {
    let range = lowest..lowest + (1 << ty.bits());
    if !x.is_nan() && range.contains(&(x as i128)) { x as i128 as u64 } else { JUNK }
}

pub(super) fn fma(ty: Type, args: [u64; 3], rounding: Rounding) -> u64 {
    fn fused<T: Float>(args: [u64; 3], rounding: Rounding) -> u64 {
        let [x, y, z] = args.map(|bits| T::from_bits(bits.into()));
        x.mul_add_r(y, z, mode(rounding)).value.to_bits() as u64
    }
    let bits = match ty {
        Type::F16 => fused::<Half>(args, rounding),
        Type::Bf16 => fused::<BFloat>(args, rounding),
        Type::F32 => fused::<Single>(args, rounding),
        _ => fused::<Double>(args, rounding),
    };
    from_host(ty, to_host(ty, bits), rounding)
}

fn binary(op: Binary, x: f64, y: f64) -> f64 {
    match op {
        Binary::FAdd => x + y,
        Binary::FSub => x - y,
        Binary::FMul => x * y,
        Binary::FMin if y.is_nan() || x < y => x,
        Binary::FMax if y.is_nan() || x > y => x,
        Binary::FMin | Binary::FMax => y,
        _ => x / y,
    }
}

fn unary(op: Unary, x: f64) -> f64 {
    match op {
        Unary::Round(Rounding::NearestEven) => x.round_ties_even(),
        Unary::Round(Rounding::TowardZero) => x.trunc(),
        Unary::Round(Rounding::Down) => x.floor(),
        Unary::Round(Rounding::Up) => x.ceil(),
        Unary::Accurate(function) | Unary::Native(function) => match function {
            Math::Exp2 => x.exp2(),
            Math::Log2 => x.log2(),
            Math::Rsqrt => x.sqrt().recip(),
            Math::Sqrt => x.sqrt(),
            Math::Reciprocal => x.recip(),
        },
        _ => x.sqrt(),
    }
}

fn compare(comparison: Comparison, x: f64, y: f64) -> bool {
    match comparison {
        Comparison::FEqual => x == y,
        Comparison::FLt => x < y,
        Comparison::FLe => x <= y,
        _ => x.is_nan() || y.is_nan(),
    }
}

/// An `F32`, or a zero of its sign if it is subnormal.
pub(super) fn flushed(bits: u64) -> u64 {
    if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }
}

fn flushing(op: Flushing, args: &[u64]) -> u64 {
    let arg = |index: usize| f32::from_bits(flushed(args[index]) as u32);
    let scaled = |scale: f32| match op {
        Flushing::Binary(op) | Flushing::Contractable(op) => match op {
            Binary::FAdd => (arg(0) + arg(1)) * scale,
            Binary::FSub => (arg(0) - arg(1)) * scale,
            _ => arg(0) * scale * arg(1),
        },
        Flushing::Fma => (arg(0) * scale).mul_add(arg(1), arg(2) * scale),
    };
    // Doubling a result near the smallest normal gives it its full precision.
    let is_tiny = scaled(2.0).abs() < 2.0 * f32::MIN_POSITIVE;
    (if is_tiny { 0f32.copysign(scaled(1.0)) } else { scaled(1.0) }).to_bits().into()
}

/// Of the results that PTX allows, this gives the nearest to the true one.
fn approximate(function: Approx, flush: bool, args: &[u64]) -> u64 {
    let flush = |bits| if flush { flushed(bits) } else { bits };
    let arg = |index: usize| to_host(Type::F32, flush(args[index]));
    let x = arg(0);
    let result = match function {
        Approx::Reciprocal => x.recip(),
        Approx::Sqrt => x.sqrt(),
        Approx::Rsqrt => x.sqrt().recip(),
        Approx::Sin => x.sin(),
        Approx::Cos => x.cos(),
        Approx::Log2 => x.log2(),
        Approx::Exp2 => x.exp2(),
        Approx::Tanh => x.tanh(),
        Approx::DivideFast if arg(1).abs() > 2f64.powi(126) => x / (arg(1) * f64::INFINITY),
        Approx::Divide | Approx::DivideFast => x / arg(1),
    };
    flush(from_host(Type::F32, result, Rounding::NearestEven))
}
