//! Passes that put what OpenCL has in the place of CUDA's calls, memory and launches.

pub(crate) mod accesses;
pub(crate) mod addresses;
pub(crate) mod arguments;
pub(crate) mod bounds_checks;
pub(crate) mod calls;
pub(crate) mod canonical;
pub(crate) mod frames;
pub(crate) mod operations;
pub(crate) mod shared;
pub(crate) mod thread_ids;
pub(crate) mod traps;
