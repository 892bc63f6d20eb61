//! Reductions of a vector to one number. The order of the sums depends only on the length and the device.

use libs_core::{Kernel, Pointer, Queue, Result, Source, Type, div_ceil};

use crate::{MATRIX_HEADER, Matrix};

static REDUCE: Source =
    Source { name: "reduce", parts: &[MATRIX_HEADER, include_str!("reduce.cl")] };

/// Short runs keep a sum in single precision accurate.
const ELEMENTS_PER_GROUP: i64 = 4096;
const MAX_GROUPS: i64 = 1 << 16;
/// Room for the kernel's `State`.
const STATE_WORDS: i64 = 8;

#[derive(Clone, Copy)]
pub enum Reduction {
    Dot(Matrix),
    /// The Euclidean norm, which neither overflows nor underflows on the way.
    Norm,
    /// Of the absolute values of all parts.
    Sum,
    /// The position, from 1, of the first element with the largest such sum. It is 0 in an empty vector.
    Largest,
    Smallest,
}

impl Reduction {
    pub fn apply(self, queue: &Queue, compute: Type, x: Matrix, result: Pointer) -> Result {
        let (name, y) = match self {
            Self::Dot(y) => ("DOT", y),
            Self::Norm => ("NORM", x),
            Self::Sum => ("SUM", x),
            Self::Largest => ("LARGEST", x),
            Self::Smallest => ("SMALLEST", x),
        };
        x.check(queue, "x", 1)?;
        y.check(queue, "y", 1)?;
        queue.check_array("the result", result, 1)?;
        let kernel = Kernel::new(queue, &REDUCE, compute)
            .define(name, 1)
            .stored("X", x.ty())
            .stored("RESULT", result.ty);
        let length = x.rows.max(0);
        let groups = div_ceil(length, ELEMENTS_PER_GROUP).clamp(1, MAX_GROUPS);
        if groups == 1 {
            return kernel.launch(1, &[&length, &x, &y, &0_u64, &false, &result]);
        }
        let states = queue.scratch(Type::I64, groups * STATE_WORDS)?;
        kernel.launch(groups, &[&length, &x, &y, &states.pointer, &false, &result])?;
        kernel.launch(1, &[&groups, &x, &y, &states.pointer, &true, &result])
    }
}
