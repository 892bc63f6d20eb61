//! The instructions that read textures, and those that ask about textures and surfaces.

use ptx_codegen::expand::texture::{Colour, Detail, Geometry, Position, Texture};
use ptx_ir::abi::texture::{Field, kind};
use ptx_ir::{self as ir, Builder, Conversion, Error, Value};

use super::Instruction;
use crate::syntax::{Opaque, Operand, Type};

/// Each with whether its coordinates start with a layer.
const GEOMETRIES: [(&str, (Geometry, bool)); 7] = [
    ("1d", (Geometry::Line, false)),
    ("2d", (Geometry::Plane, false)),
    ("3d", (Geometry::Volume, false)),
    ("a1d", (Geometry::Line, true)),
    ("a2d", (Geometry::Plane, true)),
    ("cube", (Geometry::Cube, false)),
    ("acube", (Geometry::Cube, true)),
];

impl<'a> Instruction<'a> {
    /// The texture or surface of `[a, ...]`, and the parts after it.
    fn texture(&self, n: usize) -> Result<(Texture<'a>, &'a [Operand<'a>]), Error> {
        match self.operand(n)? {
            Operand::Address(parts) if !parts.is_empty() => {
                Ok((Texture::new(self.b, self.get(&parts[0], Type::U64)?), &parts[1..]))
            }
            _ => Err(Error::invalid("expected a texture or a surface in `[ ]`")),
        }
    }

    /// The first elements of a vector that may be padded.
    fn leading(&self, elements: &[Operand], count: usize, ty: Type) -> Result<Vec<Value>, Error> {
        let missing = || Error::invalid(format!("expected {count} coordinates"));
        elements.get(..count).ok_or_else(missing)?.iter().map(|it| self.get(it, ty)).collect()
    }

    /// Takes the geometry, and reads `[a, coordinates]` or `[a, sampler, coordinates]`.
    pub(super) fn texture_position(
        &self,
        n: usize,
        ty: Type,
    ) -> Result<(Texture<'a>, Position), Error> {
        let (geometry, is_layered) = self.require(&GEOMETRIES)?;
        let (mut texture, rest) = self.texture(n)?;
        let elements = match rest {
            [coordinates] => self.lanes(coordinates),
            [sampler, coordinates] => {
                texture =
                    texture.sampled_like(&Texture::new(self.b, self.get(sampler, Type::U64)?));
                self.lanes(coordinates)
            }
            _ => return Err(Error::invalid("expected a texture or a surface, and coordinates")),
        };
        if geometry == Geometry::Cube && ty != Type::F32 {
            return Err(Error::invalid("the coordinates of a cube map must be `.f32`"));
        }
        let layer = self.leading(&elements, is_layered.into(), Type::U32)?.pop();
        let coordinates = self.leading(&elements[is_layered.into()..], geometry.axes(), ty)?;
        Ok((texture, Position { geometry, coordinates, layer, offsets: Vec::new() }))
    }

    /// The optional operands from the one with this number. CUDA has no depth textures, so NVIDIA's
    /// hardware ignores the value to compare with.
    fn take_offsets(&self, first: usize, position: &mut Position) -> Result<(), Error> {
        for n in first..self.operand_count().min(first + 2) {
            let operand = self.operand(n)?;
            let elements = self.lanes(operand);
            if n == first && (matches!(operand, Operand::Vector(_)) || elements.len() > 1) {
                position.offsets = self.leading(&elements, position.geometry.axes(), Type::S32)?;
            } else {
                self.get(operand, Type::F32)?;
            }
        }
        Ok(())
    }

    /// All texels are resident.
    fn write_colour(&self, ty: Type, colour: Colour) -> Result<(), Error> {
        let b = self.b;
        let half = |bits| {
            b.convert(Conversion::FloatToHalf, b.bitcast(bits, ir::Type::F32), ir::Type::I16)
        };
        let values: Vec<Value> = match ty {
            Type::F16 => colour.map(half).into(),
            Type::F16x2 => colour.map(half).chunks(2).map(|pair| b.pack(pair)).collect(),
            _ => colour.into(),
        };
        let (result, is_resident) = self.pair(0)?;
        let elements = self.elements(result, values.len())?;
        elements.iter().zip(values).try_for_each(|(element, value)| self.set(element, value))?;
        self.set(is_resident, b.bool(true))
    }
}

pub(super) fn tex(i: &Instruction) -> Result<(), Error> {
    if i.has("2dms") || i.has("a2dms") {
        return Err(Error::unsupported("CUDA has no multi-sample textures"));
    }
    let mode = i.one_of(&["base", "level", "grad"]);
    let result = i.ty_among(&[Type::U32, Type::S32, Type::F32, Type::F16, Type::F16x2])?;
    i.require_one_of(&[if result == Type::F16x2 { "v2" } else { "v4" }])?;
    let ty = i.ty_among(&[Type::S32, Type::F32])?;
    let (texture, mut position) = i.texture_position(1, ty)?;
    let gradient = |n| i.leading(&i.lanes(i.operand(n)?), position.geometry.axes(), Type::F32);
    let (detail, next) = match mode {
        Some("level") => (Detail::Level(i.read(2, ty)?), 3),
        Some("grad") => (Detail::Gradients([gradient(2)?, gradient(3)?]), 4),
        _ => (Detail::Base, 2),
    };
    i.take_offsets(next, &mut position)?;
    let colour = match detail {
        _ if ty == Type::F32 => texture.sample(&position, detail),
        Detail::Base => texture.fetch(&position, None),
        Detail::Level(level) => texture.fetch(&position, Some(level)),
        Detail::Gradients(_) => return Err(Error::invalid("`.grad` needs `.f32` coordinates")),
    };
    i.write_colour(result, colour)
}

pub(super) fn tld4(i: &Instruction) -> Result<(), Error> {
    let channel = i.require(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?;
    i.require_one_of(&["v4"])?;
    let result = i.ty_among(&[Type::U32, Type::S32, Type::F32])?;
    let (texture, mut position) = i.texture_position(1, i.ty_among(&[Type::F32])?)?;
    if !matches!(position.geometry, Geometry::Plane | Geometry::Cube) {
        return Err(Error::invalid("`tld4` needs a 2-D texture or a cube map"));
    }
    i.take_offsets(2, &mut position)?;
    i.write_colour(result, texture.gather(&position, channel))
}

/// `txq` and `suq`. NVIDIA's driver, too, refuses all questions but those about sizes.
pub(super) fn query(i: &Instruction) -> Result<(), Error> {
    i.ty_among(&[Type::B32])?;
    let axis = i.choice(&[("width", 0), ("height", 1), ("depth", 2)]).ok_or_else(|| {
        Error::unsupported(format!("`{}` can only ask for a width, height or depth", i.opcode()))
    })?;
    let level = if i.flag("level") { i.read(2, Type::S32)? } else { i.b.u32(0) };
    i.write(0, i.texture(1)?.0.reported_size(axis, level))
}

pub(super) fn istypep(i: &Instruction) -> Result<(), Error> {
    let ty = i.require(&[
        ("texref", Opaque::Texture),
        ("samplerref", Opaque::Sampler),
        ("surfref", Opaque::Surface),
    ])?;
    i.write(0, is_reference(i.b, i.read(1, Type::U64)?, ty))
}

/// Marks the handle in a reference with the reference's type.
pub(super) fn mark_reference(b: &Builder, handle: Value, ty: Opaque) -> Value {
    b.or(handle, u64::from(kind::REFERENCE.with(ty as u32 + 1)) << 32)
}

pub(super) fn is_reference(b: &Builder, handle: Value, ty: Opaque) -> Value {
    let Field { shift, bits } = kind::REFERENCE;
    let mark =
        b.and(b.shr_unsigned(b.unpack(handle, ptx_ir::Type::I32, 1), shift), (1u32 << bits) - 1);
    b.eq(mark, ty as u32 + 1)
}
