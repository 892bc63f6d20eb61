//! What the translator knows of a device: its limits, features, tuning and workarounds.

mod properties;
mod recorded;
pub mod released;
mod workaround;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::interface::Interface;
pub use properties::{Properties, Vendor};
pub use workaround::Workaround;

/// The form of code that a device takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Language {
    SpirV,
    OpenClC,
    /// OpenCL C, with inline PTX for the primitives that NVIDIA's compiler lacks.
    OpenClCWithPtx,
}

/// How well a device's sub-groups stand in for warps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Warps {
    /// No sub-groups of 32, or only slow or unreliable ones, as on CPUs. A block whose
    /// threads communicate is then one work-item, and a warp is explicit vectors.
    Absent,
    /// Sub-groups of 32, formed from linear thread numbers as warps are.
    Linear,
}

/// What goes on running while a part of a work-group spins or waits at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub enum Progress {
    /// Nothing is sure to. Before Xe2, Intel's hardware threads run in fused pairs.
    None,
    /// The other sub-groups. A barrier counts them, at whichever instruction each arrives.
    SubGroups,
    /// All other threads. The hardware has CUDA's warp operations and barriers.
    Lanes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Doubles {
    Native,
    /// The vendor's compiler emulates them when asked to.
    Emulated,
    Absent,
}

/// How an access gets past the caches that other blocks do not see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub enum Caches {
    /// A volatile access does.
    Coherent,
    /// Intel's built-in functions for the load/store cache name the levels to bypass.
    Controlled,
    /// Only an atomic operation or a fence is sure to.
    Unknown,
}

/// Made by [`Target::of`], for real and named devices alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Target {
    pub language: Language,
    pub limits: Limits,
    pub features: Features,
    pub(crate) tuning: Tuning,
    workarounds: BTreeSet<Workaround>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// Local memory for one work-group.
    pub shared_bytes: u32,
    /// The most bytes that a kernel's arguments may take.
    pub argument_bytes: u32,
    /// The most work-items in a work-group. In a larger block each runs two threads.
    pub group_items: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Features {
    pub warps: Warps,
    pub progress: Progress,
    pub doubles: Doubles,
    pub caches: Caches,
    /// Atomic operations work on the host's memory.
    pub host_atomics: bool,
    /// Device addresses may have their top bits set. See [`ptx_ir::abi::address`].
    pub(crate) negative_addresses: bool,
    /// The hardware adds floats atomically.
    pub(crate) float_atomics: bool,
    /// The hardware adds doubles atomically.
    pub(crate) double_atomics: bool,
    /// The `native_` functions, other than sine and cosine, are as accurate as PTX's `.approx`
    /// instructions on normal numbers. Those of Intel's CPU runtime are not.
    pub(crate) native_math: bool,
    /// `SPV_KHR_bit_instructions`.
    pub(crate) bit_instructions: bool,
    /// `SPV_KHR_integer_dot_product`, or `dp4a`.
    pub(crate) dot_product: bool,
    /// Intel's `dpas` with 16 columns, which a sub-group of 32 can use.
    pub(crate) matrix_units: bool,
    /// `cl_khr_fp16`, with subnormals and a fused multiply-add.
    pub(crate) half_arithmetic: bool,
    /// A sub-group reduces as [`ptx_ir::Group::Reduce`] says.
    pub(crate) reductions: bool,
    /// `cl_khr_kernel_clock`.
    pub(crate) clock: bool,
    /// Intel's built-in function that reads a GPU's count of cycles.
    pub(crate) cycle_counter: bool,
    /// The compiler takes the option that makes division and square root exact.
    pub(crate) exact_division_option: bool,
}

/// Choices that affect only speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Tuning {
    /// Work-items are the SIMD lanes of a CPU, whose compiler finds consecutive accesses only in
    /// offsets from a pointer.
    pub(crate) vectorising_cpu: bool,
    /// The compiler takes hints on how many work-items make a vector.
    pub(crate) lane_hints: bool,
    /// The compiler takes LLVM's intrinsics by name. They beat OpenCL's functions in a branch,
    /// where it masks each operand of each call.
    pub(crate) llvm_intrinsics: bool,
    /// The size of a CPU's vector registers.
    pub(crate) vector_bytes: u32,
    /// A shift of 64 bits is one instruction.
    pub(crate) long_shifts: bool,
    /// A lane of a sub-group of 32 has few registers, and the compiler does little to spare them.
    pub(crate) few_registers: bool,
    /// If a kernel can ask for twice the registers: the words that such a lane has otherwise.
    pub(crate) small_register_words: Option<u32>,
}

impl Target {
    /// The names that [`Target::named`] knows.
    pub const NAMES: [&str; 8] = ["cpu", "tgllp", "dg2", "mtl", "pvc", "bmg", "pocl", "nvidia"];

    /// A typical device of a family.
    pub fn named(name: &str) -> Option<Self> {
        Properties::named(name).as_ref().map(Self::of)
    }

    pub(crate) fn needs(&self, workaround: Workaround) -> bool {
        self.workarounds.contains(&workaround)
    }

    /// The compiler takes vectors of any width, with LLVM's masked accesses.
    pub(crate) fn takes_vectors(&self) -> bool {
        self.tuning.llvm_intrinsics && self.language == Language::SpirV
    }

    /// The options that every program for this device needs.
    pub fn build_options(&self) -> String {
        let mut options = String::from("-cl-std=CL3.0");
        if self.needs(Workaround::ShortOffsets) {
            options += " -cl-intel-greater-than-4GB-buffer-required";
        }
        // Intel's compiler reads these only in a process's first build, so every program has them.
        // They leave code without doubles as it is.
        if self.features.doubles == Doubles::Emulated {
            options += " -igc_opts 'EnableDPEmulation=1";
            if self.needs(Workaround::StackCalls) {
                options += ",EmulationFunctionControl=2";
            }
            options += "'";
        }
        options
    }

    /// The options that one translated kernel needs.
    pub fn build_options_for(&self, kernel: &Interface) -> String {
        let mut options = self.build_options();
        if kernel.exact_division && self.features.exact_division_option {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        if kernel.unoptimised {
            options += " -cl-opt-disable";
        }
        if self.emulates_doubles(kernel) {
            options += " -cl-fp64-gen-emu";
        }
        options
    }

    pub fn emulates_doubles(&self, kernel: &Interface) -> bool {
        kernel.uses_doubles && self.features.doubles == Doubles::Emulated
    }

    /// Without the features that its language's emitter cannot spell.
    pub(crate) fn as_writable(&self) -> Self {
        let mut features = self.features;
        if self.language != Language::SpirV {
            features.bit_instructions = false;
            features.matrix_units = false;
            features.reductions = false;
            features.cycle_counter = false;
            features.half_arithmetic = false;
            if features.caches == Caches::Controlled {
                features.caches = Caches::Unknown;
            }
        }
        if self.language == Language::OpenClC {
            features.float_atomics = false;
            features.dot_product = false;
        }
        Self { features, ..self.clone() }
    }
}
