//! Moves between registers, and between the forms of an address.

use ptx_ir::abi::Implicit;
use ptx_ir::{self as ir, Error, Value};

use super::Instruction;
use super::address::StateSpace;
use super::function::ir_type;
use crate::syntax::{Operand, Type};

pub(super) fn mov(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let (lanes, ty) = (i.vector_length(), i.ty()?);
    let (to, from) = (i.operand(0)?, i.operand(1)?);
    if let (4, &Operand::Special(name, None)) = (lanes, from) {
        let axes = ["x", "y", "z", "w"].iter();
        let values = axes.map(|axis| i.get(&Operand::Special(name, Some(axis)), ty));
        return i.write_vector(0, &values.collect::<Result<Vec<_>, _>>()?);
    }
    if lanes > 1 {
        return i.write_vector(0, &i.read_vector(1, ty, lanes)?);
    }
    let words = match &i.lanes(from)[..] {
        [whole] if ty == Type::B128 => i.get_128(whole)?.to_vec(),
        [whole] => vec![i.get(whole, ty)?],
        parts => {
            let part_type = part_type(ty, parts.len())?;
            let parts = parts.iter().map(|part| i.get(part, part_type));
            let parts: Vec<Value> = parts.collect::<Result<_, _>>()?;
            parts.chunks((64 / part_type.bits()) as usize).map(|word| b.pack(word)).collect()
        }
    };
    match &i.lanes(to)[..] {
        [whole] if ty == Type::B128 => i.set_128(whole, [words[0], words[1]]),
        [whole] => i.set(whole, words[0]),
        parts => {
            let part_type = ir_type(part_type(ty, parts.len())?);
            let per_word = 64 / part_type.bits();
            (0..).zip(parts).try_for_each(|(n, part)| {
                i.set(part, b.unpack(words[(n / per_word) as usize], part_type, n % per_word))
            })
        }
    }
}

/// The type of each of `count` parts of a packed value.
fn part_type(whole: Type, count: usize) -> Result<Type, Error> {
    let fits = |part: &Type| part.bits() as usize * count == whole.bits() as usize;
    let part = [Type::B8, Type::B16, Type::B32, Type::B64].into_iter().find(fits);
    part.ok_or_else(|| Error::invalid(format!("{whole} cannot be cut into {count} parts")))
}

/// Takes the state space, where `.param` alone is the kernel's even inside a function.
fn named_space(i: &Instruction) -> Result<StateSpace, Error> {
    match if i.flag("param") { StateSpace::Parameter } else { i.space() } {
        StateSpace::Generic => Err(Error::invalid(format!("`{}` needs a state space", i.opcode()))),
        space => Ok(space),
    }
}

/// The generic address and the size of a space that lies somewhere in global memory.
fn extent(i: &Instruction, space: StateSpace) -> Option<(Value, u64)> {
    let (b, program) = (i.b, i.function.program);
    match space {
        StateSpace::Constant => {
            Some((b.implicit(Implicit::Globals), program.module.constant_bytes()))
        }
        StateSpace::Parameter => {
            let start = b.generic_address(ir::Space::Parameter, b.u32(0));
            Some((start, program.kernel.parameter_bytes.into()))
        }
        _ => None,
    }
}

pub(super) fn cvta(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let space = named_space(i)?;
    if !i.flag("to") {
        i.ty_among(&[Type::U64])?;
        let address = i.resolve(i.operand(1)?, space)?;
        return i.write(0, b.generic_address(address.space, address.value));
    }
    let ty = i.ty_among(&[Type::U32, Type::U64])?;
    let generic = b.resize_unsigned(i.read(1, ty)?, ir::Type::I64);
    let address = match extent(i, space) {
        Some((start, _)) => b.sub(generic, start),
        None => b.address_in(space.in_ir(), generic),
    };
    i.write(0, b.resize_unsigned(address, ir_type(ty)))
}

pub(super) fn isspacep(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let space = named_space(i)?;
    let address = i.resolve(i.operand(1)?, StateSpace::Generic)?;
    let generic = b.generic_address(address.space, address.value);
    let is_inside = |space| match extent(i, space) {
        Some((_, 0)) => b.bool(false),
        Some((start, size)) => b.lt_unsigned(b.sub(generic, start), size),
        None => b.is_in_space(space.in_ir(), generic),
    };
    if space == StateSpace::Global {
        return i.write(0, b.and(is_inside(space), b.not(is_inside(StateSpace::Constant))));
    }
    i.write(0, is_inside(space))
}
