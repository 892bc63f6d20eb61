//! `mbarrier` as atomic updates of its word.

use ptx_ir::{Access, Builder, MBarrier, Scope, Semantics, Space, Type, Value};

const PHASE: u64 = 1 << MBarrier::PHASE_SHIFT;

pub(super) fn expand(b: &Builder, op: MBarrier, args: &[Value]) -> Value {
    let access = Access::relaxed(Space::Shared, Scope::Block);
    let wide = |index: usize| b.resize_unsigned(args[index], Type::I64);
    match op {
        MBarrier::Init => {
            let count = b.and(wide(1), MBarrier::COUNT_MASK);
            b.store(access, args[0], b.or(count, b.shl(count, MBarrier::EXPECTED_SHIFT)));
            count
        }
        MBarrier::Arrive => {
            let fewer = b.or(wide(1), b.shl(wide(2), MBarrier::EXPECTED_SHIFT));
            let change = b.sub(b.shl(wide(3), MBarrier::TRANSACTION_SHIFT), fewer);
            b.atomic_update(access, Type::I64, args[0], |old| advance(b, old, change))
        }
        MBarrier::Test => {
            let access = Access { space: Space::Shared, semantics: Semantics::Volatile };
            let upper_half = b.load(access, Type::I32, b.add(args[0], 4));
            b.ne(b.shr_unsigned(upper_half, MBarrier::PHASE_SHIFT - 32), args[1])
        }
        MBarrier::TokenParity => {
            b.resize_unsigned(b.shr_unsigned(args[0], MBarrier::PHASE_SHIFT), Type::I32)
        }
        MBarrier::TokenPending => {
            b.resize_unsigned(b.and(args[0], MBarrier::COUNT_MASK), Type::I32)
        }
    }
}

/// Adds `change` to the counts, and starts the next phase if that leaves nothing pending.
fn advance(b: &Builder, old: Value, change: Value) -> Value {
    let counts = b.and(b.add(old, change), !PHASE);
    let expected = b.and(b.shr_unsigned(counts, MBarrier::EXPECTED_SHIFT), MBarrier::COUNT_MASK);
    let pending = b.and(counts, !(MBarrier::COUNT_MASK << MBarrier::EXPECTED_SHIFT));
    let restart = b.select(b.eq(pending, 0), b.or(expected, PHASE), 0);
    b.xor(b.or(counts, b.and(old, PHASE)), restart)
}
