//! The instructions that read textures, and those that ask about textures and surfaces.

use ptx_ir::abi::texture::{Field, kind};
use ptx_ir::numeric::Format;
use ptx_ir::{self as ir, Builder, Error, Geometry, Op, TextureAction, Value};

use super::Instruction;
use crate::syntax::{Opaque, Operand, Type};

/// A place in a texture or a surface.
pub(super) struct Position {
    handle: Value,
    sampler: Option<Value>,
    geometry: Geometry,
    layer: Option<Value>,
    coordinates: Vec<Value>,
    offsets: Vec<Value>,
}

impl Position {
    /// `own` are the action's arguments.
    pub(super) fn emit(
        self,
        b: &Builder,
        action: TextureAction,
        own: &[Value],
        results: &[ir::Type],
    ) -> Vec<Value> {
        let op = ir::Texture {
            action,
            geometry: self.geometry,
            sampler: self.sampler.is_some(),
            layered: self.layer.is_some(),
            offsets: !self.offsets.is_empty(),
        };
        let mut args = vec![self.handle];
        args.extend(self.sampler.into_iter().chain(self.layer));
        args.extend(self.coordinates.iter().chain(&self.offsets).chain(own));
        b.emit_with_results(Op::Texture(op), &args, results)
    }
}

const COLOUR: [ir::Type; 4] = [ir::Type::I32; 4];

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
    fn texture(&self, n: usize) -> Result<(Value, &'a [Operand<'a>]), Error> {
        match self.operand(n)? {
            Operand::Address(parts) if !parts.is_empty() => {
                Ok((self.get(&parts[0], Type::U64)?, &parts[1..]))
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
    pub(super) fn texture_position(&self, n: usize, ty: Type) -> Result<Position, Error> {
        let (geometry, is_layered) = self.require(&GEOMETRIES)?;
        let (handle, rest) = self.texture(n)?;
        let (sampler, elements) = match rest {
            [coordinates] => (None, self.lanes(coordinates)),
            [sampler, coordinates] => {
                (Some(self.get(sampler, Type::U64)?), self.lanes(coordinates))
            }
            _ => return Err(Error::invalid("expected a texture or a surface, and coordinates")),
        };
        if geometry == Geometry::Cube && ty != Type::F32 {
            return Err(Error::invalid("the coordinates of a cube map must be `.f32`"));
        }
        let layer = self.leading(&elements, is_layered.into(), Type::U32)?.pop();
        let coordinates = self.leading(&elements[is_layered.into()..], geometry.axes(), ty)?;
        Ok(Position { handle, sampler, geometry, layer, coordinates, offsets: Vec::new() })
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
    fn write_colour(&self, ty: Type, colour: Vec<Value>) -> Result<(), Error> {
        let b = self.b;
        let half = |&bits: &Value| Format::F16.nearest(b, b.bitcast(bits, ir::Type::F32));
        let values: Vec<Value> = match ty {
            Type::F16 => colour.iter().map(half).collect(),
            Type::F16x2 => {
                colour.chunks(2).map(|it| b.pack(&[half(&it[0]), half(&it[1])])).collect()
            }
            _ => colour,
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
    let mut position = i.texture_position(1, ty)?;
    let gradient = |n| i.leading(&i.lanes(i.operand(n)?), position.geometry.axes(), Type::F32);
    let (action, own, next) = match (mode, ty == Type::F32) {
        (Some("level"), true) => (TextureAction::SampleLevel, vec![i.read(2, ty)?], 3),
        (Some("level"), false) => (TextureAction::FetchLevel, vec![i.read(2, ty)?], 3),
        (Some("grad"), true) => {
            (TextureAction::SampleGradients, [gradient(2)?, gradient(3)?].concat(), 4)
        }
        (Some("grad"), false) => return Err(Error::invalid("`.grad` needs `.f32` coordinates")),
        (_, true) => (TextureAction::Sample, Vec::new(), 2),
        (_, false) => (TextureAction::Fetch, Vec::new(), 2),
    };
    i.take_offsets(next, &mut position)?;
    i.write_colour(result, position.emit(i.b, action, &own, &COLOUR))
}

pub(super) fn tld4(i: &Instruction) -> Result<(), Error> {
    let channel = i.require(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?;
    i.require_one_of(&["v4"])?;
    let result = i.ty_among(&[Type::U32, Type::S32, Type::F32])?;
    let mut position = i.texture_position(1, i.ty_among(&[Type::F32])?)?;
    if !matches!(position.geometry, Geometry::Plane | Geometry::Cube) {
        return Err(Error::invalid("`tld4` needs a 2-D texture or a cube map"));
    }
    i.take_offsets(2, &mut position)?;
    i.write_colour(result, position.emit(i.b, TextureAction::Gather(channel), &[], &COLOUR))
}

/// `txq` and `suq`. NVIDIA's driver, too, refuses all questions but those about sizes.
pub(super) fn query(i: &Instruction) -> Result<(), Error> {
    i.ty_among(&[Type::B32])?;
    let axis = i.choice(&[("width", 0), ("height", 1), ("depth", 2)]).ok_or_else(|| {
        Error::unsupported(format!("`{}` can only ask for a width, height or depth", i.opcode()))
    })?;
    let level = if i.flag("level") { i.read(2, Type::S32)? } else { i.b.u32(0) };
    i.write(0, i.b.emit(Op::TextureSize(axis), ir::Type::I32, &[i.texture(1)?.0, level]))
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
    let mark = b.and(b.shr_unsigned(b.unpack(handle, ir::Type::I32, 1), shift), (1u32 << bits) - 1);
    b.eq(mark, ty as u32 + 1)
}
