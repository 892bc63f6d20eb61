//! Rewrites a lowered kernel until a writer can print it instruction by instruction.

use ptx_ir::abi::Reach;
use ptx_ir::{Binary, Error, Function, Op, Program, Type, Unary, Value, analysis, verify};

use crate::compilation::{Compilation, Finished};
use crate::interface::{Form, Interface};
use crate::legalise::{
    addresses, arguments, bounds_checks, calls, canonical, frames, operations, shared, thread_ids,
    traps,
};
use crate::opt::{address_spaces, contract, inline, known_bits, loops, simplify, specialise, sroa};
use crate::target::{Doubles, Target, Workaround};
use crate::warps::lock_step;
use crate::workarounds::{emulated_doubles, stack_calls, trailing_zeros, vectoriser};
use crate::{Variant, cpu, runtime, synchronise};

type Pass = fn(&mut Compilation) -> Result<(), Error>;

macro_rules! passes {
    ($($name:literal: |$c:ident| $body:expr,)*) => {
        &[$(($name, |$c| {
            $body;
            Ok(())
        })),*]
    };
}

/// Gives the threads their meaning on OpenCL.
const THREADS: &[(&str, Pass)] = passes! {
    "textures": |c| specialise::specialise(&mut c.function, &c.variant),
    "frames": |c| c.interface.local_bytes = frames::allocate(&mut c.function, c.stack_bytes)?,
    "exits": |c| traps::lower_exits(&mut c.function),
    "fuse": |c| contract::contract(&mut c.function),
    "ranges": |c| known_bits::fold_known_bits(&mut c.function, &c.variant),
    "simplify": |c| simplify(&mut c.function),
    "reducible": |c| loops::make_reducible(&mut c.function),
    "latches": |c| loops::unify_latches(&mut c.function),
    "lock-step": |c| lock_step::mark_lock_step(&mut c.function, &c.variant),
    "shared gap": |c| if c.variant.check { bounds_checks::leave_gap(c) },
    "synchronise": |c| synchronise::synchronise(c),
    "simplify": |c| simplify(&mut c.function),
    "reducible": |c| loops::make_reducible(&mut c.function),
};

/// Shows a CPU's compiler what neighbouring threads have in common. Scalar code is faster without.
const VECTORS: &[(&str, Pass)] = passes! {
    "rows": |c| cpu::fold_block(c),
    "counters": |c| cpu::share_counters(&mut c.function),
    "columns": |c| cpu::separate_columns(&mut c.function, &c.variant),
};

/// Leaves only what the writers know.
const LOWERING: &[(&str, Pass)] = passes! {
    "test spaces": |c| address_spaces::test_spaces(&mut c.function),
    "dynamic shared": |c| shared::place_dynamic(c),
    "checks": |c| if c.variant.check { bounds_checks::check_accesses(c) },
    "proven checks": |c| if c.variant.check { simplify(&mut c.function); known_bits::fold_known_bits(&mut c.function, &c.variant) },
    "place threads": |c| thread_ids::place_threads(c),
    "legalise": |c| operations::legalise(&mut c.function, c.target),
    "ceil": |c| if c.target.needs(Workaround::CeilSign) { emulated_doubles::keep_sign_of_ceil(&mut c.function) },
    "long division": |c| if c.target.needs(Workaround::StackCalls) {
        stack_calls::expand(&mut c.function)
    },
    "doubles": |c| if c.target.needs(Workaround::EmulatedDoubles) {
        emulated_doubles::spell_out(&mut c.function)
    },
    "simplify": |c| simplify(&mut c.function),
    "split addresses": |c| addresses::split_addresses(c),
    "extensions": |c| if c.target.needs(Workaround::Vectoriser) { vectoriser::hide_extensions(&mut c.function) },
    "divergence": |c| if c.target.needs(Workaround::Vectoriser) && c.for_vectors { vectoriser::reveal_divergence(&mut c.function) },
    "bit counts": |c| if c.target.needs(Workaround::TrailingZeros) {
        trailing_zeros::hide_operands(&mut c.function)
    },
    "service calls": |c| runtime::hide_constants(&mut c.function),
    "arguments": |c| arguments::bind_arguments(c),
    "simplify": |c| simplify(&mut c.function),
    "reach": |c| c.reach = analysis::reach(&c.function, &c.interface.arguments),
    "canonical addresses": |c| if c.target.features.negative_addresses { canonical::extend_addresses(&mut c.function); simplify(&mut c.function) },
    "reducible": |c| loops::make_reducible(&mut c.function),
    "latches": |c| loops::unify_latches(&mut c.function),
    "switch edges": |c| loops::split_switch_edges(&mut c.function),
    "odds": |c| if c.target.tuning.llvm_intrinsics && c.for_vectors { cpu::mark_usual_outcomes(&mut c.function) },
};

/// `observe` sees the kernel after each named pass.
pub fn run(
    program: Program,
    parameter_bytes: u32,
    target: &Target,
    variant: &Variant,
    mut observe: impl FnMut(&str, &Function),
) -> Result<Finished, Error> {
    let target = &target.as_writable();
    program.functions.iter().try_for_each(verify)?;
    let (function, one_frame_each) = remove_calls(&program.functions, variant);
    let uses_stack = function.contains(|op| matches!(op, Op::StackPointer | Op::SetStackPointer));
    let mut compilation = Compilation {
        target,
        variant: variant.clone(),
        function,
        interface: blank_interface(uses_stack),
        reach: Reach::default(),
        parameter_bytes,
        shared_bytes: program.shared_bytes,
        dynamic_shared_align: program.dynamic_shared_align,
        has_dynamic_shared: false,
        shared_gap: None,
        lock_step: program.lock_step,
        for_vectors: false,
        stack_bytes: if uses_stack {
            frames::stack_size(variant.stack_bytes, one_frame_each)
        } else {
            0
        },
        argument_types: Vec::new(),
    };
    observe("calls", &compilation.function);
    compilation.apply(THREADS, &mut observe)?;
    let lanes = if target.tuning.vectorising_cpu { compilation.try_vectors()? } else { None };
    compilation.for_vectors = target.tuning.vectorising_cpu && lanes != Some(1);
    if compilation.for_vectors {
        compilation.apply(VECTORS, &mut observe)?;
    }
    compilation.apply(LOWERING, &mut observe)?;
    finish(compilation, lanes)
}

impl Compilation<'_> {
    fn apply(
        &mut self,
        passes: &[(&str, Pass)],
        observe: &mut impl FnMut(&str, &Function),
    ) -> Result<(), Error> {
        for (name, pass) in passes {
            pass(self)?;
            observe(name, &self.function);
            if cfg!(debug_assertions) {
                let blame =
                    |error: Error| Error::internal(format!("after `{name}`: {}", error.message));
                verify(&self.function).map_err(blame)?;
            }
        }
        Ok(())
    }

    /// Chooses the lanes by what a copy of the kernel comes to when it is made for vectors.
    fn try_vectors(&self) -> Result<Option<u32>, Error> {
        if !self.target.tuning.lane_hints {
            return Ok(None);
        }
        // Intel's vectoriser can make the scheduled form hang.
        if matches!(self.interface.form, Form::Scheduled { .. }) {
            return Ok(Some(1));
        }
        let mut trial = self.clone();
        trial.variant.check = false;
        trial.apply(VECTORS, &mut |_, _| {})?;
        trial.apply(LOWERING, &mut |_, _| {})?;
        let lanes = cpu::choose_lanes(&trial.function, trial.local_size());
        // Tests of 64-bit addresses are slow in vectors, which pay only for much other work.
        Ok(lanes.or(self.variant.check.then_some(1)))
    }

    fn local_size(&self) -> Option<[u32; 3]> {
        match self.interface.flat_block {
            true => self.variant.shape().threads().map(|threads| [threads, 1, 1]),
            false => self.variant.block,
        }
    }
}

/// Returns the kernel as one function, and the stack that one frame of each recursive one takes.
fn remove_calls(functions: &[Function], variant: &Variant) -> (Function, u32) {
    /// Each round can free the addresses that one more level of pointers kept in memory.
    const MAX_PROMOTIONS: usize = 4;

    let mut routines = inline::inline(functions, variant.shape().threads() == Some(1));
    let alone = routines.len() == 1;
    for inline::Routine { function, .. } in &mut routines {
        thread_ids::specialise(function, variant);
        for round in 0..=MAX_PROMOTIONS {
            simplify(function);
            address_spaces::infer_spaces(function, alone);
            if function.slots.is_empty() || round == MAX_PROMOTIONS {
                break;
            }
            simplify(function);
            if !sroa::sroa(function) {
                break;
            }
        }
    }
    calls::merge(routines)
}

fn blank_interface(uses_stack: bool) -> Interface {
    Interface {
        arguments: Vec::new(),
        form: Form::Direct,
        flat_block: false,
        folded_row: None,
        flat_grid: false,
        scratch_bytes_per_block: 0,
        local_bytes: 0,
        uses_stack,
        uses_doubles: false,
        exact_division: false,
        unoptimised: false,
    }
}

fn finish(mut compilation: Compilation, lanes: Option<u32>) -> Result<Finished, Error> {
    let shared = shared::provide(&mut compilation)?;
    let local_size = compilation.local_size();
    let Compilation { function, mut interface, reach, argument_types, target, .. } = compilation;
    verify(&function)?;
    let is_double = |value: Value| function[value].ty.lane() == Type::F64;
    let double = function
        .body_values()
        .find(|&v| is_double(v) || function[v].args.iter().any(|&a| is_double(a)));
    if let Some(value) = double.filter(|_| target.features.doubles == Doubles::Absent) {
        let line = function[value].location.line;
        return Err(Error::unsupported(format!(
            "line {line} needs double precision, which the device lacks"
        )));
    }
    interface.uses_doubles = double.is_some();
    interface.exact_division = function.body_values().any(|value| {
        function[value].ty == Type::F32
            && matches!(function[value].op, Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt))
    });
    let lanes = if function.contains(thread_ids::is_subgroup_op) { Some(32) } else { lanes };
    let services = runtime::provide(&function, target)?;
    Ok(Finished {
        function,
        services,
        interface,
        reach,
        argument_types,
        shared,
        spare_buffers: 0,
        local_size,
        lanes,
    })
}
