//! `send`: loads, stores, atomic operations, fences and barriers.
//!
//! The descriptors are those of IGC's `visa/iga/IGALibrary/Backend/Messages`.

mod access;
mod atomic;
mod data_port;
mod load_store_cache;
mod space;

pub use space::Bases;

use super::{Group, Machine, Thread};
use crate::bits::{bit, field};
use crate::isa::{Descriptor, Instruction, Location, Send, Unit, layout};
use crate::model::Generation;
use crate::stop::{Result, fault};

/// A `send`, with its descriptors read.
struct Message<'a> {
    instruction: &'a Instruction,
    unit: Unit,
    enabled: u32,
    descriptor: u32,
    extended: u32,
    /// Added to each address.
    offset: i32,
    /// Where the first payload starts in the register file.
    payload: usize,
    /// Where the second does. Without one, the data follow the addresses.
    second_payload: Option<usize>,
}

impl Message<'_> {
    /// The registers of the first payload.
    fn length(&self) -> usize {
        field(self.descriptor, 25..=28) as usize
    }
}

impl Thread {
    pub(super) fn send(
        &mut self,
        send: Send,
        instruction: &Instruction,
        enabled: u32,
        group: &mut Group,
        machine: &mut Machine,
    ) -> Result<()> {
        let word = |descriptor| match descriptor {
            Descriptor::Immediate(value) => value,
            Descriptor::Register(offset) => self.registers.get(offset),
        };
        let mut message = Message {
            instruction,
            unit: send.unit,
            enabled,
            descriptor: word(send.descriptor),
            extended: word(send.extended),
            offset: send.offset,
            payload: instruction.sources[0].offset().unwrap_or(0),
            second_payload: instruction.sources[1].offset(),
        };
        if let Location::Gathered(list) = instruction.sources[0].location {
            self.gather_payload(list, message.length(), machine.model.generation);
            message.payload = layout::STAGING;
        }
        match send.unit {
            _ if enabled == 0 => Ok(()),
            Unit::EndOfThread => {
                self.has_ended = true;
                group.barrier.end_thread();
                Ok(())
            }
            Unit::Ugm | Unit::Slm | Unit::Tgm => self.load_store_cache(&message, group, machine),
            Unit::DataPort0 | Unit::DataPort1 => self.data_port(&message, group, machine),
            Unit::Gateway => self.arrive_at_barrier(&message, group, machine),
        }
    }

    /// Xe3 can name a payload's registers by consecutive bytes of `s0`, as IGC's
    /// `visa/Passes/SRSubstitution.cpp` has it do.
    fn gather_payload(&mut self, list: usize, length: usize, generation: Generation) {
        let bytes = generation.register_bytes();
        for index in 0..length {
            let register = usize::from(self.registers.get::<u8>(list + index));
            self.registers.copy(register * bytes, layout::STAGING + index * bytes, bytes);
        }
    }

    fn arrive_at_barrier(
        &mut self,
        message: &Message,
        group: &mut Group,
        machine: &mut Machine,
    ) -> Result<()> {
        const SIGNAL_BARRIER: u32 = 4;
        if field(message.descriptor, 0..=2) != SIGNAL_BARRIER {
            fault!("unsupported message");
        }
        let word: u32 = self.registers.get(message.payload + 8);
        if field(word, 0..=4) != 0 {
            fault!("unsupported named barrier");
        }
        // Guess: from Xe2 on, bit 8 leaves out the threads that have ended.
        let counts_live_threads = machine.model.generation >= Generation::Xe2 && bit(word, 8);
        let expected =
            Some(field(word, 24..=31)).filter(|&count| count > 0 && !counts_live_threads);
        self.awaited_phase = group.barrier.arrive(expected);
        machine.counts.barriers += 1;
        Ok(())
    }

    /// Memory is sequentially consistent here, apart from the host's own store buffer.
    fn fence(&mut self, machine: &mut Machine) {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        machine.counts.fences += 1;
        self.yields = true;
    }
}
