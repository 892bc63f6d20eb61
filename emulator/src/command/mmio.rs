//! The command streamer's registers, and `MI_MATH` as far as timestamps need it.

use std::collections::HashMap;

use crate::bits::field;
use crate::clock;
use crate::stop::{Result, fault};

/// Each engine has its registers in a page of its own, at the same offsets.
const OFFSET_MASK: u32 = 0xfff;
const GENERAL_PURPOSE: u32 = 0x600;
const TIMESTAMPS: [u32; 2] = [0x358, 0x3a8];

const LOAD: u32 = 0x080;
const ADD: u32 = 0x100;
const SUBTRACT: u32 = 0x101;
const AND: u32 = 0x102;
const OR: u32 = 0x103;
const STORE: u32 = 0x180;

#[derive(Default)]
pub(super) struct MmioRegisters(HashMap<u32, u32>);

impl MmioRegisters {
    pub fn read(&self, offset: u32) -> u32 {
        let offset = offset & OFFSET_MASK;
        if TIMESTAMPS.contains(&(offset & !4)) {
            return (clock::gpu_ticks() >> (8 * (offset & 4))) as u32;
        }
        self.0.get(&offset).copied().unwrap_or(0)
    }

    pub fn write(&mut self, offset: u32, value: u32) {
        self.0.insert(offset & OFFSET_MASK, value);
    }

    pub fn calculate(&mut self, program: &[u32]) -> Result<()> {
        let mut sources = [0u64; 2];
        let mut result = 0;
        for &step in program {
            let (first, second) = (field(step, 10..=19), field(step, 0..=9));
            match field(step, 20..=31) {
                LOAD => {
                    let low = GENERAL_PURPOSE + 8 * second;
                    let value = u64::from(self.read(low)) | u64::from(self.read(low + 4)) << 32;
                    sources[first as usize & 1] = value;
                }
                ADD => result = sources[0].wrapping_add(sources[1]),
                SUBTRACT => result = sources[0].wrapping_sub(sources[1]),
                AND => result = sources[0] & sources[1],
                OR => result = sources[0] | sources[1],
                STORE => {
                    self.write(GENERAL_PURPOSE + 8 * first, result as u32);
                    self.write(GENERAL_PURPOSE + 8 * first + 4, (result >> 32) as u32);
                }
                _ => fault!("unsupported MI_MATH step {step:08x}"),
            }
        }
        Ok(())
    }
}
