//! Memory that both kernels and host functions reach.

use std::ptr;

use ext::cuda::*;
use parking_lot::Mutex;

use crate::Result;
use crate::driver::cuda;
use crate::queue::despite_capture;

const SMALLEST_BYTES: usize = 4096;
/// Spare blocks beyond this are freed when another is needed.
const KEPT_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
struct Block {
    address: u64,
    bytes: usize,
    context: usize,
    id: u64,
}

impl Block {
    /// The end of its context frees a block, and another allocation may then have its address.
    fn is_alive(&self) -> bool {
        buffer_id(self.address).is_ok_and(|id| id == self.id)
    }
}

fn buffer_id(address: u64) -> Result<u64> {
    let mut id = 0;
    let (name, answer) = (CU_POINTER_ATTRIBUTE_BUFFER_ID, (&raw mut id).cast());
    // SAFETY: there is one attribute, and room for its answer.
    unsafe { cuda!(cuPointerGetAttributes(1, &name, &answer, address)) }.map(|()| id)
}

static SPARE: Mutex<Vec<Block>> = Mutex::new(Vec::new());

/// Dropping it calls nothing of the driver's, so a host function may own it.
pub struct Pinned(Block);

impl Pinned {
    pub fn new(bytes: i64) -> Result<Self> {
        let bytes = (bytes.max(0) as usize).max(SMALLEST_BYTES).next_power_of_two();
        let mut context = ptr::null_mut();
        // SAFETY: the pointer is valid for one write.
        unsafe { cuda!(cuCtxGetCurrent(&mut context)) }?;
        let context = context.addr();
        let take = || {
            let mut spare = SPARE.lock();
            let found = spare.iter().rposition(|it| it.context == context && it.bytes == bytes);
            found.map(|index| spare.swap_remove(index))
        };
        if let Some(block) = std::iter::from_fn(take).find(Block::is_alive) {
            return Ok(Self(block));
        }
        despite_capture(|| {
            trim()?;
            let mut address = ptr::null_mut();
            // SAFETY: the pointer is valid for one write.
            unsafe { cuda!(cuMemHostAlloc(&mut address, bytes, 0)) }?;
            let address = address as u64;
            Ok(Self(Block { address, bytes, context, id: buffer_id(address)? }))
        })
    }

    pub fn address(&self) -> u64 {
        self.0.address
    }
}

fn trim() -> Result {
    let mut spare = SPARE.lock();
    if spare.iter().map(|it| it.bytes).sum::<usize>() <= KEPT_BYTES {
        return Ok(());
    }
    let blocks = std::mem::take(&mut *spare);
    // Freeing waits for host functions, and those may give blocks back.
    drop(spare);
    for block in blocks.into_iter().filter(Block::is_alive) {
        // SAFETY: the block is ours, and nothing uses it.
        unsafe { cuda!(cuMemFreeHost(block.address as *mut c_void)) }?;
    }
    Ok(())
}

impl Drop for Pinned {
    fn drop(&mut self) {
        SPARE.lock().push(self.0);
    }
}
