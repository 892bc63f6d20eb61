//! `dpas`: D = C + A x B, as in IGC's `documentation/visa/instructions/DPAS.md`.
//!
//! A, C and D are row-major. Each dword of B holds consecutive depths of one column. The sum is
//! rounded once, which the hardware's is not.

use super::float::{decode, encode};
use super::registers::{Registers, Vector};
use super::rounding::Rounding;
use crate::bits::ones;
use crate::isa::{Instruction, Location, Operand};
use crate::stop::{Result, fault};

const SYSTOLIC_DEPTH: usize = 8;

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) fn execute(rows: usize, it: &Instruction, registers: &mut Registers) -> Result<()> {
    let [c, b, a] = &it.sources;
    if a.ty.bytes() != b.ty.bytes() {
        fault!("unsupported mixed precision");
    }
    let columns = it.lanes as usize;
    let per_dword = 4 / b.ty.bytes();
    let depth = SYSTOLIC_DEPTH * per_dword;
    let c = elements(c, rows * columns, registers);
    let b = elements(b, depth * columns, registers);
    let a = elements(a, rows * depth, registers);

    for row in 0..rows {
        let mut sums: Vector<f64> = [0.0; 32];
        for (column, sum) in sums.iter_mut().enumerate().take(columns) {
            let b_at = |k| b[(k / per_dword * columns + column) * per_dword + k % per_dword];
            let add_product = |sum, k| sum + a[row * depth + k] * b_at(k);
            *sum = (0..depth).fold(c[row * columns + column], add_product);
        }
        let ty = it.destination.ty;
        let bits = match ty.is_float() {
            true => encode(&sums, ty, Rounding::NearestEven),
            false => sums.map(|sum| sum as i64 as u64),
        };
        registers.write(&from_element(&it.destination, row * columns), ones(it.lanes), &bits);
    }
    Ok(())
}

#[inline(always)]
fn elements(matrix: &Operand, count: usize, registers: &Registers) -> Vec<f64> {
    let read = |first| decode(&registers.read(&from_element(matrix, first), 32), matrix.ty);
    (0..count).step_by(32).flat_map(read).collect()
}

fn from_element(matrix: &Operand, index: usize) -> Operand {
    let moved = matrix.offset().map(|offset| Location::Direct(offset + index * matrix.ty.bytes()));
    Operand::new(moved.unwrap_or(Location::Null), matrix.ty)
}
