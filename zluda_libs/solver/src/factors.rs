//! LU, Cholesky, LDL and QR factorisations, and their solves.

use faer::Mat;
use libs_core::{Address, Pointer, Result, Type, Unused, require};
use libs_linalg::host::Job;
use libs_linalg::{Matrix, Operation, Shaped, Triangle, factor, triangular};

use crate::handle::{Solver, typed};
use crate::numerics::{Field, for_each_member, ldl, load, lu, qr, store};

const LEFT: u32 = 0;

/// Without a place for pivots, rows are not exchanged.
pub fn getrf(
    solver: Solver,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    _: Unused,
    pivots: Pointer,
    info: Pointer,
) -> Result {
    solver.check(info, &[(1, m >= 0), (2, n >= 0), (4, lda >= m.max(1))])?;
    let (mut job, has_pivots) = (Job::new(&solver.queue), !pivots.is_null());
    let a = job.output(Matrix::column_major(a, m, n, lda)?, 1)?;
    let pivots = job.output_array(pivots, if has_pivots { m.min(n) } else { 0 })?;
    let info = job.output_array(info, 1)?;
    for_each_member!(job, a.ty, 1, |member: T| {
        let mut matrix = load::<T>(&a, member);
        let (rows, outcome) = lu::lu(&mut matrix, has_pivots);
        store(&a, member, matrix.as_ref());
        pivots.write(member, rows.iter().map(|&row| row as i64 + 1));
        info.set(member, 0, outcome);
    })
}

pub fn cusolverDnXgetrf(
    solver: Solver,
    _: Unused,
    m: i64,
    n: i64,
    ty: Type,
    a: Address,
    lda: i64,
    pivots: Pointer,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    getrf(solver, m, n, typed(a, ty)?, lda, Unused, pivots, info)
}

pub fn getrs(
    solver: Solver,
    op: Operation,
    n: i64,
    columns: i64,
    a: Pointer,
    lda: i64,
    pivots: Pointer,
    b: Pointer,
    ldb: i64,
    info: Pointer,
) -> Result {
    solver.check(
        info,
        &[(2, n >= 0), (3, columns >= 0), (5, lda >= n.max(1)), (8, ldb >= n.max(1))],
    )?;
    let (a, b) = (Matrix::column_major(a, n, n, lda)?, Matrix::column_major(b, n, columns, ldb)?);
    factor::solve_lu(&solver.queue, a, pivots, op, b, 1)?;
    solver.report(info, 0)
}

pub fn cusolverDnXgetrs(
    solver: Solver,
    _: Unused,
    op: Operation,
    n: i64,
    columns: i64,
    ty: Type,
    a: Address,
    lda: i64,
    pivots: Pointer,
    b_type: Type,
    b: Address,
    ldb: i64,
    info: Pointer,
) -> Result {
    require!(b_type == ty);
    getrs(solver, op, n, columns, typed(a, ty)?, lda, pivots, b.typed(ty), ldb, info)
}

pub fn potrf_batched(
    solver: Solver,
    fill: Triangle,
    n: i64,
    a: Pointer,
    lda: i64,
    info: Pointer,
    count: i64,
) -> Result {
    solver.check(info, &[(2, n >= 0), (4, lda >= n.max(1)), (6, count >= 0)])?;
    let (mut job, a) = (Job::new(&solver.queue), Matrix::column_major(a, n, n, lda)?);
    // The upper factor is the transpose of the transposed matrix's lower factor.
    let a = job.output(if fill == Triangle::Upper { a.transposed() } else { a }, count)?;
    let info = job.output_array(info, count)?;
    for_each_member!(job, a.ty, count, |member: T| {
        let mut matrix = load::<T>(&a, member);
        info.set(0, member, lu::cholesky(&mut matrix));
        store(&a, member, matrix.as_ref());
    })
}

pub fn potrf(
    solver: Solver,
    fill: Triangle,
    n: i64,
    a: Pointer,
    lda: i64,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    potrf_batched(solver, fill, n, a, lda, info, 1)
}

pub fn cusolverDnXpotrf(
    solver: Solver,
    _: Unused,
    fill: Triangle,
    n: i64,
    ty: Type,
    a: Address,
    lda: i64,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    potrf_batched(solver, fill, n, typed(a, ty)?, lda, info, 1)
}

/// There is one `info` for the whole batch.
pub fn potrs_batched(
    solver: Solver,
    fill: Triangle,
    n: i64,
    columns: i64,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    info: Pointer,
    count: i64,
) -> Result {
    let least = n.max(1);
    solver.check(
        info,
        &[(2, n >= 0), (3, columns >= 0), (5, lda >= least), (7, ldb >= least), (9, count >= 0)],
    )?;
    let (a, b) = (Shaped::full(a, fill, n, lda)?, Matrix::column_major(b, n, columns, ldb)?);
    let lower = if fill == Triangle::Lower { a } else { a.after(Operation::Adjoint) };
    triangular::solve(&solver.queue, lower, b, count)?;
    triangular::solve(&solver.queue, lower.after(Operation::Adjoint), b, count)?;
    solver.report(info, 0)
}

pub fn potrs(
    solver: Solver,
    fill: Triangle,
    n: i64,
    columns: i64,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    info: Pointer,
) -> Result {
    potrs_batched(solver, fill, n, columns, a, lda, b, ldb, info, 1)
}

pub fn cusolverDnXpotrs(
    solver: Solver,
    _: Unused,
    fill: Triangle,
    n: i64,
    columns: i64,
    ty: Type,
    a: Address,
    lda: i64,
    b_type: Type,
    b: Address,
    ldb: i64,
    info: Pointer,
) -> Result {
    require!(b_type == ty);
    potrs(solver, fill, n, columns, typed(a, ty)?, lda, b.typed(ty), ldb, info)
}

pub fn sytrf(
    solver: Solver,
    fill: Triangle,
    n: i64,
    a: Pointer,
    lda: i64,
    pivots: Pointer,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    solver.check(info, &[(2, n >= 0), (4, lda >= n.max(1))])?;
    let (mut job, has_pivots) = (Job::new(&solver.queue), !pivots.is_null());
    let a = job.output(Matrix::column_major(a, n, n, lda)?, 1)?;
    let pivots = job.output_array(pivots, if has_pivots { n } else { 0 })?;
    let info = job.output_array(info, 1)?;
    for_each_member!(job, a.ty, 1, |member: T| {
        let mut matrix = load::<T>(&a, member);
        let (rows, outcome) = ldl::factor(&mut matrix, fill == Triangle::Upper, has_pivots);
        store(&a, member, matrix.as_ref());
        pivots.write(member, rows);
        info.set(member, 0, outcome);
    })
}

pub fn cusolverDnXsytrs(
    solver: Solver,
    fill: Triangle,
    n: i64,
    columns: i64,
    ty: Type,
    a: Address,
    lda: i64,
    pivots: Pointer,
    b_type: Type,
    b: Address,
    ldb: i64,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    const PIVOTS_POSITION: i64 = 7;
    require!(b_type == ty);
    solver.check(
        info,
        &[(2, n >= 0), (3, columns >= 0), (6, lda >= n.max(1)), (10, ldb >= n.max(1))],
    )?;
    let mut job = Job::new(&solver.queue);
    let a = job.input(Matrix::column_major(typed(a, ty)?, n, n, lda)?, 1)?;
    let pivots = (!pivots.is_null()).then(|| job.input_array(pivots, n)).transpose()?;
    let b = job.output(Matrix::column_major(b.typed(ty), n, columns, ldb)?, 1)?;
    let info = job.output_array(info, (!info.is_null()).into())?;
    for_each_member!(job, ty, 1, |member: T| {
        let pivots = pivots.as_ref().map_or_else(|| (1..=n).collect(), |it| it.read(member));
        let (a, mut x) = (load::<T>(&a, member), load::<T>(&b, member));
        let solved = ldl::solve(a.as_ref(), &pivots, &mut x, fill == Triangle::Upper);
        store(&b, member, x.as_ref());
        info.write(member, [if solved.is_some() { 0 } else { -PIVOTS_POSITION }]);
    })
}

pub fn geqrf(
    solver: Solver,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    tau: Pointer,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    solver.check(info, &[(1, m >= 0), (2, n >= 0), (4, lda >= m.max(1))])?;
    let mut job = Job::new(&solver.queue);
    let a = job.output(Matrix::column_major(a, m, n, lda)?, 1)?;
    let tau = job.output_array(tau, m.min(n))?;
    solver.report(info, 0)?;
    for_each_member!(job, a.ty, 1, |member: T| {
        let mut matrix = load::<T>(&a, member);
        tau.write(member, qr::factor(&mut matrix));
        store(&a, member, matrix.as_ref());
    })
}

pub fn cusolverDnXgeqrf(
    solver: Solver,
    _: Unused,
    m: i64,
    n: i64,
    ty: Type,
    a: Address,
    lda: i64,
    tau_type: Type,
    tau: Address,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    geqrf(solver, m, n, typed(a, ty)?, lda, typed(tau, tau_type)?, Unused, Unused, info)
}

pub fn orgqr(
    solver: Solver,
    m: i64,
    n: i64,
    k: i64,
    a: Pointer,
    lda: i64,
    tau: Pointer,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    solver.check(
        info,
        &[(1, m >= 0), (2, (0..=m).contains(&n)), (3, (0..=n).contains(&k)), (5, lda >= m.max(1))],
    )?;
    let mut job = Job::new(&solver.queue);
    let a = job.output(Matrix::column_major(a, m, n, lda)?, 1)?;
    let tau = job.input_array(tau, k)?;
    solver.report(info, 0)?;
    for_each_member!(job, a.ty, 1, |member: T| {
        let mut q = Mat::from_fn(a.rows, a.columns, |i, j| T::of((i == j).into()));
        qr::apply(load::<T>(&a, member).as_ref(), &tau.read(member), q.as_mut(), false);
        store(&a, member, q.as_ref());
    })
}

pub fn ormqr(
    solver: Solver,
    side: u32,
    op: Operation,
    m: i64,
    n: i64,
    k: i64,
    a: Pointer,
    lda: i64,
    tau: Pointer,
    c: Pointer,
    ldc: i64,
    _: Unused,
    _: Unused,
    info: Pointer,
) -> Result {
    let order = if side == LEFT { m } else { n };
    let is_defined = op != Operation::Transpose || !a.ty.is_complex();
    solver.check(info, &[(1, side <= 1), (2, is_defined), (3, m >= 0), (4, n >= 0)])?;
    solver.check(
        info,
        &[(5, (0..=order).contains(&k)), (7, lda >= order.max(1)), (10, ldc >= m.max(1))],
    )?;
    let (mut job, c) = (Job::new(&solver.queue), Matrix::column_major(c, m, n, ldc)?);
    let a = job.input(Matrix::column_major(a, order, k, lda)?, 1)?;
    let tau = job.input_array(tau, k)?;
    // `C Q` is the adjoint of `Q^H C^H`.
    let c = job.output(if side == LEFT { c } else { c.after(Operation::Adjoint) }, 1)?;
    let is_adjoint = (op != Operation::None) == (side == LEFT);
    solver.report(info, 0)?;
    for_each_member!(job, a.ty, 1, |member: T| {
        let mut product = load::<T>(&c, member);
        qr::apply(load::<T>(&a, member).as_ref(), &tau.read(member), product.as_mut(), is_adjoint);
        store(&c, member, product.as_ref());
    })
}

pub use {orgqr as ungqr, ormqr as unmqr};
