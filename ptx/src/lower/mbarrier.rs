//! Barriers that live in shared memory.
//!
//! One is a 64-bit word. From the bottom it holds the arrivals still pending, the arrivals expected
//! in each phase, the transactions still pending, and the parity of the phase. The token that an
//! arrival returns is the word as it was before.

use ptx_ir::{self as ir, Access, Builder, Error, Scope, Semantics, Value};

use super::Instruction;
use super::ordering::Ordering;
use crate::syntax::Type::{B64, U32};

const COUNT_MASK: u64 = (1 << 20) - 1;
const EXPECTED_SHIFT: u32 = 20;
const TRANSACTION_SHIFT: u32 = 40;
const PHASE_SHIFT: u32 = 63;
const PHASE: u64 = 1 << PHASE_SHIFT;
const SHARED: ir::Space = ir::Space::Shared;

/// Operand `n`. A generic address must be in shared memory too.
fn address(i: &Instruction, n: usize) -> Result<Value, Error> {
    Ok(i.b.address_in(SHARED, i.address(n, i.space())?.value))
}

fn wide(i: &Instruction, n: usize) -> Result<Value, Error> {
    Ok(i.b.resize_unsigned(i.read(n, U32)?, ir::Type::I64))
}

/// Adds `change` to the counts, and starts the next phase if that leaves nothing pending.
fn update(b: &Builder, ordering: Ordering, address: Value, change: Value) -> Value {
    let next = |old| {
        let counts = b.and(b.add(old, change), !PHASE);
        let expected = b.and(b.shr_unsigned(counts, EXPECTED_SHIFT), COUNT_MASK);
        let is_complete = b.eq(b.and(counts, !(COUNT_MASK << EXPECTED_SHIFT)), 0);
        let restart = b.select(is_complete, b.or(expected, PHASE), 0);
        b.xor(b.or(counts, b.and(old, PHASE)), restart)
    };
    ordering.around(b, || b.atomic_update(ordering.access(SHARED), ir::Type::I64, address, next))
}

pub(super) fn mbarrier(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    i.ty_among(&[B64])?;
    let relaxed = Ordering::relaxed(Scope::Block);
    let arrival = i.one_of(&["arrive", "arrive_drop"]);
    let others =
        ["init", "inval", "expect_tx", "complete_tx", "test_wait", "try_wait", "pending_count"];
    match arrival.map_or_else(|| i.require_one_of(&others), Ok)? {
        "init" => {
            let count = b.and(wide(i, 1)?, COUNT_MASK);
            b.store(
                relaxed.access(SHARED),
                address(i, 0)?,
                b.or(count, b.shl(count, EXPECTED_SHIFT)),
            );
            Ok(())
        }
        "inval" => address(i, 0).map(drop),
        kind @ ("expect_tx" | "complete_tx") => {
            let change = b.shl(wide(i, 1)?, TRANSACTION_SHIFT);
            let change = if kind == "expect_tx" { change } else { b.neg(change) };
            update(b, relaxed.modified_by(i), address(i, 0)?, change);
            Ok(())
        }
        "pending_count" => {
            i.write(0, b.resize_unsigned(b.and(i.read(1, B64)?, COUNT_MASK), ir::Type::I32))
        }
        "test_wait" | "try_wait" => test(i, Ordering { acquires: true, ..relaxed }.modified_by(i)),
        kind => arrive(i, Ordering { releases: true, ..relaxed }.modified_by(i), kind != "arrive"),
    }
}

fn arrive(i: &Instruction, ordering: Ordering, drops_out: bool) -> Result<(), Error> {
    let b = i.b;
    i.flag("noComplete");
    let (count, transactions) = match (i.flag("expect_tx"), i.operand_count()) {
        (true, _) => (b.u64(1), wide(i, 2)?),
        (false, 2) => (b.u64(1), b.u64(0)),
        (false, _) => (wide(i, 2)?, b.u64(0)),
    };
    let fewer = if drops_out { b.or(count, b.shl(count, EXPECTED_SHIFT)) } else { count };
    let change = b.sub(b.shl(transactions, TRANSACTION_SHIFT), fewer);
    i.write(0, update(b, ordering, address(i, 1)?, change))
}

/// Whether the phase that operand 2 names is over.
fn test(i: &Instruction, ordering: Ordering) -> Result<(), Error> {
    let b = i.b;
    let awaited = match i.flag("parity") {
        true => b.and(i.read(2, U32)?, 1),
        false => b.resize_unsigned(b.shr_unsigned(i.read(2, B64)?, PHASE_SHIFT), ir::Type::I32),
    };
    if i.operand_count() > 3 {
        // How long `try_wait` may sleep.
        i.read(3, U32)?;
    }
    let upper_half = b.add(address(i, 1)?, 4);
    let access = Access { space: SHARED, semantics: Semantics::Volatile };
    let upper = ordering.around(b, || b.load(access, ir::Type::I32, upper_half));
    i.write(0, b.ne(b.shr_unsigned(upper, PHASE_SHIFT - 32), awaited))
}

/// `cp.async.mbarrier.arrive`. The copies are done, so the arrival that follows them comes at once.
/// Without `.noinc` it only takes back the count that the instruction adds.
pub(super) fn arrive_after_copies(i: &Instruction) -> Result<(), Error> {
    i.require_one_of(&["async"]).and(i.require_one_of(&["arrive"]))?;
    i.ty_among(&[B64])?;
    let address = address(i, 0)?;
    i.b.fence(Scope::Block, false);
    if i.flag("noinc") {
        update(i.b, Ordering::relaxed(Scope::Block), address, i.b.u64(u64::MAX));
    }
    Ok(())
}
