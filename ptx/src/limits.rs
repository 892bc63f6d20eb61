//! The largest inputs that the translator takes. `docs/ptx.md` states them.

use ptx_ir::{Error, ErrorKind};

/// Bytes of text in one unit.
pub const UNIT_BYTES: u64 = 1 << 30;
/// Blocks within blocks in a function.
pub const SCOPE_DEPTH: u64 = 256;
/// Operators and brackets within each other in a constant expression or an operand.
pub const EXPRESSION_DEPTH: u64 = 48;
/// Variables in all the ranges of names outside a unit's functions.
pub const RANGE_MEMBERS: u64 = 1 << 16;
/// Declarations of registers outside a unit's functions.
pub const OUTER_REGISTERS: u64 = 64;
/// Dimensions of one array.
pub const DIMENSIONS: u64 = 16;
/// Modifiers on one instruction.
pub const MODIFIERS: u64 = 32;
/// Bytes in one variable, and in all those of a segment.
pub const SEGMENT_BYTES: u64 = 1 << 40;
/// The alignment of a variable.
pub const ALIGNMENT: u64 = 1 << 24;
/// Bytes of parameters of one kernel or function, as on NVIDIA's hardware.
pub const PARAMETER_BYTES: u64 = 32764;
/// Bytes of shared memory, or of local memory, that one kernel declares.
pub const ARENA_BYTES: u64 = 1 << 24;

/// Refuses an `amount` of `what` that is over the `limit`.
pub fn check(amount: u64, limit: u64, what: &str) -> Result<(), Error> {
    if amount > limit {
        return Err(Error::new(ErrorKind::Limit, format!("more than {limit} {what}")));
    }
    Ok(())
}
