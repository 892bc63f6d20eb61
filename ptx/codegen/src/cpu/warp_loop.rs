//! Turns the code of one warp into the code of a block, which runs each warp up to its next barrier.
//! A warp that yields goes on in the next round, and the barrier is passed once none has yielded.
//!
//! ```text
//! a; barrier; b      repeat:
//!                      for each warp:
//!                        switch its place:
//!                          0: a; save what is live; its place = 1
//!                          1: restore; b; its place = done
//!                    until all are done
//! ```

use ptx_ir::analysis::{Cfg, Loops, defining_blocks};
use ptx_ir::{
    Access, Binary, Block, BlockShape, Builder, Error, Function, Group, MAX_BLOCK_THREADS, Op,
    Space, Terminator, Thread, Type, Value, Variable, VectorOp,
};

use super::local_memory::checked_size;
use super::{CACHE_LINE, FRAME, mask_of_bits};
use crate::compilation::Compilation;
use crate::edit::{build, rewrite};

use crate::legalise::thread_ids::threads_per_block;
use crate::legalise::traps::has_faulted;
use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;
use crate::warps::spill::{self, Point, Storage};
use rustc_hash::FxHashSet;

const DONE: u32 = u32::MAX;

/// A value that is live at more points than this is resident, wherever it is computed.
const MAX_SAVES: usize = 4;

pub(crate) fn loop_over_warps(compilation: &mut Compilation) -> Result<(), Error> {
    let (shape, lanes) = (compilation.variant.shape(), compilation.lanes());
    let warps = shape.threads().unwrap_or(MAX_BLOCK_THREADS).div_ceil(lanes);
    let function = &mut compilation.function;
    let stops = |op| matches!(op, Op::Group(Group::Barrier | Group::Sum) | Op::Yield);
    let mut points =
        spill::isolate_points(function, |_, op| op == Op::Yield || stops(op) && warps > 1);
    points.sort_by_key(|point| function[point.op].op != Op::Yield);
    let mut area = SaveArea { bytes: if points.is_empty() { 0 } else { 4 } };
    let state = State::new(function);
    carry_values(function, &points, &mut area, &state);

    let start = compilation.interface.local_bytes.next_multiple_of(CACHE_LINE);
    let area_bytes = area.bytes.next_multiple_of(CACHE_LINE);
    compilation.interface.local_bytes =
        checked_size(u64::from(start) + u64::from(area_bytes) * u64::from(warps))?;
    compilation.interface.folded_row = Some(0);
    reg2mem(function);
    state.wrap(function, &points, shape, lanes);
    rewrite(function, |b, site| match site.op {
        Op::Thread(Thread::Linear) => Some(b.mul(b.read(state.warp), lanes)),
        Op::StackPointer => Some(b.add(b.mul(b.read(state.warp), area_bytes), start)),
        op if stops(op) => {
            let votes = site.args.first().copied().unwrap_or_else(|| b.u32(0));
            b.write(state.votes, b.add(b.read(state.votes), votes));
            Some(votes)
        }
        op => {
            let access = op.access().filter(|access| access.space == Space::Frame)?;
            b.function_mut()[site.value].op =
                op.with_access(Access { space: Space::Local, ..access });
            None
        }
    });
    mem2reg(function);
    Ok(())
}

/// What a warp keeps at a barrier. The first word is its place.
struct SaveArea {
    bytes: u32,
}

impl SaveArea {
    /// The stack pointer, which is gone by now, stands for the area's start until its size is known.
    fn address(b: &Builder, offset: u32) -> Value {
        b.add(b.emit(Op::StackPointer, Type::I32, &[]), offset)
    }

    /// Truth values are kept as bits.
    fn stored_type(ty: Type) -> Type {
        if ty.lane() == Type::Bool { ty.as_int() } else { ty }
    }
}

impl Storage for SaveArea {
    type Slot = u32;

    fn allocate(&mut self, _: &Builder, ty: Type) -> u32 {
        let bytes = Self::stored_type(ty).bytes();
        let slot = self.bytes.next_multiple_of(bytes.min(CACHE_LINE));
        self.bytes = slot.saturating_add(bytes).min(1 << 31);
        slot
    }

    fn store(&self, b: &Builder, slot: u32, value: Value) {
        let (address, ty) = (Self::address(b, slot), Self::stored_type(b.ty(value)));
        match b.ty(value) {
            Type::Bool => b.store(FRAME, address, b.bool_to_int(value, ty)),
            _ if !ty.is_vector() => b.store(FRAME, address, b.bitcast(value, ty)),
            _ => {
                _ = b.emit(
                    Op::Vector(VectorOp::Store(FRAME)),
                    Type::Void,
                    &[address, value, b.constant(ty.with_element(Type::Bool), 1)],
                )
            }
        }
    }

    fn load(&self, b: &Builder, slot: u32, ty: Type) -> Value {
        let (address, stored) = (Self::address(b, slot), Self::stored_type(ty));
        match ty {
            Type::Bool => b.ne(b.load(FRAME, stored, address), 0),
            _ if !ty.is_vector() => b.load(FRAME, ty, address),
            _ if !stored.is_vector() => mask_of_bits(
                b,
                b.resize_unsigned(b.load(FRAME, stored, address), Type::I32),
                ty.lanes(),
            ),
            _ => b.emit(
                Op::Vector(VectorOp::Load(FRAME)),
                ty,
                &[address, b.constant(ty.with_element(Type::Bool), 1)],
            ),
        }
    }
}

/// Vectors that follow from scalars and constants by sums, masks and comparisons.
fn spread_values(function: &Function) -> FxHashSet<Value> {
    let mut spread = FxHashSet::default();
    for value in function.body_values() {
        let is_known =
            |arg: &Value| spread.contains(arg) || function.constant_lanes(*arg).is_some();
        let is_spread = match function[value].op {
            Op::Vector(VectorOp::Splat) => true,
            Op::Binary(Binary::Add | Binary::And) | Op::Compare(_) => {
                function[value].ty.is_vector() && function[value].args.iter().all(is_known)
            }
            _ => false,
        };
        spread.extend(is_spread.then_some(value));
    }
    spread
}

/// A value is stored where it is computed, unless that is in a loop between barriers.
fn carry_values(function: &mut Function, points: &[Point], area: &mut SaveArea, state: &State) {
    if points.is_empty() {
        return;
    }
    let spread = spread_values(function);
    spill::rematerialise(function, points, |value| spread.contains(&value));
    let (loops, defining_blocks) = (Loops::of(&Cfg::of(function)), defining_blocks(function));
    let cut_loops: FxHashSet<Block> =
        points.iter().flat_map(|point| loops.around(point.leave)).collect();
    let (saved, resident): (Vec<_>, Vec<_>) =
        spill::live_across(function, points).into_iter().partition(|(value, numbers)| {
            let is_in_whole_loop = loops
                .around(defining_blocks[value.index()])
                .next()
                .is_some_and(|it| !cut_loops.contains(&it));
            function[*value].op == Op::Group(Group::Sum)
                || is_in_whole_loop && numbers.len() <= MAX_SAVES
        });
    spill::make_resident(function, &resident.iter().map(|it| it.0).collect::<Vec<_>>(), area);
    spill::save_at_points(function, points, &saved, area, |b, number, value, loaded| {
        if value == points[number].op { b.read(state.last_votes) } else { loaded }
    });
}

struct State {
    warp: Variable,
    /// The sums at the barrier that is being reached, and at the one that has been passed.
    votes: Variable,
    last_votes: Variable,
}

impl State {
    fn new(function: &mut Function) -> Self {
        let [warp, votes, last_votes] = [(); 3].map(|()| function.add_variable(Type::I32));
        Self { warp, votes, last_votes }
    }

    fn wrap(&self, function: &mut Function, points: &[Point], shape: BlockShape, lanes: u32) {
        let start = function.add_block();
        function[start] = std::mem::take(&mut function[Block::ENTRY]);
        let exits = function.exits();
        build(function, |b| {
            let threads = shape.threads().map_or_else(|| threads_per_block(b), |it| b.u32(it));
            let warps = b.div_unsigned(b.add(threads, lanes - 1), lanes);
            let yields = points.iter().filter(|point| b.op(point.op) == Op::Yield).count() as u32;
            let stopped = b.new_block();
            let [has_started, is_waiting, has_yielded] = [(); 3].map(|()| b.variable(Type::Bool));
            b.repeat_while(|| {
                let is_released = b.not(b.read(has_yielded));
                b.write(has_yielded, b.bool(false));
                b.if_then(is_released, || {
                    b.write(is_waiting, b.bool(false));
                    b.write(self.last_votes, b.read(self.votes));
                    b.write(self.votes, 0);
                });
                b.for_each(warps, |warp| {
                    let header = b.current_block();
                    b.function_mut()[header].no_unroll = true;
                    b.write(self.warp, warp);
                    let last_open =
                        b.select(b.or(is_released, b.bool(yields == 0)), b.u32(DONE), yields);
                    resume(b, b.read(has_started), last_open, start, points, stopped);
                    b.switch_to(stopped);
                });
                b.write(has_started, b.bool(true));
                let goes_on = b.variable_with(b.read(is_waiting));
                // The thread that a spin loop waits for may have trapped.
                if yields > 0 {
                    b.if_then(b.read(has_yielded), || b.write(goes_on, b.not(has_faulted(b))));
                }
                b.read(goes_on)
            });
            b.terminate(Terminator::Exit);
            let places = points.iter().map(|point| point.leave).zip(1..);
            for (block, place) in places.chain(exits.into_iter().map(|exit| (exit, DONE))) {
                b.switch_to(block);
                if !points.is_empty() {
                    b.store(FRAME, SaveArea::address(b, 0), b.u32(place));
                }
                if place != DONE {
                    b.write(if place <= yields { has_yielded } else { is_waiting }, b.bool(true));
                }
                b.jump(stopped);
            }
        });
    }
}

/// A warp whose place comes after `last_open` stays there.
fn resume(
    b: &Builder,
    has_started: Value,
    last_open: Value,
    start: Block,
    points: &[Point],
    stopped: Block,
) {
    if points.is_empty() {
        return b.jump(start);
    }
    let dispatch = b.new_block();
    b.branch(has_started, dispatch, start);
    b.switch_to(dispatch);
    let cases = (1..).zip(points.iter().map(|point| point.resume)).collect();
    let place = b.load(FRAME, Type::I32, SaveArea::address(b, 0));
    let selector = b.select(b.le_unsigned(place, last_open), place, DONE);
    b.terminate(Terminator::Switch { selector, cases, default: stopped });
}
