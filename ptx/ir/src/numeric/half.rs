//! Arithmetic on `f16` and `bf16`, whose registers are `I16`s.

use super::Format;
use super::float::{relu, saturate, sign_of};
use super::rounded::{Arithmetic, excess_of_sum};
use crate::{Builder, Type, Value};

const SIGN: u32 = 0x8000;

#[derive(Clone, Copy, Default)]
pub enum Clamp {
    #[default]
    None,
    /// `.sat`
    Unit,
    Relu,
}

impl Clamp {
    pub fn apply(self, b: &Builder, x: Value) -> Value {
        match self {
            Self::None => x,
            Self::Unit => saturate(b, x),
            Self::Relu => relu(b, x),
        }
    }
}

/// A 16-bit format, and whether `.ftz` is in force.
#[derive(Clone, Copy)]
pub struct Half {
    pub format: Format,
    pub flush: bool,
}

impl Half {
    fn smallest_normal(self) -> f64 {
        2f64.powi(if self.format == Format::F16 { -14 } else { -126 })
    }

    pub fn input(self, b: &Builder, x: Value) -> Value {
        if !self.flush {
            return x;
        }
        let exponent = if self.format == Format::F16 { 0x7c00 } else { 0x7f80 };
        b.select(b.eq(b.and(x, exponent), 0), b.and(x, SIGN), x)
    }

    pub fn widen(self, b: &Builder, x: Value) -> Value {
        self.format.widen(b, self.input(b, x))
    }

    pub fn round(self, b: &Builder, x: Value) -> Value {
        let rounded = self.format.nearest(b, x);
        if !self.flush {
            return rounded;
        }
        // From here up, rounding to full precision gives a normal number.
        let quarter_step = 2f64.powi(if self.format == Format::F16 { -12 } else { -9 });
        let tiny = b.flt(b.fabs(x), self.smallest_normal() * (1.0 - quarter_step));
        b.select(tiny, b.and(rounded, SIGN), rounded)
    }

    pub fn compute(self, b: &Builder, operation: Arithmetic, clamp: Clamp) -> Value {
        match (self.format.ir_type(), clamp) {
            (Some(ty), Clamp::None) if !self.flush => {
                b.bits_of(operation.map(|x| b.bitcast(x, ty)).nearest(b))
            }
            _ => self.compute_in_singles(b, operation, clamp),
        }
    }

    /// An `F32` has over twice the precision, so rounding twice can only harm a fused result.
    pub fn compute_in_singles(self, b: &Builder, operation: Arithmetic, clamp: Clamp) -> Value {
        let operation = operation.map(|x| self.widen(b, x));
        let mut result = operation.nearest(b);
        if let Arithmetic::Fma(x, y, z) = operation {
            result = round_to_odd(b, result, excess_of_sum(b, b.fmul(x, y), z, result));
        }
        self.round(b, clamp.apply(b, result))
    }

    pub fn abs(self, b: &Builder, x: Value) -> Value {
        b.and(self.input(b, x), !SIGN)
    }

    pub fn neg(self, b: &Builder, x: Value) -> Value {
        b.xor(self.input(b, x), SIGN)
    }
}

/// Marks an inexact `F32` in its last bit, so that it can be rounded again.
fn round_to_odd(b: &Builder, nearest: Value, excess: Value) -> Value {
    let bits = b.bits_of(nearest);
    let too_large = b.eq(sign_of(b, excess), sign_of(b, nearest));
    let odd = b.or(b.sub(bits, b.bool_to_int(too_large, Type::I32)), 1);
    // The excess is infinite when the product alone overflows, and then any finite sum is exact.
    let marked = b.and(b.fgt(b.fabs(excess), 0.0), b.flt(b.fabs(excess), f64::INFINITY));
    b.select(marked, b.bitcast(odd, Type::F32), nearest)
}
