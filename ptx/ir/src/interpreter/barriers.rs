//! The barriers of one block.

use super::collectives::{args_of, op_of};
use super::races::{Clock, Races};
use super::thread::Warp;
use super::{Stop, lanes_in};
use crate::{Barrier, Group, Op, WARP_SIZE};

/// As on NVIDIA's hardware, a barrier counts whole warps.
#[derive(Default)]
struct Counter {
    arrivals: u32,
    /// 0 stands for all warps that have not exited.
    needed: u32,
    waiters: Vec<usize>,
    votes: u64,
    clock: Clock,
}

#[derive(Default)]
pub(super) struct Barriers {
    counters: [Counter; 16],
}

impl Barriers {
    /// Counts the warps that have arrived, and lets go those whose barrier is complete.
    pub(super) fn settle(
        &mut self,
        warps: &mut [Warp],
        races: &mut Option<Races>,
    ) -> Result<(), Stop> {
        settle_work_group(warps, races)?;
        for index in 0..warps.len() {
            self.arrive(&mut warps[index], index, races);
            let running = warps.iter().filter(|warp| warp.alive != 0).count();
            for counter in &mut self.counters {
                let is_full = counter.needed != 0 && counter.arrivals >= counter.needed;
                if is_full || !counter.waiters.is_empty() && counter.waiters.len() >= running {
                    release(std::mem::take(counter), warps, races);
                }
            }
        }
        Ok(())
    }

    fn arrive(&mut self, warp: &mut Warp, index: usize, races: &mut Option<Races>) {
        if warp.is_counted || warp.alive == 0 || warp.waiting != warp.alive {
            return;
        }
        let threads = || lanes_in(warp.alive).map(|lane| &warp.threads[lane]);
        let request = |thread| match op_of(thread) {
            Some(Op::Barrier(barrier)) => Some((barrier, args_of(thread)[0], args_of(thread)[1])),
            _ => None,
        };
        let Some(first @ (barrier, number, count)) = threads().next().and_then(request) else {
            return;
        };
        if !threads().all(|thread| request(thread) == Some(first)) {
            return;
        }
        let counter = &mut self.counters[number as usize % 16];
        counter.arrivals += 1;
        counter.needed = (count as u32).div_ceil(WARP_SIZE);
        counter.votes += threads().map(|thread| args_of(thread)[2]).sum::<u64>();
        if let Some(races) = races {
            races.release(warp.number, &mut counter.clock);
        }
        if barrier == Barrier::Arrive {
            go_on(warp, 0);
        } else {
            warp.is_counted = true;
            counter.waiters.push(index);
        }
    }
}

fn release(counter: Counter, warps: &mut [Warp], races: &mut Option<Races>) {
    for index in counter.waiters {
        go_on(&mut warps[index], counter.votes);
        if let Some(races) = races {
            races.acquire(warps[index].number, &counter.clock);
        }
    }
}

fn go_on(warp: &mut Warp, votes: u64) {
    for lane in lanes_in(warp.waiting) {
        let thread = &mut warp.threads[lane];
        let is_any =
            matches!(op_of(thread), Some(Op::Barrier(Barrier::Any) | Op::Group(Group::Any)));
        thread.frame.complete(&[if is_any { votes.min(1) } else { votes }]);
    }
    warp.waiting = 0;
    warp.is_counted = false;
}

/// A sub-group that has ended keeps the barrier shut.
pub(super) fn settle_sub_groups(warps: &mut [Warp]) {
    if warps.iter().all(|warp| warp.waiting != 0) {
        warps.iter_mut().for_each(|warp| go_on(warp, 0));
    }
}

/// OpenCL wants every work-item at the same instruction.
fn settle_work_group(warps: &mut [Warp], races: &mut Option<Races>) -> Result<(), Stop> {
    if warps.iter().any(|warp| warp.waiting != warp.alive) {
        return Ok(());
    }
    let waiting =
        || warps.iter().flat_map(|warp| lanes_in(warp.waiting).map(|lane| &warp.threads[lane]));
    let Some((first, instruction)) = waiting().next().and_then(|it| it.frame.current()) else {
        return Ok(());
    };
    if !matches!(instruction.op, Op::Group(_)) {
        return Ok(());
    }
    let here = waiting().filter(|it| it.frame.current().is_some_and(|(value, _)| value == first));
    if here.count() != warps.iter().map(|warp| warp.threads.len()).sum() {
        return Err(Stop::Undefined(format!(
            "only a part of a work-group reaches a `{}`",
            instruction.op
        )));
    }
    let votes = waiting().flat_map(args_of).sum();
    let mut counter = Counter { waiters: (0..warps.len()).collect(), votes, ..Counter::default() };
    if let Some(races) = races {
        warps.iter().for_each(|warp| races.release(warp.number, &mut counter.clock));
    }
    release(counter, warps, races);
    Ok(())
}
