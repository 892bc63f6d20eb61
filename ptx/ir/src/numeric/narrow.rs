//! The float formats narrower than `F32`. Their values are kept as bits and computed with as `F32`.

use super::float::sign_bit;
use crate::{Builder, Conversion, Rounding, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    specials: Specials,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    InfinitiesAndNans,
    /// Only the magnitude with all bits set, which is a NaN.
    OneNan,
    None,
}

#[derive(Clone, Copy)]
pub enum Narrowing {
    Ieee(Rounding),
    /// `.rs`: away from zero if adding these bits, an `I32`, to the dropped ones carries.
    Stochastic(Value),
}

impl Format {
    pub const F16: Self = Self::new(5, 10, Specials::InfinitiesAndNans);
    pub const BF16: Self = Self::new(8, 7, Specials::InfinitiesAndNans);
    pub const TF32: Self = Self::new(8, 10, Specials::InfinitiesAndNans);
    pub const E5M2: Self = Self::new(5, 2, Specials::InfinitiesAndNans);
    pub const E4M3: Self = Self::new(4, 3, Specials::OneNan);
    pub const E3M2: Self = Self::new(3, 2, Specials::None);
    pub const E2M3: Self = Self::new(2, 3, Specials::None);
    pub const E2M1: Self = Self::new(2, 1, Specials::None);

    const fn new(exponent_bits: u32, fraction_bits: u32, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, specials }
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "f16" => Self::F16,
            "bf16" => Self::BF16,
            "tf32" => Self::TF32,
            "e5m2" => Self::E5M2,
            "e4m3" => Self::E4M3,
            "e3m2" => Self::E3M2,
            "e2m3" => Self::E2M3,
            "e2m1" => Self::E2M1,
            _ => return None,
        })
    }

    pub fn ir_type(self) -> Option<Type> {
        match self {
            Self::F16 => Some(Type::F16),
            Self::BF16 => Some(Type::Bf16),
            _ => None,
        }
    }

    /// The room that a value takes in a register.
    pub fn stored_bits(self) -> u32 {
        (self.magnitude_bits() + 1).next_power_of_two()
    }

    fn magnitude_bits(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    fn all_ones(self) -> u32 {
        (1 << self.magnitude_bits()) - 1
    }

    fn bias(self) -> u32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn largest(self) -> u32 {
        self.all_ones()
            - match self.specials {
                Specials::InfinitiesAndNans => 1 << self.fraction_bits,
                Specials::OneNan => 1,
                Specials::None => 0,
            }
    }

    /// How many more fraction bits an `F32` has.
    fn dropped_bits(self) -> u32 {
        23 - self.fraction_bits
    }

    /// The `F32` with the value of the low bits of an integer.
    pub fn widen(self, b: &Builder, bits: Value) -> Value {
        let as_half = |bits| widen_as(b, Type::F16, bits);
        let word = || b.resize_unsigned(bits, Type::I32);
        match self {
            Self::F16 => as_half(bits),
            Self::E5M2 => as_half(b.shl(word(), 8)),
            Self::BF16 => widen_as(b, Type::Bf16, bits),
            Self::TF32 => b.bitcast(b.and(bits, u32::MAX << self.dropped_bits()), Type::F32),
            _ => {
                let word = word();
                let magnitude = b.and(word, self.all_ones());
                let sign = b.and(b.shl(word, 15 - self.magnitude_bits()), 0x8000);
                let mut half = b.or(sign, b.shl(magnitude, 10 - self.fraction_bits));
                if self.specials == Specials::OneNan {
                    half = b.select(b.ne(magnitude, self.all_ones()), half, 0x7fff);
                }
                b.fmul(as_half(half), f64::from(1 << (15 - self.bias())))
            }
        }
    }

    /// The nearest value to an `F32`.
    pub fn nearest(self, b: &Builder, x: Value) -> Value {
        self.narrow(b, x, Narrowing::Ieee(Rounding::NearestEven), false)
    }

    /// Rounds an `F32`, giving the narrowest integer type that holds the format.
    /// With `finite`, which is `.satfinite`, nothing becomes or stays infinite.
    pub fn narrow(self, b: &Builder, x: Value, narrowing: Narrowing, finite: bool) -> Value {
        let is_nearest = matches!(narrowing, Narrowing::Ieee(Rounding::NearestEven));
        match self.ir_type() {
            Some(ty) if is_nearest && !finite => b.bits_of(b.convert(EXACT_OR_NEAREST, x, ty)),
            _ => self.narrow_in_integers(b, x, narrowing, finite),
        }
    }

    /// [`Format::narrow`] with no conversion instruction.
    pub fn narrow_in_integers(
        self,
        b: &Builder,
        x: Value,
        narrowing: Narrowing,
        finite: bool,
    ) -> Value {
        let is_nearest = matches!(narrowing, Narrowing::Ieee(Rounding::NearestEven));
        let bits = b.bits_of(x);
        let magnitude = b.and(bits, !sign_bit(Type::F32));
        let (unrounded, dropped) = self.align(b, magnitude);
        let all_dropped = b.sub(b.shl(b.u32(1), dropped), 1);
        let below_half = b.shr_unsigned(all_dropped, 1);
        let goes_outward = |rounding| match rounding {
            Rounding::Down => b.lt_signed(bits, 0),
            Rounding::Up => b.ge_signed(bits, 0),
            _ => b.bool(false),
        };
        let increment = match narrowing {
            _ if is_nearest => b.add(below_half, b.and(b.shr_unsigned(unrounded, dropped), 1)),
            Narrowing::Ieee(rounding) => b.select(goes_outward(rounding), all_dropped, 0),
            Narrowing::Stochastic(random) => {
                let random = b.and(random, (1u32 << self.dropped_bits()) - 1);
                b.and(b.shl(random, b.sub(dropped, self.dropped_bits())), all_dropped)
            }
        };
        let mut rounded = b.shr_unsigned(b.add(unrounded, increment), dropped);
        if finite {
            rounded = b.min_unsigned(rounded, self.largest());
        } else if self.exponent_bits < 8 {
            let may_be_infinite = match narrowing {
                Narrowing::Ieee(rounding) if !is_nearest => {
                    b.or(goes_outward(rounding), b.eq(magnitude, f32::INFINITY.to_bits()))
                }
                _ => b.bool(true),
            };
            let limit = b.select(may_be_infinite, b.u32(self.largest() + 1), self.largest());
            rounded = b.min_unsigned(rounded, limit);
        }
        let signed = b.or(rounded, b.shl(b.shr_unsigned(bits, 31), self.magnitude_bits()));
        let result = b.select(b.is_nan(x), b.u32(self.all_ones()), signed);
        match self {
            Self::TF32 => b.shl(result, self.dropped_bits()),
            _ => b.resize_unsigned(result, Type::int(self.stored_bits())),
        }
    }

    /// An `F32`'s magnitude as this format's with more fraction bits, and how many more.
    fn align(self, b: &Builder, magnitude: Value) -> (Value, Value) {
        if self.exponent_bits == 8 {
            return (magnitude, b.u32(self.dropped_bits()));
        }
        let lowest_normal = 128 - self.bias();
        let exponent =
            b.min_unsigned(b.max_unsigned(b.shr_unsigned(magnitude, 23), 1), lowest_normal);
        let dropped = b.sub(b.u32(self.dropped_bits() + lowest_normal), exponent);
        (b.sub(magnitude, b.shl(b.sub(exponent, 1), 23)), b.min_unsigned(dropped, 30))
    }
}

const EXACT_OR_NEAREST: Conversion = Conversion::FloatToFloat(Rounding::NearestEven);

/// The low 16 bits of an integer as a half, and that as an `F32`.
fn widen_as(b: &Builder, half: Type, bits: Value) -> Value {
    b.convert(EXACT_OR_NEAREST, b.bitcast(b.resize_unsigned(bits, Type::I16), half), Type::F32)
}

/// `cvt.rna.tf32.f32`. NVIDIA's code cuts a NaN's payload, even if that leaves an infinity.
pub fn to_tf32_ties_away(b: &Builder, x: Value, finite: bool) -> Value {
    let step = 1u32 << Format::TF32.dropped_bits();
    let is_special = |bits| b.ge_unsigned(b.and(bits, i32::MAX), f32::INFINITY.to_bits());
    let bits = b.bits_of(x);
    let rounded = b.and(b.select(is_special(bits), bits, b.add(bits, step / 2)), !(step - 1));
    if finite { b.select(is_special(rounded), b.sub(rounded, step), rounded) } else { rounded }
}

/// The `ue8m0` power of two at or below an `F32`'s magnitude, or at or above it, in an `I8`.
pub fn to_scale(b: &Builder, x: Value, up: bool, finite: bool) -> Value {
    let magnitude = b.bits_of(b.fabs(x));
    let mut exponent = b.shr_unsigned(b.add(magnitude, if up { (1 << 23) - 1 } else { 0 }), 23);
    if up {
        // The lowest scale is 2^-127, not zero.
        exponent = b.select(b.gt_unsigned(magnitude, 1 << 22), exponent, 0);
    }
    let limited = b.min_unsigned(exponent, if finite { 254 } else { 255 });
    b.resize_unsigned(b.select(b.is_nan(x), b.u32(255), limited), Type::I8)
}

/// The `F32` with the value of a `ue8m0`.
pub fn from_scale(b: &Builder, scale: Value) -> Value {
    let exponent = b.resize_unsigned(scale, Type::I32);
    let number = b.max_unsigned(b.shl(exponent, 23), 1 << 22);
    b.bitcast(b.select(b.ne(exponent, 255), number, i32::MAX), Type::F32)
}
