//! The `.approx` instructions, within the errors that the PTX ISA allows.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};
use std::f64::consts::{LOG2_E, TAU};

use ptx_ir::numeric::float::{copy_sign, either, flip, flush, is_tiny, sign_of, smallest_normal};
use ptx_ir::{Approx, Binary, Builder, Conversion, Math, Rounding, Type, Unary, Value};

/// Brings every subnormal `F32` into the normal range, as a power of two.
const LIFT: i32 = 24;

/// `native` is the target's `native_math`.
pub(super) fn expand(
    b: &Builder,
    function: Approx,
    flush: bool,
    native: bool,
    args: &[Value],
) -> Value {
    let (approximate, x) = (Approximate { native, flush }, args[0]);
    match function {
        Approx::Reciprocal => approximate.reciprocal(b, x),
        Approx::Sqrt => approximate.sqrt(b, x),
        Approx::Rsqrt => approximate.rsqrt(b, x),
        Approx::Sin => approximate.sin(b, x),
        Approx::Cos => approximate.cos(b, x),
        Approx::Log2 => approximate.log2(b, x),
        Approx::Exp2 => approximate.exp2(b, x),
        Approx::Tanh => approximate.tanh(b, x),
        Approx::Divide => approximate.divide(b, x, args[1]),
        Approx::DivideFast => approximate.divide_fast(b, x, args[1]),
    }
}

/// The approximations for `F32`.
#[derive(Clone, Copy)]
struct Approximate {
    /// See `Features::native_math`.
    native: bool,
    /// `.ftz`
    flush: bool,
}

impl Approximate {
    fn flushed(self, b: &Builder, x: Value) -> Value {
        if self.flush { flush(b, x) } else { x }
    }

    /// A native function of an argument that may be subnormal. `lower` undoes the lift.
    fn lifted(self, b: &Builder, math: Math, x: Value, lower: impl Fn(Value) -> Value) -> Value {
        if self.flush {
            return b.unary(Unary::Native(math), flush(b, x));
        }
        let tiny = is_tiny(b, x);
        let result = b.unary(Unary::Native(math), b.select(tiny, b.fmul(x, 2f64.powi(LIFT)), x));
        b.select(tiny, lower(result), result)
    }

    fn log2(self, b: &Builder, x: Value) -> Value {
        if self.native {
            self.lifted(b, Math::Log2, x, |result| b.fsub(result, f64::from(LIFT)))
        } else {
            log2(b, self.flushed(b, x))
        }
    }

    fn sqrt(self, b: &Builder, x: Value) -> Value {
        if self.native {
            self.lifted(b, Math::Sqrt, x, |result| b.fmul(result, 2f64.powi(-LIFT / 2)))
        } else {
            b.unary(Unary::Sqrt, self.flushed(b, x))
        }
    }

    fn rsqrt(self, b: &Builder, x: Value) -> Value {
        if self.native {
            self.lifted(b, Math::Rsqrt, x, |result| b.fmul(result, 2f64.powi(LIFT / 2)))
        } else {
            b.fdiv(b.float(Type::F32, 1.0), self.sqrt(b, x))
        }
    }

    fn exp2(self, b: &Builder, x: Value) -> Value {
        let underflows = || b.flt(x, -126.0);
        if self.flush {
            let result = if self.native { self.exp2_in_range(b, x) } else { normal_exp2(b, x) };
            b.select(underflows(), b.float(Type::F32, 0.0), result)
        } else if self.native {
            let low = underflows();
            let result = self.exp2_in_range(b, b.select(low, b.fadd(x, f64::from(LIFT)), x));
            b.select(low, b.fmul(result, 2f64.powi(-LIFT)), result)
        } else {
            self.exp2_in_range(b, x)
        }
    }

    fn exp2_in_range(self, b: &Builder, x: Value) -> Value {
        if self.native { b.unary(Unary::Native(Math::Exp2), x) } else { exp2(b, x) }
    }

    fn reciprocal_in_range(self, b: &Builder, x: Value) -> Value {
        if self.native {
            b.unary(Unary::Native(Math::Reciprocal), x)
        } else {
            b.fdiv(b.float(Type::F32, 1.0), x)
        }
    }

    fn reciprocal(self, b: &Builder, x: Value) -> Value {
        if self.flush || !self.native {
            return self.flushed(b, self.reciprocal_in_range(b, self.flushed(b, x)));
        }
        let scale = range_scale(b, x);
        b.fmul(self.reciprocal_in_range(b, b.fmul(x, scale)), scale)
    }

    /// `div.full`
    fn divide(self, b: &Builder, x: Value, y: Value) -> Value {
        let [x, y] = [x, y].map(|value| self.flushed(b, value));
        let quotient = if self.native {
            let scale = range_scale(b, y);
            b.binary(Binary::FDivNative, b.fmul(x, scale), b.fmul(y, scale))
        } else {
            b.fdiv(x, y)
        };
        self.flushed(b, quotient)
    }

    /// `div.approx`, for which a divisor whose reciprocal is subnormal counts as infinite.
    fn divide_fast(self, b: &Builder, x: Value, y: Value) -> Value {
        if self.flush && self.native {
            return flush(b, b.fmul(flush(b, x), self.reciprocal(b, y)));
        }
        self.divide(b, x, b.select(is_huge(b, y), b.fmul(y, 4.0), y))
    }

    fn tanh(self, b: &Builder, x: Value) -> Value {
        let magnitude = b.fabs(x);
        let growth = self.exp2_in_range(b, b.fmul(magnitude, 2.0 * LOG2_E));
        let large = b.fma(self.reciprocal_in_range(b, b.fadd(growth, 1.0)), -2.0, 1.0);
        // That form cancels near zero, where two terms of the series are better.
        let small = b.fma(b.fmul(magnitude, magnitude), b.fmul(magnitude, -1.0 / 3.0), magnitude);
        copy_sign(b, x, b.select(b.flt(magnitude, 0.0625), small, large))
    }

    /// No device promises that its native sine is as good as PTX's.
    fn sin(self, b: &Builder, x: Value) -> Value {
        let turns = turns(b, x);
        let magnitude = b.fabs(turns);
        let folded = b.binary(Binary::FMin, magnitude, b.fsub(b.float(Type::F32, 0.5), magnitude));
        let sign = sign_of(b, b.xor(b.bits_of(x), b.bits_of(turns)));
        self.flushed(b, flip(b, sine_of_turns(b, folded), sign))
    }

    fn cos(self, b: &Builder, x: Value) -> Value {
        sine_of_turns(b, b.fsub(b.float(Type::F32, 0.25), b.fabs(turns(b, x))))
    }
}

fn is_huge(b: &Builder, x: Value) -> Value {
    b.fgt(b.fabs(x), smallest_normal(Type::F32).recip())
}

/// A factor that makes both `x` and its reciprocal normal.
fn range_scale(b: &Builder, x: Value) -> Value {
    let shrink = either(b, is_huge(b, x), x, 0.25, 1.0);
    b.select(is_tiny(b, x), b.float(Type::F32, 2f64.powi(LIFT)), shrink)
}

/// The angle `|x|` as a part of the circle, from -1/2 to 1/2.
fn turns(b: &Builder, x: Value) -> Value {
    let head = f64::from(TAU.recip() as f32);
    let angle = b.fabs(x);
    let turns = b.fma(angle, head, b.fmul(angle, TAU.recip() - head));
    b.fsub(turns, b.unary(Unary::Round(Rounding::NearestEven), turns))
}

/// For up to a quarter turn either way. The fit is held to give exactly 1 at the end, and no more.
fn sine_of_turns(b: &Builder, turns: Value) -> Value {
    const ODD_TERMS: [f32; 5] =
        [(TAU as f32).next_down(), -41.341675, 81.60226, -76.57499, 39.710907];
    b.fmul(polynomial(b, &ODD_TERMS, b.fmul(turns, turns)), turns)
}

/// The constant term comes first.
fn polynomial(b: &Builder, terms: &[f32], x: Value) -> Value {
    let terms = terms.iter().rev().map(|&term| b.float(Type::F32, term.into()));
    terms.reduce(|sum, term| b.fma(sum, x, term)).unwrap_or(x)
}

/// Adding this leaves the nearest whole number in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

/// Splits `x` into a whole number and a fraction. Gives the bits of that number plus [`ROUNDER`],
/// and 2 to the power of the fraction.
fn split_exp2(b: &Builder, x: Value) -> (Value, Value) {
    const TERMS: [f32; 7] =
        [1.0, LN_2, 0.24022648, 0.055503324, 0.009618437, 0.0013398876, 0.00015353359];
    let rounded = b.fadd(x, f64::from(ROUNDER));
    let fraction = b.fsub(x, b.fsub(rounded, f64::from(ROUNDER)));
    (b.bits_of(rounded), polynomial(b, &TERMS, fraction))
}

/// Spelled out like [`log2`], since a call to a CPU's library spills every vector register.
fn exp2(b: &Builder, x: Value) -> Value {
    let limit = |x, is_past, bound| b.select(is_past, b.float(Type::F32, bound), x);
    let x = limit(x, b.flt(x, -152.0), -152.0);
    let (whole, near_one) = split_exp2(b, limit(x, b.fgt(x, 129.0), 129.0));
    // Two factors, since one cannot be subnormal or infinite.
    let both = b.sub(whole, ROUNDER.to_bits() - 2 * 127);
    let first = b.shr_unsigned(both, 1);
    let powers =
        [first, b.sub(both, first)].map(|exponent| b.bitcast(b.shl(exponent, 23), Type::F32));
    powers.into_iter().fold(near_one, |value, power| b.fmul(value, power))
}

/// [`exp2`], for callers that discard a result below the normal range.
fn normal_exp2(b: &Builder, x: Value) -> Value {
    let (whole, near_one) = split_exp2(b, x);
    let scaled = b.bitcast(b.add(b.bits_of(near_one), b.shl(whole, 23)), Type::F32);
    b.select(b.flt(x, 128.0), scaled, b.fadd(x, f64::INFINITY))
}

fn log2(b: &Builder, x: Value) -> Value {
    const TERMS: [f32; 9] = [
        LOG2_E as f32,
        -0.72134733,
        0.48091063,
        -0.36070368,
        0.2879162,
        -0.23894519,
        0.21571626,
        -0.20726752,
        0.12583248,
    ];
    let tiny = is_tiny(b, x);
    let bits = b.bits_of(b.select(tiny, b.fmul(x, 2f64.powi(LIFT)), x));
    let exponent = b.shr_signed(b.sub(bits, FRAC_1_SQRT_2.to_bits()), 23);
    let near_zero = b.fsub(b.bitcast(b.sub(bits, b.shl(exponent, 23)), Type::F32), 1.0);
    let exponent = b.select(tiny, b.sub(exponent, LIFT), exponent);
    let whole = b.convert(Conversion::SignedToFloat(Rounding::NearestEven), exponent, Type::F32);
    let finite = b.fma(polynomial(b, &TERMS, near_zero), near_zero, whole);
    let outside = either(b, b.feq(x, 0.0), x, f64::NEG_INFINITY, f64::NAN);
    b.select(b.fgt(x, 0.0), b.select(b.flt(x, f64::INFINITY), finite, x), outside)
}
