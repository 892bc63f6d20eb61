//! Surfaces: an array's bytes, read and written in place.

use ptx_ir::abi::Fault;
use ptx_ir::abi::texture::{Encoding, descriptor, kind};
use ptx_ir::numeric::{Format, Narrowing};
use ptx_ir::{Access, Binary, Outside, Rounding, Type, Value};

use super::{Colour, Position, Texture, clamp_index, moderate, to_float, truncate};

impl Texture<'_> {
    /// Runs `access` with the address of `size` bytes, unless they are outside. x counts bytes.
    pub(super) fn access(
        &self,
        position: &Position,
        size: Value,
        outside: Outside,
        access: impl FnOnce(Value),
    ) {
        let b = self.b;
        let image = self.image(b.u32(0), true);
        let mut place = [b.u32(0); 3];
        place[..position.coordinates.len()].copy_from_slice(&position.coordinates);
        place[2] = position.layer.unwrap_or(place[2]);
        b.trap_if(b.ne(b.and(place[0], b.sub(size, 1)), 0), Fault::MisalignedAddress);
        let row = b.and(self.word(descriptor::PITCH), b.neg(size));
        let limits = [row, image.sizes[1], image.sizes[2]];
        if outside == Outside::Clamp {
            place = [0, 1, 2].map(|axis| clamp_index(b, place[axis], limits[axis]));
            place[0] = b.and(place[0], b.neg(size));
            if let Some(layer) = position.layer {
                place[2] = b.min_unsigned(layer, b.sub(limits[2], 1));
            }
        }
        let inside =
            (0..3).fold(b.bool(true), |all, n| b.and(all, b.lt_unsigned(place[n], limits[n])));
        let access = || access(self.address(&image, place[0], place[1], place[2]));
        if outside == Outside::Trap {
            b.trap_if(b.not(inside), Fault::IllegalAddress);
            return access();
        }
        b.if_then(inside, access);
    }

    /// Turns a position whose x counts texels into one whose x counts bytes.
    pub(super) fn count_bytes(&self, position: &mut Position) {
        let b = self.b;
        let x = b.max_signed(b.min_signed(position.coordinates[0], 1 << 20), -1);
        position.coordinates[0] = b.shl(x, self.texel_size());
    }

    pub(super) fn holds_signed_integers(&self) -> Value {
        self.is_encoded(Encoding::Signed)
    }

    /// Converts a colour to the surface's format, and stores it. x counts bytes.
    pub(super) fn store_texel(&self, position: &Position, outside: Outside, colour: Colour) {
        let b = self.b;
        let channels =
            [0, 1, 2, 3].map(|n| b.and(self.encode(n, colour[n as usize]), self.channel_mask(n)));
        let word = |index: u32| {
            (0..4).fold(b.u32(0), |word, channel| {
                let start = self.channel_start(channel);
                let is_here =
                    b.and(self.has_channel(channel), b.eq(b.shr_unsigned(start, 5), index));
                b.or(
                    word,
                    b.select(is_here, b.shl(channels[channel as usize], b.and(start, 31)), 0),
                )
            })
        };
        let size = b.shl(b.u32(1), self.texel_size());
        self.access(position, size, outside, |address| {
            for ty in [Type::I8, Type::I16] {
                let store = || b.store(Access::GLOBAL, address, b.resize_unsigned(word(0), ty));
                b.if_then(b.eq(size, ty.bytes()), store);
            }
            for index in 0..4 {
                let store = || b.store(Access::GLOBAL, b.add(address, 4 * index), word(index));
                b.if_then(b.ge_unsigned(size, 4 * index + 4), store);
            }
        });
    }

    /// Integers saturate, halves are cut, and fractions are cut four bits lower and then rounded.
    fn encode(&self, channel: u32, bits: Value) -> Value {
        let b = self.b;
        let (greatest, real) = (self.greatest(channel), b.bitcast(bits, Type::F32));
        let signed = b.max_signed(b.min_signed(bits, greatest), b.not(greatest));
        let integer = b.select(self.is_signed(), signed, b.min_unsigned(bits, greatest));

        let least = b.select(self.is_signed(), b.float(Type::F32, -1.0), 0.0);
        let clamped = b.binary(Binary::FMax, moderate(b, real, 1.0), least);
        let sixteenths = b.fmul(b.fabs(clamped), 16.0);
        let cut = truncate(b, b.fmul(sixteenths, to_float(b, b.add(greatest, 1))));
        let magnitude = b.shr_unsigned(b.add(b.sub(cut, truncate(b, sixteenths)), 7), 4);
        let fraction = b.select(b.flt(clamped, 0.0), b.neg(magnitude), magnitude);

        let half = Format::F16.narrow(b, real, Narrowing::Ieee(Rounding::TowardZero), false);
        let half = b.resize_unsigned(half, Type::I32);
        let float = b.select(b.eq(self.field(kind::CHANNEL_SIZE), 1), half, bits);
        let other = b.select(self.is_encoded(Encoding::Float), float, integer);
        b.select(self.is_fraction(channel), fraction, other)
    }
}
