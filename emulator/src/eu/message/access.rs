//! Carries out a load, a store or an atomic operation, whichever unit it was sent to.

use super::Message;
use super::atomic::Atomic;
use super::space::{Memories, Space};
use crate::bits::{bit, set_bits};
use crate::eu::{Group, Machine, Registers, Thread};
use crate::stop::{Result, fault};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Load,
    Store,
    Atomic(Atomic),
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// This many consecutive elements for each lane.
    Vector(usize),
    /// Those of four consecutive elements that the mask names, for each lane.
    Channels(u32),
    /// This many consecutive elements at one address, packed in the registers.
    Block(usize),
}

pub(super) struct Access {
    pub operation: Operation,
    pub space: Space,
    pub shape: Shape,
    /// The bytes of an element in memory.
    pub element_bytes: usize,
    /// The bytes of an element in a register.
    pub slot_bytes: usize,
    pub addresses: [u64; 32],
    /// Where the data to write start in the register file.
    pub data: usize,
}

/// The addresses of all lanes, which are read first because the response may overwrite them.
pub(super) fn read_addresses(from: usize, wide: bool, add: i32, file: &Registers) -> [u64; 32] {
    if wide {
        file.get::<[u64; 32]>(from).map(|address| address.wrapping_add_signed(add.into()))
    } else {
        file.get::<[u32; 32]>(from).map(|address| address.wrapping_add_signed(add).into())
    }
}

impl Thread {
    pub(super) fn perform(
        &mut self,
        access: &Access,
        message: &Message,
        group: &mut Group,
        machine: &mut Machine,
    ) -> Result<()> {
        let Access { operation, space, element_bytes, slot_bytes, .. } = *access;
        let is_atomic = matches!(operation, Operation::Atomic(_));
        count(is_atomic, space, machine);
        let response = message.instruction.destination.offset();
        if operation == Operation::Load && response.is_none() {
            return Ok(()); // A prefetch cannot fault.
        }
        self.yields = is_atomic;

        // Each element of a vector starts a register, and takes room for at least a register of
        // dwords' worth of lanes.
        let register_bytes = machine.model.generation.register_bytes();
        let lanes = (message.instruction.lanes as usize).max(register_bytes / 4);
        let vector_stride = (lanes * slot_bytes).max(register_bytes);
        let (enabled, elements, channels, stride) = match access.shape {
            Shape::Vector(count) => (message.enabled, count, !0, vector_stride),
            Shape::Channels(mask) => (message.enabled, 4, mask, vector_stride),
            Shape::Block(count) => (1, count, !0, slot_bytes),
        };

        let mut memories = Memories {
            global: machine.memory,
            shared_local: &mut group.local_memory,
            scratch: &mut self.scratch,
        };
        let element_mask = u64::MAX >> (64 - 8 * element_bytes);
        for lane in set_bits(enabled) {
            let first = access.addresses[lane];
            if first & (element_bytes as u64 - 1) != 0 && (elements > 1 || is_atomic) {
                fault!("the address {first:#x} is misaligned");
            }
            if is_atomic && !machine.model.host_atomics && memories.is_host_memory(space, first)? {
                fault!("{} has no atomic operations on host memory", machine.model.name);
            }
            let mut slot = lane * slot_bytes;
            for element in (0..elements).filter(|&element| bit(channels, element as u32 % 32)) {
                let address = first.wrapping_add((element * element_bytes) as u64);
                let mut cell = memories.cell(space, address, element_bytes)?;
                let data = |at: usize| self.registers.get::<u64>(access.data + at) & element_mask;
                let value = match operation {
                    Operation::Load => cell.load(),
                    Operation::Store => {
                        cell.store(data(slot));
                        0
                    }
                    Operation::Atomic(atomic) => {
                        let (operand, replacement) = (data(slot), data(slot + stride));
                        cell.update(|old| atomic.apply(element_bytes, old, operand, replacement))
                    }
                };
                match (response, slot_bytes) {
                    (None, _) => {}
                    (Some(to), 4) => self.registers.set(to + slot, value as u32),
                    (Some(to), bytes) => {
                        self.registers.set_bytes(to + slot, &value.to_le_bytes()[..bytes]);
                    }
                }
                slot += stride;
            }
        }
        Ok(())
    }
}

fn count(is_atomic: bool, space: Space, machine: &mut Machine) {
    let counts = &mut machine.counts;
    *match space {
        _ if is_atomic => &mut counts.atomics,
        Space::Flat | Space::Surface { .. } => &mut counts.global,
        Space::SharedLocal => &mut counts.shared_local,
        Space::Scratch => &mut counts.scratch,
    } += 1;
}
