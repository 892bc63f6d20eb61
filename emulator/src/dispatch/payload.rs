//! What a thread finds in its registers when it starts.

use super::walker::{LocalIds, Payload, Walker};
use crate::bits::{field, ones};
use crate::clock;
use crate::eu::{Machine, Registers, Thread};
use crate::isa::layout;
use crate::model::Generation;
use crate::stop::Result;

/// The bits of `cr0` that keep subnormal doubles, floats and halves.
const KEEP_SUBNORMALS: u32 = 0x4c0;
/// Execution units are clocked much faster than the command streamer's timestamp.
const CYCLES_PER_TICK: u64 = 100;

pub(super) fn begin_thread(
    walker: &Walker,
    group_id: [u32; 3],
    slot: u32,
    index: u32,
    machine: &mut Machine,
) -> Result<Thread> {
    let generation = machine.model.generation;
    let register_bytes = generation.register_bytes();
    let active =
        ones(walker.simd) & if index + 1 == walker.threads { walker.last_lanes } else { !0 };
    let number = slot * walker.threads + index;
    let mut thread = Thread::new(walker.entry, active);
    let registers = &mut *thread.registers;

    let scratch = match generation {
        Generation::XeLp => scratch_pointer(walker.state.scratch_space, number),
        _ => walker.state.scratch_surface << 10,
    };
    let [x, y, z] = group_id;
    let place_in_group = index | walker.threads << 24;
    let header =
        [walker.indirect_data & !63, x, place_in_group, 0, walker.binding_table, scratch, y, z];
    registers.set_bytes(0, &[0; 64][..register_bytes]);
    registers.set(0, header);
    registers.set(layout::STATE, [position(number, generation), 0, active, active]);
    let subnormals = if walker.keeps_subnormals { KEEP_SUBNORMALS } else { 0 };
    registers.set(layout::CONTROL, walker.rounding_mode << 4 | subnormals);
    registers.set(layout::TIMESTAMP, clock::gpu_ticks() * CYCLES_PER_TICK);

    let mut next = register_bytes;
    match walker.payload {
        Payload::Pushed { own_bytes, shared_bytes } => {
            let shared = walker.state.bases.indirect + u64::from(walker.indirect_data);
            let own = shared + u64::from(shared_bytes + index * own_bytes);
            let words = |start: u64, bytes: u32| (start..start + u64::from(bytes)).step_by(4);
            for address in words(own, own_bytes).chain(words(shared, shared_bytes)) {
                registers.set(next, machine.memory.read_u32(address)?);
                next += 4;
            }
        }
        Payload::Generated { ref local_ids, inline_data } => {
            if let Some(ids) = local_ids {
                let row_bytes = register_bytes.max(2 * walker.simd as usize);
                write_local_ids(ids, index, walker.simd, next, row_bytes, registers);
                next += ids.axes * row_bytes;
            }
            if let Some(data) = inline_data {
                registers.set(next, data);
            }
        }
    }
    Ok(thread)
}

fn write_local_ids(
    ids: &LocalIds,
    thread: u32,
    simd: u32,
    start: usize,
    row_bytes: usize,
    registers: &mut Registers,
) {
    for lane in 0..simd {
        let mut rest = thread * simd + lane;
        for axis in ids.order {
            if axis < ids.axes {
                let offset = start + axis * row_bytes + 2 * lane as usize;
                registers.set(offset, (rest % ids.sizes[axis]) as u16);
            }
            rest /= ids.sizes[axis];
        }
    }
}

/// Xe-LP's pointer to a thread's scratch space. Its low bits number the thread.
fn scratch_pointer(space: u32, thread: u32) -> u32 {
    let bytes_per_thread = 1024 << field(space, 0..=3);
    (space & !1023) + thread * bytes_per_thread + thread
}

/// The place of the `n`th hardware thread, as `sr0.0` gives it: its thread, EU, core and slice.
fn position(n: u32, generation: Generation) -> u32 {
    // Each field is a count of values, and its lowest bit.
    let fields: &[(u32, u32)] = match generation {
        Generation::XeLp => &[(7, 0), (4, 4), (u32::MAX, 7)],
        Generation::XeHpg => &[(8, 0), (4, 4), (u32::MAX, 7)],
        Generation::Xe2 => &[(8, 0), (8, 4), (4, 8), (u32::MAX, 11)],
        Generation::Xe3 => &[(10, 0), (8, 4), (4, 8), (u32::MAX, 14)],
    };
    let (mut rest, mut position) = (n, 0);
    for &(count, lowest_bit) in fields {
        position |= (rest % count) << lowest_bit;
        rest /= count;
    }
    position
}
