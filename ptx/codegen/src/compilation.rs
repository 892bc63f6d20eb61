//! A kernel during and after the passes.

use crate::Variant;
use crate::interface::Interface;
use crate::target::Target;
use ptx_ir::abi::Reach;
use ptx_ir::{Function, Op, RuntimeCall, Space, Type};

/// A kernel that has only the operations that writers know.
pub struct Finished {
    pub function: Function,
    pub(crate) services: Vec<(RuntimeCall, Function)>,
    pub interface: Interface,
    pub reach: Reach,
    /// The types of the arguments that are passed by value.
    pub(crate) argument_types: Vec<Type>,
    pub(crate) shared: SharedMemory,
    /// The number of unused buffer arguments that come last.
    pub spare_buffers: usize,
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
pub(crate) struct Compilation<'a> {
    pub(crate) target: &'a Target,
    pub(crate) variant: Variant,
    pub(crate) function: Function,
    pub(crate) interface: Interface,
    pub(crate) reach: Reach,
    pub(crate) parameter_bytes: u32,
    pub(crate) shared_bytes: u32,
    pub(crate) dynamic_shared_align: u32,
    pub(crate) has_dynamic_shared: bool,
    /// Where a checked kernel has a gap after its shared variables.
    pub(crate) shared_gap: Option<u32>,
    pub(crate) lock_step: bool,
    pub(crate) for_vectors: bool,
    pub(crate) stack_bytes: u32,
    pub(crate) argument_types: Vec<Type>,
}

/// Where the writer finds shared memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SharedMemory {
    Unused,
    Variable {
        bytes: u32,
    },
    /// The kernel's last argument.
    Argument,
}

/// The alignment of both arenas: that of the widest access.
pub(crate) const ARENA_ALIGN: u32 = 32;
