//! Stands in for the driver: loads a case's module, binds its arguments, and interprets it.

use anyhow::{Context, Result, bail, ensure};
use ptx::abi::{Argument, Implicit};
use ptx::target::{Progress, Target, Warps};
use ptx::{Addresses, Job, Module, Segment, Source, Variant};
use ptx_codegen::{Finished, SharedMemory};
use ptx_ir::interpreter::{GlobalMemory, Launch, Schedule};
use ptx_ir::{Level, verify};

use crate::case::{Buffers, Case};

const FUEL: u64 = 400_000_000;

/// At which point of its translation a kernel is interpreted.
#[derive(Clone)]
pub enum Stage {
    Simt {
        detect_races: bool,
    },
    /// The variant's block shape says only whether the kernel is specialised for the launch's.
    OpenCl(Target, Variant),
}

impl Stage {
    pub fn named(target: &str) -> Result<Self> {
        let target =
            Target::named(target).with_context(|| format!("there is no target `{target}`"))?;
        Ok(Self::OpenCl(target, Variant { block: Some([1; 3]), ..Variant::default() }))
    }
}

pub fn run(case: &Case, stage: &Stage) -> Result<Buffers> {
    let source =
        Source { name: "case".into(), text: case.ptx.clone().into(), only_if_needed: false };
    let module = Module::load(vec![source])?;
    let kernel = module.kernel(&case.entry).context("the module lacks the kernel")?;
    let mut device = Device::new(case, &module, kernel)?;
    match stage {
        Stage::Simt { detect_races } => {
            let program = ptx::lower(&module, kernel)?;
            program.functions.iter().try_for_each(|function| verify(function, Level::Simt))?;
            device.run_simt(&program, *detect_races)?;
        }
        Stage::OpenCl(target, variant) => {
            let block = variant.block.and(Some(case.block));
            let variant =
                Variant { block, one_dimensional: case.block[1..] == [1, 1], ..variant.clone() };
            let job = Job::new(&module, kernel, target, &variant).verifying_each_pass();
            device.run_opencl(job.compile()?, target)?;
        }
    }
    let Device { mut memory, buffers, implicit, .. } = device;
    let mut contents = |address| memory.at(address).unwrap_or_default().to_vec();
    ensure!(contents(implicit.signals) == [0; 4], "the kernel reported a fault");
    Ok(buffers.into_iter().map(contents).collect())
}

struct Implicits<'a> {
    case: &'a Case,
    segments: Addresses,
    parameters: u64,
    signals: u64,
    scratch: u64,
}

impl Implicits<'_> {
    fn get(&self, argument: Implicit) -> u64 {
        match argument {
            Implicit::Globals => self.segments.device,
            Implicit::Managed => self.segments.managed,
            Implicit::Parameters => self.parameters,
            Implicit::Signals => self.signals,
            Implicit::Scratch => self.scratch,
            Implicit::BlockSize(axis) => self.case.block[usize::from(axis)].into(),
            Implicit::GridSize(axis) => self.case.grid[usize::from(axis)].into(),
            // The interpreter reports any access through the addresses that are left out.
            _ => 0,
        }
    }
}

struct Device<'a> {
    memory: GlobalMemory,
    buffers: Vec<u64>,
    parameters: Vec<u8>,
    implicit: Implicits<'a>,
}

impl<'a> Device<'a> {
    fn new(case: &'a Case, module: &Module, kernel: &ptx::Kernel) -> Result<Self> {
        let mut memory = GlobalMemory::default();
        let mut allocate = |segment| memory.allocate(vec![0; module.layout(segment).size as usize]);
        let segments =
            Addresses { device: allocate(Segment::Device), managed: allocate(Segment::Managed) };
        for (segment, start) in
            [(Segment::Device, segments.device), (Segment::Managed, segments.managed)]
        {
            for (offset, bytes) in module.initial_contents(segment, segments)? {
                let place =
                    memory.at(start + offset).context("a variable lies outside its segment")?;
                place[..bytes.len()].copy_from_slice(&bytes);
            }
        }
        let (mut parameters, mut buffers) = (vec![0; kernel.parameter_bytes as usize], Vec::new());
        for (given, place) in case.parameters.iter().zip(&kernel.parameters) {
            let mut bytes = given.data.clone();
            if !given.by_value {
                let address = memory.allocate(bytes);
                buffers.push(address);
                bytes = address.to_le_bytes().into();
            }
            bytes.resize(place.size as usize, 0);
            parameters[place.offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        let implicit = Implicits {
            case,
            segments,
            parameters: memory.allocate(parameters.clone()),
            signals: memory.allocate(vec![0; 4]),
            scratch: 0,
        };
        Ok(Self { memory, buffers, parameters, implicit })
    }

    fn run_simt(&mut self, program: &ptx_ir::Program, detect_races: bool) -> Result<()> {
        let launch = Launch {
            functions: &program.functions,
            schedule: Schedule::Warps,
            grid: self.implicit.case.grid,
            block: self.implicit.case.block,
            parameters: &self.parameters,
            implicit: &|argument| self.implicit.get(argument),
            arguments: &[],
            shared_bytes: program.shared_bytes,
            dynamic_shared_start: program.shared_bytes,
            local_bytes: 0,
            fuel: FUEL,
            detect_races,
        };
        launch.run(&mut self.memory)?;
        Ok(())
    }

    fn run_opencl(&mut self, kernel: Finished, target: &Target) -> Result<()> {
        let (case, interface) = (self.implicit.case, &kernel.interface);
        let scratch_bytes = interface.scratch_bytes_per_block * case.grid.iter().product::<u32>();
        self.implicit.scratch = self.memory.allocate(vec![0xcd; scratch_bytes as usize]);
        let mut shared_bytes =
            if let SharedMemory::Variable { bytes } = kernel.shared { bytes } else { 0 };
        let mut arguments = Vec::new();
        for &argument in &interface.arguments {
            match argument {
                Argument::Parameter { offset, size } => {
                    let mut bytes = [0; 8];
                    let size = size as usize;
                    bytes[..size].copy_from_slice(&self.parameters[offset as usize..][..size]);
                    arguments.push(u64::from_le_bytes(bytes));
                }
                Argument::Hidden(argument) => arguments.push(self.implicit.get(argument)),
                Argument::SharedMemory { fixed_bytes } => shared_bytes = fixed_bytes,
            }
        }
        let (global, local) = interface.work_sizes(case.grid, case.block);
        let block = local.map(|size| size as u32);
        if kernel.local_size.is_some_and(|required| required != block) {
            bail!("the work-group is {block:?}, and the kernel requires {:?}", kernel.local_size);
        }
        let services = kernel.services.into_iter().map(|(_, function)| function);
        let launch = Launch {
            functions: &[kernel.function].into_iter().chain(services).collect::<Vec<_>>(),
            schedule: match (target.features.warps, target.features.progress) {
                (Warps::Absent, _) => Schedule::WorkItems,
                (_, Progress::Lanes) => Schedule::Warps,
                (_, Progress::SubGroups) => Schedule::IndependentSubGroups,
                _ => Schedule::SubGroups,
            },
            grid: [0, 1, 2].map(|axis| (global[axis] / local[axis]) as u32),
            block,
            parameters: &[],
            implicit: &|_| 0,
            arguments: &arguments,
            shared_bytes,
            dynamic_shared_start: 0,
            local_bytes: interface.local_bytes,
            fuel: FUEL,
            detect_races: false,
        };
        launch.run(&mut self.memory)?;
        Ok(())
    }
}
