//! How the driver builds and launches a translated kernel.

use ptx_ir::abi::Argument;
use serde::{Deserialize, Serialize};

/// The name of the OpenCL kernel in every translation. CUDA's names need not be legal there.
pub const ENTRY_POINT: &str = "cuda_kernel";

/// How a kernel's threads wait for each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    /// All threads reach each barrier together, and no lane waits for one that is elsewhere.
    Direct,
    /// Some threads may exit and leave a barrier out.
    Guarded,
    /// Threads may have to wait in other ways, and are suspended if they do.
    Scheduled { reason: String },
}

/// How to build and launch a translated kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    pub arguments: Vec<Argument>,
    pub form: Form,
    /// The work-group is the block's threads in one row.
    pub flat_block: bool,
    /// The work-group is the block's one row, folded into rows of this many threads. At 0 it is one
    /// work-item, which runs the whole block. With `flat_block` it is this many, which share the threads.
    pub folded_row: Option<u32>,
    /// The work-groups are the grid's blocks in one row.
    pub flat_grid: bool,
    pub scratch_bytes_per_block: u32,
    /// Private memory in each work-item, the stack included.
    pub local_bytes: u32,
    /// The translation depends on [`crate::Variant::stack_bytes`].
    pub uses_stack: bool,
    pub uses_doubles: bool,
    /// The build must round single-precision division and square root correctly.
    pub exact_division: bool,
    /// The vendor's compiler must not optimise the kernel. The driver sets it too, once that compiler has crashed.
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
        let folded = self.folded_row.map(|row| match block[0].checked_div(row) {
            None => [1; 3],
            Some(_) if self.flat_block => [row, 1, 1],
            Some(rows) => [row, rows, 1],
        });
        let local = shape(folded.unwrap_or(block), self.flat_block);
        ([0, 1, 2].map(|axis| groups[axis].saturating_mul(local[axis])), local)
    }
}
