//! Arithmetic on halves through `F32`, unless the device has its own, and `Bf16` as integers. Conversions
//! of `F16` stay.

use ptx_ir::numeric::{Arithmetic, Clamp, Format, Half, Narrowing};
use ptx_ir::{Binary, Conversion, Function, Op, Rounding, Type};

use crate::edit::rewrite;

pub(crate) fn expand_halves(function: &mut Function, keeps_f16: bool) {
    if !function.instructions.iter().any(|instruction| instruction.ty.is_half()) {
        return;
    }
    rewrite(function, |b, site| {
        let ty = b.ty(site.value);
        if !ty.is_half() || ty == Type::F16 && keeps_f16 {
            return None;
        }
        let bits = |index: usize| b.bits_of(site.args[index]);
        let operation = match site.op {
            Op::Binary(Binary::FAdd) => Arithmetic::Add(bits(0), bits(1)),
            Op::Binary(Binary::FSub) => Arithmetic::Sub(bits(0), bits(1)),
            Op::Binary(Binary::FMul) => Arithmetic::Mul(bits(0), bits(1)),
            Op::Fma => Arithmetic::Fma(bits(0), bits(1), bits(2)),
            _ => return None,
        };
        let format = if ty == Type::F16 { Format::F16 } else { Format::BF16 };
        let half = Half { format, flush: false };
        Some(b.bitcast(half.compute_in_singles(b, operation, Clamp::None), ty))
    });
    rewrite(function, |b, site| {
        let (Op::Convert(Conversion::FloatToFloat(_)), &[x]) = (site.op, &site.args[..]) else {
            return None;
        };
        match (b.ty(x), b.ty(site.value)) {
            (Type::Bf16, _) => {
                let word = b.resize_unsigned(b.bits_of(x), Type::I32);
                Some(b.bitcast(b.shl(word, 16), Type::F32))
            }
            (_, Type::Bf16) => {
                let nearest = Narrowing::Ieee(Rounding::NearestEven);
                Some(b.bitcast(Format::BF16.narrow_in_integers(b, x, nearest, false), Type::Bf16))
            }
            _ => None,
        }
    });
}
