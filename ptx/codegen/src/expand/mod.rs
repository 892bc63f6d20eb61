//! Spells out the operations that lowering leaves whole.

mod approximate;
mod flushing;
mod halves;
mod heap;
mod matrix;
mod matrix_routines;
mod mbarrier;
mod printf;
mod texture;

pub(crate) use flushing::{choose_float_mode, expand_flushing};
pub(crate) use halves::expand_halves;
pub(crate) use matrix_routines::REGISTER_BYTES;

use ptx_ir::{Builder, Function, Op, RuntimeCall, Terminator, Value};
use rustc_hash::FxHashMap;

use crate::edit::{Site, rewrite};
use crate::target::Target;

/// About how many instructions an operation becomes.
pub(crate) fn expanded_size(op: Op) -> u64 {
    match op {
        Op::Texture(_) => 1000,
        Op::Matrix(_) => 200,
        Op::Approx { .. } | Op::MBarrier(_) | Op::TextureSize(_) => 15,
        _ => 1,
    }
}

pub(crate) fn expand_matrices(function: &mut Function, target: &Target) {
    expand_with_results(
        function,
        |op| matches!(op, Op::Matrix(_)),
        |b, site| match site.op {
            Op::Matrix(op) => Some(matrix::expand(b, op, &site.args, target)),
            _ => None,
        },
    );
}

pub(crate) fn expand_textures(function: &mut Function) {
    let is_texture = |op| matches!(op, Op::Texture(_) | Op::TextureSize(_));
    expand_with_results(function, is_texture, |b, site| match site.op {
        Op::Texture(op) => Some(texture::expand(b, op, &site.args)),
        Op::TextureSize(axis) => Some(vec![texture::size(b, axis, site.args[0], site.args[1])]),
        _ => None,
    });
}

pub(crate) fn expand_mbarriers(function: &mut Function) {
    expand_with_results(
        function,
        |op| matches!(op, Op::MBarrier(_)),
        |b, site| match site.op {
            Op::MBarrier(op) => Some(vec![mbarrier::expand(b, op, &site.args)]),
            _ => None,
        },
    );
}

pub(crate) fn expand_approximations(function: &mut Function, target: &Target) {
    let native = target.features.native_math;
    expand_with_results(
        function,
        |op| matches!(op, Op::Approx { .. }),
        |b, site| match site.op {
            Op::Approx { function, flush } => {
                Some(vec![approximate::expand(b, function, flush, native, &site.args)])
            }
            _ => None,
        },
    );
}

/// Like [`rewrite`], for operations that may have any number of results.
fn expand_with_results(
    function: &mut Function,
    is_wanted: impl Fn(Op) -> bool,
    expand: impl Fn(&Builder, &Site) -> Option<Vec<Value>>,
) {
    if !function.contains(is_wanted) {
        return;
    }
    let readers = function.body_values().filter(|&it| matches!(function[it].op, Op::Result(_)));
    let producers: FxHashMap<Value, Value> = readers.map(|it| (it, function[it].args[0])).collect();
    let mut results: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    rewrite(function, |b, site| {
        if let Op::Result(index) = site.op {
            return Some(results.get(&producers[&site.value])?[index as usize]);
        }
        let values = expand(b, site)?;
        let first = values.first().copied().unwrap_or_else(|| b.u32(0));
        results.insert(site.value, values);
        Some(first)
    });
}

/// The body of a function of the runtime.
pub(crate) fn service(service: RuntimeCall) -> Function {
    let (parameters, result) = service.signature();
    let b = Builder::new(&service.name(), parameters.into(), vec![result]);
    let argument = |index| b.argument(index);
    let result = match service {
        RuntimeCall::Print => printf::vprintf(&b, [0, 1, 2, 3].map(argument)),
        RuntimeCall::Allocate => heap::allocate(&b, [0, 1, 2].map(argument)),
        RuntimeCall::Free => heap::free(&b, [0, 1].map(argument)),
        RuntimeCall::UnpackFactor { shape, role, element } => {
            matrix_routines::unpack(&b, shape, role, element, argument(0));
            b.u32(0)
        }
        RuntimeCall::MultiplyFactors { shape, element } => {
            matrix_routines::multiply(&b, shape, element, [0, 1, 2].map(argument));
            b.u32(0)
        }
    };
    b.terminate(Terminator::Return(vec![result]));
    b.finish()
}
