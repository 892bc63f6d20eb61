//! `mbarrier`

use ptx_ir::{self as ir, Builder, Error, MBarrier, Op, Scope, Value};

use super::Instruction;
use super::ordering::Ordering;
use crate::syntax::Type::{B64, U32};

/// Operand `n`. A generic address must be in shared memory too.
fn address(i: &Instruction, n: usize) -> Result<Value, Error> {
    Ok(i.b.address_in(ir::Space::Shared, i.address(n, i.space())?.value))
}

/// See [`MBarrier::Arrive`] for the counts.
fn update(b: &Builder, ordering: Ordering, address: Value, counts: [Value; 3]) -> Value {
    let args = [address, counts[0], counts[1], counts[2]];
    ordering.around(b, || b.emit(Op::MBarrier(MBarrier::Arrive), ir::Type::I64, &args))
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
            let args = [address(i, 0)?, i.read(1, U32)?];
            b.emit(Op::MBarrier(MBarrier::Init), ir::Type::Void, &args);
            Ok(())
        }
        "inval" => address(i, 0).map(drop),
        kind @ ("expect_tx" | "complete_tx") => {
            let change = i.read(1, U32)?;
            let change = if kind == "expect_tx" { change } else { b.neg(change) };
            update(b, relaxed.modified_by(i), address(i, 0)?, [b.u32(0), b.u32(0), change]);
            Ok(())
        }
        "pending_count" => i.write(
            0,
            b.emit(Op::MBarrier(MBarrier::TokenPending), ir::Type::I32, &[i.read(1, B64)?]),
        ),
        "test_wait" | "try_wait" => test(i, Ordering { acquires: true, ..relaxed }.modified_by(i)),
        kind => arrive(i, Ordering { releases: true, ..relaxed }.modified_by(i), kind != "arrive"),
    }
}

fn arrive(i: &Instruction, ordering: Ordering, drops_out: bool) -> Result<(), Error> {
    let b = i.b;
    i.flag("noComplete");
    let (count, transactions) = match (i.flag("expect_tx"), i.operand_count()) {
        (true, _) => (b.u32(1), i.read(2, U32)?),
        (false, 2) => (b.u32(1), b.u32(0)),
        (false, _) => (i.read(2, U32)?, b.u32(0)),
    };
    let leavers = if drops_out { count } else { b.u32(0) };
    i.write(0, update(b, ordering, address(i, 1)?, [count, leavers, transactions]))
}

/// Whether the phase that operand 2 names is over.
fn test(i: &Instruction, ordering: Ordering) -> Result<(), Error> {
    let b = i.b;
    let awaited = match i.flag("parity") {
        true => b.and(i.read(2, U32)?, 1),
        false => b.emit(Op::MBarrier(MBarrier::TokenParity), ir::Type::I32, &[i.read(2, B64)?]),
    };
    if i.operand_count() > 3 {
        // How long `try_wait` may sleep.
        i.read(3, U32)?;
    }
    let args = [address(i, 1)?, awaited];
    i.write(0, ordering.around(b, || b.emit(Op::MBarrier(MBarrier::Test), ir::Type::Bool, &args)))
}

/// `cp.async.mbarrier.arrive`. The copies are done, so the arrival that follows them comes at once.
/// Without `.noinc` it only takes back the count that the instruction adds.
pub(super) fn arrive_after_copies(i: &Instruction) -> Result<(), Error> {
    i.require_one_of(&["async"]).and(i.require_one_of(&["arrive"]))?;
    i.ty_among(&[B64])?;
    let address = address(i, 0)?;
    i.b.fence(Scope::Block, false);
    if i.flag("noinc") {
        update(
            i.b,
            Ordering::relaxed(Scope::Block),
            address,
            [1, 0, 0].map(|count| i.b.u32(count)),
        );
    }
    Ok(())
}
