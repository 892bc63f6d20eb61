//! Matrices of which only a band or a triangle is stored.

use libs_core::{Argument, Kernel, Pointer, Queue, Result, Scalar, Source, Words, require};

use crate::{MATRIX_HEADER, Matrix, Operation, Triangle};

pub(crate) const SHAPED_HEADER: &str = include_str!("shaped/view.cl");

static TIMES_VECTOR: Source = Source {
    name: "shaped_times_vector",
    parts: &[MATRIX_HEADER, SHAPED_HEADER, include_str!("shaped/times_vector.cl")],
};
static UPDATE: Source = Source {
    name: "shaped_update",
    parts: &[MATRIX_HEADER, SHAPED_HEADER, include_str!("shaped/update.cl")],
};
static COPY: Source = Source {
    name: "shaped_copy",
    parts: &[MATRIX_HEADER, SHAPED_HEADER, include_str!("shaped/copy.cl")],
};

/// What stands outside the part that is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mirror {
    Zeros,
    Symmetric,
    /// The diagonal is real too.
    Hermitian,
}

#[derive(Clone, Copy)]
pub struct Shaped {
    pub matrix: Matrix,
    /// How many diagonals are stored below the main one, and above it.
    pub below: i64,
    pub above: i64,
    /// The triangle whose columns follow each other with no gaps. The strides then mean nothing.
    packed: Option<Triangle>,
    pub mirror: Mirror,
    /// The diagonal is taken to hold ones.
    pub is_unit: bool,
}

impl Shaped {
    fn new(matrix: Matrix, below: i64, above: i64) -> Self {
        Self { matrix, below, above, packed: None, mirror: Mirror::Zeros, is_unit: false }
    }

    pub fn whole(matrix: Matrix) -> Self {
        Self::new(matrix, matrix.rows, matrix.columns)
    }

    pub fn triangle(matrix: Matrix, triangle: Triangle) -> Self {
        match triangle {
            Triangle::Lower => Self::new(matrix, matrix.rows, 0),
            Triangle::Upper => Self::new(matrix, 0, matrix.columns),
        }
    }

    pub fn full(
        pointer: Pointer,
        triangle: Triangle,
        order: i64,
        leading_dimension: i64,
    ) -> Result<Self> {
        Ok(Self::triangle(
            Matrix::column_major(pointer, order, order, leading_dimension)?,
            triangle,
        ))
    }

    pub fn packed(pointer: Pointer, triangle: Triangle, order: i64) -> Result<Self> {
        require!(order >= 0);
        let matrix = Matrix::strided(pointer, [order; 2], [0; 2]);
        Ok(Self { packed: Some(triangle), ..Self::triangle(matrix, triangle) })
    }

    /// Each diagonal is a row of the storage.
    pub fn band(
        pointer: Pointer,
        [rows, columns]: [i64; 2],
        [below, above]: [i64; 2],
        leading_dimension: i64,
    ) -> Result<Self> {
        require!(rows >= 0 && columns >= 0 && below >= 0 && above >= 0);
        require!(leading_dimension > below.saturating_add(above));
        let matrix = Matrix::strided(pointer, [rows, columns], [1, leading_dimension - 1]);
        Ok(Self::new(Matrix { offset: above, ..matrix }, below, above))
    }

    pub fn half_band(
        pointer: Pointer,
        triangle: Triangle,
        order: i64,
        width: i64,
        leading_dimension: i64,
    ) -> Result<Self> {
        let widths = if triangle == Triangle::Lower { [width, 0] } else { [0, width] };
        Self::band(pointer, [order; 2], widths, leading_dimension)
    }

    pub fn mirrored(self, mirror: Mirror) -> Self {
        Self { mirror, ..self }
    }

    pub fn unit(self, is_unit: bool) -> Self {
        Self { is_unit, ..self }
    }

    pub fn after(self, operation: Operation) -> Self {
        match operation {
            Operation::None => self,
            _ => Self {
                matrix: self.matrix.after(operation),
                below: self.above,
                above: self.below,
                ..self
            },
        }
    }

    /// Any block on one side of the diagonal is an ordinary matrix.
    pub(crate) fn is_full_triangle(&self) -> bool {
        self.packed.is_none() && self.below.max(self.above) >= self.matrix.rows - 1
    }

    pub(crate) fn check(&self, queue: &Queue, count: i64) -> Result {
        let Matrix { pointer, rows, columns, row_stride, column_stride, .. } = self.matrix;
        let stored = match self.packed {
            Some(_) => Matrix::vector(pointer, rows.saturating_mul(rows + 1) / 2, 1),
            None => Matrix {
                rows: rows.min(columns),
                columns: 1,
                row_stride: row_stride + column_stride,
                ..self.matrix
            },
        };
        stored.check(queue, "the matrix", count)
    }

    /// `y = alpha self x + beta y`.
    pub fn times_vector(
        &self,
        queue: &Queue,
        alpha: Scalar,
        x: Matrix,
        beta: Scalar,
        y: Matrix,
    ) -> Result {
        if self.matrix.is_empty() {
            return Ok(());
        }
        if alpha != Scalar::ZERO {
            self.check(queue, 1)?;
            x.check(queue, "x", 1)?;
        }
        y.check(queue, "y", 1)?;
        let kernel = Kernel::new(queue, &TIMES_VECTOR, y.ty());
        let width = self.matrix.columns.min(self.below + self.above + 1);
        let groups = kernel.groups_for(if queue.is_cpu() { y.rows * width } else { y.rows });
        kernel.launch(groups, &[self, &alpha, &x, &beta, &y])
    }

    /// Adds `alpha x y'` to the stored part, and with `twice` also `alpha y x'`. The prime transposes.
    /// In a Hermitian matrix it conjugates too, and the second `alpha` is conjugated.
    pub fn update(
        &self,
        queue: &Queue,
        alpha: Scalar,
        x: Matrix,
        y: Matrix,
        twice: bool,
    ) -> Result {
        if self.matrix.is_empty() || alpha == Scalar::ZERO {
            return Ok(());
        }
        self.check(queue, 1)?;
        x.check(queue, "x", 1)?;
        y.check(queue, "y", 1)?;
        Kernel::new(queue, &UPDATE, x.ty())
            .launch_over(self.matrix.cells(), &[self, &alpha, &x, &y, &twice])
    }

    /// Writes the part that the target stores.
    pub fn copy_to(&self, queue: &Queue, target: &Self, count: i64) -> Result {
        self.check(queue, count)?;
        target.check(queue, count)?;
        Kernel::new(queue, &COPY, self.matrix.ty())
            .launch_over(self.matrix.cells() * count, &[self, target, &count])
    }
}

impl Argument for Shaped {
    fn write(&self, words: &mut Words) {
        let (matrix, packed) = (&self.matrix, self.packed.map_or(0, |it| it as i64 + 1));
        words.add(&[
            matrix,
            &[matrix.rows, matrix.columns, self.below, self.above, packed, self.mirror as i64],
            &self.is_unit,
        ]);
    }
}
