//! What is known of the thread block that a kernel runs in.

pub const WARP_SIZE: u32 = 32;
pub const MAX_BLOCK_THREADS: u32 = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockShape {
    /// The size along each axis, where it is known.
    pub sizes: [Option<u32>; 3],
    /// The size along x is a multiple of the warp size, whether or not it is known.
    pub whole_warp_rows: bool,
}

impl BlockShape {
    pub fn exactly(sizes: [u32; 3]) -> Self {
        Self { sizes: sizes.map(Some), whole_warp_rows: sizes[0].is_multiple_of(WARP_SIZE) }
    }

    pub fn size(self, axis: u8) -> Option<u32> {
        self.sizes[usize::from(axis)]
    }

    /// The three sizes, if all are known.
    pub fn known(self) -> Option<[u32; 3]> {
        Some([self.size(0)?, self.size(1)?, self.size(2)?])
    }

    pub fn threads(self) -> Option<u32> {
        Some(self.known()?.into_iter().fold(1, u32::saturating_mul))
    }

    pub fn has_full_warps(self) -> bool {
        self.whole_warp_rows || self.threads().is_some_and(|threads| threads % WARP_SIZE == 0)
    }

    pub fn has_one_row(self) -> bool {
        self.size(1) == Some(1) && self.size(2) == Some(1)
    }
}
