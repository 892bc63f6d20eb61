//! Routines on vectors.

use libs_core::{Address, Kind, Pointer, Result, Scalar, Type, require};
use libs_linalg::Matrix;
use libs_linalg::elementwise::Map;
use libs_linalg::reduce::Reduction;

use crate::handle::Blas;

/// An `Ex` routine computes in the wide form of its vectors' one type.
pub(crate) fn check_types(stored: &[Type], execution: Type) -> Result {
    require!(
        stored.iter().all(|&ty| ty == stored[0] && ty.widened() == execution),
        Kind::NotSupported
    );
    require!(!matches!(execution, Type::I32 | Type::I64), Kind::NotSupported);
    Ok(())
}

fn map(
    blas: &Blas,
    map: Map,
    n: i64,
    (x, incx): (Pointer, i64),
    (y, incy): (Pointer, i64),
) -> Result {
    map.apply(&blas.queue, Matrix::vector(x, n, incx), Matrix::vector(y, n, incy), 1)
}

/// A vector that does not go forwards counts as empty.
fn reduce(
    blas: &Blas,
    reduction: Reduction,
    n: i64,
    x: Pointer,
    incx: i64,
    result: Pointer,
) -> Result {
    let x = Matrix::vector(x, if incx > 0 { n } else { 0 }, incx);
    blas.answer(result, |result| reduction.apply(&blas.queue, x.ty().widened(), x, result))
}

pub fn amax(blas: Blas, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    reduce(&blas, Reduction::Largest, n, x, incx, result)
}

pub fn amin(blas: Blas, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    reduce(&blas, Reduction::Smallest, n, x, incx, result)
}

pub fn asum(blas: Blas, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    reduce(&blas, Reduction::Sum, n, x, incx, result)
}

pub fn nrm2(blas: Blas, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    reduce(&blas, Reduction::Norm, n, x, incx, result)
}

fn dot_with(blas: &Blas, x: Matrix, y: Matrix, result: Pointer) -> Result {
    blas.answer(result, |result| Reduction::Dot(y).apply(&blas.queue, x.ty().widened(), x, result))
}

pub fn dot(
    blas: Blas,
    n: i64,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    result: Pointer,
) -> Result {
    dot_with(&blas, Matrix::vector(x, n, incx), Matrix::vector(y, n, incy), result)
}

pub use dot as dotu;

pub fn dotc(
    blas: Blas,
    n: i64,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    result: Pointer,
) -> Result {
    dot_with(&blas, Matrix::vector(x, n, incx).conjugated(), Matrix::vector(y, n, incy), result)
}

pub fn axpy(
    blas: Blas,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
) -> Result {
    if n <= 0 {
        return Ok(());
    }
    match blas.scalar(alpha)? {
        Scalar::ZERO => Ok(()),
        alpha => map(
            &blas,
            Map::Combine(alpha, Scalar::ONE, Matrix::vector(y, n, incy)),
            n,
            (x, incx),
            (y, incy),
        ),
    }
}

pub fn scal(blas: Blas, n: i64, alpha: Pointer, x: Pointer, incx: i64) -> Result {
    if n <= 0 || incx <= 0 {
        return Ok(());
    }
    map(&blas, Map::Scale(blas.scalar(alpha)?), n, (x, incx), (x, incx))
}

pub fn copy(blas: Blas, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64) -> Result {
    map(&blas, Map::Copy, n, (x, incx), (y, incy))
}

pub fn swap(blas: Blas, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64) -> Result {
    map(&blas, Map::Swap, n, (x, incx), (y, incy))
}

pub fn rot(
    blas: Blas,
    n: i64,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    c: Pointer,
    s: Pointer,
) -> Result {
    if n <= 0 {
        return Ok(());
    }
    map(&blas, Map::Rotate(blas.scalar(c)?, blas.scalar(s)?), n, (x, incx), (y, incy))
}

pub fn rotm(
    blas: Blas,
    n: i64,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    parameters: Pointer,
) -> Result {
    if n <= 0 {
        return Ok(());
    }
    let mut entries = [Scalar::ZERO; 5];
    for (index, entry) in (0..).zip(&mut entries) {
        *entry = blas.scalar(parameters.offset(index))?;
    }
    map(&blas, Map::RotateModified(entries), n, (x, incx), (y, incy))
}

pub fn cublasIamaxEx(
    blas: Blas,
    n: i64,
    x: Address,
    ty: Type,
    incx: i64,
    result: Pointer,
) -> Result {
    check_types(&[ty], ty.widened())?;
    amax(blas, n, x.typed(ty), incx, result)
}

pub fn cublasIaminEx(
    blas: Blas,
    n: i64,
    x: Address,
    ty: Type,
    incx: i64,
    result: Pointer,
) -> Result {
    check_types(&[ty], ty.widened())?;
    amin(blas, n, x.typed(ty), incx, result)
}

/// Programs give a norm's execution type as complex or as real.
fn check_norm(ty: Type, result: Type, execution: Type) -> Result {
    check_types(&[ty.real(), result], execution.real())
}

pub fn cublasAsumEx(
    blas: Blas,
    n: i64,
    x: Address,
    ty: Type,
    incx: i64,
    result: Address,
    result_type: Type,
    execution: Type,
) -> Result {
    check_norm(ty, result_type, execution)?;
    asum(blas, n, x.typed(ty), incx, result.typed(result_type))
}

pub fn cublasNrm2Ex(
    blas: Blas,
    n: i64,
    x: Address,
    ty: Type,
    incx: i64,
    result: Address,
    result_type: Type,
    execution: Type,
) -> Result {
    check_norm(ty, result_type, execution)?;
    nrm2(blas, n, x.typed(ty), incx, result.typed(result_type))
}

pub fn cublasDotEx(
    blas: Blas,
    n: i64,
    x: Address,
    x_type: Type,
    incx: i64,
    y: Address,
    y_type: Type,
    incy: i64,
    result: Address,
    result_type: Type,
    execution: Type,
) -> Result {
    check_types(&[x_type, y_type, result_type], execution)?;
    dot(blas, n, x.typed(x_type), incx, y.typed(y_type), incy, result.typed(result_type))
}

pub fn cublasDotcEx(
    blas: Blas,
    n: i64,
    x: Address,
    x_type: Type,
    incx: i64,
    y: Address,
    y_type: Type,
    incy: i64,
    result: Address,
    result_type: Type,
    execution: Type,
) -> Result {
    check_types(&[x_type, y_type, result_type], execution)?;
    dotc(blas, n, x.typed(x_type), incx, y.typed(y_type), incy, result.typed(result_type))
}

pub fn cublasAxpyEx(
    blas: Blas,
    n: i64,
    alpha: Address,
    alpha_type: Type,
    x: Address,
    x_type: Type,
    incx: i64,
    y: Address,
    y_type: Type,
    incy: i64,
    execution: Type,
) -> Result {
    check_types(&[x_type, y_type], execution)?;
    require!(alpha_type == execution, Kind::NotSupported);
    axpy(blas, n, alpha.typed(alpha_type), x.typed(x_type), incx, y.typed(y_type), incy)
}

pub fn cublasScalEx(
    blas: Blas,
    n: i64,
    alpha: Address,
    alpha_type: Type,
    x: Address,
    ty: Type,
    incx: i64,
    execution: Type,
) -> Result {
    check_types(&[ty], execution)?;
    require!(alpha_type == execution || alpha_type == execution.real(), Kind::NotSupported);
    scal(blas, n, alpha.typed(alpha_type), x.typed(ty), incx)
}

pub fn cublasCopyEx(
    blas: Blas,
    n: i64,
    x: Address,
    x_type: Type,
    incx: i64,
    y: Address,
    y_type: Type,
    incy: i64,
) -> Result {
    require!(x_type == y_type, Kind::NotSupported);
    copy(blas, n, x.typed(x_type), incx, y.typed(y_type), incy)
}

pub fn cublasSwapEx(
    blas: Blas,
    n: i64,
    x: Address,
    x_type: Type,
    incx: i64,
    y: Address,
    y_type: Type,
    incy: i64,
) -> Result {
    require!(x_type == y_type, Kind::NotSupported);
    swap(blas, n, x.typed(x_type), incx, y.typed(y_type), incy)
}

pub fn cublasRotEx(
    blas: Blas,
    n: i64,
    x: Address,
    x_type: Type,
    incx: i64,
    y: Address,
    y_type: Type,
    incy: i64,
    c: Address,
    s: Address,
    factor_type: Type,
    execution: Type,
) -> Result {
    check_types(&[x_type, y_type], execution)?;
    require!(factor_type == x_type || factor_type == x_type.real(), Kind::NotSupported);
    rot(
        blas,
        n,
        x.typed(x_type),
        incx,
        y.typed(y_type),
        incy,
        c.typed(factor_type),
        s.typed(factor_type),
    )
}

pub fn cublasRotmEx(
    blas: Blas,
    n: i64,
    x: Address,
    x_type: Type,
    incx: i64,
    y: Address,
    y_type: Type,
    incy: i64,
    parameters: Address,
    parameter_type: Type,
    execution: Type,
) -> Result {
    check_types(&[x_type, y_type, parameter_type], execution.real())?;
    rotm(blas, n, x.typed(x_type), incx, y.typed(y_type), incy, parameters.typed(parameter_type))
}
