//! The contract between a translated kernel and the driver that launches it.

pub mod address;
pub mod check;
pub mod frame;
mod reach;
pub mod services;
pub mod texture;

use num_enum::TryFromPrimitive;
use serde::{Deserialize, Serialize};

pub use reach::Reach;

/// A value that the driver supplies at each launch, beside the kernel's own parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Implicit {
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
    /// The address of the interface's `scratch_bytes_per_block` bytes for each block of the grid.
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

impl Implicit {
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
    Hidden(Implicit),
    /// Local memory: this many bytes plus the launch's dynamic shared memory.
    SharedMemory {
        fixed_bytes: u32,
    },
}

/// Why a kernel stopped itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, TryFromPrimitive)]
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
