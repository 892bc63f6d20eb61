//! The contract between a translated kernel and the driver that launches it.

pub mod address;
pub mod check;
mod reach;
pub mod services;
pub mod texture;

use serde::{Deserialize, Serialize};

pub use reach::Reach;

/// The name of the OpenCL kernel in every translation. CUDA's names need not be legal there.
pub const ENTRY_POINT: &str = "cuda_kernel";

/// A value that the driver supplies at each launch, beside the kernel's own parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Hidden {
    /// The address of the module's `.global` and `.const` variables.
    Globals,
    /// The address of the module's managed variables.
    Managed,
    /// The address of the context's block of device memory, laid out as [`services::context`].
    Context,
    /// The address of the context's `printf` ring, laid out as [`services::output`].
    Output,
    /// The address of the context's heap, laid out as [`services::heap`].
    Heap,
    /// The address of the context's textures and surfaces, laid out as [`texture::table`].
    Textures,
    /// The address of the context's pinned words. The first holds a [`Fault`], or 0.
    Signals,
    /// The address of a copy of the parameters, aligned to 256, that lasts as long as the launch.
    Parameters,
    /// The address of the grid barrier's workspace in a cooperative launch, otherwise 0.
    GridWorkspace,
    /// The address of [`Interface::scratch_bytes_per_block`] bytes for each block of the grid.
    Scratch,
    /// For a kernel that tests its accesses.
    Check(check::Value),
    /// 0, which the vendor's compiler must not know.
    Zero,
    /// The launch's dynamic shared memory size.
    DynamicSharedBytes,
    /// The block's size along an axis from 0 to 2.
    BlockSize(u8),
    /// The grid's size along an axis from 0 to 2.
    GridSize(u8),
}

impl Hidden {
    /// The size of the argument in bytes.
    pub fn size(self) -> u32 {
        match self {
            Self::DynamicSharedBytes | Self::BlockSize(_) | Self::GridSize(_) => 4,
            _ => 8,
        }
    }
}

/// One argument of the OpenCL kernel. All but the last kind are set by value, addresses too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    /// These bytes of the CUDA kernel's packed parameters.
    Parameter {
        offset: u32,
        size: u32,
    },
    Hidden(Hidden),
    /// Local memory: this many bytes plus the launch's dynamic shared memory.
    SharedMemory {
        fixed_bytes: u32,
    },
}

/// Why a kernel stopped itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Fault {
    Trap = 1,
    Assertion = 2,
    StackOverflow = 3,
    /// An indirect call to something that is no function.
    BadCall = 4,
    IllegalAddress = 5,
    MisalignedAddress = 6,
}

/// How a kernel's threads wait for each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Direct,
    Guarded,
    Scheduled { reason: String },
}

/// How to build and launch a translated kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    pub arguments: Vec<Argument>,
    pub form: Form,
    /// The work-group is the block's threads in one row.
    pub flat_block: bool,
    /// The work-group is the block's one row, folded into rows of this many threads.
    pub folded_row: Option<u32>,
    /// The work-groups are the grid's blocks in one row.
    pub flat_grid: bool,
    pub scratch_bytes_per_block: u32,
    /// Local memory in each thread, the stack included.
    pub local_bytes: u32,
    /// The translation depends on [`crate::Variant::stack_bytes`].
    pub uses_stack: bool,
    pub uses_doubles: bool,
    /// The build must round single-precision division and square root correctly.
    pub exact_division: bool,
    /// The vendor's compiler would take minutes to optimise the kernel.
    pub unoptimised: bool,
}

impl Interface {
    /// The global and local work sizes of a launch.
    pub fn work_sizes(&self, grid: [u32; 3], block: [u32; 3]) -> ([usize; 3], [usize; 3]) {
        let shape = |sizes: [u32; 3], flat: bool| {
            let sizes = sizes.map(|size| size as usize);
            if flat { [sizes.iter().product(), 1, 1] } else { sizes }
        };
        let groups = shape(grid, self.flat_grid);
        let folded = self.folded_row.map(|row| [row, block[0] / row, 1]);
        let local = shape(folded.unwrap_or(block), self.flat_block);
        ([0, 1, 2].map(|axis| groups[axis].saturating_mul(local[axis])), local)
    }
}
