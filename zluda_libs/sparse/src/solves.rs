//! Triangular solves. Each reads the matrix afresh, so there is nothing for an analysis to keep.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use libs_core::{
    Address, Error, FromC, Handles, Kind, Out, Pointer, Queue, Result, Scalar, Type, Unused,
    require,
};
use libs_linalg::host::Job;
use libs_linalg::{Matrix, Operation, Triangle, elementwise};
use num_complex::Complex64;

use crate::descriptors::Style;
use crate::entries::{OnHost, over, times};
use crate::handle::Session;
use crate::matrix::{Dense, Sparse};
use crate::types::*;

const NO_ZERO: i64 = -1;

/// The first row of blocks that has a zero on the diagonal, as of the last analysis or solve.
#[derive(Clone)]
pub struct Plan(Arc<AtomicI64>);

static PLANS: Handles<Plan> = Handles::new();

macro_rules! plans {
    ($($type:ty: $create:ident, $destroy:ident;)*) => {$(
        impl FromC<$type> for Plan {
            unsafe fn from_c(plan: $type) -> Result<Self> {
                Ok(PLANS.get(plan.addr())?.lock().clone())
            }
        }

        pub fn $create(plan: Out<$type>) -> Result {
            plan.set(PLANS.insert(Plan(Arc::new(NO_ZERO.into()))))
        }

        pub fn $destroy(plan: $type) -> Result {
            PLANS.remove(plan.addr())
        }
    )*};
}

plans! {
    cusparseSpSVDescr_t: cusparseSpSV_createDescr, cusparseSpSV_destroyDescr;
    cusparseSpSMDescr_t: cusparseSpSM_createDescr, cusparseSpSM_destroyDescr;
    bsrsv2Info_t: cusparseCreateBsrsv2Info, cusparseDestroyBsrsv2Info;
    bsrsm2Info_t: cusparseCreateBsrsm2Info, cusparseDestroyBsrsm2Info;
}

/// `x` gets the solution of `a x = alpha b`. The two may be one matrix, and may have no columns.
fn solve(queue: &Queue, alpha: Scalar, a: Sparse, b: Matrix, x: Matrix, plan: Plan) -> Result {
    require!(a.shape() == [b.rows; 2] && [x.rows, x.columns] == [b.rows, b.columns]);
    let mut job = Job::new(queue);
    let (alpha, staged) = (job.factor(alpha)?, OnHost::input(&mut job, a, 1)?);
    let (b, x) = (job.input(b, 1)?, job.output(x, 1)?);
    job.run(move || {
        let mut entries = staged.entries(0)?;
        let mut diagonal = vec![if a.is_unit { Complex64::ONE } else { Complex64::ZERO }; b.rows];
        for entry in entries.iter().filter(|it| it.row == it.column && !a.is_unit) {
            diagonal[entry.row] += entry.value;
        }
        let zero = diagonal.iter().position(|&it| it == Complex64::ZERO);
        plan.0
            .store(zero.map_or(NO_ZERO, |row| row as i64 / a.block[0] + a.base), Ordering::Release);

        // The step at which a row is solved, which is also the row of a step.
        let step = |row: usize| if a.triangle == Triangle::Lower { row } else { b.rows - 1 - row };
        entries.retain(|it| step(it.column) < step(it.row));
        entries.sort_by_key(|it| step(it.row));
        libs_core::parallel::for_each(b.columns, &|j| {
            let (mut solution, mut rest) =
                (vec![Complex64::ZERO; b.rows], entries.iter().peekable());
            for row in (0..b.rows).map(step) {
                let mut sum = times(alpha.value(), b.get(0, row + j * b.rows));
                while let Some(entry) = rest.next_if(|it| it.row == row) {
                    sum -= times(entry.value, solution[entry.column]);
                }
                solution[row] = over(sum, diagonal[row]);
                x.set(0, row + j * b.rows, solution[row]);
            }
        });
        Ok(())
    })
}

pub fn cusparseSpSM_solve(
    session: Session,
    a_op: Operation,
    b_op: Operation,
    alpha: Address,
    a: Sparse,
    b: Dense,
    x: Dense,
    compute: Type,
    _: Unused,
    plan: Plan,
) -> Result {
    let alpha = session.scalar(alpha.typed(compute))?;
    solve(&session.queue, alpha, a.after(a_op), b.matrix.after(b_op), x.matrix, plan)
}

pub fn cusparseSpSV_solve(
    session: Session,
    op: Operation,
    alpha: Address,
    a: Sparse,
    b: Dense,
    x: Dense,
    compute: Type,
    _: Unused,
    plan: Plan,
) -> Result {
    cusparseSpSM_solve(session, op, Operation::None, alpha, a, b, x, compute, Unused, plan)
}

fn blocks(
    style: Style,
    direction: u32,
    [rows, entries, side]: [i64; 3],
    arrays: [Pointer; 3],
) -> Result<Sparse> {
    style
        .rows([rows, rows, entries], arrays)?
        .with_blocks([side; 2], direction == CUSPARSE_DIRECTION_ROW)
}

/// The operation on X applies to B too.
pub fn bsrsm2_solve(
    session: Session,
    direction: u32,
    a_op: Operation,
    x_op: Operation,
    rows: i64,
    n: i64,
    entries: i64,
    alpha: Pointer,
    style: Style,
    values: Pointer,
    offsets: Pointer,
    indices: Pointer,
    side: i64,
    plan: Plan,
    b: Pointer,
    ldb: i64,
    x: Pointer,
    ldx: i64,
    _: Unused,
    _: Unused,
) -> Result {
    let a =
        blocks(style, direction, [rows, entries, side], [offsets, indices, values])?.after(a_op);
    let shape = [rows * side, n];
    let (b, x) = (Matrix::operand(b, x_op, shape, ldb)?, Matrix::operand(x, x_op, shape, ldx)?);
    solve(&session.queue, session.scalar(alpha)?, a, b, x, plan)
}

pub fn bsrsv2_solve(
    session: Session,
    direction: u32,
    op: Operation,
    rows: i64,
    entries: i64,
    alpha: Pointer,
    style: Style,
    values: Pointer,
    offsets: Pointer,
    indices: Pointer,
    side: i64,
    plan: Plan,
    b: Pointer,
    x: Pointer,
    _: Unused,
    _: Unused,
) -> Result {
    let (plain, ld) = (Operation::None, (rows * side).max(1));
    bsrsm2_solve(
        session, direction, op, plain, rows, 1, entries, alpha, style, values, offsets, indices,
        side, plan, b, ld, x, ld, Unused, Unused,
    )
}

/// It finds only the blocks that are missing from the diagonal, and so leaves the values out.
pub fn bsrsv2_analysis(
    session: Session,
    direction: u32,
    _: Operation,
    rows: i64,
    entries: i64,
    style: Style,
    values: Pointer,
    offsets: Pointer,
    indices: Pointer,
    side: i64,
    plan: Plan,
    _: Unused,
    _: Unused,
) -> Result {
    let none = Pointer::new(0, values.ty);
    let a = blocks(style, direction, [rows, entries, side], [offsets, indices, none])?;
    let nothing = Matrix::dense(none, rows * side, 0);
    solve(&session.queue, Scalar::ONE, a, nothing, nothing, plan)
}

pub fn bsrsm2_analysis(
    session: Session,
    direction: u32,
    op: Operation,
    _: Operation,
    rows: i64,
    _: Unused,
    entries: i64,
    style: Style,
    values: Pointer,
    offsets: Pointer,
    indices: Pointer,
    side: i64,
    plan: Plan,
    _: Unused,
    _: Unused,
) -> Result {
    bsrsv2_analysis(
        session, direction, op, rows, entries, style, values, offsets, indices, side, plan, Unused,
        Unused,
    )
}

pub fn cusparseXbsrsv2_zeroPivot(session: Session, plan: Plan, position: Pointer) -> Result {
    session.queue.wait()?;
    let row = plan.0.load(Ordering::Acquire);
    let write = |place| {
        elementwise::fill(&session.queue, Matrix::dense(place, 1, 1), Scalar::real(row as f64), 1)
    };
    session.answer(position, write)?;
    match row {
        NO_ZERO => Ok(()),
        _ => Err(Error::new(Kind::Status(CUSPARSE_STATUS_ZERO_PIVOT), "the matrix is singular")
            .routine()),
    }
}

pub use cusparseXbsrsv2_zeroPivot as cusparseXbsrsm2_zeroPivot;
