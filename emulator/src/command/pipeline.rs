//! The commands that set up and launch kernels.

use super::{Streamer, post_sync};
use crate::bits::{bit, field, qword};
use crate::clock;
use crate::dispatch::{self, Walker};
use crate::memory::{Memory, PAGE_BYTES};
use crate::model::Generation;
use crate::settings::SETTINGS;
use crate::stop::{Result, Watch};

/// The subtype and opcode of the commands that have no length, such as `PIPELINE_SELECT`.
pub(super) const SINGLE_DWORD: u32 = 0b01_001;

const STATE_BASE_ADDRESS: u32 = 0x6101;
const STATE_COMPUTE_MODE: u32 = 0x6105;
const MEDIA_VFE_STATE: u32 = 0x7000;
const MEDIA_INTERFACE_DESCRIPTOR_LOAD: u32 = 0x7002;
const GPGPU_WALKER: u32 = 0x7105;
const CFE_STATE: u32 = 0x7200;
const COMPUTE_WALKER: u32 = 0x7208;
const BINDING_TABLE_POOL_ALLOC: u32 = 0x7919;
const PIPE_CONTROL: u32 = 0x7a00;

impl Streamer {
    pub(super) fn pipeline_command(
        &mut self,
        words: &[u32],
        memory: &mut Memory,
        watch: &Watch,
    ) -> Result<()> {
        let state = &mut self.pipeline;
        let page_at = |index| qword(words, index) & !(PAGE_BYTES - 1);
        match field(words[0], 16..=31) {
            STATE_BASE_ADDRESS => {
                let bases = &mut state.bases;
                for (index, base) in [
                    (1, &mut bases.general),
                    (4, &mut bases.surfaces),
                    (6, &mut bases.dynamic),
                    (8, &mut bases.indirect),
                    (10, &mut bases.instructions),
                    (16, &mut bases.bindless),
                ] {
                    if bit(words[index], 0) {
                        *base = page_at(index);
                    }
                }
            }
            // The upper half of the word says which bits of the lower half to take.
            STATE_COMPUTE_MODE if bit(words[1], 31) => state.large_registers = bit(words[1], 15),
            MEDIA_VFE_STATE => state.scratch_space = words[1],
            MEDIA_INTERFACE_DESCRIPTOR_LOAD => state.interfaces = words[3],
            CFE_STATE => state.scratch_surface = field(words[1], 10..=31),
            BINDING_TABLE_POOL_ALLOC => state.bases.binding_tables = page_at(1),
            PIPE_CONTROL => {
                post_sync(field(words[1], 14..=15), qword(words, 2), qword(words, 4), memory)?;
            }
            GPGPU_WALKER => {
                let walker = Walker::gpgpu(words, *state, memory)?;
                dispatch::run(&walker, memory, &mut self.code, watch)?;
            }
            COMPUTE_WALKER => {
                let generation = SETTINGS.model.generation;
                let began = clock::gpu_ticks();
                let walker = Walker::compute(words, *state, generation)?;
                dispatch::run(&walker, memory, &mut self.code, watch)?;
                walker_post_sync(words, began, generation, memory)?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn walker_post_sync(
    words: &[u32],
    began: u64,
    generation: Generation,
    memory: &mut Memory,
) -> Result<()> {
    const WRITE_IMMEDIATE: u32 = 1;
    const WRITE_TIMESTAMPS: u32 = 3;
    let (start, timestamp_bytes) = if generation >= Generation::Xe2 { (27, 8) } else { (26, 4) };
    let address = qword(words, start + 1);
    match field(words[start], 0..=1) {
        WRITE_IMMEDIATE => memory.write(address, 8, qword(words, start + 3))?,
        WRITE_TIMESTAMPS => {
            // The context's clock and the global one, at the start and at the end.
            let ended = clock::gpu_ticks();
            for (index, time) in (0..).zip([began, began, ended, ended]) {
                memory.write(address + index * timestamp_bytes, timestamp_bytes, time)?;
            }
        }
        _ => {}
    }
    Ok(())
}
