//! Asks for twice the registers where a kernel would spill. That halves a core's hardware threads, which
//! leaves enough for a whole block only at 32 lanes.

use ptx_ir::Type;
use ptx_ir::analysis::{Assumptions, Cfg, Loops, Uniformity, register_pressure};

use crate::compilation::Compilation;
use crate::legalise::thread_ids::is_subgroup_op;

/// The compiler needs the rest for addresses, messages and uniform values.
const USABLE_PERCENT: u32 = 75;

pub(crate) fn choose_registers(compilation: &mut Compilation) {
    let (function, shape) = (&compilation.function, compilation.variant.shape());
    let Some(words) = compilation
        .target
        .tuning
        .small_register_words
        .filter(|_| function.contains(is_subgroup_op))
    else {
        return;
    };
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let given = Assumptions::of_warp(shape);
    let uniformity = Uniformity::of(function, &cfg, &loops, given);
    let pressure = register_pressure(function, |value| match function[value].ty {
        _ if uniformity.at_definition(value).is_uniform() => 0,
        Type::Void | Type::Bool => 0,
        ty => ty.bytes().div_ceil(4),
    });
    compilation.large_registers = 100 * pressure > USABLE_PERCENT * words;
}
