//! How `xe` describes the GPU.

use bytemuck::Zeroable;

use super::uapi::*;
use crate::clock;
use crate::drm::{Device, Outcome, Reply, hardware_config, system_memory_bytes};
use crate::memory::{ADDRESS_BITS, PAGE_BYTES};
use crate::model::{Generation, Model};
use crate::settings::SETTINGS;

/// Masks of the regions, in the order in which they are listed.
const SYSTEM_REGIONS: u32 = 0b01;
pub(super) const VRAM_REGIONS: u32 = 0b10;
const VRAM_PAGE_BYTES: u32 = 64 << 10;

pub(super) fn answer(query: u32, device: &Device) -> Outcome<Reply> {
    let model = SETTINGS.model;
    let mut reply = Reply::default();
    match query {
        QUERY_ENGINES => {
            reply.push(model.engines().len() as u64);
            for &class in model.engines() {
                reply.push(Engine { engine_class: class as u16, ..Zeroable::zeroed() });
            }
        }
        QUERY_MEM_REGIONS => memory_regions(model, device.store.vram_used(), &mut reply),
        QUERY_CONFIG => {
            let identity = u64::from(model.pci_id) | u64::from(model.revision) << 16;
            let vram = if model.vram_gib > 0 { CONFIG_HAS_VRAM } else { 0 };
            let mirror = if SETTINGS.system_memory { CONFIG_HAS_CPU_ADDR_MIRROR } else { 0 };
            let highest_priority = 1;
            let values =
                [identity, vram | mirror, PAGE_BYTES, ADDRESS_BITS.into(), highest_priority];
            reply.push(values.len() as u64).push(values);
        }
        QUERY_GT_LIST => {
            let (near, far) = match model.vram_gib {
                0 => (SYSTEM_REGIONS, 0),
                _ => (VRAM_REGIONS, SYSTEM_REGIONS),
            };
            reply.push(1u64).push(Gt {
                reference_clock: clock::TICKS_PER_SECOND,
                near_mem_regions: near.into(),
                far_mem_regions: far.into(),
                ip_version: model.ip_version,
                ..Zeroable::zeroed()
            });
        }
        QUERY_HWCONFIG => reply = hardware_config::table(model),
        QUERY_GT_TOPOLOGY => topology(model, &mut reply),
        QUERY_ENGINE_CYCLES => {
            reply.push(EngineCycles {
                clockid: clock::CPU_CLOCK,
                width: u64::BITS,
                engine_cycles: clock::gpu_ticks(),
                cpu_timestamp: clock::cpu_time().as_nanos() as u64,
                ..Zeroable::zeroed()
            });
        }
        _ => return Err(libc::EINVAL),
    }
    Ok(reply)
}

fn memory_regions(model: &Model, vram_used: u64, reply: &mut Reply) {
    reply.push(1 + u64::from(model.vram_gib > 0)).push(MemRegion {
        min_page_size: PAGE_BYTES as u32,
        total_size: system_memory_bytes(),
        ..Zeroable::zeroed()
    });
    if model.vram_gib > 0 {
        reply.push(MemRegion {
            mem_class: 1,
            instance: 1,
            min_page_size: VRAM_PAGE_BYTES,
            total_size: model.vram_bytes(),
            used: vram_used,
            cpu_visible_size: model.vram_bytes(),
            ..Zeroable::zeroed()
        });
    }
}

fn topology(model: &Model, reply: &mut Reply) {
    let is_simd16 = model.generation >= Generation::Xe2;
    for (kind, count) in [
        (TOPO_DSS_GEOMETRY, model.cores),
        (TOPO_DSS_COMPUTE, model.cores),
        (TOPO_L3_BANK, model.cores),
        (if is_simd16 { TOPO_SIMD16_EU_PER_DSS } else { TOPO_EU_PER_DSS }, model.eus_per_core),
    ] {
        let (gt, mask) = (0u16, (1u64 << count) - 1);
        reply.push([gt, kind]).push(size_of_val(&mask) as u32).push(mask);
    }
}
