//! The six faces of a cube map, in the order +x, -x, +y, -y, +z, -z.

use ptx_ir::{Builder, Type, Value};

use super::axis::Tap;
use super::{clamp_index, floor, to_float};

/// The face that a direction points at.
pub(super) struct Face<'a> {
    b: &'a Builder,
    is_x: Value,
    is_y: Value,
    is_negative: Value,
}

impl<'a> Face<'a> {
    /// Of equal components the last one wins.
    pub(super) fn towards(b: &'a Builder, [x, y, z]: [Value; 3]) -> Self {
        let beats = |first, second| b.fgt(b.fabs(first), b.fabs(second));
        let is_x = b.and(beats(x, y), beats(x, z));
        let is_y = b.and(b.not(is_x), beats(y, z));
        let major = b.select(is_x, x, b.select(is_y, y, z));
        Self { b, is_x, is_y, is_negative: b.flt(major, 0.0) }
    }

    pub(super) fn number(&self) -> Value {
        let b = self.b;
        let positive = b.select(self.is_x, b.u32(0), b.select(self.is_y, b.u32(2), 4));
        b.add(positive, b.bool_to_int(self.is_negative, Type::I32))
    }

    fn signed(&self, value: Value) -> Value {
        self.b.select(self.is_negative, self.b.fneg(value), value)
    }

    fn pick(&self, [for_x, for_y, for_z]: [Value; 3]) -> Value {
        self.b.select(self.is_x, for_x, self.b.select(self.is_y, for_y, for_z))
    }

    /// A vector's components along the face's rows, down its columns, and out of the cube.
    fn align(&self, [x, y, z]: [Value; 3]) -> [Value; 3] {
        let b = self.b;
        [
            self.pick([self.signed(b.fneg(z)), x, self.signed(x)]),
            b.select(self.is_y, self.signed(z), b.fneg(y)),
            self.signed(self.pick([x, y, z])),
        ]
    }

    /// The reverse of [`Self::align`].
    fn unalign(&self, [along, down, out]: [Value; 3]) -> [Value; 3] {
        let (b, out) = (self.b, self.signed(out));
        [
            self.pick([out, along, self.signed(along)]),
            b.select(self.is_y, out, b.fneg(down)),
            self.pick([self.signed(b.fneg(along)), self.signed(down), out]),
        ]
    }

    /// Normalised coordinates on the face.
    pub(super) fn project(&self, direction: [Value; 3]) -> [Value; 2] {
        let b = self.b;
        let [along, down, out] = self.align(direction);
        let out = b.select(b.feq(out, 0.0), b.float(Type::F32, 1.0), out);
        [along, down].map(|component| b.fma(b.fdiv(component, out), 0.5, 0.5))
    }

    /// How [`Self::project`] changes when the direction does.
    pub(super) fn project_change(&self, direction: [Value; 3], change: [Value; 3]) -> [Value; 2] {
        let b = self.b;
        let (direction, change) = (self.align(direction), self.align(change));
        [0, 1].map(|axis| {
            let drift = b.fmul(b.fdiv(direction[axis], direction[2]), change[2]);
            b.fdiv(b.fmul(b.fsub(change[axis], drift), 0.5), direction[2])
        })
    }

    /// The column, row and face of a texel that may lie just beyond this face.
    pub(super) fn fold_over(&self, taps: [Tap; 2], size: Value) -> [Value; 3] {
        let b = self.b;
        let side = to_float(b, size);
        let [along, down] =
            taps.map(|tap| to_float(b, b.sub(b.add(b.shl(tap.wanted, 1), 1), size)));
        let direction = self.unalign([along, down, side]);
        let face = Self::towards(b, direction);
        let [along, down, _] = face.align(direction);
        let index = |doubled| clamp_index(b, floor(b, b.fmul(b.fadd(doubled, side), 0.5)), size);
        [index(along), index(down), face.number()]
    }
}
