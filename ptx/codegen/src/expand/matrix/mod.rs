//! Matrix operations as shuffles and ordinary arithmetic, where a target has nothing better.

mod fragment;
mod product;
mod systolic;
mod transfer;

use ptx_ir::matrix::{Element, Matrix, Mma, MmaForm};
use ptx_ir::{Builder, Value, Warp};

use crate::target::Target;

/// The products that have a routine on a CPU, and run on Intel's matrix units.
fn is_common(mma: Mma) -> bool {
    use Element::{Bf16, F16, S8, Tf32, U8};
    mma.form == MmaForm::Dense
        && [mma.a, mma.b].iter().all(|it| matches!(it, F16 | Bf16 | Tf32 | S8 | U8))
}

/// Returns the operation's results.
pub(super) fn expand(b: &Builder, op: Matrix, args: &[Value], target: &Target) -> Vec<Value> {
    let (for_vectors, for_units) = (target.takes_vectors(), target.features.matrix_units);
    if matches!(op, Matrix::Mma(_) | Matrix::Transpose) {
        b.warp(Warp::Align { orders_memory: false }, &[]);
    }
    match op {
        Matrix::Mma(mma) if for_units && is_common(mma) => systolic::multiply(b, mma, args),
        Matrix::Load(tile) if for_units && systolic::loads_whole_lines(tile) => {
            systolic::load_lines(b, tile, args[0], args[1])
        }
        Matrix::LoadRows { count: 4, transposed } if for_units => {
            systolic::load_four_squares(b, args[0], transposed)
        }
        Matrix::Mma(mma) if for_vectors && is_common(mma) => {
            product::multiply_in_singles(b, mma, args)
        }
        Matrix::Mma(mma) => product::multiply(b, mma, args, target.tuning.few_registers),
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
