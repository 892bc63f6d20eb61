//! Makes each warp a coroutine, so that all of them wait at one barrier instruction. A warp that yields goes
//! on in the next round, and the program's barrier is passed once none has yielded.
//!
//! ```text
//! if x: a; barrier; b      repeat:
//!                            switch place:
//!                              0: if x: a; save what is live; place = 1
//!                              1: restore; b; place = done
//!                            barrier
//!                          while some warp is alive
//! ```
//!
//! In a block that is too large for a work-group, each work-item runs two threads in each round, and swaps
//! what they have saved.

use ptx_ir::{
    Barrier, Block, Builder, Function, Group, Op, RuntimeCall, Space, Terminator, Thread, Type,
    Value, Variable, WorkItem,
};

use super::meeting::{Meeting, News, outcome};
use super::{has_barriers, has_votes, has_yields};
use crate::compilation::Compilation;
use crate::edit::{build, rewrite};
use crate::legalise::thread_ids::{derive_ids, is_subgroup_op};
use crate::legalise::traps::has_faulted;
use crate::opt::loops::canonicalise;
use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;
use crate::warps::routes::Routes;
use crate::warps::spill::{self, Point};
use crate::warps::words::broadcast_first;

const DONE: u32 = u32::MAX;

pub(crate) fn loop_over_warps(compilation: &mut Compilation) {
    let (items, shape) = (compilation.folded_items(), compilation.variant.shape());
    if items.is_some() {
        derive_ids(&mut compilation.function, shape);
    }
    canonicalise(&mut compilation.function);
    let (has_votes, has_yields) = (has_votes(compilation), has_yields(compilation));
    let meeting =
        (has_yields || has_barriers(compilation)).then(|| Meeting::new(compilation, has_votes));
    let function = &mut compilation.function;
    let mut points =
        spill::isolate_points(function, |_, op| matches!(op, Op::Barrier(_) | Op::Yield));
    points.sort_by_key(|point| function[point.op].op != Op::Yield);
    spill::rematerialise(function, &points, |_| false);
    let [place, half, votes] = [(); 3].map(|()| function.add_variable(Type::I32));
    let mut state = State {
        yields: points.iter().filter(|it| function[it.op].op == Op::Yield).count() as u32,
        is_sub_group: function.contains(is_subgroup_op),
        vote: function.add_variable(Type::Bool),
        slots: Vec::new(),
        halves: items.zip(shape.threads()),
        meeting,
        has_votes,
        place,
        half,
        votes,
    };
    let carried = state.carry_values(function, &points);
    state.wrap(function, &points, carried);
    // Without a barrier the first thread ends before the second starts.
    let stride =
        if points.is_empty() { 0 } else { compilation.interface.local_bytes.next_multiple_of(32) };
    if let Some(items) = items {
        separate_threads(function, half, items, stride);
        compilation.interface.local_bytes = compilation.interface.local_bytes.max(2 * stride);
        compilation.interface.folded_row = Some(items);
    }
    mem2reg(function);
}

/// Gives the second thread of a work-item its own number and local memory.
fn separate_threads(function: &mut Function, half: Variable, items: u32, stride: u32) {
    rewrite(function, |b, site| {
        let start = || b.mul(b.read(half), stride);
        let (index, moved) = match site.op {
            Op::Thread(Thread::Linear) => {
                let item = b.emit(Op::WorkItem(WorkItem::LocalId, 0), Type::I64, &[]);
                return Some(b.add(b.mul(b.read(half), items), b.resize_unsigned(item, Type::I32)));
            }
            Op::RuntimeCall(RuntimeCall::Print) => (4, b.resize_unsigned(start(), Type::I64)),
            op if op.access()?.space == Space::Local => (0, b.add(site.args[0], start())),
            _ => return None,
        };
        b.function_mut()[site.value].args[index] = moved;
        None
    });
}

struct State {
    /// A kernel that never waits has none.
    meeting: Option<Meeting>,
    /// The places up to this one are yields.
    yields: u32,
    has_votes: bool,
    /// A warp is sure to be one sub-group.
    is_sub_group: bool,
    /// If a work-item runs two threads: how many of each a block has.
    halves: Option<(u32, u32)>,
    half: Variable,
    place: Variable,
    vote: Variable,
    slots: Vec<Variable>,
    /// The sum at the barrier that has been passed.
    votes: Variable,
}

impl State {
    /// Returns the variables that hold the values between points.
    fn carry_values(&mut self, function: &mut Function, points: &[Point]) -> Vec<Variable> {
        let live = spill::live_across(function, points);
        let (carried, slots) =
            spill::save_in_registers(function, points, &live, |b, number, value, loaded| {
                if value == points[number].op {
                    outcome(b, b.ty(value), b.read(self.votes))
                } else {
                    loaded
                }
            });
        self.slots = slots;
        rewrite(function, |b, site| match site.op {
            Op::Barrier(Barrier::Any | Barrier::Count) => {
                b.write(self.vote, site.args[2]);
                Some(b.constant(b.ty(site.value), 0))
            }
            Op::Barrier(_) | Op::Yield => Some(b.u32(0)),
            _ => None,
        });
        carried
    }

    fn wrap(&self, function: &mut Function, points: &[Point], mut carried: Vec<Variable>) {
        let routes = Routes::new(function, points);
        let first_phi = function.variables.len();
        reg2mem(function);
        carried.extend((first_phi..function.variables.len()).map(Variable::from_index));
        let (start, stopped) = (function.add_block(), function.add_block());
        function[start] = std::mem::take(&mut function[Block::ENTRY]);
        let places: Vec<(Block, u32)> = points
            .iter()
            .map(|it| it.leave)
            .zip(1..)
            .chain(function.exits().into_iter().map(|it| (it, DONE)))
            .collect();
        build(function, |b| {
            for (block, place) in places {
                b.switch_to(block);
                b.write(self.place, place);
                b.jump(stopped);
            }
            b.switch_to(Block::ENTRY);
            self.run_rounds(b, |last_open| {
                let resumed = b.new_block();
                b.branch(b.le_unsigned(b.read(self.place), last_open), resumed, stopped);
                b.switch_to(resumed);
                b.write(self.vote, b.bool(false));
                let place = b.read(self.place);
                let place = if self.is_sub_group { broadcast_first(b, place) } else { place };
                routes.enter(b, b.variable_with(place), start, points, &carried);
                b.switch_to(stopped);
            });
        });
    }

    /// `resume` runs the thread, unless its place comes after the one that it is given.
    fn run_rounds(&self, b: &Builder, resume: impl FnOnce(Value)) {
        let own: Vec<Variable> =
            [self.place, self.vote].iter().chain(&self.slots).copied().collect();
        let others: Vec<Variable> = own.iter().map(|&it| b.variable_with(b.read(it))).collect();
        if let Some((items, threads)) = self.halves {
            let exists = b.lt_unsigned(b.thread(Thread::Linear), threads - items);
            b.write(others[0], b.select(exists, b.u32(0), DONE));
        }
        let last_open = b.variable_with(b.u32(DONE - 1));
        b.repeat_while(|| {
            self.meeting.iter().for_each(|it| it.start_round(b));
            b.repeat_while(|| {
                resume(b.read(last_open));
                self.meeting.iter().for_each(|it| self.report(b, it));
                if self.halves.is_none() {
                    return b.bool(false);
                }
                for (&own, &other) in own.iter().zip(&others) {
                    let [first, second] = [own, other].map(|it| b.read(it));
                    b.write(own, second);
                    b.write(other, first);
                }
                b.write(self.half, b.xor(b.read(self.half), 1));
                b.ne(b.read(self.half), 0)
            });
            let Some(meeting) = &self.meeting else { return b.bool(false) };
            b.group(Group::Barrier, &[]);
            if self.has_votes {
                b.write(self.votes, meeting.count_votes(b));
            }
            if self.yields > 0 {
                b.write(
                    last_open,
                    b.select(meeting.has_heard(b, News::Yielded), b.u32(self.yields), DONE - 1),
                );
            }
            meeting.has_heard(b, News::Alive)
        });
        b.terminate(Terminator::Exit);
    }

    fn report(&self, b: &Builder, meeting: &Meeting) {
        if self.yields > 0 {
            b.if_then(b.le_unsigned(b.read(self.place), self.yields), || {
                // The thread that a spin loop waits for may have trapped.
                b.if_else(
                    has_faulted(b),
                    || b.write(self.place, DONE),
                    || meeting.tell(b, News::Yielded),
                );
            });
        }
        b.if_then(b.ne(b.read(self.place), DONE), || meeting.tell(b, News::Alive));
        if self.has_votes {
            let exists = self.halves.map_or(b.bool(true), |(_, threads)| {
                b.lt_unsigned(b.and(b.thread(Thread::Linear), !31), threads)
            });
            b.if_then(exists, || meeting.vote(b, b.read(self.vote)));
        }
    }
}
