//! Sums and products of two sparse matrices. One call finds the result's size, and another fills it in.

use std::sync::Arc;

use libs_core::{
    Address, Error, Handles, Kind, Out, Pointer, Result, Scalar, Type, Unused, require,
};
use libs_linalg::Operation;
use libs_linalg::host::Job;
use num_complex::Complex64;

use crate::descriptors::{SPARSE, Style};
use crate::entries::{Entry, OnHost, coalesce, compress, times};
use crate::handle::Session;
use crate::matrix::Sparse;
use crate::types::*;
use crate::workspaces::WORKSPACE_BYTES;

// ---- Sums ----

/// Each term is a factor and a matrix. The number of entries is written to `total` unless that is null.
fn add(session: &Session, terms: [(Scalar, Sparse); 2], c: Sparse, total: Pointer) -> Result {
    let (mut job, mut staged) = (Job::new(&session.queue), Vec::new());
    for (factor, matrix) in terms {
        staged.push((job.factor(factor)?, OnHost::input(&mut job, matrix, 1)?));
    }
    let (c, total) =
        (OnHost::output(&mut job, c)?, job.output_array(total, (!total.is_null()).into())?);
    job.run(move || {
        let mut sum = Vec::new();
        for (factor, matrix) in &staged {
            let scaled =
                |entry: Entry| Entry { value: times(factor.value(), entry.value), ..entry };
            sum.extend(matrix.entries(0)?.into_iter().map(scaled));
        }
        coalesce(&mut sum);
        total.write(0, [sum.len() as i64]);
        c.store(sum);
        Ok(())
    })
}

pub fn cusparseXcsrgeam2Nnz(
    session: Session,
    m: i64,
    n: i64,
    a_style: Style,
    a_entries: i64,
    a_offsets: Pointer,
    a_columns: Pointer,
    b_style: Style,
    b_entries: i64,
    b_offsets: Pointer,
    b_columns: Pointer,
    c_style: Style,
    c_offsets: Pointer,
    total: Pointer,
    _: Unused,
) -> Result {
    let none = Pointer::new(0, Type::I32);
    let a = a_style.rows([m, n, a_entries], [a_offsets, a_columns, none])?;
    let b = b_style.rows([m, n, b_entries], [b_offsets, b_columns, none])?;
    let c = c_style.rows([m, n, 0], [c_offsets, none, none])?;
    session.answer(total, |total| add(&session, [(Scalar::ONE, a), (Scalar::ONE, b)], c, total))
}

pub fn csrgeam2(
    session: Session,
    m: i64,
    n: i64,
    alpha: Pointer,
    a_style: Style,
    a_entries: i64,
    a: Pointer,
    a_offsets: Pointer,
    a_columns: Pointer,
    beta: Pointer,
    b_style: Style,
    b_entries: i64,
    b: Pointer,
    b_offsets: Pointer,
    b_columns: Pointer,
    c_style: Style,
    c: Pointer,
    c_offsets: Pointer,
    c_columns: Pointer,
    _: Unused,
) -> Result {
    let a = a_style.rows([m, n, a_entries], [a_offsets, a_columns, a])?;
    let b = b_style.rows([m, n, b_entries], [b_offsets, b_columns, b])?;
    let entries = session.sum_of(c_offsets.offset(m), 1)? - i64::from(c_style.base);
    let c = c_style.rows([m, n, entries], [c_offsets, c_columns, c])?;
    let terms = [(session.scalar(alpha)?, a), (session.scalar(beta)?, b)];
    add(&session, terms, c, Pointer::new(0, Type::I32))
}

// ---- Products ----

/// Each holds the product that was last computed, until it is copied out.
static PRODUCTS: Handles<Option<Arc<Vec<Entry>>>> = Handles::new();

pub fn cusparseSpGEMM_createDescr(plan: Out<cusparseSpGEMMDescr_t>) -> Result {
    plan.set(PRODUCTS.insert(None))
}

pub fn cusparseSpGEMM_destroyDescr(plan: cusparseSpGEMMDescr_t) -> Result {
    PRODUCTS.remove(plan.addr())
}

pub fn cusparseSpGEMM_workEstimation(
    _: Session,
    a_op: Operation,
    b_op: Operation,
    _: Unused,
    a: Sparse,
    b: Sparse,
    _: Unused,
    c: Sparse,
    _: Unused,
    _: Unused,
    plan: cusparseSpGEMMDescr_t,
    bytes: Out<usize>,
    _: Unused,
) -> Result {
    let (a, b) = (a.after(a_op), b.after(b_op));
    require!(a.columns == b.rows && c.shape() == [a.rows, b.columns]);
    require!([a.block, b.block, c.block] == [[1, 1]; 3], Kind::NotSupported);
    PRODUCTS.get(plan.addr()).and(bytes.set(WORKSPACE_BYTES.into()))
}

pub fn cusparseSpGEMM_estimateMemory(
    _: Session,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    own_bytes: Out<usize>,
    _: Unused,
    later_bytes: Option<Out<usize>>,
) -> Result {
    later_bytes
        .into_iter()
        .chain([own_bytes])
        .try_for_each(|bytes| bytes.set(WORKSPACE_BYTES.into()))
}

/// With no workspace, it only gives the workspace's size.
pub fn cusparseSpGEMM_compute(
    session: Session,
    a_op: Operation,
    b_op: Operation,
    _: Unused,
    a: Sparse,
    b: Sparse,
    _: Unused,
    c: cusparseSpMatDescr_t,
    _: Unused,
    _: Unused,
    plan: cusparseSpGEMMDescr_t,
    bytes: Out<usize>,
    workspace: Address,
) -> Result {
    let (plan, c) = (PRODUCTS.get(plan.addr())?, SPARSE.get(c.addr())?);
    if workspace.is_null() {
        return bytes.set(WORKSPACE_BYTES.into());
    }
    let (mut job, a, b) = (Job::new(&session.queue), a.after(a_op), b.after(b_op));
    require!(a.shape()[1] == b.shape()[0] && c.lock().shape() == [a.shape()[0], b.shape()[1]]);
    let (depth, a, b) =
        (b.shape()[0], OnHost::input(&mut job, a, 1)?, OnHost::input(&mut job, b, 1)?);
    let product = job.run_now(|| Ok(multiply(a.entries(0)?, b.entries(0)?, depth as usize)))?;
    c.lock().entries = product.len() as i64;
    *plan.lock() = Some(Arc::new(product));
    Ok(())
}

fn multiply(mut a: Vec<Entry>, mut b: Vec<Entry>, depth: usize) -> Vec<Entry> {
    a.sort_by_key(|it| it.row);
    b.sort_by_key(|it| it.row);
    let starts = compress(b.iter().map(|it| it.row), depth);
    let (mut product, mut terms) = (Vec::new(), Vec::new());
    for row in a.chunk_by(|one, next| one.row == next.row) {
        for left in row {
            let term = |right: &Entry| Entry {
                row: left.row,
                column: right.column,
                value: times(left.value, right.value),
            };
            terms.extend(b[starts[left.column]..starts[left.column + 1]].iter().map(term));
        }
        coalesce(&mut terms);
        product.append(&mut terms);
    }
    product
}

/// Unless `beta` is 0, C must have the product's structure already.
pub fn cusparseSpGEMM_copy(
    session: Session,
    _: Unused,
    _: Unused,
    alpha: Address,
    _: Unused,
    _: Unused,
    beta: Address,
    c: Sparse,
    compute: Type,
    _: Unused,
    plan: cusparseSpGEMMDescr_t,
) -> Result {
    let product = PRODUCTS
        .get(plan.addr())?
        .lock()
        .clone()
        .ok_or(Error::invalid("nothing has been computed"))?;
    require!(c.entries == product.len() as i64 && (c.entries == 0 || !c.values.is_null()));
    let mut job = Job::new(&session.queue);
    let alpha = job.factor(session.scalar(alpha.typed(compute))?)?;
    let beta = job.factor(session.scalar(beta.typed(compute))?)?;
    let c = OnHost::output(&mut job, c)?;
    job.run(move || {
        let (alpha, beta) = (alpha.value(), beta.value());
        let old =
            |at| if beta == Complex64::ZERO { beta } else { times(beta, c.values.get(0, at)) };
        let combined = |(at, entry): (usize, &Entry)| Entry {
            value: times(alpha, entry.value) + old(at),
            ..*entry
        };
        c.store(product.iter().enumerate().map(combined).collect());
        Ok(())
    })
}
