//! From a coordinate to the texels on either side of it.

use ptx_ir::abi::texture::{Edge, kind};
use ptx_ir::{Builder, Rounding, Unary, Value};

use super::{Texture, clamp_index, floor, moderate};

/// A position has nine bits of fraction, so that it can be rounded to eight.
const POSITION_BITS: u32 = 9;
/// The fraction that the hardware keeps of a normalised coordinate.
const NORMALISED_BITS: u32 = 23;
/// It keeps one bit fewer for each of these sizes that a texture is within.
const SMALL_SIZES: [u32; 2] = [65536, 8192];

/// One texel's place along an axis.
#[derive(Clone, Copy)]
pub(super) struct Tap {
    /// Before the address mode is applied.
    pub(super) wanted: Value,
    /// Always inside the texture.
    pub(super) index: Value,
    pub(super) is_border: Value,
}

impl Tap {
    pub(super) fn at(b: &Builder, index: Value) -> Self {
        Self { wanted: index, index, is_border: b.bool(false) }
    }
}

/// Two neighbours, and the second one's share in 256ths.
pub(super) struct Span {
    pub(super) taps: [Tap; 2],
    pub(super) share: Value,
}

pub(super) struct Axis<'a> {
    texture: &'a Texture<'a>,
    edge: Value,
    size: Value,
    /// In texels, from -8 to 7.
    offset: Option<Value>,
}

impl<'a> Axis<'a> {
    pub(super) fn new(
        texture: &'a Texture,
        axis: usize,
        size: Value,
        offset: Option<Value>,
    ) -> Self {
        let b = texture.b;
        let offset = offset.map(|offset| b.shr_signed(b.shl(offset, 28), 28));
        Self { texture, edge: texture.field(kind::EDGES[axis]), size, offset }
    }

    fn is(&self, edge: Edge) -> Value {
        self.texture.b.eq(self.edge, edge as u32)
    }

    fn repeats(&self) -> Value {
        self.texture.b.or(self.is(Edge::Wrap), self.is(Edge::Mirror))
    }

    /// In 512ths of a texel. Where the texture repeats, it lies within one period.
    fn position(&self, x: Value) -> Value {
        let b = self.texture.b;
        let whole_periods = b.unary(Unary::Round(Rounding::TowardZero), b.fmul(x, 0.5));
        let near = b.select(self.repeats(), b.fma(whole_periods, -2.0, x), x);
        let fixed = floor(b, b.fmul(moderate(b, near, 9.0), f64::from(1 << NORMALISED_BITS)));
        let period = b.select(self.is(Edge::Mirror), b.u32(2), 1);
        let mask = b.select(self.repeats(), b.sub(b.shl(period, NORMALISED_BITS), 1), u32::MAX);
        let precision = SMALL_SIZES.into_iter().fold(b.u32(u32::MAX), |kept, size| {
            b.select(b.le_unsigned(self.size, size), b.shl(kept, 1), kept)
        });
        let fixed = b.and(b.and(fixed, mask), precision);
        let cut = NORMALISED_BITS - POSITION_BITS;
        let low = b.shr_unsigned(b.mul(b.and(fixed, (1u32 << cut) - 1), self.size), cut);
        let scaled = b.add(b.mul(b.shr_signed(fixed, cut), self.size), low);

        let plain = floor(b, b.fmul(moderate(b, x, 1e6), f64::from(1 << POSITION_BITS)));
        let position = b.select(self.texture.has(kind::NORMALISED), scaled, plain);
        self.offset.map_or(position, |offset| b.add(position, b.shl(offset, POSITION_BITS)))
    }

    fn tap(&self, wanted: Value) -> Tap {
        let b = self.texture.b;
        let twice = b.shl(self.size, 1);
        let period = b.select(self.is(Edge::Mirror), twice, self.size);
        let wrapped = match self.offset {
            Some(_) => b.rem_unsigned(b.add(wanted, b.shl(period, 4)), period),
            None => {
                let raised = b.select(b.lt_signed(wanted, 0), b.add(wanted, period), wanted);
                b.min_unsigned(raised, b.sub(raised, period))
            }
        };
        let reflected = b.min_signed(wrapped, b.sub(b.sub(twice, 1), wrapped));
        let repeated = b.select(self.is(Edge::Mirror), reflected, wrapped);
        Tap {
            wanted,
            index: clamp_index(b, b.select(self.repeats(), repeated, wanted), self.size),
            is_border: b.and(self.is(Edge::Border), b.ge_unsigned(wanted, self.size)),
        }
    }

    pub(super) fn nearest(&self, x: Value) -> Tap {
        self.tap(self.texture.b.shr_signed(self.position(x), POSITION_BITS))
    }

    /// Unless it `blends`, the first tap is the nearest and has all the weight.
    pub(super) fn span(&self, x: Value, blends: Value) -> Span {
        let b = self.texture.b;
        let position = self.position(x);
        let centred = b.sub(b.shr_signed(b.add(position, 1), 1), 128);
        let start = b.select(blends, centred, b.and(b.shr_signed(position, 1), !255));
        let first = b.shr_signed(start, 8);
        let taps = [first, b.add(first, 1)].map(|wanted| self.tap(wanted));
        let is_clamped = b.and(self.is(Edge::Clamp), b.ge_unsigned(first, b.sub(self.size, 1)));
        let stays = b.and(is_clamped, b.not(self.texture.has(kind::SEAMLESS)));
        Span { taps, share: b.select(stays, b.u32(0), b.and(start, 255)) }
    }

    /// The hardware reads a lone line as an image at y = 0, which is halfway into a border.
    pub(super) fn across_line(&self, blends: Value) -> Span {
        let b = self.texture.b;
        let (row, is_border) = (Tap::at(b, b.u32(0)), b.and(self.is(Edge::Border), blends));
        Span { taps: [Tap { is_border, ..row }, row], share: b.select(is_border, b.u32(128), 0) }
    }
}
