//! The host's arithmetic. `faer` does the work, and the modules here keep LAPACK's forms where its own
//! differ: a zero pivot does not stop LU, R has a real diagonal, and a complex LDL is not Hermitian.

pub mod ldl;
pub mod lu;
pub mod qr;
pub mod spectra;

use std::ops::{AddAssign, SubAssign};

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, Mat, MatMut, MatRef, Par, c64};
use libs_linalg::host::{Number, Staged};
use num_complex::ComplexFloat;

/// Single precision is computed in double too, which halves the time that `faer` takes to compile.
pub trait Field:
    Number + ComplexField<Real = f64> + ComplexFloat<Real = f64> + AddAssign + SubAssign
{
    fn of(real: f64) -> Self {
        Self::from_wide(real.into())
    }
}

impl Field for f64 {}
impl Field for c64 {}

/// Queues a task that runs a block for each member of a batch, with `T` as the field of the type given.
macro_rules! for_each_member {
    ($job:ident, $ty:expr, $count:expr, |$member:ident: $T:ident| $body:block) => {{
        let (is_complex, count) = ($ty.is_complex(), $count as usize);
        $job.run(move || {
            libs_core::parallel::for_each(count, &|$member| {
                if is_complex {
                    type $T = faer::c64;
                    $body
                } else {
                    type $T = f64;
                    $body
                }
            });
            Ok(())
        })
    }};
}
pub(crate) use for_each_member;

pub fn load<T: Field>(staged: &Staged, member: usize) -> Mat<T> {
    Mat::from_fn(staged.rows, staged.columns, |i, j| staged.get(member, i + j * staged.rows))
}

/// Takes the top left part of a larger matrix.
pub fn store<T: Field>(staged: &Staged, member: usize, matrix: MatRef<T>) {
    let columns = (0..staged.columns).flat_map(|j| (0..staged.rows).map(move |i| matrix[(i, j)]));
    staged.write(member, columns);
}

fn subtract_product<T: Field>(from: MatMut<T>, a: MatRef<T>, b: MatRef<T>) {
    matmul(from, Accum::Add, a, b, T::of(-1.0), Par::Seq);
}
