//! `suld`, `sust` and `sured`.

use ptx_codegen::expand::texture::{Outside, Position, Texture};
use ptx_ir::{self as ir, Access, Atomic, Error, Scope, Space};

use super::Instruction;
use crate::syntax::Type::{self, *};

/// What the three instructions have in common.
struct Target<'a> {
    surface: Texture<'a>,
    /// x counts bytes.
    position: Position,
    outside: Outside,
    /// `.p`: the data is a texel's channels, not its bytes.
    is_formatted: bool,
}

impl<'a> Target<'a> {
    fn of(i: &Instruction<'a>, n: usize) -> Result<Self, Error> {
        let is_formatted = i.require(&[("b", false), ("p", true)])?;
        let modes = [("trap", Outside::Trap), ("clamp", Outside::Clamp), ("zero", Outside::Zero)];
        let outside = i.require(&modes)?;
        // Surfaces are never coherent within a kernel, so the cache's policy changes nothing.
        i.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
        let (surface, mut position) = i.texture_position(n, S32)?;
        if is_formatted {
            surface.count_bytes(&mut position);
        }
        Ok(Self { surface, position, outside, is_formatted })
    }
}

fn data_type(i: &Instruction) -> Result<(Type, usize), Error> {
    Ok((i.ty_among(&[B8, B16, B32, B64])?, i.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1)))
}

pub(super) fn suld(i: &Instruction) -> Result<(), Error> {
    let (b, target, (ty, lanes)) = (i.b, Target::of(i, 1)?, data_type(i)?);
    if target.is_formatted {
        return Err(Error::invalid("`suld` cannot take `.p`"));
    }
    let lane = ir::Type::int(ty.bits());
    let results: Vec<_> = (0..lanes).map(|_| b.variable_with(b.constant(lane, 0))).collect();
    let size = b.u32(ty.bytes() * lanes as u32);
    target.surface.access(&target.position, size, target.outside, |address| {
        for (n, &result) in (0..).zip(&results) {
            let address = b.add(address, n * ty.bytes());
            b.write(result, b.load(Access::weak(Space::Global), lane, address));
        }
    });
    let elements = i.elements(i.operand(0)?, lanes)?;
    elements.iter().zip(results).try_for_each(|(to, it)| i.set_extended(to, b.read(it), false))
}

pub(super) fn sust(i: &Instruction) -> Result<(), Error> {
    let (b, target, (ty, lanes)) = (i.b, Target::of(i, 0)?, data_type(i)?);
    let elements = i.elements(i.operand(1)?, lanes)?;
    let values = elements.iter().map(|it| i.get_low(it, ty)).collect::<Result<Vec<_>, _>>()?;
    if !target.is_formatted {
        let size = b.u32(ty.bytes() * lanes as u32);
        target.surface.access(&target.position, size, target.outside, |address| {
            for (n, value) in (0..).zip(values) {
                b.store(Access::weak(Space::Global), b.add(address, n * ty.bytes()), value);
            }
        });
    } else if ty == B32 {
        let colour = [0, 1, 2, 3].map(|n: usize| values.get(n).copied().unwrap_or(b.u32(0)));
        target.surface.store_texel(&target.position, target.outside, colour);
    } else {
        return Err(Error::invalid("`sust.p` needs `.b32`"));
    }
    Ok(())
}

pub(super) fn sured(i: &Instruction) -> Result<(), Error> {
    let (b, target) = (i.b, Target::of(i, 0)?);
    let (unsigned, signed) = i.require(&[
        ("add", (Atomic::Add, Atomic::Add)),
        ("min", (Atomic::MinUnsigned, Atomic::MinSigned)),
        ("max", (Atomic::MaxUnsigned, Atomic::MaxSigned)),
        ("and", (Atomic::And, Atomic::And)),
        ("or", (Atomic::Or, Atomic::Or)),
    ])?;
    let ty = i.ty_among(&[U32, S32, B32, U64, S64, B64])?;
    let value = i.read(1, ty)?;
    let is_signed = match target.is_formatted {
        true => target.surface.holds_signed_integers(),
        false => b.bool(ty.is_signed()),
    };
    target.surface.access(&target.position, b.u32(ty.bytes()), target.outside, |address| {
        let reduce =
            |op| _ = b.atomic(op, Access::relaxed(Space::Global, Scope::Device), address, value);
        b.if_else(is_signed, || reduce(signed), || reduce(unsigned));
    });
    Ok(())
}
