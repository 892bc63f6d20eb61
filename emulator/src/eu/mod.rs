//! An execution unit: runs the instructions of one hardware thread.

mod barrier;
mod control_flow;
mod dpas;
mod float;
mod integer;
mod message;
mod registers;
mod rounding;
#[cfg(test)]
mod tests;

pub use barrier::Barrier;
pub use message::Bases;
pub use registers::Registers;

use crate::bits::ones;
use crate::counts::Counts;
use crate::isa::{Code, FloatOp, Instruction, IntegerOp, Opcode, Precision, layout};
use crate::memory::Memory;
use crate::model::Model;
use crate::stop::Result;
use control_flow::LaneMasks;

/// What registers and local memory hold before their first write, so that a read of them shows.
pub const UNINITIALISED: u8 = 0xcd;

/// Instructions that a thread runs before the next thread does.
const TURN: u32 = 200;
const TIMESTAMP_TICKS_PER_INSTRUCTION: u64 = 4;

/// What all threads of a launch share.
pub struct Machine<'a> {
    pub model: &'static Model,
    pub memory: &'a mut Memory,
    pub code: &'a mut Code,
    pub bases: Bases,
    /// The kernel's binding table, as an offset.
    pub binding_table: u32,
    /// The kernel's first instruction, from which messages count.
    pub entry: u32,
    pub print_steps: bool,
    pub counts: Counts,
}

/// What the threads of a work-group share.
pub struct Group {
    pub local_memory: Vec<u8>,
    pub barrier: Barrier,
}

pub struct Thread {
    pub registers: Box<Registers>,
    ip: u32,
    masks: LaneMasks,
    callers: Vec<LaneMasks>,
    scratch: Vec<u8>,
    /// The phase of the barrier that the thread last arrived at.
    awaited_phase: u64,
    has_ended: bool,
    /// Whether the last instruction may be part of a spin loop, so that others should run.
    yields: bool,
}

/// The lanes of an instruction, with lane 0 in bit 0.
#[derive(Clone, Copy)]
struct Lanes {
    /// Those that write their result.
    enabled: u32,
    /// Those whose predicate holds.
    predicate: u32,
}

/// The vector instructions that the arithmetic is compiled for.
pub fn host_is_capable() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
}

impl Thread {
    pub fn new(ip: u32, active: u32) -> Self {
        Self {
            registers: Registers::new(),
            ip,
            masks: LaneMasks::new(active),
            callers: Vec::new(),
            scratch: Vec::new(),
            awaited_phase: 0,
            has_ended: false,
            yields: false,
        }
    }

    /// Runs for one turn, and says whether the thread moved.
    pub fn run(&mut self, group: &mut Group, machine: &mut Machine) -> Result<bool> {
        assert!(host_is_capable());
        // The counter keeps up with a clock of 1 GHz, by which kernels wait for a time.
        let time: u64 = self.registers.get(layout::TIMESTAMP);
        self.registers.set(layout::TIMESTAMP, time.max(crate::clock::cpu_time().as_nanos() as u64));
        for step in 0..TURN {
            if self.has_ended {
                return Ok(step > 0);
            }
            let instruction = machine.code.fetch(self.ip, machine.memory)?;
            let waits = matches!(instruction.opcode, Opcode::WaitAtBarrier);
            if waits && !group.barrier.has_completed(self.awaited_phase) {
                return Ok(step > 0);
            }
            let place = self.ip.wrapping_sub(machine.entry);
            // SAFETY: the host has these features, as asserted above.
            let outcome = unsafe { self.step(instruction, group, machine) };
            outcome.map_err(|stop| stop.at(format_args!("at +{place}: {}", instruction.text)))?;
            if std::mem::take(&mut self.yields) {
                break;
            }
        }
        Ok(true)
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn step(&mut self, it: &Instruction, group: &mut Group, machine: &mut Machine) -> Result<()> {
        self.masks.reconverge_at(self.ip);
        self.update_status_registers();
        let lanes = self.lanes_of(it);
        machine.counts.instructions += 1;
        machine.counts.lane_operations += u64::from(lanes.enabled.count_ones());

        let generation = machine.model.generation;
        let registers = &mut *self.registers;
        let mut next = self.ip + it.bytes;
        match it.opcode {
            Opcode::Branch(branch) => next = self.branch(branch, it, lanes.predicate)?,
            Opcode::Send(send) => self.send(send, it, lanes.enabled, group, machine)?,
            Opcode::WaitAtBarrier | Opcode::Nop => {}
            _ if lanes.enabled == 0 => {}
            Opcode::Integer(op, precision) => match precision {
                Precision::I32 => integer::execute::<i32>(op, it, lanes, registers, generation),
                Precision::I64 => integer::execute::<i64>(op, it, lanes, registers, generation),
                Precision::I128 => integer::execute::<i128>(op, it, lanes, registers, generation),
            },
            Opcode::Float(op) => float::execute(op, it, lanes, registers),
            Opcode::Dpas { rows } => {
                machine.counts.dpas += 1;
                dpas::execute(rows, it, registers)?;
            }
        }
        if machine.print_steps {
            let result: [u32; 4] = self.registers.get(it.destination.offset().unwrap_or(0));
            let place = self.ip.wrapping_sub(machine.entry);
            let thread: u32 = self.registers.get(layout::STATE);
            eprintln!("{thread:4x} {place:5} {:08x} -> {result:08x?} {}", lanes.enabled, it.text);
        }
        self.ip = next;
        Ok(())
    }

    #[inline(always)]
    fn lanes_of(&self, it: &Instruction) -> Lanes {
        let predicate = control_flow::evaluate_predicate(it, &self.registers);
        let active = if it.no_mask { !0 } else { self.masks.active >> it.first_lane };
        // The predicate of `sel` chooses a source, and disables no lane.
        let selects =
            matches!(it.opcode, Opcode::Integer(IntegerOp::Sel, _) | Opcode::Float(FloatOp::Sel));
        let enabled = ones(it.lanes) & active & if selects { !0 } else { predicate };
        Lanes { enabled, predicate }
    }

    #[inline(always)]
    fn update_status_registers(&mut self) {
        self.registers.set(layout::CHANNEL_ENABLE, self.masks.active);
        self.registers.set(layout::INSTRUCTION_POINTER, self.ip);
        let time: u64 = self.registers.get(layout::TIMESTAMP);
        self.registers.set(layout::TIMESTAMP, time + TIMESTAMP_TICKS_PER_INSTRUCTION);
    }
}
