//! Types and constants as text.

use crate::Type;

pub(super) fn parse_type(text: &str) -> Option<Type> {
    let scalar = |name| Type::SCALARS.into_iter().find(|ty| ty.to_string() == name);
    match text.split_once('x') {
        Some((element, lanes)) => {
            Some(Type::vector(scalar(element)?, lanes.parse::<u8>().ok()?.into()))
        }
        None => scalar(text),
    }
}

/// A half or a NaN is given by its bits, in hexadecimal.
pub(super) fn print_constant(ty: Type, bits: u64) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    let number = match ty.lane() {
        Type::Bool => (bits != 0).to_string(),
        Type::F32 if !single.is_nan() => format!("{single:?}"),
        Type::F64 if !double.is_nan() => format!("{double:?}"),
        element if element.is_float() => format!("{bits:#x}"),
        _ => ty.signed(bits).to_string(),
    };
    if matches!(ty, Type::Bool | Type::I32) { number } else { format!("{number}_{ty}") }
}

pub(super) fn parse_constant(text: &str) -> Option<(Type, u64)> {
    let (number, ty) = match text.split_once('_') {
        Some((number, ty)) => (number, parse_type(ty)?),
        None if text.parse::<bool>().is_ok() => (text, Type::Bool),
        None => (text, Type::I32),
    };
    let bits = match (number.strip_prefix("0x"), ty.lane()) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok()?,
        (None, Type::Bool) => number.parse::<bool>().ok()?.into(),
        (None, Type::F32) => number.parse::<f32>().ok()?.to_bits().into(),
        (None, Type::F64) => number.parse::<f64>().ok()?.to_bits(),
        (None, Type::F16 | Type::Bf16) => return None,
        (None, _) => number.parse::<i64>().ok()? as u64,
    };
    Some((ty, bits))
}
