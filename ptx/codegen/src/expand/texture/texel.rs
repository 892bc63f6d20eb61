//! Where texels are, and what their bits stand for.

use ptx_ir::abi::texture::{Encoding, descriptor, kind, table};
use ptx_ir::numeric::Format;
use ptx_ir::{Access, Type, Value};

use super::axis::Tap;
use super::{Colour, Texture, to_float};

/// One level of a texture.
pub(super) struct Image {
    start: Value,
    pitch: Value,
    /// At least 1.
    pub(super) sizes: [Value; 3],
}

impl Texture<'_> {
    /// The level exists. In a `stack` of layers or faces, all levels have the same depth.
    pub(super) fn image(&self, level: Value, stack: bool) -> Image {
        let b = self.b;
        let is_mipmapped = self.has(kind::MIPMAPPED);
        let level = b.select(is_mipmapped, level, 0);
        let sizes = [0, 1, 2].map(|axis| {
            let halvings = if stack && axis == 2 { b.u32(0) } else { level };
            b.max_unsigned(b.shr_unsigned(self.word(descriptor::SIZES + 4 * axis), halvings), 1)
        });
        let entry = b.offset_by(b.add(self.descriptor, descriptor::LEVELS), b.shl(level, 3));
        let packed = b.shl(sizes[0], self.texel_size());
        let pitch = b.select(is_mipmapped, packed, self.word(descriptor::PITCH));
        Image {
            start: b.add(self.table, b.load(Access::READ_ONLY, Type::I64, entry)),
            pitch,
            sizes,
        }
    }

    pub(super) fn address(&self, image: &Image, byte: Value, y: Value, z: Value) -> Value {
        let b = self.b;
        let wide = |value| b.resize_unsigned(value, Type::I64);
        let row = b.add(b.mul(z, image.sizes[1]), y);
        b.add(image.start, b.add(b.mul(wide(row), wide(image.pitch)), wide(byte)))
    }

    /// The bits of each channel, or 0 for one that the texture lacks. It loads whole words, so that
    /// the same code serves all formats.
    pub(super) fn texel(&self, image: &Image, [x, y, z]: [Tap; 3]) -> Colour {
        let b = self.b;
        let address = self.address(image, b.shl(x.index, self.texel_size()), y.index, z.index);
        let within = b.select(b.lt_unsigned(self.texel_size(), 2), b.and(address, 3), 0);
        let is_border = b.or(b.or(x.is_border, y.is_border), z.is_border);
        [0, 1, 2, 3].map(|channel| {
            let start = self.channel_start(channel);
            let word = b.offset_by(b.sub(address, within), b.shl(b.shr_unsigned(start, 5), 2));
            let shift = b.add(b.and(start, 31), b.shl(b.resize_unsigned(within, Type::I32), 3));
            let bits = b.shr_unsigned(b.load(Access::READ_ONLY, Type::I32, word), shift);
            let border = b.load(
                Access::READ_ONLY,
                Type::I32,
                b.add(self.sampler, descriptor::BORDER + 4 * channel),
            );
            let bits = b.select(is_border, border, b.and(bits, self.channel_mask(channel)));
            b.select(self.has_channel(channel), bits, 0)
        })
    }

    pub(super) fn has_channel(&self, channel: u32) -> Value {
        self.b
            .lt_unsigned(self.b.u32(channel), self.b.shl(self.b.u32(1), self.field(kind::CHANNELS)))
    }

    pub(super) fn channel_bits(&self, channel: u32) -> Value {
        let b = self.b;
        let packed = b.u32(if channel == 3 { 2 } else { 10 });
        let whole = b.shl(b.u32(8), self.field(kind::CHANNEL_SIZE));
        b.select(self.is_encoded(Encoding::Packed), packed, whole)
    }

    /// In bits, and 0 for a channel that the texture lacks.
    pub(super) fn channel_start(&self, channel: u32) -> Value {
        self.b.select(self.has_channel(channel), self.b.mul(self.channel_bits(0), channel), 0)
    }

    pub(super) fn channel_mask(&self, channel: u32) -> Value {
        let b = self.b;
        b.shr_unsigned(b.u32(u32::MAX), b.sub(b.u32(32), self.channel_bits(channel)))
    }

    pub(super) fn is_signed(&self) -> Value {
        self.b.or(self.is_encoded(Encoding::Signed), self.is_encoded(Encoding::SignedFraction))
    }

    /// The greatest number that a channel of integers or fractions holds.
    pub(super) fn greatest(&self, channel: u32) -> Value {
        let b = self.b;
        b.shr_unsigned(self.channel_mask(channel), b.bool_to_int(self.is_signed(), Type::I32))
    }

    pub(super) fn integer(&self, bits: Value) -> Value {
        let b = self.b;
        let unused = b.sub(b.u32(32), self.channel_bits(0));
        b.select(self.is_signed(), b.shr_signed(b.shl(bits, unused), unused), bits)
    }

    pub(super) fn is_half(&self) -> Value {
        self.b.eq(self.field(kind::CHANNEL_SIZE), 1)
    }

    pub(super) fn is_fraction(&self, channel: u32) -> Value {
        let b = self.b;
        let is_alpha = b.and(b.bool(channel > 0), b.not(self.has_channel(channel + 1)));
        b.or(
            b.ge_unsigned(self.field(kind::ENCODING), Encoding::UnsignedFraction as u32),
            b.and(self.is_encoded(Encoding::Srgb), is_alpha),
        )
    }

    /// The `F32` that a float or an sRGB byte stands for.
    pub(super) fn real(&self, bits: Value) -> Value {
        let b = self.b;
        let look_up = || {
            let entry = b.offset_by(b.add(self.table, table::SRGB), b.shl(b.and(bits, 255), 2));
            b.load(Access::READ_ONLY, Type::F32, entry)
        };
        let widen = || {
            let widened = Format::F16.widen(b, bits);
            b.select(self.is_half(), widened, b.bitcast(bits, Type::F32))
        };
        b.choose(self.is_encoded(Encoding::Srgb), Type::F32, look_up, widen)
    }

    /// `count / greatest`, correctly rounded, and at least -1. One correction of the product with
    /// the reciprocal is exact for these small integers.
    pub(super) fn ratio(&self, count: Value, greatest: Value) -> Value {
        let b = self.b;
        let reciprocal = [1u32, 3, 127, 255, 1023, 32767, 65535]
            .into_iter()
            .fold(b.float(Type::F32, 0.0), |other, n| {
                b.select(b.eq(greatest, n), b.float(Type::F32, 1.0 / f64::from(n)), other)
            });
        let count = to_float(b, b.max_signed(count, b.neg(greatest)));
        let estimate = b.fmul(count, reciprocal);
        let error = b.fma(b.fneg(estimate), to_float(b, greatest), count);
        b.fma(error, reciprocal, estimate)
    }

    /// What a kernel gets for one channel of one texel.
    pub(super) fn decode(&self, channel: u32, bits: Value) -> Value {
        let b = self.b;
        let integer = self.integer(bits);
        let fraction = b.bits_of(self.ratio(integer, self.greatest(channel)));
        let is_integer = b.le_unsigned(self.field(kind::ENCODING), Encoding::Signed as u32);
        let other = b.select(is_integer, integer, b.bits_of(self.real(bits)));
        b.select(self.is_fraction(channel), fraction, other)
    }
}
