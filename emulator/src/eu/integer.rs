//! Instructions whose sources are integers.

use super::registers::{Lane, Registers, Vector, compare, convert, each_lane};
use super::rounding::Rounding;
use super::{Lanes, float};
use crate::bits::bit;
use crate::isa::{Condition, Instruction, IntegerOp, Operand, Type};
use crate::model::Generation;

/// `V` is wide enough for the instruction's `Precision`.
#[target_feature(enable = "avx2,fma,f16c")]
pub(super) fn execute<V: Lane>(
    op: IntegerOp,
    it: &Instruction,
    lanes: Lanes,
    registers: &mut Registers,
    generation: Generation,
) {
    let sources = [
        read::<V>(op, &it.sources[0], it.lanes, registers),
        read::<V>(op, &it.sources[1], it.lanes, registers),
        read::<V>(op, &it.sources[2], it.lanes, registers),
    ];
    let [a, b, c] = &sources;
    let choose = |first: u32| each_lane(|i| if bit(first, i as u32) { a[i] } else { b[i] });
    let exact = match (op, it.condition) {
        (IntegerOp::Cmp, Some(condition)) => {
            let outcome = compare(condition, a, b);
            let values = each_lane(|i| -i32::from(bit(outcome, i as u32)));
            registers.write(&it.destination, lanes.enabled, &values);
            return registers.set_flags(it, lanes.enabled, outcome);
        }
        (IntegerOp::Sel, None) => choose(lanes.predicate),
        (IntegerOp::Sel, Some(condition)) => choose(compare(condition, a, b)),
        (IntegerOp::Csel, Some(condition)) => choose(compare(condition, c, &[V::zero(); 32])),
        _ => calculate(op, it, &sources),
    };
    if let Some(values) = accumulated(op, a, b) {
        registers.write(&it.destination.accumulator(Type::Ud, generation), lanes.enabled, &values);
    }

    let ty = it.destination.ty;
    let mut stored = exact;
    if it.saturate {
        let range = if ty.is_float() { 0..=1 } else { ty.range() };
        stored =
            each_lane(|i| V::wrapping_from(exact[i].as_().clamp(*range.start(), *range.end())));
    }
    if ty.is_float() {
        let rounding = Rounding::of(registers);
        stored = each_lane(|i| convert(float::from_integer(stored[i].as_(), ty, rounding)));
    }
    registers.write(&it.destination, lanes.enabled, &stored);

    if let Some(condition) =
        it.condition.filter(|_| !matches!(op, IntegerOp::Sel | IntegerOp::Csel))
    {
        let stored = each_lane(|i| ty.extend(convert(stored[i])));
        let other =
            each_lane(|i| if condition == Condition::Overflow { exact[i].as_() } else { 0 });
        registers.set_flags(it, lanes.enabled, compare(condition, &stored, &other));
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn read<V: Lane>(op: IntegerOp, source: &Operand, lanes: u32, registers: &Registers) -> Vector<V> {
    let mut values = registers.read::<V>(source, lanes);
    if source.absolute {
        values = each_lane(|i| V::wrapping_from(values[i].as_().abs()));
    }
    if source.negate && op.is_logic() {
        values = each_lane(|i| !values[i]);
    } else if source.negate {
        values = each_lane(|i| V::wrapping_from(-values[i].as_()));
    }
    values
}

/// Applies a function in exact arithmetic. The compiler narrows it to `V` where it can.
#[inline(always)]
fn map<V: Lane>([a, b, c]: &[Vector<V>; 3], f: impl Fn(i128, i128, i128) -> i128) -> Vector<V> {
    each_lane(|i| V::wrapping_from(f(a[i].as_(), b[i].as_(), c[i].as_())))
}

#[inline(always)]
fn calculate<V: Lane>(op: IntegerOp, it: &Instruction, sources: &[Vector<V>; 3]) -> Vector<V> {
    let width = it.sources[0].ty.bits();
    let spare = 64 - width;
    let unsigned = |value: i128| (value as u64) << spare >> spare;
    let shift_mask = if width == 64 || it.destination.ty.bits() == 64 { 63 } else { 31 };
    let shift = |count: i128| count as u32 & shift_mask;
    let low = |value: i128| i128::from(value as u32);
    let rotate_left = |value: i128, count: i128| {
        let (value, count) = (i128::from(unsigned(value)), count as u32 % width);
        i128::from(unsigned(value << count | value >> (width - count)))
    };
    match op {
        IntegerOp::Mov => sources[0],
        IntegerOp::Add => map(sources, |a, b, c| a + b + c),
        IntegerOp::Addc => map(sources, |a, b, _| low(a) + low(b)),
        IntegerOp::Subb => map(sources, |a, b, _| low(a) - low(b)),
        IntegerOp::Avg => map(sources, |a, b, _| (a + b + 1) >> 1),
        IntegerOp::Mul => map(sources, |a, b, _| a.wrapping_mul(b)),
        IntegerOp::Mach => map(sources, |a, b, _| a.wrapping_mul(b) >> 32),
        IntegerOp::Mad => map(sources, |a, b, c| a.wrapping_add(b.wrapping_mul(c))),
        IntegerOp::Dp4a => {
            let (left, right) = (it.sources[1].ty.is_signed(), it.sources[2].ty.is_signed());
            map(sources, |a, b, c| a + i128::from(dot_bytes(b as u32, left, c as u32, right)))
        }
        IntegerOp::Quotient => map(sources, |a, b, _| a.checked_div(b).unwrap_or(-1)),
        IntegerOp::Remainder => map(sources, |a, b, _| a.checked_rem(b).unwrap_or(-1)),
        IntegerOp::Not => map(sources, |a, _, _| !a),
        IntegerOp::And => map(sources, |a, b, _| a & b),
        IntegerOp::Or => map(sources, |a, b, _| a | b),
        IntegerOp::Xor => map(sources, |a, b, _| a ^ b),
        IntegerOp::Bfn(table) => {
            map(sources, |a, b, c| look_up_bits(table, a as u32, b as u32, c as u32).into())
        }
        IntegerOp::Shl => each_lane(|i| sources[0][i] << shift(sources[1][i].as_()) as usize),
        IntegerOp::Shr => map(sources, |a, b, _| (unsigned(a) >> shift(b)).into()),
        IntegerOp::Asr => map(sources, |a, b, _| ((a as i64) << spare >> spare >> shift(b)).into()),
        IntegerOp::Rol => map(sources, |a, b, _| rotate_left(a, b)),
        IntegerOp::Ror => map(sources, |a, b, _| rotate_left(a, -b)),
        IntegerOp::Bfe => {
            let is_signed = it.destination.ty.is_signed();
            map(sources, |a, b, c| extract(c as u32, b as u32, a as u32, is_signed).into())
        }
        IntegerOp::Bfi1 => map(sources, |a, b, _| low(((1 << (a & 31)) - 1) << (b & 31))),
        IntegerOp::Bfi2 => map(sources, |a, b, c| b << (a as u32).trailing_zeros() & a | c & !a),
        IntegerOp::Bfrev => map(sources, |a, _, _| (a as u32).reverse_bits().into()),
        IntegerOp::Cbit => map(sources, |a, _, _| unsigned(a).count_ones().into()),
        IntegerOp::Lzd => map(sources, |a, _, _| (a as u32).leading_zeros().into()),
        IntegerOp::Fbl => map(sources, |a, _, _| found((a as u32).trailing_zeros())),
        IntegerOp::Fbh => {
            map(sources, |a, _, _| found(((if a < 0 { !a } else { a }) as u32).leading_zeros()))
        }
        IntegerOp::Sel | IntegerOp::Csel | IntegerOp::Cmp => unreachable!("it lacks a condition"),
    }
}

/// What an instruction leaves in the accumulator beside its result.
#[inline(always)]
fn accumulated<V: Lane>(op: IntegerOp, a: &Vector<V>, b: &Vector<V>) -> Option<Vector<u32>> {
    let low = convert::<V, u32>;
    match op {
        IntegerOp::Addc => Some(each_lane(|i| low(a[i]).overflowing_add(low(b[i])).1.into())),
        IntegerOp::Subb => Some(each_lane(|i| (low(a[i]) < low(b[i])).into())),
        IntegerOp::Mach => Some(each_lane(|i| low(a[i]).wrapping_mul(low(b[i])))),
        _ => None,
    }
}

#[inline(always)]
fn dot_bytes(left: u32, left_is_signed: bool, right: u32, right_is_signed: bool) -> i32 {
    let byte = |word: u32, index: u32, is_signed: bool| {
        let byte = (word >> (8 * index)) as u8;
        if is_signed { i32::from(byte as i8) } else { i32::from(byte) }
    };
    (0..4).map(|k| byte(left, k, left_is_signed) * byte(right, k, right_is_signed)).sum()
}

#[inline(always)]
fn look_up_bits(table: u8, a: u32, b: u32, c: u32) -> u32 {
    let literal = |value: u32, is_set: bool| if is_set { value } else { !value };
    let minterm = |row| literal(a, bit(row, 0)) & literal(b, bit(row, 1)) & literal(c, bit(row, 2));
    (0..8).fold(0, |bits, row| bits | if bit(table.into(), row) { minterm(row) } else { 0 })
}

fn extract(word: u32, position: u32, width: u32, is_signed: bool) -> i64 {
    let (position, width) = (position & 31, width & 31);
    match width {
        0 => 0,
        _ if is_signed => i64::from(word as i32 >> position) << (64 - width) >> (64 - width),
        _ => i64::from(word >> position & ((1 << width) - 1)),
    }
}

/// A search through 32 zeros gives all ones.
fn found(zeros: u32) -> i128 {
    if zeros == 32 { -1 } else { zeros.into() }
}
