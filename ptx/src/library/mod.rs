//! The functions that CUDA's driver supplies to device code, and the software texture unit.
//!
//! `system.ptx` is linked into every module, so that its functions resolve a program's `.extern`s.
//! It gives only their signatures: the bodies are built here, when a kernel reaches them.

mod assert;
mod grid;
mod heap;
mod printf;
pub(crate) mod texture;

use crate::abi::{Fault, Hidden};
use crate::ir::{Access, Builder, Function, Op, Scope, Service, Sharing, Space, Terminator, Value};

/// The name and the text of each unit.
pub(crate) const UNITS: &[(&str, &str)] = &[("system calls", include_str!("system.ptx"))];

const GLOBAL: Access = Access { space: Space::Global, sharing: Sharing::Weak };
/// For what the driver writes before a launch.
const FIXED: Access = Access { space: Space::Global, sharing: Sharing::ReadOnly };
const AMONG_THREADS: Access =
    Access { space: Space::Global, sharing: Sharing::Relaxed(Scope::Device) };

const SUCCESS: u32 = 0;

/// Builds the body of a function of [`UNITS`].
pub(crate) fn build(b: &Builder, name: &str) {
    let argument = |index| b.argument(index);
    let call = |service: Service, arguments: &[Value], hidden: &[Hidden]| {
        let hidden = hidden.iter().map(|&hidden| b.hidden(hidden));
        let all: Vec<Value> = arguments.iter().copied().chain(hidden).collect();
        b.emit(Op::Service(service), service.signature().1, &all)
    };
    let allocate = |alignment| call(Service::Allocate, &[argument(0), alignment], &[Hidden::Heap]);
    let results = match name {
        "vprintf" => {
            vec![call(Service::Print, &[0, 1].map(argument), &[Hidden::Output, Hidden::Context])]
        }
        "malloc" => vec![allocate(b.u64(1))],
        "__cuda_syscall_aligned_malloc" => vec![allocate(argument(1))],
        "free" => {
            let freed = call(Service::Free, &[argument(0)], &[Hidden::Heap]);
            b.fault_if(b.eq(freed, 0), Fault::IllegalAddress);
            Vec::new()
        }
        // The driver makes a condition's handle its address.
        "cudaGraphSetConditional" => {
            b.store(GLOBAL, argument(0), argument(1));
            Vec::new()
        }
        "cudaCGGetIntrinsicHandle" => vec![grid::handle(b, argument(0))],
        "cudaCGSynchronize" | "cudaCGSynchronizeGrid" => {
            grid::synchronise(b, argument(0));
            vec![b.u32(SUCCESS)]
        }
        "__assertfail" => return assert::fail(b, [0, 1, 3].map(argument), argument(2)),
        _ => return,
    };
    b.terminate(Terminator::Return(results));
}

pub(crate) fn service(service: Service) -> Function {
    let (parameters, result) = service.signature();
    let b = Builder::new(service.name(), parameters.into(), vec![result]);
    let argument = |index| b.argument(index);
    let result = match service {
        Service::Print => printf::vprintf(&b, [0, 1, 2, 3].map(argument)),
        Service::Allocate => heap::allocate(&b, [0, 1, 2].map(argument)),
        Service::Free => heap::free(&b, [0, 1].map(argument)),
    };
    b.terminate(Terminator::Return(vec![result]));
    b.finish()
}

/// `base` plus an unsigned `I32`.
fn offset_by(b: &Builder, base: Value, offset: Value) -> Value {
    b.add(base, b.resize_unsigned(offset, b.ty(base)))
}
