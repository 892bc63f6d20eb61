//! Conversions between formats.

use libs_core::{Address, Kind, Pointer, Result, Type, Unused, require};
use libs_linalg::Matrix;
use libs_linalg::host::{Job, Staged};
use num_complex::Complex64;

use crate::descriptors::{SPARSE, Style};
use crate::entries::{Entry, OnHost, compress, expand, indices};
use crate::handle::Session;
use crate::matrix::{Dense, Format, Sparse};
use crate::types::*;

pub fn cusparseSparseToDense(
    session: Session,
    sparse: Sparse,
    dense: Dense,
    _: Unused,
    _: Unused,
) -> Result {
    require!(sparse.shape() == [dense.matrix.rows, dense.matrix.columns]);
    let mut job = Job::new(&session.queue);
    let (sparse, dense) = (OnHost::input(&mut job, sparse, 1)?, job.output(dense.matrix, 1)?);
    job.run(move || {
        let entries = sparse.entries(0)?;
        dense.write(0, std::iter::repeat(0.0));
        for entry in entries {
            dense.set(0, entry.row + entry.column * dense.rows, entry.value);
        }
        Ok(())
    })
}

fn nonzeros(dense: &Staged) -> Vec<Entry> {
    let entry =
        |at| Entry { row: at % dense.rows, column: at / dense.rows, value: dense.get(0, at) };
    (0..dense.cells()).map(entry).filter(|it| it.value != Complex64::ZERO).collect()
}

/// It counts the entries, and writes the offsets if the format has any.
pub fn cusparseDenseToSparse_analysis(
    session: Session,
    dense: Dense,
    sparse: cusparseSpMatDescr_t,
    _: Unused,
    _: Unused,
) -> Result {
    let shared = SPARSE.get(sparse.addr())?;
    let sparse = Sparse { entries: 0, ..*shared.lock() };
    require!(sparse.block == [1, 1], Kind::NotSupported);
    require!(sparse.shape() == [dense.matrix.rows, dense.matrix.columns]);
    let mut job = Job::new(&session.queue);
    let (dense, sparse) = (job.input(dense.matrix, 1)?, OnHost::output(&mut job, sparse)?);
    job.run_now(|| {
        let entries = nonzeros(&dense);
        shared.lock().entries = entries.len() as i64;
        sparse.store(entries);
        Ok(())
    })
}

pub fn cusparseDenseToSparse_convert(
    session: Session,
    dense: Dense,
    sparse: Sparse,
    _: Unused,
    _: Unused,
) -> Result {
    require!(sparse.block == [1, 1], Kind::NotSupported);
    require!(sparse.shape() == [dense.matrix.rows, dense.matrix.columns]);
    let mut job = Job::new(&session.queue);
    let (dense, sparse) = (job.input(dense.matrix, 1)?, OnHost::output(&mut job, sparse)?);
    job.run(move || {
        sparse.store(nonzeros(&dense));
        Ok(())
    })
}

pub fn cusparseCsr2cscEx2(
    session: Session,
    m: i64,
    n: i64,
    entries: i64,
    values: Address,
    offsets: Pointer,
    columns: Pointer,
    new_values: Address,
    new_offsets: Pointer,
    rows: Pointer,
    ty: Type,
    action: u32,
    base: u32,
    _: Unused,
    _: Unused,
) -> Result {
    let wanted = |values: Address| {
        if action == CUSPARSE_ACTION_NUMERIC { values.typed(ty) } else { Pointer::new(0, ty) }
    };
    let from =
        Sparse::new(Format::Rows, [m, n, entries], [offsets, columns, wanted(values)], base)?;
    let to = Sparse::new(
        Format::Columns,
        [m, n, entries],
        [new_offsets, rows, wanted(new_values)],
        base,
    )?;
    let mut job = Job::new(&session.queue);
    let (from, to) = (OnHost::input(&mut job, from, 1)?, OnHost::output(&mut job, to)?);
    job.run(move || from.entries(0).map(|entries| to.store(entries)))
}

pub fn cusparseXcoo2csr(
    session: Session,
    rows: Pointer,
    entries: i64,
    m: i64,
    offsets: Pointer,
    base: u32,
) -> Result {
    require!(entries >= 0 && m >= 0 && base <= 1);
    let (mut job, base) = (Job::new(&session.queue), i64::from(base));
    let (rows, offsets) = (job.input_array(rows, entries)?, job.output_array(offsets, m + 1)?);
    job.run(move || {
        let starts = compress(indices(&rows, 0, base, m)?, m as usize);
        offsets.write(0, starts.iter().map(|&start| start as i64 + base));
        Ok(())
    })
}

pub fn cusparseXcsr2coo(
    session: Session,
    offsets: Pointer,
    entries: i64,
    m: i64,
    rows: Pointer,
    base: u32,
) -> Result {
    require!(entries >= 0 && m >= 0 && base <= 1);
    if entries == 0 {
        return Ok(());
    }
    let (mut job, base) = (Job::new(&session.queue), i64::from(base));
    let (offsets, rows) = (job.input_array(offsets, m + 1)?, job.output_array(rows, entries)?);
    job.run(move || {
        let expanded = expand(&indices(&offsets, 0, base, entries + 1)?)?;
        rows.write(0, expanded.iter().map(|&row| row as i64 + base));
        Ok(())
    })
}

/// Counts the nonzeros in each row, or in each column.
pub fn nnz(
    session: Session,
    direction: u32,
    m: i64,
    n: i64,
    _: Style,
    a: Pointer,
    lda: i64,
    counts: Pointer,
    total: Pointer,
) -> Result {
    let a = Matrix::column_major(a, m, n, lda)?;
    let a = if direction == CUSPARSE_DIRECTION_ROW { a } else { a.transposed() };
    session.answer(total, |total| {
        let mut job = Job::new(&session.queue);
        let (counts, total) = (job.output_array(counts, a.rows)?, job.output_array(total, 1)?);
        let a = job.input(a, 1)?;
        job.run(move || {
            let starts = compress(nonzeros(&a).iter().map(|it| it.row), a.rows);
            write_counts(&starts, &counts, &total);
            Ok(())
        })
    })
}

fn write_counts(starts: &[usize], counts: &Staged, total: &Staged) {
    counts.write(0, starts.windows(2).map(|span| (span[1] - span[0]) as i64));
    total.write(0, starts.last().map(|&end| end as i64));
}

/// Entries no larger than this are dropped. Only the real part of a complex one counts.
pub struct Tolerance(f64);

macro_rules! tolerances {
    ($($type:ty => $real:expr),*) => {$(
        impl libs_core::FromC<$type> for Tolerance {
            unsafe fn from_c(value: $type) -> Result<Self> {
                Ok(Self($real(value)))
            }
        }
    )*};
}
tolerances!(
    f32 => f64::from,
    f64 => f64::from,
    cuComplex => |it: cuComplex| f64::from(it.re),
    cuDoubleComplex => |it: cuDoubleComplex| it.re
);

impl Tolerance {
    fn keeps(&self, value: Complex64) -> bool {
        value.is_nan() || value.norm() > self.0
    }
}

pub fn nnz_compress(
    session: Session,
    m: i64,
    style: Style,
    values: Pointer,
    offsets: Pointer,
    counts: Pointer,
    total: Pointer,
    tolerance: Tolerance,
) -> Result {
    require!(m >= 0 && tolerance.0 >= 0.0);
    let base = i64::from(style.base);
    let entries = session.sum_of(offsets.offset(m), 1)? - base;
    session.answer(total, |total| {
        let mut job = Job::new(&session.queue);
        let (values, offsets) =
            (job.input_array(values, entries)?, job.input_array(offsets, m + 1)?);
        let (counts, total) = (job.output_array(counts, m)?, job.output_array(total, 1)?);
        job.run(move || {
            let rows =
                expand(&indices(&offsets, 0, base, entries + 1)?)?.into_iter().zip(values.read(0));
            let kept = rows.filter(|&(_, value)| tolerance.keeps(value)).map(|(row, _)| row);
            write_counts(&compress(kept, m as usize), &counts, &total);
            Ok(())
        })
    })
}

pub fn csr2csr_compress(
    session: Session,
    m: i64,
    n: i64,
    style: Style,
    values: Pointer,
    columns: Pointer,
    offsets: Pointer,
    entries: i64,
    counts: Pointer,
    new_values: Pointer,
    new_columns: Pointer,
    new_offsets: Pointer,
    tolerance: Tolerance,
) -> Result {
    let from = style.rows([m, n, entries], [offsets, columns, values])?;
    let to =
        style.rows([m, n, session.sum_of(counts, m)?], [new_offsets, new_columns, new_values])?;
    let mut job = Job::new(&session.queue);
    let (from, to) = (OnHost::input(&mut job, from, 1)?, OnHost::output(&mut job, to)?);
    job.run(move || {
        to.store(from.entries(0)?.into_iter().filter(|it| tolerance.keeps(it.value)).collect());
        Ok(())
    })
}
