//! The requests of Linux's `xe`.

mod query;
mod uapi;

use std::sync::Arc;

use super::queue::{Job, Queue, wait_until};
use super::{Device, Outcome, Request};
use crate::memory::{AddressSpace, Object, PAGE_BYTES, Placement};
use crate::model::Generation;
use crate::settings::{SETTINGS, trace};
use uapi::*;

pub(super) fn control(device: &'static Device, command: u8, request: &Request) -> Outcome {
    match command {
        DEVICE_QUERY => request.update(|query: &mut DeviceQuery| {
            let reply = query::answer(query.query, device)?.0;
            if query.size != 0 {
                request.write_bytes(query.data, &reply);
            }
            query.size = reply.len() as u32;
            Ok(())
        }),
        GEM_CREATE => request.update(|create: &mut GemCreate| {
            let in_vram = create.placement & query::VRAM_REGIONS != 0;
            let placement = if in_vram { Placement::Vram } else { Placement::System };
            create.handle = device.create_object(create.size, placement)?;
            Ok(())
        }),
        GEM_MMAP_OFFSET => request.update(|map: &mut GemMmapOffset| {
            map.offset = match map.flags {
                MMAP_PCI_BARRIER => PAGE_BYTES,
                _ => device.object(map.handle)?.file_offset().ok_or(libc::EINVAL)?,
            };
            Ok(())
        }),
        VM_CREATE => request.update(|create| create_space(device, create)),
        VM_DESTROY => device.handles().spaces.remove(&request.read()).map(drop).ok_or(libc::ENOENT),
        VM_BIND => bind(device, &request.read(), request),
        EXEC_QUEUE_CREATE => request.update(|create: &mut ExecQueueCreate| {
            let queue = Queue::in_space(space(device, create.vm_id)?);
            create.exec_queue_id = device.handles().add_queue(queue);
            Ok(())
        }),
        EXEC_QUEUE_DESTROY => device.destroy_queue(request.read()),
        EXEC_QUEUE_GET_PROPERTY => request.update(|ban: &mut ExecQueueGetProperty| {
            ban.value = device.queue(ban.exec_queue_id)?.is_banned().into();
            Ok(())
        }),
        EXEC => execute(device, &request.read(), request),
        WAIT_USER_FENCE => wait(device, &request.read(), request),
        // Both are hints.
        MADVISE | EXEC_QUEUE_SET_PROPERTY => Ok(()),
        _ => Err(libc::EINVAL),
    }
}

fn space(device: &Device, id: u32) -> Outcome<Arc<AddressSpace>> {
    device.handles().spaces.get(&id).cloned().ok_or(libc::ENOENT)
}

fn create_space(device: &Device, create: &mut VmCreate) -> Outcome {
    let takes_faults = create.flags & VM_FAULT_MODE != 0;
    if takes_faults && SETTINGS.model.generation < Generation::Xe2 {
        return Err(libc::EINVAL);
    }
    let space = if SETTINGS.system_memory {
        // SAFETY: whoever sets `XE_EMULATOR_SYSTEM_MEMORY` makes that promise for the program.
        unsafe { AddressSpace::mirroring_process() }
    } else {
        AddressSpace::default()
    };
    let mut handles = device.handles();
    create.vm_id = handles.next();
    handles.spaces.insert(create.vm_id, Arc::new(space));
    Ok(())
}

fn bind(device: &Device, bind: &VmBind, request: &Request) -> Outcome {
    let space = space(device, bind.vm_id)?;
    let operations = match bind.num_binds {
        1 => vec![bind.bind],
        // The first field of the operation doubles as a pointer to several.
        count => request.read_array(bind.bind.extensions, count),
    };
    for operation in &operations {
        bind_one(device, &space, operation, request)?;
    }
    // The fences of a bind are addresses of the process, and those of a batch are the GPU's.
    for (address, value) in user_fences(bind.syncs, bind.num_syncs, request) {
        request.memory(address, 8).store(value);
    }
    Ok(())
}

fn bind_one(device: &Device, space: &AddressSpace, it: &VmBindOp, request: &Request) -> Outcome {
    trace!("bind operation {} at {:#x}, {} bytes", it.op, it.addr, it.range);
    if it.op == BIND_PREFETCH || it.flags & BIND_CPU_ADDR_MIRROR != 0 {
        return Ok(());
    }
    if !(it.addr | it.range | it.offset_or_pointer).is_multiple_of(PAGE_BYTES) {
        return Err(libc::EINVAL);
    }
    match it.op {
        BIND_MAP => {
            let object = device.object(it.obj)?;
            let memory = object.memory.slice(it.offset_or_pointer, it.range).ok_or(libc::EINVAL)?;
            space.bind(it.addr, object, memory);
        }
        BIND_MAP_USERPTR => {
            let memory = request.memory(it.offset_or_pointer, it.range);
            if !memory.can_pin(it.flags & BIND_READONLY == 0) {
                return Err(libc::EFAULT);
            }
            space.bind(it.addr, Arc::new(Object::of_program(memory)), memory);
        }
        BIND_UNMAP => space.unbind(it.addr, it.range),
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

fn user_fences(pointer: u64, count: u32, request: &Request) -> Vec<(u64, u64)> {
    let syncs = request.read_array::<Sync>(pointer, count).into_iter();
    let fences = syncs.filter(|sync| sync.kind == SYNC_USER_FENCE && sync.addr != 0);
    fences.map(|fence| (fence.addr, fence.timeline_value)).collect()
}

fn execute(device: &Device, exec: &Exec, request: &Request) -> Outcome {
    trace!("batch at {:#x} on queue {}", exec.address, exec.exec_queue_id);
    let queue = device.queue(exec.exec_queue_id)?;
    let job = Job {
        batch: exec.address,
        space: queue.space.clone().ok_or(libc::EINVAL)?,
        fences: user_fences(exec.syncs, exec.num_syncs, request),
        _uses: Vec::new(),
    };
    queue.submit(job).then_some(()).ok_or(libc::ECANCELED)
}

fn wait(device: &Device, wait: &WaitUserFence, request: &Request) -> Outcome {
    let queue = device.queue(wait.exec_queue_id).ok();
    wait_until(wait.timeout, || {
        let order =
            (request.memory(wait.addr, 8).load() & wait.mask).cmp(&(wait.value & wait.mask));
        let outcomes = [
            order.is_eq(),
            order.is_ne(),
            order.is_gt(),
            order.is_ge(),
            order.is_lt(),
            order.is_le(),
        ];
        match *outcomes.get(usize::from(wait.op)).ok_or(libc::EINVAL)? {
            false if queue.as_ref().is_some_and(|queue| queue.is_banned()) => Err(libc::EIO),
            holds => Ok(holds),
        }
    })
}
