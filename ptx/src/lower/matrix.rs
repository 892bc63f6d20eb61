//! `ldmatrix`, `stmatrix`, `movmatrix`, `mma` and `wmma`.

use ptx_ir::matrix::{Axis, Element, Matrix, Mma, MmaForm, Role, Shape, Tile};
use ptx_ir::{Error, Op, Rounding, Space, Value};

use super::Instruction;
use super::dispatch::refuse;
use super::float::ROUNDINGS;
use crate::syntax::Type;

const NEWER: &str = "tensor cores newer than those of sm_89";
const IS_ROW: [(&str, bool); 2] = [("row", true), ("col", false)];
const ELEMENTS: [(&str, Element); 13] = [
    ("f16", Element::F16),
    ("bf16", Element::Bf16),
    ("tf32", Element::Tf32),
    ("e4m3", Element::E4m3),
    ("e5m2", Element::E5m2),
    ("f32", Element::F32),
    ("f64", Element::F64),
    ("s4", Element::S4),
    ("u4", Element::U4),
    ("s8", Element::S8),
    ("u8", Element::U8),
    ("s32", Element::S32),
    ("b1", Element::B1),
];
/// `wmma` repeats factors of `f16` to fill this many registers.
const WMMA_HALF_REGISTERS: usize = 8;

fn emit(i: &Instruction, op: Matrix, args: &[Value]) -> Vec<Value> {
    i.b.emit_with_results(Op::Matrix(op), args, &op.result_types())
}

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
        return i.write_vector(0, &emit(i, Matrix::LoadRows { count, transposed }, &[row(1)?]));
    }
    let args = [vec![row(0)?], i.read_vector(1, Type::B32, count.into())?].concat();
    emit(i, Matrix::StoreRows { transposed }, &args);
    Ok(())
}

pub(super) fn movmatrix(i: &Instruction) -> Result<(), Error> {
    take_warp_modifiers(i)?;
    for word in ["m8n8", "trans", "b16"] {
        i.require_one_of(&[word])?;
    }
    i.write(0, emit(i, Matrix::Transpose, &[i.read(1, Type::B32)?])[0])
}

fn shape(i: &Instruction) -> Result<Shape, Error> {
    let shape = i.take(|name| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        let size = |text: &str| text.parse().ok().filter(|&size: &u16| size <= 256);
        Some(Shape { m: size(m)?, n: size(n)?, k: size(k)? })
    });
    shape.ok_or_else(|| Error::invalid(format!("`{}` needs a shape", i.opcode())))
}

fn element(i: &Instruction) -> Result<Element, Error> {
    i.choice(&ELEMENTS).ok_or_else(|| Error::invalid(format!("`{}` needs more types", i.opcode())))
}

fn check(i: &Instruction, is_legal: bool) -> Result<(), Error> {
    let message = || format!("`{}` has no form with this shape, layout and types", i.opcode());
    if is_legal { Ok(()) } else { Err(Error::invalid(message())) }
}

/// Whether these can be the types of `A` and `B`, and of `C` or `D`.
fn types_agree([first, second]: [Element; 2], sum: Element) -> bool {
    use Element::*;
    match (first, second) {
        (S4 | U4, S4 | U4) | (S8 | U8, S8 | U8) | (B1, B1) => sum == S32,
        (F64, F64) => sum == F64,
        (Bf16, Bf16) | (Tf32, Tf32) => sum == F32,
        (F16, F16) | (E4m3 | E5m2, E4m3 | E5m2) => sum == F32 || sum == F16,
        _ => false,
    }
}

fn registers(
    i: &Instruction,
    n: usize,
    element: Element,
    count: usize,
) -> Result<Vec<Value>, Error> {
    let operands = i.elements(i.operand(n)?, count)?;
    let ty = match element {
        Element::F64 => Type::F64,
        Element::F32 => Type::F32,
        _ => Type::B32,
    };
    operands.iter().map(|operand| Ok(i.b.bits_of(i.get(operand, ty)?))).collect()
}

/// Takes the remaining modifiers and operands of a product whose shape and types are legal.
fn product(i: &Instruction, shape: Shape, types: [Element; 4], form: MmaForm) -> Result<(), Error> {
    let [a, b, c, d] = types;
    let mut xor = false;
    if a == Element::B1 {
        i.require_one_of(&["popc"])?;
        xor = i.require(&[("xor", true), ("and", false)])?;
    }
    let rounding = if a == Element::F64 { i.choice(&ROUNDINGS) } else { None };
    let rounding = rounding.unwrap_or(Rounding::NearestEven);
    let saturate = c == Element::S32 && i.flag("satfinite");
    let mma = Mma { shape, a, b, c, d, form, rounding, xor, saturate };

    let mut args = Vec::new();
    for (n, (element, count)) in (1..).zip([a, b, c].into_iter().zip(mma.register_counts())) {
        let is_repeated = i.opcode() == "wmma" && n < 3 && element == Element::F16;
        let given =
            registers(i, n, element, if is_repeated { WMMA_HALF_REGISTERS } else { count })?;
        args.extend(&given[..count]);
    }
    if mma.is_sparse() {
        args.push(i.read(4, Type::B32)?);
    }
    i.write_vector(0, &emit(i, Matrix::Mma(mma), &args))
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
    let types = [first, second, addend, result];
    if first == Element::F16 && shape == (Shape { m: 8, n: 8, k: 4 }) {
        let [a_along_k, b_along_k] = along_k;
        return product(i, shape, types, MmaForm::Quad { a_along_k, b_along_k });
    }
    let is_sparse = i.one_of(&["sp", "sp::ordered_metadata"]).is_some();
    // The registers that each lane has for one stored row.
    let depth = u32::from(shape.k) / (4 * first.per_register()) / if is_sparse { 2 } else { 1 };
    let deepest = if first == Element::F64 { 4 } else { 2 };
    let is_sized = shape.k.is_power_of_two() && (1..=deepest).contains(&depth);
    let can_be_sparse = shape.m == 16 && !matches!(first, Element::B1 | Element::F64);
    check(i, is_sized && [8, 16].contains(&shape.m) && shape.n == 8 && along_k == [true; 2])?;
    check(i, can_be_sparse || !is_sparse)?;
    let form = if is_sparse { MmaForm::Sparse(i.immediate(5)? as u8) } else { MmaForm::Dense };
    product(i, shape, types, form)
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
    let [first, second, addend] = match i.choice(&ELEMENTS) {
        Some(second) => [next, second, element(i)?],
        None => [Element::F16, Element::F16, next],
    };
    let types_fit = [result, addend].iter().all(|&sum| types_agree([first, second], sum));
    check(i, types_fit && is_wmma_shape(shape, first.bits()))?;
    product(i, shape, [first, second, addend, result], MmaForm::Dense)
}

fn wmma_transfer(i: &Instruction, shape: Shape, name: &str) -> Result<(), Error> {
    let (element, row_major) = (element(i)?, i.require(&IS_ROW)?);
    let role = match name {
        "a" => Role::A,
        "b" => Role::B,
        _ => Role::Sums,
    };
    let address = i.address(usize::from(name != "d"), i.space())?;
    let tile = Tile { shape, role, element, row_major, space: address.space };
    let along = tile.axes()[1];
    let is_legal = match role {
        Role::A | Role::B => {
            is_wmma_shape(shape, element.bits()) && (element.bits() >= 8 || along == Axis::K)
        }
        Role::Sums => {
            [Element::S32, Element::F16, Element::F32, Element::F64].contains(&element)
                && [1, 4, 16, 32, 64].into_iter().any(|bits| is_wmma_shape(shape, bits))
        }
    };
    check(i, is_legal)?;

    let has_stride = i.operand_count() > 2;
    let stride = if has_stride { i.read(2, Type::U32)? } else { i.b.u32(shape.size(along)) };
    let mut args = vec![address.value, stride];
    if name == "d" {
        args.extend(registers(i, 1, element, tile.register_count())?);
        emit(i, Matrix::Store(tile), &args);
        return Ok(());
    }
    let loaded = emit(i, Matrix::Load(tile), &args);
    let is_repeated = role != Role::Sums && element == Element::F16;
    let copies = if is_repeated { WMMA_HALF_REGISTERS / loaded.len() } else { 1 };
    i.write_vector(0, &loaded.repeat(copies))
}
