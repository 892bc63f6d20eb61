//! The address spaces.

use super::races::{Races, Touch};
use super::{Launch, Stop};
use crate::abi::Implicit;
use crate::{Access, Space, Type, window};

/// Allocations lie this far apart, so that no stray access reaches another.
const ALLOCATION_SHIFT: u32 = 36;

#[derive(Clone, Default)]
pub struct GlobalMemory {
    allocations: Vec<Vec<u8>>,
}

impl GlobalMemory {
    /// Returns the address.
    pub fn allocate(&mut self, contents: Vec<u8>) -> u64 {
        self.allocations.push(contents);
        (self.allocations.len() as u64) << ALLOCATION_SHIFT
    }

    /// The bytes from an address to the end of its allocation.
    pub fn at(&mut self, address: u64) -> Option<&mut [u8]> {
        let index = (address >> ALLOCATION_SHIFT).checked_sub(1)?;
        let offset = address & ((1 << ALLOCATION_SHIFT) - 1);
        self.allocations.get_mut(index as usize)?.get_mut(offset as usize..)
    }
}

/// The memory that one warp sees, apart from its threads' local memory.
pub(super) struct Memory<'m> {
    pub(super) launch: &'m Launch<'m>,
    pub(super) global: &'m mut GlobalMemory,
    pub(super) shared: &'m mut [u8],
    pub(super) races: &'m mut Option<Races>,
    /// The numbers of the block and the warp in the grid.
    pub(super) block: usize,
    pub(super) warp: usize,
}

impl Memory<'_> {
    pub(super) fn generic_address(&self, space: Space, offset: u64) -> u64 {
        let start = window(space).unwrap_or_else(|| (self.launch.implicit)(Implicit::Parameters));
        start.wrapping_add_signed(Type::I32.signed(offset))
    }

    /// Reads one scalar, which is aligned to its size.
    pub(super) fn load(
        &mut self,
        local: &mut [u8],
        access: Access,
        address: u64,
        size: u32,
    ) -> Result<u64, Stop> {
        let mut bytes = [0; 8];
        let source = match access.space {
            Space::Parameter => self.launch.parameters.get(address as usize..).unwrap_or_default(),
            _ => self.locate(local, access, address, size, false)?,
        };
        let source = source.get(..size as usize).ok_or_else(|| outside(access.space, address))?;
        bytes[..source.len()].copy_from_slice(source);
        Ok(u64::from_le_bytes(bytes))
    }

    pub(super) fn store(
        &mut self,
        local: &mut [u8],
        access: Access,
        address: u64,
        size: u32,
        bits: u64,
    ) -> Result<(), Stop> {
        let target = self.locate(local, access, address, size, true)?;
        target.copy_from_slice(&bits.to_le_bytes()[..size as usize]);
        Ok(())
    }

    fn locate<'r>(
        &'r mut self,
        local: &'r mut [u8],
        access: Access,
        address: u64,
        size: u32,
        is_write: bool,
    ) -> Result<&'r mut [u8], Stop> {
        let (space, address) = resolve(access.space, address);
        check_alignment(address, size)?;
        let rest = match space {
            Space::Shared => self.shared.get_mut(address as usize..),
            Space::Local => local.get_mut(address as usize..),
            _ => self.global.at(address),
        };
        let bytes = rest.and_then(|rest| rest.get_mut(..size as usize));
        let bytes = bytes.ok_or_else(|| outside(space, address))?;
        if let Some(races) = self.races
            && space != Space::Local
        {
            let block = (space == Space::Shared).then_some(self.block);
            races.record(
                self.warp,
                Touch { block, address, size, is_write, is_atomic: access.is_volatile() },
            )?;
        }
        Ok(bytes)
    }
}

/// The space that an address is really in, and the address there.
pub(super) fn resolve(space: Space, address: u64) -> (Space, u64) {
    if space != Space::Generic {
        return (space, address);
    }
    let holds = |&space: &Space| window(space) == Some(address >> 32 << 32);
    match [Space::Shared, Space::Local].into_iter().find(holds) {
        Some(space) => (space, address & Type::I32.mask()),
        None => (Space::Global, address),
    }
}

pub(super) fn check_alignment(address: u64, size: u32) -> Result<(), Stop> {
    if !address.is_multiple_of(u64::from(size)) {
        return Err(Stop::Undefined(format!("{address:#x} is not aligned to {size} bytes")));
    }
    Ok(())
}

fn outside(space: Space, address: u64) -> Stop {
    Stop::Undefined(format!("{address:#x} is out of bounds in the space {space:?}"))
}
