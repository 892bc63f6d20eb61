//! Routines on symmetric, triangular and diagonal matrices, and `geam`.

use libs_core::{Address, Kind, Pointer, Result, Scalar, Type, enumeration_from_c, require};
use libs_linalg::elementwise::{self, Map};
use libs_linalg::{Matrix, Mirror, Operation, Output, Product, Shaped, Triangle, triangular};
use num_enum::TryFromPrimitive;

use crate::handle::Blas;

#[derive(Clone, Copy, PartialEq, Eq, TryFromPrimitive)]
#[repr(u32)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy, PartialEq, Eq, TryFromPrimitive)]
#[repr(u32)]
pub enum Diagonal {
    Stored,
    Unit,
}

enumeration_from_c!(Side, Diagonal);

impl Side {
    /// That of the square matrix beside one of this shape.
    fn order(self, m: i64, n: i64) -> i64 {
        if self == Self::Left { m } else { n }
    }
}

impl Diagonal {
    pub fn of(self, triangle: Shaped) -> Shaped {
        triangle.unit(self == Self::Unit)
    }
}

/// Writes the square matrix out in full, so that the general product serves.
fn multiply(blas: &Blas, side: Side, a: Shaped, b: Matrix, output: Output) -> Result {
    let (queue, order) = (&blas.queue, a.matrix.rows);
    if b.is_empty() {
        return Ok(());
    }
    let scratch = queue.scratch(b.ty(), a.matrix.cells())?;
    let whole = Matrix::dense(scratch.pointer, order, order);
    if output.alpha != Scalar::ZERO {
        a.copy_to(queue, &Shaped::whole(whole), 1)?;
    }
    let (left, right) = if side == Side::Left { (whole, b) } else { (b, whole) };
    Product::new(left, right, output).run(queue)
}

fn mirrored(
    blas: &Blas,
    mirror: Mirror,
    (side, uplo): (Side, Triangle),
    [m, n]: [i64; 2],
    [alpha, beta]: [Pointer; 2],
    [a, b, c]: [(Pointer, i64); 3],
) -> Result {
    let a = Shaped::full(a.0, uplo, side.order(m, n), a.1)?.mirrored(mirror);
    let (b, c) = (Matrix::column_major(b.0, m, n, b.1)?, Matrix::column_major(c.0, m, n, c.1)?);
    multiply(blas, side, a, b, Output::update(blas.scalar(alpha)?, blas.scalar(beta)?, c))
}

pub fn symm(
    blas: Blas,
    side: Side,
    uplo: Triangle,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    mirrored(
        &blas,
        Mirror::Symmetric,
        (side, uplo),
        [m, n],
        [alpha, beta],
        [(a, lda), (b, ldb), (c, ldc)],
    )
}

pub fn hemm(
    blas: Blas,
    side: Side,
    uplo: Triangle,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    mirrored(
        &blas,
        Mirror::Hermitian,
        (side, uplo),
        [m, n],
        [alpha, beta],
        [(a, lda), (b, ldb), (c, ldc)],
    )
}

/// With C where B is, it works in place.
pub fn trmm(
    blas: Blas,
    side: Side,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    c: Pointer,
    ldc: i64,
) -> Result {
    let a = diagonal.of(Shaped::full(a, uplo, side.order(m, n), lda)?).after(op);
    let (b, c) = (Matrix::column_major(b, m, n, ldb)?, Matrix::column_major(c, m, n, ldc)?);
    let output = Output::update(blas.scalar(alpha)?, Scalar::ZERO, c);
    if b.pointer != c.pointer {
        return multiply(&blas, side, a, b, output);
    }
    let scratch = blas.queue.scratch(b.ty(), b.cells())?;
    let original = Matrix::dense(scratch.pointer, m, n);
    Map::Copy.apply(&blas.queue, b, original, 1)?;
    multiply(&blas, side, a, original, output)
}

pub fn trsm_batched(
    blas: Blas,
    side: Side,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    count: i64,
) -> Result {
    let a = diagonal.of(Shaped::full(a, uplo, side.order(m, n), lda)?).after(op);
    let (b, alpha) = (Matrix::column_major(b, m, n, ldb)?, blas.scalar(alpha)?);
    require!(count >= 0);
    elementwise::scale(&blas.queue, b, alpha, count)?;
    match side {
        _ if alpha == Scalar::ZERO => Ok(()),
        Side::Left => triangular::solve(&blas.queue, a, b, count),
        Side::Right => {
            triangular::solve(&blas.queue, a.after(Operation::Transpose), b.transposed(), count)
        }
    }
}

pub fn trsm(
    blas: Blas,
    side: Side,
    uplo: Triangle,
    op: Operation,
    diagonal: Diagonal,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
) -> Result {
    trsm_batched(blas, side, uplo, op, diagonal, m, n, alpha, a, lda, b, ldb, 1)
}

/// Adds `alpha a b'` to a triangle, and with `twice` also `alpha b a'`. The prime is the given operation.
fn rank_update(
    blas: &Blas,
    (prime, twice): (Operation, bool),
    (uplo, op): (Triangle, Operation),
    [n, k]: [i64; 2],
    [alpha, beta]: [Pointer; 2],
    [a, b, c]: [(Pointer, i64); 3],
) -> Result {
    require!(op == Operation::None || op == prime || !c.0.ty.is_complex());
    let (a, b) = (Matrix::operand(a.0, op, [n, k], a.1)?, Matrix::operand(b.0, op, [n, k], b.1)?);
    let c = Matrix::column_major(c.0, n, n, c.1)?;
    let (alpha, beta) = (blas.scalar(alpha)?, blas.scalar(beta)?);
    if beta == Scalar::ONE && (alpha == Scalar::ZERO || k == 0) {
        return Ok(());
    }
    let has_real_diagonal = prime == Operation::Adjoint;
    let output =
        Output { triangle: Some(uplo), has_real_diagonal, ..Output::update(alpha, beta, c) };
    Product::new(a, b.after(prime), output).run(&blas.queue)?;
    if !twice {
        return Ok(());
    }
    let alpha = if has_real_diagonal { alpha.conjugated() } else { alpha };
    Product::new(b, a.after(prime), Output { alpha, beta: Scalar::ONE, ..output }).run(&blas.queue)
}

pub fn syrkx(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    rank_update(
        &blas,
        (Operation::Transpose, false),
        (uplo, op),
        [n, k],
        [alpha, beta],
        [(a, lda), (b, ldb), (c, ldc)],
    )
}

pub fn herkx(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    rank_update(
        &blas,
        (Operation::Adjoint, false),
        (uplo, op),
        [n, k],
        [alpha, beta],
        [(a, lda), (b, ldb), (c, ldc)],
    )
}

pub fn syr2k(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    rank_update(
        &blas,
        (Operation::Transpose, true),
        (uplo, op),
        [n, k],
        [alpha, beta],
        [(a, lda), (b, ldb), (c, ldc)],
    )
}

pub fn her2k(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    rank_update(
        &blas,
        (Operation::Adjoint, true),
        (uplo, op),
        [n, k],
        [alpha, beta],
        [(a, lda), (b, ldb), (c, ldc)],
    )
}

pub fn syrk(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    syrkx(blas, uplo, op, n, k, alpha, a, lda, a, lda, beta, c, ldc)
}

pub fn syrk_ex(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Address,
    a_type: Type,
    lda: i64,
    beta: Pointer,
    c: Address,
    c_type: Type,
    ldc: i64,
) -> Result {
    require!(matches!((a_type, c_type), (Type::C8 | Type::C32, Type::C32)), Kind::NotSupported);
    syrk(blas, uplo, op, n, k, alpha, a.typed(a_type), lda, beta, c.typed(c_type), ldc)
}

pub fn herk(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    herkx(blas, uplo, op, n, k, alpha, a, lda, a, lda, beta, c, ldc)
}

pub fn herk_ex(
    blas: Blas,
    uplo: Triangle,
    op: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Address,
    a_type: Type,
    lda: i64,
    beta: Pointer,
    c: Address,
    c_type: Type,
    ldc: i64,
) -> Result {
    require!(matches!((a_type, c_type), (Type::C8 | Type::C32, Type::C32)), Kind::NotSupported);
    herk(blas, uplo, op, n, k, alpha, a.typed(a_type), lda, beta, c.typed(c_type), ldc)
}

pub use self::{herk_ex as herk3m_ex, syrk_ex as syrk3m_ex};

pub fn geam(
    blas: Blas,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    beta: Pointer,
    b: Pointer,
    ldb: i64,
    c: Pointer,
    ldc: i64,
) -> Result {
    let in_place_is_plain = |it: Pointer, op, ld| it != c || op == Operation::None && ld == ldc;
    require!(in_place_is_plain(a, op_a, lda) && in_place_is_plain(b, op_b, ldb));
    let (a, b) = (Matrix::operand(a, op_a, [m, n], lda)?, Matrix::operand(b, op_b, [m, n], ldb)?);
    let c = Matrix::column_major(c, m, n, ldc)?;
    Map::Combine(blas.scalar(alpha)?, blas.scalar(beta)?, b).apply(&blas.queue, a, c, 1)
}

pub fn dgmm(
    blas: Blas,
    side: Side,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    c: Pointer,
    ldc: i64,
) -> Result {
    let (a, c) = (Matrix::column_major(a, m, n, lda)?, Matrix::column_major(c, m, n, ldc)?);
    let factors = match side {
        Side::Left => Matrix::vector(x, m, incx).broadcast(n),
        Side::Right => Matrix::vector(x, n, incx).broadcast(m).transposed(),
    };
    Map::Multiply(factors).apply(&blas.queue, a, c, 1)
}
