//! The functions that multiply matrices on a CPU. A product is a thousand instructions there, so a copy
//! at each `mma` would take minutes to build.
//!
//! All operands lie in the frame, as a run of registers that have a word for each lane. The sums keep
//! their layout. In it a quad of lanes shares a row of one factor, and needs four columns of the other.

use ptx_ir::matrix::{Axis, Element, Role, Shape};
use ptx_ir::{
    Access, Builder, Conversion, Op, Rounding, Semantics, Space, Type, Value, VectorOp, WARP_SIZE,
};

use crate::legalise::frames::LOCAL;

pub(crate) const REGISTER_BYTES: u32 = 4 * WARP_SIZE;
const QUAD: u32 = 4;

/// Volatile loads become operands of the instructions that use them. Otherwise LLVM keeps the factors
/// in registers, and spills the sums.
const ONCE: Access = Access { space: Space::Local, semantics: Semantics::Volatile };

fn load(b: &Builder, element: Type, lanes: u32, address: Value) -> Value {
    let access = if lanes == QUAD { LOCAL } else { ONCE };
    let ty = Type::vector(element, lanes as usize);
    b.emit(
        Op::Vector(VectorOp::Load(access)),
        ty,
        &[address, b.constant(ty.with_element(Type::Bool), 1)],
    )
}

fn store(b: &Builder, address: Value, data: Value) {
    let all = b.constant(b.ty(data).with_element(Type::Bool), 1);
    b.emit(Op::Vector(VectorOp::Store(LOCAL)), Type::Void, &[address, data, all]);
}

fn permute(b: &Builder, vector: Value, source: impl Fn(u32) -> u32) -> Value {
    b.permute(vector, &(0..WARP_SIZE).map(|lane| source(lane).into()).collect::<Vec<_>>())
}

/// Writes a register for each element. In the factor of the columns, those that a quad needs for one
/// sum come to lie side by side.
pub(super) fn unpack(b: &Builder, shape: Shape, role: Role, element: Element, to: Value) {
    let axis = if role == Role::A { Axis::M } else { Axis::N };
    let parts = element.per_register();
    for register in 0..shape.factor(axis, parts).elements() / parts {
        let mut words = load(b, Type::I32, WARP_SIZE, b.u64((register * REGISTER_BYTES).into()));
        if axis != shape.long_axis() {
            words = permute(b, words, |lane| lane % QUAD * 8 + lane / QUAD);
        }
        for part in 0..parts {
            let address = b.add(to, (register * parts + part) * REGISTER_BYTES);
            store(b, address, to_singles(b, element, words, part));
        }
    }
}

fn to_singles(b: &Builder, element: Element, words: Value, part: u32) -> Value {
    let (ty, bits) = (b.ty(words), element.bits());
    let singles = ty.with_element(Type::F32);
    let of_integers = |it| b.convert(Conversion::SignedToFloat(Rounding::NearestEven), it, singles);
    let (lowered, raised) =
        (|| b.shr_unsigned(words, part * bits), || b.shl(words, 32 - (part + 1) * bits));
    match element {
        Element::F16 => {
            let halves = b.resize_unsigned(lowered(), ty.with_element(Type::I16));
            let halves = b.bitcast(halves, ty.with_element(Type::F16));
            b.convert(Conversion::FloatToFloat(Rounding::NearestEven), halves, singles)
        }
        Element::Bf16 => b.bitcast(b.and(raised(), 0xffff_0000u32), singles),
        Element::Tf32 => b.bitcast(b.and(words, 0xffff_e000u32), singles),
        Element::S8 => of_integers(b.shr_signed(raised(), 24)),
        _ => of_integers(b.and(lowered(), 0xff)),
    }
}

pub(super) fn multiply(b: &Builder, shape: Shape, element: Element, addresses: [Value; 3]) {
    let [first, second, sums_at] = addresses;
    let mut factors = [(Axis::M, first), (Axis::N, second)];
    factors.sort_by_key(|&(axis, _)| axis != shape.long_axis());
    let [(rows, rows_at), (columns, columns_at)] =
        factors.map(|(axis, at)| (shape.factor(axis, element.per_register()), at));
    let layout = shape.sums();
    // Two sums share their rows, and take half of AVX2's registers.
    for pair in (0..layout.elements()).step_by(2).map(|even| [even, even + 1]) {
        let places = pair.map(|sum| b.add(sums_at, sum * REGISTER_BYTES));
        let mut sums = places.map(|place| load(b, Type::F32, WARP_SIZE, place));
        for k in 0..shape.k.into() {
            let at = |sum| {
                let mut coordinates = layout.coordinates(0, sum);
                coordinates[Axis::K as usize] = k;
                coordinates
            };
            let (owner, register) = rows.owner(at(pair[0]));
            let row = load(b, Type::F32, WARP_SIZE, b.add(rows_at, register * REGISTER_BYTES));
            let row = permute(b, row, |lane| lane / QUAD * QUAD + owner);
            for (sum, index) in sums.iter_mut().zip(pair) {
                let (owner, register) = columns.owner(at(index));
                let address = b.add(columns_at, register * REGISTER_BYTES + 4 * QUAD * owner);
                let column = permute(b, load(b, Type::F32, QUAD, address), |lane| lane % QUAD);
                *sum = b.fma(row, column, *sum);
            }
        }
        places.into_iter().zip(sums).for_each(|(place, sum)| store(b, place, sum));
    }
}
