//! Products of sparse and dense matrices.

use libs_core::{
    Address, Kernel, Kind, Pointer, Queue, Result, Scalar, Source, Type, Unused, require,
};
use libs_linalg::elementwise::Map;
use libs_linalg::host::Job;
use libs_linalg::{MATRIX_HEADER, Matrix, Operation};
use num_complex::Complex64;

use crate::descriptors::Style;
use crate::entries::{OnHost, times};
use crate::handle::Session;
use crate::matrix::{Dense, Format, Sparse};
use crate::types::*;

static PRODUCT: Source =
    Source { name: "sparse_product", parts: &[MATRIX_HEADER, include_str!("sparse.cl")] };

fn kernel<'a>(
    queue: &'a Queue,
    compute: Type,
    sparse: &Sparse,
    [a, b, c]: [Type; 3],
) -> Kernel<'a> {
    let kernel = Kernel::new(queue, &PRODUCT, compute.widened())
        .stored("A", a)
        .stored("B", b)
        .stored("C", c);
    kernel.stored("MAJOR", sparse.major.ty).stored("MINOR", sparse.minor.ty)
}

/// `c = alpha a b + beta c`.
fn multiply(
    queue: &Queue,
    [alpha, beta]: [Scalar; 2],
    a: Sparse,
    b: Matrix,
    c: Matrix,
    compute: Type,
    count: i64,
) -> Result {
    require!(a.shape() == [c.rows, b.rows] && b.columns == c.columns);
    if a.entries == 0 || c.is_empty() {
        return Map::Combine(beta, Scalar::ZERO, c).apply_in(queue, compute.widened(), c, c, count);
    }
    a.check(queue, count)?;
    if a.format != Format::Rows {
        return scatter(queue, [alpha, beta], a, b, c, count);
    }
    b.check(queue, "the dense operand", count)?;
    c.check(queue, "the result", count)?;
    let is_row_major = c.column_stride < c.row_stride;
    let extent = if is_row_major { [c.columns, c.rows, count] } else { [c.rows, c.columns, count] };
    let work = c.cells() * count * (1 + a.entries / a.rows);
    kernel(queue, compute, &a, [a.values.ty, b.ty(), c.ty()])
        .define("IS_ROW_MAJOR", is_row_major)
        .define("HAS_BLOCKS", a.block != [1, 1])
        .launch_over(
            if queue.is_cpu() { work } else { c.cells() * count },
            &[&extent, &alpha, &a, &b, &beta, &c],
        )
}

fn scatter(
    queue: &Queue,
    [alpha, beta]: [Scalar; 2],
    a: Sparse,
    b: Matrix,
    c: Matrix,
    count: i64,
) -> Result {
    let mut job = Job::new(queue);
    let (alpha, beta) = (job.factor(alpha)?, job.factor(beta)?);
    let (a, b, c) =
        (OnHost::input(&mut job, a, count)?, job.input(b, count)?, job.output(c, count)?);
    job.run(move || {
        let (alpha, beta) = (alpha.value(), beta.value());
        for member in 0..count as usize {
            let entries = a.entries(member)?;
            libs_core::parallel::for_each(c.columns, &|j| {
                let mut sums = vec![Complex64::ZERO; c.rows];
                for entry in &entries {
                    sums[entry.row] += times(entry.value, b.get(member, entry.column + j * b.rows));
                }
                for (at, sum) in (j * c.rows..).zip(sums) {
                    let old =
                        if beta == Complex64::ZERO { beta } else { times(beta, c.get(member, at)) };
                    c.set(member, at, times(alpha, sum) + old);
                }
            });
        }
        Ok(())
    })
}

pub fn cusparseSpMM(
    session: Session,
    a_op: Operation,
    b_op: Operation,
    alpha: Address,
    a: Sparse,
    b: Dense,
    beta: Address,
    c: Dense,
    compute: Type,
    _: Unused,
    _: Unused,
) -> Result {
    require!([1, c.count].contains(&a.count) && [1, c.count].contains(&b.count));
    let factors = [session.scalar(alpha.typed(compute))?, session.scalar(beta.typed(compute))?];
    multiply(
        &session.queue,
        factors,
        a.after(a_op),
        b.matrix.after(b_op),
        c.matrix,
        compute,
        c.count,
    )
}

pub fn cusparseSpMV(
    session: Session,
    op: Operation,
    alpha: Address,
    a: Sparse,
    x: Dense,
    beta: Address,
    y: Dense,
    compute: Type,
    _: Unused,
    _: Unused,
) -> Result {
    cusparseSpMM(session, op, Operation::None, alpha, a, x, beta, y, compute, Unused, Unused)
}

pub fn bsrmm(
    session: Session,
    direction: u32,
    a_op: Operation,
    b_op: Operation,
    rows: i64,
    n: i64,
    columns: i64,
    entries: i64,
    alpha: Pointer,
    style: Style,
    values: Pointer,
    offsets: Pointer,
    indices: Pointer,
    side: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    let a = style.rows([rows, columns, entries], [offsets, indices, values])?;
    let a = a.with_blocks([side; 2], direction == CUSPARSE_DIRECTION_ROW)?.after(a_op);
    let [height, depth] = a.shape();
    let (b, c) =
        (Matrix::operand(b, b_op, [depth, n], ldb)?, Matrix::column_major(c, height, n, ldc)?);
    multiply(&session.queue, [session.scalar(alpha)?, session.scalar(beta)?], a, b, c, values.ty, 1)
}

pub fn bsrmv(
    session: Session,
    direction: u32,
    op: Operation,
    rows: i64,
    columns: i64,
    entries: i64,
    alpha: Pointer,
    style: Style,
    values: Pointer,
    offsets: Pointer,
    indices: Pointer,
    side: i64,
    x: Pointer,
    beta: Pointer,
    y: Pointer,
) -> Result {
    let (plain, ld) = (Operation::None, (rows.max(columns) * side).max(1));
    bsrmm(
        session, direction, op, plain, rows, 1, columns, entries, alpha, style, values, offsets,
        indices, side, x, ld, beta, y, ld,
    )
}

pub fn cusparseSDDMM(
    session: Session,
    a_op: Operation,
    b_op: Operation,
    alpha: Address,
    a: Dense,
    b: Dense,
    beta: Address,
    c: Sparse,
    compute: Type,
    _: Unused,
    _: Unused,
) -> Result {
    require!(c.format != Format::Columns, Kind::NotSupported);
    require!([1, c.count].contains(&a.count) && [1, c.count].contains(&b.count));
    let (queue, a, b) = (&session.queue, a.matrix.after(a_op), b.matrix.after(b_op));
    require!(c.shape() == [a.rows, b.columns] && a.columns == b.rows);
    let (alpha, beta) =
        (session.scalar(alpha.typed(compute))?, session.scalar(beta.typed(compute))?);
    a.check(queue, "A", c.count)?;
    b.check(queue, "B", c.count)?;
    c.check(queue, c.count)?;
    let extent = [c.block[0] * c.block[1], c.entries, c.count];
    let work = extent.iter().product::<i64>() * if queue.is_cpu() { 1 + a.columns } else { 1 };
    kernel(queue, compute, &c, [a.ty(), b.ty(), c.values.ty])
        .define("SAMPLES", true)
        .define("HAS_OFFSETS", c.format == Format::Rows)
        .launch_over(work, &[&extent, &alpha, &a, &b, &a.columns, &beta, &c])
}
