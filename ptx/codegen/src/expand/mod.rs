//! Spells out the operations that lowering leaves whole.

pub mod approximate;
mod heap;
pub mod matrix;
mod printf;
pub mod texture;

use ptx_ir::{Builder, Function, RuntimeCall, Terminator};

pub(crate) fn service(service: RuntimeCall) -> Function {
    let (parameters, result) = service.signature();
    let b = Builder::new(service.name(), parameters.into(), vec![result]);
    let argument = |index| b.argument(index);
    let result = match service {
        RuntimeCall::Print => printf::vprintf(&b, [0, 1, 2, 3].map(argument)),
        RuntimeCall::Allocate => heap::allocate(&b, [0, 1, 2].map(argument)),
        RuntimeCall::Free => heap::free(&b, [0, 1].map(argument)),
    };
    b.terminate(Terminator::Return(vec![result]));
    b.finish()
}
