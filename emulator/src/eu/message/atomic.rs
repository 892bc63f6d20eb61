//! What each atomic operation computes.

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Atomic {
    Increment,
    Decrement,
    Load,
    Exchange,
    Add,
    Subtract,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    CompareExchange,
    FloatAdd,
    FloatSubtract,
    FloatMin,
    FloatMax,
    FloatCompareExchange,
    And,
    Or,
    Xor,
}

impl Atomic {
    /// The new value of `bytes` bytes. Only a comparison has a `replacement`.
    pub fn apply(self, bytes: usize, old: u64, operand: u64, replacement: u64) -> u64 {
        let signed = |value: &u64| (value << (64 - 8 * bytes)) as i64;
        let float = |bits: u64| match bytes {
            2 => f16::from_bits(bits as u16).into(),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        };
        // Guess: subnormals are kept.
        let bits = |value: f64| match bytes {
            2 => f16::from_f32(value as f32).to_bits().into(),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        match self {
            Self::Increment => old.wrapping_add(1),
            Self::Decrement => old.wrapping_sub(1),
            Self::Load => old,
            Self::Exchange => operand,
            Self::Add => old.wrapping_add(operand),
            Self::Subtract => old.wrapping_sub(operand),
            Self::SignedMin => std::cmp::min_by_key(old, operand, signed),
            Self::SignedMax => std::cmp::max_by_key(old, operand, signed),
            Self::UnsignedMin => old.min(operand),
            Self::UnsignedMax => old.max(operand),
            Self::CompareExchange if old == operand => replacement,
            Self::FloatCompareExchange if float(old) == float(operand) => replacement,
            Self::CompareExchange | Self::FloatCompareExchange => old,
            Self::FloatAdd => bits(float(old) + float(operand)),
            Self::FloatSubtract => bits(float(old) - float(operand)),
            Self::FloatMin => bits(float(old).min(float(operand))),
            Self::FloatMax => bits(float(old).max(float(operand))),
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
        }
    }
}
