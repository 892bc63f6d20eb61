//! A thread's place in a launch, and the operations that threads do together.

use super::Binary;
use crate::matrix::Element;

/// A thread's place in the launch, as an `I32`. Axes go from 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thread {
    Id(u8),
    BlockSize(u8),
    BlockId(u8),
    GridSize(u8),
    /// The thread's number in its block. The lane is its low five bits, the warp the rest.
    Linear,
}

/// Waits for the lanes named by its first argument, the mask, except those that have exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Warp {
    /// `[mask]`. Also orders memory accesses among those lanes.
    Sync,
    /// `[mask, I32 value, lane below 32]`: the value that that lane passes.
    Shuffle,
    /// `[mask, predicate]`: the lanes of the mask that are there and pass true.
    Ballot,
    /// `[mask, I32 value]`: the lanes of the mask that pass the same value.
    Match,
    /// `[mask, I32 value]`: the values combined by an associative and commutative operation.
    Reduce(Binary),
    /// No arguments, not even a mask: the lanes that are here together.
    ActiveMask,
    /// No arguments: waits for the whole warp at this very instruction, as PTX's `.aligned` says.
    Align { orders_memory: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    Sync,
    /// Counts towards the barrier without waiting for it.
    Arrive,
    /// Gives the number of threads whose predicate holds, as an `I32`.
    Count,
    /// Gives whether any thread's predicate holds.
    Any,
}

/// OpenCL's collective operations, with OpenCL's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Barrier,
    /// `[predicate]`, over the work-group. Orders no memory accesses.
    Any,
    /// `[I32 that is 0 or 1]`, over the work-group. Orders no memory accesses.
    Sum,
    /// `[mask]`. An operation of a sub-group acts on the active lanes; its mask says which those must
    /// be, for devices whose lanes drift apart.
    SubgroupBarrier,
    /// `[mask, I32 value, lane]`
    Shuffle,
    /// `[mask, predicate]`
    Ballot,
    ActiveLanes,
    /// `[I32 or F32]`, by a whole sub-group of 32: it combines its halves, then those of the result, and so on.
    Reduce(Binary),
    /// `[vector]`, by a whole sub-group of 32, which holds it element after element.
    Rearrange(BitOrder),
    /// `[rows, columns, sums]`, by a whole sub-group of 32: Intel's `dpas`, which gives 8 rows of 16 sums.
    /// Each of 8 rows has 8 words. The 16 columns hold one word each for each of those.
    Systolic {
        rows: Element,
        columns: Element,
    },
}

/// Where each 16 bits of a result come from. Bit `i` of their position is bit `self.0[i]` of that in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BitOrder(pub [u8; 8]);

impl BitOrder {
    pub const UNCHANGED: Self = Self([0, 1, 2, 3, 4, 5, 6, 7]);

    /// Takes the names of the bits of a position, from the lowest.
    pub fn between<T: PartialEq>(source: &[T], result: &[T]) -> Self {
        let mut order = Self::UNCHANGED;
        for (bit, name) in order.0.iter_mut().zip(result) {
            *bit = source.iter().take_while(|it| *it != name).count() as u8;
        }
        order
    }

    pub fn inverse(self) -> Self {
        Self::between(&self.0, &Self::UNCHANGED.0)
    }

    pub fn then(self, later: Self) -> Self {
        Self(later.0.map(|bit| self.0[usize::from(bit)]))
    }

    pub fn source_of(self, position: usize) -> usize {
        self.0.iter().enumerate().map(|(bit, from)| (position >> bit & 1) << from).sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkItem {
    LocalId,
    GroupId,
    GroupCount,
}
