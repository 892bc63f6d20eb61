//! LU and QR factorisations of batches of small matrices, in LAPACK's form. A group takes one matrix.

use libs_core::{Kernel, Pointer, Queue, Result, Source};

use crate::{MATRIX_HEADER, Matrix, Operation, Shaped, Triangle, triangular};

static LU: Source = Source { name: "lu", parts: &[MATRIX_HEADER, include_str!("factor/lu.cl")] };
static QR: Source = Source { name: "qr", parts: &[MATRIX_HEADER, include_str!("factor/qr.cl")] };
static PERMUTE: Source =
    Source { name: "permute", parts: &[MATRIX_HEADER, include_str!("factor/permute.cl")] };
static FIRST_ZERO: Source =
    Source { name: "first_zero", parts: &[MATRIX_HEADER, include_str!("factor/first_zero.cl")] };

/// With null for the pivots, rows are not exchanged.
pub fn lu(queue: &Queue, a: Matrix, pivots: Pointer, count: i64) -> Result {
    a.check(queue, "the matrix", count)?;
    if !pivots.is_null() {
        queue.check_array("the pivots", pivots, a.rows * count)?;
    }
    Kernel::new(queue, &LU, a.ty())
        .launch(if a.is_empty() { 0 } else { count }, &[&a, &a.rows, &pivots])
}

/// Writes the position, from 1, of the first zero on each diagonal, or else 0.
pub fn find_zero_pivots(queue: &Queue, a: Matrix, info: Pointer, count: i64) -> Result {
    a.check(queue, "the matrix", count)?;
    queue.check_array("info", info, count)?;
    Kernel::new(queue, &FIRST_ZERO, a.ty())
        .launch_over(count, &[&a, &a.rows.min(a.columns), &info, &count])
}

/// Overwrites `b` with the solution of `operation(a) x = b`, given the factors of `a`.
pub fn solve_lu(
    queue: &Queue,
    factors: Matrix,
    pivots: Pointer,
    operation: Operation,
    b: Matrix,
    count: i64,
) -> Result {
    if b.is_empty() || count == 0 {
        return Ok(());
    }
    let lower = Shaped::triangle(factors, Triangle::Lower).unit(true).after(operation);
    let upper = Shaped::triangle(factors, Triangle::Upper).after(operation);
    let permute = |backwards: bool| {
        if pivots.is_null() {
            return Ok(());
        }
        b.check(queue, "the right-hand side", count)?;
        queue.check_array("the pivots", pivots, b.rows * count)?;
        let extent = [b.rows, b.columns, count];
        let kernel = Kernel::new(queue, &PERMUTE, b.ty()).stored("PIVOT", pivots.ty);
        kernel.launch_over(b.columns * count, &[&extent, &b, &pivots, &backwards])
    };
    if operation == Operation::None {
        permute(false)?;
        triangular::solve(queue, lower, b, count)?;
        triangular::solve(queue, upper, b, count)
    } else {
        triangular::solve(queue, upper, b, count)?;
        triangular::solve(queue, lower, b, count)?;
        permute(true)
    }
}

/// Applies the adjoint of Q to `b` too, which may be empty.
pub fn qr(queue: &Queue, a: Matrix, tau: Matrix, b: Matrix, count: i64) -> Result {
    a.check(queue, "the matrix", count)?;
    tau.check(queue, "tau", count)?;
    b.check(queue, "the right-hand side", count)?;
    let groups = if a.is_empty() { 0 } else { count };
    Kernel::new(queue, &QR, a.ty()).launch(groups, &[&a, &a.rows, &a.columns, &tau, &b, &b.columns])
}
