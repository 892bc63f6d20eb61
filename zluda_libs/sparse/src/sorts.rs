//! Stable sorts of indices. Each reorders a permutation with them, by which the program gathers the values.

use libs_core::{Pointer, Result, Unused, require};
use libs_linalg::host::{Job, Staged};

use crate::descriptors::Style;
use crate::entries::{expand, indices};
use crate::handle::Session;

pub fn cusparseCreateIdentityPermutation(session: Session, length: i64, order: Pointer) -> Result {
    require!(length >= 0);
    let mut job = Job::new(&session.queue);
    let order = job.output_array(order, length)?;
    job.run(move || {
        order.write(0, 0..length);
        Ok(())
    })
}

fn reorder<Key: Ord>(keys: &[Key], arrays: &[&Staged]) {
    let mut order: Vec<usize> = (0..keys.len()).collect();
    order.sort_by_key(|&at| &keys[at]);
    for array in arrays {
        let old: Vec<i64> = array.read(0);
        array.write(0, order.iter().map(|&at| old[at]));
    }
}

pub fn cusparseXcoosortByRow(
    session: Session,
    m: i64,
    n: i64,
    entries: i64,
    rows: Pointer,
    columns: Pointer,
    order: Pointer,
    _: Unused,
) -> Result {
    require!(m >= 0 && n >= 0 && entries >= 0);
    let mut job = Job::new(&session.queue);
    let (rows, columns) = (job.output_array(rows, entries)?, job.output_array(columns, entries)?);
    let order = job.output_array(order, entries)?;
    job.run(move || {
        let keys: Vec<(i64, i64)> = rows.read(0).into_iter().zip(columns.read(0)).collect();
        reorder(&keys, &[&rows, &columns, &order]);
        Ok(())
    })
}

pub fn cusparseXcoosortByColumn(
    session: Session,
    m: i64,
    n: i64,
    entries: i64,
    rows: Pointer,
    columns: Pointer,
    order: Pointer,
    _: Unused,
) -> Result {
    cusparseXcoosortByRow(session, n, m, entries, columns, rows, order, Unused)
}

pub fn cusparseXcsrsort(
    session: Session,
    m: i64,
    n: i64,
    entries: i64,
    style: Style,
    offsets: Pointer,
    columns: Pointer,
    order: Pointer,
    _: Unused,
) -> Result {
    require!(m >= 0 && n >= 0 && entries >= 0);
    let mut job = Job::new(&session.queue);
    let offsets = job.input_array(offsets, if entries == 0 { 0 } else { m + 1 })?;
    let (columns, order) = (job.output_array(columns, entries)?, job.output_array(order, entries)?);
    job.run(move || {
        let rows = expand(&indices(&offsets, 0, style.base.into(), entries + 1)?)?;
        let keys: Vec<(usize, i64)> = rows.into_iter().zip(columns.read(0)).collect();
        reorder(&keys, &[&columns, &order]);
        Ok(())
    })
}

pub fn cusparseXcscsort(
    session: Session,
    m: i64,
    n: i64,
    entries: i64,
    style: Style,
    offsets: Pointer,
    rows: Pointer,
    order: Pointer,
    _: Unused,
) -> Result {
    cusparseXcsrsort(session, n, m, entries, style, offsets, rows, order, Unused)
}
