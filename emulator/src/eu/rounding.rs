//! Float arithmetic under the rounding mode of `cr0`.
//!
//! Rust code must run under the default mode, so each directed operation is one piece of assembly
//! that sets the host's mode and restores it. Rounding twice in one direction equals rounding once,
//! so narrow results may be computed as doubles.

use std::arch::asm;

use half::f16;

use super::Registers;
use crate::bits::field;
use crate::isa::layout;

/// Numbered as in `cr0`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

/// Runs `$instruction`, which changes `{x}`, under a mode.
macro_rules! rounded {
    ($rounding:expr, $instruction:literal, $x:expr $(, $name:ident = $value:expr)*) => {{
        let mut x = $x;
        let mut modes = [$rounding.mxcsr(), 0];
        // SAFETY: the host has AVX, FMA and F16C wherever threads run, and its mode is restored.
        unsafe {
            asm!(
                "stmxcsr [{modes} + 4]", "ldmxcsr [{modes}]", $instruction, "ldmxcsr [{modes} + 4]",
                modes = in(reg) modes.as_mut_ptr(),
                x = inout(xmm_reg) x,
                $($name = in(xmm_reg) $value,)*
                options(nostack),
            );
        }
        x
    }};
}

impl Rounding {
    #[inline(always)]
    pub fn of(registers: &Registers) -> Self {
        let modes = [Self::NearestEven, Self::Up, Self::Down, Self::TowardZero];
        modes[field(registers.get(layout::CONTROL), 4..=5) as usize]
    }

    fn mxcsr(self) -> u32 {
        const EXCEPTIONS_MASKED: u32 = 0x1f80;
        let mode = match self {
            Self::NearestEven => 0,
            Self::Down => 1,
            Self::Up => 2,
            Self::TowardZero => 3,
        };
        EXCEPTIONS_MASKED | mode << 13
    }

    pub fn add(self, a: f64, b: f64) -> f64 {
        rounded!(self, "vaddsd {x}, {x}, {b}", a, b = b)
    }

    pub fn multiply(self, a: f64, b: f64) -> f64 {
        rounded!(self, "vmulsd {x}, {x}, {b}", a, b = b)
    }

    pub fn multiply_add(self, a: f64, b: f64, addend: f64) -> f64 {
        rounded!(self, "vfmadd231sd {x}, {a}, {b}", addend, a = a, b = b)
    }

    pub fn divide(self, a: f64, b: f64) -> f64 {
        rounded!(self, "vdivsd {x}, {x}, {b}", a, b = b)
    }

    pub fn square_root(self, a: f64) -> f64 {
        rounded!(self, "vsqrtsd {x}, {x}, {x}", a)
    }

    #[inline(always)]
    pub fn to_single(self, value: f64) -> f32 {
        match self {
            Self::NearestEven => value as f32,
            _ => f32::from_bits(rounded!(self, "vcvtsd2ss {x}, {x}, {x}", value).to_bits() as u32),
        }
    }

    #[inline(always)]
    pub fn to_half(self, value: f64) -> f16 {
        if self == Self::NearestEven {
            return f16::from_f32(round_to_odd(value));
        }
        f16::from_bits(
            rounded!(self, "vcvtps2ph {x}, {x}, 4", self.to_single(value)).to_bits() as u16
        )
    }
}

/// Narrows so that a second rounding, to at least two bits fewer, gives what one alone would.
#[inline(always)]
pub(super) fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let was_rounded_away = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(was_rounded_away)) | 1)
}
