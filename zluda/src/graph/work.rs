//! What a node does, with what the program needs to read its parameters back.

use std::collections::HashMap;
use std::sync::Arc;

use ext::cuda::*;
use parking_lot::Mutex;

use super::condition::Conditional;
use super::memory::{Request, Reservation};
use crate::operation::{Fill, Launch, Operation, StreamMemOps, Transfer};
use crate::stream::Event;

/// A C value that the driver keeps only to hand it back.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct OpaqueCopy<T>(pub T);

// SAFETY: the driver never follows a pointer in the value.
unsafe impl<T> Send for OpaqueCopy<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for OpaqueCopy<T> {}

pub enum Work {
    Empty,
    Kernel(Box<Kernel>),
    /// The description is absent if the copy was captured.
    Copy(Transfer, Option<Box<OpaqueCopy<CUDA_MEMCPY3D>>>),
    Fill(Fill),
    Host(Operation, OpaqueCopy<CUDA_HOST_NODE_PARAMS>),
    MemOps(StreamMemOps),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    Allocate(Arc<Reservation>, Box<Request>),
    Free(Arc<Reservation>),
    /// Runs the node's one graph.
    Child,
    /// Chooses among the node's graphs.
    Conditional(Conditional),
}

impl Work {
    pub fn kind(&self) -> CUgraphNodeType {
        match self {
            Self::Empty => CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Kernel(_) => CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy(..) => CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill(_) => CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Host(..) => CU_GRAPH_NODE_TYPE_HOST,
            Self::MemOps(_) => CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Self::Record(..) => CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(..) => CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Allocate(..) => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
            Self::Child => CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Conditional(_) => CU_GRAPH_NODE_TYPE_CONDITIONAL,
        }
    }

    /// The work has state at a fixed address, so its graph has no clone and only one executable.
    pub fn is_unique(&self) -> bool {
        matches!(self, Self::Allocate(..) | Self::Free(_) | Self::Conditional(_))
    }

    /// What a stream runs for the work, if it is of a type that needs no more.
    pub fn operation(&self) -> Option<Operation> {
        Some(match self {
            Self::Kernel(kernel) => Operation::Launch(kernel.launch.clone()),
            Self::Copy(transfer, _) => Operation::Copy(transfer.clone()),
            Self::Fill(fill) => Operation::Fill(fill.clone()),
            Self::Host(call, _) => call.clone(),
            Self::MemOps(words) => Operation::MemOps(words.clone()),
            _ => return None,
        })
    }

    /// Keeps what new parameters leave alone: a kernel's attributes.
    pub fn inherit(&mut self, former: &Self) -> crate::Result {
        match (self, former) {
            (Self::Kernel(kernel), Self::Kernel(former)) => kernel.imitate(former),
            _ => Ok(()),
        }
    }
}

/// What a capture makes of an operation. Work of the driver's own shows as a host node.
impl From<Operation> for Work {
    fn from(operation: Operation) -> Self {
        match operation {
            Operation::Launch(launch) => Self::Kernel(Box::new(Kernel::new(launch))),
            Operation::Copy(transfer) => Self::Copy(transfer, None),
            Operation::Fill(fill) => Self::Fill(fill),
            Operation::MemOps(words) => Self::MemOps(words),
            other => Self::Host(other, OpaqueCopy(CUDA_HOST_NODE_PARAMS::default())),
        }
    }
}

pub struct Kernel {
    pub launch: Launch,
    /// Attributes that do not change what the kernel computes.
    pub hints: HashMap<CUkernelNodeAttrID, OpaqueCopy<CUkernelNodeAttrValue>>,
    arguments: Arc<Mutex<Arguments>>,
}

/// The program's view of a launch's parameters.
#[derive(Default)]
struct Arguments {
    /// In units that align every parameter that a program might read in place.
    bytes: Vec<u128>,
    pointers: Vec<OpaqueCopy<*mut c_void>>,
}

impl Arguments {
    /// Both vectors stay where they are, unless they must grow.
    fn show(&mut self, launch: &Launch) {
        self.bytes.clear();
        self.bytes.extend(launch.parameters.chunks(size_of::<u128>()).map(|chunk| {
            u128::from_ne_bytes(std::array::from_fn(|at| chunk.get(at).copied().unwrap_or(0)))
        }));
        let start = self.bytes.as_mut_ptr().cast::<c_void>();
        let parameters = launch.function.code.kernel().parameters.iter();
        self.pointers.clear();
        self.pointers
            .extend(parameters.map(|it| OpaqueCopy(start.wrapping_byte_add(it.offset as usize))));
    }
}

impl Clone for Kernel {
    fn clone(&self) -> Self {
        Self { hints: self.hints.clone(), ..Self::new(self.launch.clone()) }
    }
}

impl Kernel {
    fn new(launch: Launch) -> Self {
        let mut arguments = Arguments::default();
        arguments.show(&launch);
        Self { launch, hints: HashMap::new(), arguments: Arc::new(arguments.into()) }
    }

    /// A pointer to each argument, valid as long as the node.
    pub fn argument_pointers(&self) -> *mut *mut c_void {
        self.arguments.lock().pointers.as_mut_ptr().cast()
    }

    /// Programs keep the array that they got from a node, since NVIDIA's driver never moves it.
    pub fn take_array_of(&mut self, former: &Self) {
        self.arguments = former.arguments.clone();
        self.arguments.lock().show(&self.launch);
    }

    pub fn set_cooperative(&mut self, cooperative: bool) -> crate::Result {
        let Launch { function, shape, parameters, .. } = self.launch.clone();
        self.launch = Launch::new(function, shape, parameters, cooperative)?;
        Ok(())
    }

    /// Takes the attributes of another kernel.
    pub fn imitate(&mut self, other: &Self) -> crate::Result {
        self.hints.clone_from(&other.hints);
        let cooperative = other.launch.cooperative;
        if cooperative == self.launch.cooperative {
            Ok(())
        } else {
            self.set_cooperative(cooperative)
        }
    }
}
