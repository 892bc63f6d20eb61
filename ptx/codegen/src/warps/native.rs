//! Barriers and warp operations as the collective operations of the lanes that are active.

use ptx_ir::analysis::Cfg;
use ptx_ir::{
    Barrier, Binary, Block, BlockShape, Builder, Function, Group, Op, Type, Unary, Value, Warp,
};

use crate::edit::rewrite;

/// A thread that is alone in its block has nobody to wait for.
pub(crate) fn lower_alone(function: &mut Function) {
    rewrite(function, |b, site| match site.op {
        Op::Barrier(Barrier::Count) => Some(b.bool_to_int(site.args[2], Type::I32)),
        Op::Barrier(_) => Some(site.args[2]),
        Op::Warp(Warp::Shuffle | Warp::Reduce(_)) | Op::Group(Group::Shuffle) => Some(site.args[1]),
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

/// With `is_native` the operations that wait for lanes stay.
pub(crate) fn lower_warp_ops(function: &mut Function, shape: BlockShape, is_native: bool) {
    let all_there = shape.has_full_warps() && !may_exit_before_warp_op(function);
    rewrite(function, |b, site| match site.op {
        Op::Warp(op) if is_native && !matches!(op, Warp::ActiveMask | Warp::Align { .. }) => None,
        Op::Warp(op) => Some(warp_op(b, op, &site.args, all_there)),
        _ => None,
    });
}

fn may_exit_before_warp_op(function: &Function) -> bool {
    let cfg = Cfg::of(function);
    let is_warp_op = |&value: &Value| matches!(function[value].op, Op::Warp(_));
    let ahead = cfg.reaching(|block| function[block].body.iter().any(is_warp_op));
    cfg.reverse_postorder().iter().any(|&block| {
        let stays = |next: &Block| ahead[next.index()];
        cfg.successors(block).iter().any(stays) && !cfg.successors(block).iter().all(stays)
    })
}

/// With `all_there`, every lane of every warp exists, and is still running at each operation.
fn warp_op(b: &Builder, op: Warp, args: &[Value], all_there: bool) -> Value {
    let awaited = args.first().copied().unwrap_or_else(|| b.u32(u32::MAX));
    let ballot = |predicate| b.group(Group::Ballot, &[awaited, predicate]);
    let is_whole = || all_there && b.as_constant(awaited) == Some(u32::MAX.into());
    let present = || if is_whole() { awaited } else { b.and(ballot(b.bool(true)), awaited) };
    match op {
        Warp::Sync | Warp::Align { orders_memory: true } => {
            b.group(Group::SubgroupBarrier, &[awaited])
        }
        Warp::Align { .. } => awaited,
        Warp::ActiveMask => b.group(Group::ActiveLanes, &[]),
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
