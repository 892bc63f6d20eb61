//! How `i915` describes the GPU.

use bytemuck::Zeroable;

use super::uapi::*;
use crate::clock;
use crate::drm::{Outcome, Reply, Request, hardware_config, system_memory_bytes};
use crate::model::Model;
use crate::settings::SETTINGS;

pub(super) fn parameter(name: u32) -> Outcome<u32> {
    const PRIORITIES_AND_PREEMPTION: u32 = 0b111;
    let model = SETTINGS.model;
    Ok(match name {
        PARAM_CHIPSET_ID => model.pci_id.into(),
        PARAM_REVISION => model.revision.into(),
        PARAM_SUBSLICE_TOTAL => model.cores,
        PARAM_EU_TOTAL => model.cores * model.eus_per_core,
        PARAM_HAS_EXEC_SOFTPIN => 1,
        PARAM_MMAP_GTT_VERSION => 4,
        PARAM_HAS_SCHEDULER => PRIORITIES_AND_PREEMPTION,
        PARAM_CS_TIMESTAMP_FREQUENCY => clock::TICKS_PER_SECOND,
        _ => return Err(libc::EINVAL),
    })
}

pub(super) fn answer_all(query: &Query, request: &Request) {
    for pointer in (query.items_ptr..).step_by(size_of::<QueryItem>()).take(query.num_items as _) {
        let mut item: QueryItem = request.read_at(pointer);
        let reply = answer(item.query_id, SETTINGS.model).0;
        if item.length > 0 {
            request.write_bytes(item.data_ptr, &reply);
        }
        item.length = if reply.is_empty() { -libc::EINVAL } else { reply.len() as i32 };
        request.write_bytes(pointer, bytemuck::bytes_of(&item));
    }
}

fn answer(query: u64, model: &Model) -> Reply {
    let mut reply = Reply::default();
    match query {
        QUERY_ENGINE_INFO => {
            reply.push([model.engines().len() as u64, 0]);
            for &class in model.engines() {
                reply.push(EngineInfo { engine_class: class as u16, ..Zeroable::zeroed() });
            }
        }
        QUERY_MEMORY_REGIONS => {
            reply.push([1 + u64::from(model.vram_gib > 0), 0]);
            reply.push(region(MEMORY_CLASS_SYSTEM, system_memory_bytes()));
            if model.vram_gib > 0 {
                reply.push(region(MEMORY_CLASS_DEVICE, model.vram_bytes()));
            }
        }
        QUERY_TOPOLOGY_INFO => topology(model, &mut reply),
        QUERY_HWCONFIG_BLOB => reply = hardware_config::table(model),
        _ => {}
    }
    reply
}

fn region(memory_class: u16, bytes: u64) -> MemoryRegionInfo {
    MemoryRegionInfo {
        memory_class,
        probed_size: bytes,
        unallocated_size: bytes,
        probed_cpu_visible_size: bytes,
        unallocated_cpu_visible_size: bytes,
        ..Zeroable::zeroed()
    }
}

/// Linux describes all of these parts as one slice.
fn topology(model: &Model, reply: &mut Reply) {
    let core_mask_bytes = model.cores.div_ceil(8) as u16;
    reply.push(TopologyInfo {
        flags: 0,
        max_slices: 1,
        max_subslices: model.cores as u16,
        max_eus_per_subslice: model.eus_per_core as u16,
        subslice_offset: 1,
        subslice_stride: core_mask_bytes,
        eu_offset: 1 + core_mask_bytes,
        eu_stride: 2,
    });
    let (slice_mask, core_mask) = (1u8, (1u64 << model.cores) - 1);
    reply.push(slice_mask).0.extend(&core_mask.to_le_bytes()[..core_mask_bytes.into()]);
    for _ in 0..model.cores {
        reply.push(crate::bits::ones(model.eus_per_core) as u16);
    }
}
