//! A warp as a sub-group.

pub(crate) mod in_place;
pub(crate) mod layouts;
mod meeting;
pub(crate) mod reductions;
pub(crate) mod registers;
pub(crate) mod warp_loop;

use ptx_ir::{Barrier, Op};

use crate::compilation::Compilation;
use crate::target::{Progress, Warps};

fn has_yields(compilation: &Compilation) -> bool {
    compilation.function.contains(|op| op == Op::Yield)
}

fn has_barriers(compilation: &Compilation) -> bool {
    compilation.function.contains(|op| matches!(op, Op::Barrier(_)))
}

fn has_votes(compilation: &Compilation) -> bool {
    compilation.function.contains(|op| matches!(op, Op::Barrier(Barrier::Any | Barrier::Count)))
}

/// Whether warps cannot wait where they are, and must all come to one barrier instruction.
pub(crate) fn needs_warp_loop(compilation: &Compilation) -> bool {
    let waits_apart =
        has_yields(compilation) || compilation.has_loose_barriers && has_barriers(compilation);
    compilation.folded_items().is_some()
        || compilation.target.features.warps == Warps::Linear
            && compilation.progress() == Progress::None
            && waits_apart
}
