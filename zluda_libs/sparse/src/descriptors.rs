//! The descriptors of matrices and vectors.

use libs_core::{Address, Error, FromC, Handles, Kind, Out, Pointer, Result, Type, require};
use libs_linalg::{Matrix, Triangle};

use crate::matrix::{Dense, Format, Sparse};
use crate::types::*;

pub static SPARSE: Handles<Sparse> = Handles::new();
static DENSE: Handles<Dense> = Handles::new();
static STYLES: Handles<Style> = Handles::new();

/// What the older functions keep in a `cusparseMatDescr_t`.
#[derive(Clone, Copy, Default)]
pub struct Style {
    kind: u32,
    fill: u32,
    diagonal: u32,
    pub base: u32,
}

impl Style {
    /// The arrays are the offsets, the columns and the values.
    pub fn rows(self, sizes: [i64; 3], arrays: [Pointer; 3]) -> Result<Sparse> {
        let is_plain =
            matches!(self.kind, CUSPARSE_MATRIX_TYPE_GENERAL | CUSPARSE_MATRIX_TYPE_TRIANGULAR);
        require!(is_plain, Kind::Status(CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED));
        let triangle =
            if self.fill == CUSPARSE_FILL_MODE_UPPER { Triangle::Upper } else { Triangle::Lower };
        let is_unit = self.diagonal == CUSPARSE_DIAG_TYPE_UNIT;
        Ok(Sparse { triangle, is_unit, ..Sparse::new(Format::Rows, sizes, arrays, self.base)? })
    }
}

/// Each descriptor is copied as a call starts, so the program may change it straight afterwards.
macro_rules! copied_from {
    ($($type:ty: $table:ident, $($handle:ty),*;)*) => {$($(
        impl FromC<$handle> for $type {
            unsafe fn from_c(handle: $handle) -> Result<Self> {
                Ok(*$table.get(handle.addr())?.lock())
            }
        }
    )*)*};
}

copied_from! {
    Sparse: SPARSE, cusparseSpMatDescr_t, cusparseConstSpMatDescr_t, cusparseSpVecDescr_t, cusparseConstSpVecDescr_t;
    Dense: DENSE, cusparseDnMatDescr_t, cusparseConstDnMatDescr_t, cusparseDnVecDescr_t, cusparseConstDnVecDescr_t;
    Style: STYLES, cusparseMatDescr_t;
}

/// The type of an array of indices.
pub struct Index(Type);

impl FromC<u32> for Index {
    unsafe fn from_c(ty: u32) -> Result<Self> {
        match ty {
            CUSPARSE_INDEX_32I => Ok(Self(Type::I32)),
            CUSPARSE_INDEX_64I => Ok(Self(Type::I64)),
            _ => Err(Error::unsupported("is neither 32 nor 64 bits")),
        }
    }
}

fn index_type(array: Pointer) -> u32 {
    if array.ty == Type::I32 { CUSPARSE_INDEX_32I } else { CUSPARSE_INDEX_64I }
}

/// A place for a new handle or for an address, whether or not the program's type for it is constant.
pub struct Place(Out<usize>);

macro_rules! places {
    ($($pointee:ty),*) => {$(
        impl FromC<*mut *mut $pointee> for Place {
            unsafe fn from_c(place: *mut *mut $pointee) -> Result<Self> {
                // SAFETY: the caller's promise. A pointer is as large as a `usize`.
                unsafe { Out::from_c(place.cast()) }.map(Self)
            }
        }

        impl FromC<*mut *const $pointee> for Place {
            unsafe fn from_c(place: *mut *const $pointee) -> Result<Self> {
                // SAFETY: as above.
                unsafe { Out::from_c(place.cast()) }.map(Self)
            }
        }
    )*};
}
places!(cusparseSpMatDescr, cusparseSpVecDescr, cusparseDnMatDescr, cusparseDnVecDescr, c_void);

impl Place {
    fn insert<T>(self, table: &Handles<T>, object: T) -> Result {
        self.0.set(table.insert::<()>(object).addr())
    }

    fn set(self, array: Pointer) -> Result {
        self.0.set(array.address as usize)
    }
}

fn change<T, Opaque>(
    table: &Handles<T>,
    handle: *mut Opaque,
    change: impl FnOnce(&mut T),
) -> Result {
    change(&mut table.get(handle.addr())?.lock());
    Ok(())
}

// ---- Sparse matrices ----

fn described(format: Format, sizes: [i64; 3], arrays: [Pointer; 3], base: u32) -> Result<Sparse> {
    let matrix = Sparse::new(format, sizes, arrays, base)?;
    require!(matrix.entries <= matrix.rows.saturating_mul(matrix.columns));
    require!(matrix.entries == 0 || arrays.iter().all(|it| !it.is_null()));
    Ok(matrix)
}

pub fn cusparseCreateCsr(
    place: Place,
    rows: i64,
    columns: i64,
    entries: i64,
    offsets: Address,
    indices: Address,
    values: Address,
    offset_type: Index,
    index_type: Index,
    base: u32,
    ty: Type,
) -> Result {
    let arrays = [offsets.typed(offset_type.0), indices.typed(index_type.0), values.typed(ty)];
    place.insert(&SPARSE, described(Format::Rows, [rows, columns, entries], arrays, base)?)
}

pub fn cusparseCreateCsc(
    place: Place,
    rows: i64,
    columns: i64,
    entries: i64,
    offsets: Address,
    indices: Address,
    values: Address,
    offset_type: Index,
    index_type: Index,
    base: u32,
    ty: Type,
) -> Result {
    let arrays = [offsets.typed(offset_type.0), indices.typed(index_type.0), values.typed(ty)];
    place.insert(&SPARSE, described(Format::Columns, [rows, columns, entries], arrays, base)?)
}

pub fn cusparseCreateCoo(
    place: Place,
    rows: i64,
    columns: i64,
    entries: i64,
    is: Address,
    js: Address,
    values: Address,
    index_type: Index,
    base: u32,
    ty: Type,
) -> Result {
    let arrays = [is.typed(index_type.0), js.typed(index_type.0), values.typed(ty)];
    place.insert(&SPARSE, described(Format::Coordinates, [rows, columns, entries], arrays, base)?)
}

pub fn cusparseCreateBsr(
    place: Place,
    rows: i64,
    columns: i64,
    entries: i64,
    height: i64,
    width: i64,
    offsets: Address,
    indices: Address,
    values: Address,
    offset_type: Index,
    index_type: Index,
    base: u32,
    ty: Type,
    order: u32,
) -> Result {
    let arrays = [offsets.typed(offset_type.0), indices.typed(index_type.0), values.typed(ty)];
    let matrix = described(Format::Rows, [rows, columns, entries], arrays, base)?;
    place.insert(&SPARSE, matrix.with_blocks([height, width], order == CUSPARSE_ORDER_ROW)?)
}

pub fn cusparseDestroySpMat(matrix: cusparseConstSpMatDescr_t) -> Result {
    SPARSE.remove(matrix.addr())
}

pub fn cusparseCsrSetPointers(
    matrix: cusparseSpMatDescr_t,
    major: Address,
    minor: Address,
    values: Address,
) -> Result {
    change(&SPARSE, matrix, |it| {
        (it.major.address, it.minor.address, it.values.address) =
            (major.address, minor.address, values.address);
    })
}

pub fn cusparseSpMatSetValues(matrix: cusparseSpMatDescr_t, values: Address) -> Result {
    change(&SPARSE, matrix, |it| it.values.address = values.address)
}

pub fn cusparseSpMatGetValues(matrix: Sparse, values: Place) -> Result {
    values.set(matrix.values)
}

pub fn cusparseBsrSetStridedBatch(
    matrix: cusparseSpMatDescr_t,
    count: i64,
    major: i64,
    minor: i64,
    values: i64,
) -> Result {
    require!(count > 0 && major >= 0 && minor >= 0 && values >= 0);
    let batch_strides = if count == 1 { [0; 3] } else { [major, minor, values] };
    change(&SPARSE, matrix, |it| (it.count, it.batch_strides) = (count, batch_strides))
}

pub fn cusparseCsrSetStridedBatch(
    matrix: cusparseSpMatDescr_t,
    count: i64,
    offsets: i64,
    entries: i64,
) -> Result {
    cusparseBsrSetStridedBatch(matrix, count, offsets, entries, entries)
}

pub fn cusparseCooSetStridedBatch(matrix: cusparseSpMatDescr_t, count: i64, stride: i64) -> Result {
    cusparseBsrSetStridedBatch(matrix, count, stride, stride, stride)
}

pub fn cusparseSpMatGetStridedBatch(matrix: Sparse, count: Out<i32>) -> Result {
    count.set(matrix.count as i32)
}

pub fn cusparseSpMatGetSize(
    matrix: Sparse,
    rows: Out<i64>,
    columns: Out<i64>,
    entries: Out<i64>,
) -> Result {
    rows.set(matrix.rows).and(columns.set(matrix.columns)).and(entries.set(matrix.entries))
}

pub fn cusparseSpMatGetFormat(matrix: Sparse, format: Out<u32>) -> Result {
    format.set(match matrix.format {
        Format::Rows if matrix.block != [1, 1] => CUSPARSE_FORMAT_BSR,
        Format::Rows => CUSPARSE_FORMAT_CSR,
        Format::Columns => CUSPARSE_FORMAT_CSC,
        Format::Coordinates => CUSPARSE_FORMAT_COO,
    })
}

pub fn cusparseSpMatGetIndexBase(matrix: Sparse, base: Out<u32>) -> Result {
    base.set(matrix.base as u32)
}

pub fn cusparseCooGet(
    matrix: Sparse,
    rows: Out<i64>,
    columns: Out<i64>,
    entries: Out<i64>,
    major: Place,
    minor: Place,
    values: Place,
    index: Out<u32>,
    base: Out<u32>,
    ty: Out<u32>,
) -> Result {
    cusparseSpMatGetSize(matrix, rows, columns, entries)?;
    major.set(matrix.major).and(minor.set(matrix.minor)).and(values.set(matrix.values))?;
    index
        .set(index_type(matrix.minor))
        .and(base.set(matrix.base as u32))
        .and(ty.set(matrix.values.ty as u32))
}

pub fn cusparseCsrGet(
    matrix: Sparse,
    rows: Out<i64>,
    columns: Out<i64>,
    entries: Out<i64>,
    major: Place,
    minor: Place,
    values: Place,
    offset: Out<u32>,
    index: Out<u32>,
    base: Out<u32>,
    ty: Out<u32>,
) -> Result {
    offset.set(index_type(matrix.major))?;
    cusparseCooGet(matrix, rows, columns, entries, major, minor, values, index, base, ty)
}

pub fn cusparseSpMatSetAttribute(
    matrix: cusparseSpMatDescr_t,
    attribute: u32,
    data: *mut c_void,
    bytes: usize,
) -> Result {
    require!(attribute <= CUSPARSE_SPMAT_DIAG_TYPE && bytes == 4);
    // SAFETY: the program promises so many bytes.
    let value = unsafe { libs_core::slice(data.cast::<u32>(), 1) }?[0];
    require!(value <= 1);
    change(&SPARSE, matrix, |it| match attribute {
        CUSPARSE_SPMAT_FILL_MODE => {
            it.triangle = [Triangle::Lower, Triangle::Upper][value as usize]
        }
        _ => it.is_unit = value == CUSPARSE_DIAG_TYPE_UNIT,
    })
}

pub fn cusparseSpMatGetAttribute(
    matrix: Sparse,
    attribute: u32,
    data: *mut c_void,
    bytes: usize,
) -> Result {
    require!(attribute <= CUSPARSE_SPMAT_DIAG_TYPE && bytes == 4);
    // SAFETY: the program promises so many bytes.
    let value = unsafe { Out::from_c(data.cast::<u32>()) }?;
    value.set(if attribute == CUSPARSE_SPMAT_FILL_MODE {
        matrix.triangle as u32
    } else {
        matrix.is_unit.into()
    })
}

// ---- Sparse vectors, which are kept as one row with no offsets ----

pub fn cusparseCreateSpVec(
    place: Place,
    size: i64,
    entries: i64,
    indices: Address,
    values: Address,
    index_type: Index,
    base: u32,
    ty: Type,
) -> Result {
    let indices = indices.typed(index_type.0);
    place.insert(
        &SPARSE,
        described(
            Format::Coordinates,
            [1, size, entries],
            [indices, indices, values.typed(ty)],
            base,
        )?,
    )
}

pub fn cusparseDestroySpVec(vector: cusparseConstSpVecDescr_t) -> Result {
    SPARSE.remove(vector.addr())
}

pub fn cusparseSpVecSetValues(vector: cusparseSpVecDescr_t, values: Address) -> Result {
    change(&SPARSE, vector, |it| it.values.address = values.address)
}

pub fn cusparseSpVecGet(
    vector: Sparse,
    size: Out<i64>,
    entries: Out<i64>,
    indices: Place,
    values: Place,
    index: Out<u32>,
    base: Out<u32>,
    ty: Out<u32>,
) -> Result {
    size.set(vector.columns).and(entries.set(vector.entries))?;
    indices.set(vector.minor).and(values.set(vector.values))?;
    index
        .set(index_type(vector.minor))
        .and(base.set(vector.base as u32))
        .and(ty.set(vector.values.ty as u32))
}

// ---- Dense matrices and vectors ----

pub fn cusparseCreateDnMat(
    place: Place,
    rows: i64,
    columns: i64,
    ld: i64,
    values: Address,
    ty: Type,
    order: u32,
) -> Result {
    require!(matches!(order, CUSPARSE_ORDER_ROW | CUSPARSE_ORDER_COL));
    let is_row_major = order == CUSPARSE_ORDER_ROW;
    require!(rows >= 0 && columns >= 0 && ld >= if is_row_major { columns } else { rows });
    let matrix = Matrix::strided(
        values.typed(ty),
        [rows, columns],
        if is_row_major { [ld, 1] } else { [1, ld] },
    );
    place.insert(&DENSE, Dense { matrix, count: 1, is_row_major })
}

pub fn cusparseCreateDnVec(place: Place, size: i64, values: Address, ty: Type) -> Result {
    cusparseCreateDnMat(place, size, 1, size, values, ty, CUSPARSE_ORDER_COL)
}

pub fn cusparseDestroyDnMat(matrix: cusparseConstDnMatDescr_t) -> Result {
    DENSE.remove(matrix.addr())
}

pub fn cusparseDestroyDnVec(vector: cusparseConstDnVecDescr_t) -> Result {
    DENSE.remove(vector.addr())
}

pub fn cusparseDnMatSetValues(matrix: cusparseDnMatDescr_t, values: Address) -> Result {
    change(&DENSE, matrix, |it| it.matrix.pointer.address = values.address)
}

pub fn cusparseDnVecSetValues(vector: cusparseDnVecDescr_t, values: Address) -> Result {
    cusparseDnMatSetValues(vector.cast(), values)
}

pub fn cusparseDnMatGetValues(dense: Dense, values: Place) -> Result {
    values.set(dense.matrix.pointer)
}

pub fn cusparseDnVecGet(dense: Dense, size: Out<i64>, values: Place, ty: Out<u32>) -> Result {
    size.set(dense.matrix.rows)
        .and(values.set(dense.matrix.pointer))
        .and(ty.set(dense.matrix.ty() as u32))
}

pub fn cusparseDnMatGet(
    dense: Dense,
    rows: Out<i64>,
    columns: Out<i64>,
    ld: Out<i64>,
    values: Place,
    ty: Out<u32>,
    order: Out<u32>,
) -> Result {
    let Dense { matrix, is_row_major, .. } = dense;
    ld.set(if is_row_major { matrix.row_stride } else { matrix.column_stride })?;
    order.set(if is_row_major { CUSPARSE_ORDER_ROW } else { CUSPARSE_ORDER_COL })?;
    columns.set(matrix.columns).and(cusparseDnVecGet(dense, rows, values, ty))
}

pub fn cusparseDnMatSetStridedBatch(
    matrix: cusparseDnMatDescr_t,
    count: i64,
    stride: i64,
) -> Result {
    require!(count > 0 && stride >= 0);
    change(&DENSE, matrix, |it| {
        (it.count, it.matrix.batch_stride) = (count, if count == 1 { 0 } else { stride })
    })
}

pub fn cusparseDnMatGetStridedBatch(dense: Dense, count: Out<i32>, stride: Out<i64>) -> Result {
    count.set(dense.count as i32).and(stride.set(dense.matrix.batch_stride))
}

pub use {
    cusparseCooGet as cusparseConstCooGet, cusparseCreateBsr as cusparseCreateConstBsr,
    cusparseCreateCoo as cusparseCreateConstCoo, cusparseCreateCsc as cusparseCreateConstCsc,
    cusparseCreateCsr as cusparseCreateConstCsr, cusparseCreateDnMat as cusparseCreateConstDnMat,
    cusparseCreateDnVec as cusparseCreateConstDnVec,
    cusparseCreateSpVec as cusparseCreateConstSpVec, cusparseCsrGet as cusparseConstCscGet,
    cusparseCsrGet as cusparseConstCsrGet, cusparseCsrGet as cusparseCscGet,
    cusparseCsrSetPointers as cusparseCooSetPointers,
    cusparseCsrSetPointers as cusparseCscSetPointers, cusparseDnMatGet as cusparseConstDnMatGet,
    cusparseDnMatGetValues as cusparseConstDnMatGetValues,
    cusparseDnMatGetValues as cusparseConstDnVecGetValues,
    cusparseDnMatGetValues as cusparseDnVecGetValues, cusparseDnVecGet as cusparseConstDnVecGet,
    cusparseSpMatGetIndexBase as cusparseSpVecGetIndexBase,
    cusparseSpMatGetValues as cusparseConstSpMatGetValues,
    cusparseSpMatGetValues as cusparseConstSpVecGetValues,
    cusparseSpMatGetValues as cusparseSpVecGetValues, cusparseSpVecGet as cusparseConstSpVecGet,
};

// ---- The older functions' descriptor ----

pub fn cusparseCreateMatDescr(style: Out<cusparseMatDescr_t>) -> Result {
    style.set(STYLES.insert(Style::default()))
}

pub fn cusparseDestroyMatDescr(style: cusparseMatDescr_t) -> Result {
    STYLES.remove(style.addr())
}

macro_rules! style_fields {
    ($($field:ident <= $largest:ident: $set:ident, $get:ident;)*) => {$(
        pub fn $set(style: cusparseMatDescr_t, value: u32) -> Result {
            require!(value <= $largest);
            change(&STYLES, style, |it| it.$field = value)
        }

        pub fn $get(style: Style) -> u32 {
            style.$field
        }
    )*};
}

style_fields! {
    kind <= CUSPARSE_MATRIX_TYPE_TRIANGULAR: cusparseSetMatType, cusparseGetMatType;
    fill <= CUSPARSE_FILL_MODE_UPPER: cusparseSetMatFillMode, cusparseGetMatFillMode;
    diagonal <= CUSPARSE_DIAG_TYPE_UNIT: cusparseSetMatDiagType, cusparseGetMatDiagType;
    base <= CUSPARSE_INDEX_BASE_ONE: cusparseSetMatIndexBase, cusparseGetMatIndexBase;
}
