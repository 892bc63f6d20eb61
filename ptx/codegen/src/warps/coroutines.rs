//! The scheduled form, which needs nothing of a device but barriers that all threads reach.
//!
//! The kernel is cut at each point where a thread can wait. In each round, the threads that are
//! ready run to their next such point and post what they wait for. After a barrier each reads the
//! posts of its warp, to see whether its partners have all arrived or exited.

use ptx_ir::analysis::{Cfg, Loops};
use ptx_ir::{
    Barrier, Binary, Block, Builder, Function, Group, Op, Terminator, Type, Value, Variable, Warp,
};

use super::barrier_unit::BarrierUnit;
use super::wait_table::{Post, Wait, WaitTable};
use crate::edit::{build, rewrite};
use crate::interface::Interface;
use crate::legalise::frames::spill;
use crate::legalise::traps::has_faulted;
use crate::opt::mem2reg::{live_at, mem2reg};
use crate::opt::reg2mem::{carry_in_variables, reg2mem};
use crate::opt::simplify_cfg::drop_unreachable;

/// A value that outlives a round needs a phi with an entry for every wait. With more entries than
/// this in all, such values go to memory, or translating and building take quadratic time.
const MAX_PHI_ENTRIES: usize = 4096;

/// What a thread carries from round to round, beside the kernel's own values.
struct State {
    /// The number of the place where it goes on.
    resume_at: Variable,
    ready: Variable,
    wait: Variable,
    mask: Variable,
    value: Variable,
    /// The lane that a shuffle reads.
    source: Variable,
    /// What the operation that it waited for gives.
    result: Variable,
}

pub(crate) fn transform(function: &mut Function, table: WaitTable, interface: &mut Interface) {
    drop_unreachable(function);
    reg2mem(function);
    let positions = Loops::of(&Cfg::of(function));
    let mut reductions = Vec::new();
    for value in function.body_values() {
        match function[value].op {
            Op::Warp(Warp::Reduce(op)) if !reductions.contains(&op) => reductions.push(op),
            _ => {}
        }
    }
    let has_barriers = function.contains(|op| matches!(op, Op::Barrier(_)));
    // Lanes that only keep in step take their turns in this order.
    let mut turns = vec![0; function.instructions.len()];
    let in_order = positions.order().iter().flat_map(|&block| &function[block].body);
    (0..).zip(in_order).for_each(|(turn, value)| turns[value.index()] = turn);

    let start = function.add_block();
    function[start] = std::mem::take(&mut function[Block::ENTRY]);
    let [resume_at, wait, mask, value, source, result] =
        [(); 6].map(|()| function.add_variable(Type::I32));
    let state = State {
        resume_at,
        ready: function.add_variable(Type::Bool),
        wait,
        mask,
        value,
        source,
        result,
    };
    let round_end = function.add_block();
    let mut resumptions = vec![start];
    rewrite(function, |b, site| {
        let wait = match site.op {
            Op::Warp(Warp::ActiveMask | Warp::Converge) => Wait::Turn(turns[site.value.index()]),
            Op::Warp(Warp::Reduce(op)) => {
                Wait::Reduce(reductions.iter().position(|&known| known == op)? as u32)
            }
            Op::Warp(op) => Wait::Partners(op),
            Op::Barrier(_) => Wait::Barrier,
            Op::Yield => Wait::Nothing,
            _ => return None,
        };
        state.describe_wait(b, wait, site.op, &site.args);
        b.write(state.resume_at, resumptions.len() as u32);
        b.jump(round_end);
        b.switch_to(b.new_block());
        resumptions.push(b.current_block());
        if site.op == Op::Yield {
            // The thread that it waits for may have trapped.
            b.if_then(has_faulted(b), || b.terminate(Terminator::Exit));
        }
        let result = b.read(state.result);
        Some(if site.op == Op::Barrier(Barrier::Any) { b.ne(result, 0) } else { result })
    });

    let blocks = function.block_ids();
    build(function, |b| {
        for block in blocks {
            if b.function()[block].terminator == Terminator::Exit {
                b.switch_to(block);
                b.write(state.wait, Wait::Exited.code());
                b.write(state.mask, 0);
                b.jump(round_end);
            }
        }
        b.switch_to(Block::ENTRY);
        run_rounds(b, &state, table, &resumptions, round_end, &reductions, has_barriers);
    });
    let own = resume_at.index()..function.variables.len();
    carry_in_variables(function);
    let mut lasting = live_at(function, round_end);
    // Intel's CPU optimiser makes the rounds endless if their own state is in memory.
    lasting.retain(|variable| interface.unoptimised || !own.contains(&variable.index()));
    if lasting.len() * resumptions.len() > MAX_PHI_ENTRIES {
        spill(function, &lasting, &mut interface.local_bytes);
    }
    mem2reg(function);
}

impl State {
    fn describe_wait(&self, b: &Builder, wait: Wait, op: Op, args: &[Value]) {
        b.write(self.wait, wait.code());
        let (mask, value) = match (op, args) {
            (Op::Barrier(barrier), &[number, threads, predicate]) => {
                b.write(self.source, BarrierUnit::request(b, barrier, number, threads));
                (b.u32(u32::MAX), predicate)
            }
            (_, &[mask, value, source]) => {
                b.write(self.source, source);
                (mask, value)
            }
            (_, &[mask, value]) => (mask, value),
            (_, &[mask]) => (mask, b.u32(0)),
            _ => (b.u32(0), b.u32(0)),
        };
        b.write(self.mask, mask);
        b.write(
            self.value,
            if b.ty(value) == Type::Bool { b.bool_to_int(value, Type::I32) } else { value },
        );
    }
}

fn run_rounds(
    b: &Builder,
    state: &State,
    table: WaitTable,
    resumptions: &[Block],
    round_end: Block,
    reductions: &[Binary],
    has_barriers: bool,
) {
    let barrier_unit = has_barriers.then(|| BarrierUnit::start(b, table));
    b.write(state.ready, b.bool(true));
    b.repeat_while(|| {
        let dispatch = b.new_block();
        b.branch(b.read(state.ready), dispatch, round_end);
        b.switch_to(dispatch);
        let cases = (1..).zip(resumptions[1..].iter().copied()).collect();
        b.terminate(Terminator::Switch {
            selector: b.read(state.resume_at),
            cases,
            default: resumptions[0],
        });

        b.switch_to(round_end);
        let mine =
            Post { wait: b.read(state.wait), mask: b.read(state.mask), value: b.read(state.value) };
        table.post(b, mine);
        barrier_unit.iter().for_each(|barrier_unit| barrier_unit.settle(b));
        b.group(Group::Barrier, &[]);

        let outcome = table.survey(b, mine, b.read(state.source), reductions);
        b.write(state.ready, outcome.ready);
        b.write(state.result, outcome.result);
        if let Some(barrier_unit) = &barrier_unit {
            let (released, votes) = barrier_unit.attend(b, mine, &outcome, b.read(state.source));
            b.if_then(b.eq(mine.wait, Wait::Barrier.code()), || {
                b.write(state.ready, released);
                b.write(state.result, votes);
            });
        }
        b.group(Group::Barrier, &[]);
        // Intel's CPU compiler miscompiles this loop if a flag in memory ends it.
        b.group(Group::Any, &[b.ne(mine.wait, Wait::Exited.code())])
    });
    b.terminate(Terminator::Exit);
}
