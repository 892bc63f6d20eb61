//! General matrix products. Each form is a case of the strided, batched one.

use libs_core::{Address, Pointer, Result, Type, require, slice};
use libs_linalg::{Matrix, Operation, Output, Product};

use crate::handle::Blas;
use crate::precision::factor_type;
use crate::types::CUBLAS_COMPUTE_32F;

/// A matrix's pointer, leading dimension and stride in the batch.
type Operand = (Pointer, i64, i64);

fn multiply(
    blas: &Blas,
    ops: [Operation; 2],
    [m, n, k]: [i64; 3],
    [alpha, beta]: [Pointer; 2],
    [a, b, c]: [Operand; 3],
    count: i64,
) -> Result {
    let a = Matrix::operand(a.0, ops[0], [m, k], a.1)?.batched(a.2);
    let b = Matrix::operand(b.0, ops[1], [k, n], b.1)?.batched(b.2);
    let c = Matrix::column_major(c.0, m, n, c.1)?.batched(c.2);
    let output = Output::update(blas.scalar(alpha)?, blas.scalar(beta)?, c);
    Product::new(a, b, output).batch(count).run(&blas.queue)
}

pub fn gemm(
    blas: Blas,
    op_a: Operation,
    op_b: Operation,
    m: i64,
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
    gemm_batched(blas, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, 1)
}

pub fn gemm_batched(
    blas: Blas,
    op_a: Operation,
    op_b: Operation,
    m: i64,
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
    count: i64,
) -> Result {
    multiply(
        &blas,
        [op_a, op_b],
        [m, n, k],
        [alpha, beta],
        [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)],
        count,
    )
}

pub fn gemm_strided_batched(
    blas: Blas,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    a_stride: i64,
    b: Pointer,
    ldb: i64,
    b_stride: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
    c_stride: i64,
    count: i64,
) -> Result {
    let operands = [(a, lda, a_stride), (b, ldb, b_stride), (c, ldc, c_stride)];
    multiply(&blas, [op_a, op_b], [m, n, k], [alpha, beta], operands, count)
}

pub fn gemm_ex(
    blas: Blas,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Address,
    a_type: Type,
    lda: i64,
    b: Address,
    b_type: Type,
    ldb: i64,
    beta: Pointer,
    c: Address,
    c_type: Type,
    ldc: i64,
) -> Result {
    require!(
        factor_type(CUBLAS_COMPUTE_32F, [a_type, b_type, c_type])? == alpha.ty,
        libs_core::Kind::NotSupported
    );
    gemm(
        blas,
        op_a,
        op_b,
        m,
        n,
        k,
        alpha,
        a.typed(a_type),
        lda,
        b.typed(b_type),
        ldb,
        beta,
        c.typed(c_type),
        ldc,
    )
}

// Gauss's three multiplications would save time at a cost in accuracy. These use all four.
pub use self::{
    gemm as gemm3m, gemm_batched as gemm3m_batched, gemm_ex as gemm3m_ex,
    gemm_strided_batched as gemm3m_strided_batched,
};

pub fn cublasGemmEx(
    blas: Blas,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Address,
    a: Address,
    a_type: Type,
    lda: i64,
    b: Address,
    b_type: Type,
    ldb: i64,
    beta: Address,
    c: Address,
    c_type: Type,
    ldc: i64,
    compute: u32,
    algorithm: i32,
) -> Result {
    cublasGemmBatchedEx(
        blas, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, 1,
        compute, algorithm,
    )
}

pub fn cublasGemmBatchedEx(
    blas: Blas,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Address,
    a: Address,
    a_type: Type,
    lda: i64,
    b: Address,
    b_type: Type,
    ldb: i64,
    beta: Address,
    c: Address,
    c_type: Type,
    ldc: i64,
    count: i64,
    compute: u32,
    _algorithm: i32,
) -> Result {
    let ty = factor_type(compute, [a_type, b_type, c_type])?;
    let operands =
        [(a.typed(a_type), lda, 0), (b.typed(b_type), ldb, 0), (c.typed(c_type), ldc, 0)];
    multiply(&blas, [op_a, op_b], [m, n, k], [alpha.typed(ty), beta.typed(ty)], operands, count)
}

pub fn cublasGemmStridedBatchedEx(
    blas: Blas,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Address,
    a: Address,
    a_type: Type,
    lda: i64,
    a_stride: i64,
    b: Address,
    b_type: Type,
    ldb: i64,
    b_stride: i64,
    beta: Address,
    c: Address,
    c_type: Type,
    ldc: i64,
    c_stride: i64,
    count: i64,
    compute: u32,
    _algorithm: i32,
) -> Result {
    let ty = factor_type(compute, [a_type, b_type, c_type])?;
    let operands = [
        (a.typed(a_type), lda, a_stride),
        (b.typed(b_type), ldb, b_stride),
        (c.typed(c_type), ldc, c_stride),
    ];
    multiply(&blas, [op_a, op_b], [m, n, k], [alpha.typed(ty), beta.typed(ty)], operands, count)
}

/// Each argument but the arrays of matrices is an array on the host, with an element for each group.
pub unsafe fn gemm_grouped_batched<I: Copy + Into<i64>>(
    blas: Blas,
    ops_a: *const u32,
    ops_b: *const u32,
    ms: *const I,
    ns: *const I,
    ks: *const I,
    alphas: Pointer,
    a: Pointer,
    ldas: *const I,
    b: Pointer,
    ldbs: *const I,
    betas: Pointer,
    c: Pointer,
    ldcs: *const I,
    groups: i64,
    sizes: *const I,
) -> Result {
    require!(groups >= 0);
    let mut first = 0_u64;
    for group in 0..groups {
        // SAFETY: the program promises an element for each group.
        let number =
            |array| unsafe { slice::<I>(array, groups) }.map(|it| it[group as usize].into());
        // SAFETY: as above.
        let operation = |array| unsafe {
            libs_core::FromC::from_c(slice::<u32>(array, groups)?[group as usize])
        };
        let operand = |array: Pointer, leading_dimensions| {
            number(leading_dimensions).map(|ld| {
                (Pointer { address: array.address.wrapping_add(8 * first), ..array }, ld, 0)
            })
        };
        let (ops, count) = ([operation(ops_a)?, operation(ops_b)?], number(sizes)?);
        let operands = [operand(a, ldas)?, operand(b, ldbs)?, operand(c, ldcs)?];
        multiply(
            &blas,
            ops,
            [number(ms)?, number(ns)?, number(ks)?],
            [alphas.offset(group), betas.offset(group)],
            operands,
            count,
        )?;
        first += count as u64;
    }
    Ok(())
}

pub unsafe fn cublasGemmGroupedBatchedEx<I: Copy + Into<i64>>(
    blas: Blas,
    ops_a: *const u32,
    ops_b: *const u32,
    ms: *const I,
    ns: *const I,
    ks: *const I,
    alphas: Address,
    a: Address,
    a_type: Type,
    ldas: *const I,
    b: Address,
    b_type: Type,
    ldbs: *const I,
    betas: Address,
    c: Address,
    c_type: Type,
    ldcs: *const I,
    groups: i64,
    sizes: *const I,
    compute: u32,
) -> Result {
    let ty = factor_type(compute, [a_type, b_type, c_type])?;
    let (a, b, c) = (a.typed(a_type), b.typed(b_type), c.typed(c_type));
    // SAFETY: the caller's promise.
    unsafe {
        gemm_grouped_batched(
            blas,
            ops_a,
            ops_b,
            ms,
            ns,
            ks,
            alphas.typed(ty),
            a,
            ldas,
            b,
            ldbs,
            betas.typed(ty),
            c,
            ldcs,
            groups,
            sizes,
        )
    }
}
