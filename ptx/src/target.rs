//! What a device can do, as far as the translator cares.

use serde::Serialize;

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
    /// No sub-groups of 32, or only slow or unreliable ones, as on CPUs. Warps then exchange
    /// values through shared memory.
    Absent,
    /// Sub-groups of 32, formed from linear thread numbers as warps are.
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Doubles {
    Native,
    /// The vendor's compiler emulates them when asked to.
    Emulated,
    Absent,
}

/// The limits, extensions and quirks of one device.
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
    /// The compiler's vectoriser misjudges how some values differ between work-items.
    pub faulty_vectoriser: bool,
    /// The compiler forgets that a pointer which it has kept across a barrier leads to a local
    /// variable, and moves loads of that variable past stores. Local arguments are safe.
    pub loses_local_variables: bool,
    /// The compiler takes LLVM's intrinsics by name. They beat OpenCL's functions in a branch,
    /// where it masks each operand of each call.
    pub llvm_intrinsics: bool,
    /// Floating-point atomic addition beats a compare-and-swap loop.
    pub float_atomics: bool,
    /// The `native_` functions, other than sine and cosine, are as accurate as PTX's `.approx`
    /// instructions on normal numbers. Those of Intel's CPU runtime are not.
    pub native_math: bool,
    /// So does that of doubles.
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
    pub const NAMES: [&str; 8] = ["cpu", "tgllp", "dg2", "mtl", "pvc", "bmg", "pocl", "nvidia"];

    /// A typical device of a family. The driver starts from one and fills in what it measures.
    pub fn named(name: &str) -> Option<Self> {
        let cpu = Self {
            language: Language::SpirV,
            warps: Warps::Absent,
            doubles: Doubles::Native,
            vectorising_cpu: true,
            lane_hints: false,
            faulty_vectoriser: false,
            loses_local_variables: false,
            llvm_intrinsics: false,
            float_atomics: false,
            native_math: false,
            double_atomics: false,
            bit_instructions: false,
            dot_product: false,
            clock: true,
            short_offsets: false,
            exact_division_option: false,
            shared_bytes: 256 << 10,
            argument_bytes: 1024,
        };
        let gpu = Self {
            warps: Warps::Linear,
            vectorising_cpu: false,
            float_atomics: true,
            native_math: true,
            bit_instructions: true,
            dot_product: true,
            short_offsets: true,
            exact_division_option: true,
            shared_bytes: 64 << 10,
            ..cpu
        };
        Some(match name {
            "cpu" => Self {
                lane_hints: true,
                faulty_vectoriser: true,
                loses_local_variables: true,
                llvm_intrinsics: true,
                ..cpu
            },
            "pocl" => Self { clock: false, ..cpu },
            "tgllp" => Self { doubles: Doubles::Emulated, float_atomics: false, ..gpu },
            "dg2" => Self { doubles: Doubles::Emulated, ..gpu },
            "mtl" => gpu,
            "pvc" | "bmg" => Self { double_atomics: true, shared_bytes: 128 << 10, ..gpu },
            "nvidia" => Self {
                language: Language::OpenClCWithPtx,
                double_atomics: true,
                bit_instructions: false,
                dot_product: false,
                short_offsets: false,
                shared_bytes: 226 << 10,
                ..gpu
            },
            _ => return None,
        })
    }

    /// The options that every program for this device needs.
    pub fn build_options(&self) -> String {
        let mut options = String::from("-cl-std=CL3.0");
        if self.short_offsets {
            options += " -cl-intel-greater-than-4GB-buffer-required";
        }
        // Xe-LP needs this. Intel's compiler reads it only in a process's first build, and it
        // leaves code without doubles as it is.
        if self.doubles == Doubles::Emulated {
            options += " -igc_opts 'EnableDPEmulation=1'";
        }
        options
    }

    /// Without the features that its language's writer cannot spell.
    pub(crate) fn as_writable(&self) -> Self {
        let spirv = self.language == Language::SpirV;
        let has_float_add = self.language != Language::OpenClC;
        Self {
            bit_instructions: self.bit_instructions && spirv,
            dot_product: self.dot_product && spirv,
            float_atomics: self.float_atomics && has_float_add,
            ..self.clone()
        }
    }
}
