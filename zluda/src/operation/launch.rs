//! Kernel launches.

mod pointers;

use std::io::Write;
use std::sync::{Arc, Weak};

use ext::cuda::*;
use ptx::abi::check::{Pointer, Value};
use ptx::abi::{Argument, Implicit};
use smallvec::SmallVec;

use super::InFlight;
use crate::code::{CompiledKernel, Found, Needs};
use crate::context::Limit;
use crate::device::{Buffer, DeviceContext, MAX_GRID, Migration};
use crate::memory::aliases::{self, Alias};
use crate::module::function::Function;
use crate::opencl::{Kernel, Kind, Placement, Queue};
use crate::services::{Services, check, crash};
use crate::settings::SETTINGS;
use crate::texture::Textures;
use crate::{Result, require};
use pointers::Pointers;

const GRID_WORKSPACE_BYTES: usize = 256;
/// Intel's GPUs allow 2,048 bytes of arguments.
const MAX_SPARE_BUFFERS: usize = 128;

/// A kernel's parameters, packed as its PTX lays them out.
pub type Parameters = SmallVec<[u8; 128]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

fn volume(sizes: [u32; 3]) -> u64 {
    sizes.iter().fold(1, |product: u64, &size| product.saturating_mul(size.into()))
}

#[derive(Clone)]
pub struct Launch {
    pub function: Arc<Function>,
    pub shape: Shape,
    pub parameters: Parameters,
    pub cooperative: bool,
    /// The kernel had to be built, or read from the cache.
    pub waited_for_build: bool,
    build: Arc<CompiledKernel>,
    /// The registered memory that the kernel may reach.
    aliases: Vec<Weak<Alias>>,
}

impl Launch {
    /// Checks the launch, and builds the kernel if this is its first use in such a shape.
    pub fn new(
        function: Arc<Function>,
        shape: Shape,
        parameters: Parameters,
        cooperative: bool,
    ) -> Result<Self> {
        let (code, limits) = (&function.code, &function.context.device().profile.limits);
        let within =
            |sizes: [u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&sizes[i]));
        require!(within(shape.grid, MAX_GRID) && within(shape.block, limits.block()))?;
        require!(volume(shape.block) <= code.max_threads().into())?;
        require!(code.kernel().required_threads.is_none_or(|required| required == shape.block))?;
        require!(
            shape.shared_bytes == 0
                || shape.shared_bytes <= function.attributes().max_dynamic_shared_bytes()?,
        )?;
        require!(parameters.len() == code.parameter_bytes())?;
        if cooperative {
            let blocks = function
                .attributes()
                .resident_blocks(volume(shape.block) as u32, shape.shared_bytes as usize)?;
            if volume(shape.grid) > u64::from(blocks * limits.multiprocessors) {
                return Err(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
            }
        }
        let stack_bytes = function.context.limits.get(Limit::StackSize) as u32;
        let texture_kinds = &function.context.part::<Textures>().kinds_among(&parameters);
        let Shape { block, shared_bytes, .. } = shape;
        let needs = Needs { block, shared_bytes, stack_bytes, texture_kinds, spare_buffers: 0 };
        let backend = function.context.backend;
        let mut found = code.build(backend, needs).inspect_err(|&error| {
            // Thrust does not expect a valid launch to be refused, and would go on with wrong results.
            if error == CUDA_ERROR_NOT_SUPPORTED && backend.device.profile.has_old_driver {
                function.context.fail(error);
            }
        })?;
        if !backend.device.profile.target.features.host_atomics {
            pointers::warn_of_host_atomics(&code.kernel().name, &found.build.reach, &parameters);
        }
        let aliases = Self::aliases_reached(&function, &found.build, &parameters)?;
        if !aliases.is_empty() {
            found = code.build(backend, Needs { spare_buffers: aliases.len(), ..needs })?;
        }
        let Found { build, waited: waited_for_build } = found;
        Ok(Self { function, shape, parameters, cooperative, waited_for_build, build, aliases })
    }

    fn aliases_reached(
        function: &Function,
        build: &CompiledKernel,
        parameters: &[u8],
    ) -> Result<Vec<Weak<Alias>>> {
        if !aliases::any() {
            return Ok(Vec::new());
        }
        let mut reached = Pointers::of(&build.reach, parameters).aliases();
        reached.retain(|alias| alias.device == function.context.device().ordinal);
        if reached.len() > MAX_SPARE_BUFFERS {
            log::error!(
                "kernel {} may reach {} ranges of mapped registered memory, and can be given only \
                 {MAX_SPARE_BUFFERS}: use cuMemHostAlloc",
                function.code.kernel().name,
                reached.len()
            );
            return Err(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
        }
        Ok(reached.iter().map(Arc::downgrade).collect())
    }

    /// Does the part of a launch that may block, so that no lock is held meanwhile.
    pub(super) fn prepare(&self) -> Result {
        let context = &self.function.context;
        let services = || context.part::<Services>();
        for argument in &self.build.interface.arguments {
            match argument {
                Argument::Hidden(Implicit::Context) => _ = services().buffer_address(context)?,
                Argument::Hidden(Implicit::Heap) => _ = services().heap_address(context)?,
                Argument::Hidden(Implicit::Signals) => _ = services().signals_address(context)?,
                Argument::Hidden(Implicit::Output) => {
                    services().output_address(context)?;
                    services().collect_output();
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn enqueue(
        &self,
        backend: &'static DeviceContext,
        stream: u64,
        queue: &Queue,
        in_flight: &mut InFlight,
    ) -> Result {
        if backend != self.function.context.backend {
            return Err(CUDA_ERROR_INVALID_HANDLE);
        }
        if backend.device.properties.kind == Kind::Cpu {
            crash::launching(&self.function.context, &self.function.code)?;
        }
        let (object, budget) = (&self.build.object, backend.private_memory_budget());
        backend.kernel_objects.launch(&backend.opencl, object, queue, budget, |kernel| {
            self.set_arguments(kernel, queue, in_flight)?;
            // The buffers behind these arguments may have been made, and be written, only now.
            let is_made_late = |it: &Argument| {
                matches!(
                    it,
                    Argument::Hidden(Implicit::Context | Implicit::Heap | Implicit::Textures)
                )
            };
            if self.build.interface.arguments.iter().any(is_made_late) {
                backend.transfers.precede(queue, &mut 0)?;
            }
            if let Some(mut tally) = SETTINGS.launch_tally.as_ref() {
                let _ = tally.write(b".");
            }
            let (global, local) =
                self.build.interface.work_sizes(self.shape.grid, self.shape.block);
            let Some(migration) = &backend.migration else {
                return Ok(queue.launch(kernel, global, local)?);
            };
            migration.watch_for_early_access();
            let moved = self.managed_reached(migration, stream);
            backend.opencl.memory.list_shared(kernel, &moved)?;
            queue.launch(kernel, global, local)?;
            migration.note_use(&moved, queue)
        })
    }

    fn managed_reached(&self, migration: &Migration, stream: u64) -> Vec<u64> {
        if migration.is_empty() {
            return Vec::new();
        }
        let Pointers { mut words, are_all } = Pointers::of(&self.build.reach, &self.parameters);
        if self.build.interface.arguments.contains(&Argument::Hidden(Implicit::Managed)) {
            words.push(self.function.variables.addresses().managed);
        }
        migration.reached(words, Some(stream).filter(|_| !are_all))
    }

    fn set_arguments(
        &self,
        kernel: &mut Kernel,
        queue: &Queue,
        in_flight: &mut InFlight,
    ) -> Result {
        let interface = &self.build.interface;
        // The table comes last, since it lists the memory that the others have borrowed.
        let is_table =
            |(_, it): &(_, &Argument)| **it == Argument::Hidden(Implicit::Check(Value::Ranges));
        let arguments = interface.arguments.iter().enumerate();
        for (index, argument) in
            arguments.clone().filter(|it| !is_table(it)).chain(arguments.filter(is_table))
        {
            match *argument {
                Argument::Parameter { offset, size } => {
                    kernel.set_value(index, &self.parameters[offset as usize..][..size as usize])
                }
                Argument::Hidden(hidden) => {
                    let value = self.supply(hidden, queue, in_flight)?.to_le_bytes();
                    kernel.set_value(index, &value[..hidden.size() as usize])
                }
                // Some devices refuse a local argument of no size.
                Argument::SharedMemory { fixed_bytes } => {
                    kernel.set_local(index, (fixed_bytes + self.shape.shared_bytes).max(4) as usize)
                }
            }?;
        }
        for spare in 0..self.build.spare_buffers {
            let alias = self.aliases.get(spare).and_then(Weak::upgrade);
            let buffer = alias.as_ref().map(|alias| &alias.buffer);
            kernel.set_buffer(interface.arguments.len() + spare, buffer)?;
        }
        Ok(())
    }

    fn range_around(&self, pointer: Pointer) -> crate::device::quarantine::Range {
        check::range_around(match pointer {
            Pointer::Globals => self.function.variables.addresses().device,
            Pointer::Parameter(offset) => {
                let word = self.parameters.get(offset as usize..).and_then(<[u8]>::first_chunk);
                word.copied().map_or(0, u64::from_le_bytes)
            }
        })
    }

    /// Gives the address of a copy on the device.
    fn upload(&self, bytes: Vec<u8>, queue: &Queue, in_flight: &mut InFlight) -> Result<u64> {
        let backend = self.function.context.backend;
        let block = Buffer::new(backend, Placement::Device, bytes.len())?;
        let (address, from, size) = (block.address, bytes.as_ptr() as u64, bytes.len());
        in_flight.push(Box::new((block, bytes)));
        // SAFETY: both ranges are on loan until the launch is complete.
        unsafe { backend.opencl.memory.copy(queue, address, from, size) }?;
        Ok(address)
    }

    fn supply(&self, hidden: Implicit, queue: &Queue, in_flight: &mut InFlight) -> Result<u64> {
        let Function { context, variables, .. } = &*self.function;
        let mut borrow = |size: usize| {
            let block = Buffer::new(context.backend, Placement::Device, size.max(1))?;
            let address = block.address;
            in_flight.push(Box::new(block));
            Ok::<_, CUresult>(address)
        };
        let memory = &context.backend.opencl.memory;
        Ok(match hidden {
            Implicit::Globals => variables.addresses().device,
            Implicit::Managed => variables.addresses().managed,
            Implicit::Context => context.part::<Services>().buffer_address(context)?,
            Implicit::Output => context.part::<Services>().output_address(context)?,
            Implicit::Textures => context.part::<Textures>().table_address(context)?,
            Implicit::Heap => context.part::<Services>().heap_address(context)?,
            Implicit::Signals => context.part::<Services>().signals_address(context)?,
            Implicit::Parameters if !self.parameters.is_empty() => {
                self.upload(self.parameters.to_vec(), queue, in_flight)?
            }
            Implicit::Check(Value::Ranges) => self.upload(check::table(), queue, in_flight)?,
            Implicit::Check(Value::Start(pointer)) => self.range_around(pointer)[0],
            Implicit::Check(Value::Length(pointer)) => self.range_around(pointer)[1],
            Implicit::Check(Value::Kernel) => check::number_of(&self.function.code),
            Implicit::GridWorkspace if self.cooperative => {
                let address = borrow(GRID_WORKSPACE_BYTES)?;
                // SAFETY: the block is on loan until the launch is complete.
                unsafe { memory.fill(queue, address, &[0; 4], GRID_WORKSPACE_BYTES) }?;
                address
            }
            Implicit::Scratch => {
                let each = self.build.interface.scratch_bytes_per_block;
                borrow(volume(self.shape.grid).saturating_mul(each.into()) as usize)?
            }
            Implicit::Parameters | Implicit::GridWorkspace | Implicit::Zero => 0,
            Implicit::DynamicSharedBytes => self.shape.shared_bytes.into(),
            Implicit::BlockSize(axis) => self.shape.block[usize::from(axis)].into(),
            Implicit::GridSize(axis) => self.shape.grid[usize::from(axis)].into(),
        })
    }
}
