//! The passes, in the order in which they run.

use ptx_ir::{Error, Function, Op, analysis};

use crate::compilation::Compilation;
use crate::cpu::{
    inductions, lane_loops, local_memory, small_vectors, strip_mine, vectorise, warp_loop, width,
};
use crate::legalise::{
    accesses, addresses, arguments, bounds_checks, calls, canonical, frames, operations, shared,
    thread_ids, traps,
};
use crate::opt::{
    address_spaces, contract, dce, gvn, inline, known_bits, loops, mem2reg, reg2mem, simplify,
    simplify_cfg, specialise, sroa,
};
use crate::target::{Language, Warps, Workaround};
use crate::warps::{coroutines, lock_step, native, whole_warps, yields};
use crate::workarounds::{
    combined_atomics, constant_arguments, dot_operands, emulated_doubles, latch_joins, merged_dots,
    shuffles_in_place, speculated_division, stack_calls, sunk_shuffles, trailing_zeros,
    uniform_phis,
};
use crate::{expand, gpu, warps};

pub(crate) struct Pass {
    pub(crate) name: &'static str,
    pub(crate) applies: fn(&Compilation) -> bool,
    pub(crate) run: fn(&mut Compilation) -> Result<(), Error>,
}

macro_rules! passes {
    ($c:ident; $($name:literal $(if $condition:expr)? => $body:expr,)*) => {
        &[$(Pass {
            name: $name,
            applies: |$c| {
                let _ = $c;
                $($condition &&)? true
            },
            run: |$c| {
                $body;
                Ok(())
            },
        }),*]
    };
}

/// These keep the kernel at the SIMT level.
pub(crate) const SIMT: &[Pass] = passes! { c;
    "inline" => inline_calls(c),
    "specialise-shape" => for_each(c, thread_ids::specialise),
    "scalarise" => scalarise(c),
};

/// These lead to the OpenCL level.
pub(crate) const LOWERING: &[Pass] = passes! { c;
    "float-mode" if c.target.takes_vectors() => expand::choose_float_mode(c),
    "expand-approximations" => {
        let target = c.target;
        c.functions().for_each(|it| expand::expand_approximations(it, target))
    },
    "expand-matrices" => {
        let target = c.target;
        c.functions().for_each(|it| expand::expand_matrices(it, target))
    },
    "expand-textures" => c.functions().for_each(expand::expand_textures),
    "expand-mbarriers" => c.functions().for_each(expand::expand_mbarriers),
    "expand-halves" => {
        let keeps_f16 = c.target.features.half_arithmetic;
        c.functions().for_each(|it| expand::expand_halves(it, keeps_f16))
    },
    "scalarise" => scalarise(c),
    "merge-calls" => merge_calls(c),
    "specialise-textures" => specialise::specialise(&mut c.function, &c.variant),
    "frames" => c.interface.local_bytes = frames::allocate(&mut c.function, c.stack_bytes)?,
    "traps" => traps::lower_exits(&mut c.function),
    "contract" => contract::contract(&mut c.function),
    "expand-flushing" if !c.flush_mode && c.target.language != Language::OpenClCWithPtx =>
        expand::expand_flushing(&mut c.function),
    "known-bits" => known_bits::fold_known_bits(&mut c.function, c.variant.shape()),
    "alone" if c.is_alone() => native::lower_alone(&mut c.function),
    "canonicalise" => loops::canonicalise(&mut c.function),
    "shared-gap" if c.variant.check => bounds_checks::leave_gap(c),
    "barrier-table" => warps::reserve_table(c),
    "test-spaces" => address_spaces::test_spaces(&mut c.function),
    "dynamic-shared" => shared::place_dynamic(c),
    "bounds-checks" if c.variant.check => bounds_checks::check_accesses(c),
    "simplify" if c.variant.check => simplify(&mut c.function),
    "known-bits" if c.variant.check =>
        known_bits::fold_known_bits(&mut c.function, c.variant.shape()),
    "canonicalise" => loops::canonicalise(&mut c.function),
    "inductions" if lacks_warps(c) => inductions::share_counters(&mut c.function, c.variant.shape()),
    "split-vectors" if lacks_warps(c) => small_vectors::split_vectors(&mut c.function),
    "yields" => yields::insert_yields(c)?,
    "lock-step" if !c.is_alone() => {
        let may_stay_apart = c.waits_natively();
        lock_step::order_accesses(&mut c.function, c.variant.shape(), may_stay_apart)
    },
    "whole-warps" if !c.is_alone() && !c.waits_natively() => whole_warps::keep_whole(&mut c.function),
    "suspend" => coroutines::suspend(c),
    "layouts" if c.target.features.matrix_units =>
        gpu::layouts::cancel_rearrangements(&mut c.function, c.variant.shape(), c.is_coroutine),
    "warp-operations" => {
        let is_native = c.waits_natively();
        native::lower_warp_ops(&mut c.function, c.variant.shape(), is_native)
    },
    "reductions" if c.target.features.reductions && !c.is_coroutine =>
        gpu::reductions::find_reductions(&mut c.function, c.variant.shape()),
    "legalise" => operations::legalise(&mut c.function, c.target),
    "vector-width" => width::choose_width(c),
    "interleave-locals" if is_one_item(c) => local_memory::interleave(c)?,
    "linear-ids" if is_one_item(c) => vectorise::prepare(&mut c.function, c.variant.shape()),
    "canonicalise" if is_one_item(c) => loops::canonicalise(&mut c.function),
    "split-vectors" if is_one_item(c) => small_vectors::split_vectors(&mut c.function),
    "vectorise" if is_one_item(c) => vectorise::vectorise(c)?,
    "canonicalise" if is_one_item(c) => loops::canonicalise(&mut c.function),
    "strip-mine" if is_one_item(c) && c.target.takes_vectors() => strip_mine::strip_mine(c)?,
    "warp-loop" if is_one_item(c) => warp_loop::loop_over_warps(c)?,
    "lane-loops" if is_one_item(c) && !c.target.takes_vectors() => lane_loops::scalarise(c)?,
    "sub-group-loop" if gpu::needs_warp_loop(c) => gpu::warp_loop::loop_over_warps(c),
    "wait-in-place" if !lacks_warps(c) => gpu::in_place::wait_in_place(c),
    "canonicalise" if c.target.tuning.small_register_words.is_some() =>
        loops::canonicalise(&mut c.function),
    "registers" => gpu::registers::choose_registers(c),
    "barriers" if !(c.waits_natively() && c.has_loose_barriers) => native::lower_barriers(&mut c.function),
    "thread-ids" => thread_ids::place_threads(c),
    "legalise-accesses" => {
        let is_vectorised_later = c.target.tuning.vectorising_cpu && !is_one_item(c);
        accesses::legalise(&mut c.function, c.target, is_vectorised_later)
    },
    "ceil-sign" if c.target.needs(Workaround::CeilSign) =>
        emulated_doubles::keep_sign_of_ceil(&mut c.function),
    "stack-calls" if c.target.needs(Workaround::StackCalls) => stack_calls::expand(&mut c.function),
    "emulated-doubles" if c.target.needs(Workaround::EmulatedDoubles) => {
        emulated_doubles::spell_out(&mut c.function);
        emulated_doubles::limit_operations(&c.function)?
    },
    "combined-atomics" if c.target.needs(Workaround::CombinedAtomics) =>
        combined_atomics::hide_addresses(&mut c.function),
    "simplify" => simplify(&mut c.function),
    "split-addresses" => addresses::split_addresses(c),
    "trailing-zeros" if c.target.needs(Workaround::TrailingZeros) =>
        trailing_zeros::hide_operands(&mut c.function),
    "speculated-division" if c.target.needs(Workaround::SpeculatedDivision) =>
        speculated_division::guard_divisors(&mut c.function),
    "constant-arguments" if c.target.needs(Workaround::ConstantArguments) =>
        constant_arguments::hide_constants(&mut c.function),
    "dot-operands" if c.target.needs(Workaround::DotOperands) =>
        dot_operands::hide_extensions(&mut c.function, c.variant.shape()),
    "merged-dots" if c.target.needs(Workaround::MergedDots) =>
        merged_dots::add_accumulators(&mut c.function),
    "latch-joins" if c.target.needs(Workaround::LatchJoins) =>
        latch_joins::leave_at_latches(&mut c.function),
    "sunk-shuffles" if c.target.needs(Workaround::SunkShuffles) =>
        sunk_shuffles::keep_in_loops(&mut c.function),
    "shuffles-in-place" if c.target.needs(Workaround::ShufflesInPlace) =>
        shuffles_in_place::separate_results(&mut c.function),
    "uniform-phis" if c.target.needs(Workaround::UniformPhis) =>
        uniform_phis::separate_operands(&mut c.function, c.variant.shape()),
    "arguments" => arguments::bind_arguments(c),
    "simplify" => simplify(&mut c.function),
    "provenance" => c.reach = analysis::reach(&c.function, &c.interface.arguments),
    "canonical-addresses" if c.target.features.negative_addresses =>
        canonical::extend_addresses(&mut c.function, c.target),
    "simplify" if c.target.features.negative_addresses => simplify(&mut c.function),
    "make-reducible" => loops::make_reducible(&mut c.function),
    "unify-latches" => loops::unify_latches(&mut c.function),
    "split-switch-edges" => loops::split_switch_edges(&mut c.function),
};

/// Other passes run these, until little changes. They have names so that they can be tested.
pub(crate) const PARTS: &[Pass] = passes! { c;
    "mem2reg" => mem2reg::mem2reg(&mut c.function),
    "reg2mem" => reg2mem::reg2mem(&mut c.function),
    "gvn" => gvn::gvn(&mut c.function),
    "unify-exits" => loops::unify_exits(&mut c.function),
    "dce" => dce::dce(&mut c.function),
    "simplify-cfg" => simplify_cfg::simplify_cfg(&mut c.function),
    "sroa" => sroa::sroa(&mut c.function),
    "infer-spaces" => address_spaces::infer_spaces(&mut c.function, c.callees.is_empty()),
};

fn for_each(c: &mut Compilation, pass: fn(&mut Function, &crate::Variant)) {
    let variant = c.variant.clone();
    c.functions().for_each(|function| pass(function, &variant));
}

fn inline_calls(c: &mut Compilation) {
    let functions = inline::inline(&c.take_functions(), c.variant.shape().threads() == Some(1));
    c.set_functions(functions);
}

/// Moves what it can from local memory into values, and gives generic accesses their spaces.
fn scalarise(c: &mut Compilation) {
    /// Each round can free the addresses that one more level of pointers kept in memory.
    const MAX_ROUNDS: usize = 4;
    let is_alone = c.callees.is_empty();
    for function in c.functions() {
        for round in 0..=MAX_ROUNDS {
            simplify(function);
            address_spaces::infer_spaces(function, is_alone);
            if round == MAX_ROUNDS || !function.contains(|op| matches!(op, Op::SlotAddress(_))) {
                break;
            }
            simplify(function);
            if !sroa::sroa(function) {
                break;
            }
        }
    }
}

fn merge_calls(c: &mut Compilation) {
    let (kernel, one_frame_each) = calls::merge(c.take_functions());
    c.interface.uses_stack =
        kernel.contains(|op| matches!(op, Op::StackPointer | Op::SetStackPointer));
    if c.interface.uses_stack {
        c.stack_bytes = frames::stack_size(c.variant.stack_bytes, one_frame_each);
    }
    c.function = kernel;
}

fn lacks_warps(c: &Compilation) -> bool {
    c.target.features.warps == Warps::Absent
}

fn is_one_item(c: &Compilation) -> bool {
    c.vector_lanes.is_some()
}
