//! Facts about a function, computed without changing it.

mod affine;
mod cfg;
mod components;
mod divergence;
mod dominators;
mod liveness;
mod loops;
mod pressure;
mod provenance;
mod spin_loops;
mod uniformity;

pub use affine::{Agreement, Facts};
pub use cfg::Cfg;
pub use components::components;
pub use divergence::{Divergence, DivergencePropagator};
pub use dominators::Dominators;
pub use liveness::live_into;
pub use loops::{Loops, is_reducible, latches};
pub use pressure::register_pressure;
pub use provenance::reach;
pub use spin_loops::{SpinLoop, spin_loops};
pub use uniformity::{Assumptions, Uniformity};

use crate::{Block, Function};

/// For each value, the block that defines it. Constants get the entry.
pub fn defining_blocks(function: &Function) -> Vec<Block> {
    let mut defining_blocks = vec![Block::ENTRY; function.instructions.len()];
    for block in function.block_ids() {
        for value in function[block].phis.iter().chain(&function[block].body) {
            defining_blocks[value.index()] = block;
        }
    }
    defining_blocks
}
