//! The command streamer: follows a batch buffer, and carries out its stores, waits and launches.
//!
//! The commands are those in `shared/source/generated` of Intel's compute runtime. Those that only
//! tune or flush the hardware have no effect here.

mod blitter;
mod mmio;
mod pipeline;

use std::time::Instant;

use crate::bits::{bit, field, qword};
use crate::clock;
use crate::dispatch::PipelineState;
use crate::isa::Code;
use crate::memory::Memory;
use crate::settings::{SETTINGS, trace};
use crate::stop::{Result, Watch, fault};
use mmio::MmioRegisters;

const MEMORY_INTERFACE: u32 = 0;
const BLITTER: u32 = 2;
const PIPELINE: u32 = 3;
const RESOURCE_BARRIER: u32 = 5;

const MI_BATCH_BUFFER_END: u32 = 0x0a;
const MI_MATH: u32 = 0x1a;
const MI_SEMAPHORE_WAIT: u32 = 0x1c;
const MI_STORE_DATA_IMM: u32 = 0x20;
const MI_LOAD_REGISTER_IMM: u32 = 0x22;
const MI_STORE_REGISTER_MEM: u32 = 0x24;
const MI_FLUSH_DW: u32 = 0x26;
const MI_LOAD_REGISTER_MEM: u32 = 0x29;
const MI_LOAD_REGISTER_REG: u32 = 0x2a;
const MI_ATOMIC: u32 = 0x2f;
const MI_BATCH_BUFFER_START: u32 = 0x31;

/// What a queue keeps from one batch to the next.
pub struct Streamer {
    pipeline: PipelineState,
    registers: MmioRegisters,
    code: Code,
}

impl Streamer {
    pub fn new() -> Self {
        let code = Code::new(SETTINGS.model.generation);
        Self { pipeline: PipelineState::default(), registers: MmioRegisters::default(), code }
    }

    pub fn run(&mut self, mut address: u64, memory: &mut Memory, watch: &mut Watch) -> Result<()> {
        let mut callers = Vec::new();
        let mut words = Vec::new();
        loop {
            watch.restart();
            watch.check()?;
            let head = memory.read_u32(address)?;
            words.resize(length(head)?, 0);
            memory.read_words(address, &mut words)?;
            if head != 0 {
                trace!("  {address:x}: {:08x?}", &words[..words.len().min(2)]);
            }
            address += size_of_val(&words[..]) as u64;
            match (field(head, 29..=31), field(head, 23..=28)) {
                (MEMORY_INTERFACE, MI_BATCH_BUFFER_END) => match callers.pop() {
                    Some(caller) => address = caller,
                    None => return Ok(()),
                },
                (MEMORY_INTERFACE, MI_BATCH_BUFFER_START) => {
                    if bit(head, 15) {
                        fault!("unsupported predicated jump");
                    }
                    if bit(head, 22) {
                        callers.push(address);
                    }
                    address = qword(&words, 1);
                }
                (MEMORY_INTERFACE, MI_SEMAPHORE_WAIT) => wait(&words, memory, watch)?,
                (MEMORY_INTERFACE, opcode) => self.move_data(opcode, &words, memory)?,
                (BLITTER, _) => blitter::execute(&words, memory)?,
                (PIPELINE, _) => self.pipeline_command(&words, memory, watch)?,
                _ => {}
            }
        }
    }

    fn move_data(&mut self, opcode: u32, words: &[u32], memory: &mut Memory) -> Result<()> {
        let registers = &mut self.registers;
        match opcode {
            MI_MATH => registers.calculate(&words[1..])?,
            MI_STORE_DATA_IMM if bit(words[0], 21) => {
                memory.write(qword(words, 1) & !3, 8, qword(words, 3))?;
            }
            MI_STORE_DATA_IMM => memory.write(qword(words, 1) & !3, 4, words[3].into())?,
            MI_LOAD_REGISTER_IMM => {
                words[1..].chunks_exact(2).for_each(|pair| registers.write(pair[0], pair[1]));
            }
            MI_STORE_REGISTER_MEM => {
                memory.write(qword(words, 2), 4, registers.read(words[1]).into())?;
            }
            MI_LOAD_REGISTER_MEM => registers.write(words[1], memory.read_u32(qword(words, 2))?),
            MI_LOAD_REGISTER_REG => registers.write(words[2], registers.read(words[1])),
            MI_FLUSH_DW => {
                let operation = field(words[0], 14..=15);
                post_sync(operation, qword(words, 1) & !7, qword(words, 3), memory)?;
            }
            MI_ATOMIC => fault!("unsupported MI_ATOMIC {:08x}", words[0]),
            _ => {}
        }
        Ok(())
    }
}

/// The dwords of the command that starts with `head`.
fn length(head: u32) -> Result<usize> {
    let stated = |last_bit| field(head, 0..=last_bit) as usize + 2;
    Ok(match (field(head, 29..=31), field(head, 23..=28)) {
        (MEMORY_INTERFACE, ..0x10) => 1,
        (MEMORY_INTERFACE, MI_FLUSH_DW) => stated(5),
        (PIPELINE, _) if field(head, 24..=28) == pipeline::SINGLE_DWORD => 1,
        (MEMORY_INTERFACE | BLITTER | PIPELINE | RESOURCE_BARRIER, _) => stated(7),
        _ => fault!("unknown command {head:08x}"),
    })
}

fn wait(words: &[u32], memory: &mut Memory, watch: &mut Watch) -> Result<()> {
    let began = Instant::now();
    loop {
        let order = memory.read_u32(qword(words, 2))?.cmp(&words[1]);
        let holds = match field(words[0], 12..=14) {
            0 => order.is_gt(),
            1 => order.is_ge(),
            2 => order.is_lt(),
            3 => order.is_le(),
            4 => order.is_eq(),
            5 => order.is_ne(),
            _ => fault!("unsupported comparison in MI_SEMAPHORE_WAIT"),
        };
        if holds {
            return Ok(());
        }
        watch.restart();
        watch.check()?;
        clock::pause(began.elapsed());
    }
}

/// The write with which a flush says that it is done.
fn post_sync(operation: u32, address: u64, value: u64, memory: &mut Memory) -> Result<()> {
    match operation {
        0 => Ok(()),
        1 => memory.write(address, 8, value),
        _ => memory.write(address, 8, clock::gpu_ticks()),
    }
}
