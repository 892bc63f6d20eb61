//! A warp as a sub-group.

pub(crate) mod sub_groups;
