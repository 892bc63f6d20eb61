//! Operations on a sparse and a dense vector.

use libs_core::{Address, Result, Scalar, Type, Unused, require};
use libs_linalg::Operation;
use libs_linalg::elementwise::Map;
use libs_linalg::host::{Job, Staged};
use num_complex::Complex64;

use crate::entries::{indices, times};
use crate::handle::Session;
use crate::matrix::{Dense, Sparse};

/// Gives a task what tells it the places of the sparse vector's values in the dense one.
fn places(job: &mut Job, x: Sparse, y: Dense) -> Result<impl Fn() -> Result<Vec<usize>> + use<>> {
    require!(x.columns == y.matrix.rows);
    let staged = job.input_array(x.minor, x.entries)?;
    Ok(move || indices(&staged, 0, x.base, x.columns))
}

fn gathered(dense: &Staged, places: Vec<usize>) -> impl Iterator<Item = Complex64> {
    places.into_iter().map(|at| dense.get(0, at))
}

pub fn cusparseGather(session: Session, y: Dense, x: Sparse) -> Result {
    let mut job = Job::new(&session.queue);
    let places = places(&mut job, x, y)?;
    let (y, values) = (job.input(y.matrix, 1)?, job.output_array(x.values, x.entries)?);
    job.run(move || places().map(|places| values.write(0, gathered(&y, places))))
}

pub fn cusparseScatter(session: Session, x: Sparse, y: Dense) -> Result {
    let mut job = Job::new(&session.queue);
    let places = places(&mut job, x, y)?;
    let (values, y) = (job.input_array(x.values, x.entries)?, job.output(y.matrix, 1)?);
    job.run(move || {
        places()?
            .into_iter()
            .zip(values.read::<Complex64>(0))
            .for_each(|(at, value)| y.set(0, at, value));
        Ok(())
    })
}

pub fn cusparseAxpby(
    session: Session,
    alpha: Address,
    x: Sparse,
    beta: Address,
    y: Dense,
) -> Result {
    let (mut job, compute) = (Job::new(&session.queue), y.matrix.ty().widened());
    let (places, beta) = (places(&mut job, x, y)?, session.scalar(beta.typed(compute))?);
    let alpha = job.factor(session.scalar(alpha.typed(compute))?)?;
    Map::Combine(beta, Scalar::ZERO, y.matrix).apply(&session.queue, y.matrix, y.matrix, 1)?;
    let (values, y) = (job.input_array(x.values, x.entries)?, job.output(y.matrix, 1)?);
    job.run(move || {
        for (at, value) in places()?.into_iter().zip(values.read(0)) {
            y.set(0, at, times(alpha.value(), value) + y.get::<Complex64>(0, at));
        }
        Ok(())
    })
}

pub fn cusparseSpVV(
    session: Session,
    op: Operation,
    x: Sparse,
    y: Dense,
    result: Address,
    compute: Type,
    _: Unused,
) -> Result {
    session.answer(result.typed(compute), |result| {
        let mut job = Job::new(&session.queue);
        let places = places(&mut job, x, y)?;
        let (values, y) = (job.input(x.arrays()[2].after(op), 1)?, job.input(y.matrix, 1)?);
        let result = job.output_array(result, 1)?;
        job.run(move || {
            let terms = gathered(&y, places()?).zip(values.read(0)).map(|(y, x)| times(x, y));
            result.set(0, 0, terms.sum::<Complex64>());
            Ok(())
        })
    })
}
