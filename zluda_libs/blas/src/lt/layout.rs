//! Matrices as their layouts describe them.

use libs_core::{
    Address, Argument, Kernel, Kind, Queue, Result, Scratch, Source, Type, Words, require, round_up,
};
use libs_linalg::{MATRIX_HEADER, Matrix, Operation};

use super::descriptors::Descriptor;
use super::types::*;

static TILES: Source =
    Source { name: "lt_tiles", parts: &[MATRIX_HEADER, include_str!("tiles.cl")] };

pub type LayoutDescriptor = Descriptor<cublasLtMatrixLayoutOpaque_t>;

#[derive(Clone, Copy)]
pub struct Layout {
    /// In a tiled order, its column stride is the leading dimension.
    pub matrix: Matrix,
    order: u32,
    pub count: i64,
}

impl Layout {
    pub fn of(descriptor: &LayoutDescriptor, address: Address) -> Result<Self> {
        let get = |attribute| descriptor.get(attribute);
        let (rows, columns, ld) = (
            get(CUBLASLT_MATRIX_LAYOUT_ROWS)?,
            get(CUBLASLT_MATRIX_LAYOUT_COLS)?,
            get(CUBLASLT_MATRIX_LAYOUT_LD)?,
        );
        let (order, count) =
            (get(CUBLASLT_MATRIX_LAYOUT_ORDER)? as u32, get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)?);
        let mut pointer = address.typed(descriptor.parse::<Type>(CUBLASLT_MATRIX_LAYOUT_TYPE)?);
        pointer.is_indirect = get(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE)? != 0;
        require!(get(CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET)? == 0, Kind::NotSupported);
        require!((0..1 << 48).contains(&rows) && (0..1 << 48).contains(&columns) && count >= 0);
        let (least, strides) = match order {
            CUBLASLT_ORDER_COL => (rows, [1, ld]),
            CUBLASLT_ORDER_ROW => (columns, [ld, 1]),
            CUBLASLT_ORDER_COL32 => (32 * rows, [0, ld]),
            CUBLASLT_ORDER_COL4_4R2_8C => (32 * round_up(rows, 8), [0, ld]),
            CUBLASLT_ORDER_COL32_2R_4R4 => (32 * round_up(rows, 32), [0, ld]),
            _ => (i64::MAX, [0, 0]),
        };
        // A leading dimension of 0 repeats one column, as for a bias that is passed as C.
        require!(ld >= least || ld == 0 && order <= CUBLASLT_ORDER_ROW);
        let matrix = Matrix::strided(pointer, [rows, columns], strides);
        Ok(Self {
            matrix: matrix.batched(get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)?),
            order,
            count,
        })
    }

    pub fn shape_after(&self, operation: Operation) -> [i64; 2] {
        let matrix = self.matrix.after(operation);
        [matrix.rows, matrix.columns]
    }

    /// A strided view. A tiled matrix gets one in temporary memory, which is filled if it is to be read.
    pub fn open<'a>(self, queue: &'a Queue, is_read: bool) -> Result<View<'a>> {
        let Matrix { rows, columns, .. } = self.matrix;
        if self.order <= CUBLASLT_ORDER_ROW {
            return Ok(View { matrix: self.matrix, copy: None });
        }
        let scratch =
            queue.scratch(self.matrix.ty(), self.matrix.cells().saturating_mul(self.count))?;
        let matrix = Matrix::dense(scratch.pointer, rows, columns);
        if is_read {
            self.exchange(queue, matrix, false)?;
        }
        Ok(View { matrix, copy: Some((self, scratch)) })
    }

    fn exchange(&self, queue: &Queue, plain: Matrix, is_written: bool) -> Result {
        let groups = libs_core::div_ceil(plain.columns, 32);
        Matrix { columns: groups, ..self.matrix }.check(queue, "a tiled matrix", self.count)?;
        let kernel = Kernel::new(queue, &TILES, plain.ty().widened())
            .stored("X", plain.ty())
            .define("ORDER", self.order);
        kernel.launch_over(plain.cells() * self.count, &[self, &self.matrix, &plain, &is_written])
    }
}

impl Argument for Layout {
    fn write(&self, words: &mut Words) {
        [self.matrix.rows, self.matrix.columns, self.count].write(words);
    }
}

pub struct View<'a> {
    pub matrix: Matrix,
    copy: Option<(Layout, Scratch<'a>)>,
}

impl View<'_> {
    pub fn write_back(self, queue: &Queue) -> Result {
        self.copy.map_or(Ok(()), |(layout, _scratch)| layout.exchange(queue, self.matrix, true))
    }
}
