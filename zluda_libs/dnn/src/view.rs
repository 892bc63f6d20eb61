//! A tensor in the device's memory, as kernels see it.

use libs_core::{Address, Argument, Pointer, Queue, Result, Scalar, Scratch, Type, Words};
use libs_linalg::Matrix;

/// Batch, channels, depth, height and width.
pub type Axes = [i64; 5];

/// The header that the library's kernels start with.
pub const VIEW_HEADER: &str = include_str!("view.cl");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub pointer: Pointer,
    pub sizes: Axes,
    pub strides: Axes,
}

impl View {
    /// The last axis is the fastest.
    pub fn dense(pointer: Pointer, sizes: Axes) -> Self {
        let strides = std::array::from_fn(|axis| sizes[axis + 1..].iter().product());
        Self { pointer, sizes, strides }
    }

    /// It lasts as long as the scratch memory that comes with it.
    pub fn temporary(queue: &Queue, ty: Type, sizes: Axes) -> Result<(Scratch<'_>, Self)> {
        let scratch =
            queue.scratch(ty, sizes.iter().fold(1, |product, &it| it.saturating_mul(product)))?;
        let view = Self::dense(scratch.pointer, sizes);
        Ok((scratch, view))
    }

    pub fn of(matrix: Matrix) -> Self {
        Self {
            pointer: matrix.pointer.offset(matrix.offset),
            sizes: [1, 1, 1, matrix.rows, matrix.columns],
            strides: [0, 0, 0, matrix.row_stride, matrix.column_stride],
        }
    }

    pub fn ty(&self) -> Type {
        self.pointer.ty
    }

    /// The type in which kernels compute with it.
    pub fn compute(&self) -> Type {
        if self.ty() == Type::F64 { Type::F64 } else { Type::F32 }
    }

    pub fn elements(&self) -> i64 {
        self.sizes.iter().product()
    }

    /// The number of elements in one channel of one image.
    pub fn area(&self) -> i64 {
        self.sizes[2..].iter().product()
    }

    pub fn is_dense(&self) -> bool {
        let dense = Self::dense(self.pointer, self.sizes);
        (0..5).all(|axis| self.sizes[axis] == 1 || self.strides[axis] == dense.strides[axis])
    }

    pub fn slice(mut self, axis: usize, start: i64, length: i64) -> Self {
        self.sizes[axis] = length;
        Self { pointer: self.pointer.offset(start * self.strides[axis]), ..self }
    }

    pub fn swapped(mut self, one: usize, other: usize) -> Self {
        self.sizes.swap(one, other);
        self.strides.swap(one, other);
        self
    }

    pub fn check(&self, queue: &Queue) -> Result {
        let reaches = self
            .sizes
            .iter()
            .zip(self.strides)
            .map(|(size, stride)| (size - 1).saturating_mul(stride));
        queue.check_array("a tensor", self.pointer, reaches.fold(1, i64::saturating_add))
    }
}

impl Argument for View {
    fn write(&self, words: &mut Words) {
        words.add(&[&self.pointer, &self.sizes, &self.strides]);
    }
}

/// How a result is stored: `alpha` times it, plus `beta` times what was there. By 0, that is not read.
#[derive(Clone, Copy)]
pub struct Blend {
    pub alpha: Scalar,
    pub beta: Scalar,
}

impl Blend {
    pub const OVERWRITE: Self = Self { alpha: Scalar::ONE, beta: Scalar::ZERO };

    /// Only entry points call this, with the pointers as the program gave them.
    pub fn read(alpha: Address, beta: Address, result: &View) -> Result<Self> {
        Ok(Self { alpha: factor(alpha, result)?, beta: factor(beta, result)? })
    }
}

/// A factor is on the host. It is a double for a result of doubles, and otherwise a float.
pub fn factor(address: Address, result: &View) -> Result<Scalar> {
    // SAFETY: the program promises a value of that type.
    unsafe { Scalar::from_host(address.typed(result.compute())) }
}

impl Argument for Blend {
    fn write(&self, words: &mut Words) {
        words.add(&[&self.alpha, &self.beta]);
    }
}
