//! Facts about a function, computed without changing it.

mod attendance;
mod components;
mod divergence;
mod dominators;
mod graph;
mod loops;
mod polling;
mod provenance;
mod strides;
mod uniformity;

pub(crate) use attendance::{Threads, attendance};
pub(crate) use components::components;
pub(crate) use divergence::{Divergence, Tracer};
pub(crate) use dominators::Dominators;
pub(crate) use graph::Graph;
pub(crate) use loops::{Loops, latches};
pub(crate) use polling::{PollingLoop, polling_loops};
pub(crate) use provenance::reach;
pub(crate) use strides::Strides;
pub(crate) use uniformity::{Level, Uniformity};

use crate::ir::{Block, Function};

/// For each value, the block that defines it. Constants get the entry.
pub(crate) fn homes(function: &Function) -> Vec<Block> {
    let mut homes = vec![Block::ENTRY; function.instructions.len()];
    for block in function.block_ids() {
        for value in function[block].phis.iter().chain(&function[block].body) {
            homes[value.index()] = block;
        }
    }
    homes
}
