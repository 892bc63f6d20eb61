//! Barriers, and advice about scheduling.

use ptx_ir::{Barrier, Error, Warp};

use super::Instruction;
use super::dispatch::refuse;
use crate::syntax::Type::{B32, Pred, U32};

const BARRIERS: u64 = 16;

/// `bar` and `barrier`.
pub(super) fn barrier(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    if i.has("cluster") {
        return refuse(i, "clusters of blocks");
    }
    if i.flag("warp") {
        i.require_one_of(&["sync"])?;
        b.warp(Warp::Sync, &[i.read(0, B32)?]);
        return Ok(());
    }
    i.flag("cta");
    i.flag("aligned");
    let kind = i.require_one_of(&["sync", "arrive", "red"])?;
    let reduces = usize::from(kind == "red");
    let number = i.read(reduces, U32)?;
    if b.as_constant(number).is_some_and(|number| number >= BARRIERS) {
        return Err(Error::invalid(format!("a block has only {BARRIERS} barriers")));
    }
    let number = b.and(number, BARRIERS - 1);
    let has_count = kind == "arrive" || i.operand_count() > 1 + 2 * reduces;
    let threads = has_count.then(|| i.read(reduces + 1, U32)).transpose()?;
    if kind != "red" {
        let op = if kind == "sync" { Barrier::Sync } else { Barrier::Arrive };
        b.barrier(op, number, threads, None);
        return Ok(());
    }
    let reduction = i.require_one_of(&["popc", "and", "or"])?;
    i.ty_among(&[if reduction == "popc" { U32 } else { Pred }])?;
    let predicate = i.read(2 + usize::from(has_count), Pred)?;
    let reduce = |op, predicate| b.barrier(op, number, threads, Some(predicate));
    let result = match reduction {
        "popc" => reduce(Barrier::Count, predicate),
        "or" => reduce(Barrier::Any, predicate),
        _ => b.not(reduce(Barrier::Any, b.not(predicate))),
    };
    i.write(0, result)
}

/// PTX lets a sleep be of any length from 0 up.
pub(super) fn nanosleep(i: &Instruction) -> Result<(), Error> {
    i.read(0, i.ty_among(&[U32])?).map(drop)
}

/// A grid never starts before those that it depends on have finished.
pub(super) fn griddepcontrol(i: &Instruction) -> Result<(), Error> {
    i.require_one_of(&["launch_dependents", "wait"]).map(drop)
}

/// There is no performance monitor to tell.
pub(super) fn pmevent(i: &Instruction) -> Result<(), Error> {
    i.flag("mask");
    i.immediate(0).map(drop)
}

/// The vendor's compiler allocates the registers.
pub(super) fn setmaxnreg(i: &Instruction) -> Result<(), Error> {
    i.require_one_of(&["inc", "dec"])?;
    i.flag("sync");
    i.flag("aligned");
    i.ty_among(&[U32])?;
    i.immediate(0).map(drop)
}
