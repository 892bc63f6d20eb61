//! Matoušek's affine scrambling of Sobol's sequences: a triangular matrix and a constant for each dimension.
//!
//! A bit of the result depends on no less significant bit. So the points stay stratified, and the upper
//! halves of the 64-bit tables serve as the 32-bit ones.

use libs_core::log::{self, Level};

/// NVIDIA's tables come from random numbers that are not published.
pub fn warn_of_difference() {
    log::say(Level::Warn, || {
        "scrambled Sobol numbers are sound, but not NVIDIA's: its tables need ZLUDA_LIBRARIES=system"
            .into()
    });
}

/// A term of SplitMix64. It is written here because the numbers must be the same in every release.
fn random(dimension: usize, index: usize) -> u64 {
    let mut bits = ((65 * dimension + index + 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

pub fn constant(dimension: usize) -> u64 {
    random(dimension, 64)
}

pub fn vectors(dimension: usize, plain: [u64; 64]) -> [u64; 64] {
    let columns: [u64; 64] =
        std::array::from_fn(|bit| 1 << bit | random(dimension, bit) & ((1 << bit) - 1));
    let times_matrix =
        |vector: u64| (0..64).fold(0, |sum, bit| sum ^ (columns[bit] * (vector >> bit & 1)));
    plain.map(times_matrix)
}
