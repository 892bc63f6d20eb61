//! Fields of command words and descriptors, and masks of lanes.

use std::ops::RangeInclusive;

pub fn field(word: u32, bits: RangeInclusive<u32>) -> u32 {
    (word >> bits.start()) & ones(bits.end() - bits.start() + 1)
}

pub fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}

/// A mask of the low `count` bits, for a count of up to 32.
pub fn ones(count: u32) -> u32 {
    ((1u64 << count) - 1) as u32
}

/// The indices of the bits that are set, lowest first.
pub fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        index
    })
}

/// The 64-bit value in the two words from `index`.
pub fn qword(words: &[u32], index: usize) -> u64 {
    u64::from(words[index]) | u64::from(words[index + 1]) << 32
}
