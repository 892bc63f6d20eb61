//! From what a device says of itself to a [`Target`].

use ptx_ir::MAX_BLOCK_THREADS;

use super::{
    Caches, Doubles, Features, Language, Limits, Progress, Target, Tuning, Warps, Workaround,
};

/// The year and week of the oldest release of Intel's GPU driver that counts as current. 22.43 is
/// known to be faulty and 26.27 to be sound. This one, between them, is the first with IGC 2.
const FIRST_CURRENT_RELEASE: [u32; 2] = [24, 48];
/// NVIDIA's OpenCL reports only the 48 KiB that a kernel has by default.
const NVIDIA_SHARED_BYTES: u32 = 226 << 10;
const MAX_SHARED_BYTES: u64 = 1 << 20;
/// OpenCL's minimum, which is room enough.
const MAX_ARGUMENT_BYTES: u64 = 1024;

/// Who made both the device and its OpenCL platform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Vendor {
    Intel,
    Nvidia,
    #[default]
    Other,
}

/// A device's answers to `clGetDeviceInfo`, as far as a target depends on them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Properties {
    pub vendor: Vendor,
    pub is_cpu: bool,
    pub driver_version: String,
    /// Names with spaces between them.
    pub extensions: String,
    pub takes_spirv: bool,
    pub sub_group_sizes: Vec<u64>,
    pub independent_sub_groups: bool,
    pub group_items: u64,
    pub local_bytes: u64,
    pub argument_bytes: u64,
    pub float_atomic_add: bool,
    pub exact_division_option: bool,
    pub host_atomics: bool,
    /// For a CPU: it has an instruction for a fused multiply-add.
    pub has_fma: bool,
    pub has_avx512: bool,
}

impl Properties {
    fn has(&self, extension: &str) -> bool {
        self.extensions.split(' ').any(|name| name == extension)
    }

    pub(super) fn has_doubles(&self) -> bool {
        self.has("cl_khr_fp64")
    }

    pub(super) fn is_intel_cpu(&self) -> bool {
        self.vendor == Vendor::Intel && self.is_cpu
    }

    pub(super) fn is_intel_gpu(&self) -> bool {
        self.vendor == Vendor::Intel && !self.is_cpu
    }

    /// Linux's releases are named by year and week, as in 22.43.24595. The numbers of Windows's
    /// start at 27, and never count as old.
    pub fn has_old_intel_driver(&self) -> bool {
        let numbers = self.driver_version.split('.').map_while(|number| number.parse::<u32>().ok());
        let release: Vec<u32> = numbers.take(2).collect();
        self.is_intel_gpu() && release.len() == 2 && release[..] < FIRST_CURRENT_RELEASE[..]
    }

    /// The load/store cache and this extension both came with Xe-HPG.
    pub(super) fn has_load_store_cache(&self) -> bool {
        self.is_intel_gpu() && self.has("cl_intel_create_buffer_with_properties")
    }

    fn features(&self) -> Features {
        let (is_intel_gpu, is_nvidia) = (self.is_intel_gpu(), self.vendor == Vendor::Nvidia);
        let has_warps = is_nvidia || is_intel_gpu && self.sub_group_sizes.contains(&32);
        let has_float_add = self.has_load_store_cache() && self.float_atomic_add;
        Features {
            warps: if has_warps { Warps::Linear } else { Warps::Absent },
            progress: match self.independent_sub_groups {
                _ if is_nvidia => Progress::Lanes,
                true if has_warps => Progress::SubGroups,
                _ => Progress::None,
            },
            doubles: match self.has_doubles() {
                true => Doubles::Native,
                false if is_intel_gpu => Doubles::Emulated,
                false => Doubles::Absent,
            },
            caches: match self.has_load_store_cache() {
                true => Caches::Controlled,
                // Intel's driver turns off the L1 cache of older GPUs (`getMocsIndex`).
                false if is_intel_gpu || is_nvidia || self.is_cpu => Caches::Coherent,
                false => Caches::Unknown,
            },
            host_atomics: self.host_atomics || !is_intel_gpu,
            negative_addresses: !self.is_cpu && !is_nvidia,
            float_atomics: is_nvidia || has_float_add,
            // Intel's GPUs gained the instruction when they dropped sub-groups of 8.
            double_atomics: is_nvidia || has_float_add && !self.sub_group_sizes.contains(&8),
            native_math: is_nvidia || is_intel_gpu,
            bit_instructions: is_intel_gpu && self.has("cl_khr_extended_bit_ops"),
            dot_product: is_nvidia || is_intel_gpu && self.has("cl_khr_integer_dot_product"),
            // Older units have 8 columns and need a sub-group of 8. They lack this format.
            matrix_units: has_warps
                && is_intel_gpu
                && self.has("cl_intel_subgroup_matrix_multiply_accumulate_tf32"),
            half_arithmetic: is_intel_gpu
                && self.has("cl_khr_fp16")
                && !self.has_old_intel_driver(),
            reductions: has_warps && is_intel_gpu && !self.has_old_intel_driver(),
            clock: is_nvidia || self.has("cl_khr_kernel_clock"),
            cycle_counter: is_intel_gpu && !self.has_old_intel_driver(),
            // Intel's compiler takes it even for Xe-LP, which does not report it.
            exact_division_option: is_nvidia || is_intel_gpu || self.exact_division_option,
        }
    }
}

impl Target {
    pub fn of(device: &Properties) -> Self {
        let is_nvidia = device.vendor == Vendor::Nvidia;
        let reported_shared_bytes = device.local_bytes.min(MAX_SHARED_BYTES) as u32;
        Self {
            language: match device.takes_spirv {
                _ if is_nvidia => Language::OpenClCWithPtx,
                true => Language::SpirV,
                false => Language::OpenClC,
            },
            limits: Limits {
                shared_bytes: if is_nvidia { NVIDIA_SHARED_BYTES } else { reported_shared_bytes },
                argument_bytes: device.argument_bytes.min(MAX_ARGUMENT_BYTES) as u32,
                group_items: device
                    .group_items
                    .clamp(MAX_BLOCK_THREADS as u64 / 2, MAX_BLOCK_THREADS.into())
                    as u32,
            },
            features: device.features(),
            tuning: Tuning {
                vectorising_cpu: device.is_cpu,
                lane_hints: device.is_intel_cpu(),
                // Without the instruction, LLVM would call a library that the runtime does not link.
                llvm_intrinsics: device.is_intel_cpu() && device.has_fma,
                vector_bytes: if device.is_cpu && device.has_avx512 { 64 } else { 32 },
                long_shifts: !device.is_intel_gpu() || !device.sub_group_sizes.contains(&8),
                few_registers: device.is_intel_gpu(),
                small_register_words: (device.has_load_store_cache()
                    && !device.has_old_intel_driver())
                .then(|| if device.sub_group_sizes.contains(&8) { 32 } else { 64 }),
            },
            workarounds: Workaround::ALL.into_iter().filter(|it| it.affects(device)).collect(),
        }
    }
}
