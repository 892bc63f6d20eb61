//! The table of the GPU's sizes that its firmware gives, and both drivers pass on.

use super::Reply;
use crate::model::{Generation, Model};

const SLICES: u32 = 1;
const DUAL_SUBSLICES: u32 = 2;
const EUS_PER_DUAL_SUBSLICE: u32 = 3;
const MEMORY_CHANNELS: u32 = 10;
const THREADS_PER_EU: u32 = 15;
const RENDER_STREAMERS: u32 = 23;
const COMPUTE_STREAMERS: u32 = 24;
const CONTEXT_SAVE_MIB: u32 = 62;
const L3_BANK_KIB: u32 = 64;
const LOCAL_KIB: u32 = 65;

pub(super) fn table(model: &Model) -> Reply {
    let mut reply = Reply::default();
    if model.generation == Generation::XeLp {
        return reply;
    }
    for (key, value) in [
        (SLICES, model.slices),
        (DUAL_SUBSLICES, model.cores.next_multiple_of(model.slices)),
        (EUS_PER_DUAL_SUBSLICE, model.eus_per_core),
        (MEMORY_CHANNELS, 8),
        (THREADS_PER_EU, model.threads_per_eu),
        (RENDER_STREAMERS, 1),
        (COMPUTE_STREAMERS, model.compute_streamers),
        (CONTEXT_SAVE_MIB, 32),
        (L3_BANK_KIB, 512),
        (LOCAL_KIB, model.local_kib),
    ] {
        let value_dwords = 1;
        reply.push([key, value_dwords, value]);
    }
    reply
}
