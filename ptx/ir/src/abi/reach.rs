//! Which of a program's allocations a kernel can access.

use serde::{Deserialize, Serialize};

/// The provenance of a kernel's global addresses. As in C, an address that is made by adding to a
/// pointer is taken to stay in that pointer's allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reach {
    /// Some address comes from neither a parameter nor a implicit argument, as one loaded from memory.
    pub is_unbounded: bool,
    /// The offsets of the 8-byte parameters that are added into addresses.
    pub parameters: Vec<u32>,
    /// Those of them that are added into the addresses of atomic operations.
    pub atomic_parameters: Vec<u32>,
}
