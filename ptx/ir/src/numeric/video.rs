//! The video instructions, which compute on parts of 32-bit words with no overflow on the way.

use super::Integer;
use crate::{Binary, Builder, Comparison, Type, Value};

#[derive(Clone, Copy)]
pub enum Video {
    Add,
    Sub,
    AbsoluteDifference,
    Average,
    Min,
    Max,
    Shift { left: bool, wrap: bool },
    Set { comparison: Comparison, mirrored: bool },
}

impl Video {
    /// The operands are signed, and wide enough for the result.
    pub fn apply(self, b: &Builder, x: Value, y: Value) -> Value {
        match self {
            Self::Add => b.add(x, y),
            Self::Sub => b.sub(x, y),
            Self::AbsoluteDifference => b.sub(b.max_signed(x, y), b.min_signed(x, y)),
            Self::Average => {
                let sum = b.add(x, y);
                b.shr_signed(b.add(sum, b.bool_to_int(b.ge_signed(sum, 0), b.ty(x))), 1)
            }
            Self::Min => b.min_signed(x, y),
            Self::Max => b.max_signed(x, y),
            Self::Shift { left, wrap } => {
                let count = if wrap { b.and(y, 31) } else { b.min_unsigned(y, 32) };
                // The hardware keeps 34 bits of a shifted value.
                if left {
                    b.shr_signed(b.shl(b.shl(x, count), 30), 30)
                } else {
                    b.shr_signed(x, count)
                }
            }
            Self::Set { comparison, mirrored } => {
                let (x, y) = if mirrored { (y, x) } else { (x, y) };
                b.bool_to_int(b.compare(comparison, x, y), b.ty(x))
            }
        }
    }
}

/// A byte, a half or the whole of a word.
#[derive(Clone, Copy)]
pub struct Part {
    pub integer: Integer,
    pub index: u32,
}

impl Part {
    pub fn read(self, b: &Builder, word: Value, ty: Type) -> Value {
        let field = self.integer.field(b, word, self.index * self.integer.bits);
        b.resize(field, ty, self.integer.signed)
    }

    /// `word` with this part replaced by the low bits of `value`.
    pub fn merge(self, b: &Builder, word: Value, value: Value) -> Value {
        let offset = self.index * self.integer.bits;
        let mask = u32::MAX >> (32 - self.integer.bits) << offset;
        let placed = b.shl(b.resize_unsigned(value, Type::I32), offset);
        b.or(b.and(word, !mask), b.and(placed, mask))
    }
}

/// `vmad`
pub struct MultiplyAdd {
    pub signed: bool,
    pub negate_product: bool,
    pub negate_addend: bool,
    pub plus_one: bool,
    pub shift: u32,
    pub saturate: bool,
}

impl MultiplyAdd {
    /// The factors are `I64`s, the addend and the result `I32`s.
    pub fn apply(&self, b: &Builder, x: Value, y: Value, addend: Value) -> Value {
        let mut product = b.mul(x, y);
        if self.saturate {
            // Two unsigned words can fill 64 bits. Anything this large saturates either way.
            let both_positive = b.ge_signed(b.or(x, y), 0);
            product = b.select(both_positive, b.min_unsigned(product, 1u64 << 62), product);
        }
        let product = if self.negate_product { b.neg(product) } else { product };
        let op = if self.negate_addend { Binary::Sub } else { Binary::Add };
        let sum = b.binary(op, product, b.resize(addend, Type::I64, self.signed));
        let mut result = b.shr_signed(b.add(sum, u32::from(self.plus_one)), self.shift);
        if self.saturate {
            result = Integer { bits: 32, signed: self.signed }.clamp(b, result, true);
        }
        b.resize_unsigned(result, Type::I32)
    }
}
