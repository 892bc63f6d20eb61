//! One-dimensional transforms of many lines.

use libs_core::Pointer;

/// What the elements of a line mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Complex,
    Real,
    /// The first `length / 2 + 1` elements of a Hermitian line.
    Half,
}

impl Content {
    pub fn stored(self, length: i64) -> i64 {
        if self == Self::Half { length / 2 + 1 } else { length }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Lines {
    pub pointer: Pointer,
    pub content: Content,
    /// From one element of a line to the next.
    pub step: i64,
}

/// One of the loops over the lines. Its strides count elements.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub count: i64,
    pub from: i64,
    pub to: i64,
}

#[derive(Clone, Debug)]
pub struct Pass {
    pub length: i64,
    pub is_inverse: bool,
    pub from: Lines,
    pub to: Lines,
    /// The innermost comes first.
    pub loops: Vec<Loop>,
}

impl Pass {
    pub fn lines(&self) -> i64 {
        self.loops.iter().map(|it| it.count).product()
    }

    /// Puts the loop with the shortest stride inside, and merges those that continue each other.
    pub fn simplified(mut self) -> Self {
        self.loops.retain(|it| it.count != 1);
        self.loops.sort_by_key(|it| it.from.min(it.to));
        self.loops.dedup_by(|outer, inner| {
            let continues =
                (outer.from, outer.to) == (inner.from * inner.count, inner.to * inner.count);
            inner.count *= if continues { outer.count } else { 1 };
            continues
        });
        self
    }

    /// Where a line starts, in the source and in the destination.
    pub fn offsets(&self, mut line: i64) -> [i64; 2] {
        let mut offsets = [0; 2];
        for it in &self.loops {
            offsets =
                [offsets[0] + line % it.count * it.from, offsets[1] + line % it.count * it.to];
            line /= it.count;
        }
        offsets
    }
}
