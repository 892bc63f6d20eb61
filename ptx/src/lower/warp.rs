//! Operations among the lanes of a warp.

use ptx_ir::{self as ir, Binary, Builder, Error, Unary, Value, Warp};

use super::Instruction;
use super::integer::extreme;
use crate::syntax::Type::*;

/// Operand `n` with `.sync`. The older forms work among the lanes that happen to be together.
fn members(i: &Instruction, n: usize) -> Result<Value, Error> {
    if i.flag("sync") { i.read(n, B32) } else { Ok(i.b.warp(Warp::ActiveMask, &[])) }
}

/// Operand `n` of an instruction that only has a `.sync` form.
fn synced_members(i: &Instruction, n: usize) -> Result<Value, Error> {
    i.require_one_of(&["sync"])?;
    i.read(n, B32)
}

/// The members that have not exited.
fn present(b: &Builder, members: Value) -> Value {
    b.warp(Warp::Ballot, &[members, b.bool(true)])
}

pub(super) fn activemask(i: &Instruction) -> Result<(), Error> {
    i.ty_among(&[B32])?;
    i.write(0, i.b.warp(Warp::ActiveMask, &[]))
}

pub(super) fn shfl(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let mode = i.require_one_of(&["up", "down", "bfly", "idx"])?;
    let value = b.bits_of(i.read(1, i.ty_among(&[B32])?)?);
    let (step, control) = (b.and(i.read(2, U32)?, 31), i.read(3, U32)?);
    let lane = b.lane();
    let segment_bits = b.and(b.shr_unsigned(control, 8), 31);
    let within_segment = |value| b.or(b.and(lane, segment_bits), b.and(value, b.not(segment_bits)));
    let bound = within_segment(b.and(control, 31));
    let source = match mode {
        "up" => b.sub(lane, step),
        "down" => b.add(lane, step),
        "bfly" => b.xor(lane, step),
        _ => within_segment(step),
    };
    let in_range = match mode {
        "up" => b.ge_signed(source, bound),
        // Spelled out, so that a broadcast is seen to give every lane the same value.
        "bfly" | "idx" if b.as_constant(bound) == Some(31) => b.bool(true),
        _ => b.le_signed(source, bound),
    };
    let result = b.warp(Warp::Shuffle, &[members(i, 4)?, value, b.select(in_range, source, lane)]);
    let (register, predicate) = i.pair(0)?;
    i.set(register, result)?;
    i.set(predicate, in_range)
}

pub(super) fn vote(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let mode = i.require_one_of(&["all", "any", "uni", "ballot"])?;
    i.ty_among(&[if mode == "ballot" { B32 } else { Pred }])?;
    let (predicate, members) = (i.read(1, Pred)?, members(i, 2)?);
    let ballot = |predicate| b.warp(Warp::Ballot, &[members, predicate]);
    let all = || b.eq(ballot(b.not(predicate)), 0);
    let result = match mode {
        "all" => all(),
        "any" => b.ne(ballot(predicate), 0),
        "uni" => b.or(all(), b.eq(ballot(predicate), 0)),
        _ => ballot(predicate),
    };
    i.write(0, result)
}

pub(super) fn match_lanes(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let needs_all = i.require(&[("any", false), ("all", true)])?;
    let ty = i.ty_among(&[B32, B64])?;
    let (value, members) = (i.read(1, ty)?, synced_members(i, 2)?);
    let alike = (0..ty.bits() / 32).fold(b.u32(!0), |alike, word| {
        b.and(alike, b.warp(Warp::Match, &[members, b.unpack(value, ir::Type::I32, word)]))
    });
    if !needs_all {
        return i.write(0, alike);
    }
    let all = b.eq(alike, present(b, members));
    let (register, predicate) = i.pair(0)?;
    i.set(register, b.select(all, alike, 0))?;
    i.set(predicate, all)
}

pub(super) fn redux(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let ty = i.ty_among(&[B32, U32, S32, F32])?;
    let (value, members) = (i.read(1, ty)?, synced_members(i, 2)?);
    if ty == F32 {
        return i.write(0, float_extreme(i, value, members)?);
    }
    let op = i.require(&[
        ("add", Binary::Add),
        ("min", extreme(true, ty.is_signed())),
        ("max", extreme(false, ty.is_signed())),
        ("and", Binary::And),
        ("or", Binary::Or),
        ("xor", Binary::Xor),
    ])?;
    i.write(0, b.warp(Warp::Reduce(op), &[members, value]))
}

/// Reduces integers that sort as the floats do. A NaN becomes the first or the last of them all.
fn float_extreme(i: &Instruction, value: Value, members: Value) -> Result<Value, Error> {
    let b = i.b;
    let smallest = i.require(&[("min", true), ("max", false)])?;
    let bits = b.and(b.bits_of(value), if i.flag("abs") { i32::MAX } else { -1 });
    let reorder = |bits| b.xor(bits, b.and(b.shr_signed(bits, 31), i32::MAX));
    let nan_key = if smallest == i.flag("NaN") { i32::MIN } else { i32::MAX };
    let key = b.select(b.not(b.is_nan(value)), reorder(bits), nan_key);
    let best = b.warp(Warp::Reduce(extreme(smallest, true)), &[members, key]);
    Ok(b.select(b.ne(best, nan_key), reorder(best), i32::MAX))
}

pub(super) fn elect(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let candidates = present(b, synced_members(i, 1)?);
    let leader = b.unary(Unary::CountOnes, b.and(b.not(candidates), b.sub(candidates, 1)));
    let (register, predicate) = i.pair(0)?;
    i.set(register, leader)?;
    i.set(predicate, b.eq(b.lane(), leader))
}
