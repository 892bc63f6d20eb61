//! Matrix operations as shuffles and ordinary arithmetic.

mod fragment;
mod product;
mod transfer;

use ptx_ir::matrix::Matrix;
use ptx_ir::{Builder, Value, Warp};

use super::matrix_routines::has_routine;

/// Returns the operation's results. `for_vectors` says that a warp will be a CPU's explicit vectors.
pub(super) fn expand(b: &Builder, op: Matrix, args: &[Value], for_vectors: bool) -> Vec<Value> {
    if matches!(op, Matrix::Mma(_) | Matrix::Transpose) {
        b.warp(Warp::Align { orders_memory: false }, &[]);
    }
    match op {
        Matrix::Mma(mma) if for_vectors && has_routine(mma) => {
            product::multiply_in_singles(b, mma, args)
        }
        Matrix::Mma(mma) => product::multiply(b, mma, args),
        Matrix::Load(tile) if for_vectors && transfer::is_across_lines(tile) => {
            transfer::load_and_transpose(b, tile, args[0], args[1])
        }
        Matrix::Load(tile) => transfer::load(b, tile, args[0], args[1]),
        Matrix::Store(tile) => {
            transfer::store(b, tile, args[0], args[1], &args[2..]);
            Vec::new()
        }
        // Whole rows and a permutation are cheaper there than a gather of halves.
        Matrix::LoadRows { count, transposed: true } if for_vectors => {
            let squares = transfer::load_rows(b, args[0], count.into(), false);
            squares.into_iter().map(|square| transfer::transpose(b, square)).collect()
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
