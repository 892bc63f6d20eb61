//! Passes for a CPU, whose compiler runs the work-items of a row as the lanes of a vector.

pub(crate) mod branch_hints;
pub(crate) mod inductions;
pub(crate) mod reshape;
pub(crate) mod shuffle_chains;
pub(crate) mod split_ids;
pub(crate) mod vector_width;
pub(crate) mod warp_emulation;

pub(crate) use branch_hints::mark_usual_outcomes;
pub(crate) use inductions::share_counters;
pub(crate) use reshape::fold_block;
pub(crate) use split_ids::separate_columns;
pub(crate) use vector_width::choose_lanes;
