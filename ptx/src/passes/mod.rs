//! Rewrites a lowered kernel until a writer can print it instruction by instruction.

mod addresses;
mod arguments;
mod bit_counts;
mod canonical;
mod checks;
mod doubles;
mod edit;
mod faults;
mod frames;
mod fusion;
mod geometry;
mod inline;
mod legalise;
mod long_division;
mod loops;
mod ranges;
mod services;
mod shared;
mod simplify;
mod slots;
mod spaces;
mod subroutines;
mod textures;
mod threading;
mod tidy;
mod variables;
mod vectors;

pub(crate) use shared::{ARENA_ALIGN, SharedMemory};

use crate::abi::{Form, Interface, Reach};
use crate::ir::{Binary, Function, Op, Program, Service, Space, Type, Unary, Value, verify};
use crate::target::{Target, Workaround};
use crate::{Doubles, Error, Variant, analysis};
use simplify::simplify;

/// A kernel that has only the operations that writers know.
pub(crate) struct Finished {
    pub(crate) function: Function,
    pub(crate) services: Vec<(Service, Function)>,
    pub(crate) interface: Interface,
    pub(crate) reach: Reach,
    /// The types of the arguments that are passed by value.
    pub(crate) argument_types: Vec<Type>,
    pub(crate) shared: SharedMemory,
    /// The number of unused buffer arguments that come last.
    pub(crate) spare_buffers: usize,
    /// The work-group size, if it is known.
    pub(crate) local_size: Option<[u32; 3]>,
    /// How many work-items the vendor's compiler must run as one vector, if that matters.
    pub(crate) lanes: Option<u32>,
}

impl Finished {
    /// The size of the local arena, if any instruction uses it.
    pub(crate) fn local_bytes(&self) -> Option<u32> {
        let is_local = |op: Op| op.access().is_some_and(|access| access.space == Space::Local);
        self.function.contains(is_local).then_some(self.interface.local_bytes.max(1))
    }
}

/// A kernel on its way through the passes.
#[derive(Clone)]
struct Compilation<'a> {
    target: &'a Target,
    variant: Variant,
    function: Function,
    interface: Interface,
    reach: Reach,
    parameter_bytes: u32,
    shared_bytes: u32,
    dynamic_shared_align: u32,
    has_dynamic_shared: bool,
    /// Where a checked kernel has a gap after its shared variables.
    shared_gap: Option<u32>,
    lock_step: bool,
    for_vectors: bool,
    stack_bytes: u32,
    argument_types: Vec<Type>,
}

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
    "textures": |c| textures::specialise(&mut c.function, &c.variant),
    "frames": |c| c.interface.local_bytes = frames::allocate(&mut c.function, c.stack_bytes)?,
    "exits": |c| faults::lower_exits(&mut c.function),
    "fuse": |c| fusion::fuse(&mut c.function),
    "ranges": |c| ranges::apply_ranges(&mut c.function, &c.variant),
    "simplify": |c| simplify(&mut c.function),
    "reducible": |c| loops::make_reducible(&mut c.function),
    "latches": |c| loops::unify_latches(&mut c.function),
    "lock-step": |c| threading::mark_lock_step(&mut c.function, &c.variant),
    "shared gap": |c| if c.variant.check { checks::leave_gap(c) },
    "synchronise": |c| threading::synchronise(c),
    "simplify": |c| simplify(&mut c.function),
    "reducible": |c| loops::make_reducible(&mut c.function),
};

/// Shows a CPU's compiler what neighbouring threads have in common. Scalar code is faster without.
const VECTORS: &[(&str, Pass)] = passes! {
    "rows": |c| vectors::fold_block(c),
    "counters": |c| vectors::share_counters(&mut c.function),
    "columns": |c| vectors::separate_columns(&mut c.function, &c.variant),
};

/// Leaves only what the writers know.
const LOWERING: &[(&str, Pass)] = passes! {
    "test spaces": |c| spaces::test_spaces(&mut c.function),
    "dynamic shared": |c| shared::place_dynamic(c),
    "checks": |c| if c.variant.check { checks::check_accesses(c) },
    "proven checks": |c| if c.variant.check { simplify(&mut c.function); ranges::apply_ranges(&mut c.function, &c.variant) },
    "place threads": |c| geometry::place_threads(c),
    "legalise": |c| legalise::legalise(&mut c.function, c.target),
    "ceil": |c| if c.target.needs(Workaround::CeilSign) { doubles::keep_sign_of_ceil(&mut c.function) },
    "long division": |c| if c.target.needs(Workaround::StackCalls) {
        long_division::expand(&mut c.function)
    },
    "doubles": |c| if c.target.needs(Workaround::EmulatedDoubles) {
        doubles::spell_out(&mut c.function)
    },
    "simplify": |c| simplify(&mut c.function),
    "split addresses": |c| addresses::split_addresses(c),
    "extensions": |c| if c.target.needs(Workaround::Vectoriser) { vectors::hide_extensions(&mut c.function) },
    "divergence": |c| if c.target.needs(Workaround::Vectoriser) && c.for_vectors { vectors::reveal_divergence(&mut c.function) },
    "bit counts": |c| if c.target.needs(Workaround::TrailingZeros) {
        bit_counts::hide_operands(&mut c.function)
    },
    "service calls": |c| services::hide_constants(&mut c.function),
    "arguments": |c| arguments::bind_arguments(c),
    "simplify": |c| simplify(&mut c.function),
    "reach": |c| c.reach = analysis::reach(&c.function, &c.interface.arguments),
    "canonical addresses": |c| if c.target.features.negative_addresses { canonical::extend_addresses(&mut c.function); simplify(&mut c.function) },
    "reducible": |c| loops::make_reducible(&mut c.function),
    "latches": |c| loops::unify_latches(&mut c.function),
    "switch edges": |c| loops::split_switch_edges(&mut c.function),
    "odds": |c| if c.target.tuning.llvm_intrinsics && c.for_vectors { vectors::mark_usual_outcomes(&mut c.function) },
};

/// `observe` sees the kernel after each named pass.
pub(crate) fn run(
    program: Program,
    parameter_bytes: u32,
    target: &Target,
    variant: &Variant,
    mut observe: impl FnMut(&str, &Function),
) -> Result<Finished, Error> {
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
        let lanes = vectors::choose_lanes(&trial.function, trial.local_size());
        // Tests of 64-bit addresses are slow in vectors, which pay only for much other work.
        Ok(lanes.or(self.variant.check.then_some(1)))
    }

    fn local_size(&self) -> Option<[u32; 3]> {
        match self.interface.flat_block {
            true => self.variant.threads().map(|threads| [threads, 1, 1]),
            false => self.variant.block,
        }
    }
}

/// Returns the kernel as one function, and the stack that one frame of each recursive one takes.
fn remove_calls(functions: &[Function], variant: &Variant) -> (Function, u32) {
    /// Each round can free the addresses that one more level of pointers kept in memory.
    const MAX_PROMOTIONS: usize = 4;

    let mut routines = inline::inline(functions, variant.threads() == Some(1));
    let alone = routines.len() == 1;
    for inline::Routine { function, .. } in &mut routines {
        geometry::specialise(function, variant);
        for round in 0..=MAX_PROMOTIONS {
            simplify(function);
            spaces::infer_spaces(function, alone);
            if function.slots.is_empty() || round == MAX_PROMOTIONS {
                break;
            }
            simplify(function);
            if !slots::promote_slots(function) {
                break;
            }
        }
    }
    subroutines::merge(routines)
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
        let line = function[value].origin.line;
        return Err(Error::unsupported(format!(
            "line {line} needs double precision, which the device lacks"
        )));
    }
    interface.uses_doubles = double.is_some();
    interface.exact_division = function.body_values().any(|value| {
        function[value].ty == Type::F32
            && matches!(function[value].op, Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt))
    });
    let lanes = if function.contains(geometry::is_subgroup_op) { Some(32) } else { lanes };
    let services = services::provide(&function, target)?;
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
