//! `suld`, `sust` and `sured`.

use ptx_ir::{self as ir, Atomic, Error, Outside, TextureAction};

use super::Instruction;
use super::texture::Position;
use crate::syntax::Type::{self, *};

/// What the three instructions have in common.
struct Target {
    position: Position,
    outside: Outside,
    /// `.p`: the data is a texel's channels, not its bytes.
    formatted: bool,
}

impl Target {
    fn of(i: &Instruction, n: usize) -> Result<Self, Error> {
        let formatted = i.require(&[("b", false), ("p", true)])?;
        let modes = [("trap", Outside::Trap), ("clamp", Outside::Clamp), ("zero", Outside::Zero)];
        let outside = i.require(&modes)?;
        // Surfaces are never coherent within a kernel, so the cache's policy changes nothing.
        i.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
        Ok(Self { position: i.texture_position(n, S32)?, outside, formatted })
    }
}

fn data_type(i: &Instruction) -> Result<(Type, usize), Error> {
    Ok((i.ty_among(&[B8, B16, B32, B64])?, i.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1)))
}

pub(super) fn suld(i: &Instruction) -> Result<(), Error> {
    let Target { position, outside, formatted } = Target::of(i, 1)?;
    let (ty, count) = data_type(i)?;
    if formatted {
        return Err(Error::invalid("`suld` cannot take `.p`"));
    }
    let action = TextureAction::Load { bits: ty.bits() as u8, count: count as u8, outside };
    let results = position.emit(i.b, action, &[], &vec![ir::Type::int(ty.bits()); count]);
    let elements = i.elements(i.operand(0)?, count)?;
    elements.iter().zip(results).try_for_each(|(to, value)| i.set_extended(to, value, false))
}

pub(super) fn sust(i: &Instruction) -> Result<(), Error> {
    let Target { position, outside, formatted } = Target::of(i, 0)?;
    let (ty, count) = data_type(i)?;
    let elements = i.elements(i.operand(1)?, count)?;
    let mut values = elements.iter().map(|it| i.get_low(it, ty)).collect::<Result<Vec<_>, _>>()?;
    if formatted {
        if ty != B32 {
            return Err(Error::invalid("`sust.p` needs `.b32`"));
        }
        values.resize(4, i.b.u32(0));
    }
    position.emit(i.b, TextureAction::Store { formatted, outside }, &values, &[]);
    Ok(())
}

pub(super) fn sured(i: &Instruction) -> Result<(), Error> {
    let Target { position, outside, formatted } = Target::of(i, 0)?;
    let (unsigned, signed) = i.require(&[
        ("add", (Atomic::Add, Atomic::Add)),
        ("min", (Atomic::MinUnsigned, Atomic::MinSigned)),
        ("max", (Atomic::MaxUnsigned, Atomic::MaxSigned)),
        ("and", (Atomic::And, Atomic::And)),
        ("or", (Atomic::Or, Atomic::Or)),
    ])?;
    let ty = i.ty_among(&[U32, S32, B32, U64, S64, B64])?;
    let op = if ty.is_signed() && !formatted { signed } else { unsigned };
    position.emit(i.b, TextureAction::Reduce { op, formatted, outside }, &[i.read(1, ty)?], &[]);
    Ok(())
}
