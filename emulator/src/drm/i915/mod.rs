//! The requests of Linux's `i915`. A batch reaches only the objects that it lists.

mod query;
mod uapi;

use std::sync::Arc;

use super::queue::{Job, Queue, wait_until};
use super::{Device, Outcome, Request};
use crate::clock;
use crate::memory::{ADDRESS_BITS, AddressSpace, Object, PAGE_BYTES, Placement, Use};
use crate::settings::trace;
use uapi::*;

pub(super) fn control(device: &'static Device, command: u8, request: &Request) -> Outcome {
    match command {
        GETPARAM => {
            let get: GetParam = request.read();
            request.write_bytes(get.value, &query::parameter(get.param)?.to_le_bytes());
            Ok(())
        }
        QUERY => {
            query::answer_all(&request.read(), request);
            Ok(())
        }
        GEM_CREATE | GEM_CREATE_EXT => request.update(|create: &mut GemCreateExt| {
            create.handle = device.create_object(create.size, placement(create, request))?;
            create.size = create.size.next_multiple_of(PAGE_BYTES);
            Ok(())
        }),
        GEM_USERPTR => request.update(|import: &mut GemUserptr| {
            let object = Object::of_program(request.memory(import.user_ptr, import.user_size));
            import.handle = device.handles().add_object(object);
            Ok(())
        }),
        GEM_MMAP_OFFSET => request.update(|map: &mut GemMmapOffset| {
            map.offset = device.object(map.handle)?.file_offset().ok_or(libc::ENXIO)?;
            Ok(())
        }),
        GEM_VM_CREATE => request.update(|create: &mut GemVmControl| {
            create.vm_id = device.handles().next();
            Ok(())
        }),
        GEM_CONTEXT_CREATE => request.update(|id: &mut u32| {
            *id = device.handles().add_queue(Queue::default());
            Ok(())
        }),
        GEM_CONTEXT_DESTROY => device.destroy_queue(request.read()),
        GEM_CONTEXT_GETPARAM => request.update(|get: &mut GemContextParam| {
            get.value = match get.param {
                CONTEXT_PARAM_SSEU => return Err(libc::ENODEV),
                CONTEXT_PARAM_GTT_SIZE => 1 << ADDRESS_BITS,
                _ => 1,
            };
            Ok(())
        }),
        REG_READ => request.update(|timestamp: &mut RegRead| {
            timestamp.val = clock::gpu_ticks();
            Ok(())
        }),
        GET_RESET_STATS => request.update(|stats: &mut ResetStats| {
            let queue = device.queue(stats.ctx_id);
            stats.batch_active = queue.is_ok_and(|queue| queue.is_banned()).into();
            Ok(())
        }),
        GEM_EXECBUFFER2 => execute(device, &request.read(), request),
        GEM_WAIT => {
            let wait: GemWait = request.read();
            let object = device.object(wait.bo_handle)?;
            wait_until(wait.timeout_ns, || Ok(!object.is_busy()))
        }
        // Every context can run any command here, and memory is always coherent.
        GEM_CONTEXT_SETPARAM | GEM_VM_DESTROY | GEM_SET_DOMAIN => Ok(()),
        _ => Err(libc::EINVAL),
    }
}

fn placement(create: &GemCreateExt, request: &Request) -> Placement {
    if create.extensions == 0 {
        return Placement::System;
    }
    let list: CreateExtMemoryRegions = request.read_at(create.extensions);
    let in_vram = list.name == CREATE_EXT_MEMORY_REGIONS
        && request.read_at::<u16>(list.regions) == MEMORY_CLASS_DEVICE;
    if in_vram { Placement::Vram } else { Placement::System }
}

fn execute(device: &Device, exec: &GemExecbuffer2, request: &Request) -> Outcome {
    trace!("batch on queue {}, listing {} objects", exec.context, exec.buffer_count);
    let listed: Vec<GemExecObject2> = request.read_array(exec.buffers_ptr, exec.buffer_count);
    let batch = listed.last().ok_or(libc::EINVAL)?.offset + u64::from(exec.batch_start_offset);
    let space = AddressSpace::default();
    let mut uses = Vec::new();
    for entry in &listed {
        let object = device.object(entry.handle)?;
        space.bind(entry.offset, object.clone(), object.memory);
        uses.push(Use::of(object));
    }
    let job = Job { batch, space: Arc::new(space), fences: Vec::new(), _uses: uses };
    device.queue(exec.context)?.submit(job).then_some(()).ok_or(libc::EIO)
}
