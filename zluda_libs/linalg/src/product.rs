//! The matrix product, with what follows it: `d = activation(alpha a b + beta c + bias)`.

mod shapes;

use libs_core::{
    Argument, Kernel, Queue, Result, Scalar, Source, Type, Words, div_ceil, require, round_up,
};

use crate::elementwise::Map;
use crate::{MATRIX_HEADER, Matrix, Triangle};

const OUTPUT_HEADER: &str = include_str!("product/output.cl");

static SUM_PARTS: Source = Source {
    name: "sum_parts",
    parts: &[MATRIX_HEADER, OUTPUT_HEADER, include_str!("product/sum_parts.cl")],
};

/// A part of the depth starts at a multiple of this, which keeps loads aligned.
const DEPTH_STEP: i64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    None,
    Relu,
    /// In its `tanh` form.
    Gelu,
}

#[derive(Clone, Copy)]
pub struct Output {
    pub alpha: Scalar,
    pub beta: Scalar,
    /// It is not read if `beta` is 0.
    pub c: Matrix,
    pub d: Matrix,
    pub bias: Option<Matrix>,
    pub activation: Activation,
    /// Only this triangle is read and written.
    pub triangle: Option<Triangle>,
    pub has_real_diagonal: bool,
}

impl Output {
    pub fn update(alpha: Scalar, beta: Scalar, c: Matrix) -> Self {
        Self {
            alpha,
            beta,
            c,
            d: c,
            bias: None,
            activation: Activation::None,
            triangle: None,
            has_real_diagonal: false,
        }
    }

    pub fn overwrite(d: Matrix) -> Self {
        Self::update(Scalar::ONE, Scalar::ZERO, d)
    }

    fn transposed(self) -> Self {
        let (c, d, bias) =
            (self.c.transposed(), self.d.transposed(), self.bias.map(Matrix::transposed));
        Self { c, d, bias, triangle: self.triangle.map(Triangle::other), ..self }
    }

    fn describe<'a>(&self, kernel: Kernel<'a>) -> Kernel<'a> {
        let kernel = kernel.stored("C", self.c.ty()).stored("D", self.d.ty());
        kernel
            .stored("BIAS", self.bias.unwrap_or(self.d).ty())
            .define("ACTIVATION", self.activation as i64)
    }
}

impl Argument for Output {
    fn write(&self, words: &mut Words) {
        let side: i64 = self.triangle.map_or(0, |it| if it == Triangle::Lower { 1 } else { -1 });
        words.add(&[&self.alpha, &self.beta, &self.c, &self.d, &self.bias.unwrap_or(self.d)]);
        words.add(&[&self.bias.is_some(), &side, &self.has_real_diagonal]);
    }
}

#[derive(Clone, Copy)]
pub struct Product {
    pub a: Matrix,
    pub b: Matrix,
    pub output: Output,
    pub compute: Type,
    pub count: i64,
}

impl Product {
    pub fn new(a: Matrix, b: Matrix, output: Output) -> Self {
        Self { a, b, output, compute: output.d.ty().widened(), count: 1 }
    }

    pub fn batch(self, count: i64) -> Self {
        Self { count, ..self }
    }

    pub fn computed_in(self, compute: Type) -> Self {
        Self { compute, ..self }
    }

    fn transposed(self) -> Self {
        Self {
            a: self.b.transposed(),
            b: self.a.transposed(),
            output: self.output.transposed(),
            ..self
        }
    }

    pub fn run(mut self, queue: &Queue) -> Result {
        let Self { a, b, output, count, .. } = self;
        require!(count >= 0);
        if output.d.is_empty() || count == 0 {
            return Ok(());
        }
        output.d.check(queue, "the result", count)?;
        if output.beta != Scalar::ZERO && output.c != output.d {
            output.c.check(queue, "C", count)?;
        }
        output.bias.iter().try_for_each(|bias| bias.check(queue, "the bias", count))?;
        if a.columns == 0 || output.alpha == Scalar::ZERO {
            return self.sum_parts(queue, output.d, 0);
        }
        a.check(queue, "A", count)?;
        b.check(queue, "B", count)?;
        if shapes::prefers_transpose(queue, &self) {
            self = self.transposed();
        }
        if self.b.columns == 1
            && self.b.row_stride != 1
            && self.a.column_stride == 1
            && self.a.rows > 4
        {
            let depth = self.b.rows;
            let scratch = queue.scratch(self.b.ty(), depth * count)?;
            let b = Matrix::dense(scratch.pointer, depth, 1);
            Map::Copy.apply(queue, self.b, b, count)?;
            return Self { b, ..self }.multiply(queue);
        }
        self.multiply(queue)
    }

    /// Splits the depth if there are too few tiles to keep the device busy.
    fn multiply(&self, queue: &Queue) -> Result {
        let shape = shapes::choose(queue, self);
        let (rows, columns, depth) = (self.a.rows, self.b.columns, self.a.columns);
        let tiles = [div_ceil(rows, shape.tile[0]), div_ceil(columns, shape.tile[1])];
        let groups = tiles[0].saturating_mul(tiles[1]).saturating_mul(self.count);
        let wanted = (shape.busy_groups / groups).clamp(1, div_ceil(depth, shape.least_depth));
        let part_depth = round_up(div_ceil(depth, wanted), DEPTH_STEP);
        let parts = div_ceil(depth, part_depth);
        let sizes = [
            rows,
            columns,
            depth,
            shape.tile[0],
            shape.tile[1],
            tiles[0],
            tiles[1],
            parts,
            part_depth,
        ];
        let kernel = shape.kernel.stored("A", self.a.ty()).stored("B", self.b.ty());
        let launch = |output: Output| {
            output.describe(kernel).launch(groups * parts, &[&sizes, &self.a, &self.b, &output])
        };
        if parts == 1 {
            return launch(self.output);
        }
        let scratch = queue.scratch(self.compute, rows * columns * parts * self.count)?;
        let sums = Matrix::dense(scratch.pointer, rows, columns);
        launch(Output { alpha: self.output.alpha, ..Output::overwrite(sums) })?;
        self.sum_parts(queue, sums, parts)
    }

    fn sum_parts(&self, queue: &Queue, sums: Matrix, parts: i64) -> Result {
        let output = Output { alpha: Scalar::ONE, ..self.output };
        let (kernel, d) = (output.describe(Kernel::new(queue, &SUM_PARTS, self.compute)), output.d);
        kernel.launch_over(
            d.cells() * self.count,
            &[&[d.rows, d.columns, self.count], &sums, &parts, &output],
        )
    }
}
