//! The results of operations on constants. Floats are left to the device, apart from their bits.

use crate::{Binary, Comparison, Conversion, Op, Type, Unary};

/// `ty` is the type of the first argument. The result is not yet cut to its own type.
pub fn evaluate(op: Op, ty: Type, args: &[u64]) -> Option<u64> {
    match (op, args) {
        (Op::Unary(op), &[a]) => unary(op, ty, a),
        (Op::Binary(op), &[a, b]) => binary(op, ty, a, b),
        (Op::Compare(comparison), &[a, b]) => compare(comparison, ty, a, b).map(u64::from),
        (Op::Select, &[condition, a, b]) => Some(if condition != 0 { a } else { b }),
        (Op::Convert(Conversion::SignExtend), &[a]) => Some(ty.signed(a) as u64),
        (
            Op::Convert(Conversion::Bitcast | Conversion::Truncate | Conversion::ZeroExtend),
            &[a],
        ) => Some(a),
        _ => None,
    }
}

fn unary(op: Unary, ty: Type, a: u64) -> Option<u64> {
    let unused = 64 - ty.bits();
    Some(match op {
        Unary::Not => !a,
        Unary::Likely => a,
        Unary::CountOnes => a.count_ones().into(),
        Unary::LeadingZeros => (a.leading_zeros() - unused).into(),
        Unary::ReverseBits => a.reverse_bits() >> unused,
        _ => return None,
    })
}

fn binary(op: Binary, ty: Type, a: u64, b: u64) -> Option<u64> {
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let count = (b % u64::from(ty.bits())) as u32;
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::MulHighSigned => {
            ((i128::from(signed_a) * i128::from(signed_b)) >> ty.bits()) as u64
        }
        Binary::MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        Binary::DivSigned => signed_a.checked_div(signed_b)? as u64,
        Binary::DivUnsigned => a.checked_div(b)?,
        Binary::RemSigned => signed_a.checked_rem(signed_b)? as u64,
        Binary::RemUnsigned => a.checked_rem(b)?,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::ShrSigned => (signed_a >> count) as u64,
        Binary::ShrUnsigned => a >> count,
        Binary::RotateLeft => a << count | a >> ((ty.bits() - count) % ty.bits()),
        Binary::MinSigned => signed_a.min(signed_b) as u64,
        Binary::MinUnsigned => a.min(b),
        Binary::MaxSigned => signed_a.max(signed_b) as u64,
        Binary::MaxUnsigned => a.max(b),
        _ => return None,
    })
}

fn compare(comparison: Comparison, ty: Type, a: u64, b: u64) -> Option<bool> {
    Some(match comparison {
        Comparison::Equal => a == b,
        Comparison::NotEqual => a != b,
        Comparison::LtSigned => ty.signed(a) < ty.signed(b),
        Comparison::LtUnsigned => a < b,
        Comparison::LeSigned => ty.signed(a) <= ty.signed(b),
        Comparison::LeUnsigned => a <= b,
        _ => return None,
    })
}
