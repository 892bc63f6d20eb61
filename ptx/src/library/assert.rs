//! A failed assertion. It leaves only addresses, and the driver fetches the strings.

use ptx_ir::abi::services::{assertion, context};
use ptx_ir::abi::{Fault, Implicit};
use ptx_ir::{Access, Atomic, Builder, Scope, Terminator, Thread, Value};

pub(super) fn fail(b: &Builder, strings: [Value; 3], line: Value) {
    let block = b.implicit(Implicit::Context);
    let count = b.add(block, context::ASSERTION_COUNT);
    let index = b.atomic(Atomic::Add, Access::AMONG_THREADS, count, b.u32(1));
    b.if_then(b.lt_unsigned(index, context::MAX_ASSERTIONS), || {
        let record = b.offset_by(b.add(block, context::ASSERTIONS), b.mul(index, assertion::BYTES));
        let ids = (0..3).map(Thread::BlockId).chain((0..3).map(Thread::Id));
        for (n, number) in (0..).zip([line].into_iter().chain(ids.map(|id| b.thread(id)))) {
            b.store(Access::GLOBAL, b.add(record, assertion::NUMBERS + 4 * n), number);
        }
        for (n, string) in (0..).zip(strings) {
            b.store(Access::GLOBAL, b.add(record, assertion::STRINGS + 8 * n), string);
        }
        b.fence(Scope::System, false);
    });
    b.terminate(Terminator::Trap(Fault::Assertion));
}
