//! The driver's own kernels, for copies and fills that OpenCL's commands do badly or not at all.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use ptx::abi::address::{canonical, for_program};

use crate::Result;
use crate::code::compiler::{self, Compiler};
use crate::code::job::Job;
use crate::device::{Buffer, DeviceContext, PerDevice};
use crate::memory::region::{Region, merge};
use crate::opencl::{Kernel, MemObject, Placement, Queue};

/// Up to this many runs, a command for each is as good as a kernel.
pub const FEW_RUNS: usize = 8;
/// Building the kernels takes about as long as this many commands.
const RUNS_WORTH_A_BUILD: usize = 20_000;
const WIDEST_UNIT: usize = 16;
const UNITS_PER_ITEM: usize = 4;
const GROUP_SIZE: usize = 256;
const MOST_GROUPS_ALONG_AN_AXIS: usize = 65535;

#[derive(Default)]
struct State {
    kernels: OnceLock<BlitKernels>,
    /// The runs that the kernels would have moved, had they been built.
    missed_runs: AtomicUsize,
}

static STATES: PerDevice<State> = PerDevice::new();

pub struct BlitKernels {
    copy: Mutex<Kernel>,
    fill: Mutex<Kernel>,
    locate: Mutex<Kernel>,
    backend: &'static DeviceContext,
    group_size: usize,
}

impl DeviceContext {
    /// The kernels, built now if need be.
    pub(super) fn blit_kernels(&self) -> Result<&BlitKernels> {
        if let Some(kernels) = STATES.of(self.device).kernels.get() {
            return Ok(kernels);
        }
        let options = &self.device.profile.own_build_options();
        let job = Job { is_spirv: false, code: include_bytes!("blit.cl"), options };
        // A failure is not worth repeating for the very next copy.
        STATES.of(self.device).missed_runs.store(0, Ordering::Relaxed);
        let built = compiler::on_large_stack(|| Ok(Compiler::new(self).build(job)?));
        let program = built.map_err(|it| it.code)?.program;
        let kernel = |name| program.kernel(&self.opencl, name).map(Mutex::new);
        let group_size = GROUP_SIZE.min(1 << self.device.properties.group_size.max(1).ilog2());
        let (copy, fill, locate) = (kernel(c"copy")?, kernel(c"fill")?, kernel(c"locate")?);
        let kernels =
            BlitKernels { copy, fill, locate, backend: self.device.backend()?, group_size };
        Ok(STATES.of(self.device).kernels.get_or_init(|| kernels))
    }

    /// Where kernels see a buffer. OpenCL has no query for it.
    pub fn locate(&'static self, buffer: &MemObject) -> Result<u64> {
        let answer = Buffer::new(self, Placement::Host, size_of::<u64>())?;
        let mut kernel = self.blit_kernels()?.locate.lock();
        kernel.set_buffer(0, Some(buffer))?;
        kernel.set_value(1, &canonical(answer.address).to_le_bytes())?;
        self.run_now(|queue| Ok(queue.launch(&mut kernel, [1; 3], [1; 3])?))?;
        // SAFETY: the block is aligned host memory, which the kernel has written.
        Ok(for_program(unsafe { (answer.address as *const u64).read() }))
    }

    /// The kernels if they are the better way to move so many runs. They are built once doing
    /// without them has cost as much as the build.
    pub(super) fn blit_kernels_for(&self, runs: usize) -> Option<&BlitKernels> {
        let missed =
            || STATES.of(self.device).missed_runs.fetch_add(runs, Ordering::Relaxed) + runs;
        let worthwhile = runs > FEW_RUNS
            && (STATES.of(self.device).kernels.get().is_some() || missed() >= RUNS_WORTH_A_BUILD);
        worthwhile.then(|| self.blit_kernels().ok())?
    }
}

impl BlitKernels {
    /// BlitKernels can reach both regions, and they do not overlap.
    pub fn copy(&self, queue: &Queue, to: &Region, from: &Region) -> Result {
        self.launch(&self.copy, queue, [to, from], None)
    }

    /// BlitKernels can reach the region.
    pub fn fill(&self, queue: &Queue, to: &Region, pattern: &[u8]) -> Result {
        let word = u64::from_le_bytes(std::array::from_fn(|index| pattern[index % pattern.len()]));
        let fill = |to: &Region| self.launch(&self.fill, queue, [to], Some(word));
        let ([size, 1, 1], _) = merge([to]) else { return fill(to) };
        // Ragged ends must not narrow the units of the whole.
        let head = (to.address.wrapping_neg() as usize % WIDEST_UNIT).min(size);
        let tail = size - (size - head) % WIDEST_UNIT;
        let parts = [0..head, head..tail, tail..size].into_iter().filter(|part| !part.is_empty());
        parts
            .map(|part| Region::own(to.address + part.start as u64, [part.len(), 1, 1]))
            .try_for_each(|part| fill(&part))
    }

    fn launch<const N: usize>(
        &self,
        kernel: &Mutex<Kernel>,
        queue: &Queue,
        regions: [&Region; N],
        pattern: Option<u64>,
    ) -> Result {
        let ([bytes, rows, slices], pitches) = merge(regions);
        let boxes = || {
            std::iter::zip(regions, pitches)
                .flat_map(|(it, [row, slice])| [canonical(it.address) as usize, row, slice])
        };
        let bits = boxes().fold(bytes, |bits, number| bits | number);
        let unit = 1 << (bits | WIDEST_UNIT).trailing_zeros();
        let width = bytes / unit;

        let across = width.next_power_of_two().min(self.group_size);
        let local = [across, self.group_size / across, 1];
        let items = [width.div_ceil(UNITS_PER_ITEM), rows * slices, 1];
        let groups = |axis: usize| items[axis].div_ceil(local[axis]).min(MOST_GROUPS_ALONG_AN_AXIS);
        let global = [0, 1, 2].map(|axis| groups(axis) * local[axis]);

        let arguments = [unit, width, rows, slices].into_iter().chain(boxes());
        let mut kernel = kernel.lock();
        for (index, argument) in arguments.chain(pattern.map(|word| word as usize)).enumerate() {
            kernel.set_value(index, &(argument as u64).to_le_bytes())?;
        }
        if let Some(migration) = &self.backend.migration {
            let moved = migration.reached(regions.map(|region| region.address), None);
            self.backend.opencl.memory.list_shared(&mut kernel, &moved)?;
        }
        Ok(queue.launch(&mut kernel, global, local)?)
    }
}
