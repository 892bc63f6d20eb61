//! The operations of code in which a warp is explicit vectors. Arithmetic, comparisons, conversions
//! and selections take vectors too, and a vector of `Bool`s can be cast to an integer and back.

use super::Access;

/// The smallest unit in which a host maps memory.
pub const PAGE_BYTES: u64 = 4096;

/// A mask is a vector of `Bool`s. A lane that is off accesses no memory, and its result is
/// unspecified. So is what a global load finds past the end of an allocation, in its last page.
/// A store is aligned to one element, and a load not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// `[scalar]`: it in every lane.
    Splat,
    /// `[vector, constant I32 indices]`: the lanes with those indices.
    Permute,
    /// `[low, high]`, of one type.
    Concat,
    /// `[vector, I32 index]`
    Extract,
    /// `[address, mask]`: consecutive elements.
    Load(Access),
    /// `[address, vector, mask]`
    Store(Access),
    /// `[address, signed indices, mask]`: the elements at `address + index * scale`.
    Gather { access: Access, scale: u8 },
}

impl VectorOp {
    pub(super) fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Gather { access, .. } => Some(access),
            _ => None,
        }
    }

    pub(super) fn with_access(self, access: Access) -> Self {
        match self {
            Self::Load(_) => Self::Load(access),
            Self::Store(_) => Self::Store(access),
            Self::Gather { scale, .. } => Self::Gather { access, scale },
            other => other,
        }
    }
}
