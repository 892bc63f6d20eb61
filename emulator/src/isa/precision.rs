//! Integer instructions are defined in exact arithmetic. Most give the same bits in a narrow host
//! integer, which is several times as fast.

use super::{Condition, Instruction, IntegerOp, Operand, Precision};

pub(super) fn narrowest(op: IntegerOp, instruction: &Instruction) -> Precision {
    use IntegerOp::*;
    let destination = instruction.destination.ty;
    let widest_source = |bits: fn(&Operand) -> u32| instruction.used_sources().map(bits).max();
    let stored_bits = widest_source(|source| source.ty.bits()).unwrap_or(0);
    let signed_bits = widest_source(signed_bits).unwrap_or(0);

    let keeps_low_bits = !instruction.saturate
        && !destination.is_float()
        && instruction.condition != Some(Condition::Overflow);
    let needs_whole_sources = instruction.used_sources().any(|source| source.absolute)
        || matches!(op, Cmp | Csel | Avg | Mach | Quotient | Remainder | Fbh)
        || (op == Sel && instruction.condition.is_some());

    let bits = match op {
        _ if keeps_low_bits && needs_whole_sources => signed_bits.max(destination.bits()),
        _ if keeps_low_bits => stored_bits.max(destination.bits()),
        Mov | Sel | Csel | Cmp => signed_bits.max(destination.bits()),
        Add | Dp4a => (signed_bits + 2).max(64),
        _ => 128,
    };
    match bits {
        ..=32 => Precision::I32,
        33..=64 => Precision::I64,
        _ => Precision::I128,
    }
}

/// The bits of a signed integer that holds every value of `source`, with its modifiers.
fn signed_bits(source: &Operand) -> u32 {
    source.ty.bits() + u32::from(!source.ty.is_signed() || source.has_modifier())
}
