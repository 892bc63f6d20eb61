//! `D = A * B + C`. Each lane gathers the rows and columns of its own elements of `D`.

use ptx_ir::numeric::{Arithmetic, Integer};
use ptx_ir::{Binary, Builder, Op, Rounding, Type, Unary, Value};
use rustc_hash::FxHashMap;

use super::layout::{Bit, Fragment, Source, bits};
use super::{Axis, Element, Layout};

pub struct Operand {
    pub element: Element,
    pub layout: Layout,
    /// `I32`s, or `I64`s for doubles.
    pub registers: Vec<Value>,
}

/// Says which half of each row of `A` is stored.
pub struct Sparsity {
    pub metadata: Value,
    /// The lanes of each four whose metadata counts.
    pub selector: u32,
}

pub struct Product {
    /// `A` and `B`, whose layouts count `K` in steps.
    pub factors: [Operand; 2],
    /// How many steps there are in a stored row of `A`, and how many bits in each.
    pub steps: u32,
    pub step_bits: u32,
    pub addend: Operand,
    pub sparsity: Option<Sparsity>,
    /// What multiplying means for single bits.
    pub bit_operation: Binary,
    /// Of each multiplication and addition of floats.
    pub rounding: Rounding,
    /// `.satfinite`, on integers.
    pub saturate: bool,
}

impl Product {
    /// The registers of `D`.
    pub fn compute(&self, b: &Builder, element: Element, layout: &Layout) -> Vec<Value> {
        let [mut rows, mut columns] = self.factors.each_ref().map(|factor| {
            Fragment::new(b, factor.layout.clone(), &factor.registers, self.step_bits)
        });
        let Operand { element: addend_type, layout: addend_layout, registers } = &self.addend;
        let mut addends = Fragment::new(b, addend_layout.clone(), registers, addend_type.bits());
        let mut metadata = self.sparsity.as_ref().map(|sparsity| self.metadata(b, sparsity));
        let selector = self.sparsity.as_ref().map_or(0, |sparsity| sparsity.selector);
        let mut decoded = [FxHashMap::default(), FxHashMap::default()];
        let at = |index, step| {
            move |bit: Bit| {
                let fixed = if bit.0 == Axis::K { step } else { selector };
                layout.locate(index, bit).unwrap_or(Source::bit_of(fixed, bit.1))
            }
        };
        let addend = |index| number(b, *addend_type, addends.get(at(index, 0)));
        let addends: Vec<Value> = (0..layout.elements()).map(addend).collect();
        let start = |&addend: &Value| if b.ty(addend).is_float() { addend } else { b.u32(0) };
        let mut sums: Vec<Value> = addends.iter().map(start).collect();
        // All sums take each step together, so that few factors need a register at one time.
        for step in 0..self.steps {
            for (index, sum) in (0..).zip(&mut sums) {
                let column = match &mut metadata {
                    Some(metadata) => {
                        let dense = [0, 1].map(|half| columns.get(at(index, 2 * step + half)));
                        self.gather(b, dense, metadata.get(at(index, step)))
                    }
                    None => columns.get(at(index, step)),
                };
                let packed = [rows.get(at(index, step)), column];
                let [x, y] = [0, 1].map(|side| {
                    let decode = || self.decode(b, self.factors[side].element, packed[side]);
                    decoded[side].entry(packed[side]).or_insert_with(decode).clone()
                });
                *sum = x.into_iter().zip(y).fold(*sum, |sum, (x, y)| self.accumulate(b, sum, x, y));
            }
        }
        let finish = |(sum, addend)| match element {
            Element::Narrow(format) => format.nearest(b, sum),
            Element::Integer(_) => self.add_integers(b, sum, addend),
            _ => sum,
        };
        let sums: Vec<Value> = sums.into_iter().zip(addends).map(finish).collect();
        sums.chunks(element.per_register() as usize).map(|parts| b.pack(parts)).collect()
    }

    /// The width of the pieces of which two in every four are stored.
    fn sparse_unit(&self) -> u32 {
        self.factors[0].element.bits().clamp(8, 16)
    }

    /// For each step, two bits for each of its pieces.
    fn metadata<'a>(&self, b: &'a Builder, sparsity: &'a Sparsity) -> Fragment<'a> {
        let (far_steps, low_rows) = (bits(Axis::K, 2..self.steps.ilog2()), bits(Axis::M, 3..4));
        let (mut lane, mut element) = (far_steps, bits(Axis::K, 0..2));
        match self.sparse_unit() {
            16 => element.extend(low_rows),
            _ => lane = [low_rows, lane].concat(),
        }
        lane.extend([bits(Axis::Group, 0..2 - lane.len() as u32), bits(Axis::M, 0..3)].concat());
        let registers = std::slice::from_ref(&sparsity.metadata);
        Fragment::new(b, Layout { lane, element }, registers, 64 / self.sparse_unit())
    }

    /// The pieces of two steps of `B` that meet one stored step of `A`.
    fn gather(&self, b: &Builder, dense: [Value; 2], indices: Value) -> Value {
        let unit = self.sparse_unit();
        let piece = |number: u32| {
            let index = b.and(b.shr_unsigned(indices, 2 * number), 3);
            let four = if unit == 16 { b.pack(&dense) } else { dense[number as usize / 2] };
            b.resize_unsigned(b.shr_unsigned(four, b.mul(index, unit)), Type::int(unit))
        };
        b.pack(&(0..32 / unit).map(piece).collect::<Vec<_>>())
    }

    /// One step of a factor, as floats or as words of bytes or of bits.
    fn decode(&self, b: &Builder, element: Element, step: Value) -> Vec<Value> {
        match element {
            // A signed nibble keeps its sign at the top of a byte, which scales it by 16.
            Element::Integer(Integer { bits: 4, signed: true }) => {
                [b.shl(step, 4), step].map(|word| b.and(word, 0xf0f0_f0f0u32)).into()
            }
            Element::Integer(Integer { bits: 4, signed: false }) => {
                [step, b.shr_unsigned(step, 4)].map(|word| b.and(word, 0x0f0f_0f0f)).into()
            }
            Element::Integer(_) | Element::Bit => vec![step],
            _ => {
                let offsets = (0..self.step_bits).step_by(element.bits() as usize);
                offsets.map(|offset| number(b, element, b.shr_unsigned(step, offset))).collect()
            }
        }
    }

    fn accumulate(&self, b: &Builder, sum: Value, x: Value, y: Value) -> Value {
        match self.factors.each_ref().map(|factor| factor.element) {
            [Element::Integer(first), Element::Integer(second)] => {
                let op =
                    Op::DotProduct { first_signed: first.signed, second_signed: second.signed };
                b.add(sum, b.emit(op, Type::I32, &[x, y]))
            }
            [Element::Bit, _] => {
                b.add(sum, b.unary(Unary::CountOnes, b.binary(self.bit_operation, x, y)))
            }
            _ => Arithmetic::Fma(x, y, sum).rounded(b, self.rounding),
        }
    }

    fn add_integers(&self, b: &Builder, products: Value, addend: Value) -> Value {
        let scaled = Element::Integer(Integer { bits: 4, signed: true });
        let scalings = self.factors.iter().filter(|factor| factor.element == scaled).count();
        let products = b.shr_signed(products, 4 * scalings as u32);
        if !self.saturate {
            return b.add(products, addend);
        }
        let [x, y] = [products, addend].map(|value| b.resize_signed(value, Type::I64));
        b.resize_signed(Integer { bits: 32, signed: true }.clamp(b, b.add(x, y), true), Type::I32)
    }
}

/// The element in the low bits of a register, as an `F32`, an `F64` or an `I32`.
fn number(b: &Builder, element: Element, register: Value) -> Value {
    match element {
        Element::Narrow(format) => format.widen(b, register),
        Element::Single => b.bitcast(register, Type::F32),
        Element::Double => b.bitcast(register, Type::F64),
        Element::Integer(_) | Element::Bit => register,
    }
}
