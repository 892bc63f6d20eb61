//! Passes for a CPU, whose compiler runs the work-items of a row as the lanes of a vector.

mod columns;
mod disguises;
mod inductions;
mod lanes;
mod odds;
mod rows;

pub(super) use columns::separate_columns;
pub(super) use disguises::{hide_extensions, reveal_divergence};
pub(super) use inductions::share_counters;
pub(super) use lanes::choose_lanes;
pub(super) use odds::mark_usual_outcomes;
pub(super) use rows::fold_block;
