//! The properties behind the named targets. Of the extensions, only those that matter are kept.

use super::{Properties, Vendor};

const INTEL_GPU: &str = "cl_khr_extended_bit_ops cl_khr_integer_dot_product cl_khr_fp16";
const XE_HPG: &str = "cl_intel_create_buffer_with_properties";
const XE2: &str = "cl_intel_subgroup_matrix_multiply_accumulate_tf32";
const FP64: &str = "cl_khr_fp64";

impl Properties {
    /// Intel's GPUs were recorded from its driver over the emulator, except that `pvc` is `bmg`
    /// without atomic operations on the host's memory.
    pub fn named(name: &str) -> Option<Self> {
        let cpu = Self {
            is_cpu: true,
            extensions: FP64.into(),
            takes_spirv: true,
            local_bytes: 256 << 10,
            argument_bytes: 1024,
            group_items: 8192,
            host_atomics: true,
            has_fma: true,
            ..Self::default()
        };
        let tgllp = Self {
            vendor: Vendor::Intel,
            driver_version: "26.27.039122".into(),
            extensions: INTEL_GPU.into(),
            takes_spirv: true,
            sub_group_sizes: vec![8, 16, 32],
            local_bytes: 64 << 10,
            argument_bytes: 2048,
            group_items: 512,
            float_atomic_add: true,
            host_atomics: true,
            ..Self::default()
        };
        let mtl = Self {
            extensions: [INTEL_GPU, XE_HPG, FP64].join(" "),
            exact_division_option: true,
            group_items: 1024,
            ..tgllp.clone()
        };
        let bmg = Self {
            extensions: [INTEL_GPU, XE_HPG, XE2, FP64].join(" "),
            sub_group_sizes: vec![16, 32],
            independent_sub_groups: true,
            local_bytes: 128 << 10,
            ..mtl.clone()
        };
        Some(match name {
            "cpu" => Self {
                vendor: Vendor::Intel,
                extensions: [FP64, "cl_khr_kernel_clock"].join(" "),
                ..cpu
            },
            "pocl" => cpu,
            "tgllp" => tgllp,
            "dg2" => Self { extensions: [INTEL_GPU, XE_HPG].join(" "), host_atomics: false, ..mtl },
            "mtl" => mtl,
            "pvc" => Self { host_atomics: false, ..bmg },
            "bmg" => bmg,
            "nvidia" => Self {
                vendor: Vendor::Nvidia,
                extensions: FP64.into(),
                local_bytes: 48 << 10,
                argument_bytes: 4352,
                group_items: 1024,
                exact_division_option: true,
                ..Self::default()
            },
            _ => return None,
        })
    }
}
