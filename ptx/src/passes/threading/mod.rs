//! Gives CUDA's barriers, warp operations and spin loops their meaning on OpenCL's weaker rules.

mod arbiter;
mod board;
mod choose;
mod direct;
mod exchange;
mod guarded;
mod leader;
mod lock_step;
mod pairing;
mod regions;
mod scheduled;
mod unguarded;
mod waits;

use board::Board;
use choose::{Kernel, check_fast_forms, is_barrier, is_warp_op};
use direct::Lanes;
use exchange::Exchange;
pub(super) use lock_step::mark_lock_step;

use super::Compilation;
use super::geometry::is_subgroup_op;
use super::simplify::simplify;
use crate::Warps;
use crate::abi::Form;
use crate::analysis::{Graph, Loops, PollingLoop, polling_loops};
use crate::ir::{Block, Op, Origin, Terminator, Type};

const MAX_THREADS: u32 = 1024;
/// Optimising a scheduled kernel of more instructions can take Intel's CPU compiler half a minute.
const MAX_OPTIMISED_SCHEDULED: usize = 4_000;
/// Lock step brings many more waits.
const MAX_OPTIMISED_LOCK_STEP: usize = 1_500;

/// Leaves only OpenCL's collective operations. Loops must have one latch each.
pub(super) fn synchronise(compilation: &mut Compilation) {
    let function = &compilation.function;
    let graph = Graph::of(function);
    let loops = Loops::of(&graph);
    let polling = polling_loops(function, &graph, &loops);
    // On Intel's CPU runtime only a grid of one row starts its blocks in order.
    compilation.interface.flat_grid = !polling.is_empty();
    if polling.is_empty() && !function.contains(|op| is_barrier(op) || is_warp_op(op)) {
        return;
    }
    let kernel = Kernel { function, graph: &graph, loops: &loops, polling: &polling };
    let lanes = Lanes {
        all_there: compilation.variant.has_full_warps() && !may_exit_before_warp_op(&kernel),
        in_step: compilation.target.features.warps == Warps::Absent
            && function.contains(is_warp_op),
    };
    let original = function.clone();
    let fast = check_fast_forms(&kernel, &compilation.variant, lanes.in_step)
        .and_then(|()| make_fast_form(compilation, lanes));
    compilation.interface.form = fast.unwrap_or_else(|reason| {
        compilation.function = original;
        schedule(compilation);
        Form::Scheduled { reason }
    });
}

/// Fails with the reason why only the scheduled form will do.
fn make_fast_form(compilation: &mut Compilation, lanes: Lanes) -> Result<Form, String> {
    let (variant, exchange) =
        (&compilation.variant, Exchange::after(compilation.shared_bytes, &compilation.variant));
    let has_room = compilation.has_shared_room(exchange.end());
    let function = &mut compilation.function;
    if variant.threads() == Some(1) {
        direct::lower_alone(function);
        return Ok(Form::Direct);
    }
    let guarded;
    if lanes.in_step {
        if !has_room {
            return Err("it leaves no shared memory for its warp operations".into());
        }
        direct::lower_warp_ops(function, lanes);
        simplify(function);
        leader::shorten_chains(function, variant);
        simplify(function);
        exchange.gather(function);
        let is_collective = |op| is_barrier(op) || is_subgroup_op(op) || op == Op::Post;
        guarded = guarded::transform(function, variant, is_collective)?;
        direct::lower_barriers(function);
        exchange.expand(function);
        compilation.shared_bytes = exchange.end();
    } else {
        guarded = guarded::transform(function, variant, is_barrier)?;
        direct::lower_barriers(function);
        direct::lower_warp_ops(function, lanes);
    }
    Ok(if guarded { Form::Guarded } else { Form::Direct })
}

fn may_exit_before_warp_op(kernel: &Kernel) -> bool {
    let graph = kernel.graph;
    let ahead = graph.reaching(|block| kernel.find(block, is_warp_op).is_some());
    graph.order().iter().any(|&block| {
        let stays = |next: &Block| ahead[next.index()];
        graph.successors(block).iter().any(stays) && !graph.successors(block).iter().all(stays)
    })
}

fn schedule(compilation: &mut Compilation) {
    let function = &mut compilation.function;
    let graph = Graph::of(function);
    for PollingLoop { header, latch, .. } in polling_loops(function, &graph, &Loops::of(&graph)) {
        let pause = function.create(Op::Yield, Type::Void, &[], Origin::default());
        let back = function.add_block();
        function[back].body.push(pause);
        function[back].terminator = Terminator::Jump(header);
        function[latch].terminator.retarget(|to| if to == header { back } else { to });
        function[header]
            .phi_sources
            .iter_mut()
            .filter(|from| **from == latch)
            .for_each(|from| *from = back);
    }

    if compilation.lock_step && compilation.variant.threads() != Some(1) {
        lock_step::converge_before_writes(function);
    }

    let offset = compilation.shared_bytes.next_multiple_of(4);
    let max_threads = compilation.variant.threads().unwrap_or(MAX_THREADS);
    let mut board = Board { shared_offset: Some(offset), max_threads };
    let end = offset.saturating_add(board.bytes());
    if compilation.has_shared_room(end) {
        compilation.shared_bytes = end;
    } else {
        board.shared_offset = None;
        compilation.interface.scratch_bytes_per_block = board.bytes();
    }
    let most =
        if compilation.lock_step { MAX_OPTIMISED_LOCK_STEP } else { MAX_OPTIMISED_SCHEDULED };
    compilation.interface.unoptimised = compilation.target.tuning.vectorising_cpu
        && compilation.function.body_values().count() > most;
    scheduled::transform(&mut compilation.function, board, &mut compilation.interface);
}
