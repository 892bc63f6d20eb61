//! The places that pools, advice and access rights name.

use ext::cuda::*;

use crate::opencl::Placement;
use crate::{Result, invalid_value, require};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    #[default]
    Nowhere,
    Device(CUdevice),
    Host,
    /// The host's memory counts as one NUMA node.
    HostNode,
}

impl Location {
    /// `absent` is the error for a device that does not exist, in which the functions differ.
    pub fn from_c(location: &CUmemLocation, absent: CUresult) -> Result<Self> {
        // SAFETY: the id covers the whole union, and any bits are an integer.
        let id = unsafe { location.__bindgen_anon_1.id };
        match location.type_ {
            CU_MEM_LOCATION_TYPE_NONE => Ok(Self::Nowhere),
            CU_MEM_LOCATION_TYPE_DEVICE => {
                crate::device::get(id).map(|_| Self::Device(id)).or(Err(absent))
            }
            CU_MEM_LOCATION_TYPE_HOST => Ok(Self::Host),
            CU_MEM_LOCATION_TYPE_HOST_NUMA => require!(id == 0).map(|()| Self::HostNode),
            _ => Err(invalid_value()),
        }
    }

    /// Like [`Self::from_c`], for functions that need a real place.
    pub fn somewhere(location: &CUmemLocation, absent: CUresult) -> Result<Self> {
        let location = Self::from_c(location, absent)?;
        require!(location != Self::Nowhere).map(|()| location)
    }

    pub fn to_c(self) -> CUmemLocation {
        let id = if self.is_host() { 0 } else { self.id() };
        CUmemLocation {
            type_: self.kind(),
            __bindgen_anon_1: CUmemLocation_st__bindgen_ty_1 { id },
        }
    }

    /// Where memory that stays at this location goes.
    pub fn placement(self) -> Placement {
        if self.is_host() { Placement::Host } else { Placement::Device }
    }

    pub fn kind(self) -> CUmemLocationType {
        match self {
            Self::Nowhere => CU_MEM_LOCATION_TYPE_NONE,
            Self::Device(_) => CU_MEM_LOCATION_TYPE_DEVICE,
            Self::Host => CU_MEM_LOCATION_TYPE_HOST,
            Self::HostNode => CU_MEM_LOCATION_TYPE_HOST_NUMA,
        }
    }

    /// A device's ordinal, `CU_DEVICE_CPU` or `CU_DEVICE_INVALID`.
    pub fn ordinal(self) -> CUdevice {
        match self {
            Self::Device(ordinal) => ordinal,
            Self::Host | Self::HostNode => -1,
            Self::Nowhere => -2,
        }
    }

    pub fn id(self) -> c_int {
        if self == Self::HostNode { 0 } else { self.ordinal() }
    }

    fn is_host(self) -> bool {
        matches!(self, Self::Host | Self::HostNode)
    }

    /// Who uses memory from this place.
    pub fn processor(self) -> Self {
        if self.is_host() { Self::Host } else { self }
    }
}

/// What a program asks of `cuMemSetAccess` or `cuMemPoolSetAccess`.
pub fn grants(
    list: &[CUmemAccessDesc],
    absent: CUresult,
) -> Result<Vec<(Location, CUmemAccess_flags)>> {
    require!(!list.is_empty())?;
    let known = [
        CU_MEM_ACCESS_FLAGS_PROT_NONE,
        CU_MEM_ACCESS_FLAGS_PROT_READ,
        CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    ];
    let grant = |it: &CUmemAccessDesc| {
        require!(known.contains(&it.flags))?;
        Ok((Location::somewhere(&it.location, absent)?.processor(), it.flags))
    };
    list.iter().map(grant).collect()
}
