//! Eigenvalues and singular values. The Jacobi and approximate forms give the same answers as the others.

use std::iter::repeat;

use faer::{Mat, c64};
use libs_core::{Address, Error, Pointer, Result, Type, Unused, require, slice_mut};
use libs_linalg::host::{Job, Staged};
use libs_linalg::{Matrix, Operation, Triangle};

use crate::handle::{Solver, typed};
use crate::numerics::{for_each_member, load, spectra, store};
use crate::types::*;

/// Reports that the iteration did not converge, and leaves no value that could pass for an answer.
fn fail(info: &Staged, member: usize, results: &[&Staged]) {
    info.set(0, member, 1);
    results.iter().for_each(|it| it.write(member, repeat(c64::new(f64::NAN, f64::NAN))));
}

pub fn syevj_batched(
    solver: Solver,
    mode: u32,
    fill: Triangle,
    n: i64,
    a: Pointer,
    lda: i64,
    w: Pointer,
    _: Unused,
    _: Unused,
    info: Pointer,
    _: Unused,
    count: i64,
) -> Result {
    solver.check(
        info,
        &[
            (1, mode <= CUSOLVER_EIG_MODE_VECTOR),
            (3, n >= 0),
            (5, lda >= n.max(1)),
            (11, count >= 0),
        ],
    )?;
    let (mut job, with_vectors) = (Job::new(&solver.queue), mode == CUSOLVER_EIG_MODE_VECTOR);
    let a =
        job.output(Matrix::column_major(a, n, n, lda)?.batched(lda.saturating_mul(n)), count)?;
    let (w, info) = (job.output(Matrix::dense(w, n, 1), count)?, job.output_array(info, count)?);
    for_each_member!(job, a.ty, count, |member: T| {
        info.set(0, member, 0);
        if n == 0 {
            return;
        }
        let found = spectra::hermitian(
            load::<T>(&a, member).as_ref(),
            fill == Triangle::Upper,
            with_vectors,
        );
        let Some((values, vectors)) = found else { return fail(&info, member, &[&w, &a]) };
        w.write(member, values);
        if with_vectors {
            store(&a, member, vectors.as_ref());
        }
    })
}

pub fn syevd(
    solver: Solver,
    mode: u32,
    fill: Triangle,
    n: i64,
    a: Pointer,
    lda: i64,
    w: Pointer,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    syevj_batched(solver, mode, fill, n, a, lda, w, Unused, Unused, info, Unused, 1)
}

pub fn syevj(
    solver: Solver,
    mode: u32,
    fill: Triangle,
    n: i64,
    a: Pointer,
    lda: i64,
    w: Pointer,
    _: Unused,
    _: Unused,
    info: Pointer,
    _: Unused,
) -> Result {
    syevd(solver, mode, fill, n, a, lda, w, Unused, Unused, info)
}

pub use {syevd as heevd, syevj as heevj, syevj_batched as heevj_batched};

pub fn cusolverDnXsyevBatched(
    solver: Solver,
    _: Unused,
    mode: u32,
    fill: Triangle,
    n: i64,
    ty: Type,
    a: Address,
    lda: i64,
    w_type: Type,
    w: Address,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
    count: i64,
) -> Result {
    require!(w_type == ty.real());
    syevj_batched(
        solver,
        mode,
        fill,
        n,
        typed(a, ty)?,
        lda,
        w.typed(w_type),
        Unused,
        Unused,
        info,
        Unused,
        count,
    )
}

pub fn cusolverDnXsyevd(
    solver: Solver,
    _: Unused,
    mode: u32,
    fill: Triangle,
    n: i64,
    ty: Type,
    a: Address,
    lda: i64,
    w_type: Type,
    w: Address,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    require!(w_type == ty.real());
    syevd(solver, mode, fill, n, typed(a, ty)?, lda, w.typed(w_type), Unused, Unused, info)
}

/// The number of columns of `u`, and of `v`, is that of the vectors that are wanted.
fn decompose(solver: &Solver, [a, s, u, v]: [Matrix; 4], info: Pointer, count: i64) -> Result {
    let mut job = Job::new(&solver.queue);
    let (a, info) = (job.input(a, count)?, job.output_array(info, count)?);
    let (s, u, v) = (job.output(s, count)?, job.output(u, count)?, job.output(v, count)?);
    for_each_member!(job, a.ty, count, |member: T| {
        info.set(0, member, 0);
        if a.cells() == 0 {
            return;
        }
        let Some(found) =
            spectra::singular(load::<T>(&a, member).as_ref(), u.columns.max(v.columns))
        else {
            return fail(&info, member, &[&s, &u, &v]);
        };
        s.write(member, found.values);
        store(&u, member, found.u.as_ref());
        store(&v, member, found.v.as_ref());
    })
}

/// A matrix that is not wanted may have any leading dimension.
fn vectors(pointer: Pointer, rows: i64, columns: i64, leading_dimension: i64) -> Result<Matrix> {
    require!(columns == 0 || leading_dimension >= rows);
    let matrix = Matrix::strided(pointer, [rows, columns], [1, leading_dimension]);
    Ok(matrix.batched(leading_dimension.saturating_mul(columns)))
}

pub fn gesvd(
    solver: Solver,
    u_job: i8,
    v_job: i8,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    s: Pointer,
    u: Pointer,
    ldu: i64,
    vt: Pointer,
    ldvt: i64,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    let [u_job, v_job] = [u_job, v_job].map(|job| (job as u8).to_ascii_uppercase());
    let is_known = |job| b"ASON".contains(&job);
    solver.check(
        info,
        &[(1, is_known(u_job)), (2, is_known(v_job) && [u_job, v_job] != [b'O'; 2])],
    )?;
    solver.check(info, &[(3, m >= 0), (4, (0..=m).contains(&n)), (6, lda >= m.max(1))])?;
    let u = match u_job {
        b'A' => vectors(u, m, m, ldu),
        b'S' => vectors(u, m, n, ldu),
        b'O' => vectors(a, m, n, lda),
        _ => vectors(u, m, 0, ldu),
    };
    let v = match v_job {
        b'N' => vectors(vt, n, 0, ldvt)?,
        b'O' => vectors(a, n, n, lda)?.after(Operation::Adjoint),
        _ => vectors(vt, n, n, ldvt)?.after(Operation::Adjoint),
    };
    decompose(
        &solver,
        [Matrix::column_major(a, m, n, lda)?, Matrix::dense(s, n, 1), u?, v],
        info,
        1,
    )
}

pub fn cusolverDnXgesvd(
    solver: Solver,
    _: Unused,
    u_job: i8,
    v_job: i8,
    m: i64,
    n: i64,
    ty: Type,
    a: Address,
    lda: i64,
    s_type: Type,
    s: Address,
    u_type: Type,
    u: Address,
    ldu: i64,
    v_type: Type,
    vt: Address,
    ldvt: i64,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    require!(s_type == ty.real() && u_type == ty && v_type == ty);
    let (a, s, u, vt) = (typed(a, ty)?, s.typed(s_type), u.typed(ty), vt.typed(ty));
    gesvd(solver, u_job, v_job, m, n, a, lda, s, u, ldu, vt, ldvt, Unused, Unused, Unused, info)
}

/// Each operand is a pointer and its leading dimension.
fn jacobi(
    solver: Solver,
    mode: u32,
    is_thin: bool,
    [m, n]: [i64; 2],
    [a, u, v]: [(Pointer, i64); 3],
    s: Pointer,
    info: Pointer,
    count: i64,
) -> Result {
    require!(mode <= CUSOLVER_EIG_MODE_VECTOR && count >= 0);
    let a = Matrix::column_major(a.0, m, n, a.1)?.batched(a.1.saturating_mul(n));
    let wanted = |all| match mode {
        CUSOLVER_EIG_MODE_VECTOR if is_thin => m.min(n),
        CUSOLVER_EIG_MODE_VECTOR => all,
        _ => 0,
    };
    let (u, v) = (vectors(u.0, m, wanted(m), u.1)?, vectors(v.0, n, wanted(n), v.1)?);
    decompose(&solver, [a, Matrix::dense(s, m.min(n), 1), u, v], info, count)
}

pub fn gesvdj(
    solver: Solver,
    mode: u32,
    economy: i32,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    s: Pointer,
    u: Pointer,
    ldu: i64,
    v: Pointer,
    ldv: i64,
    _: Unused,
    _: Unused,
    info: Pointer,
    _: Unused,
) -> Result {
    jacobi(solver, mode, economy != 0, [m, n], [(a, lda), (u, ldu), (v, ldv)], s, info, 1)
}

pub fn gesvdj_batched(
    solver: Solver,
    mode: u32,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    s: Pointer,
    u: Pointer,
    ldu: i64,
    v: Pointer,
    ldv: i64,
    _: Unused,
    _: Unused,
    info: Pointer,
    _: Unused,
    count: i64,
) -> Result {
    jacobi(solver, mode, false, [m, n], [(a, lda), (u, ldu), (v, ldv)], s, info, count)
}

pub fn gesvda_strided_batched(
    solver: Solver,
    mode: u32,
    rank: i64,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    a_stride: i64,
    s: Pointer,
    s_stride: i64,
    u: Pointer,
    ldu: i64,
    u_stride: i64,
    v: Pointer,
    ldv: i64,
    v_stride: i64,
    _: Unused,
    _: Unused,
    info: Pointer,
    residuals: *mut f64,
    count: i64,
) -> Result {
    require!(mode <= CUSOLVER_EIG_MODE_VECTOR && (1..=n).contains(&rank) && m >= n && count >= 0);
    let wanted = if mode == CUSOLVER_EIG_MODE_VECTOR { rank } else { 0 };
    let a = Matrix::column_major(a, m, n, lda)?.batched(a_stride);
    let (u, v) = (
        vectors(u, m, wanted, ldu)?.batched(u_stride),
        vectors(v, n, wanted, ldv)?.batched(v_stride),
    );
    decompose(&solver, [a, Matrix::dense(s, rank, 1).batched(s_stride), u, v], info, count)?;
    if residuals.is_null() {
        return Ok(());
    }
    // SAFETY: the program promises an element for each member.
    let residuals = unsafe { slice_mut(residuals, count) }?;
    let mut job = Job::new(&solver.queue);
    let (a, u, v) = (job.input(a, count)?, job.input(u, count)?, job.input(v, count)?);
    let s = job.input(Matrix::dense(s, wanted, 1).batched(s_stride), count)?;
    job.run_now(|| {
        for (member, residual) in residuals.iter_mut().enumerate() {
            let [a, u, v] = [&a, &u, &v].map(|it| load::<c64>(it, member));
            let value = |i, j| if i == j { s.get(member, i) } else { c64::ZERO };
            *residual = (Mat::from_fn(s.rows, s.rows, value) - u.adjoint() * a * v).norm_l2();
        }
        Ok(())
    })
}

/// For a real matrix, real `w` has the real parts and then the imaginary ones. A real `right` has the two
/// parts of a conjugate pair's first vector in the pair's two columns.
pub fn cusolverDnXgeev(
    solver: Solver,
    _: Unused,
    left_mode: u32,
    right_mode: u32,
    n: i64,
    ty: Type,
    a: Address,
    lda: i64,
    w_type: Type,
    w: Address,
    _: Unused,
    _: Unused,
    _: Unused,
    right_type: Type,
    right: Address,
    ldr: i64,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    if left_mode != CUSOLVER_EIG_MODE_NOVECTOR {
        return Err(Error::unsupported("left eigenvectors are not computed"));
    }
    require!(right_mode <= CUSOLVER_EIG_MODE_VECTOR);
    require!(w_type.real() == ty.real() && (w_type.is_complex() || !ty.is_complex()));
    let wanted = if right_mode == CUSOLVER_EIG_MODE_VECTOR { n } else { 0 };
    require!(wanted == 0 || right_type == ty);
    let mut job = Job::new(&solver.queue);
    let a = job.input(Matrix::column_major(typed(a, ty)?, n, n, lda)?, 1)?;
    let w = job.output_array(w.typed(w_type), if w_type.is_complex() { n } else { 2 * n })?;
    let right = job.output(vectors(right.typed(ty), n, wanted, ldr)?, 1)?;
    let info = job.output_array(info, 1)?;
    job.run(move || {
        let is_real = !ty.is_complex();
        info.set(0, 0, 0);
        if n == 0 {
            return Ok(());
        }
        let Some((values, vectors)) = spectra::general(load(&a, 0).as_ref(), is_real) else {
            fail(&info, 0, &[&w, &right]);
            return Ok(());
        };
        w.write(0, values.iter().copied().chain(values.iter().map(|value| value.im.into())));
        let packed = |i, j: usize| match is_real && values[j].im < 0.0 {
            true => vectors[(i, j - 1)].im.into(),
            false => vectors[(i, j)],
        };
        store(&right, 0, Mat::from_fn(right.rows, right.columns, packed).as_ref());
        Ok(())
    })
}
