//! Spells out the operations that the target lacks, or does badly.

use ptx_ir::{Binary, Builder, Function, Op, Space, Type, Unary, Value};

use super::accesses::atomic_result;
use super::frames::LOCAL;
use crate::edit::rewrite;
use crate::target::Target;

/// What a reading adds to a clock that counts only its readings.
const CLOCK_STEP: u64 = 1000;

pub(crate) fn legalise(function: &mut Function, target: &Target) {
    let readings = function.add_variable(Type::I64);
    rewrite(function, |b, site| {
        let (ty, args) = (b.ty(site.value), &site.args[..]);
        match site.op {
            Op::Clock if !target.features.clock && !target.features.cycle_counter => {
                b.write(readings, b.add(b.read(readings), CLOCK_STEP));
                Some(b.read(readings))
            }
            Op::Unary(Unary::ReverseBits) if !target.features.bit_instructions => {
                Some(reverse_bits(b, args[0]))
            }
            Op::ExtractBits { signed } if !target.features.bit_instructions => {
                Some(extract_bits(b, args, signed))
            }
            Op::InsertBits if !target.features.bit_instructions => Some(insert_bits(b, args)),
            Op::Binary(op @ (Binary::FMin | Binary::FMax)) if target.tuning.vectorising_cpu => {
                Some(extremum(b, op == Binary::FMax, args[0], args[1]))
            }
            Op::Binary(op @ (Binary::MulHighSigned | Binary::MulHighUnsigned))
                if target.tuning.vectorising_cpu && ty == Type::I32 =>
            {
                let wide =
                    |side: usize| b.resize(args[side], Type::I64, op == Binary::MulHighSigned);
                Some(b.unpack(b.mul(wide(0), wide(1)), ty, 1))
            }
            Op::DotProduct { first_signed, second_signed }
                if !target.features.dot_product && !target.takes_vectors() =>
            {
                let byte =
                    |word, index, signed| b.resize(b.unpack(word, Type::I8, index), ty, signed);
                let product = |index| {
                    b.mul(byte(args[0], index, first_signed), byte(args[1], index, second_signed))
                };
                (0..4).map(product).reduce(|sum, term| b.add(sum, term))
            }
            Op::Atomic(op, access) if access.space == Space::Local => {
                // Only a generic atomic can end up in local memory, which no other thread sees.
                let old = b.load(LOCAL, ty, args[0]);
                b.store(LOCAL, args[0], atomic_result(b, op, access.space, old, &args[1..]));
                Some(old)
            }
            _ => None,
        }
    });
}

/// The first selection is one instruction of a CPU, and gives `y` if either is a NaN.
pub(crate) fn extremum(b: &Builder, greatest: bool, x: Value, y: Value) -> Value {
    let ordered = b.select(if greatest { b.fgt(x, y) } else { b.flt(x, y) }, x, y);
    b.select(b.is_nan(y), x, ordered)
}

fn reverse_bits(b: &Builder, value: Value) -> Value {
    let ty = b.ty(value);
    (0..ty.bits().ilog2()).fold(value, |value, step| {
        let width = 1u32 << step;
        let low_halves = u64::MAX / ((1 << width) + 1);
        let down = b.and(b.shr_unsigned(value, width), low_halves);
        b.or(down, b.shl(b.and(value, low_halves), width))
    })
}

fn extract_bits(b: &Builder, args: &[Value], signed: bool) -> Value {
    let (value, offset, count) = (args[0], args[1], args[2]);
    let spare = b.sub(b.u32(b.ty(value).bits()), count);
    let raised = b.shl(value, b.sub(spare, offset));
    let field = if signed { b.shr_signed(raised, spare) } else { b.shr_unsigned(raised, spare) };
    b.select(b.ne(count, 0), field, 0)
}

fn insert_bits(b: &Builder, args: &[Value]) -> Value {
    let (base, field, offset, count) = (args[0], args[1], args[2], args[3]);
    let ty = b.ty(base);
    let ones = b.shr_unsigned(b.constant(ty, u64::MAX), b.sub(b.u32(ty.bits()), count));
    let changes = b.and(b.xor(base, b.shl(field, offset)), b.shl(ones, offset));
    b.select(b.ne(count, 0), b.xor(base, changes), base)
}
