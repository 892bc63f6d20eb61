//! Passes that avoid faults of vendors' compilers. `target::Workaround` says who needs each.

pub(crate) mod combined_atomics;
pub(crate) mod constant_arguments;
pub(crate) mod dot_operands;
pub(crate) mod emulated_doubles;
pub(crate) mod latch_joins;
pub(crate) mod merged_dots;
pub(crate) mod shuffles_in_place;
pub(crate) mod speculated_division;
pub(crate) mod stack_calls;
pub(crate) mod sunk_shuffles;
pub(crate) mod trailing_zeros;
pub(crate) mod uniform_phis;

use ptx_ir::abi::Implicit;
use ptx_ir::{Builder, Value};

/// The same integer, combined with a zero that the vendor's compiler cannot know.
fn hide(b: &Builder, value: Value) -> Value {
    b.xor(value, b.resize_unsigned(b.implicit(Implicit::Zero), b.ty(value)))
}
