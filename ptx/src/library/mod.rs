//! The functions that CUDA's driver supplies to device code.
//!
//! `system.ptx` is linked into every module, so that its functions resolve a program's `.extern`s.
//! It gives only their signatures: the bodies are built here, when a kernel reaches them.

mod assert;
mod grid;

use ptx_ir::abi::{Fault, Implicit};
use ptx_ir::{Access, Builder, Op, RuntimeCall, Terminator, Value};

/// The name and the text of each unit.
pub(crate) const UNITS: &[(&str, &str)] = &[("system calls", include_str!("system.ptx"))];

const SUCCESS: u32 = 0;

/// Builds the body of a function of [`UNITS`].
pub(crate) fn build(b: &Builder, name: &str) {
    let argument = |index| b.argument(index);
    let call = |service: RuntimeCall, arguments: &[Value], implicit: &[Implicit]| {
        let implicit = implicit.iter().map(|&implicit| b.implicit(implicit));
        let all: Vec<Value> = arguments.iter().copied().chain(implicit).collect();
        b.emit(Op::RuntimeCall(service), service.signature().1, &all)
    };
    let allocate =
        |alignment| call(RuntimeCall::Allocate, &[argument(0), alignment], &[Implicit::Heap]);
    let results = match name {
        "vprintf" => {
            let [output, context] = [Implicit::Output, Implicit::Context].map(|it| b.implicit(it));
            vec![call(
                RuntimeCall::Print,
                &[argument(0), argument(1), output, context, b.u64(0)],
                &[],
            )]
        }
        "malloc" => vec![allocate(b.u64(1))],
        "__cuda_syscall_aligned_malloc" => vec![allocate(argument(1))],
        "free" => {
            let freed = call(RuntimeCall::Free, &[argument(0)], &[Implicit::Heap]);
            b.trap_if(b.eq(freed, 0), Fault::IllegalAddress);
            Vec::new()
        }
        // The driver makes a condition's handle its address.
        "cudaGraphSetConditional" => {
            b.store(Access::GLOBAL, argument(0), argument(1));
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
