//! The batched factorisations, inverses and solves.

use libs_core::{Error, Kind, Out, Pointer, Result, Scalar, Type, require};
use libs_linalg::elementwise::Map;
use libs_linalg::{Matrix, Operation, Shaped, Triangle, factor, triangular};

use crate::handle::Blas;

/// Sets `info` as LAPACK does, to minus the position of the first argument that is not valid.
fn check_arguments(info: Out<i32>, conditions: &[(i32, bool)]) -> Result {
    let position = conditions.iter().find(|(_, holds)| !holds).map_or(0, |it| it.0);
    info.set(-position)?;
    if position == 0 {
        Ok(())
    } else {
        Err(Error::invalid(format!("argument {position} is not valid")))
    }
}

/// Without pivots, `info` may be null too.
pub fn getrf_batched(
    blas: Blas,
    n: i64,
    a: Pointer,
    lda: i64,
    pivots: Pointer,
    info: Pointer,
    count: i64,
) -> Result {
    let a = Matrix::column_major(a, n, n, lda)?;
    require!(count >= 0);
    factor::lu(&blas.queue, a, pivots, count)?;
    if info.is_null() || n == 0 {
        Ok(())
    } else {
        factor::find_zero_pivots(&blas.queue, a, info, count)
    }
}

pub fn getrs_batched(
    blas: Blas,
    op: Operation,
    n: i64,
    columns: i64,
    a: Pointer,
    lda: i64,
    pivots: Pointer,
    b: Pointer,
    ldb: i64,
    info: Out<i32>,
    count: i64,
) -> Result {
    check_arguments(
        info,
        &[
            (2, n >= 0),
            (3, columns >= 0),
            (5, lda >= n.max(1)),
            (8, ldb >= n.max(1)),
            (10, count >= 0),
        ],
    )?;
    let (a, b) = (Matrix::column_major(a, n, n, lda)?, Matrix::column_major(b, n, columns, ldb)?);
    factor::solve_lu(&blas.queue, a, pivots, op, b, count)
}

fn invert(
    blas: &Blas,
    factors: Matrix,
    pivots: Pointer,
    inverse: Matrix,
    info: Pointer,
    count: i64,
) -> Result {
    require!(count >= 0);
    if factors.is_empty() {
        return Ok(());
    }
    factor::find_zero_pivots(&blas.queue, factors, info, count)?;
    Map::Fill(Scalar::ONE, Scalar::ZERO).apply(&blas.queue, inverse, inverse, count)?;
    factor::solve_lu(&blas.queue, factors, pivots, Operation::None, inverse, count)
}

pub fn getri_batched(
    blas: Blas,
    n: i64,
    a: Pointer,
    lda: i64,
    pivots: Pointer,
    c: Pointer,
    ldc: i64,
    info: Pointer,
    count: i64,
) -> Result {
    invert(
        &blas,
        Matrix::column_major(a, n, n, lda)?,
        pivots,
        Matrix::column_major(c, n, n, ldc)?,
        info,
        count,
    )
}

pub fn matinv_batched(
    blas: Blas,
    n: i64,
    a: Pointer,
    lda: i64,
    c: Pointer,
    ldc: i64,
    info: Pointer,
    count: i64,
) -> Result {
    let (a, inverse) = (Matrix::column_major(a, n, n, lda)?, Matrix::column_major(c, n, n, ldc)?);
    require!(n <= 32 && count >= 0);
    let queue = &blas.queue;
    let (copy, pivots) =
        (queue.scratch(a.ty(), n * n * count)?, queue.scratch(Type::I32, n * count)?);
    let factors = Matrix::dense(copy.pointer, n, n);
    Map::Copy.apply(queue, a, factors, count)?;
    factor::lu(queue, factors, pivots.pointer, count)?;
    invert(&blas, factors, pivots.pointer, inverse, info, count)
}

pub fn geqrf_batched(
    blas: Blas,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    tau: Pointer,
    info: Out<i32>,
    count: i64,
) -> Result {
    check_arguments(info, &[(1, m >= 0), (2, n >= 0), (4, lda >= m.max(1)), (7, count >= 0)])?;
    let a = Matrix::column_major(a, m, n, lda)?;
    factor::qr(&blas.queue, a, Matrix::vector(tau, m.min(n), 1), a.block([0, 0], [m, 0]), count)
}

/// As in NVIDIA's library, the system is neither transposed nor underdetermined.
pub fn gels_batched(
    blas: Blas,
    op: Operation,
    m: i64,
    n: i64,
    columns: i64,
    a: Pointer,
    lda: i64,
    c: Pointer,
    ldc: i64,
    info: Out<i32>,
    zero_pivots: Pointer,
    count: i64,
) -> Result {
    check_arguments(
        info,
        &[
            (2, m >= 0),
            (3, n >= 0),
            (4, columns >= 0),
            (6, lda >= m.max(1)),
            (8, ldc >= m.max(1)),
            (11, count >= 0),
        ],
    )?;
    require!(op == Operation::None && m >= n, Kind::NotSupported);
    let (queue, a, c) = (
        &blas.queue,
        Matrix::column_major(a, m, n, lda)?,
        Matrix::column_major(c, m, columns, ldc)?,
    );
    let tau = queue.scratch(a.ty(), n * count)?;
    factor::qr(queue, a, Matrix::dense(tau.pointer, n, 1), c, count)?;
    if !zero_pivots.is_null() {
        factor::find_zero_pivots(queue, a, zero_pivots, count)?;
    }
    let r = Shaped::triangle(a.block([0, 0], [n, n]), Triangle::Upper);
    triangular::solve(queue, r, c.block([0, 0], [n, columns]), count)
}
