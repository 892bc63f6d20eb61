//! The memory that a message's addresses refer to.

use crate::bits::field;
use crate::eu::{Machine, UNINITIALISED};
use crate::memory::{ADDRESS_BITS, HostRange, Memory, Placement};
use crate::stop::{Result, fault};

const MAX_SCRATCH_BYTES: u64 = 16 << 20;

/// The addresses that `STATE_BASE_ADDRESS` and its kin have set.
#[derive(Clone, Copy, Default)]
pub struct Bases {
    pub general: u64,
    pub surfaces: u64,
    pub dynamic: u64,
    pub indirect: u64,
    pub instructions: u64,
    pub bindless: u64,
    pub binding_tables: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Space {
    Flat,
    Surface { base: u64, bytes: u64 },
    SharedLocal,
    Scratch,
}

/// One element of memory.
pub(super) enum Cell<'a> {
    Global(HostRange),
    OnChip(&'a mut [u8]),
    /// Past the end of a surface or of local memory, loads give 0 and stores are dropped.
    Outside,
}

/// All the memory that a thread can reach.
pub(super) struct Memories<'a> {
    pub global: &'a mut Memory,
    pub shared_local: &'a mut [u8],
    pub scratch: &'a mut Vec<u8>,
}

impl Space {
    pub fn from_binding_table(index: u32, machine: &mut Machine) -> Result<Self> {
        const FIRST_STATELESS_INDEX: u32 = 253;
        let bases = machine.bases;
        if index >= FIRST_STATELESS_INDEX {
            return Ok(Self::Surface { base: bases.general, bytes: u64::MAX });
        }
        let tables = if bases.binding_tables != 0 { bases.binding_tables } else { bases.surfaces };
        let entry = tables + u64::from(machine.binding_table + 4 * index);
        let state = bases.surfaces + u64::from(machine.memory.read_u32(entry)?);
        Self::from_surface_state(state, machine.memory)
    }

    /// Reads the `RENDER_SURFACE_STATE` of a buffer, whose size is spread over three dimensions.
    pub fn from_surface_state(address: u64, memory: &mut Memory) -> Result<Self> {
        let mut state = [0; 10];
        memory.read_words(address, &mut state)?;
        let (width, height) = (field(state[2], 0..=6), field(state[2], 16..=29));
        let last_byte = field(state[3], 21..=31) << 21 | height << 7 | width;
        Ok(Self::Surface { base: crate::bits::qword(&state, 8), bytes: u64::from(last_byte) + 1 })
    }
}

impl Memories<'_> {
    #[inline(always)]
    pub fn cell(&mut self, space: Space, address: u64, size: usize) -> Result<Cell<'_>> {
        Ok(match space {
            Space::Flat => {
                // The hardware promises nothing for other bits above an address.
                if !matches!(address as i64 >> ADDRESS_BITS, 0 | -1) {
                    fault!("the address {address:#x} is not canonical");
                }
                Cell::Global(self.global.at(address, size as u64)?)
            }
            Space::Surface { base, bytes } if address + size as u64 <= bytes => {
                Cell::Global(self.global.at(base.wrapping_add(address), size as u64)?)
            }
            Space::SharedLocal => {
                // Intel's compiler sets bit 28, to tell address 0 from a null pointer.
                let start = field(address as u32, 0..=27) as usize;
                self.shared_local.get_mut(start..start + size).map_or(Cell::Outside, Cell::OnChip)
            }
            Space::Scratch if address < MAX_SCRATCH_BYTES => {
                let (start, end) = (address as usize, address as usize + size);
                if self.scratch.len() < end {
                    self.scratch.resize(end, UNINITIALISED);
                }
                Cell::OnChip(&mut self.scratch[start..end])
            }
            Space::Surface { .. } | Space::Scratch => Cell::Outside,
        })
    }

    pub fn is_host_memory(&mut self, space: Space, address: u64) -> Result<bool> {
        let address = match space {
            Space::Flat => address,
            Space::Surface { base, bytes } if address < bytes => base.wrapping_add(address),
            _ => return Ok(false),
        };
        Ok(self.global.placement(address)? == Placement::System)
    }
}

impl Cell<'_> {
    #[inline(always)]
    pub fn load(&self) -> u64 {
        match self {
            Self::Global(range) => range.load(),
            Self::OnChip(bytes) => match **bytes {
                [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
                _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
            },
            Self::Outside => 0,
        }
    }

    #[inline(always)]
    pub fn store(&mut self, value: u64) {
        match self {
            Self::Global(range) => range.store(value),
            Self::OnChip(bytes) => bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]),
            Self::Outside => {}
        }
    }

    /// Gives the old value.
    pub fn update(&mut self, change: impl Fn(u64) -> u64) -> u64 {
        if let Self::Global(range) = self {
            return range.update(change);
        }
        let old = self.load();
        self.store(change(old));
        old
    }
}
