//! `ldmatrix`, `stmatrix`, `movmatrix`, `mma` and `wmma`.

use ptx_codegen::expand::matrix::{
    self, Axis, Element, Layout, Operand, Product, Shape, Sparsity, Tile,
};
use ptx_ir::numeric::{Format, Integer};
use ptx_ir::{Binary, Error, Rounding, Space, Value};

use super::Instruction;
use super::dispatch::refuse;
use super::float::ROUNDINGS;
use crate::syntax::Type;

const NEWER: &str = "tensor cores newer than those of sm_89";
const IS_ROW: [(&str, bool); 2] = [("row", true), ("col", false)];
const SUM: Element = Element::Integer(Integer { bits: 32, signed: true });

fn take_warp_modifiers(i: &Instruction) -> Result<(), Error> {
    i.flag("aligned");
    i.require_one_of(&["sync"]).map(drop)
}

/// `ldmatrix` and `stmatrix`.
pub(super) fn rows(i: &Instruction) -> Result<(), Error> {
    take_warp_modifiers(i)?;
    if !i.flag("m8n8") {
        return refuse(i, NEWER);
    }
    i.ty_among(&[Type::B16])?;
    let (count, transposed) = (i.require(&[("x1", 1), ("x2", 2), ("x4", 4)])?, i.flag("trans"));
    let row = |n| Ok::<_, Error>(i.b.address_in(Space::Shared, i.address(n, i.space())?.value));
    if i.opcode() == "ldmatrix" {
        return i.write_vector(0, &matrix::load_rows(i.b, row(1)?, count, transposed));
    }
    matrix::store_rows(i.b, row(0)?, &i.read_vector(1, Type::B32, count as usize)?, transposed);
    Ok(())
}

pub(super) fn movmatrix(i: &Instruction) -> Result<(), Error> {
    take_warp_modifiers(i)?;
    for word in ["m8n8", "trans", "b16"] {
        i.require_one_of(&[word])?;
    }
    i.write(0, matrix::transpose(i.b, i.read(1, Type::B32)?))
}

fn shape(i: &Instruction) -> Result<Shape, Error> {
    let shape = i.take(|name| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        let size = |text: &str| text.parse().ok().filter(|&size: &u32| size <= 256);
        Some(Shape { m: size(m)?, n: size(n)?, k: size(k)? })
    });
    shape.ok_or_else(|| Error::invalid(format!("`{}` needs a shape", i.opcode())))
}

fn element(i: &Instruction) -> Result<Element, Error> {
    i.take(Element::named)
        .ok_or_else(|| Error::invalid(format!("`{}` needs more types", i.opcode())))
}

fn check(i: &Instruction, is_legal: bool) -> Result<(), Error> {
    let message = || format!("`{}` has no form with this shape, layout and types", i.opcode());
    if is_legal { Ok(()) } else { Err(Error::invalid(message())) }
}

/// Whether these can be the types of `A` and `B`, and of `C` or `D`.
fn types_agree([first, second]: [Element; 2], sum: Element) -> bool {
    let is_byte_float = |element| matches!(element, Element::Narrow(Format::E4M3 | Format::E5M2));
    match (first, second) {
        (Element::Integer(x), Element::Integer(y)) => x.bits == y.bits && x.bits < 32 && sum == SUM,
        _ if first != second && !(is_byte_float(first) && is_byte_float(second)) => false,
        (Element::Bit, _) => sum == SUM,
        (Element::Double, _) => sum == Element::Double,
        (Element::Narrow(Format::BF16 | Format::TF32), _) => sum == Element::Single,
        (Element::Narrow(_), _) => sum == Element::Single || sum == Element::HALF,
        _ => false,
    }
}

fn registers(i: &Instruction, n: usize, element: Element, count: u32) -> Result<Vec<Value>, Error> {
    let operands = i.elements(i.operand(n)?, count as usize)?;
    let ty = match element {
        Element::Double => Type::F64,
        Element::Single => Type::F32,
        _ => Type::B32,
    };
    operands.iter().map(|operand| Ok(i.b.bits_of(i.get(operand, ty)?))).collect()
}

fn sums(i: &Instruction, n: usize, element: Element, layout: Layout) -> Result<Operand, Error> {
    let registers = registers(i, n, element, layout.elements() / element.per_register())?;
    Ok(Operand { element, layout, registers })
}

/// A product whose steps are whole registers. `copies` is true of `wmma` on `f16`, where `A` and
/// `B` are repeated to fill eight registers.
fn product(
    i: &Instruction,
    shape: Shape,
    [first, second, addend]: [Element; 3],
    sparsity: Option<Sparsity>,
    copies: bool,
) -> Result<Product, Error> {
    let dense_steps = shape.k / first.per_register();
    let steps = if sparsity.is_some() { dense_steps / 2 } else { dense_steps };
    let factor = |n, element, outer, k| {
        let layout = Shape { k, ..shape }.factor(outer, 1);
        let registers = registers(i, n, element, if copies { 8 } else { layout.elements() })?;
        Ok::<_, Error>(Operand { element, layout, registers })
    };
    let bit_operation = if first == Element::Bit {
        i.require_one_of(&["popc"])?;
        i.require(&[("xor", Binary::Xor), ("and", Binary::And)])?
    } else {
        Binary::And
    };
    let rounding = if first == Element::Double { i.choice(&ROUNDINGS) } else { None };
    Ok(Product {
        rounding: rounding.unwrap_or(Rounding::NearestEven),
        factors: [factor(1, first, Axis::M, steps)?, factor(2, second, Axis::N, dense_steps)?],
        steps,
        step_bits: first.bits().max(32),
        addend: sums(i, 3, addend, shape.sums())?,
        sparsity,
        bit_operation,
        saturate: addend == SUM && i.flag("satfinite"),
    })
}

pub(super) fn mma(i: &Instruction) -> Result<(), Error> {
    take_warp_modifiers(i)?;
    if i.take(|name| name.starts_with("kind::").then_some(())).is_some() {
        return refuse(i, NEWER);
    }
    let shape = shape(i)?;
    let along_k = [i.require(&IS_ROW)?, !i.require(&IS_ROW)?];
    let [result, first, second, addend] = [element(i)?, element(i)?, element(i)?, element(i)?];
    check(i, [result, addend].iter().all(|&sum| types_agree([first, second], sum)))?;
    if first == Element::HALF && shape == (Shape { m: 8, n: 8, k: 4 }) {
        return quad_mma(i, along_k, result, addend);
    }
    let is_sparse = i.one_of(&["sp", "sp::ordered_metadata"]).is_some();
    // The registers that each lane has for one stored row.
    let depth = shape.k / (4 * first.per_register()) / if is_sparse { 2 } else { 1 };
    let deepest = if first == Element::Double { 4 } else { 2 };
    let is_sized = shape.k.is_power_of_two() && (1..=deepest).contains(&depth);
    let can_be_sparse = shape.m == 16 && !matches!(first, Element::Bit | Element::Double);
    check(i, is_sized && [8, 16].contains(&shape.m) && shape.n == 8 && along_k == [true; 2])?;
    check(i, can_be_sparse || !is_sparse)?;
    let sparsity = match is_sparse {
        true => {
            Some(Sparsity { metadata: i.read(4, Type::B32)?, selector: i.immediate(5)? as u32 })
        }
        false => None,
    };
    let product = product(i, shape, [first, second, addend], sparsity, false)?;
    i.write_vector(0, &product.compute(i.b, result, &shape.sums()))
}

fn quad_mma(
    i: &Instruction,
    along_k: [bool; 2],
    result: Element,
    addend: Element,
) -> Result<(), Error> {
    let factor = |n: usize, outer| {
        let (element, layout) = (Element::HALF, Layout::quad_factor(outer, along_k[n - 1]));
        Ok::<_, Error>(Operand { element, layout, registers: registers(i, n, element, 2)? })
    };
    let product = Product {
        factors: [factor(1, Axis::M)?, factor(2, Axis::N)?],
        steps: 4,
        step_bits: 16,
        addend: sums(i, 3, addend, Layout::quad_sums(addend))?,
        sparsity: None,
        bit_operation: Binary::And,
        rounding: Rounding::NearestEven,
        saturate: false,
    };
    i.write_vector(0, &product.compute(i.b, result, &Layout::quad_sums(result)))
}

/// Whether `wmma` has this shape for factors of some type with this many bits.
fn is_wmma_shape(Shape { m, n, k }: Shape, bits: u32) -> bool {
    matches!(
        (m, n, k, bits),
        (16, 16, 16, 8 | 16)
            | (32, 8, 16, 8 | 16)
            | (8, 32, 16, 8 | 16)
            | (16, 16, 8, 32)
            | (8, 8, 4, 64)
            | (8, 8, 32, 4)
            | (8, 8, 128, 1)
    )
}

pub(super) fn wmma(i: &Instruction) -> Result<(), Error> {
    take_warp_modifiers(i)?;
    let shape = shape(i)?;
    match i.require_one_of(&["load", "store", "mma"])? {
        "mma" => wmma_product(i, shape),
        "load" => wmma_transfer(i, shape, i.require_one_of(&["a", "b", "c"])?),
        _ => wmma_transfer(i, shape, i.require_one_of(&["d"])?),
    }
}

fn wmma_product(i: &Instruction, shape: Shape) -> Result<(), Error> {
    // A fragment is the same whichever way its matrix lay in memory.
    i.require(&IS_ROW)?;
    i.require(&IS_ROW)?;
    let (result, next) = (element(i)?, element(i)?);
    let types @ [first, second, addend] = match i.take(Element::named) {
        Some(second) => [next, second, element(i)?],
        None => [Element::HALF, Element::HALF, next],
    };
    let types_fit = [result, addend].iter().all(|&sum| types_agree([first, second], sum));
    check(i, types_fit && is_wmma_shape(shape, first.bits()))?;
    let product = product(i, shape, types, None, first == Element::HALF)?;
    i.write_vector(0, &product.compute(i.b, result, &shape.sums()))
}

fn wmma_transfer(i: &Instruction, shape: Shape, name: &str) -> Result<(), Error> {
    let (b, element, is_row) = (i.b, element(i)?, i.require(&IS_ROW)?);
    let (mut axes, outer) = match name {
        "a" => ([Axis::M, Axis::K], Some(Axis::M)),
        "b" => ([Axis::K, Axis::N], Some(Axis::N)),
        _ => ([Axis::M, Axis::N], None),
    };
    if !is_row {
        axes.reverse();
    }
    let is_legal = match outer {
        Some(_) => {
            is_wmma_shape(shape, element.bits()) && (element.bits() >= 8 || axes[1] == Axis::K)
        }
        None => {
            [SUM, Element::HALF, Element::Single, Element::Double].contains(&element)
                && [1, 4, 16, 32, 64].into_iter().any(|bits| is_wmma_shape(shape, bits))
        }
    };
    check(i, is_legal)?;
    let layout =
        outer.map_or_else(|| shape.sums(), |outer| shape.factor(outer, element.per_register()));
    let address = i.address(usize::from(name != "d"), i.space())?;
    let stride =
        if i.operand_count() > 2 { i.read(2, Type::U32)? } else { b.u32(shape.size(axes[1])) };
    let tile = Tile { space: address.space, start: address.value, element, axes, stride };
    if name == "d" {
        let Operand { layout, registers, .. } = sums(i, 1, element, layout)?;
        tile.store(b, &layout, &registers);
        return Ok(());
    }
    let loaded = tile.load(b, &layout);
    let copies = if outer.is_some() && element == Element::HALF { 8 / loaded.len() } else { 1 };
    i.write_vector(0, &loaded.repeat(copies))
}
