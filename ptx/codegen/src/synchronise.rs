//! Gives CUDA's barriers, warp operations and spin loops their meaning on OpenCL's weaker rules.

use ptx_ir::analysis::{Cfg, Loops, SpinLoop, spin_loops};
use ptx_ir::{Block, MAX_BLOCK_THREADS, Op, SourceLocation, Terminator, Type};

use crate::compilation::Compilation;
use crate::cpu::shuffle_chains;
use crate::cpu::warp_emulation::WarpEmulation;
use crate::gpu::sub_groups::{self, Lanes};
use crate::interface::Form;
use crate::legalise::thread_ids::is_subgroup_op;
use crate::opt::simplify;
use crate::target::Warps;
use crate::warps::choose::{Kernel, check_fast_forms, is_barrier, is_warp_op};
use crate::warps::wait_table::WaitTable;
use crate::warps::{coroutines, lock_step, predicate};

/// Optimising a scheduled kernel of more instructions can take Intel's CPU compiler half a minute.
const MAX_OPTIMISED_SCHEDULED: usize = 4_000;
/// Lock step brings many more waits.
const MAX_OPTIMISED_LOCK_STEP: usize = 1_500;

/// Leaves only OpenCL's collective operations. Loops must have one latch each.
pub(crate) fn synchronise(compilation: &mut Compilation) {
    let function = &compilation.function;
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let polling = spin_loops(function, &cfg, &loops);
    // On Intel's CPU runtime only a grid of one row starts its blocks in order.
    compilation.interface.flat_grid = !polling.is_empty();
    if polling.is_empty() && !function.contains(|op| is_barrier(op) || is_warp_op(op)) {
        return;
    }
    let kernel = Kernel { function, cfg: &cfg, loops: &loops, polling: &polling };
    let lanes = Lanes {
        all_there: compilation.variant.shape().has_full_warps()
            && !may_exit_before_warp_op(&kernel),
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
    let (variant, exchange) = (
        &compilation.variant,
        WarpEmulation::after(compilation.shared_bytes, &compilation.variant),
    );
    let has_room = compilation.has_shared_room(exchange.end());
    let function = &mut compilation.function;
    if variant.shape().threads() == Some(1) {
        sub_groups::lower_alone(function);
        return Ok(Form::Direct);
    }
    let guarded;
    if lanes.in_step {
        if !has_room {
            return Err("it leaves no shared memory for its warp operations".into());
        }
        sub_groups::lower_warp_ops(function, lanes);
        simplify(function);
        shuffle_chains::shorten_chains(function, variant);
        simplify(function);
        exchange.gather(function);
        let is_collective = |op| is_barrier(op) || is_subgroup_op(op) || op == Op::Post;
        guarded = predicate::transform(function, variant, is_collective)?;
        sub_groups::lower_barriers(function);
        exchange.expand(function);
        compilation.shared_bytes = exchange.end();
    } else {
        guarded = predicate::transform(function, variant, is_barrier)?;
        sub_groups::lower_barriers(function);
        sub_groups::lower_warp_ops(function, lanes);
    }
    Ok(if guarded { Form::Guarded } else { Form::Direct })
}

fn may_exit_before_warp_op(kernel: &Kernel) -> bool {
    let cfg = kernel.cfg;
    let ahead = cfg.reaching(|block| kernel.find(block, is_warp_op).is_some());
    cfg.reverse_postorder().iter().any(|&block| {
        let stays = |next: &Block| ahead[next.index()];
        cfg.successors(block).iter().any(stays) && !cfg.successors(block).iter().all(stays)
    })
}

fn schedule(compilation: &mut Compilation) {
    let function = &mut compilation.function;
    let cfg = Cfg::of(function);
    for SpinLoop { header, latch, .. } in spin_loops(function, &cfg, &Loops::of(&cfg)) {
        let pause = function.create(Op::Yield, Type::Void, &[], SourceLocation::default());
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

    if compilation.lock_step && compilation.variant.shape().threads() != Some(1) {
        lock_step::converge_before_writes(function);
    }

    let offset = compilation.shared_bytes.next_multiple_of(4);
    let max_threads = compilation.variant.shape().threads().unwrap_or(MAX_BLOCK_THREADS);
    let mut table = WaitTable { shared_offset: Some(offset), max_threads };
    let end = offset.saturating_add(table.bytes());
    if compilation.has_shared_room(end) {
        compilation.shared_bytes = end;
    } else {
        table.shared_offset = None;
        compilation.interface.scratch_bytes_per_block = table.bytes();
    }
    let most =
        if compilation.lock_step { MAX_OPTIMISED_LOCK_STEP } else { MAX_OPTIMISED_SCHEDULED };
    compilation.interface.unoptimised = compilation.target.tuning.vectorising_cpu
        && compilation.function.body_values().count() > most;
    coroutines::transform(&mut compilation.function, table, &mut compilation.interface);
}
