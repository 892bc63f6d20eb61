//! The device runtime's functions for a cooperative grid. NVIDIA's linker puts their machine code
//! into a cubin, but not their PTX.

use ptx_ir::abi::{Fault, Implicit};
use ptx_ir::{Access, Atomic, Barrier, Builder, Scope, Thread, Type, Value};

const GRID_SCOPE: u32 = 1;
/// The word of the workspace that the barrier of cooperative groups' headers uses too.
const ARRIVALS: u32 = 4;
/// Each time that all blocks have arrived, they have added this between them.
const PHASE: u32 = 1 << 31;

/// 0 outside a cooperative launch, and for any other scope.
pub(super) fn handle(b: &Builder, scope: Value) -> Value {
    b.select(b.eq(scope, GRID_SCOPE), b.implicit(Implicit::GridWorkspace), 0)
}

pub(super) fn synchronise(b: &Builder, handle: Value) {
    b.trap_if(b.eq(handle, 0), Fault::Trap);
    b.barrier(Barrier::Sync, b.u32(0), None, None);
    b.if_then(b.eq(b.thread(Thread::Linear), 0), || {
        let arrivals = b.add(b.implicit(Implicit::GridWorkspace), ARRIVALS);
        let blocks = (0..3).fold(b.u32(1), |n, axis| b.mul(n, b.thread(Thread::GridSize(axis))));
        let place = (0..3).fold(b.u32(0), |bits, axis| b.or(bits, b.thread(Thread::BlockId(axis))));
        let share = b.select(b.eq(place, 0), b.sub(b.u32(PHASE + 1), blocks), 1);
        b.fence(Scope::Device, true);
        let before = b.atomic(Atomic::Add, Access::AMONG_THREADS, arrivals, share);
        b.repeat_while(|| {
            let now = b.load(Access::AMONG_THREADS, Type::I32, arrivals);
            b.eq(b.and(b.xor(before, now), PHASE), 0)
        });
        b.fence(Scope::Device, true);
    });
    b.barrier(Barrier::Sync, b.u32(0), None, None);
}
