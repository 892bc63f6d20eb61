//! A kernel during and after the passes.

use ptx_ir::abi::Reach;
use ptx_ir::{Function, Op, Program, RuntimeCall, Space, Type, WARP_SIZE};

use crate::Variant;
use crate::interface::{Form, Interface};
use crate::target::{Progress, Target, Warps};

/// A kernel that has only the operations that writers know.
pub struct Finished {
    pub function: Function,
    pub services: Vec<(RuntimeCall, Function)>,
    pub interface: Interface,
    pub reach: Reach,
    /// The types of the arguments that are passed by value.
    pub(crate) argument_types: Vec<Type>,
    pub shared: SharedMemory,
    /// The number of unused buffer arguments that come last.
    pub spare_buffers: usize,
    /// The work-group size, if it is known.
    pub local_size: Option<[u32; 3]>,
    /// How many work-items the vendor's compiler must run as one vector, if that matters.
    pub(crate) lanes: Option<u32>,
    pub(crate) flush_mode: bool,
    pub(crate) large_registers: bool,
}

impl Finished {
    /// The size of the local arena, if any instruction uses it.
    pub(crate) fn local_bytes(&self) -> Option<u32> {
        let is_local = |op: Op| op.access().is_some_and(|access| access.space == Space::Local);
        self.function.contains(is_local).then_some(self.interface.local_bytes.max(1))
    }
}

/// Memory of a block in which its warps meet.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    /// The offset leaves out dynamic shared memory, if the table comes after that.
    Shared { offset: u32, is_after_dynamic: bool },
    /// In global memory, for a kernel that takes all shared memory itself.
    Scratch { offset: u32 },
}

/// A kernel on its way through the passes.
pub(crate) struct Compilation<'a> {
    pub(crate) target: &'a Target,
    pub(crate) variant: Variant,
    pub(crate) function: Function,
    /// The functions that the kernel calls, until they are merged into it.
    pub(crate) callees: Vec<Function>,
    pub(crate) interface: Interface,
    pub(crate) reach: Reach,
    pub(crate) parameter_bytes: u32,
    pub(crate) shared_bytes: u32,
    pub(crate) dynamic_shared_align: u32,
    pub(crate) has_dynamic_shared: bool,
    /// Where a checked kernel has a gap after its shared variables.
    pub(crate) shared_gap: Option<u32>,
    pub(crate) lock_step: bool,
    pub(crate) barrier_table: Option<Table>,
    pub(crate) is_coroutine: bool,
    /// Warps may reach different barriers, or exit before one.
    pub(crate) has_loose_barriers: bool,
    /// The kernel runs in the mode in which all float arithmetic flushes subnormals.
    pub(crate) flush_mode: bool,
    pub(crate) large_registers: bool,
    /// If the block becomes one work-item, the number of lanes of its vectors.
    pub(crate) vector_lanes: Option<u32>,
    pub(crate) stack_bytes: u32,
    pub(crate) argument_types: Vec<Type>,
}

impl<'a> Compilation<'a> {
    pub(crate) fn new(
        program: Program,
        parameter_bytes: u32,
        target: &'a Target,
        variant: &Variant,
    ) -> Self {
        let mut compilation = Self {
            target,
            variant: variant.clone(),
            function: Function::default(),
            callees: Vec::new(),
            interface: blank_interface(),
            reach: Reach::default(),
            parameter_bytes,
            shared_bytes: program.shared_bytes,
            dynamic_shared_align: program.dynamic_shared_align,
            has_dynamic_shared: false,
            shared_gap: None,
            lock_step: program.lock_step,
            barrier_table: None,
            is_coroutine: false,
            has_loose_barriers: false,
            flush_mode: false,
            large_registers: false,
            vector_lanes: None,
            stack_bytes: 0,
            argument_types: Vec::new(),
        };
        compilation.set_functions(program.functions);
        compilation
    }

    /// The kernel comes first.
    pub(crate) fn functions(&mut self) -> impl Iterator<Item = &mut Function> {
        std::iter::once(&mut self.function).chain(&mut self.callees)
    }

    pub(crate) fn take_functions(&mut self) -> Vec<Function> {
        let mut functions = vec![std::mem::take(&mut self.function)];
        functions.append(&mut self.callees);
        functions
    }

    pub(crate) fn set_functions(&mut self, mut functions: Vec<Function>) {
        self.function = functions.remove(0);
        self.callees = functions;
    }

    pub(crate) fn to_program(&self) -> Program {
        Program {
            lock_step: self.lock_step,
            functions: std::iter::once(&self.function).chain(&self.callees).cloned().collect(),
            shared_bytes: self.shared_bytes,
            dynamic_shared_align: self.dynamic_shared_align,
        }
    }

    /// What the passes have found that is not in the IR.
    pub(crate) fn decisions(&self) -> [String; 9] {
        let interface = &self.interface;
        [
            format!("form: {:?}", interface.form),
            format!("vector lanes: {:?}", self.vector_lanes),
            format!("local bytes: {}", interface.local_bytes),
            format!("flat block: {}, flat grid: {}", interface.flat_block, interface.flat_grid),
            format!("arguments: {:?}", interface.arguments),
            format!("{:?}", self.reach),
            format!("flush mode: {}", self.flush_mode),
            format!("large registers: {}", self.large_registers),
            format!("shared gap: {:?}", self.shared_gap),
        ]
    }

    /// A thread that is alone in its block has nobody to wait for.
    pub(crate) fn is_alone(&self) -> bool {
        self.variant.shape().threads() == Some(1) && !self.variant.force_scheduled
    }

    /// For a block that is too large for a GPU's work-group, the work-items that each run two threads.
    pub(crate) fn folded_items(&self) -> Option<u32> {
        let threads = self.variant.shape().threads()?;
        (self.target.features.warps == Warps::Linear && threads > self.target.limits.group_items)
            .then(|| threads.div_ceil(2).next_multiple_of(WARP_SIZE))
    }

    pub(crate) fn progress(&self) -> Progress {
        if self.folded_items().is_some() { Progress::None } else { self.target.features.progress }
    }

    /// The hardware itself suspends the lanes that wait.
    pub(crate) fn waits_natively(&self) -> bool {
        self.progress() == Progress::Lanes && !self.variant.force_scheduled
    }

    /// The number of threads that run in lock step.
    pub(crate) fn lanes(&self) -> u32 {
        self.vector_lanes.unwrap_or(WARP_SIZE)
    }

    pub(crate) fn local_size(&self) -> Option<[u32; 3]> {
        match self.interface.flat_block {
            _ if self.vector_lanes.is_some() => Some([1; 3]),
            true => self
                .folded_items()
                .or(self.variant.shape().threads())
                .map(|threads| [threads, 1, 1]),
            false => self.variant.block,
        }
    }
}

fn blank_interface() -> Interface {
    Interface {
        arguments: Vec::new(),
        form: Form::Direct,
        flat_block: false,
        folded_row: None,
        flat_grid: false,
        scratch_bytes_per_block: 0,
        local_bytes: 0,
        uses_stack: false,
        uses_doubles: false,
        exact_division: false,
        unoptimised: false,
    }
}

/// Where the emitter finds shared memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SharedMemory {
    Unused,
    Variable {
        bytes: u32,
    },
    /// The kernel's last argument.
    Argument,
}

/// The alignment of both arenas: that of the widest access.
pub(crate) const ARENA_ALIGN: u32 = 32;
