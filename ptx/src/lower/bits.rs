//! Logic, shifts and bit fields.

use ptx_ir::{self as ir, Binary, Builder, Error, Op, Unary, Value};

use super::Instruction;
use crate::syntax::Type::{self, *};

const LOGICAL: [Type; 4] = [Pred, B16, B32, B64];

/// `and`, `or` and `xor`.
pub(super) fn logic(i: &Instruction, op: Binary) -> Result<(), Error> {
    let [x, y] = i.sources(i.ty_among(&LOGICAL)?)?;
    i.write(0, i.b.binary(op, x, y))
}

pub(super) fn not(i: &Instruction) -> Result<(), Error> {
    i.write(0, i.b.not(i.read(1, i.ty_among(&LOGICAL)?)?))
}

pub(super) fn cnot(i: &Instruction) -> Result<(), Error> {
    let x = i.read(1, i.ty_among(&[B16, B32, B64])?)?;
    i.write(0, i.b.bool_to_int(i.b.eq(x, 0), i.b.ty(x)))
}

pub(super) fn lop3(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let inputs: [Value; 3] = i.sources(i.ty_among(&[B32])?)?;
    let result = truth_table(b, i.immediate(4)? & 0xff, &inputs);
    let Some(op) = i.choice(&[("and", Binary::And), ("or", Binary::Or)]) else {
        return i.write(0, result);
    };
    let (bits, predicate) = i.pair(0)?;
    i.set(predicate, b.binary(op, b.ne(result, 0), i.read(5, Pred)?))?;
    i.set(bits, result)
}

/// The first input picks the upper or the lower half of the table.
fn truth_table(b: &Builder, table: u64, inputs: &[Value]) -> Value {
    let Some((&first, rest)) = inputs.split_first() else {
        return b.constant(ir::Type::I32, table.wrapping_neg());
    };
    let rows = 1 << rest.len();
    let full = (1 << rows) - 1;
    let (clear, set) = (table & full, table >> rows);
    let of_rest = |table| truth_table(b, table, rest);
    match (clear, set) {
        (_, 0) => b.and(b.not(first), of_rest(clear)),
        _ if set == full => b.or(first, of_rest(clear)),
        _ if clear == full => b.or(b.not(first), of_rest(set)),
        _ => b.xor(of_rest(clear), b.and(first, of_rest(clear ^ set))),
    }
}

/// `shl` and `shr`. PTX clamps the count to the width; the IR leaves that case open.
pub(super) fn shift(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let ty = i.ty_among(&[B16, B32, B64, U16, U32, U64, S16, S32, S64])?;
    let (value, count) = (i.read(1, ty)?, i.read(2, U32)?);
    let in_range = || b.lt_unsigned(count, ty.bits());
    let result = match i.opcode() {
        "shl" => b.select(in_range(), b.shl(value, count), 0),
        _ if ty.is_signed() => b.shr_signed(value, b.min_unsigned(count, ty.bits() - 1)),
        _ => b.select(in_range(), b.shr_unsigned(value, count), 0),
    };
    i.write(0, result)
}

/// Takes `.clamp` or `.wrap`, and gives what brings a count into 0 to 32 that way.
fn count_limiter<'a>(i: &Instruction<'a>) -> Result<impl Fn(Value) -> Value + 'a, Error> {
    let b = i.b;
    let clamps = i.require(&[("clamp", true), ("wrap", false)])?;
    Ok(move |count| if clamps { b.min_unsigned(count, 32) } else { b.and(count, 31) })
}

pub(super) fn shf(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let left = i.require(&[("l", true), ("r", false)])?;
    let clamps = i.has("clamp");
    let [low, high, count] = i.sources(i.ty_among(&[B32])?)?;
    let count = count_limiter(i)?(count);
    if i.operand(1)? == i.operand(2)? {
        let count = if left { count } else { b.neg(count) };
        return i.write(0, b.binary(Binary::RotateLeft, low, count));
    }
    // Two shifts, because one by 32 would be out of range.
    let rest = b.xor(count, 31);
    let (shifted, whole) = if left {
        (b.or(b.shl(high, count), b.shr_unsigned(b.shr_unsigned(low, 1), rest)), low)
    } else {
        (b.or(b.shr_unsigned(low, count), b.shl(b.shl(high, 1), rest)), high)
    };
    i.write(0, if clamps { b.select(b.eq(count, 32), whole, shifted) } else { shifted })
}

/// `popc` and `clz`.
pub(super) fn count(i: &Instruction, op: Unary) -> Result<(), Error> {
    let value = i.read(1, i.ty_among(&[B32, B64])?)?;
    i.write(0, i.b.resize_unsigned(i.b.unary(op, value), ir::Type::I32))
}

pub(super) fn brev(i: &Instruction) -> Result<(), Error> {
    i.write(0, i.b.unary(Unary::ReverseBits, i.read(1, i.ty_among(&[B32, B64])?)?))
}

pub(super) fn bfind(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let ty = i.ty_among(&[U32, U64, S32, S64])?;
    let top = ty.bits() - 1;
    let mut value = i.read(1, ty)?;
    if ty.is_signed() {
        value = b.xor(value, b.shr_signed(value, top));
    }
    let zeros = b.resize_unsigned(b.unary(Unary::LeadingZeros, value), ir::Type::I32);
    if i.flag("shiftamt") {
        return i.write(0, b.select(b.ne(value, 0), zeros, -1));
    }
    i.write(0, b.sub(b.u32(top), zeros))
}

pub(super) fn fns(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let [mask, base, offset] = i.sources(i.ty_among(&[B32])?)?;
    let downwards = b.lt_signed(offset, 0);
    let below = b.shr_unsigned(b.unary(Unary::ReverseBits, mask), b.xor(base, 31));
    let above = b.shr_unsigned(mask, base);
    let bits = b.select(downwards, below, b.select(b.eq(offset, 0), b.and(above, 1), above));
    let mut to_skip = b.sub(b.max_unsigned(b.max_signed(offset, b.neg(offset)), 1), 1);
    let has_enough = b.lt_unsigned(to_skip, b.unary(Unary::CountOnes, bits));
    let found = b.and(has_enough, b.lt_unsigned(base, 32));
    let mut distance = b.u32(0);
    for width in [16, 8, 4, 2, 1] {
        let near = b.and(b.shr_unsigned(bits, distance), (1u32 << width) - 1);
        let ones = b.unary(Unary::CountOnes, near);
        let is_further = b.ge_unsigned(to_skip, ones);
        to_skip = b.sub(to_skip, b.select(is_further, ones, 0));
        distance = b.add(distance, b.select(is_further, b.u32(width), 0));
    }
    let position = b.select(downwards, b.sub(base, distance), b.add(base, distance));
    i.write(0, b.select(found, position, -1))
}

/// Operands `n` and `n + 1` as a field's position, at most `last`, and its length within the type.
fn field(i: &Instruction, n: usize, ty: Type, last: u32) -> Result<[Value; 2], Error> {
    let b = i.b;
    let position = b.min_unsigned(b.and(i.read(n, U32)?, 0xff), last);
    let room = b.sub(b.u32(ty.bits()), position);
    Ok([position, b.min_unsigned(b.and(i.read(n + 1, U32)?, 0xff), room)])
}

pub(super) fn bfe(i: &Instruction) -> Result<(), Error> {
    let ty = i.ty_among(&[U32, U64, S32, S64])?;
    let (value, signed) = (i.read(1, ty)?, ty.is_signed());
    // A signed field that starts past the top is all copies of the top bit.
    let [position, length] = field(i, 2, ty, ty.bits() - u32::from(signed))?;
    i.write(0, i.b.emit(Op::ExtractBits { signed }, i.b.ty(value), &[value, position, length]))
}

pub(super) fn bfi(i: &Instruction) -> Result<(), Error> {
    let ty = i.ty_among(&[B32, B64])?;
    let [bits, base] = i.sources(ty)?;
    let [position, length] = field(i, 3, ty, ty.bits())?;
    i.write(0, i.b.emit(Op::InsertBits, i.b.ty(base), &[base, bits, position, length]))
}

pub(super) fn bmsk(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let [position, width] = i.sources(i.ty_among(&[B32])?)?.map(count_limiter(i)?);
    let width = b.min_unsigned(width, b.sub(b.u32(32), position));
    i.write(0, b.emit(Op::InsertBits, ir::Type::I32, &[b.u32(0), b.u32(!0), position, width]))
}

pub(super) fn szext(i: &Instruction) -> Result<(), Error> {
    let signed = i.ty_among(&[U32, S32])?.is_signed();
    let [value, width] = i.sources(B32)?;
    let arguments = [value, i.b.u32(0), count_limiter(i)?(width)];
    i.write(0, i.b.emit(Op::ExtractBits { signed }, ir::Type::I32, &arguments))
}

/// For each mode of `prmt`, the ordinary selectors that the values 3, 2, 1 and 0 stand for.
const PERMUTATIONS: [(&str, u64); 6] = [
    ("f4e", 0x6543_5432_4321_3210),
    ("b4e", 0x0123_7012_6701_5670),
    ("rc8", 0x3333_2222_1111_0000),
    ("ecl", 0x3333_3222_3211_3210),
    ("ecr", 0x3210_2210_1110_0000),
    ("rc16", 0x3232_1010_3232_1010),
];

pub(super) fn prmt(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let [low, high, mut selectors] = i.sources(i.ty_among(&[B32])?)?;
    if let Some(table) = i.choice(&PERMUTATIONS) {
        let row = b.shr_unsigned(b.u64(table), b.shl(b.and(selectors, 3), 4));
        selectors = b.and(b.resize_unsigned(row, ir::Type::I32), 0x7777);
    }
    let mut result = b.u32(0);
    for n in 0..4 {
        let selector = b.shr_unsigned(selectors, 4 * n);
        let word = b.select(b.test_bit(selector, 2), high, low);
        let byte = b.shr_unsigned(word, b.shl(b.and(selector, 3), 3));
        let byte = b.select(b.test_bit(selector, 3), b.shr_signed(b.shl(byte, 24), 31), byte);
        result = b.or(result, b.shl(b.and(byte, 0xff), 8 * n));
    }
    i.write(0, result)
}
