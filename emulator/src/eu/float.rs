//! Instructions whose sources are floats. Every source is widened to a double, which is exact.

use half::{bf16, f16};

use super::Lanes;
use super::registers::{Registers, Vector, compare, each_lane, mask};
use super::rounding::{Rounding, round_to_odd};
use crate::bits::{bit, set_bits};
use crate::isa::{Condition, FloatOp, Instruction, Operand, Type, layout};

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) fn execute(op: FloatOp, it: &Instruction, lanes: Lanes, registers: &mut Registers) {
    let sources = [
        read(&it.sources[0], it.lanes, registers),
        read(&it.sources[1], it.lanes, registers),
        read(&it.sources[2], it.lanes, registers),
    ];
    let [a, b, c] = &sources;
    let ty = it.destination.ty;
    let rounding = Rounding::of(registers);
    let choose = |first: u32| each_lane(|i| if bit(first, i as u32) { a[i] } else { b[i] });
    let mut values = match (op, it.condition) {
        (FloatOp::Cmp, Some(condition)) => {
            let outcome = compare(condition, a, b);
            let values = each_lane(|i| -i32::from(bit(outcome, i as u32)));
            registers.write(&it.destination, lanes.enabled, &values);
            return registers.set_flags(it, lanes.enabled, outcome);
        }
        (FloatOp::Sel, None) => choose(lanes.predicate),
        (FloatOp::Sel, Some(condition)) => choose(extremes(condition, a, b)),
        (FloatOp::Csel, Some(condition)) => choose(compare(condition, c, &[0.0; 32])),
        _ => calculate(op, &sources, ty, rounding, lanes.enabled),
    };
    if it.saturate && ty.is_float() {
        values = each_lane(|i| if values[i] > 0.0 { values[i].min(1.0) } else { 0.0 });
    }
    let mut stored = encode(&values, ty, rounding);
    flush_subnormals(&mut stored, ty, registers);
    registers.write(&it.destination, lanes.enabled, &stored);

    if let Some(condition) = it.condition.filter(|_| !matches!(op, FloatOp::Sel | FloatOp::Csel)) {
        registers.set_flags(
            it,
            lanes.enabled,
            compare(condition, &decode(&stored, ty), &[0.0; 32]),
        );
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn read(source: &Operand, lanes: u32, registers: &Registers) -> Vector<f64> {
    if source.is_null() {
        return [0.0; 32];
    }
    let mut bits = registers.read::<u64>(source, lanes);
    flush_subnormals(&mut bits, source.ty, registers);
    let mut values = decode(&bits, source.ty);
    if source.absolute {
        values = each_lane(|i| values[i].abs());
    }
    if source.negate {
        values = each_lane(|i| -values[i]);
    }
    values
}

/// The lanes in which a minimum or a maximum takes `a`. A number wins over a NaN.
#[inline(always)]
fn extremes(condition: Condition, a: &Vector<f64>, b: &Vector<f64>) -> u32 {
    let is_minimum = matches!(condition, Condition::Less | Condition::LessOrEqual);
    let ordered = compare(condition, a, b);
    mask(|i| {
        if a[i].is_nan() || b[i].is_nan() {
            !a[i].is_nan()
        } else if a[i] == b[i] {
            // Guess: -0 counts as less than +0.
            a[i].is_sign_negative() == is_minimum
        } else {
            bit(ordered, i as u32)
        }
    })
}

#[inline(always)]
fn calculate(
    op: FloatOp,
    [a, b, c]: &[Vector<f64>; 3],
    ty: Type,
    rounding: Rounding,
    enabled: u32,
) -> Vector<f64> {
    let is_nearest = rounding == Rounding::NearestEven;
    match op {
        FloatOp::Mov => *a,
        FloatOp::Add if is_nearest => each_lane(|i| a[i] + b[i]),
        FloatOp::Mul if is_nearest => each_lane(|i| a[i] * b[i]),
        // As a double, this one would be rounded twice.
        FloatOp::Mad if is_nearest && ty == Type::F => {
            each_lane(|i| (b[i] as f32).mul_add(c[i] as f32, a[i] as f32).into())
        }
        FloatOp::Mad if is_nearest => each_lane(|i| b[i].mul_add(c[i], a[i])),
        FloatOp::Rndd => each_lane(|i| a[i].floor()),
        FloatOp::Rndu => each_lane(|i| a[i].ceil()),
        FloatOp::Rndz => each_lane(|i| a[i].trunc()),
        FloatOp::Rnde => each_lane(|i| a[i].round_ties_even()),
        _ => {
            let mut values = [0.0; 32];
            set_bits(enabled)
                .for_each(|i| values[i] = calculate_one(op, a[i], b[i], c[i], rounding));
            values
        }
    }
}

/// The `math` functions are rounded correctly here, which the hardware's are not.
fn calculate_one(op: FloatOp, a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    match op {
        FloatOp::Add => rounding.add(a, b),
        FloatOp::Mul => rounding.multiply(a, b),
        FloatOp::Mad => rounding.multiply_add(b, c, a),
        FloatOp::Frc => rounding.add(a, -a.floor()),
        FloatOp::Divide => rounding.divide(a, b),
        FloatOp::Inv => rounding.divide(1.0, a),
        FloatOp::Sqrt => rounding.square_root(a),
        FloatOp::Rsqrt => a.sqrt().recip(),
        FloatOp::Exp => a.exp2(),
        FloatOp::Log => a.log2(),
        FloatOp::Sin => a.sin(),
        FloatOp::Cos => a.cos(),
        FloatOp::Tanh => a.tanh(),
        FloatOp::Pow => a.abs().powf(b),
        _ => unreachable!("{op:?} is not computed lane by lane"),
    }
}

/// Makes zeros of subnormals, unless `cr0` keeps those of this type.
#[inline(always)]
fn flush_subnormals(bits: &mut Vector<u64>, ty: Type, registers: &Registers) {
    let (keep_bit, exponent) = match ty {
        Type::Df => (6, f64::INFINITY.to_bits()),
        Type::F => (7, f32::INFINITY.to_bits().into()),
        Type::Hf => (10, f16::INFINITY.to_bits().into()),
        _ => return,
    };
    if !bit(registers.get(layout::CONTROL), keep_bit) {
        let sign = 1 << (ty.bits() - 1);
        *bits = each_lane(|i| if bits[i] & exponent == 0 { bits[i] & sign } else { bits[i] });
    }
}

#[inline(always)]
pub(super) fn decode(bits: &Vector<u64>, ty: Type) -> Vector<f64> {
    match ty {
        Type::Df => each_lane(|i| f64::from_bits(bits[i])),
        Type::F => each_lane(|i| f32::from_bits(bits[i] as u32).into()),
        Type::Tf32 => each_lane(|i| f32::from_bits(bits[i] as u32 & !0x1fff).into()),
        Type::Hf => each_lane(|i| f16::from_bits(bits[i] as u16).into()),
        Type::Bf => each_lane(|i| bf16::from_bits(bits[i] as u16).into()),
        _ => each_lane(|i| ty.extend(bits[i]) as f64),
    }
}

#[inline(always)]
pub(super) fn encode(values: &Vector<f64>, ty: Type, rounding: Rounding) -> Vector<u64> {
    match ty {
        Type::Df => each_lane(|i| values[i].to_bits()),
        Type::F if rounding == Rounding::NearestEven => {
            each_lane(|i| (values[i] as f32).to_bits().into())
        }
        _ => each_lane(|i| encode_one(values[i], ty, rounding)),
    }
}

/// A conversion to an integer truncates and saturates, and gives 0 for a NaN.
#[inline(always)]
fn encode_one(value: f64, ty: Type, rounding: Rounding) -> u64 {
    match ty {
        Type::Df => value.to_bits(),
        Type::F | Type::Tf32 => rounding.to_single(value).to_bits().into(),
        Type::Hf => rounding.to_half(value).to_bits().into(),
        Type::Bf => bf16::from_f32(round_to_odd(value)).to_bits().into(),
        Type::Uq => value as u64,
        _ => (value as i64).clamp(*ty.range().start() as i64, *ty.range().end() as i64) as u64,
    }
}

/// The bits of the float of type `ty` that `value` rounds to.
#[inline(always)]
pub(super) fn from_integer(value: i128, ty: Type, rounding: Rounding) -> u64 {
    let wide = match (i32::try_from(value), rounding, ty) {
        (Ok(small), ..) => small.into(),
        (_, Rounding::NearestEven, Type::F) => (value as f32).into(),
        // Each half is exact as a double.
        _ => rounding.add((value >> 32 << 32) as f64, (value as u32).into()),
    };
    encode_one(wide, ty, rounding)
}
