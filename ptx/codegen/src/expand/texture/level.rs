//! Which level of a mipmap a fetch reads.

use ptx_ir::abi::texture::{descriptor, kind};
use ptx_ir::{Binary, Builder, Math, Type, Unary, Value};

use super::{Texture, floor, moderate, to_float, truncate};

/// How a fetch chooses its level.
pub(super) enum Detail {
    Base,
    Level(Value),
    /// The change of each coordinate from one pixel to the next, along x and along y.
    Gradients([Vec<Value>; 2]),
}

impl Texture<'_> {
    /// In 256ths, and between two levels that exist.
    pub(super) fn level(&self, detail: &Detail) -> Value {
        let b = self.b;
        let in_steps = |level| b.fmul(moderate(b, level, 64.0), 256.0);
        let biased = |level| b.add(level, self.word(descriptor::LEVEL_BIAS));
        let wanted = match detail {
            Detail::Base => b.u32(0),
            Detail::Level(level) => biased(truncate(b, in_steps(*level))),
            Detail::Gradients(gradients) => {
                let level = b.unary(Unary::Accurate(Math::Log2), self.footprint(gradients));
                biased(floor(b, b.fadd(in_steps(level), 0.5)))
            }
        };
        let below = b.min_signed(wanted, self.word(descriptor::HIGHEST_LEVEL));
        let level = b.max_signed(below, self.word(descriptor::LOWEST_LEVEL));
        let level = b.select(self.has(kind::BLENDS_LEVELS), level, b.and(b.add(level, 128), !255));
        b.select(self.has(kind::MIPMAPPED), level, 0)
    }

    /// The longest side or shortened diagonal of a pixel, in texels.
    fn footprint(&self, gradients: &[Vec<Value>; 2]) -> Value {
        let b = self.b;
        let [x, y] = gradients.each_ref().map(|gradient| {
            let size = |axis: u32| to_float(b, self.word(descriptor::SIZES + 4 * axis));
            (0..).zip(gradient).map(|(axis, &it)| b.fmul(it, size(axis))).collect::<Vec<_>>()
        });
        let diagonal = |op| {
            let components: Vec<_> = x.iter().zip(&y).map(|(&x, &y)| b.binary(op, x, y)).collect();
            b.fmul(length(b, &components), 11.0 / 16.0)
        };
        let others = [length(b, &y), diagonal(Binary::FAdd), diagonal(Binary::FSub)];
        others.into_iter().fold(length(b, &x), |most, other| b.binary(Binary::FMax, most, other))
    }
}

/// The hardware's estimate of a vector's length.
fn length(b: &Builder, vector: &[Value]) -> Value {
    let zero = b.float(Type::F32, 0.0);
    let [x, y, z] = [0, 1, 2].map(|axis| vector.get(axis).map_or(zero, |&it| b.fabs(it)));
    let order = |x, y| (b.binary(Binary::FMin, x, y), b.binary(Binary::FMax, x, y));
    let (low, high) = order(x, y);
    let (least, rest) = order(low, z);
    let (middle, greatest) = order(rest, high);
    b.fma(least, 0.25, b.fma(middle, 11.0 / 32.0, greatest))
}
