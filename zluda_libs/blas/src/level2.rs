//! Routines on a matrix and vectors.

use libs_core::{Pointer, Result, Scalar, require};
use libs_linalg::elementwise::Map;
use libs_linalg::{Matrix, Mirror, Operation, Output, Product, Shaped, Triangle, triangular};

use crate::handle::Blas;
use crate::level3::Diagonal;

/// A pointer and an increment.
type Vector = (Pointer, i64);

fn vector(pointer: Pointer, length: i64, increment: i64) -> Result<Matrix> {
    require!(increment != 0);
    Ok(Matrix::vector(pointer, length, increment))
}

pub fn gemv_strided_batched(
    blas: Blas,
    op: Operation,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    a_stride: i64,
    x: Pointer,
    incx: i64,
    x_stride: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
    y_stride: i64,
    count: i64,
) -> Result {
    let a = Matrix::column_major(a, m, n, lda)?.after(op).batched(a_stride);
    // NVIDIA's library takes an increment of 0 here, as one element repeated.
    let x = Matrix::vector(x, a.columns, incx).batched(x_stride);
    let y = vector(y, a.rows, incy)?.batched(y_stride);
    require!(count >= 0);
    if a.is_empty() {
        return Ok(());
    }
    let output = Output::update(blas.scalar(alpha)?, blas.scalar(beta)?, y);
    Product::new(a, x, output).batch(count).run(&blas.queue)
}

pub fn gemv_batched(
    blas: Blas,
    op: Operation,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
    count: i64,
) -> Result {
    gemv_strided_batched(blas, op, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, count)
}

pub fn gemv(
    blas: Blas,
    op: Operation,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    gemv_batched(blas, op, m, n, alpha, a, lda, x, incx, beta, y, incy, 1)
}

fn times_vector(
    blas: &Blas,
    a: Shaped,
    [alpha, beta]: [Pointer; 2],
    x: Vector,
    y: Vector,
) -> Result {
    let (x, y) = (vector(x.0, a.matrix.columns, x.1)?, vector(y.0, a.matrix.rows, y.1)?);
    a.times_vector(&blas.queue, blas.scalar(alpha)?, x, blas.scalar(beta)?, y)
}

pub fn gbmv(
    blas: Blas,
    op: Operation,
    m: i64,
    n: i64,
    below: i64,
    above: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    let a = Shaped::band(a, [m, n], [below, above], lda)?.after(op);
    times_vector(&blas, a, [alpha, beta], (x, incx), (y, incy))
}

pub fn symv(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    times_vector(
        &blas,
        Shaped::full(a, uplo, n, lda)?.mirrored(Mirror::Symmetric),
        [alpha, beta],
        (x, incx),
        (y, incy),
    )
}

pub fn hemv(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    times_vector(
        &blas,
        Shaped::full(a, uplo, n, lda)?.mirrored(Mirror::Hermitian),
        [alpha, beta],
        (x, incx),
        (y, incy),
    )
}

// Real matrices are Hermitian if they are symmetric.
pub use self::{hbmv as sbmv, hpmv as spmv, hpr as spr, hpr2 as spr2};

pub fn hbmv(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    times_vector(
        &blas,
        Shaped::half_band(a, uplo, n, k, lda)?.mirrored(Mirror::Hermitian),
        [alpha, beta],
        (x, incx),
        (y, incy),
    )
}

pub fn hpmv(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    times_vector(
        &blas,
        Shaped::packed(a, uplo, n)?.mirrored(Mirror::Hermitian),
        [alpha, beta],
        (x, incx),
        (y, incy),
    )
}

fn multiply_in_place(blas: &Blas, a: Shaped, x: Matrix) -> Result {
    let scratch = blas.queue.scratch(x.ty(), x.rows)?;
    let original = Matrix::vector(scratch.pointer, x.rows, 1);
    Map::Copy.apply(&blas.queue, x, original, 1)?;
    a.times_vector(&blas.queue, Scalar::ONE, original, Scalar::ZERO, x)
}

fn solve(blas: &Blas, a: Shaped, x: Matrix) -> Result {
    triangular::solve(&blas.queue, a, x, 1)
}

pub fn trmv(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    n: i64,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
) -> Result {
    multiply_in_place(
        &blas,
        diagonal.of(Shaped::full(a, uplo, n, lda)?).after(op),
        vector(x, n, incx)?,
    )
}

pub fn tbmv(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    n: i64,
    k: i64,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
) -> Result {
    multiply_in_place(
        &blas,
        diagonal.of(Shaped::half_band(a, uplo, n, k, lda)?).after(op),
        vector(x, n, incx)?,
    )
}

pub fn tpmv(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    n: i64,
    a: Pointer,
    x: Pointer,
    incx: i64,
) -> Result {
    multiply_in_place(
        &blas,
        diagonal.of(Shaped::packed(a, uplo, n)?).after(op),
        vector(x, n, incx)?,
    )
}

pub fn trsv(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    n: i64,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
) -> Result {
    solve(&blas, diagonal.of(Shaped::full(a, uplo, n, lda)?).after(op), vector(x, n, incx)?)
}

pub fn tbsv(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    n: i64,
    k: i64,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
) -> Result {
    solve(&blas, diagonal.of(Shaped::half_band(a, uplo, n, k, lda)?).after(op), vector(x, n, incx)?)
}

pub fn tpsv(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    n: i64,
    a: Pointer,
    x: Pointer,
    incx: i64,
) -> Result {
    solve(&blas, diagonal.of(Shaped::packed(a, uplo, n)?).after(op), vector(x, n, incx)?)
}

pub fn ger(
    blas: Blas,
    m: i64,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    let a = Shaped::whole(Matrix::column_major(a, m, n, lda)?);
    a.update(&blas.queue, blas.scalar(alpha)?, vector(x, m, incx)?, vector(y, n, incy)?, false)
}

pub use ger as geru;

pub fn gerc(
    blas: Blas,
    m: i64,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    let a = Shaped::whole(Matrix::column_major(a, m, n, lda)?);
    a.update(
        &blas.queue,
        blas.scalar(alpha)?,
        vector(x, m, incx)?,
        vector(y, n, incy)?.conjugated(),
        false,
    )
}

/// Of rank 2 if there is a second vector.
fn update(blas: &Blas, a: Shaped, alpha: Pointer, x: Vector, y: Option<Vector>) -> Result {
    let [first, second] = [x, y.unwrap_or(x)].map(|it| vector(it.0, a.matrix.rows, it.1));
    a.update(&blas.queue, blas.scalar(alpha)?, first?, second?, y.is_some())
}

pub fn syr(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    update(
        &blas,
        Shaped::full(a, uplo, n, lda)?.mirrored(Mirror::Symmetric),
        alpha,
        (x, incx),
        None,
    )
}

pub fn her(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    update(
        &blas,
        Shaped::full(a, uplo, n, lda)?.mirrored(Mirror::Hermitian),
        alpha,
        (x, incx),
        None,
    )
}

pub fn hpr(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    a: Pointer,
) -> Result {
    update(&blas, Shaped::packed(a, uplo, n)?.mirrored(Mirror::Hermitian), alpha, (x, incx), None)
}

pub fn syr2(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    update(
        &blas,
        Shaped::full(a, uplo, n, lda)?.mirrored(Mirror::Symmetric),
        alpha,
        (x, incx),
        Some((y, incy)),
    )
}

pub fn her2(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    update(
        &blas,
        Shaped::full(a, uplo, n, lda)?.mirrored(Mirror::Hermitian),
        alpha,
        (x, incx),
        Some((y, incy)),
    )
}

pub fn hpr2(
    blas: Blas,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    a: Pointer,
) -> Result {
    update(
        &blas,
        Shaped::packed(a, uplo, n)?.mirrored(Mirror::Hermitian),
        alpha,
        (x, incx),
        Some((y, incy)),
    )
}

pub fn tpttr(blas: Blas, uplo: Triangle, n: i64, packed: Pointer, a: Pointer, lda: i64) -> Result {
    Shaped::packed(packed, uplo, n)?.copy_to(&blas.queue, &Shaped::full(a, uplo, n, lda)?, 1)
}

pub fn trttp(blas: Blas, uplo: Triangle, n: i64, a: Pointer, lda: i64, packed: Pointer) -> Result {
    Shaped::full(a, uplo, n, lda)?.copy_to(&blas.queue, &Shaped::packed(packed, uplo, n)?, 1)
}
