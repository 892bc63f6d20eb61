//! How many blocks of a function the device runs at once.

use super::prelude::*;
use crate::module::function::Function;

fn count(number: c_int) -> Result<u32> {
    number.try_into().map_err(|_| CUDA_ERROR_INVALID_VALUE)
}

/// The one flag concerns a cache that OpenCL does not let us choose.
fn check_flags(flags: c_uint) -> Result {
    require!(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE.0)
}

pub fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<c_int>,
    function: Arc<Function>,
    threads: c_int,
    shared_bytes: usize,
    flags: c_uint,
) -> Result {
    check_flags(flags)?;
    blocks.set(function.attributes().resident_blocks(count(threads)?, shared_bytes)? as c_int)
}

pub fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<c_int>,
    function: Arc<Function>,
    threads: c_int,
    shared_bytes: usize,
) -> Result {
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_bytes, 0)
}

pub unsafe fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    grid: Out<c_int>,
    block: Out<c_int>,
    function: Arc<Function>,
    shared_bytes_for: CUoccupancyB2DSize,
    shared_bytes: usize,
    limit: c_int,
    flags: c_uint,
) -> Result {
    check_flags(flags)?;
    let most_threads = if limit == 0 { u32::MAX } else { count(limit)? };
    let (threads, blocks) = function.attributes().best_block(most_threads, |threads| {
        // SAFETY: the program gives a function of the block's size, or null.
        shared_bytes_for.map_or(shared_bytes, |bytes_for| unsafe { bytes_for(threads as c_int) })
    })?;
    grid.set(blocks as c_int)?;
    block.set(threads as c_int)
}

pub unsafe fn cuOccupancyMaxPotentialBlockSize(
    grid: Out<c_int>,
    block: Out<c_int>,
    function: Arc<Function>,
    bytes_for: CUoccupancyB2DSize,
    bytes: usize,
    limit: c_int,
) -> Result {
    // SAFETY: the program gives a function of the block's size, or null.
    unsafe {
        cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, bytes_for, bytes, limit, 0)
    }
}

pub fn cuOccupancyAvailableDynamicSMemPerBlock(
    bytes: Out<usize>,
    function: Arc<Function>,
    blocks: c_int,
    threads: c_int,
) -> Result {
    bytes.set(function.attributes().spare_shared_bytes(count(blocks)?, count(threads)?)? as usize)
}
