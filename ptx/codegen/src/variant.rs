//! The facts about a launch that a kernel can be specialised for.

use ptx_ir::BlockShape;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Variant {
    /// The block shape. Without one the kernel runs at any shape, more slowly.
    pub block: Option<[u32; 3]>,
    /// Blocks of any size have just one row, so that `%tid.x` counts lanes and warps.
    pub one_dimensional: bool,
    /// Room for this much dynamic shared memory is built into the kernel, for devices that limit
    /// local arguments more than local variables. Without it the room is an argument.
    pub dynamic_shared_bytes: Option<u32>,
    /// The size of each thread's stack, in kernels that recurse.
    pub stack_bytes: u32,
    /// The offset of each handle of a texture or surface among the parameters, and its upper half.
    pub texture_kinds: Vec<(u32, u32)>,
    /// Use the scheduled form even where a faster one is right.
    pub force_scheduled: bool,
    /// Test each memory access.
    pub check: bool,
}

impl Default for Variant {
    fn default() -> Self {
        Self {
            block: None,
            one_dimensional: false,
            dynamic_shared_bytes: None,
            stack_bytes: 1024,
            texture_kinds: Vec::new(),
            force_scheduled: false,
            check: false,
        }
    }
}

impl Variant {
    pub(crate) fn shape(&self) -> BlockShape {
        match self.block {
            Some(sizes) => BlockShape::exactly(sizes),
            None if self.one_dimensional => {
                BlockShape { sizes: [None, Some(1), Some(1)], whole_warp_rows: false }
            }
            None => BlockShape::default(),
        }
    }
}
