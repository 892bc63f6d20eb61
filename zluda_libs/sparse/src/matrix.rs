//! A view of a batch of sparse matrices in the device's memory.

use libs_core::{Argument, Pointer, Queue, Result, Words, require};
use libs_linalg::{Matrix, Operation, Triangle};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// CSR, and BSR if the blocks are larger than 1.
    Rows,
    Columns,
    Coordinates,
}

#[derive(Clone, Copy)]
pub struct Sparse {
    pub format: Format,
    /// These three count blocks.
    pub rows: i64,
    pub columns: i64,
    pub entries: i64,
    /// The offsets of a compressed format, or else the row of each entry.
    pub major: Pointer,
    /// The other index of each entry.
    pub minor: Pointer,
    pub values: Pointer,
    pub base: i64,
    pub block: [i64; 2],
    /// Within a block, from row to row and from column to column.
    pub block_strides: [i64; 2],
    pub is_conjugated: bool,
    pub count: i64,
    /// From one member to the next in each of the three arrays.
    pub batch_strides: [i64; 3],
    /// Only solves heed these two.
    pub triangle: Triangle,
    pub is_unit: bool,
}

impl Sparse {
    pub fn new(
        format: Format,
        [rows, columns, entries]: [i64; 3],
        [major, minor, values]: [Pointer; 3],
        base: u32,
    ) -> Result<Self> {
        require!(rows >= 0 && columns >= 0 && entries >= 0);
        require!(base <= 1);
        Ok(Self {
            format,
            rows,
            columns,
            entries,
            major,
            minor,
            values,
            base: base.into(),
            block: [1, 1],
            block_strides: [1, 1],
            is_conjugated: false,
            count: 1,
            batch_strides: [0; 3],
            triangle: Triangle::Lower,
            is_unit: false,
        })
    }

    pub fn with_blocks(self, block: [i64; 2], is_row_major: bool) -> Result<Self> {
        require!(block.iter().all(|side| (1..=i32::MAX.into()).contains(side)));
        let block_strides = if is_row_major { [block[1], 1] } else { [1, block[0]] };
        Ok(Self { block, block_strides, ..self })
    }

    /// In elements.
    pub fn shape(&self) -> [i64; 2] {
        [self.rows.saturating_mul(self.block[0]), self.columns.saturating_mul(self.block[1])]
    }

    pub fn after(mut self, operation: Operation) -> Self {
        if operation == Operation::None {
            return self;
        }
        match self.format {
            Format::Rows => self.format = Format::Columns,
            Format::Columns => self.format = Format::Rows,
            Format::Coordinates => {
                (self.major, self.minor) = (self.minor, self.major);
                self.batch_strides.swap(0, 1);
            }
        }
        (self.rows, self.columns) = (self.columns, self.rows);
        self.block.reverse();
        self.block_strides.reverse();
        self.is_conjugated ^= operation == Operation::Adjoint;
        Self { triangle: self.triangle.other(), ..self }
    }

    /// The three arrays, as columns. A matrix with no entries may have no offsets.
    pub fn arrays(&self) -> [Matrix; 3] {
        let major = match self.format {
            _ if self.entries == 0 && self.major.is_null() => 0,
            Format::Rows => self.rows + 1,
            Format::Columns => self.columns + 1,
            Format::Coordinates => self.entries,
        };
        let values = self.entries.saturating_mul(self.block[0] * self.block[1]);
        let parts = [(self.major, major), (self.minor, self.entries), (self.values, values)];
        std::array::from_fn(|at| {
            Matrix::dense(parts[at].0, parts[at].1, 1).batched(self.batch_strides[at])
        })
    }

    pub fn check(&self, queue: &Queue, count: i64) -> Result {
        self.arrays().iter().try_for_each(|it| it.check(queue, "a sparse matrix's array", count))
    }
}

impl Argument for Sparse {
    fn write(&self, words: &mut Words) {
        let [major, minor, mut values] = self.arrays();
        values.is_conjugated = self.is_conjugated;
        words.add(&[
            &major,
            &minor,
            &values,
            &self.rows,
            &self.base,
            &self.block,
            &self.block_strides,
        ]);
    }
}

/// A batch of dense matrices, or one vector.
#[derive(Clone, Copy)]
pub struct Dense {
    pub matrix: Matrix,
    pub count: i64,
    pub is_row_major: bool,
}
