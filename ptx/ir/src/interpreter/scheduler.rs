//! Decides which threads run next, and runs them to the end of a basic block.

use std::cmp::Ordering;
use std::collections::VecDeque;

use super::barriers::{Barriers, settle_sub_groups};
use super::code::Code;
use super::execute::execute;
use super::memory::{GlobalMemory, Memory};
use super::races::Races;
use super::thread::{Thread, Warp};
use super::{JUNK, Launch, Schedule, Stop, collectives, lanes_in};
use crate::abi::Fault;
use crate::{self as ir, Group, Instruction, MBarrier, Names, Op, Terminator};

const RESIDENT_BLOCKS: usize = 4;
/// The basic blocks that a warp may run in one turn.
const QUANTUM: usize = 64;
/// After this many racy reads, a loop is taken to spin.
const SPIN_READS: u32 = 64;
const MAX_CALL_DEPTH: usize = 1024;

struct ThreadBlock<'a> {
    number: usize,
    shared: Vec<u8>,
    warps: Vec<Warp<'a>>,
    barriers: Barriers,
}

struct Machine<'a> {
    launch: &'a Launch<'a>,
    code: &'a [Code<'a>],
    steps: u64,
}

pub(super) fn run(launch: &Launch, global: &mut GlobalMemory) -> Result<u64, Stop> {
    let code: Vec<Code> = launch.functions.iter().map(Code::new).collect();
    let mut machine = Machine { launch, code: &code, steps: 0 };
    let blocks = launch.grid.iter().product::<u32>() as usize;
    let mut races = launch.detect_races.then(|| Races::new(blocks * machine.warps_per_block()));
    let (mut unstarted, mut resident) = (0..blocks, VecDeque::new());
    loop {
        let room = RESIDENT_BLOCKS - resident.len();
        resident.extend(unstarted.by_ref().take(room).map(|number| machine.start_block(number)));
        let Some(mut block) = resident.pop_front() else { return Ok(machine.steps) };
        machine.run_block(&mut block, global, &mut races)?;
        if block.warps.iter().any(|warp| warp.alive != 0) {
            resident.push_back(block);
        }
    }
}

impl<'a> Machine<'a> {
    fn lanes(&self) -> usize {
        if self.launch.schedule == Schedule::WorkItems { 1 } else { 32 }
    }

    fn warps_per_block(&self) -> usize {
        (self.launch.block.iter().product::<u32>() as usize).div_ceil(self.lanes())
    }

    fn start_block(&self, number: usize) -> ThreadBlock<'a> {
        let ids: Vec<u32> = (0..self.launch.block.iter().product()).collect();
        let warp = |(index, ids): (usize, &[u32])| Warp {
            number: number * self.warps_per_block() + index,
            threads: ids
                .iter()
                .map(|&id| Thread::new(id, &self.code[0], self.launch.local_bytes))
                .collect(),
            alive: u32::MAX >> (32 - ids.len()),
            waiting: 0,
            parked: 0,
            racy_reads: 0,
            is_counted: false,
        };
        ThreadBlock {
            number,
            shared: vec![JUNK as u8; self.launch.shared_bytes as usize],
            warps: ids.chunks(self.lanes()).enumerate().map(warp).collect(),
            barriers: Barriers::default(),
        }
    }

    /// Gives each warp of a block a turn.
    fn run_block(
        &mut self,
        block: &mut ThreadBlock<'a>,
        global: &mut GlobalMemory,
        races: &mut Option<Races>,
    ) -> Result<(), Stop> {
        let waits_whole = self.launch.schedule == Schedule::IndependentSubGroups;
        let can_run =
            |warp: &Warp| warp.alive & !warp.waiting != 0 && !(waits_whole && warp.waiting != 0);
        for warp in block.warps.iter_mut().filter(|warp| can_run(warp)) {
            let shared = &mut block.shared;
            let mut memory = Memory {
                launch: self.launch,
                global,
                shared,
                races,
                block: block.number,
                warp: warp.number,
            };
            self.run_warp(warp, &mut memory)?;
            if self.launch.schedule == Schedule::WorkItems && can_run(warp) {
                return Ok(());
            }
        }
        match waits_whole {
            true => settle_sub_groups(&mut block.warps),
            false => block.barriers.settle(&mut block.warps, races)?,
        }
        if block.warps.iter().any(can_run) {
            return Ok(());
        }
        let mut stuck =
            block.warps.iter().flat_map(|warp| lanes_in(warp.waiting).map(|it| &warp.threads[it]));
        match stuck.next() {
            Some(thread) => Err(Stop::Deadlock(describe(thread))),
            None => Ok(()),
        }
    }

    fn run_warp(&mut self, warp: &mut Warp<'a>, memory: &mut Memory) -> Result<(), Stop> {
        for _ in 0..QUANTUM {
            let lanes = earliest(warp);
            if lanes == 0 {
                warp.parked = 0;
                break;
            }
            let has_looped = warp.threads[lanes.trailing_zeros() as usize].frame.has_looped;
            lanes_in(lanes).for_each(|lane| warp.threads[lane].frame.has_looped = false);
            if has_looped
                && self.launch.schedule == Schedule::Warps
                && warp.racy_reads >= SPIN_READS
            {
                warp.racy_reads = 0;
                warp.parked |= lanes;
                continue;
            }
            self.run_lanes(warp, lanes, memory)?;
            warp.waiting &=
                !collectives::resolve(&mut warp.threads, warp.waiting, warp.alive, memory)?;
            if self.steps > self.launch.fuel {
                return Err(Stop::OutOfFuel);
            }
            if self.launch.schedule == Schedule::IndependentSubGroups && warp.waiting != 0 {
                break;
            }
        }
        Ok(())
    }

    /// Runs lanes that are at one place, until they branch, call or wait.
    fn run_lanes(
        &mut self,
        warp: &mut Warp<'a>,
        lanes: u32,
        memory: &mut Memory,
    ) -> Result<(), Stop> {
        let leader = lanes.trailing_zeros() as usize;
        while let Some((_, instruction)) = warp.threads[leader].frame.current() {
            match instruction.op {
                Op::Call(_) | Op::RuntimeCall(_) => {
                    return lanes_in(lanes)
                        .try_for_each(|lane| self.call(&mut warp.threads[lane], instruction));
                }
                op if waits(op) => {
                    warp.waiting |= lanes;
                    return Ok(());
                }
                op @ (Op::Warp(_) | Op::Group(_)) => {
                    collectives::perform(op, &mut warp.threads, lanes, memory)?
                }
                op => {
                    warp.racy_reads += u32::from(may_poll(op));
                    for lane in lanes_in(lanes) {
                        self.run_alone(&mut warp.threads[lane], memory)?;
                    }
                }
            }
        }
        for lane in lanes_in(lanes) {
            self.steps += 1;
            if !terminate(&mut warp.threads[lane])? {
                warp.alive &= !(1 << lane);
            }
        }
        Ok(())
    }

    /// Runs one instruction, and then those for which the thread need not stay in step.
    fn run_alone(&mut self, thread: &mut Thread, memory: &mut Memory) -> Result<(), Stop> {
        let is_in_step = self.launch.schedule == Schedule::Warps;
        let mut is_first = true;
        while let Some((_, instruction)) = thread.frame.current() {
            let op = instruction.op;
            let is_joint =
                matches!(op, Op::Call(_) | Op::RuntimeCall(_) | Op::Warp(_) | Op::Group(_))
                    || waits(op);
            if !is_first && (is_joint || is_in_step && (op.access().is_some() || may_poll(op))) {
                break;
            }
            is_first = false;
            self.steps += 1;
            execute(thread, instruction, memory, self.steps).map_err(|stop| match stop {
                Stop::Undefined(what) => Stop::Undefined(format!("{what}: {}", describe(thread))),
                Stop::Race(what) => Stop::Race(format!("{what}: {}", describe(thread))),
                other => other,
            })?;
        }
        Ok(())
    }

    fn call(&self, thread: &mut Thread<'a>, call: &Instruction) -> Result<(), Stop> {
        let callee = match call.op {
            Op::Call(id) => self.code.get(id.index()),
            Op::RuntimeCall(callee) => {
                self.code.iter().find(|it| it.function.name == callee.name())
            }
            _ => None,
        };
        let callee = callee.ok_or_else(|| Stop::Unsupported(format!("`{}`", call.op)))?;
        if thread.callers.len() >= MAX_CALL_DEPTH {
            return Err(Stop::Trap(Fault::StackOverflow));
        }
        thread.call(callee, thread.frame.get_all(&call.args).into_vec());
        Ok(())
    }
}

/// Whether the operation can need threads other than the lanes that reach it together.
fn waits(op: Op) -> bool {
    match op {
        Op::Warp(op) => !matches!(op, ir::Warp::ActiveMask | ir::Warp::Align { .. }),
        Op::Group(op) => matches!(op, Group::Barrier | Group::Any | Group::Sum),
        _ => matches!(op, Op::Barrier(_) | Op::Matrix(_)),
    }
}

fn may_poll(op: Op) -> bool {
    matches!(op, Op::Fence { .. } | Op::MBarrier(MBarrier::Test))
        || op.access().is_some_and(|it| it.is_volatile())
}

/// The runnable lanes that have the lowest priority.
fn earliest(warp: &Warp) -> u32 {
    let mut lanes = 0_u32;
    for lane in lanes_in(warp.alive & !warp.waiting & !warp.parked) {
        let order = match warp.threads.get(lanes.trailing_zeros() as usize) {
            Some(best) => warp.threads[lane].priority().cmp(best.priority()),
            None => Ordering::Less,
        };
        match order {
            Ordering::Less => lanes = 1 << lane,
            Ordering::Equal => lanes |= 1 << lane,
            Ordering::Greater => {}
        }
    }
    lanes
}

/// Returns whether the thread goes on.
fn terminate(thread: &mut Thread) -> Result<bool, Stop> {
    let frame = &mut thread.frame;
    let target = match frame.code.function[frame.block].terminator {
        Terminator::Jump(target) => target,
        Terminator::Branch { condition, then, otherwise } => {
            if frame.get(condition) != 0 {
                then
            } else {
                otherwise
            }
        }
        Terminator::Switch { selector, ref cases, default } => {
            let case = cases.iter().find(|case| u64::from(case.0) == frame.get(selector));
            case.map_or(default, |case| case.1)
        }
        Terminator::Return(ref values) => {
            let results = frame.get_all(values);
            return Ok(thread.return_to_caller(&results));
        }
        Terminator::Exit | Terminator::Open => return Ok(false),
        Terminator::Trap(fault) => return Err(Stop::Trap(fault)),
    };
    frame.jump(target);
    Ok(true)
}

fn describe(thread: &Thread) -> String {
    let frame = &thread.frame;
    let text = frame.current().map(|(value, _)| Names::of(frame.code.function).instruction(value));
    format!("thread {} at `{}` in {}", thread.linear_id, text.unwrap_or_default(), frame.block)
}
