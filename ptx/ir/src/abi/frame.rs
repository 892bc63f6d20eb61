//! What lets the driver end a block that has made a wild access on an x86 processor.
//!
//! Each function has a frame pointer, and pushes `r15`, `r14`, `r13`, `r12` and `rbx` after it. While
//! a block runs, an aligned word of its outermost frame holds the kernel's mark.

/// The upper half of every mark.
const TAG: u64 = 0x7a6c_d5a1 << 32;

pub fn mark(kernel_name: &str) -> u64 {
    let hash =
        kernel_name.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(257) ^ u32::from(byte));
    TAG | u64::from(hash)
}

pub fn is_mark(word: u64) -> bool {
    word >> 32 == TAG >> 32
}
