//! LU and Cholesky factorisations. Each gives LAPACK's `info`.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, Par};

use super::{Field, subtract_product};

/// Gives the row, from 0, that each step exchanged its own with.
pub fn lu<T: Field>(a: &mut Mat<T>, may_exchange: bool) -> (Vec<usize>, i64) {
    let (steps, columns) = (a.nrows().min(a.ncols()), a.ncols());
    let mut pivots = Vec::with_capacity(steps);
    if steps > 0 {
        factor_columns(a.as_mut(), 0, steps, may_exchange, &mut pivots);
        eliminate(a.as_mut(), 0, steps, columns);
    }
    let zero = (0..steps).position(|k| a[(k, k)] == T::of(0.0));
    (pivots, zero.map_or(0, |k| k as i64 + 1))
}

/// Halves the range of columns, so that nearly all of the work is in products.
fn factor_columns<T: Field>(
    mut a: MatMut<T>,
    start: usize,
    end: usize,
    may_exchange: bool,
    pivots: &mut Vec<usize>,
) {
    if end - start > 1 {
        let middle = start.midpoint(end);
        factor_columns(a.rb_mut(), start, middle, may_exchange, pivots);
        eliminate(a.rb_mut(), start, middle, end);
        return factor_columns(a, middle, end, may_exchange, pivots);
    }
    let candidates = start..if may_exchange { a.nrows() } else { start + 1 };
    let size = |row: usize| a[(row, start)].l1_norm();
    let best = candidates.fold(start, |best, row| if size(row) > size(best) { row } else { best });
    pivots.push(best);
    faer::perm::swap_rows_idx(a.rb_mut(), start, best);
    let pivot = a[(start, start)];
    if pivot != T::of(0.0) {
        // Scaling first keeps a complex quotient from overflowing.
        let scale = T::of(pivot.l1_norm().max(f64::MIN_POSITIVE).recip());
        for row in start + 1..a.nrows() {
            a[(row, start)] = match T::IS_REAL {
                true => a[(row, start)] / pivot,
                false => a[(row, start)] * scale / (pivot * scale),
            };
        }
    }
}

/// Applies the factored columns `start..middle` to the columns `middle..end`.
fn eliminate<T: Field>(a: MatMut<T>, start: usize, middle: usize, end: usize) {
    let (rows, done) = (a.nrows() - start, middle - start);
    let (l11, mut u12, l21, rest) =
        a.submatrix_mut(start, start, rows, end - start).split_at_mut(done, done);
    solve_unit_lower_triangular_in_place(l11.rb(), u12.rb_mut(), Par::Seq);
    subtract_product(rest, l21.rb(), u12.rb());
}

/// Reads and writes the lower triangle only.
pub fn cholesky<T: Field>(a: &mut Mat<T>) -> i64 {
    let (order, mut factor) = (a.nrows(), a.clone());
    let mut memory =
        MemBuffer::new(cholesky_in_place_scratch::<T>(order, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut memory);
    let outcome =
        cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, stack, Default::default());
    a.copy_from_triangular_lower(&factor);
    match outcome {
        Ok(_) => 0,
        Err(LltError::NonPositivePivot { index }) => index as i64 + 1,
    }
}
