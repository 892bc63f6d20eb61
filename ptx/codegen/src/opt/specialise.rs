//! Puts in what the variant knows of the textures and surfaces among the parameters.

use ptx_ir::{Binary, Builder, Function, Op, Space, Type, Value};

use crate::Variant;
use crate::edit::rewrite;

pub(crate) fn specialise(function: &mut Function, variant: &Variant) {
    if variant.texture_kinds.is_empty() {
        return;
    }
    rewrite(function, |b, site| {
        let is_upper_half = site.op == Op::Binary(Binary::ShrUnsigned)
            && b.ty(site.value) == Type::I64
            && b.as_constant(site.args[1]) == Some(32);
        if !is_upper_half {
            return None;
        }
        let offset = parameter_offset(b, site.args[0])?;
        let known = variant.texture_kinds.iter().find(|&&(at, _)| u64::from(at) == offset);
        known.map(|&(_, kind)| b.u64(kind.into()))
    });
}

/// Where among the parameters an `I64` comes from.
fn parameter_offset(b: &Builder, value: Value) -> Option<u64> {
    match b.op(value) {
        Op::Load(access) if access.space == Space::Parameter => b.as_constant(b.arg(value, 0)),
        Op::ExtractElement(lane) => {
            Some(parameter_offset(b, b.arg(value, 0))? + 8 * u64::from(lane))
        }
        _ => None,
    }
}
