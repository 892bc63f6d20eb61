//! Lets the host work on matrices of the device's, in the order of the stream.
//!
//! Kernels copy each operand to pinned memory and back. They see strides and arrays of pointers, so the
//! host sees only dense columns, and every kind of device takes the same path.

use std::sync::Arc;

use half::{bf16, f16};
use libs_core::log::{self, Level};
use libs_core::{Error, Kind, Pinned, Pointer, Queue, Result, Scalar, Type};
use num_complex::{Complex32, Complex64};

use crate::Matrix;
use crate::elementwise::Map;

/// A type in which the host computes.
pub trait Number: Copy + Send + Sync + 'static {
    fn from_wide(value: Complex64) -> Self;
    fn wide(self) -> Complex64;
}

impl Number for Complex64 {
    fn from_wide(value: Complex64) -> Self {
        value
    }

    fn wide(self) -> Complex64 {
        self
    }
}

impl Number for f64 {
    fn from_wide(value: Complex64) -> Self {
        value.re
    }

    fn wide(self) -> Complex64 {
        self.into()
    }
}

/// Indices are far below 2^53, and so pass through a double unchanged.
impl Number for i64 {
    fn from_wide(value: Complex64) -> Self {
        value.re as i64
    }

    fn wide(self) -> Complex64 {
        (self as f64).into()
    }
}

/// The host's copy of a batch of matrices. Only the task of the [`Job`] that made it may use it.
#[derive(Clone)]
pub struct Staged {
    memory: Arc<Pinned>,
    pub ty: Type,
    pub rows: usize,
    pub columns: usize,
    count: usize,
}

impl Staged {
    pub fn cells(&self) -> usize {
        self.rows * self.columns
    }

    fn place<Stored>(&self, member: usize, index: usize) -> *mut Stored {
        assert!(member < self.count && index < self.cells());
        (self.memory.address() as *mut Stored).wrapping_add(member * self.cells() + index)
    }

    /// The index runs down each column in turn.
    pub fn get<T: Number>(&self, member: usize, index: usize) -> T {
        macro_rules! read {
            ($stored:ty) => {
                // SAFETY: the place is inside the block, which has elements of this type.
                unsafe { self.place::<$stored>(member, index).read() }
            };
        }
        T::from_wide(match self.ty {
            Type::F32 => f64::from(read!(f32)).into(),
            Type::F64 => read!(f64).into(),
            Type::F16 => read!(f16).to_f64().into(),
            Type::BF16 => read!(bf16).to_f64().into(),
            Type::I8 => f64::from(read!(i8)).into(),
            Type::U8 => f64::from(read!(u8)).into(),
            Type::I32 => f64::from(read!(i32)).into(),
            Type::I64 => read!(i64).wide(),
            Type::C64 => read!(Complex64),
            Type::C32 => Complex64::new(read!(Complex32).re.into(), read!(Complex32).im.into()),
            Type::C16 => Complex64::new(read!([f16; 2])[0].into(), read!([f16; 2])[1].into()),
            Type::CB16 => Complex64::new(read!([bf16; 2])[0].into(), read!([bf16; 2])[1].into()),
            Type::C8 => Complex64::new(read!([i8; 2])[0].into(), read!([i8; 2])[1].into()),
        })
    }

    /// Threads that write at once must take different elements.
    pub fn set<T: Number>(&self, member: usize, index: usize, value: T) {
        let Complex64 { re, im } = value.wide();
        // SAFETY: as in `get`.
        unsafe {
            match self.ty {
                Type::F32 => *self.place(member, index) = re as f32,
                Type::F64 => *self.place(member, index) = re,
                Type::F16 => *self.place(member, index) = f16::from_f64(re),
                Type::BF16 => *self.place(member, index) = bf16::from_f64(re),
                Type::I8 => *self.place(member, index) = re as i8,
                Type::U8 => *self.place(member, index) = re as u8,
                Type::I32 => *self.place(member, index) = re as i32,
                Type::I64 => *self.place(member, index) = re as i64,
                Type::C64 => *self.place(member, index) = [re, im],
                Type::C32 => *self.place(member, index) = [re as f32, im as f32],
                Type::C16 => *self.place(member, index) = [re, im].map(f16::from_f64),
                Type::CB16 => *self.place(member, index) = [re, im].map(bf16::from_f64),
                Type::C8 => *self.place(member, index) = [re as i8, im as i8],
            }
        }
    }

    pub fn read<T: Number>(&self, member: usize) -> Vec<T> {
        (0..self.cells()).map(|index| self.get(member, index)).collect()
    }

    /// Values beyond the last element are left out.
    pub fn write<T: Number>(&self, member: usize, values: impl IntoIterator<Item = T>) {
        (0..self.cells()).zip(values).for_each(|(index, value)| self.set(member, index, value));
    }
}

/// A factor, as a task sees it.
pub enum Factor {
    Known(Complex64),
    Staged(Staged),
}

impl Factor {
    pub fn value(&self) -> Complex64 {
        match self {
            Self::Known(value) => *value,
            Self::Staged(staged) => staged.get(0, 0),
        }
    }
}

/// The operands of one task for the host.
pub struct Job<'a> {
    queue: &'a Queue,
    blocks: Vec<Arc<Pinned>>,
    /// The host's copy, the original, and the size of the batch.
    results: Vec<(Matrix, Matrix, i64)>,
}

impl<'a> Job<'a> {
    pub fn new(queue: &'a Queue) -> Self {
        Self { queue, blocks: Vec::new(), results: Vec::new() }
    }

    pub fn input(&mut self, matrix: Matrix, count: i64) -> Result<Staged> {
        matrix.check(self.queue, "an operand", count)?;
        let [rows, columns, count] = [matrix.rows, matrix.columns, count].map(|it| it.max(0));
        let bytes =
            [columns, count, matrix.ty().bytes()].into_iter().try_fold(rows, i64::checked_mul);
        let too_much = || Error::new(Kind::OutOfMemory, "the host's copy would be too large");
        let memory = Arc::new(Pinned::new(bytes.filter(|&it| it < 1 << 48).ok_or_else(too_much)?)?);
        self.blocks.push(memory.clone());
        let [rows, columns, members] = [rows, columns, count].map(|it| it as usize);
        let staged = Staged { memory, ty: matrix.ty(), rows, columns, count: members };
        Map::Copy.apply(self.queue, matrix, view(&staged), count)?;
        Ok(staged)
    }

    /// It starts with the matrix's contents, and replaces them after the task.
    pub fn output(&mut self, matrix: Matrix, count: i64) -> Result<Staged> {
        let staged = self.input(matrix, count)?;
        self.results.push((view(&staged), matrix, count));
        Ok(staged)
    }

    pub fn input_array(&mut self, pointer: Pointer, length: i64) -> Result<Staged> {
        self.input(Matrix::dense(pointer, length, 1), 1)
    }

    pub fn output_array(&mut self, pointer: Pointer, length: i64) -> Result<Staged> {
        self.output(Matrix::dense(pointer, length, 1), 1)
    }

    pub fn factor(&mut self, scalar: Scalar) -> Result<Factor> {
        Ok(match scalar {
            Scalar::Known(value) => Factor::Known(value),
            Scalar::OnDevice { pointer, .. } => Factor::Staged(self.input_array(pointer, 1)?),
        })
    }

    /// The call has returned by the time that the task fails, so the user is told instead.
    pub fn run(self, task: impl Fn() -> Result + Send + Sync + 'static) -> Result {
        self.queue.on_host(move || {
            if let Err(error) = task() {
                log::say(Level::Error, || format!("a result is unfinished: {}", error.message));
            }
        })?;
        self.deliver()
    }

    /// Waits for the stream, and runs the task on this thread. No graph can capture that.
    pub fn run_now<T>(self, task: impl FnOnce() -> Result<T>) -> Result<T> {
        self.queue.wait()?;
        let answer = task()?;
        self.deliver().map(|()| answer)
    }

    fn deliver(&self) -> Result {
        let copy = |&(from, to, count)| Map::Copy.apply(self.queue, from, to, count);
        self.results.iter().try_for_each(copy)
    }
}

fn view(staged: &Staged) -> Matrix {
    let pointer = Pointer::new(staged.memory.address(), staged.ty);
    Matrix::dense(pointer, staged.rows as i64, staged.columns as i64)
}

impl Drop for Job<'_> {
    /// The stream holds the blocks until it has passed the last copy.
    fn drop(&mut self) {
        let blocks = std::mem::take(&mut self.blocks);
        // Only a failed context refuses this, and it runs no more copies.
        _ = self.queue.on_host(move || _ = blocks.len());
    }
}
