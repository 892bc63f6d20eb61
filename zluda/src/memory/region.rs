//! Boxes of memory: the operands of copies and fills.

use std::sync::Arc;

use super::{Allocation, Kind};
use crate::device::DeviceContext;
use crate::{Result, invalid_value, require};

/// Bytes in a row, rows in a slice, and slices.
pub type Extent = [usize; 3];

/// What the program says an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// It must lie in an allocation.
    Device,
    /// It may also be pageable host memory.
    Any,
}

#[derive(Clone)]
pub struct Region {
    pub address: u64,
    /// The bytes from row to row, and from slice to slice.
    pub pitches: [usize; 2],
    pub extent: Extent,
    /// Absent for pageable memory.
    pub allocation: Option<Arc<Allocation>>,
}

impl Region {
    /// Checks that a box lies within its allocation. An empty one may lie anywhere.
    ///
    /// # Safety
    /// If the side is [`Side::Any`] and the address is in no allocation, the box is memory of the
    /// process for as long as operations on it run.
    pub unsafe fn new(
        side: Side,
        address: u64,
        pitches: [usize; 2],
        extent: Extent,
    ) -> Result<Self> {
        let address = super::aliases::to_host(address);
        let region = Self { address, pitches, extent, allocation: super::find(address) };
        if !region.is_empty() {
            let [width, rows, slices] = extent;
            require!(rows == 1 || pitches[0] >= width)?;
            require!(slices == 1 || region.slice_bytes().is_some_and(|bytes| pitches[1] >= bytes))?;
            let end = region.end().ok_or_else(|| invalid_value())?;
            require!(match &region.allocation {
                Some(allocation) => allocation.extends_to(end),
                None => side == Side::Any && address != 0,
            })?;
        }
        Ok(region)
    }

    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn linear(side: Side, address: u64, size: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::new(side, address, [size; 2], [size, 1, 1]) }
    }

    pub fn on_device(address: u64, pitches: [usize; 2], extent: Extent) -> Result<Self> {
        // SAFETY: this side is never pageable.
        unsafe { Self::new(Side::Device, address, pitches, extent) }
    }

    /// A box without gaps, at an address that the driver vouches for.
    pub fn own(address: u64, extent: Extent) -> Self {
        Self { address, pitches: [extent[0], extent[0] * extent[1]], extent, allocation: None }
    }

    pub fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    pub fn bytes(&self) -> usize {
        self.extent.iter().product()
    }

    pub fn kind(&self) -> Option<Kind> {
        self.allocation.as_ref().map(|allocation| allocation.kind)
    }

    /// The device that holds the region, if the host cannot touch it.
    pub fn device(&self) -> Option<&'static DeviceContext> {
        self.allocation.as_ref().filter(|it| it.kind == Kind::Device).map(|it| it.backend)
    }

    /// Whether the kernels of a backend can use the region.
    pub fn is_visible_to(&self, backend: &DeviceContext) -> bool {
        let is_own = self
            .allocation
            .as_ref()
            .is_some_and(|it| it.backend == backend && it.is_known_to_opencl());
        is_own || backend.device.profile.reaches_host_memory
    }

    fn slice_bytes(&self) -> Option<usize> {
        self.pitches[0].checked_mul(self.extent[1] - 1)?.checked_add(self.extent[0])
    }

    fn end(&self) -> Option<u64> {
        let span =
            self.pitches[1].checked_mul(self.extent[2] - 1)?.checked_add(self.slice_bytes()?)?;
        self.address.checked_add(span as u64)
    }

    /// Whether any run of this region overlaps the matching run of another, which OpenCL refuses.
    pub fn overlaps(&self, other: &Self) -> bool {
        Some(self.address) < other.end()
            && Some(other.address) < self.end()
            && runs([self, other]).any(|([a, b], size)| a.abs_diff(b) < size as u64)
    }
}

/// The extent and pitches of regions of one extent, with the longest rows that are contiguous in
/// all of them. The pitch along an axis of one item is 0.
pub fn merge<const N: usize>(regions: [&Region; N]) -> (Extent, [[usize; 2]; N]) {
    let [mut size, mut rows, mut slices] = regions[0].extent;
    let packed = |axis: usize, size| regions.iter().all(|region| region.pitches[axis] == size);
    if packed(0, size) {
        (size, rows) = (size * rows, 1);
    }
    if rows == 1 && packed(1, size) {
        (size, slices) = (size * slices, 1);
    }
    let pitch =
        |it: &Region, axis: usize, count: usize| if count > 1 { it.pitches[axis] } else { 0 };
    ([size, rows, slices], regions.map(|it| [pitch(it, 0, rows), pitch(it, 1, slices)]))
}

/// The fewest runs that are contiguous in all the regions. Each item holds a run's address in
/// every region, and its size.
pub fn runs<const N: usize>(
    regions: [&Region; N],
) -> impl ExactSizeIterator<Item = ([u64; N], usize)> + '_ {
    let ([size, rows, slices], _) = merge(regions);
    let count = if size == 0 { 0 } else { rows * slices };
    (0..count).map(move |index| {
        let offset = |it: &Region| index % rows * it.pitches[0] + index / rows * it.pitches[1];
        (regions.map(|region| region.address + offset(region) as u64), size)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_merge_only_where_every_region_is_contiguous() {
        let region =
            |address, pitches| Region { address, pitches, extent: [4, 2, 2], allocation: None };
        let (packed, padded, pitched) =
            (region(0, [4, 8]), region(100, [4, 12]), region(200, [5, 10]));
        assert_eq!(runs([&packed]).collect::<Vec<_>>(), [([0], 16)]);
        assert_eq!(runs([&packed, &padded]).collect::<Vec<_>>(), [([0, 100], 8), ([8, 112], 8)]);
        let starts: Vec<u64> = runs([&pitched]).map(|([address], _)| address).collect();
        assert_eq!(starts, [200, 205, 210, 215]);
    }
}
