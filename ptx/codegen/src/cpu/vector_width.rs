//! Chooses how many work-items run as one vector.
//!
//! A CPU has no quick way to gather or scatter, and vector code takes Intel's compiler three to ten
//! times as long to build. So a kernel is left scalar unless vectors promise a clear gain.

use ptx_ir::analysis::{Cfg, Loops, Strides};
use ptx_ir::{Binary, Function, Group, Instruction, Op, Space, Value};

use crate::legalise::thread_ids::is_subgroup_op;

/// The costs below are in cycles for this many work-items.
const LANES: f64 = 8.0;
const GATHER_COST: f64 = 32.0;
/// What scalar code pays for fetching a cache line for each element.
const SWEEP_COST: f64 = 48.0;
const MAX_NEST: usize = 3;
const ROUNDS_PER_LOOP: f64 = 8.0;
/// The lanes that have left a loop wait for the rest.
const RAGGED_LOOP_FACTOR: f64 = 1.5;
/// From this many instructions on, the build matters as much as the run.
const LARGE: usize = 1000;
const WIDE_GAIN: f64 = 3.0;

/// Gives nothing if the vendor's compiler may choose.
pub(crate) fn choose_lanes(function: &Function, local_size: Option<[u32; 3]>) -> Option<u32> {
    if function.contains(is_subgroup_op) {
        return Some(32);
    }
    let row = local_size.map(|sizes| sizes[0]);
    if row.is_some_and(|threads| threads < 4) {
        return Some(1);
    }
    let estimate = Estimate::of(function);
    let is_large = function.body_values().count() > LARGE;
    let gain = estimate.scalar / estimate.vector;
    if gain < if is_large { 2.5 } else { 1.2 } {
        return Some(1);
    }
    let fill = |lanes: u32| row.is_some_and(|threads| threads % lanes == 0).then_some(lanes);
    // Left to itself, the compiler declines large kernels. Two vectors in flight hide the latency
    // of arithmetic, and use up a cache line at once.
    if is_large { fill(8) } else { fill(16).filter(|_| gain > WIDE_GAIN || estimate.sweeps) }
}

#[derive(Default)]
struct Estimate {
    scalar: f64,
    vector: f64,
    /// Neighbouring threads read neighbouring elements in a loop that each runs to its end alone.
    sweeps: bool,
}

impl Estimate {
    fn of(function: &Function) -> Self {
        let cfg = Cfg::of(function);
        let loops = Loops::of(&cfg);
        let strides = Strides::of(function, &cfg, &loops);
        let mut estimate = Self::default();
        let mut is_alone = vec![false; cfg.size()];
        for header in loops.headers() {
            is_alone[header.index()] = true;
        }
        for &block in loops.order() {
            if function[block].body.iter().any(|&it| function[it].op == Op::Group(Group::Barrier)) {
                loops.around(block).take(MAX_NEST).for_each(|it| is_alone[it.index()] = false);
            }
        }
        for &block in loops.order() {
            let (mut rounds, mut waste) = (1.0, 1.0);
            for header in loops.around(block).take(MAX_NEST) {
                rounds *= ROUNDS_PER_LOOP;
                let latch = loops.blocks(header).last().copied().unwrap_or(header);
                if strides.parts_at(function, latch) {
                    waste *= RAGGED_LOOP_FACTOR;
                }
            }
            // Both sides of a branch run, each under a mask.
            let masking = if strides.parts_at(function, block) { 6.0 } else { 0.0 };
            let values = function[block].phis.iter().chain(&function[block].body);
            let (scalar, vector) = values
                .map(|&value| costs(function, &strides, value))
                .fold((LANES, 1.0 + masking), |sum, cost| (sum.0 + cost.0, sum.1 + cost.1));
            if loops.around(block).next().is_some_and(|header| is_alone[header.index()]) {
                let body = function[block].body.iter();
                let sweeps = body.filter(|&&it| reads_in_order(function, &strides, it)).count();
                estimate.scalar += rounds * SWEEP_COST * sweeps as f64;
                estimate.sweeps |= sweeps > 0;
            }
            estimate.scalar += rounds * scalar;
            estimate.vector += rounds * waste * vector;
        }
        estimate
    }
}

fn reads_in_order(function: &Function, strides: &Strides, value: Value) -> bool {
    let Instruction { op, ty, args, .. } = &function[value];
    matches!(op, Op::Load(access) if access.space == Space::Global)
        && strides.get(args[0]) == Some(ty.bytes().into())
}

/// What an instruction costs in scalar code, and in vector code.
fn costs(function: &Function, strides: &Strides, value: Value) -> (f64, f64) {
    use Binary::*;
    let instruction = &function[value];
    let registers = |value: Value| f64::from(function[value].ty.bytes().div_ceil(4));
    match instruction.op {
        Op::Load(access) | Op::Store(access) => {
            let data = instruction.args.get(1).copied().unwrap_or(value);
            let size = i64::from(function[data].ty.bytes());
            let is_dense = access.space != Space::Local
                && strides.get(instruction.args[0]).is_some_and(|it| it == 0 || it.abs() == size);
            (LANES, if is_dense { 2.0 * registers(data) } else { GATHER_COST })
        }
        Op::Atomic(..) | Op::RuntimeCall(_) => (2.0 * LANES, 2.0 * LANES + GATHER_COST),
        // Addresses, and what all threads share, cost little either way.
        _ if strides.get(value).is_some() => (0.25 * LANES, 0.25),
        Op::Phi | Op::PtrAdd => (0.0, 0.5),
        Op::Binary(DivSigned | DivUnsigned | RemSigned | RemUnsigned) => (4.0 * LANES, 5.0 * LANES),
        Op::Binary(MulHighSigned | MulHighUnsigned) => {
            (0.5 * LANES, 2.0 * registers(value).powi(2))
        }
        _ => (0.5 * LANES, 0.5 * registers(value)),
    }
}
