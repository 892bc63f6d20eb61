//! One kernel on one device: its limits, and the variants built so far.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock};

use ext::cuda::*;
use parking_lot::Mutex;
use ptx::Variant;
use ptx::abi::Argument;

use super::own_kernel::OpenClC;
use super::{AttributeOverrides, Attributes, CompiledKernel, Failure};
use crate::Result;
use crate::device::{Device, DeviceContext};
use crate::settings::SETTINGS;

/// How many block shapes get a build of their own. Further ones share a general build.
const SPECIALISED_SHAPES: usize = 4;
/// After this many builds, further kinds of textures share code that tests the kind as it runs.
const SPECIALISED_FOR_TEXTURES: usize = 4;
/// Dynamic shared memory that has to be built in comes in steps, which bounds the number of builds.
const SHARED_STEP_BYTES: u32 = 16 << 10;
const SPARE_BUFFER_STEP: usize = 16;
/// A kernel that is launched more often than this is worth building for its block shape.
const GENERIC_LAUNCHES: u32 = 100;

/// Filled by the first thread that needs the variant, while the others wait for it alone.
type Pending = Arc<OnceLock<Result<Arc<CompiledKernel>>>>;

/// What a launch asks of a build.
#[derive(Clone, Copy)]
pub struct Needs<'a> {
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stack_bytes: u32,
    pub texture_kinds: &'a [(u32, u32)],
    pub spare_buffers: usize,
}

#[derive(Clone)]
struct Entry {
    variant: Variant,
    spare_buffers: usize,
    pending: Pending,
}

pub struct Found {
    pub build: Arc<CompiledKernel>,
    /// It was not ready when it was asked for.
    pub waited: bool,
}

pub struct JitKernel {
    pub module: Arc<ptx::Module>,
    index: usize,
    /// What runs in place of the PTX.
    pub(super) opencl_c: Option<Arc<OpenClC>>,
    pub(super) device: &'static Device,
    name: OnceLock<CString>,
    resources: OnceLock<Result<ptx::Resources>>,
    pub(super) overrides: AttributeOverrides,
    builds: Mutex<Vec<Entry>>,
    generic_launches: AtomicU32,
    pub first_launch: Once,
}

fn variant(block: Option<[u32; 3]>, one_dimensional: bool, stack_bytes: u32) -> Variant {
    let (force_scheduled, check) = (SETTINGS.force_scheduled, SETTINGS.check);
    Variant { block, one_dimensional, stack_bytes, force_scheduled, check, ..Variant::default() }
}

impl JitKernel {
    pub(super) fn new(
        module: Arc<ptx::Module>,
        index: usize,
        opencl_c: Option<Arc<OpenClC>>,
        device: &'static Device,
    ) -> Self {
        Self {
            module,
            index,
            opencl_c,
            device,
            name: OnceLock::new(),
            resources: OnceLock::new(),
            overrides: AttributeOverrides::default(),
            builds: Mutex::default(),
            generic_launches: AtomicU32::new(0),
            first_launch: Once::new(),
        }
    }

    pub fn kernel(&self) -> &ptx::Kernel {
        &self.module.kernels()[self.index]
    }

    pub fn name(&self) -> &CStr {
        self.name.get_or_init(|| CString::new(self.kernel().name.as_bytes()).unwrap_or_default())
    }

    pub fn parameter_bytes(&self) -> usize {
        self.kernel().parameter_bytes as usize
    }

    pub fn max_threads(&self) -> u32 {
        let most = self.device.profile.limits.block_threads;
        let bound = self.kernel().max_threads.or(self.kernel().required_threads);
        bound.map_or(most, |sizes| sizes.into_iter().fold(1, u32::saturating_mul).min(most))
    }

    pub fn resources(&self) -> Result<&ptx::Resources> {
        let measure = || self.module.resources(self.kernel()).map_err(|it| self.report(it.into()));
        self.resources.get_or_init(measure).as_ref().map_err(|&error| error)
    }

    pub fn attributes(&self) -> Attributes<'_> {
        Attributes { code: self, overrides: &self.overrides }
    }

    /// The build for a launch, made now if need be.
    pub fn build(&self, backend: &DeviceContext, needs: Needs) -> Result<Found> {
        let found = self.build_variant(backend, needs, None)?;
        let (profile, shared_bytes) = (&self.device.profile, needs.shared_bytes);
        match found.build.interface.arguments.last() {
            Some(&Argument::SharedMemory { fixed_bytes })
                if fixed_bytes + shared_bytes > profile.local_argument_bytes =>
            {
                let most = profile.target.limits.shared_bytes.saturating_sub(fixed_bytes);
                let room =
                    shared_bytes.next_multiple_of(SHARED_STEP_BYTES).min(most).max(shared_bytes);
                self.build_variant(backend, needs, Some(room))
            }
            _ => Ok(found),
        }
    }

    fn build_variant(
        &self,
        backend: &DeviceContext,
        needs: Needs,
        dynamic_shared_bytes: Option<u32>,
    ) -> Result<Found> {
        let Needs { block, stack_bytes, texture_kinds, .. } = needs;
        let spare_buffers = needs.spare_buffers.next_multiple_of(SPARE_BUFFER_STEP);
        let mut builds = self.builds.lock();
        let one_dimensional = block[1..] == [1, 1];
        let is_known = builds.iter().any(|it| it.variant.texture_kinds == texture_kinds);
        let has_room = is_known || builds.len() < SPECIALISED_FOR_TEXTURES;
        let texture_kinds = if has_room { texture_kinds } else { &[] };
        let find = |block| {
            builds.iter().position(|entry @ Entry { variant, pending, .. }| {
                let any_stack =
                    || matches!(pending.get(), Some(Ok(it)) if !it.interface.uses_stack);
                (variant.block, variant.one_dimensional) == (block, one_dimensional)
                    && variant.texture_kinds == texture_kinds
                    && entry.spare_buffers == spare_buffers
                    && variant.dynamic_shared_bytes == dynamic_shared_bytes
                    && (variant.stack_bytes == stack_bytes || any_stack())
            })
        };
        let needs_own = self.device.profile.needs_own_build(block);
        let block = Some(block).filter(|_| {
            needs_own || builds.len() < SPECIALISED_SHAPES || find(Some(block)).is_some()
        });
        let index = find(block).unwrap_or_else(|| {
            let variant = Variant {
                dynamic_shared_bytes,
                texture_kinds: texture_kinds.into(),
                ..variant(block, one_dimensional, stack_bytes)
            };
            builds.push(Entry { variant, spare_buffers, pending: Pending::default() });
            builds.len() - 1
        });
        if let Some(Ok(build)) = builds[index].pending.get()
            && !build.is_generic
        {
            return Ok(Found { build: build.clone(), waited: false });
        }
        let Entry { variant, pending, .. } = builds[index].clone();
        drop(builds);
        let waited = pending.get().is_none();

        let is_cold =
            !needs_own && self.generic_launches.load(Ordering::Relaxed) < GENERIC_LAUNCHES;
        let make = || {
            CompiledKernel::new(self, backend, &variant, spare_buffers, is_cold)
                .map_err(|it| self.refuse(it))
        };
        let build = pending.get_or_init(|| make().map(Arc::new)).clone();
        let is_outgrown = build.as_ref().is_ok_and(|build| build.is_generic)
            && self.generic_launches.fetch_add(1, Ordering::Relaxed) >= GENERIC_LAUNCHES;
        if is_outgrown || matches!(build, Err(CUDA_ERROR_OUT_OF_MEMORY | CUDA_ERROR_DEINITIALIZED))
        {
            self.builds.lock().retain(|other| !Arc::ptr_eq(&other.pending, &pending));
        }
        Ok(Found { build: build?, waited })
    }

    /// Fills the cache. A size of 0 stands for any.
    pub fn precompile(&self, backend: &DeviceContext, block: [u32; 3], stack_bytes: u32) -> Result {
        let known = Some(block).filter(|block| !block.contains(&0));
        let variant = variant(known, block[1..] == [1, 1], stack_bytes);
        CompiledKernel::new(self, backend, &variant, 0, false)
            .map(drop)
            .map_err(|it| self.report(it))
    }

    /// Reports a failed build, with CUDA's own error if the kernel is too large for the device.
    fn refuse(&self, failure: Failure) -> CUresult {
        let most = self.device.profile.target.limits.shared_bytes;
        let too_large = self.module.resources(self.kernel()).is_ok_and(|it| it.shared_bytes > most);
        let code = if too_large { CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES } else { failure.code };
        self.report(Failure { code, ..failure })
    }

    fn report(&self, failure: Failure) -> CUresult {
        let message = format!("kernel {} cannot run: {}", self.kernel().name, failure.message);
        Failure { message, ..failure }.report()
    }
}
