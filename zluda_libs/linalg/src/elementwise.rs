//! Operations on each element of one, two or three matrices of the same shape.

use libs_core::{Kernel, Queue, Result, Scalar, Source, Type};

use crate::{MATRIX_HEADER, Matrix};

static ELEMENTWISE: Source =
    Source { name: "elementwise", parts: &[MATRIX_HEADER, include_str!("elementwise.cl")] };

#[derive(Clone, Copy)]
pub enum Map {
    /// `z = x`. Between matrices of one type this keeps every bit.
    Copy,
    /// Exchanges `x` and `z`.
    Swap,
    /// `z = alpha x`, which keeps a NaN even if `alpha` is 0.
    Scale(Scalar),
    /// `z = alpha x + beta y`. A matrix whose factor is 0 is not read.
    Combine(Scalar, Scalar, Matrix),
    /// `z = x y`.
    Multiply(Matrix),
    /// `z` gets the first value on its diagonal, and the second elsewhere. `x` is not read.
    Fill(Scalar, Scalar),
    /// A plane rotation of `x` and `z` by a cosine and a sine.
    Rotate(Scalar, Scalar),
    /// A modified Givens rotation, by BLAS's flag and four entries.
    RotateModified([Scalar; 5]),
}

impl Map {
    pub fn apply(self, queue: &Queue, x: Matrix, z: Matrix, count: i64) -> Result {
        self.apply_in(queue, z.ty().widened(), x, z, count)
    }

    pub fn apply_in(
        self,
        queue: &Queue,
        compute: Type,
        mut x: Matrix,
        mut z: Matrix,
        count: i64,
    ) -> Result {
        if z.is_empty() || count <= 0 {
            return Ok(());
        }
        let is_plain =
            x.ty() == z.ty() && (x.is_conjugated == z.is_conjugated || !z.ty().is_complex());
        let (name, factors, mut y): (_, &[Scalar], _) = match &self {
            Self::Copy if is_plain => ("MOVE", &[], z),
            Self::Copy => ("CONVERT", &[], z),
            Self::Swap => ("SWAP", &[], z),
            Self::Scale(alpha) => ("SCALE", &[*alpha], z),
            Self::Combine(alpha, beta, y) => ("COMBINE", &[*alpha, *beta], *y),
            Self::Multiply(y) => ("MULTIPLY", &[], *y),
            Self::Fill(diagonal, rest) => ("FILL", &[*diagonal, *rest], z),
            Self::Rotate(cosine, sine) => ("ROTATE", &[*cosine, *sine], z),
            Self::RotateModified(entries) => ("ROTATE_MODIFIED", entries, z),
        };
        let factors: [Scalar; 5] =
            std::array::from_fn(|index| *factors.get(index).unwrap_or(&Scalar::ZERO));
        let is_read =
            |index: usize| !matches!(self, Self::Combine(..)) || factors[index] != Scalar::ZERO;
        for (matrix, is_read) in [(x, is_read(0)), (y, is_read(1)), (z, true)] {
            if is_read {
                matrix.check(queue, "an operand", count)?;
            }
        }
        if z.rows == 1 || z.columns > 1 && z.column_stride.abs() < z.row_stride.abs() {
            [x, y, z] = [x, y, z].map(Matrix::transposed);
        }
        Kernel::new(queue, &ELEMENTWISE, compute)
            .define(name, 1)
            .stored("X", x.ty())
            .stored("Y", y.ty())
            .stored("Z", z.ty())
            .launch_over(z.cells() * count, &[&[z.rows, z.columns, count], &x, &y, &z, &factors])
    }
}

pub fn fill(queue: &Queue, matrix: Matrix, value: Scalar, count: i64) -> Result {
    Map::Fill(value, value).apply(queue, matrix, matrix, count)
}

/// By 0 it clears the matrix, whatever that held.
pub fn scale(queue: &Queue, matrix: Matrix, factor: Scalar, count: i64) -> Result {
    match factor {
        Scalar::ONE => Ok(()),
        _ => Map::Combine(factor, Scalar::ZERO, matrix).apply(queue, matrix, matrix, count),
    }
}
