//! Where the elements of a matrix are among the lanes and registers of a warp, as on NVIDIA's
//! hardware.
//!
//! In every layout, each bit of the lane number and each bit of an element's number in its lane
//! is one bit of a coordinate.

use std::ops::Range;

use Axis::{Group, K, M, N};

/// `D[M, N] = A[M, K] * B[K, N] + C[M, N]`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    M,
    N,
    K,
    /// Tells apart several matrices that share the registers.
    Group,
}

/// A coordinate, and the number of one of its bits.
pub type Bit = (Axis, u32);

/// Indexed by [`Axis`].
pub type Coordinates = [u32; 4];

pub(super) fn bits(axis: Axis, numbers: Range<u32>) -> Vec<Bit> {
    numbers.map(|number| (axis, number)).collect()
}

/// Both lists start with the lowest bit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub lane: Vec<Bit>,
    pub element: Vec<Bit>,
}

impl Layout {
    /// The usual kind: four lanes share each of eight lines of `major`, and each lane has
    /// `2^run` neighbours in its line. `rest` is what its further elements go through.
    fn tiled(major: Axis, minor: Axis, run: u32, rest: &[Vec<Bit>]) -> Self {
        Self {
            lane: [bits(minor, run..run + 2), bits(major, 0..3)].concat(),
            element: [bits(minor, 0..run), rest.concat()].concat(),
        }
    }

    /// One 8 by 8 matrix of 16-bit elements.
    pub fn square(transposed: bool) -> Self {
        let (major, minor) = if transposed { (N, M) } else { (M, N) };
        Self::tiled(major, minor, 1, &[])
    }

    /// A factor of `mma.m8n8k4` on `f16`, which is four products, each in two runs of four lanes.
    pub(super) fn quad_factor(outer: Axis, along_k: bool) -> Self {
        let (across, along) = if along_k { (outer, K) } else { (K, outer) };
        let lane = [bits(across, 0..2), bits(Group, 0..2), bits(outer, 2..3)].concat();
        Self { lane, element: bits(along, 0..2) }
    }

    pub(super) fn quad_sums(is_half: bool) -> Self {
        let (second, element) = match is_half {
            true => ((M, 1), bits(N, 0..3)),
            false => ((N, 1), vec![(N, 0), (M, 1), (N, 2)]),
        };
        Self { lane: vec![(M, 0), second, (Group, 0), (Group, 1), (M, 2)], element }
    }

    /// How many different elements a lane holds.
    pub fn elements(&self) -> u32 {
        1 << self.element.len()
    }

    pub fn coordinates(&self, lane: u32, element: u32) -> Coordinates {
        let mut coordinates = [0; 4];
        for (bits, number) in [(&self.lane, lane), (&self.element, element)] {
            for (position, &(axis, bit)) in bits.iter().enumerate() {
                coordinates[axis as usize] |= (number >> position & 1) << bit;
            }
        }
        coordinates
    }

    /// The lane that holds an element, and the element's number there.
    pub fn owner(&self, coordinates: Coordinates) -> (u32, u32) {
        let number = |bits: &[Bit]| {
            let bit = |&(axis, bit): &Bit| coordinates[axis as usize] >> bit & 1;
            bits.iter().rev().fold(0, |number, it| number << 1 | bit(it))
        };
        (number(&self.lane), number(&self.element))
    }
}

/// Each size is a power of two; `m` and `n` are 8 or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub m: u16,
    pub n: u16,
    pub k: u16,
}

impl Shape {
    pub fn size(self, axis: Axis) -> u32 {
        match axis {
            M => self.m.into(),
            N => self.n.into(),
            K | Group => self.k.into(),
        }
    }

    /// The hardware computes the transpose of a product that is wider than it is high.
    pub fn long_axis(self) -> Axis {
        if self.n > self.m { N } else { M }
    }

    /// The layout of `A`, whose `outer` axis is `M`, or of `B`, with this many elements in a register.
    pub fn factor(self, outer: Axis, per_register: u32) -> Layout {
        let (run, size) = (per_register.ilog2(), self.size(outer).ilog2());
        let early = if outer == self.long_axis() { size.min(4) } else { 3 };
        let rest =
            [bits(outer, 3..early), bits(K, run + 2..self.k.ilog2()), bits(outer, early..size)];
        Layout::tiled(outer, K, run, &rest)
    }

    /// The layout of `C` and `D`.
    pub fn sums(self) -> Layout {
        let (major, minor) = if self.long_axis() == M { (M, N) } else { (N, M) };
        let rest = [major, minor].map(|axis| bits(axis, 3..self.size(axis).ilog2()));
        Layout::tiled(major, minor, 1, &rest)
    }
}
