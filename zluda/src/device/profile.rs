//! Turns a device's properties into what the translator and the launches need. This is the one
//! place that tests for a vendor.

use std::ffi::CString;

use ext::libraries::Traits;
use ptx::abi::{Argument, Implicit, Interface};
use ptx::target::{self, Target, Vendor};
use ptx::{Doubles, Variant, Warps};

use crate::opencl::{Engine, Kind, Properties, Scheme};
use crate::os;
use crate::settings::SETTINGS;

const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;

pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

pub struct Profile {
    pub target: Target,
    pub limits: Limits,
    pub traits: Traits,
    /// Listed before other devices of its kind.
    pub preferred: bool,
    /// A program's binary is machine code, so loading one runs no compiler.
    #[cfg_attr(windows, allow(dead_code))]
    pub has_final_binaries: bool,
    /// What the user must know before trusting its results.
    pub caveat: Option<&'static str>,
    /// An old release of Intel's GPU driver.
    pub has_old_driver: bool,
    /// If the system ends kernels that run for long, what the user can do about it.
    pub watchdog: Option<&'static str>,
    /// Each kernel object holds memory for its local arrays.
    pub has_private_memory: bool,
    /// Kernels can use host memory that OpenCL did not allocate.
    pub reaches_host_memory: bool,
    /// Otherwise they can use registered memory at another address.
    pub aliases_host_memory: bool,
    pub scheme: Scheme,
    /// Managed memory is moved whole, for the kernels that name it.
    pub migrates: bool,
    /// The host may touch managed memory while a kernel runs.
    pub concurrent_managed: bool,
    /// OpenCL's fills are several times slower than a kernel.
    pub slow_fills: bool,
    /// A queued command waits for `clFlush`. Intel's CPU runtime starts it at once.
    pub needs_flush: bool,
    pub engines: Engines,
    /// Kernels of different streams can run at the same time.
    pub concurrent_kernels: bool,
    /// A copy can run beside a kernel.
    pub concurrent_copies: bool,
    /// The most local memory that a kernel's argument can have. More must be built in.
    pub local_argument_bytes: u32,
    /// Makes the compiler leave room for a multiprocessor's worth of threads.
    register_limit: Option<&'static str>,
}

/// The engines to use beside the one that OpenCL gives to every ordinary queue.
#[derive(Default)]
pub struct Engines {
    pub further_compute: Vec<Engine>,
    pub copy: Option<Engine>,
    /// Larger copies are faster on a compute engine.
    pub most_copy_bytes: usize,
}

/// The device as a CUDA device.
#[derive(Clone, Copy)]
pub struct Limits {
    pub block_threads: u32,
    /// Shared memory for a block, unless the kernel asks for more.
    pub shared_bytes: u32,
    pub most_shared_bytes: u32,
    pub multiprocessors: u32,
    /// What one multiprocessor runs at the same time.
    pub resident_threads: u32,
    pub resident_blocks: u32,
}

impl Limits {
    pub fn block(&self) -> [u32; 3] {
        [self.block_threads, self.block_threads, self.block_threads.min(64)]
    }
}

impl Profile {
    /// The error says why the device cannot be used.
    pub fn of(device: &Properties) -> Result<Self, &'static str> {
        if !device.available {
            return Err("is unavailable or has no compiler");
        }
        let nvidia = device.vendor_id == NVIDIA && device.platform_name.starts_with("NVIDIA");
        let reaches_any_svm = nvidia || device.kind == Kind::Cpu && device.fine_grained_svm;
        let scheme = match (device.has_usm(), device.svm && reaches_any_svm) {
            (usm, true) if !usm || SETTINGS.plain_opencl => Scheme::Svm,
            (true, _) => Scheme::Usm,
            _ => return Err("has no unified shared memory"),
        };
        let like_nvidia = nvidia || SETTINGS.plain_opencl;
        let intel = device.vendor_id == INTEL && device.platform_name.starts_with("Intel");
        let intel_gpu = intel && device.kind == Kind::Gpu;
        let described = describe(device, intel, nvidia);
        let mut target = Target::of(&described);
        if SETTINGS.cpu_sub_groups && device.sub_group_sizes.contains(&32) {
            target.features.warps = Warps::Linear;
        }
        let reaches_host_memory =
            !like_nvidia && (device.system_memory || device.kind == Kind::Cpu);
        let engines = if intel_gpu { engines(device) } else { Engines::default() };
        let local_argument_bytes = if like_nvidia { 47 << 10 } else { target.limits.shared_bytes };
        let limits = limits(device, &target);
        Ok(Self {
 limits, traits: traits(&described, &target, &limits),
            target,
            preferred: intel,
            has_final_binaries: intel,
            caveat: is_unreliable_pocl(device).then_some(
                "PoCL miscompiles some kernels with barriers unless POCL_WORK_GROUP_METHOD=cbs is set",
            ),
            has_old_driver: described.has_old_intel_driver(),
            watchdog: intel_gpu.then(|| os::watchdog::cure(device.pci_device_id)).flatten(),
            has_private_memory: intel_gpu,
            reaches_host_memory,
            aliases_host_memory: intel_gpu && !reaches_host_memory && device.shares_host_pages(),
            scheme,
            migrates: scheme == Scheme::Usm && device.migrates(),
            // With SVM, managed memory stays on the host.
            concurrent_managed: scheme == Scheme::Svm || device.concurrent_shared_memory,
            slow_fills: like_nvidia,
            needs_flush: !(intel && device.kind == Kind::Cpu),
            concurrent_kernels: !intel_gpu || !engines.further_compute.is_empty(),
            concurrent_copies: !intel_gpu || engines.copy.is_some(),
            engines,
            local_argument_bytes,
            register_limit: nvidia.then_some("-cl-nv-maxrregcount=64"),
        })
    }

    /// A build for any shape has a work-item for each thread, which this block has too many for.
    pub fn needs_own_build(&self, block: [u32; 3]) -> bool {
        block.iter().product::<u32>() > self.target.limits.group_items
    }

    pub fn has_virtual_memory(&self) -> bool {
        self.reaches_host_memory && os::pages::SUPPORTED
    }

    pub fn build_options(&self, interface: &Interface, variant: &Variant) -> CString {
        let mut options = self.target.build_options_for(interface);
        let cooperates = interface.arguments.contains(&Argument::Hidden(Implicit::GridWorkspace));
        if let Some(limit) = self.register_limit.filter(|_| variant.block.is_none() || cooperates) {
            options = format!("{options} {limit}");
        }
        CString::new(options).unwrap_or_default()
    }

    /// The options for the driver's own kernels.
    pub fn own_build_options(&self) -> CString {
        CString::new(self.target.build_options()).unwrap_or_default()
    }
}

/// A CPU that poses as plain OpenCL gets a GPU's kernels, so that tests can run them quickly.
fn traits(device: &target::Properties, target: &Target, limits: &Limits) -> Traits {
    let has = |extension| device.extensions.split(' ').any(|name| name == extension);
    let has_matrix_units = has("cl_intel_subgroup_matrix_multiply_accumulate")
        && has("cl_intel_subgroup_local_block_io")
        && !device.has_old_intel_driver();
    let narrowest = device.sub_group_sizes.iter().min().map_or(0, |&lanes| lanes as u32);
    Traits {
        vector_bytes: match device.is_cpu && !SETTINGS.plain_opencl {
            true if device.has_avx512 => 64,
            true => 32,
            false => 0,
        },
        units: limits.multiprocessors,
        matrix_columns: if has_matrix_units { narrowest } else { 0 },
        has_large_registers: has_matrix_units || device.vendor == Vendor::Nvidia,
        has_doubles: target.features.doubles != Doubles::Absent,
        emulates_doubles: target.features.doubles == Doubles::Emulated,
    }
}

/// Kernels stay in the first family that runs them, where ordinary queues are. A second one is the
/// render engine, on which a long kernel would freeze the desktop.
fn engines(device: &Properties) -> Engines {
    let families = || (0..).zip(&device.queue_families);
    let compute = families().find(|(_, it)| it.runs_kernels);
    let copy = families().find(|(_, it)| !it.runs_kernels);
    let further = |(family, count)| (1..count).map(|index| Engine { family, index }).collect();
    Engines {
        further_compute: compute.map_or(Vec::new(), |(family, it)| further((family, it.engines))),
        copy: copy.map(|(family, _)| Engine { family, index: 0 }),
        most_copy_bytes: if device.integrated { 1 << 20 } else { usize::MAX },
    }
}

fn is_unreliable_pocl(device: &Properties) -> bool {
    device.platform_name == "Portable Computing Language"
        && std::env::var_os("POCL_WORK_GROUP_METHOD").is_none_or(|method| method != "cbs")
}

fn describe(device: &Properties, intel: bool, nvidia: bool) -> target::Properties {
    let mut it = target::Properties::default();
    it.vendor = match device.kind {
        Kind::Cpu | Kind::Gpu if intel => Vendor::Intel,
        Kind::Gpu if nvidia => Vendor::Nvidia,
        _ => Vendor::Other,
    };
    it.is_cpu = device.kind == Kind::Cpu;
    it.driver_version = device.driver_version.clone();
    it.extensions = device.extensions.clone();
    it.takes_spirv = device.takes_spirv && !SETTINGS.plain_opencl;
    it.sub_group_sizes = device.sub_group_sizes.clone();
    it.independent_sub_groups = device.independent_sub_groups;
    it.group_items = device.group_size;
    it.local_bytes = device.local_bytes;
    it.argument_bytes = device.argument_bytes;
    it.float_atomic_add = device.float_atomic_add;
    it.exact_division_option = device.exact_division_option;
    it.host_atomics = device.host_atomics;
    it.has_fma = std::arch::is_x86_feature_detected!("fma");
    it.has_avx512 = std::arch::is_x86_feature_detected!("avx512f");
    it
}

fn limits(device: &Properties, target: &Target) -> Limits {
    // Programs look these sizes up by compute capability, so reporting more would confuse them.
    let kibibytes = match SETTINGS.capability {
        ..=79 => 64,
        80 | 87 => 163,
        90..=119 => 227,
        _ => 99,
    };
    let most_shared_bytes = target.limits.shared_bytes.min(kibibytes << 10);
    // On a GPU each work-item can run two threads.
    let threads_each =
        if target.features.warps == Warps::Linear && device.group_size >= 512 { 2 } else { 1 };
    let block_threads = (device.group_size * threads_each).min(1024) as u32;
    // Intel's CPU runtime calls all of its cores one sub-slice.
    let units_each = if device.kind == Kind::Gpu { device.units_per_sub_slice.max(1) } else { 1 };
    // Slices times sub-slices would count the cores that are fused off.
    let multiprocessors = device.compute_units / units_each;
    Limits {
        block_threads,
        shared_bytes: most_shared_bytes.min(48 << 10),
        most_shared_bytes,
        multiprocessors: multiprocessors.max(1),
        resident_threads: block_threads,
        // A CPU core runs one work-group to its end before it starts the next.
        resident_blocks: if device.kind == Kind::Cpu { 1 } else { 16 },
    }
}
