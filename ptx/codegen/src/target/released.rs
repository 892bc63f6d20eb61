//! The flat form of a target, which programs written against the first release use.

use serde::Serialize;

use ptx_ir::MAX_BLOCK_THREADS;

use super::{Caches, Doubles, Features, Language, Limits, Progress, Tuning, Warps, Workaround};
use crate::interface::Interface;

/// A thin front for [`target::Target`](super::Target), which can say more.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Target {
    pub language: Language,
    pub warps: Warps,
    pub doubles: Doubles,
    /// Work-items are the SIMD lanes of a CPU, whose compiler finds consecutive accesses only in
    /// offsets from a pointer.
    pub vectorising_cpu: bool,
    /// The compiler takes hints on how many work-items make a vector.
    pub lane_hints: bool,
    /// The compiler's vectoriser misjudges how some values differ between work-items. It is
    /// never used, so this has no effect.
    pub faulty_vectoriser: bool,
    /// The compiler forgets that a pointer which it has kept across a barrier leads to a local
    /// variable, and moves loads of that variable past stores. Its barriers are never
    /// used, so this has no effect.
    pub loses_local_variables: bool,
    /// The compiler takes LLVM's intrinsics by name. They beat OpenCL's functions in a branch,
    /// where it masks each operand of each call.
    pub llvm_intrinsics: bool,
    /// Floating-point atomic addition beats a compare-and-swap loop.
    pub float_atomics: bool,
    /// The `native_` functions, other than sine and cosine, are as accurate as PTX's `.approx`
    /// instructions on normal numbers. Those of Intel's CPU runtime are not.
    pub native_math: bool,
    /// Atomic addition of doubles beats a compare-and-swap loop.
    pub double_atomics: bool,
    /// `SPV_KHR_bit_instructions`.
    pub bit_instructions: bool,
    /// `SPV_KHR_integer_dot_product`.
    pub dot_product: bool,
    /// `cl_khr_kernel_clock`.
    pub clock: bool,
    /// The compiler gives global accesses 32-bit offsets unless it is told not to.
    pub short_offsets: bool,
    /// The compiler takes the option that makes division and square root exact.
    pub exact_division_option: bool,
    /// Local memory for one work-group.
    pub shared_bytes: u32,
    /// The most bytes that a kernel's arguments may take.
    pub argument_bytes: u32,
}

impl Target {
    /// The names that [`Target::named`] knows.
    pub const NAMES: [&str; 8] = super::Target::NAMES;

    /// A typical device of a family.
    pub fn named(name: &str) -> Option<Self> {
        let target = super::Target::named(name)?;
        let super::Target { language, limits, features, tuning, .. } = target;
        Some(Self {
            language,
            warps: features.warps,
            doubles: features.doubles,
            vectorising_cpu: tuning.vectorising_cpu,
            lane_hints: tuning.lane_hints,
            faulty_vectoriser: tuning.lane_hints,
            loses_local_variables: tuning.lane_hints,
            llvm_intrinsics: tuning.llvm_intrinsics,
            float_atomics: features.float_atomics,
            native_math: features.native_math,
            double_atomics: features.double_atomics,
            bit_instructions: features.bit_instructions,
            dot_product: features.dot_product,
            clock: features.clock,
            short_offsets: target.needs(Workaround::ShortOffsets),
            exact_division_option: features.exact_division_option,
            shared_bytes: limits.shared_bytes,
            argument_bytes: limits.argument_bytes,
        })
    }

    /// The options that every program for this device needs.
    pub fn build_options(&self) -> String {
        super::Target::from(self).build_options()
    }
}

impl From<&Target> for super::Target {
    fn from(flat: &Target) -> Self {
        // Of all devices, only Intel's GPUs have short offsets.
        let is_intel_gpu = flat.short_offsets;
        let is_other_gpu = flat.language != Language::OpenClCWithPtx && !flat.vectorising_cpu;
        let workarounds = [
            (Workaround::SpeculatedDivision, flat.lane_hints),
            (Workaround::ShortOffsets, is_intel_gpu),
            (Workaround::CeilSign, is_intel_gpu),
            (Workaround::DotOperands, is_intel_gpu),
            (Workaround::MergedDots, is_intel_gpu),
            (Workaround::LatchJoins, is_intel_gpu),
            (Workaround::SunkShuffles, is_intel_gpu),
            (Workaround::ShufflesInPlace, is_intel_gpu),
            (Workaround::UniformPhis, is_intel_gpu),
            (Workaround::CombinedAtomics, is_intel_gpu && !flat.float_atomics),
            (Workaround::ConstantArguments, is_intel_gpu),
            (Workaround::LogicalNot, is_intel_gpu),
            (Workaround::StackCalls, flat.doubles == Doubles::Emulated),
        ];
        Self {
            language: flat.language,
            limits: Limits {
                shared_bytes: flat.shared_bytes,
                argument_bytes: flat.argument_bytes,
                group_items: MAX_BLOCK_THREADS,
            },
            features: Features {
                warps: flat.warps,
                progress: if flat.language == Language::OpenClCWithPtx {
                    Progress::Lanes
                } else {
                    Progress::None
                },
                doubles: flat.doubles,
                caches: if is_other_gpu { Caches::Unknown } else { Caches::Coherent },
                host_atomics: true,
                negative_addresses: is_other_gpu,
                float_atomics: flat.float_atomics,
                double_atomics: flat.double_atomics,
                native_math: flat.native_math,
                bit_instructions: flat.bit_instructions,
                dot_product: flat.dot_product,
                clock: flat.clock,
                cycle_counter: false,
                matrix_units: false,
                reductions: false,
                half_arithmetic: false,
                exact_division_option: flat.exact_division_option,
            },
            tuning: Tuning {
                vectorising_cpu: flat.vectorising_cpu,
                lane_hints: flat.lane_hints,
                llvm_intrinsics: flat.llvm_intrinsics,
                vector_bytes: 32,
                long_shifts: false,
                few_registers: is_intel_gpu,
                small_register_words: None,
            },
            workarounds: workarounds.into_iter().filter(|it| it.1).map(|it| it.0).collect(),
        }
    }
}

impl Interface {
    pub fn emulates_doubles(&self, target: &Target) -> bool {
        super::Target::from(target).emulates_doubles(self)
    }

    /// The options that the vendor's compiler must be given.
    pub fn build_options(&self, target: &Target) -> String {
        super::Target::from(target).build_options_for(self)
    }
}
