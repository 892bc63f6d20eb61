//! Bunch and Kaufman's `L D L^T`, whose `D` has blocks of order 1 and 2.
//!
//! The form for the upper triangle is that for the lower, with the rows and columns in reverse order.

use faer::{Mat, MatMut, MatRef};

use super::Field;

/// Converts LAPACK's pivots between the two orders. They count from 1, and are negative in a block of 2.
fn mirrored(pivots: &[i64]) -> Vec<i64> {
    let end = pivots.len() as i64 + 1;
    pivots.iter().rev().map(|pivot| pivot.signum() * (end - pivot.abs())).collect()
}

/// Gives the pivots and `info`.
pub fn factor<T: Field>(a: &mut Mat<T>, is_upper: bool, may_exchange: bool) -> (Vec<i64>, i64) {
    let order = a.nrows();
    let mut a = if is_upper { a.as_mut().reverse_rows_and_cols_mut() } else { a.as_mut() };
    let (mut pivots, mut info) = (Vec::new(), 0);
    while pivots.len() < order {
        let k = pivots.len();
        let (size, row) = if may_exchange { choose(a.as_ref(), k, is_upper) } else { (1, k) };
        exchange(&mut a, k, k + size - 1, row);
        if size == 1 && (a[(k, k)] == T::of(0.0) || a[(k, k)].is_nan()) {
            info = if info == 0 { (if is_upper { order - k } else { k + 1 }) as i64 } else { info };
        } else {
            eliminate(&mut a, k, size);
        }
        let pivot = row as i64 + 1;
        pivots.extend(std::iter::repeat_n(if size == 1 { pivot } else { -pivot }, size));
    }
    (if is_upper { mirrored(&pivots) } else { pivots }, info)
}

/// The order of the next block, and the row that becomes its last.
fn choose<T: Field>(a: MatRef<T>, k: usize, prefers_last: bool) -> (usize, usize) {
    // This threshold minimises the bound on the growth of elements.
    let alpha = (1.0 + 17f64.sqrt()) / 8.0;
    let size = |i: usize, j: usize| a[(i.max(j), i.min(j))].l1_norm();
    let is_better =
        |i, best| size(i, k) > size(best, k) || prefers_last && size(i, k) == size(best, k);
    let Some(row) = (k + 1..a.nrows()).reduce(|best, i| if is_better(i, best) { i } else { best })
    else {
        return (1, k);
    };
    let (diagonal, in_column) = (size(k, k), size(row, k));
    let in_row = (k..a.nrows()).filter(|&j| j != row).map(|j| size(row, j)).fold(0.0, f64::max);
    if diagonal.is_nan()
        || diagonal >= alpha * in_column
        || diagonal >= alpha * in_column * (in_column / in_row)
    {
        (1, k)
    } else if size(row, row) >= alpha * in_row {
        (1, row)
    } else {
        (2, row)
    }
}

/// Exchanges two rows and the same columns, in the lower triangle from `start` on.
fn exchange<T: Field>(a: &mut MatMut<T>, start: usize, first: usize, second: usize) {
    let lower = |i: usize, j: usize| (i.max(j), i.min(j));
    let others = (start..a.nrows()).filter(|&i| i != first && i != second);
    let pairs = others.map(|i| (lower(i, first), lower(i, second)));
    for (one, other) in pairs.chain([((first, first), (second, second))]) {
        (a[one], a[other]) = (a[other], a[one]);
    }
}

/// Divides a vector by the block of `D` at `k`. For a block of order 1 the second element is 0.
fn divide<T: Field>(a: MatRef<T>, k: usize, size: usize, [x, y]: [T; 2]) -> [T; 2] {
    if size == 1 {
        return [x / a[(k, k)], T::of(0.0)];
    }
    let corner = a[(k + 1, k)];
    let [first, second, x, y] = [a[(k, k)], a[(k + 1, k + 1)], x, y].map(|it| it / corner);
    let determinant = first * second - T::of(1.0);
    [(second * x - y) / determinant, (first * y - x) / determinant]
}

fn eliminate<T: Field>(a: &mut MatMut<T>, k: usize, size: usize) {
    for j in k + size..a.nrows() {
        let weights = divide(a.as_ref(), k, size, [a[(j, k)], a[(j, k + size - 1)]]);
        for (column, weight) in (k..k + size).zip(weights) {
            for i in j..a.nrows() {
                let term = a[(i, column)] * weight;
                a[(i, j)] -= term;
            }
            a[(j, column)] = weight;
        }
    }
}

/// Overwrites `b` with the solution. Gives `None` for pivots that no factorisation could have made.
pub fn solve<T: Field>(a: MatRef<T>, pivots: &[i64], b: &mut Mat<T>, is_upper: bool) -> Option<()> {
    let order = a.nrows();
    let (a, mut b, pivots) = match is_upper {
        true => (a.reverse_rows_and_cols(), b.as_mut().reverse_rows_mut(), mirrored(pivots)),
        false => (a, b.as_mut(), pivots.to_vec()),
    };
    let (mut blocks, mut k) = (Vec::new(), 0);
    while k < order {
        let size = if pivots[k] > 0 { 1 } else { 2 };
        let row = (pivots[k].unsigned_abs() as usize).checked_sub(1)?;
        (k + size <= order && row < order).then(|| blocks.push((k, k + size - 1, row)))?;
        k += size;
    }
    for j in 0..b.ncols() {
        let mut x: Vec<T> = (0..order).map(|i| b[(i, j)]).collect();
        for &(first, last, row) in &blocks {
            x.swap(last, row);
            for (column, i) in (first..=last).flat_map(|c| (last + 1..order).map(move |i| (c, i))) {
                let term = a[(i, column)] * x[column];
                x[i] -= term;
            }
            let size = last + 1 - first;
            let solved = divide(a, first, size, [x[first], x[last]]);
            x[first..=last].copy_from_slice(&solved[..size]);
        }
        for &(first, last, row) in blocks.iter().rev() {
            for (column, i) in (first..=last).flat_map(|c| (last + 1..order).map(move |i| (c, i))) {
                let term = a[(i, column)] * x[i];
                x[column] -= term;
            }
            x.swap(last, row);
        }
        (0..order).for_each(|i| b[(i, j)] = x[i]);
    }
    Some(())
}
