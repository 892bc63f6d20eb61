//! A sparse matrix as the host sees it: a list of entries, whatever the format.

use libs_core::{Error, Result};
use libs_linalg::host::{Job, Staged};
use num_complex::Complex64;

use crate::matrix::{Format, Sparse};

#[derive(Clone, Copy)]
pub struct Entry {
    pub row: usize,
    pub column: usize,
    pub value: Complex64,
}

/// An infinite real factor must not make the imaginary part NaN.
pub fn times(a: Complex64, b: Complex64) -> Complex64 {
    if a.im == 0.0 && b.im == 0.0 { (a.re * b.re).into() } else { a * b }
}

pub fn over(a: Complex64, b: Complex64) -> Complex64 {
    if a.im == 0.0 && b.im == 0.0 { (a.re / b.re).into() } else { a.fdiv(b) }
}

/// Takes the base from each index, and refuses one that is not below the limit.
pub fn indices(staged: &Staged, member: usize, base: i64, limit: i64) -> Result<Vec<usize>> {
    let checked = |index: i64| match (base..base + limit).contains(&index) {
        true => Ok((index - base) as usize),
        false => Err(Error::invalid(format!("the sparse index {index} is out of range"))),
    };
    staged.read(member).into_iter().map(checked).collect()
}

/// The row of each entry, from the offsets of rows.
pub fn expand(offsets: &[usize]) -> Result<Vec<usize>> {
    if !offsets.is_sorted() || offsets.first().is_some_and(|&first| first != 0) {
        return Err(Error::invalid("the offsets of a sparse matrix do not ascend from its base"));
    }
    let spans = offsets.windows(2).enumerate();
    Ok(spans.flat_map(|(row, span)| std::iter::repeat_n(row, span[1] - span[0])).collect())
}

/// The offsets of rows, from the row of each entry.
pub fn compress(rows: impl IntoIterator<Item = usize>, count: usize) -> Vec<usize> {
    let mut offsets = vec![0; count + 1];
    rows.into_iter().for_each(|row| offsets[row + 1] += 1);
    (0..count).for_each(|row| offsets[row + 1] += offsets[row]);
    offsets
}

pub struct OnHost {
    pub matrix: Sparse,
    major: Staged,
    minor: Staged,
    pub values: Staged,
}

impl OnHost {
    /// With null for the values, only the structure is staged, and each value reads as 1.
    pub fn input(job: &mut Job, matrix: Sparse, count: i64) -> Result<Self> {
        Self::stage(matrix, |array| job.input(array, count))
    }

    pub fn output(job: &mut Job, matrix: Sparse) -> Result<Self> {
        Self::stage(matrix, |array| job.output(array, 1))
    }

    fn stage(
        matrix: Sparse,
        mut stage: impl FnMut(libs_linalg::Matrix) -> Result<Staged>,
    ) -> Result<Self> {
        let [major, minor, mut values] = matrix.arrays();
        if values.pointer.is_null() {
            values.rows = 0;
        }
        Ok(Self { matrix, major: stage(major)?, minor: stage(minor)?, values: stage(values)? })
    }

    /// In the order of storage.
    pub fn entries(&self, member: usize) -> Result<Vec<Entry>> {
        let Sparse { format, rows, columns, entries, base, .. } = self.matrix;
        let major = match format {
            Format::Coordinates => indices(&self.major, member, base, rows)?,
            _ => expand(&indices(&self.major, member, base, entries + 1)?)?,
        };
        let minor = indices(
            &self.minor,
            member,
            base,
            if format == Format::Columns { rows } else { columns },
        )?;
        let (rows, columns) =
            if format == Format::Columns { (minor, major) } else { (major, minor) };
        let [height, width] = self.matrix.block.map(|it| it as usize);
        let [down, across] = self.matrix.block_strides.map(|it| it as usize);
        let mut entries = Vec::with_capacity(self.values.cells());
        for (at, (row, column)) in rows.into_iter().zip(columns).enumerate() {
            for (i, j) in (0..height).flat_map(|i| (0..width).map(move |j| (i, j))) {
                let value = match self.values.cells() {
                    0 => Complex64::ONE,
                    _ => self.values.get(member, at * height * width + i * down + j * across),
                };
                let value = if self.matrix.is_conjugated { value.conj() } else { value };
                entries.push(Entry { row: row * height + i, column: column * width + j, value });
            }
        }
        Ok(entries)
    }

    /// Sorts the entries into the format's order, and writes as many as there is room for.
    pub fn store(&self, mut entries: Vec<Entry>) {
        let Sparse { format, base, .. } = self.matrix;
        let key = |it: &Entry| {
            if format == Format::Columns { (it.column, it.row) } else { (it.row, it.column) }
        };
        entries.sort_by_key(key);
        let major = entries.iter().map(|it| key(it).0);
        let major = match (format, self.major.cells()) {
            (_, 0) => Vec::new(),
            (Format::Coordinates, _) => major.collect(),
            (_, offsets) => compress(major, offsets - 1),
        };
        self.major.write(0, major.into_iter().map(|index| index as i64 + base));
        self.minor.write(0, entries.iter().map(|it| key(it).1 as i64 + base));
        self.values.write(0, entries.iter().map(|it| it.value));
    }
}

/// Sorts by row and column, and adds up the entries of one place. A sum of 0 stays an entry.
pub fn coalesce(entries: &mut Vec<Entry>) {
    entries.sort_by_key(|it| (it.row, it.column));
    entries.dedup_by(|next, kept| {
        let is_same = (next.row, next.column) == (kept.row, kept.column);
        kept.value += if is_same { next.value } else { -Complex64::ZERO };
        is_same
    });
}
