//! Other people's programs and libraries, installed on demand under `target/tools`.
//!
//! Each function returns at once when its tool is there. Only g++ and libclang need root,
//! since they must be system packages.

mod apt;
mod intel_gpu;
mod libraries;
mod wheels;
pub mod windows;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files;
use crate::process::{CommandExt, command};
pub use intel_gpu::{GpuDriver, ocloc};
pub use libraries::{library_headers, library_symbols};
pub use wheels::{Wheels, pip_arguments};

const CPU_RUNTIME: Wheels = Wheels {
    name: "cpu-runtime",
    what: "Intel's OpenCL runtime for CPUs",
    pins: &[
        "intel-opencl-rt==2026.2.1",
        "intel-cmplr-lib-rt==2026.2.1",
        "intel-cmplr-lic-rt==2026.2.1",
        "tbb==2023.2.0",
        "tcmlib==1.6.0",
    ],
    for_python: false,
};

const NVCC: Wheels = Wheels {
    name: "nvcc",
    what: "NVIDIA's CUDA compiler, which comes under NVIDIA's licence",
    pins: &[
        "nvidia-cuda-nvcc==13.0.88",
        "nvidia-cuda-crt==13.0.88",
        "nvidia-nvvm==13.0.88",
        "nvidia-cuda-cccl==13.0.85",
        "nvidia-cuda-runtime==13.0.96",
    ],
    for_python: false,
};

const PYTHON_PACKAGES: Wheels = Wheels {
    name: "python",
    what: "NumPy and pytest",
    pins: &[
        "numpy==2.4.6",
        "pytest==9.2.0",
        "iniconfig==2.3.1",
        "packaging==26.4",
        "pluggy==1.7.0",
        "pygments==2.21.1",
    ],
    for_python: true,
};

const LINTERS: Wheels = Wheels {
    name: "linters",
    what: "ruff and mypy",
    pins: &[
        "ruff==0.17.8",
        "mypy==2.5.0",
        "ast-serialize==0.13.1",
        "librt==0.17.0",
        "mypy-extensions==1.2.0",
        "pathspec==1.1.1",
        "typing-extensions==4.16.0",
    ],
    for_python: true,
};

/// The shared CUDA runtimes that the tests run on: release, wheel, and library in the wheel.
pub const SHARED_RUNTIMES: [(&str, &str, &str); 4] = [
    ("11.8", "nvidia-cuda-runtime-cu11==11.8.89", "nvidia/cuda_runtime/lib/libcudart.so.11.0"),
    ("12.9", "nvidia-cuda-runtime-cu12==12.9.79", "nvidia/cuda_runtime/lib/libcudart.so.12"),
    ("13.0", "nvidia-cuda-runtime==13.0.96", "nvidia/cu13/lib/libcudart.so.13"),
    ("13.5", "nvidia-cuda-runtime==13.5.76", "nvidia/cu13/lib/libcudart.so.13"),
];

/// The folder of a tool. `fill` is given an empty one, unless it has been run for this `version`.
fn install(name: &str, version: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    const STAMP: &str = "installed.txt";
    let place = files::make_folder(files::root().join("target/tools"))?.join(name);
    let is_current = || fs::read_to_string(place.join(STAMP)).is_ok_and(|found| found == version);
    if !is_current() {
        let scratch = files::scratch(name)?;
        let folder = files::make_folder(scratch.path().join(name))?;
        fill(&folder).with_context(|| format!("cannot install {name}"))?;
        fs::write(folder.join(STAMP), version)?;
        // Another task may have finished first, and be using its copy.
        if !is_current() {
            files::replace_folder(&folder, &place)?;
        }
    }
    Ok(place)
}

fn announce(what: &str, source: &str, packages: &[&str]) {
    eprintln!("Downloading {what} from {source} into target/tools: {}", packages.join(" "));
}

/// The folder that holds `libintelocl.so`, and an OpenCL loader too.
pub fn cpu_runtime() -> Result<PathBuf> {
    Ok(CPU_RUNTIME.install()?.join("lib"))
}

/// Debian's build of the reference BLAS and of its testers, unpacked as if the folder were `/`.
pub fn netlib() -> Result<PathBuf> {
    apt::unpack("libblas-test", "Netlib's BLAS testers")
}

/// The folder of SciPy, whose FFT the libraries' benchmark takes as its peer.
pub fn scipy() -> Result<PathBuf> {
    Wheels { name: "scipy", what: "SciPy", pins: &["scipy==1.17.1"], for_python: true }.install()
}

pub fn nvcc() -> Result<PathBuf> {
    if files::find_program("g++").is_none() {
        apt::install_on_system("g++", "nvcc needs a C++ compiler")?;
    }
    let toolkit = NVCC.install()?.join("nvidia/cu13");
    // nvcc looks for its libraries where a full toolkit has them.
    if !toolkit.join("lib64").exists() {
        files::link("lib", &toolkit.join("lib64"))?;
    }
    Ok(toolkit.join("bin/nvcc"))
}

/// The unpacked wheel of one of [`SHARED_RUNTIMES`], headers included.
pub fn shared_runtime(release: &str, pin: &str) -> Result<PathBuf> {
    let (name, what) = (format!("cudart-{release}"), format!("NVIDIA's CUDA runtime {release}"));
    Wheels { name: &name, what: &what, pins: &[pin], for_python: false }.install()
}

/// The folder of the newest `cuda.h`, with the libclang that bindgen reads it by.
pub fn cuda_headers() -> Result<PathBuf> {
    if !system_has_library("libclang.so") && !system_has_library("libclang-1") {
        apt::install_on_system("libclang-dev", "bindgen needs libclang")?;
    }
    let [.., (release, pin, _)] = SHARED_RUNTIMES;
    Ok(shared_runtime(release, pin)?.join("nvidia/cu13/include"))
}

pub fn system_has_library(name: &str) -> bool {
    command("/sbin/ldconfig").arg("-p").read().is_ok_and(|libraries| libraries.contains(name))
}

/// A folder for `PYTHONPATH`.
pub fn python_packages() -> Result<PathBuf> {
    PYTHON_PACKAGES.install()
}

/// A folder for `PYTHONPATH`, which also holds `bin/ruff`.
pub fn linters() -> Result<PathBuf> {
    LINTERS.install()
}

pub fn spirv_val() -> Result<PathBuf> {
    system_program("spirv-val", "spirv-tools", "the SPIR-V validator")
}

pub fn patchelf() -> Result<PathBuf> {
    system_program("patchelf", "patchelf", "an editor of ELF files")
}

/// The program on `PATH`, or else a private copy from the system's package.
fn system_program(name: &str, package: &str, what: &str) -> Result<PathBuf> {
    match files::find_program(name) {
        Some(installed) => Ok(installed),
        None => Ok(apt::unpack(package, what)?.join("usr/bin").join(name)),
    }
}

/// The folder of PoCL's `.icd` file.
pub fn pocl() -> Result<PathBuf> {
    const PIN: &str = "pocl-cpu=7.1";
    // A Conda environment cannot be moved, so this one is made in its place.
    let place = files::root().join("target/tools/pocl-7.1");
    let vendors = place.join("etc/OpenCL/vendors");
    if !vendors.join("pocl.icd").exists() {
        let micromamba = files::find_program("micromamba")
            .context("PoCL is installed with micromamba: put that on PATH")?;
        announce("PoCL", "conda-forge", &[PIN]);
        let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", PIN, "--prefix"];
        command(micromamba).args(create).arg(&place).read()?;
    }
    Ok(vendors)
}
