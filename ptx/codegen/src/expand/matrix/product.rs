//! `D = A * B + C`. Each lane gathers the rows and columns of its own elements of `D`.

use ptx_ir::matrix::{Axis, Bit, Element, Matrix, Mma, MmaForm};
use ptx_ir::numeric::{Arithmetic, Integer};
use ptx_ir::{Binary, Builder, Conversion, Op, Type, Unary, Value, Variable};
use rustc_hash::FxHashMap;

use super::fragment::{Fragment, Source, locate};

/// The steps along K that the lanes of a quad hold in one register.
const QUAD_STEPS: u32 = 4;

/// Returns the registers of `D`. With `in_loops` few values are live, however a compiler orders them.
pub(super) fn multiply(b: &Builder, mma: Mma, args: &[Value], in_loops: bool) -> Vec<Value> {
    let [first, second, addend, metadata] = mma.split(args);
    let [row_layout, column_layout] = mma.factor_layouts();
    let mut rows = Fragment::new(b, row_layout, first, mma.step_bits());
    let mut columns = Fragment::new(b, column_layout, second, mma.step_bits());
    let mut addends = Fragment::new(b, mma.sums_layout(mma.c), addend, mma.c.bits());
    let (mut metadata, selector) = match mma.form {
        MmaForm::Sparse(selector) => {
            let bits = 64 / mma.sparse_unit();
            (Some(Fragment::new(b, mma.metadata_layout(), metadata, bits)), selector.into())
        }
        _ => (None, 0),
    };
    let layout = &mma.sums_layout(mma.d);

    // The coordinates of the lane's sum with this index, at a step along K.
    let at = |index, step| {
        move |bit: Bit| {
            let fixed = if bit.0 == Axis::K { step } else { selector };
            locate(layout, index, bit).unwrap_or(Source::bit_of(fixed, bit.1))
        }
    };
    let addend = |index| number(b, mma.c, addends.get(at(index, 0)));
    let addends: Vec<Value> = (0..layout.elements()).map(addend).collect();
    let start = |&addend: &Value| if b.ty(addend).is_float() { addend } else { b.u32(0) };
    let mut sums: Vec<Value> = addends.iter().map(start).collect();
    // All sums take each step together, so that few factors need a register at one time.
    let mut take_step =
        |step: u32, sums: &mut [Value], rows: &mut Fragment, columns: &mut Fragment| {
            let mut decoded = [FxHashMap::default(), FxHashMap::default()];
            for (index, sum) in (0..).zip(sums) {
                let column = match &mut metadata {
                    Some(metadata) => {
                        let dense = [0, 1].map(|half| columns.get(at(index, 2 * step + half)));
                        gather(b, mma, dense, metadata.get(at(index, step)))
                    }
                    None => columns.get(at(index, step)),
                };
                let packed = [rows.get(at(index, step)), column];
                let [x, y] = [0, 1].map(|side| {
                    let decode = || decode(b, mma, [mma.a, mma.b][side], packed[side]);
                    decoded[side].entry(packed[side]).or_insert_with(decode).clone()
                });
                *sum = x.into_iter().zip(y).fold(*sum, |sum, (x, y)| accumulate(b, mma, sum, x, y));
            }
        };
    if in_loops && mma.form == MmaForm::Dense {
        let variables: Vec<Variable> = sums.iter().map(|&sum| b.variable_with(sum)).collect();
        let read = || variables.iter().map(|&it| b.read(it)).collect::<Vec<_>>();
        for first in (0..mma.steps()).step_by(QUAD_STEPS as usize) {
            b.for_each(b.u32(QUAD_STEPS), |lane| {
                let (header, mut sums) = (b.current_block(), read());
                b.function_mut()[header].no_unroll = true;
                take_step(first, &mut sums, &mut rows.shifted(lane), &mut columns.shifted(lane));
                variables.iter().zip(sums).for_each(|(&it, sum)| b.write(it, sum));
            });
        }
        sums = read();
    } else {
        (0..mma.steps()).for_each(|step| take_step(step, &mut sums, &mut rows, &mut columns));
    }
    let finish = |(sum, addend)| match mma.d.format() {
        Some(format) => format.nearest(b, sum),
        None if mma.d == Element::S32 => add_integers(b, mma, sum, addend),
        None => sum,
    };
    let sums: Vec<Value> = sums.into_iter().zip(addends).map(finish).collect();
    sums.chunks(mma.d.per_register() as usize).map(|parts| b.pack(parts)).collect()
}

/// Leaves the product whole, with sums of `F32`s. Those are exact for one product of bytes.
pub(super) fn multiply_in_singles(b: &Builder, mma: Mma, args: &[Value]) -> Vec<Value> {
    let [first, second, addends, _] = mma.split(args);
    let single = |index: u32| {
        let (register, part) = (index / mma.c.per_register(), index % mma.c.per_register());
        match mma.c {
            Element::S32 => b.u32(0),
            _ => b.bits_of(number(
                b,
                mma.c,
                b.shr_unsigned(addends[register as usize], part * mma.c.bits()),
            )),
        }
    };
    let singles: Vec<Value> = (0..mma.shape.sums().elements()).map(single).collect();
    let op = Matrix::Mma(Mma { c: Element::F32, d: Element::F32, saturate: false, ..mma });
    let sums = b.emit_with_results(
        Op::Matrix(op),
        &[first, second, &singles].concat(),
        &op.result_types(),
    );
    let finish = |(index, bits)| {
        let sum = b.bitcast(bits, Type::F32);
        match mma.d.format() {
            Some(format) => format.nearest(b, sum),
            None if mma.d == Element::S32 => add_integers(
                b,
                mma,
                b.convert(Conversion::FloatToSigned, sum, Type::I32),
                addends[index],
            ),
            None => bits,
        }
    };
    let sums: Vec<Value> = sums.into_iter().enumerate().map(finish).collect();
    sums.chunks(mma.d.per_register() as usize).map(|parts| b.pack(parts)).collect()
}

/// The pieces of two steps of `B` that meet one stored step of `A`.
fn gather(b: &Builder, mma: Mma, dense: [Value; 2], indices: Value) -> Value {
    let unit = mma.sparse_unit();
    let piece = |number: u32| {
        let index = b.and(b.shr_unsigned(indices, 2 * number), 3);
        let four = if unit == 16 { b.pack(&dense) } else { dense[number as usize / 2] };
        b.resize_unsigned(b.shr_unsigned(four, b.mul(index, unit)), Type::int(unit))
    };
    b.pack(&(0..32 / unit).map(piece).collect::<Vec<_>>())
}

/// One step of a factor, as floats or as words of bytes or of bits.
fn decode(b: &Builder, mma: Mma, element: Element, step: Value) -> Vec<Value> {
    match element {
        // A signed nibble keeps its sign at the top of a byte, which scales it by 16.
        Element::S4 => [b.shl(step, 4), step].map(|word| b.and(word, 0xf0f0_f0f0u32)).into(),
        Element::U4 => [step, b.shr_unsigned(step, 4)].map(|word| b.and(word, 0x0f0f_0f0f)).into(),
        Element::S8 | Element::U8 | Element::B1 => vec![step],
        _ => {
            let offsets = (0..mma.step_bits()).step_by(element.bits() as usize);
            offsets.map(|offset| number(b, element, b.shr_unsigned(step, offset))).collect()
        }
    }
}

fn accumulate(b: &Builder, mma: Mma, sum: Value, x: Value, y: Value) -> Value {
    match [mma.a.integer(), mma.b.integer()] {
        [Some(first), Some(second)] => {
            let op = Op::DotProduct { first_signed: first.signed, second_signed: second.signed };
            b.add(sum, b.emit(op, Type::I32, &[x, y]))
        }
        _ if mma.a == Element::B1 => {
            let op = if mma.xor { Binary::Xor } else { Binary::And };
            b.add(sum, b.unary(Unary::CountOnes, b.binary(op, x, y)))
        }
        _ => Arithmetic::Fma(x, y, sum).rounded(b, mma.rounding),
    }
}

pub(super) fn add_integers(b: &Builder, mma: Mma, products: Value, addend: Value) -> Value {
    let scalings = [mma.a, mma.b].into_iter().filter(|&it| it == Element::S4).count();
    let products = b.shr_signed(products, 4 * scalings as u32);
    if !mma.saturate {
        return b.add(products, addend);
    }
    let [x, y] = [products, addend].map(|value| b.resize_signed(value, Type::I64));
    b.resize_signed(Integer { bits: 32, signed: true }.clamp(b, b.add(x, y), true), Type::I32)
}

/// The element in the low bits of a register, as an `F32`, an `F64` or an `I32`.
pub(super) fn number(b: &Builder, element: Element, register: Value) -> Value {
    match (element, element.format()) {
        (_, Some(format)) => format.widen(b, register),
        (Element::F32, _) => b.bitcast(register, Type::F32),
        (Element::F64, _) => b.bitcast(register, Type::F64),
        _ => register,
    }
}
