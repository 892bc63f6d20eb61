//! The passes, in the order in which they run.

use ptx_ir::{Error, Function, Op, analysis};

use crate::compilation::Compilation;
use crate::interface::Form;
use crate::legalise::{
    addresses, arguments, bounds_checks, calls, canonical, frames, operations, shared, thread_ids,
    traps,
};
use crate::opt::{
    address_spaces, contract, dce, gvn, inline, known_bits, loops, mem2reg, reg2mem, simplify,
    simplify_cfg, specialise, sroa,
};
use crate::target::Workaround;
use crate::warps::lock_step;
use crate::workarounds::{emulated_doubles, stack_calls, trailing_zeros, vectoriser};
use crate::{cpu, expand, runtime, synchronise};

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
    "expand-approximations" => {
        let target = c.target;
        c.functions().for_each(|it| expand::expand_approximations(it, target))
    },
    "expand-matrices" => c.functions().for_each(expand::expand_matrices),
    "expand-textures" => c.functions().for_each(expand::expand_textures),
    "expand-mbarriers" => c.functions().for_each(expand::expand_mbarriers),
    "expand-halves" => c.functions().for_each(expand::expand_halves),
    "scalarise" => scalarise(c),
    "merge-calls" => merge_calls(c),
    "specialise-textures" => specialise::specialise(&mut c.function, &c.variant),
    "frames" => c.interface.local_bytes = frames::allocate(&mut c.function, c.stack_bytes)?,
    "traps" => traps::lower_exits(&mut c.function),
    "contract" => contract::contract(&mut c.function),
    "known-bits" => known_bits::fold_known_bits(&mut c.function, &c.variant),
    "simplify" => simplify(&mut c.function),
    "make-reducible" => loops::make_reducible(&mut c.function),
    "unify-latches" => loops::unify_latches(&mut c.function),
    "lock-step" => lock_step::mark_lock_step(&mut c.function, &c.variant),
    "shared-gap" if c.variant.check => bounds_checks::leave_gap(c),
    "synchronise" => synchronise::synchronise(c),
    "simplify" => simplify(&mut c.function),
    "make-reducible" => loops::make_reducible(&mut c.function),
    "vector-width" if c.target.tuning.vectorising_cpu => choose_vector_width(c)?,
    "reshape" if c.for_vectors => cpu::fold_block(c),
    "inductions" if c.for_vectors => cpu::share_counters(&mut c.function),
    "split-ids" if c.for_vectors => cpu::separate_columns(&mut c.function, &c.variant),
    "test-spaces" => address_spaces::test_spaces(&mut c.function),
    "dynamic-shared" => shared::place_dynamic(c),
    "bounds-checks" if c.variant.check => bounds_checks::check_accesses(c),
    "simplify" if c.variant.check => simplify(&mut c.function),
    "known-bits" if c.variant.check => known_bits::fold_known_bits(&mut c.function, &c.variant),
    "thread-ids" => thread_ids::place_threads(c),
    "legalise" => operations::legalise(&mut c.function, c.target),
    "ceil-sign" if c.target.needs(Workaround::CeilSign) =>
        emulated_doubles::keep_sign_of_ceil(&mut c.function),
    "stack-calls" if c.target.needs(Workaround::StackCalls) => stack_calls::expand(&mut c.function),
    "emulated-doubles" if c.target.needs(Workaround::EmulatedDoubles) =>
        {
emulated_doubles::spell_out(&mut c.function);
emulated_doubles::limit_operations(&c.function)?
},
    "simplify" => simplify(&mut c.function),
    "split-addresses" => addresses::split_addresses(c),
    "hide-extensions" if c.target.needs(Workaround::Vectoriser) =>
        vectoriser::hide_extensions(&mut c.function),
    "reveal-divergence" if c.target.needs(Workaround::Vectoriser) && c.for_vectors =>
        vectoriser::reveal_divergence(&mut c.function),
    "trailing-zeros" if c.target.needs(Workaround::TrailingZeros) =>
        trailing_zeros::hide_operands(&mut c.function),
    "constant-arguments" => runtime::hide_constants(&mut c.function),
    "arguments" => arguments::bind_arguments(c),
    "simplify" => simplify(&mut c.function),
    "provenance" => c.reach = analysis::reach(&c.function, &c.interface.arguments),
    "canonical-addresses" if c.target.features.negative_addresses =>
        canonical::extend_addresses(&mut c.function),
    "simplify" if c.target.features.negative_addresses => simplify(&mut c.function),
    "make-reducible" => loops::make_reducible(&mut c.function),
    "unify-latches" => loops::unify_latches(&mut c.function),
    "split-switch-edges" => loops::split_switch_edges(&mut c.function),
    "branch-hints" if c.target.tuning.llvm_intrinsics && c.for_vectors =>
        cpu::mark_usual_outcomes(&mut c.function),
};

/// Other passes run these, until little changes. They have names so that they can be tested.
pub(crate) const PARTS: &[Pass] = passes! { c;
    "mem2reg" => mem2reg::mem2reg(&mut c.function),
    "reg2mem" => reg2mem::reg2mem(&mut c.function),
    "gvn" => gvn::gvn(&mut c.function),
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

/// Goes by what a copy of the kernel comes to when it is made for vectors.
fn choose_vector_width(c: &mut Compilation) -> Result<(), Error> {
    c.for_vectors = true;
    if !c.target.tuning.lane_hints {
        return Ok(());
    }
    // Intel's vectoriser can make the scheduled form hang.
    if matches!(c.interface.form, Form::Scheduled { .. }) {
        c.lanes = Some(1);
    } else {
        let mut trial = c.clone();
        trial.variant.check = false;
        for pass in LOWERING.iter().skip_while(|pass| pass.name != "reshape") {
            if (pass.applies)(&trial) {
                (pass.run)(&mut trial)?;
            }
        }
        // Tests of 64-bit addresses are slow in vectors, which pay only for much other work.
        c.lanes =
            cpu::choose_lanes(&trial.function, trial.local_size()).or(c.variant.check.then_some(1));
    }
    c.for_vectors = c.lanes != Some(1);
    Ok(())
}
