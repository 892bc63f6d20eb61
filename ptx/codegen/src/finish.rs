//! Gathers what an emitter and the driver need to know of a kernel that has been through all passes.

use ptx_ir::{Binary, Error, Level, Op, Type, Unary, Value, WARP_SIZE, verify};

use crate::compilation::{Compilation, Finished};
use crate::legalise::{shared, thread_ids};
use crate::runtime;
use crate::target::Doubles;

pub(crate) fn finish(mut compilation: Compilation) -> Result<Finished, Error> {
    let shared = shared::provide(&mut compilation)?;
    let local_size = compilation.local_size();
    let Compilation {
        function,
        mut interface,
        reach,
        argument_types,
        target,
        vector_lanes,
        flush_mode,
        large_registers,
        ..
    } = compilation;
    verify(&function, Level::OpenCl)?;
    let is_double = |value: Value| function[value].ty.lane() == Type::F64;
    let double = function
        .body_values()
        .find(|&v| is_double(v) || function[v].args.iter().any(|&a| is_double(a)));
    if let Some(value) = double.filter(|_| target.features.doubles == Doubles::Absent) {
        let line = function[value].location.line;
        return Err(Error::unsupported(format!(
            "line {line} needs double precision, which the device lacks"
        )));
    }
    interface.uses_doubles = double.is_some();
    interface.exact_division = function.body_values().any(|value| {
        function[value].ty.lane() == Type::F32
            && matches!(function[value].op, Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt))
    });
    let lanes = match function.contains(thread_ids::is_subgroup_op) {
        true => Some(WARP_SIZE),
        false => target.tuning.lane_hints.then_some(1),
    };
    let services = runtime::provide(&function, target, vector_lanes)?;
    Ok(Finished {
        function,
        services,
        interface,
        reach,
        argument_types,
        shared,
        spare_buffers: 0,
        local_size,
        lanes,
        flush_mode,
        large_registers,
    })
}
