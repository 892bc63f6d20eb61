//! Messages to the data ports of Xe-LP (`MessageDecoderHDC.cpp`). Xe-HPG still loads its arguments
//! and spills through the first.

use super::Message;
use super::access::{Access, Operation, Shape, read_addresses};
use super::atomic::Atomic;
use super::space::{Memories, Space};
use crate::bits::{bit, field};
use crate::eu::{Group, Machine, Thread};
use crate::isa::{Unit, layout};
use crate::stop::{Result, fault};

const REGISTER_BYTES: usize = 32;
const OWORD_BYTES: u32 = 16;
const MAX_DATA_BYTES: usize = 16 * REGISTER_BYTES;
const SHARED_LOCAL_INDEX: u32 = 254;
const STATELESS_INDEX: u32 = 255;

/// The kinds of message, by what their control bits mean.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Its offset counts owords.
    AlignedBlock,
    Block,
    ByteScattered,
    Scattered,
    Untyped,
    IntegerAtomic,
    WordAtomic,
    FloatAtomic,
}

/// Gives the kind, whether it writes, and whether its addresses have 64 bits.
fn classify(unit: Unit, message_type: u32) -> Option<(Kind, bool, bool)> {
    Some(match (unit == Unit::DataPort1, message_type) {
        (false, 0x00) => (Kind::AlignedBlock, false, false),
        (false, 0x01) => (Kind::Block, false, false),
        (false, 0x04) => (Kind::ByteScattered, false, false),
        (false, 0x08) => (Kind::AlignedBlock, true, false),
        (false, 0x0c) => (Kind::ByteScattered, true, false),
        (true, 0x01) => (Kind::Untyped, false, false),
        (true, 0x02) => (Kind::IntegerAtomic, true, false),
        (true, 0x03) => (Kind::WordAtomic, true, false),
        (true, 0x09) => (Kind::Untyped, true, false),
        (true, 0x10) => (Kind::Scattered, false, true),
        (true, 0x11) => (Kind::Untyped, false, true),
        (true, 0x12) => (Kind::IntegerAtomic, true, true),
        (true, 0x13) => (Kind::WordAtomic, true, true),
        (true, 0x14) => (Kind::Block, false, true),
        (true, 0x15) => (Kind::Block, true, true),
        (true, 0x19) => (Kind::Untyped, true, true),
        (true, 0x1a) => (Kind::Scattered, true, true),
        (true, 0x1b) => (Kind::FloatAtomic, true, false),
        (true, 0x1d) => (Kind::FloatAtomic, true, true),
        _ => return None,
    })
}

fn atomic(kind: Kind, control: u32) -> Result<Operation> {
    use Atomic::*;
    let is_float = kind == Kind::FloatAtomic;
    Ok(Operation::Atomic(match (is_float, field(control, 0..=if is_float { 2 } else { 3 })) {
        (true, 1) => FloatMax,
        (true, 2) => FloatMin,
        (true, 3) => FloatCompareExchange,
        (false, 1) => And,
        (false, 2) => Or,
        (false, 3) => Xor,
        (false, 4) => Exchange,
        (false, 5) => Increment,
        (false, 6) => Decrement,
        (false, 7) => Add,
        (false, 8) => Subtract,
        (false, 10) => SignedMax,
        (false, 11) => SignedMin,
        (false, 12) => UnsignedMax,
        (false, 13) => UnsignedMin,
        (false, 14) => CompareExchange,
        _ => fault!("unsupported atomic operation"),
    }))
}

/// Gives the shape and the bytes of an element in memory.
fn layout_of(kind: Kind, control: u32, is_wide: bool) -> (Shape, usize) {
    let size = 1 << field(control, 2..=3);
    match kind {
        Kind::AlignedBlock | Kind::Block => {
            let code = field(control, 0..=2);
            let counts_hwords = is_wide && field(control, 3..=4) == 3;
            let dwords = if counts_hwords { 4 << code } else { (2 << code).max(4) };
            (Shape::Block(dwords), 4)
        }
        Kind::ByteScattered => (Shape::Vector(1), size),
        Kind::Scattered => match field(control, 0..=1) {
            0 => (Shape::Vector(1), size),
            element => (Shape::Vector(size), 2 << element),
        },
        Kind::Untyped => (Shape::Channels(!control), 4),
        Kind::IntegerAtomic if is_wide && bit(control, 4) => (Shape::Vector(1), 8),
        Kind::IntegerAtomic | Kind::FloatAtomic => (Shape::Vector(1), 4),
        Kind::WordAtomic => (Shape::Vector(1), 2),
    }
}

impl Thread {
    pub(super) fn data_port(
        &mut self,
        message: &Message,
        group: &mut Group,
        machine: &mut Machine,
    ) -> Result<()> {
        const FENCE: u32 = 7;
        let descriptor = message.descriptor;
        let header = self.join_payloads(message);
        let body = header + if bit(descriptor, 19) { REGISTER_BYTES } else { 0 };
        let message_type = field(descriptor, 14..=18);
        if message.unit == Unit::DataPort0 && bit(descriptor, 18) {
            return self.spill_or_fill(message, body, machine);
        }
        if message.unit == Unit::DataPort0 && message_type == FENCE {
            self.fence(machine);
            return Ok(());
        }
        let Some((kind, writes, is_wide)) = classify(message.unit, message_type) else {
            fault!("unsupported message");
        };

        let control = field(descriptor, 8..=13);
        let operation = match kind {
            Kind::IntegerAtomic | Kind::WordAtomic | Kind::FloatAtomic => atomic(kind, control)?,
            _ if writes => Operation::Store,
            _ => Operation::Load,
        };
        let table_index = field(descriptor, 0..=7);
        let space = match table_index {
            _ if is_wide => Space::Flat,
            SHARED_LOCAL_INDEX => Space::SharedLocal,
            _ => Space::from_binding_table(table_index, machine)?,
        };
        let (shape, element_bytes) = layout_of(kind, control, is_wide);
        let (addresses, data) = match shape {
            Shape::Block(_) if is_wide => ([self.registers.get(header); 32], body),
            Shape::Block(_) => {
                let words: [u32; 8] = self.registers.get(header);
                let unit = if kind == Kind::AlignedBlock { OWORD_BYTES } else { 1 };
                let base = if table_index == STATELESS_INDEX { words[5] & !1023 } else { 0 };
                ([words[2].wrapping_mul(unit).wrapping_add(base).into(); 32], body)
            }
            _ => {
                let lanes = message.instruction.lanes.max(8) as usize;
                let data = body + lanes * if is_wide { 8 } else { 4 };
                (read_addresses(body, is_wide, 0, &self.registers), data)
            }
        };
        let slot_bytes = element_bytes.max(4);
        let access = Access { operation, space, shape, element_bytes, slot_bytes, addresses, data };
        self.perform(&access, message, group, machine)
    }

    /// A data port sees the two payloads as one. Gives its place.
    fn join_payloads(&mut self, message: &Message) -> usize {
        let first_bytes = message.length() * REGISTER_BYTES;
        self.registers.copy(message.payload, layout::STAGING, first_bytes);
        if let Some(second) = message.second_payload {
            self.registers.copy(second, layout::STAGING + first_bytes, MAX_DATA_BYTES);
        }
        layout::STAGING
    }

    fn spill_or_fill(
        &mut self,
        message: &Message,
        data: usize,
        machine: &mut Machine,
    ) -> Result<()> {
        let descriptor = message.descriptor;
        let start = field(descriptor, 0..=11) as usize * REGISTER_BYTES;
        let bytes = REGISTER_BYTES << field(descriptor, 12..=13);
        machine.counts.scratch += 1;
        let mut memories =
            Memories { global: machine.memory, shared_local: &mut [], scratch: &mut self.scratch };
        for offset in (0..bytes).step_by(4) {
            let mut cell = memories.cell(Space::Scratch, (start + offset) as u64, 4)?;
            let lane = offset as u32 / 4 % message.instruction.lanes;
            match message.instruction.destination.offset() {
                Some(to) => self.registers.set(to + offset, cell.load() as u32),
                None if bit(descriptor, 17) && bit(message.enabled, lane) => {
                    cell.store(self.registers.get::<u32>(data + offset).into());
                }
                None => {}
            }
        }
        Ok(())
    }
}
