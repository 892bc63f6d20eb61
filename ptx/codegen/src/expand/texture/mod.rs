//! The texture unit, in software. Its arithmetic was fitted to recordings of NVIDIA's hardware.
//!
//! The code tests the bits of a handle's kind wherever they matter. Where the kind is a constant,
//! only one path is left.

mod axis;
mod blend;
mod cube;
mod fetch;
mod level;
mod operation;
mod surface;
mod texel;

pub(super) use operation::{expand, size};

use fetch::Position;
use level::Detail;
use ptx_ir::abi::Implicit;
use ptx_ir::abi::texture::{Encoding, Field, descriptor, kind, table};
use ptx_ir::{Access, Binary, Builder, Conversion, Rounding, Type, Unary, Value};

/// The four components of a result, as `I32`s.
pub(super) type Colour = [Value; 4];

/// A texture or a surface.
pub(super) struct Texture<'a> {
    b: &'a Builder,
    table: Value,
    descriptor: Value,
    /// The descriptor that holds the border.
    sampler: Value,
    kind: Value,
}

impl<'a> Texture<'a> {
    pub(super) fn new(b: &'a Builder, handle: Value) -> Self {
        let table = b.implicit(Implicit::Textures);
        let index = b.and(b.unpack(handle, Type::I32, 0), table::CAPACITY - 1);
        let entry = b.offset_by(b.add(table, table::ENTRIES), b.shl(index, 3));
        let descriptor = b.add(table, b.load(Access::READ_ONLY, Type::I64, entry));
        Self { b, table, descriptor, sampler: descriptor, kind: b.unpack(handle, Type::I32, 1) }
    }

    fn word(&self, offset: u32) -> Value {
        self.b.load(Access::READ_ONLY, Type::I32, self.b.add(self.descriptor, offset))
    }

    fn field(&self, field: Field) -> Value {
        self.b.and(self.b.shr_unsigned(self.kind, field.shift), (1u32 << field.bits) - 1)
    }

    fn has(&self, flag: Field) -> Value {
        self.b.ne(self.field(flag), 0)
    }

    fn is_encoded(&self, encoding: Encoding) -> Value {
        self.b.eq(self.field(kind::ENCODING), encoding as u32)
    }

    /// The logarithm of the bytes in a texel.
    fn texel_size(&self) -> Value {
        self.b.add(self.field(kind::CHANNEL_SIZE), self.field(kind::CHANNELS))
    }

    /// Takes its filter, its address modes and its border from another texture.
    pub(super) fn sampled_like(self, sampler: &Self) -> Self {
        let b = self.b;
        let fields = kind::EDGES.into_iter().chain([kind::BLENDS_TEXELS]);
        let taken = fields.fold(0, |mask, field| mask | field.with((1 << field.bits) - 1));
        let kind = b.or(b.and(self.kind, !taken), b.and(sampler.kind, taken));
        Self { kind, sampler: sampler.descriptor, ..self }
    }

    /// What `txq` and `suq` give. It is 0 at a level that the texture lacks.
    pub(super) fn reported_size(&self, axis: u32, level: Value) -> Value {
        let b = self.b;
        let whole = self.word(descriptor::REPORTED_SIZES + 4 * axis);
        let halves = b.or(b.bool(axis < 2), b.eq(self.word(descriptor::LAYERS), 0));
        let halves = b.and(halves, b.ne(self.word(descriptor::SIZES + 4 * axis), 0));
        let halved = b.shr_unsigned(whole, b.select(halves, b.and(level, 31), 0));
        let size = b.min_unsigned(b.max_unsigned(halved, 1), whole);
        b.select(b.le_unsigned(level, self.word(descriptor::LAST_LEVEL)), size, 0)
    }
}

/// The greatest `I32` that is at most a float of moderate size.
fn floor(b: &Builder, x: Value) -> Value {
    truncate(b, b.unary(Unary::Round(Rounding::Down), x))
}

fn truncate(b: &Builder, x: Value) -> Value {
    b.convert(Conversion::FloatToSigned, x, Type::I32)
}

fn to_float(b: &Builder, x: Value) -> Value {
    b.convert(Conversion::SignedToFloat(Rounding::NearestEven), x, Type::F32)
}

/// Limits a float's magnitude. NaN and subnormal numbers become 0.
fn moderate(b: &Builder, x: Value, limit: f64) -> Value {
    let x = b.select(b.fge(b.fabs(x), f64::from(f32::MIN_POSITIVE)), x, 0.0);
    b.binary(Binary::FMax, b.binary(Binary::FMin, x, limit), -limit)
}

/// The nearest index below `count`, or 0 if there is none.
fn clamp_index(b: &Builder, index: Value, count: Value) -> Value {
    b.max_signed(b.min_signed(index, b.sub(count, 1)), 0)
}
