//! The libraries that we replace, and the names of their files. `xtask` includes this file too.

/// One of NVIDIA's libraries that we replace.
pub struct Library {
    pub title: &'static str,
    /// The file's name, between `lib` and `.so`.
    pub stem: &'static str,
    /// The sonames' numbers from CUDA 11 to 13, with the newest first.
    pub majors: &'static [u32],
    /// Each symbol's version is the soname.
    pub has_symbol_versions: bool,
}

const fn library(title: &'static str, stem: &'static str, majors: &'static [u32]) -> Library {
    Library { title, stem, majors, has_symbol_versions: true }
}

pub const LIBRARIES: [Library; 8] = [
    library("cuBLAS", "cublas", &[13, 12, 11]),
    library("cuBLASLt", "cublasLt", &[13, 12, 11]),
    library("cuFFT", "cufft", &[12, 11, 10]),
    library("cuRAND", "curand", &[10]),
    library("cuDNN", "cudnn", &[9]),
    library("cuSOLVER", "cusolver", &[12, 11]),
    library("cuSPARSE", "cusparse", &[12, 11]),
    Library { has_symbol_versions: false, ..library("NCCL", "nccl", &[2]) },
];

impl Library {
    pub fn sonames(&self) -> impl Iterator<Item = String> {
        self.majors.iter().map(|major| format!("lib{}.so.{major}", self.stem))
    }

    pub fn dlls(&self) -> impl Iterator<Item = String> {
        self.majors.iter().map(|major| format!("{}64_{major}.dll", self.stem))
    }
}

/// One file holds the code of all the libraries, and exports each function with this before its name.
pub const SYMBOL_PREFIX: &str = "zluda_";
