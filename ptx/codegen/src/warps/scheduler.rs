//! The scheduler of a kernel that is a coroutine. It is code of the kernel, run by every thread.
//!
//! Each lane has a place to resume at, and something that it waits for. In a round, each warp runs its
//! ready lanes, one place at a time, until all have stopped, and performs the warp operations whose
//! partners have gathered. Then the warps meet, and release the lanes that yielded or are at a barrier.

use ptx_ir::{
    Barrier, Block, Builder, Function, Group, Op, Terminator, Type, Value, Variable, Warp,
};

use super::barrier_unit::{Arrival, BarrierUnit};
use crate::compilation::Table;
use crate::legalise::traps::has_faulted;

const READY: u32 = 0;
const EXITED: u32 = 1;
const YIELDED: u32 = 2;
const AT_BARRIER: u32 = 3;
/// The kernel's kinds of warp operation have this number and those after it.
const PARKED: u32 = 4;

pub(super) struct Scheduler {
    ops: Vec<Op>,
    warp_ops: Vec<Warp>,
    /// For barriers that count threads. Without it a warp whose lanes cannot run yields or waits as a whole.
    table: Option<Table>,
    place: Variable,
    wait: Variable,
    /// The arguments of the operation that the lane waits at, and its result.
    mask: Variable,
    value: Variable,
    operand: Variable,
    result: Variable,
    /// The lanes that had not exited when the running ones were resumed.
    alive: Variable,
    resumed: Variable,
    first_resumed: Variable,
}

fn ballot(b: &Builder, predicate: Value) -> Value {
    b.group(Group::Ballot, &[b.u32(u32::MAX), predicate])
}

fn value_of_lane(b: &Builder, variable: Variable, lane: Value) -> Value {
    b.group(Group::Shuffle, &[b.u32(u32::MAX), b.read(variable), lane])
}

fn any_thread(b: &Builder, predicate: Value) -> Value {
    b.barrier(Barrier::Any, b.u32(0), None, Some(predicate))
}

impl Scheduler {
    /// `ops` are those at which the kernel suspends.
    pub(super) fn new(function: &mut Function, ops: Vec<Op>, table: Option<Table>) -> Self {
        let mut warp_ops = Vec::new();
        for &op in &ops {
            match op {
                Op::Warp(op) if !warp_ops.contains(&op) => warp_ops.push(op),
                _ => {}
            }
        }
        let [place, wait, mask, value, operand, result, alive, resumed, first_resumed] =
            [(); 9].map(|()| function.add_variable(Type::I32));
        Self {
            ops,
            warp_ops,
            table,
            place,
            wait,
            mask,
            value,
            operand,
            result,
            alive,
            resumed,
            first_resumed,
        }
    }

    pub(super) fn alive(&self, b: &Builder) -> Value {
        b.read(self.alive)
    }

    pub(super) fn result(&self, b: &Builder) -> Value {
        b.read(self.result)
    }

    /// The `I32` that the first of the resumed lanes has.
    pub(super) fn broadcast(&self, b: &Builder, word: Value) -> Value {
        b.group(Group::Shuffle, &[b.read(self.resumed), word, b.read(self.first_resumed)])
    }

    /// Makes the active lanes wait at an operation, and resume at the place with this number.
    pub(super) fn post(&self, b: &Builder, op: Op, args: &[Value], place: u32) {
        let word = |it| if b.ty(it) == Type::Bool { b.bool_to_int(it, Type::I32) } else { it };
        b.write(self.place, place);
        match op {
            Op::Barrier(barrier) => {
                b.write(self.wait, AT_BARRIER);
                b.write(self.operand, BarrierUnit::request(b, barrier, args[0], args[1]));
                b.write(self.value, word(args[2]));
            }
            Op::Warp(op) => {
                let kind = self.warp_ops.iter().take_while(|&&it| it != op).count() as u32;
                b.write(self.wait, PARKED + kind);
                b.write(self.mask, u32::MAX);
                for (variable, &arg) in [self.mask, self.value, self.operand].into_iter().zip(args)
                {
                    b.write(variable, word(arg));
                }
            }
            _ => b.write(self.wait, YIELDED),
        }
    }

    pub(super) fn post_exit(&self, b: &Builder) {
        b.write(self.wait, EXITED);
    }

    fn is(&self, b: &Builder, wait: u32) -> Value {
        b.eq(b.read(self.wait), wait)
    }

    fn release(&self, b: &Builder, is_released: Value) {
        b.write(self.wait, b.select(is_released, b.u32(READY), b.read(self.wait)));
    }

    /// Builds the whole scheduler. `dispatch` sends the chosen lanes to the place whose number is in the
    /// variable, and they come back through `stopped`.
    pub(super) fn run(&self, b: &Builder, stopped: Block, dispatch: impl FnOnce(Variable)) {
        let unit = self.table.map(|table| BarrierUnit::start(b, table));
        b.repeat_while(|| {
            b.repeat_while(|| {
                let is_ready = self.is(b, READY);
                let ready = ballot(b, is_ready);
                let resume = || {
                    self.resume(b, ready, stopped, dispatch);
                    b.bool(true)
                };
                b.choose(b.ne(ready, 0), Type::Bool, resume, || self.perform_warp_ops(b))
            });
            match &unit {
                Some(unit) => self.meet_with_counts(b, unit),
                None => self.meet(b),
            }
        });
        b.terminate(Terminator::Exit);
    }

    fn resume(&self, b: &Builder, ready: Value, stopped: Block, dispatch: impl FnOnce(Variable)) {
        let first = b.trailing_zeros(ready);
        let place = value_of_lane(b, self.place, first);
        let is_chosen = b.and(self.is(b, READY), b.eq(b.read(self.place), place));
        b.write(self.first_resumed, first);
        b.write(self.resumed, ballot(b, is_chosen));
        b.write(self.alive, ballot(b, b.not(self.is(b, EXITED))));
        let chosen = b.new_block();
        b.branch(is_chosen, chosen, stopped);
        b.switch_to(chosen);
        dispatch(b.variable_with(place));
        b.switch_to(stopped);
    }

    /// Returns whether any lane became ready.
    fn perform_warp_ops(&self, b: &Builder) -> Value {
        if self.warp_ops.is_empty() {
            return b.bool(false);
        }
        let alive = ballot(b, b.not(self.is(b, EXITED)));
        let unseen = b.variable_with(ballot(b, b.ge_unsigned(b.read(self.wait), PARKED)));
        let has_released = b.variable_with(b.bool(false));
        b.if_then(b.ne(b.read(unseen), 0), || {
            b.repeat_while(|| {
                let first = b.trailing_zeros(b.read(unseen));
                let [wait, mask] = [self.wait, self.mask].map(|it| value_of_lane(b, it, first));
                let is_partner =
                    b.and(b.eq(b.read(self.wait), wait), b.eq(b.read(self.mask), mask));
                let partners = ballot(b, is_partner);
                b.if_then(b.eq(b.and(b.and(mask, alive), b.not(partners)), 0), || {
                    b.write(has_released, b.bool(true));
                    b.if_then(is_partner, || self.perform(b, wait, mask, partners));
                });
                b.write(unseen, b.and(b.read(unseen), b.not(partners)));
                b.ne(b.read(unseen), 0)
            })
        });
        b.read(has_released)
    }

    /// Lanes of the mask that have exited are still running the scheduler, and must not be waited for.
    fn perform(&self, b: &Builder, wait: Value, mask: Value, partners: Value) {
        let (mask, value) = (b.and(mask, partners), b.read(self.value));
        for (number, &op) in (PARKED..).zip(&self.warp_ops) {
            b.if_then(b.eq(wait, number), || {
                let result = match op {
                    Warp::Shuffle => b.warp(op, &[mask, value, b.read(self.operand)]),
                    Warp::Ballot => b.warp(op, &[mask, b.ne(value, 0)]),
                    Warp::Match | Warp::Reduce(_) => b.warp(op, &[mask, value]),
                    _ => b.warp(Warp::Sync, &[mask]),
                };
                if b.ty(result) != Type::Void {
                    b.write(self.result, result);
                }
            });
        }
        b.write(self.wait, READY);
    }

    /// The thread that a spin loop waits for may have trapped.
    fn wake_yielded(&self, b: &Builder) {
        if self.ops.contains(&Op::Yield) {
            let next = b.select(has_faulted(b), b.u32(EXITED), READY);
            b.write(self.wait, b.select(self.is(b, YIELDED), next, b.read(self.wait)));
        }
    }

    /// A barrier for the whole block is complete once no lane can run. Returns whether any then can.
    fn meet(&self, b: &Builder) -> Value {
        let any = |wait| b.ne(ballot(b, self.is(b, wait)), 0);
        let has = |barrier| self.ops.contains(&Op::Barrier(barrier));
        let has_votes = has(Barrier::Any) || has(Barrier::Count);
        let complete_barrier = || {
            if !has_votes && !has(Barrier::Sync) {
                return b.bool(false);
            }
            let (is_there, is_any_there) = (self.is(b, AT_BARRIER), any(AT_BARRIER));
            b.if_then(is_any_there, || match has_votes {
                true => {
                    let vote = b.and(is_there, b.ne(b.read(self.value), 0));
                    b.write(self.result, b.barrier(Barrier::Count, b.u32(0), None, Some(vote)));
                }
                false => _ = b.barrier(Barrier::Sync, b.u32(0), None, None),
            });
            self.release(b, is_there);
            is_any_there
        };
        if !self.ops.contains(&Op::Yield) {
            return complete_barrier();
        }
        let go_on = || {
            b.emit(Op::Yield, Type::Void, &[]);
            self.release(b, self.is(b, YIELDED));
            b.bool(true)
        };
        b.choose(any(YIELDED), Type::Bool, go_on, complete_barrier)
    }

    fn meet_with_counts(&self, b: &Builder, unit: &BarrierUnit) -> Value {
        unit.settle(b);
        b.barrier(Barrier::Sync, b.u32(0), None, None);
        let (is_there, is_alive) = (self.is(b, AT_BARRIER), b.not(self.is(b, EXITED)));
        let arrival = Arrival {
            request: b.read(self.operand),
            present: ballot(b, is_there),
            alive: ballot(b, is_alive),
            votes: ballot(b, b.and(is_there, b.ne(b.read(self.value), 0))),
        };
        let (is_released, votes) = unit.attend(b, &arrival);
        let is_released = b.and(is_there, is_released);
        b.write(self.result, b.select(is_released, votes, b.read(self.result)));
        self.release(b, is_released);
        self.wake_yielded(b);
        any_thread(b, is_alive)
    }
}
