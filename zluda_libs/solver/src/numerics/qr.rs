//! Householder reflectors `I - tau v v^H`, stored as LAPACK stores them: `v` below a diagonal of implied ones.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef, c64};

use super::{Field, subtract_product};

/// So many reflectors are applied in one product.
const BLOCK: usize = 32;

/// Gives each `tau`.
pub fn factor<T: Field>(a: &mut Mat<T>) -> Vec<T> {
    let (rows, columns) = (a.nrows(), a.ncols());
    let (steps, mut taus) = (rows.min(columns), Vec::new());
    for start in (0..steps).step_by(BLOCK) {
        let width = BLOCK.min(steps - start);
        let rest = a.as_mut().submatrix_mut(start, start, rows - start, columns - start);
        let (mut panel, rest) = rest.split_at_col_mut(width);
        for k in 0..width {
            let part = panel.rb_mut().submatrix_mut(k, k, rows - start - k, width - k);
            let (mut column, others) = part.split_at_col_mut(1);
            let tau = reflect(column.rb_mut());
            apply_block(column.rb(), &[tau], others, true);
            taus.push(tau);
        }
        apply_block(panel.rb(), &taus[start..], rest, true);
    }
    taus
}

/// Replaces a column by a real multiple of the first unit vector, and the rest of it by the reflector.
fn reflect<T: Field>(mut column: MatMut<T>) -> T {
    let (first, rest) = (column[(0, 0)], column.rb().subrows(1, column.nrows() - 1).norm_l2());
    if rest == 0.0 && first.im() == 0.0 {
        return T::of(0.0);
    }
    let beta = -first.abs().hypot(rest).copysign(first.re());
    let tau = T::from_wide(c64::from(1.0) - first.wide().unscale(beta));
    for row in 1..column.nrows() {
        column[(row, 0)] = -T::from_wide(column[(row, 0)].wide().unscale(beta)) / tau;
    }
    column[(0, 0)] = T::of(beta);
    tau
}

/// Multiplies `c` from the left by the product of the reflectors, or by its adjoint.
pub fn apply<T: Field>(reflectors: MatRef<T>, taus: &[T], mut c: MatMut<T>, is_adjoint: bool) {
    let mut starts: Vec<usize> = (0..taus.len()).step_by(BLOCK).collect();
    if !is_adjoint {
        starts.reverse();
    }
    for start in starts {
        let (rows, width) = (c.nrows() - start, BLOCK.min(taus.len() - start));
        let panel = reflectors.submatrix(start, start, rows, width);
        apply_block(
            panel,
            &taus[start..start + width],
            c.rb_mut().subrows_mut(start, rows),
            is_adjoint,
        );
    }
}

/// The reflectors' product is `I - V T V^H`, with `T` upper triangular.
fn apply_block<T: Field>(panel: MatRef<T>, taus: &[T], c: MatMut<T>, is_adjoint: bool) {
    if c.ncols() == 0 {
        return;
    }
    let implied = |i: usize, j: usize| T::of((i == j).into());
    let v =
        Mat::from_fn(
            panel.nrows(),
            taus.len(),
            |i, j| if i > j { panel[(i, j)] } else { implied(i, j) },
        );
    let overlaps = v.adjoint() * &v;
    let mut t = Mat::<T>::zeros(taus.len(), taus.len());
    for (j, &tau) in taus.iter().enumerate() {
        for i in 0..j {
            let sum = (i..j).fold(T::of(0.0), |sum, k| sum + t[(i, k)] * overlaps[(k, j)]);
            t[(i, j)] = -tau * sum;
        }
        t[(j, j)] = tau;
    }
    let t = if is_adjoint { t.adjoint().to_owned() } else { t };
    let weights = &t * (v.adjoint() * c.rb());
    subtract_product(c, v.as_ref(), weights.as_ref());
}
