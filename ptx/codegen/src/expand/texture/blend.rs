//! Weighted sums of texels. Weights are whole 256ths, and the hardware adds four texels at a time.

use ptx_ir::abi::texture::{Encoding, kind};
use ptx_ir::numeric::Format;
use ptx_ir::numeric::float::flush;
use ptx_ir::{Builder, Type, Value, Variable};

use super::{Texture, to_float, truncate};

const EXPONENT_MASK: u32 = 0x7f80_0000;

/// The part of `weight` that a share in 256ths stands for.
pub(super) fn part(b: &Builder, weight: Value, share: Value) -> Value {
    b.shr_unsigned(b.add(b.mul(weight, share), 128), 8)
}

#[derive(Clone, Copy)]
pub(super) struct Weight {
    amount: Value,
    /// The texel has some share along each axis, so an infinity or a NaN shows even if the amount is 0.
    counts: Value,
}

/// Divides a weight among four texels, with x running faster.
pub(super) fn weights(b: &Builder, weight: Value, [x, y]: [Value; 2]) -> [Weight; 4] {
    let right = part(b, weight, x);
    let left = b.sub(weight, right);
    let lower_left = b.shr_unsigned(b.add(b.mul(left, y), 127), 8);
    let lower_right = part(b, right, y);
    let [any, across, down] = [weight, x, y].map(|share| b.ne(share, 0));
    [
        (b.sub(left, lower_left), any),
        (b.sub(right, lower_right), b.and(any, across)),
        (lower_left, b.and(any, down)),
        (lower_right, b.and(b.and(any, across), down)),
    ]
    .map(|(amount, counts)| Weight { amount, counts })
}

/// The sum for one channel.
pub(super) struct Sum<'a> {
    texture: &'a Texture<'a>,
    channel: u32,
    /// Of fractions, in 256ths of their last place.
    fixed: Variable,
    /// Of floats: two `F32`s, which together have room for all the bits.
    high: Variable,
    low: Variable,
}

impl<'a> Sum<'a> {
    pub(super) fn new(texture: &'a Texture, channel: u32) -> Self {
        let b = texture.b;
        let [high, low] = [-0.0; 2].map(|zero| b.variable_with(b.float(Type::F32, zero)));
        Self { texture, channel, fixed: b.variable_with(b.u32(0)), high, low }
    }

    /// Each term is a weight and a channel's bits.
    pub(super) fn add(&self, terms: [(Weight, Value); 4]) {
        let is_fraction = self.texture.is_fraction(self.channel);
        self.texture.b.if_else(
            is_fraction,
            || self.add_fractions(terms),
            || self.add_floats(terms),
        );
    }

    fn add_fractions(&self, terms: [(Weight, Value); 4]) {
        let (b, texture) = (self.texture.b, self.texture);
        let products = terms.map(|(weight, bits)| {
            let repeated = match self.channel {
                3 => b.mul(bits, 0x5555),
                _ => b.or(b.shl(bits, 6), b.shr_unsigned(bits, 4)),
            };
            let is_packed = texture.is_encoded(Encoding::Packed);
            b.mul(weight.amount, b.select(is_packed, repeated, texture.integer(bits)))
        });
        b.write(self.fixed, products.into_iter().fold(b.read(self.fixed), |sum, x| b.add(sum, x)));
    }

    /// The terms that have any weight are cut to a fixed number of bits below the greatest
    /// exponent among them. From there on the sum is exact.
    fn add_floats(&self, terms: [(Weight, Value); 4]) {
        let (b, texture) = (self.texture.b, self.texture);
        let exponent_of = |value| b.and(b.bits_of(value), EXPONENT_MASK);
        let values = terms.map(|(weight, bits)| {
            let value = flush(b, texture.real(bits));
            let spoils = b.and(weight.counts, b.eq(exponent_of(value), EXPONENT_MASK));
            b.select(b.or(b.ne(weight.amount, 0), spoils), value, -0.0)
        });
        let exponents = values.map(exponent_of);
        let exponent = exponents.into_iter().fold(b.u32(0), |most, it| b.max_unsigned(most, it));
        let kept_bits = b.select(texture.is_half(), b.u32(15), 28);
        let kept_bits = b.select(texture.is_encoded(Encoding::Srgb), b.u32(8), kept_bits);
        let power = |exponent| b.bitcast(b.shl(b.add(exponent, 127), 23), Type::F32);

        // Two factors, because their product may be out of range.
        let to_below_4 = b.bitcast(b.sub(b.u32(EXPONENT_MASK), exponent), Type::F32);
        let to_integer = power(b.sub(kept_bits, 2));
        let (mut high, mut low) = (b.u32(0), b.u32(0));
        for (value, (weight, _)) in values.into_iter().zip(terms) {
            let cut = truncate(b, b.fmul(b.fmul(value, to_below_4), to_integer));
            high = b.add(high, b.mul(b.shr_signed(cut, 12), weight.amount));
            low = b.add(low, b.mul(b.and(cut, 4095), weight.amount));
        }
        let restore = |part, shift: i32| {
            let scaled = b.fmul(to_float(b, part), power(b.sub(b.u32(shift as u32), kept_bits)));
            b.fmul(scaled, b.bitcast(exponent, Type::F32))
        };
        let high = restore(b.add(high, b.shr_unsigned(low, 12)), 12 - 7);
        let low = restore(b.and(low, 4095), -7);

        // Zeros, infinities and NaNs need no weights.
        let is_special = b.or(b.eq(exponent, 0), b.eq(exponent, EXPONENT_MASK));
        let plain = values[1..].iter().fold(values[0], |sum, &value| b.fadd(sum, value));
        self.accumulate(b.select(is_special, plain, high), b.select(b.not(is_special), low, 0.0));
    }

    /// Keeps the rounding error of the high parts.
    fn accumulate(&self, high: Value, low: Value) {
        let b = self.texture.b;
        let earlier = b.read(self.high);
        let sum = b.fadd(earlier, high);
        let taken = b.fsub(sum, earlier);
        let error = b.fadd(b.fsub(earlier, b.fsub(sum, taken)), b.fsub(high, taken));
        b.write(self.high, sum);
        b.write(self.low, b.fadd(b.fadd(b.read(self.low), error), low));
    }

    /// The bits of an `F32`.
    pub(super) fn result(&self) -> Value {
        let (b, is_fraction) = (self.texture.b, self.texture.is_fraction(self.channel));
        let result = b.choose(is_fraction, Type::F32, || self.fraction(), || self.float());
        b.select(self.texture.has_channel(self.channel), b.bits_of(result), 0)
    }

    /// A blended fraction has 16 bits, whatever its texels have.
    fn fraction(&self) -> Value {
        let (b, texture) = (self.texture.b, self.texture);
        let sum = b.read(self.fixed);
        let is_byte = b.eq(texture.channel_bits(0), 8);
        let rounded = b.shr_signed(b.add(b.select(is_byte, b.mul(sum, 257), sum), 128), 8);
        let stretch = b.add(b.add(b.shr_signed(sum, 4), b.shr_signed(sum, 12)), 4);
        let of_signed_bytes = b.add(sum, b.shr_signed(stretch, 3));
        let count = b.select(b.and(is_byte, texture.is_signed()), of_signed_bytes, rounded);
        texture.ratio(count, b.select(texture.is_signed(), b.u32(32767), 65535))
    }

    /// Rounds to the precision of the texels. A nudge below the sum's last bit sends ties away
    /// from zero.
    fn float(&self) -> Value {
        let (b, texture) = (self.texture.b, self.texture);
        let (high, low) = (b.read(self.high), b.read(self.low));
        let sum = b.fadd(high, b.fma(high, 0.75 * 2f64.powi(-36), low));
        let is_plain = b.or(b.is_nan(low), b.and(b.feq(high, 0.0), b.feq(low, 0.0)));
        let single = flush(b, b.select(is_plain, high, sum));

        let nudged = b.bitcast(b.or(b.bits_of(single), 1), Type::F32);
        let half = Format::F16.nearest(b, b.select(is_plain, high, nudged));
        let half = Format::F16.widen(b, half);
        let is_single = b.eq(texture.field(kind::CHANNEL_SIZE), 2);
        let nan = b.bitcast(b.select(is_single, b.u32(0x7fff_ffff), 0x7fff_e000), Type::F32);
        b.select(b.is_nan(high), nan, b.select(is_single, single, half))
    }
}
