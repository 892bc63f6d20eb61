//! Integer arithmetic.

use ptx_ir::{self as ir, Binary, Builder, Error, Op, Value};

use super::Instruction;
use crate::syntax::Type::{self, *};

const SCALARS: [Type; 6] = [S16, S32, S64, U16, U32, U64];
const WITH_PACKED: [Type; 10] = [S16, S32, S64, U16, U32, U64, S16x2, U16x2, S8x4, U8x4];

/// Applies an operation to each element of packed values, or to scalars as they are.
fn per_element<const N: usize>(
    b: &Builder,
    ty: Type,
    values: [Value; N],
    operation: impl Fn([Value; N]) -> Value,
) -> Value {
    let element = match ty {
        S16x2 | U16x2 => ir::Type::I16,
        S8x4 | U8x4 => ir::Type::I8,
        _ => return operation(values),
    };
    let indices = 0..ty.bits() / element.bits();
    let results = indices.map(|n| operation(values.map(|value| b.unpack(value, element, n))));
    b.pack(&results.collect::<Vec<_>>())
}

fn widen(b: &Builder, value: Value, signed: bool) -> Value {
    b.resize(value, ir::Type::int(2 * b.ty(value).bits()), signed)
}

/// Adds or subtracts values of at most 32 bits, and clamps the result to their range.
fn saturating(b: &Builder, op: Binary, x: Value, y: Value, signed: bool) -> Value {
    let ty = b.ty(x);
    let exact = b.binary(op, widen(b, x, signed), widen(b, y, signed));
    let highest = ty.mask() >> u32::from(signed);
    let lowest = if signed { !highest } else { 0 };
    b.resize_unsigned(b.min_signed(b.max_signed(exact, lowest), highest), ty)
}

/// Adds the carry flag if the opcode ends in `c`, and sets it if there is `.cc`.
///
/// The hardware subtracts by adding the complement, so the flag is the inverse of a borrow.
fn with_carry(i: &Instruction, op: Binary, x: Value, y: Value) -> Value {
    let (b, flag) = (i.b, i.function.carry());
    let subtracts = op == Binary::Sub;
    let overflows = |before, after| match op {
        Binary::Sub => b.gt_unsigned(after, before),
        _ => b.lt_unsigned(after, before),
    };
    let first = b.binary(op, x, y);
    let incoming = match (i.opcode().ends_with('c'), subtracts) {
        (false, _) => b.bool(false),
        (true, false) => b.read(flag),
        (true, true) => b.not(b.read(flag)),
    };
    let result = b.binary(op, first, b.bool_to_int(incoming, b.ty(x)));
    if i.flag("cc") {
        let mut outgoing = overflows(x, first);
        if result != first {
            outgoing = b.or(outgoing, overflows(first, result));
        }
        b.write(flag, if subtracts { b.not(outgoing) } else { outgoing });
    }
    result
}

/// The addition or subtraction in `add`, `sub`, `mad` and their forms with carries.
fn accumulate(i: &Instruction, op: Binary, ty: Type, x: Value, y: Value) -> Value {
    let b = i.b;
    if (i.opcode().ends_with('c') || i.has("cc")) && SCALARS.contains(&ty) {
        with_carry(i, op, x, y)
    } else if b.ty(x).bits() < 64 && i.flag("sat") {
        per_element(b, ty, [x, y], |[x, y]| saturating(b, op, x, y, ty.is_signed()))
    } else {
        per_element(b, ty, [x, y], |[x, y]| b.binary(op, x, y))
    }
}

/// `add`, `sub`, `addc` and `subc`.
pub(super) fn add(i: &Instruction, op: Binary) -> Result<(), Error> {
    let ty = i.ty_among(if i.opcode().ends_with('c') { &SCALARS } else { &WITH_PACKED })?;
    let [x, y] = i.sources(ty)?;
    i.write(0, accumulate(i, op, ty, x, y))
}

/// `mul`, `mad`, `madc`, `mul24` and `mad24`.
pub(super) fn multiply(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let is_24 = i.opcode().ends_with("24");
    let ty = i.ty_among(if is_24 { &[S32, U32] } else { &SCALARS })?;
    let signed = ty.is_signed();
    let can_widen = !is_24 && ty.bits() < 64;
    let part = i.require_one_of(if can_widen { &["lo", "hi", "wide"] } else { &["lo", "hi"] })?;
    let [mut x, mut y] = i.sources(ty)?;
    if is_24 {
        [x, y] = [x, y].map(|value| {
            b.emit(Op::ExtractBits { signed }, ir::Type::I32, &[value, b.u32(0), b.u32(24)])
        });
    }
    let wide = || b.mul(widen(b, x, signed), widen(b, y, signed));
    let product = match part {
        "lo" => b.mul(x, y),
        "wide" => wide(),
        _ if is_24 => b.resize_unsigned(b.shr_unsigned(wide(), 16), ir::Type::I32),
        _ if signed => b.binary(Binary::MulHighSigned, x, y),
        _ => b.binary(Binary::MulHighUnsigned, x, y),
    };
    if i.opcode().starts_with("mul") {
        return i.write(0, product);
    }
    let addend_type = match (part, ty.bits()) {
        ("wide", 16) => B32,
        ("wide", _) => B64,
        _ => ty,
    };
    i.write(0, accumulate(i, Binary::Add, ty, product, i.read(3, addend_type)?))
}

/// `div` and `rem`. PTX leaves division by zero unspecified, and NVIDIA's code gives all ones.
pub(super) fn divide(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let ty = i.ty_among(&SCALARS)?;
    let [x, y] = i.sources(ty)?;
    let op = match (i.opcode(), ty.is_signed()) {
        ("div", true) => Binary::DivSigned,
        ("div", false) => Binary::DivUnsigned,
        (_, true) => Binary::RemSigned,
        (_, false) => Binary::RemUnsigned,
    };
    let by_zero = b.eq(y, 0);
    let mut traps = by_zero;
    if ty.is_signed() {
        traps = b.or(traps, b.and(b.eq(x, 1u64 << (ty.bits() - 1)), b.eq(y, -1)));
    }
    let constant = |bits| b.constant(b.ty(x), bits);
    let result = b.binary(op, x, b.select(traps, constant(1), y));
    i.write(0, b.select(by_zero, constant(u64::MAX), result))
}

/// The operation that gives the smaller or the larger of two integers.
pub(super) fn extreme(smaller: bool, signed: bool) -> Binary {
    match (smaller, signed) {
        (true, true) => Binary::MinSigned,
        (true, false) => Binary::MinUnsigned,
        (false, true) => Binary::MaxSigned,
        (false, false) => Binary::MaxUnsigned,
    }
}

pub(super) fn min_max(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let ty = i.ty_among(&WITH_PACKED)?;
    let op = extreme(i.opcode() == "min", ty.is_signed());
    let relu = ty.is_signed() && i.flag("relu");
    let result = per_element(b, ty, i.sources(ty)?, |[x, y]| {
        let chosen = b.binary(op, x, y);
        if relu { b.max_signed(chosen, 0) } else { chosen }
    });
    i.write(0, result)
}

/// `abs` and `neg`.
pub(super) fn sign(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let ty = i.ty_among(&[S16, S32, S64, S8x4])?;
    let result = per_element(b, ty, i.sources(ty)?, |[x]| match i.opcode() {
        "abs" => b.max_signed(x, b.neg(x)),
        _ => b.neg(x),
    });
    i.write(0, result)
}

pub(super) fn sad(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let ty = i.ty_among(&SCALARS)?;
    let [x, y, sum] = i.sources(ty)?;
    let [larger, smaller] = [false, true].map(|s| b.binary(extreme(s, ty.is_signed()), x, y));
    i.write(0, b.add(sum, b.sub(larger, smaller)))
}

/// `dp4a` and `dp2a`.
pub(super) fn dot_product(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let first_signed = i.ty_among(&[S32, U32])?.is_signed();
    let second_signed = i.ty_among(&[S32, U32])?.is_signed();
    let [x, y, sum] = i.sources(B32)?;
    let products = if i.opcode() == "dp4a" {
        b.emit(Op::DotProduct { first_signed, second_signed }, ir::Type::I32, &[x, y])
    } else {
        let first_byte = i.require(&[("lo", 0), ("hi", 2)])?;
        let piece = |value, ty, n, signed| b.resize(b.unpack(value, ty, n), ir::Type::I32, signed);
        let [low, high] = [0, 1].map(|n| {
            let half = piece(x, ir::Type::I16, n, first_signed);
            b.mul(half, piece(y, ir::Type::I8, first_byte + n, second_signed))
        });
        b.add(low, high)
    };
    i.write(0, b.add(sum, products))
}
