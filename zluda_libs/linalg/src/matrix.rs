//! A view of a batch of matrices in the device's memory.

use libs_core::{Argument, Pointer, Queue, Result, Type, Words, enumeration_from_c, require};
use num_enum::TryFromPrimitive;

/// Numbered as in cuBLAS, cuSOLVER and cuSPARSE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromPrimitive)]
#[repr(u32)]
pub enum Operation {
    None,
    Transpose,
    Adjoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromPrimitive)]
#[repr(u32)]
pub enum Triangle {
    Lower,
    Upper,
}

enumeration_from_c!(Operation, Triangle);

impl Triangle {
    pub fn other(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

/// Strides count elements, and may be 0 or negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub pointer: Pointer,
    pub rows: i64,
    pub columns: i64,
    pub row_stride: i64,
    pub column_stride: i64,
    pub batch_stride: i64,
    /// From the pointer to the first element.
    pub offset: i64,
    pub is_conjugated: bool,
}

impl Matrix {
    pub fn strided(
        pointer: Pointer,
        [rows, columns]: [i64; 2],
        [row_stride, column_stride]: [i64; 2],
    ) -> Self {
        Self {
            pointer,
            rows,
            columns,
            row_stride,
            column_stride,
            batch_stride: 0,
            offset: 0,
            is_conjugated: false,
        }
    }

    pub fn column_major(
        pointer: Pointer,
        rows: i64,
        columns: i64,
        leading_dimension: i64,
    ) -> Result<Self> {
        require!(rows >= 0 && columns >= 0);
        require!(leading_dimension >= rows.max(1));
        Ok(Self::strided(pointer, [rows, columns], [1, leading_dimension]))
    }

    /// A column-major matrix that has this shape after the operation.
    pub fn operand(
        pointer: Pointer,
        operation: Operation,
        [rows, columns]: [i64; 2],
        leading_dimension: i64,
    ) -> Result<Self> {
        let (rows, columns) =
            if operation == Operation::None { (rows, columns) } else { (columns, rows) };
        Ok(Self::column_major(pointer, rows, columns, leading_dimension)?.after(operation))
    }

    /// Column-major with no gaps, also between the members of a batch.
    pub fn dense(pointer: Pointer, rows: i64, columns: i64) -> Self {
        Self::strided(pointer, [rows, columns], [1, rows]).batched(rows * columns)
    }

    pub fn row_major(pointer: Pointer, rows: i64, columns: i64) -> Self {
        Self::dense(pointer, columns, rows).transposed()
    }

    /// A column. With a negative increment it starts at the highest address, as in BLAS.
    pub fn vector(pointer: Pointer, length: i64, increment: i64) -> Self {
        let offset = if increment < 0 { (1 - length).min(0).wrapping_mul(increment) } else { 0 };
        Self { offset, ..Self::strided(pointer, [length, 1], [increment, 0]) }
    }

    pub fn ty(&self) -> Type {
        self.pointer.ty
    }

    pub fn is_empty(&self) -> bool {
        self.rows <= 0 || self.columns <= 0
    }

    pub fn cells(&self) -> i64 {
        self.rows.saturating_mul(self.columns)
    }

    pub fn batched(self, batch_stride: i64) -> Self {
        Self { batch_stride, ..self }
    }

    pub fn transposed(self) -> Self {
        let Self { rows, columns, row_stride, column_stride, .. } = self;
        Self {
            rows: columns,
            columns: rows,
            row_stride: column_stride,
            column_stride: row_stride,
            ..self
        }
    }

    pub fn conjugated(self) -> Self {
        Self { is_conjugated: !self.is_conjugated, ..self }
    }

    pub fn after(self, operation: Operation) -> Self {
        match operation {
            Operation::None => self,
            Operation::Transpose => self.transposed(),
            Operation::Adjoint => self.transposed().conjugated(),
        }
    }

    pub fn block(self, [row, column]: [i64; 2], [rows, columns]: [i64; 2]) -> Self {
        let offset = self.offset + row * self.row_stride + column * self.column_stride;
        Self { rows, columns, offset, ..self }
    }

    /// A column, repeated.
    pub fn broadcast(self, columns: i64) -> Self {
        Self { columns, column_stride: 0, ..self }
    }

    /// Refuses a batch that is not in the device's memory. The pointers in an array cannot be seen yet.
    pub fn check(&self, queue: &Queue, what: &str, count: i64) -> Result {
        if self.is_empty() || count <= 0 {
            return Ok(());
        }
        if self.pointer.is_indirect {
            return queue.check(what, self.pointer.address, count.saturating_mul(8));
        }
        let axes = [
            (self.rows, self.row_stride),
            (self.columns, self.column_stride),
            (count, self.batch_stride),
        ];
        let reaches = axes.map(|(length, stride)| (length - 1).saturating_mul(stride));
        let lowest = reaches.iter().fold(self.offset, |sum, &it| sum.saturating_add(it.min(0)));
        let length = reaches.iter().fold(1, |sum: i64, it| sum.saturating_add(it.saturating_abs()));
        queue.check_array(what, self.pointer.offset(lowest), length)
    }
}

impl Argument for Matrix {
    fn write(&self, words: &mut Words) {
        let bytes = |elements: i64| elements.wrapping_mul(self.ty().bytes());
        let flags = u64::from(self.pointer.is_indirect) | u64::from(self.is_conjugated) << 1;
        let (offset, batch_stride) = (bytes(self.offset), bytes(self.batch_stride));
        words.add(&[
            &self.pointer,
            &offset,
            &self.row_stride,
            &self.column_stride,
            &batch_stride,
            &flags,
        ]);
    }
}
