//! Barriers as work-group barriers, and warp operations as sub-group operations.

use ptx_ir::{Barrier, Binary, Builder, Function, Group, Op, Type, Unary, Value, Warp};

use crate::edit::rewrite;

/// A thread that is alone in its block has nobody to wait for.
pub(crate) fn lower_alone(function: &mut Function) {
    rewrite(function, |b, site| match site.op {
        Op::Barrier(Barrier::Count) => Some(b.bool_to_int(site.args[2], Type::I32)),
        Op::Barrier(_) => Some(site.args[2]),
        Op::Warp(Warp::Shuffle | Warp::Reduce(_)) => Some(site.args[1]),
        Op::Warp(Warp::Ballot) => Some(b.bool_to_int(site.args[1], Type::I32)),
        Op::Warp(_) => Some(b.u32(1)),
        _ => None,
    });
}

pub(crate) fn lower_barriers(function: &mut Function) {
    rewrite(function, |b, site| {
        let Op::Barrier(barrier) = site.op else { return None };
        let passed = b.group(Group::Barrier, &[]);
        Some(match barrier {
            Barrier::Sync | Barrier::Arrive => passed,
            Barrier::Count => b.group(Group::Sum, &[b.bool_to_int(site.args[2], Type::I32)]),
            Barrier::Any => b.group(Group::Any, &[site.args[2]]),
        })
    });
}

#[derive(Clone, Copy)]
pub(crate) struct Lanes {
    /// Every lane of every warp exists, and is still running at each operation that names it.
    pub(crate) all_there: bool,
    /// The whole block runs each operation at once, so that no lane needs to be waited for.
    pub(crate) in_step: bool,
}

pub(crate) fn lower_warp_ops(function: &mut Function, lanes: Lanes) {
    rewrite(function, |b, site| match site.op {
        Op::Warp(op) => Some(warp_op(b, op, &site.args, lanes)),
        _ => None,
    });
}

fn warp_op(b: &Builder, op: Warp, args: &[Value], lanes: Lanes) -> Value {
    let awaited = match args.first() {
        _ if lanes.in_step => b.u32(u32::MAX),
        Some(&mask) => mask,
        None => b.group(Group::ActiveLanes, &[]),
    };
    let ballot = |predicate| b.group(Group::Ballot, &[awaited, predicate]);
    let is_whole = || lanes.all_there && b.as_constant(args[0]) == Some(u32::MAX.into());
    let present = || if is_whole() { args[0] } else { b.and(ballot(b.bool(true)), args[0]) };
    match op {
        Warp::Sync | Warp::Converge => b.group(Group::SubgroupBarrier, &[awaited]),
        Warp::ActiveMask if lanes.in_step => ballot(b.bool(true)),
        Warp::ActiveMask => awaited,
        Warp::Shuffle => b.group(Group::Shuffle, &[awaited, args[1], args[2]]),
        Warp::Ballot => b.and(ballot(args[1]), args[0]),
        // One bit at a time, so that no lane reads another that is not there.
        Warp::Match => (0..32).fold(present(), |equal, bit| {
            let mine = b.test_bit(args[1], bit);
            let set = ballot(mine);
            b.and(equal, b.select(mine, set, b.not(set)))
        }),
        Warp::Reduce(op) if is_whole() => {
            [16, 8, 4, 2, 1].into_iter().fold(args[1], |value, distance| {
                let partner = b.xor(b.lane(), distance);
                b.binary(op, value, b.group(Group::Shuffle, &[awaited, value, partner]))
            })
        }
        Warp::Reduce(op) => reduce(b, op, awaited, present(), args[1]),
    }
}

/// Links each present lane to the next lower one and doubles the links, until the highest lane
/// holds the result.
fn reduce(b: &Builder, op: Binary, mask: Value, present: Value, mut value: Value) -> Value {
    let highest = |lanes| b.sub(b.u32(31), b.unary(Unary::LeadingZeros, lanes));
    let shuffle = |value, lane| b.group(Group::Shuffle, &[mask, value, lane]);
    let mut link = highest(b.and(present, b.sub(b.shl(b.u32(1), b.lane()), 1)));
    for _ in 0..5 {
        let linked = b.ge_signed(link, 0);
        let source = b.select(linked, link, b.lane());
        value = b.select(linked, b.binary(op, value, shuffle(value, source)), value);
        link = shuffle(link, source);
    }
    shuffle(value, highest(present))
}
