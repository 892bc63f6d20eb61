//! Gathers what an emitter and the driver need to know of a kernel that has been through all passes.

use crate::compilation::{Compilation, Finished};
use crate::legalise::{shared, thread_ids};
use crate::runtime;
use crate::target::Doubles;
use ptx_ir::Level;
use ptx_ir::{Binary, Error, Op, Type, Unary, Value, verify};

pub(crate) fn finish(mut compilation: Compilation) -> Result<Finished, Error> {
    let shared = shared::provide(&mut compilation)?;
    let local_size = compilation.local_size();
    let Compilation { function, mut interface, reach, argument_types, target, lanes, .. } =
        compilation;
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
        function[value].ty == Type::F32
            && matches!(function[value].op, Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt))
    });
    let lanes = if function.contains(thread_ids::is_subgroup_op) { Some(32) } else { lanes };
    let services = runtime::provide(&function, target)?;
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
    })
}
