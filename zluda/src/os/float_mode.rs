//! Keeps the program's floating-point traps, rounding and flushing out of the driver. A CPU's
//! runtime runs kernels on the calling thread, and its own threads inherit that thread's mode.

use std::arch::asm;

/// Round to nearest, with subnormals and without traps.
pub const DEFAULT_MXCSR: u32 = 0x1f80;
const DEFAULT_X87: u16 = 0x37f;
const MXCSR_FLAGS: u32 = 0x3f;

/// The default mode, until this is dropped. The program's exception flags come back too.
pub struct DefaultFloatMode {
    mxcsr: u32,
    x87: u16,
}

impl DefaultFloatMode {
    pub fn enter() -> Self {
        let mut program = Self { mxcsr: mxcsr(), x87: 0 };
        // SAFETY: the instruction writes two bytes.
        unsafe { asm!("fnstcw [{}]", in(reg) &raw mut program.x87, options(nostack)) };
        if program.mxcsr & !MXCSR_FLAGS != DEFAULT_MXCSR {
            set_mxcsr(DEFAULT_MXCSR);
        }
        if program.x87 != DEFAULT_X87 {
            set_x87(DEFAULT_X87);
        }
        program
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        if mxcsr() != self.mxcsr {
            set_mxcsr(self.mxcsr);
        }
        if self.x87 != DEFAULT_X87 {
            set_x87(self.x87);
        }
    }
}

fn mxcsr() -> u32 {
    let mut value = 0;
    // SAFETY: the instruction writes four bytes.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
    value
}

fn set_mxcsr(value: u32) {
    // SAFETY: the value is the default that Rust assumes, or the caller's own on the way back to it.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
}

/// An exception that is still flagged would trap as soon as it is unmasked.
fn set_x87(value: u16) {
    // SAFETY: as above.
    unsafe { asm!("fnclex", "fldcw [{}]", in(reg) &raw const value, options(nostack)) };
}
