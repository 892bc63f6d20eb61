//! The commands that launch a kernel, as in `shared/source/generated` of Intel's compute runtime.

use crate::bits::{bit, field};
use crate::eu::Bases;
use crate::memory::Memory;
use crate::model::{Generation, Model};
use crate::stop::{Result, fault};

const LOCAL_KIB: [u32; 15] = [0, 1, 2, 4, 8, 16, 32, 64, 24, 48, 96, 128, 192, 256, 384];
const WALK_ORDERS: [[usize; 3]; 6] =
    [[0, 1, 2], [0, 2, 1], [1, 0, 2], [2, 0, 1], [1, 2, 0], [2, 1, 0]];

/// What earlier commands of a queue have set.
#[derive(Clone, Copy, Default)]
pub struct PipelineState {
    pub bases: Bases,
    pub large_registers: bool,
    pub scratch_surface: u32,
    /// The offset of Xe-LP's interface descriptors.
    pub interfaces: u32,
    /// The place and size of Xe-LP's scratch space.
    pub scratch_space: u32,
}

pub struct Walker {
    pub(super) state: PipelineState,
    pub(super) grid: [u32; 3],
    pub(super) entry: u32,
    pub(super) simd: u32,
    /// Of one group.
    pub(super) threads: u32,
    /// The execution mask of a group's last thread.
    pub(super) last_lanes: u32,
    pub(super) local_kib: u32,
    pub(super) binding_table: u32,
    pub(super) rounding_mode: u32,
    pub(super) keeps_subnormals: bool,
    /// The offset of the kernel's arguments.
    pub(super) indirect_data: u32,
    pub(super) payload: Payload,
}

/// What a thread finds in its registers after the header.
pub(super) enum Payload {
    /// Xe-LP's hardware loads the thread's own values, and then the arguments.
    Pushed { own_bytes: u32, shared_bytes: u32 },
    /// Later kernels load whatever else they need themselves.
    Generated { local_ids: Option<LocalIds>, inline_data: Option<[u32; 8]> },
}

pub(super) struct LocalIds {
    pub sizes: [u32; 3],
    /// The axes, fastest first.
    pub order: [usize; 3],
    /// How many axes, from x on, the kernel gets.
    pub axes: usize,
}

impl Walker {
    /// Decodes Xe-LP's `GPGPU_WALKER`.
    pub fn gpgpu(words: &[u32], state: PipelineState, memory: &mut Memory) -> Result<Self> {
        let mut interface = [0; 8];
        let offset = state.interfaces + size_of_val(&interface) as u32 * field(words[1], 0..=5);
        memory.read_words(state.bases.dynamic + u64::from(offset), &mut interface)?;
        let payload = Payload::Pushed {
            own_bytes: 32 * field(interface[5], 16..=31),
            shared_bytes: 32 * field(interface[7], 0..=7),
        };
        let grid = [words[7], words[10], words[12]];
        Ok(Self { grid, last_lanes: words[13], ..Self::new(words, &interface, 6, state, payload)? })
    }

    /// Decodes `COMPUTE_WALKER`, which holds its interface descriptor.
    pub fn compute(words: &[u32], state: PipelineState, generation: Generation) -> Result<Self> {
        let interface = &words[if generation >= Generation::Xe2 { 19 } else { 18 }..];
        let flags = words[4];
        let local_ids = match WALK_ORDERS.get(field(flags, 22..=24) as usize) {
            _ if !bit(flags, 29) => None,
            Some(&order) if field(flags, 19..=21) == 0 => Some(LocalIds {
                sizes: [0, 10, 20].map(|first| field(words[6], first..=first + 9) + 1),
                order,
                axes: (u32::BITS - field(flags, 26..=28).leading_zeros()) as usize,
            }),
            _ => fault!("unsupported order of work-items"),
        };
        let inline_data = bit(flags, 25).then(|| std::array::from_fn(|word| interface[13 + word]));
        Self::new(words, interface, 5, state, Payload::Generated { local_ids, inline_data })
    }

    fn new(
        words: &[u32],
        interface: &[u32],
        sizes_index: usize,
        state: PipelineState,
        payload: Payload,
    ) -> Result<Self> {
        let sizes = interface[sizes_index];
        let Some(&local_kib) = LOCAL_KIB.get(field(sizes, 16..=20) as usize) else {
            fault!("unsupported size of shared local memory");
        };
        Ok(Self {
            state,
            grid: [words[7], words[8], words[9]],
            entry: interface[0] & !63,
            simd: 8 << field(words[4], 30..=31),
            threads: field(sizes, 0..=9),
            last_lanes: words[5],
            local_kib,
            binding_table: field(interface[4], 5..=20) << 5,
            rounding_mode: field(sizes, 22..=23),
            keeps_subnormals: bit(interface[2], 19),
            indirect_data: words[3],
            payload,
        })
    }

    pub(super) fn group_ids(&self) -> impl Iterator<Item = [u32; 3]> {
        let [width, height, depth] = self.grid;
        let plane = move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]));
        (0..depth).flat_map(plane)
    }

    /// How many groups the GPU can hold at once.
    pub(super) fn resident_groups(&self, model: &Model) -> Result<u32> {
        let threads_per_core = model.threads_per_core() >> u32::from(self.state.large_registers);
        let by_threads = threads_per_core.checked_div(self.threads).unwrap_or(0);
        let by_memory = model.local_kib.checked_div(self.local_kib).unwrap_or(by_threads);
        match by_threads.min(by_memory) {
            0 => fault!("{} threads and {} KiB do not fit a core", self.threads, self.local_kib),
            per_core => Ok(per_core * model.cores),
        }
    }
}
