//! Matrix operations, element by element.

use smallvec::SmallVec;

use super::Stop;
use super::arithmetic::{extract_bits, fma, from_host, to_host};
use super::collectives::args_of;
use super::memory::Memory;
use super::thread::Thread;
use crate::matrix::{Axis, Coordinates, Element, Layout, Matrix, Mma, MmaForm, Tile};
use crate::{Access, Rounding, Space, Type};

/// A run of each lane's arguments that holds a matrix.
struct Fragment<'a> {
    layout: Layout,
    element_bits: u32,
    registers: Vec<&'a [u64]>,
}

impl Fragment<'_> {
    fn get(&self, coordinates: Coordinates) -> u64 {
        let (lane, element) = self.layout.owner(coordinates);
        element_of(self.registers[lane as usize], element, self.element_bits)
    }
}

fn element_of(registers: &[u64], index: u32, bits: u32) -> u64 {
    let per_register = (32 / bits).max(1);
    field(registers[(index / per_register) as usize], index % per_register, bits)
}

/// The field with this number, of fields of this width.
fn field(word: u64, index: u32, bits: u32) -> u64 {
    extract_bits(Type::I64, false, word, (index * bits).into(), bits.into())
}

fn pack(elements: &[u64], bits: u32) -> Vec<u64> {
    let join = |parts: &[u64]| (0..).zip(parts).map(|(index, part)| part << (index * bits)).sum();
    elements.chunks((32 / bits).max(1) as usize).map(join).collect()
}

pub(super) fn perform(op: Matrix, threads: &mut [Thread], memory: &mut Memory) -> Result<(), Stop> {
    let args: Vec<SmallVec<[u64; 4]>> = threads.iter().map(args_of).collect();
    let shared = Access::weak(Space::Shared);
    // The address of a lane's element of one of the squares whose rows the lanes point at.
    let row_address = |lane, index: u32, transposed| {
        let [row, column, ..] = Layout::square(transposed).coordinates(lane, index % 2);
        args[(index / 2 * 8 + row) as usize][0] + 2 * u64::from(column)
    };
    for (lane, thread) in (0..).zip(threads) {
        let own = &args[lane as usize];
        let results = match op {
            Matrix::Mma(mma) => multiply(mma, &args, lane),
            Matrix::Load(tile) => {
                let bits = tile.element.bits();
                let mut elements = Vec::new();
                for (address, index) in places(tile, lane, own) {
                    let size = bits.div_ceil(8);
                    let loaded =
                        memory.load(&mut thread.local, Access::weak(tile.space), address, size)?;
                    elements.push(field(loaded, index, bits));
                }
                pack(&elements, bits)
            }
            Matrix::Store(tile) => {
                let bits = tile.element.bits();
                for (index, (address, _)) in (0..).zip(places(tile, lane, own)) {
                    let element = element_of(&own[2..], index, bits);
                    memory.store(
                        &mut thread.local,
                        Access::weak(tile.space),
                        address,
                        bits / 8,
                        element,
                    )?;
                }
                Vec::new()
            }
            Matrix::LoadRows { count, transposed } => {
                let load =
                    |index| memory.load(&mut [], shared, row_address(lane, index, transposed), 2);
                pack(&(0..2 * u32::from(count)).map(load).collect::<Result<Vec<_>, _>>()?, 16)
            }
            Matrix::StoreRows { transposed } => {
                for index in 0..2 * (own.len() as u32 - 1) {
                    let address = row_address(lane, index, transposed);
                    memory.store(&mut [], shared, address, 2, element_of(&own[1..], index, 16))?;
                }
                Vec::new()
            }
            Matrix::Transpose => {
                let registers = args.iter().map(|it| &it[..]).collect();
                let source =
                    Fragment { layout: Layout::square(false), element_bits: 16, registers };
                pack(
                    &[0, 1].map(|index| source.get(Layout::square(true).coordinates(lane, index))),
                    16,
                )
            }
        };
        thread.frame.complete(&results);
    }
    Ok(())
}

/// For each of a lane's elements, its address, and its number within that byte.
fn places(tile: Tile, lane: u32, args: &[u64]) -> Vec<(u64, u32)> {
    let (layout, bits) = (tile.layout(), u64::from(tile.element.bits()));
    let place = |element| {
        let coordinates = layout.coordinates(lane, element);
        let [line, along] = tile.axes().map(|axis| u64::from(coordinates[axis as usize]));
        let position = (line * args[1] + along) * bits;
        (args[0] + position / 8, (position % 8 / bits) as u32)
    };
    (0..layout.elements()).map(place).collect()
}

/// One lane's registers of `D`.
fn multiply(mma: Mma, args: &[SmallVec<[u64; 4]>], lane: u32) -> Vec<u64> {
    let [a, b, c, _] = mma.register_counts();
    let fragment = |layout, element_bits, start: usize| {
        let registers = args.iter().map(|it| &it[start..]).collect();
        Fragment { layout, element_bits, registers }
    };
    let [row_layout, column_layout] = mma.factor_layouts();
    let rows = fragment(row_layout, mma.step_bits(), 0);
    let columns = fragment(column_layout, mma.step_bits(), a);
    let addends = fragment(mma.sums_layout(mma.c), mma.c.bits(), a + b);
    let sparsity = match mma.form {
        MmaForm::Sparse(selector) => {
            Some((fragment(mma.metadata_layout(), 64 / mma.sparse_unit(), a + b + c), selector))
        }
        _ => None,
    };
    let layout = mma.sums_layout(mma.d);
    let sum = |element| {
        let place = layout.coordinates(lane, element);
        let at = |step| with(place, Axis::K, step);
        let column = |step| match &sparsity {
            Some((metadata, selector)) => {
                let indices = metadata.get(with(at(step), Axis::Group, (*selector).into()));
                let dense = columns.get(at(2 * step)) | columns.get(at(2 * step + 1)) << 32;
                select_pieces(dense, indices, mma.sparse_unit())
            }
            None => columns.get(at(step)),
        };
        let bits = mma.a.bits();
        let terms = (0..mma.steps()).flat_map(|step| {
            let words = [rows.get(at(step)), column(step)];
            (0..mma.step_bits() / bits).map(move |index| words.map(|word| field(word, index, bits)))
        });
        accumulate(mma, addends.get(place), terms)
    };
    pack(&(0..layout.elements()).map(sum).collect::<Vec<_>>(), mma.d.bits())
}

fn with(mut coordinates: Coordinates, axis: Axis, value: u32) -> Coordinates {
    coordinates[axis as usize] = value;
    coordinates
}

/// Takes two pieces from each four of a column, as two bits of the indices say for each.
fn select_pieces(dense: u64, indices: u64, unit: u32) -> u64 {
    let piece = |number: u32| field(dense, number / 2 * 4 + field(indices, number, 2) as u32, unit);
    pack(&(0..32 / unit).map(piece).collect::<Vec<_>>(), unit)[0]
}

fn accumulate(mma: Mma, addend: u64, terms: impl Iterator<Item = [u64; 2]>) -> u64 {
    if mma.d == Element::S32 {
        let product = |[x, y]: [u64; 2]| match mma.xor {
            true => (x ^ y) as i64,
            false => integer(mma.a, x) * integer(mma.b, y),
        };
        let sum = integer(mma.c, addend) + terms.map(product).sum::<i64>();
        let sum = if mma.saturate { sum.clamp(i32::MIN.into(), i32::MAX.into()) } else { sum };
        return sum as u64 & Type::I32.mask();
    }
    let ty = if mma.d == Element::F64 { Type::F64 } else { Type::F32 };
    let widen = |element, bits| from_host(ty, float(element, bits), Rounding::NearestEven);
    let add =
        |sum, [x, y]: [u64; 2]| fma(ty, [widen(mma.a, x), widen(mma.b, y), sum], mma.rounding);
    let sum = terms.fold(widen(mma.c, addend), add);
    if mma.d == Element::F16 {
        from_host(Type::F16, to_host(ty, sum), Rounding::NearestEven)
    } else {
        sum
    }
}

fn integer(element: Element, bits: u64) -> i64 {
    let signed = element.integer().is_some_and(|integer| integer.signed);
    extract_bits(Type::I64, signed, bits, 0, element.bits().into()) as i64
}

fn float(element: Element, bits: u64) -> f64 {
    match element {
        Element::F16 => to_host(Type::F16, bits),
        Element::Bf16 => to_host(Type::Bf16, bits),
        Element::Tf32 => to_host(Type::F32, bits >> 13 << 13),
        Element::E5m2 => to_host(Type::F16, bits << 8),
        Element::E4m3 if bits & 0x7f == 0x7f => f64::NAN,
        Element::E4m3 => to_host(Type::F16, (bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0,
        Element::F64 => to_host(Type::F64, bits),
        _ => to_host(Type::F32, bits),
    }
}
