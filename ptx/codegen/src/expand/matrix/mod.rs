//! Matrix operations as shuffles and ordinary arithmetic.

mod fragment;
mod product;
mod transfer;

use ptx_ir::matrix::Matrix;
use ptx_ir::{Builder, Value, Warp};

/// Returns the operation's results.
pub(super) fn expand(b: &Builder, op: Matrix, args: &[Value]) -> Vec<Value> {
    if matches!(op, Matrix::Mma(_) | Matrix::Transpose) {
        b.warp(Warp::Align { orders_memory: false }, &[]);
    }
    match op {
        Matrix::Mma(mma) => product::multiply(b, mma, args),
        Matrix::Load(tile) => transfer::load(b, tile, args[0], args[1]),
        Matrix::Store(tile) => {
            transfer::store(b, tile, args[0], args[1], &args[2..]);
            Vec::new()
        }
        Matrix::LoadRows { count, transposed } => {
            transfer::load_rows(b, args[0], count.into(), transposed)
        }
        Matrix::StoreRows { transposed } => {
            transfer::store_rows(b, args[0], &args[1..], transposed);
            Vec::new()
        }
        Matrix::Transpose => vec![transfer::transpose(b, args[0])],
    }
}
