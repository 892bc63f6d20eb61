//! Copies of vectors and matrices between the host and the device.

use libs_core::{Address, Binding, Error, Kind, Result, Stream, require};

use crate::types::CUBLAS_STATUS_MAPPING_ERROR;

/// With no stream it uses the default one, and waits.
fn copy(
    [rows, columns, size]: [i64; 3],
    from: (Address, i64),
    to: (Address, i64),
    stream: Option<Stream>,
) -> Result {
    require!(rows >= 0 && columns >= 0 && size > 0 && from.1 > 0 && to.1 > 0);
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let queue = Binding { stream: stream.unwrap_or_default(), ..Binding::default() }.queue()?;
    let [to, from] = [to, from].map(|(start, pitch)| (start.address, pitch.saturating_mul(size)));
    let bytes = rows.saturating_mul(size);
    // SAFETY: the program promises that the side on the host is valid.
    let copied = unsafe {
        match columns == 1 || [to.1, from.1] == [bytes; 2] {
            true => queue.copy_any(to.0, from.0, bytes.saturating_mul(columns)),
            false => queue.copy_rows(to, from, bytes, columns),
        }
    };
    let done = copied.and_then(|()| if stream.is_none() { queue.wait() } else { Ok(()) });
    done.map_err(|error| Error { kind: Kind::Status(CUBLAS_STATUS_MAPPING_ERROR), ..error })
}

pub fn cublasSetVector(n: i64, size: i64, x: Address, incx: i64, y: Address, incy: i64) -> Result {
    copy([1, n, size], (x, incx), (y, incy), None)
}

pub fn cublasSetVectorAsync(
    n: i64,
    size: i64,
    x: Address,
    incx: i64,
    y: Address,
    incy: i64,
    stream: Stream,
) -> Result {
    copy([1, n, size], (x, incx), (y, incy), Some(stream))
}

pub fn cublasSetMatrix(
    rows: i64,
    columns: i64,
    size: i64,
    a: Address,
    lda: i64,
    b: Address,
    ldb: i64,
) -> Result {
    copy([rows, columns, size], (a, lda), (b, ldb), None)
}

pub fn cublasSetMatrixAsync(
    rows: i64,
    columns: i64,
    size: i64,
    a: Address,
    lda: i64,
    b: Address,
    ldb: i64,
    stream: Stream,
) -> Result {
    copy([rows, columns, size], (a, lda), (b, ldb), Some(stream))
}

pub use self::{
    cublasSetMatrix as cublasGetMatrix, cublasSetMatrixAsync as cublasGetMatrixAsync,
    cublasSetVector as cublasGetVector, cublasSetVectorAsync as cublasGetVectorAsync,
};
