//! Messages to the load/store cache of Xe-HPG and later (`MessageDecoderLSC.cpp`).

use super::Message;
use super::access::{Access, Operation, Shape, read_addresses};
use super::atomic::Atomic;
use super::space::Space;
use crate::bits::{bit, field};
use crate::eu::{Group, Machine, Thread};
use crate::isa::Unit;
use crate::stop::{Result, fault};

const LOAD: u32 = 0;
const LOAD_CHANNELS: u32 = 2;
const STORE: u32 = 4;
const STORE_CHANNELS: u32 = 6;
const FIRST_ATOMIC: u32 = 8;
const FENCE: u32 = 31;

const ATOMICS: [Atomic; 19] = {
    use Atomic::*;
    [
        Increment,
        Decrement,
        Load,
        Exchange,
        Add,
        Subtract,
        SignedMin,
        SignedMax,
        UnsignedMin,
        UnsignedMax,
        CompareExchange,
        FloatAdd,
        FloatSubtract,
        FloatMin,
        FloatMax,
        FloatCompareExchange,
        And,
        Or,
        Xor,
    ]
};

impl Thread {
    pub(super) fn load_store_cache(
        &mut self,
        message: &Message,
        group: &mut Group,
        machine: &mut Machine,
    ) -> Result<()> {
        let descriptor = message.descriptor;
        let opcode = field(descriptor, 0..=5);
        let operation = match opcode {
            FENCE => {
                self.fence(machine);
                return Ok(());
            }
            _ if message.unit == Unit::Tgm => fault!("unsupported message to an image"),
            LOAD | LOAD_CHANNELS => Operation::Load,
            STORE | STORE_CHANNELS => Operation::Store,
            _ => match ATOMICS.get(opcode.wrapping_sub(FIRST_ATOMIC) as usize) {
                Some(&atomic) => Operation::Atomic(atomic),
                None => fault!("unsupported message"),
            },
        };
        let count = [1, 2, 3, 4, 8, 16, 32, 64][field(descriptor, 12..=14) as usize];
        let shape = match opcode {
            LOAD_CHANNELS | STORE_CHANNELS => Shape::Channels(field(descriptor, 12..=15)),
            _ if bit(descriptor, 15) => Shape::Block(count),
            _ => Shape::Vector(count),
        };
        let (element_bytes, slot_bytes) = match field(descriptor, 9..=11) {
            size @ 0..=3 => (1 << size, 1 << size),
            4 => (1, 4),
            5 => (2, 4),
            _ => fault!("unsupported data size"),
        };
        let space = match field(descriptor, 29..=30) {
            _ if message.unit == Unit::Slm => Space::SharedLocal,
            0 => Space::Flat,
            1 => {
                let state = machine.bases.bindless + u64::from(message.extended & !63);
                Space::from_surface_state(state, machine.memory)?
            }
            2 => Space::Scratch,
            _ => Space::from_binding_table(field(message.extended, 24..=31), machine)?,
        };

        let is_wide = field(descriptor, 7..=8) == 3;
        let address_bytes = message.instruction.lanes as usize * if is_wide { 8 } else { 4 };
        let address_bytes =
            address_bytes.next_multiple_of(machine.model.generation.register_bytes());
        let access = Access {
            operation,
            space,
            shape,
            element_bytes,
            slot_bytes,
            addresses: read_addresses(message.payload, is_wide, message.offset, &self.registers),
            data: message.second_payload.unwrap_or(message.payload + address_bytes),
        };
        self.perform(&access, message, group, machine)
    }
}
