//! Eigenvalues and singular values. Each function gives `None` if the matrix is not finite, or if the
//! iteration does not converge.

use faer::linalg::solvers::Eigen;
use faer::{Mat, MatRef, Side, c64};

use super::Field;

/// Divides by a power of two near the largest element, so that squares stay in range, and gives that.
fn normalised<T: Field>(a: MatRef<T>) -> Option<(Mat<T>, f64)> {
    a.is_all_finite().then(|| {
        let largest = a.norm_max();
        let scale =
            if largest > 0.0 { largest.log2().floor().clamp(-1000.0, 1000.0).exp2() } else { 1.0 };
        (Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] * T::of(scale.recip())), scale)
    })
}

/// The values ascend. Only one triangle is read.
pub fn hermitian<T: Field>(
    a: MatRef<T>,
    is_upper: bool,
    with_vectors: bool,
) -> Option<(Vec<f64>, Mat<T>)> {
    let whole = Mat::from_fn(a.nrows(), a.ncols(), |i, j| match (i == j, (i < j) == is_upper) {
        (true, _) => T::of(a[(i, i)].re()),
        (false, true) => a[(i, j)],
        (false, false) => a[(j, i)].conj(),
    });
    let (a, scale) = normalised(whole.as_ref())?;
    if !with_vectors {
        let values = a.self_adjoint_eigenvalues(Side::Lower).ok()?;
        return Some((values.iter().map(|value| value * scale).collect(), Mat::new()));
    }
    let eigen = a.self_adjoint_eigen(Side::Lower).ok()?;
    let values = eigen.S().column_vector().iter().map(|value| value.re() * scale).collect();
    Some((values, eigen.U().to_owned()))
}

pub struct Singular<T> {
    /// They descend.
    pub values: Vec<f64>,
    pub u: Mat<T>,
    pub v: Mat<T>,
}

/// `vectors` is the most that are wanted on either side.
pub fn singular<T: Field>(a: MatRef<T>, vectors: usize) -> Option<Singular<T>> {
    let (a, scale) = normalised(a)?;
    if vectors == 0 {
        let values = a.singular_values().ok()?.iter().map(|value| value * scale).collect();
        return Some(Singular { values, u: Mat::new(), v: Mat::new() });
    }
    let svd = if vectors > a.nrows().min(a.ncols()) { a.svd() } else { a.thin_svd() }.ok()?;
    let values = svd.S().column_vector().iter().map(|value| value.re() * scale).collect();
    Some(Singular { values, u: svd.U().to_owned(), v: svd.V().to_owned() })
}

/// The values and the right vectors. Of a real matrix's conjugate pair, the one above the real axis is first.
pub fn general(a: MatRef<c64>, is_real: bool) -> Option<(Vec<c64>, Mat<c64>)> {
    let (a, scale) = normalised(a)?;
    let order = a.nrows();
    let eigen = match is_real {
        true => Eigen::new_from_real(Mat::from_fn(order, order, |i, j| a[(i, j)].re).as_ref()),
        false => Eigen::new(a.as_ref()),
    };
    let eigen = eigen.ok()?;
    let mut values: Vec<c64> =
        eigen.S().column_vector().iter().map(|value| value * scale).collect();
    let mut vectors = eigen.U().to_owned();
    let mut j = 0;
    while is_real && j + 1 < order {
        if values[j].im < 0.0 {
            values.swap(j, j + 1);
            faer::perm::swap_cols_idx(vectors.as_mut(), j, j + 1);
        }
        j += if values[j].im == 0.0 { 1 } else { 2 };
    }
    // LAPACK gives each vector a norm of 1, and a real largest element.
    for column in vectors.col_iter_mut() {
        let largest =
            column.as_ref().iter().copied().max_by(|a, b| a.norm().total_cmp(&b.norm()))?;
        let factor = largest.conj().unscale(largest.norm()).unscale(column.norm_l2());
        column.iter_mut().for_each(|element| *element *= factor);
    }
    Some((values, vectors))
}
