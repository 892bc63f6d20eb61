//! The operations that the lanes of a warp or sub-group do together.

use smallvec::SmallVec;

use super::memory::Memory;
use super::thread::Thread;
use super::{JUNK, Stop, lanes_in, matrices, sub_groups};
use crate::{Group, Op, Type, Warp, evaluate};

pub(super) fn op_of(thread: &Thread) -> Option<Op> {
    Some(thread.frame.current()?.1.op)
}

pub(super) fn args_of(thread: &Thread) -> SmallVec<[u64; 4]> {
    thread.frame.current().map(|(_, it)| thread.frame.get_all(&it.args)).unwrap_or_default()
}

/// The operation at which a lane waits for other lanes, and the mask of those.
fn awaited(thread: &Thread) -> Option<(Op, u32)> {
    match op_of(thread)? {
        op @ Op::Warp(_) => Some((op, args_of(thread)[0] as u32)),
        op @ Op::Matrix(_) => Some((op, u32::MAX)),
        _ => None,
    }
}

/// Does each operation whose lanes have all arrived or exited. Returns the lanes that may go on.
pub(super) fn resolve(
    threads: &mut [Thread],
    waiting: u32,
    alive: u32,
    memory: &mut Memory,
) -> Result<u32, Stop> {
    let mut waits = [None; 32];
    lanes_in(waiting).for_each(|lane| waits[lane] = awaited(&threads[lane]));
    let mut released = 0;
    for lane in lanes_in(waiting) {
        let Some((op, mask)) = waits[lane] else { continue };
        let partners = mask & alive | 1 << lane;
        if lanes_in(partners).all(|partner| waits[partner] == Some((op, mask))) {
            perform(op, threads, partners, memory)?;
            lanes_in(partners).for_each(|partner| waits[partner] = None);
            released |= partners;
        }
    }
    Ok(released)
}

/// Does an operation for these lanes, which are all at one of its kind.
pub(super) fn perform(
    op: Op,
    threads: &mut [Thread],
    lanes: u32,
    memory: &mut Memory,
) -> Result<(), Stop> {
    let needs_all = matches!(
        op,
        Op::Matrix(_) | Op::Group(Group::Reduce(_) | Group::Rearrange(_) | Group::Systolic { .. })
    );
    match op {
        _ if needs_all && lanes != u32::MAX => {
            return Err(Stop::Undefined(format!("`{op}` by a part of a warp")));
        }
        Op::Matrix(op) => return matrices::perform(op, threads, memory),
        Op::Group(op) if needs_all => {
            sub_groups::perform(op, threads);
            return Ok(());
        }
        _ => {}
    }
    let mut args: [SmallVec<[u64; 4]>; 32] = Default::default();
    lanes_in(lanes).for_each(|lane| args[lane] = args_of(&threads[lane]));
    let lanes_where = |test: &dyn Fn(u64) -> bool| -> u64 {
        lanes_in(lanes).filter(|&lane| test(args[lane][1])).map(|lane| 1 << lane).sum()
    };
    for lane in lanes_in(lanes) {
        let result = match op {
            Op::Warp(Warp::Shuffle) | Op::Group(Group::Shuffle) => {
                let source = args.get(args[lane][2] as usize).and_then(|source| source.get(1));
                source.copied().unwrap_or(JUNK)
            }
            Op::Warp(Warp::Ballot) | Op::Group(Group::Ballot) => lanes_where(&|vote| vote != 0),
            Op::Warp(Warp::Match) => lanes_where(&|value| value == args[lane][1]),
            Op::Warp(Warp::Reduce(op)) => {
                let combine = |x, y| evaluate(Op::Binary(op), Type::I32, &[x, y]).unwrap_or(JUNK);
                lanes_in(lanes).map(|lane| args[lane][1]).reduce(combine).unwrap_or(JUNK)
            }
            _ => lanes.into(),
        };
        threads[lane].frame.complete(&[result & Type::I32.mask()]);
    }
    Ok(())
}
