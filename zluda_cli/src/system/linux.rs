//! Linux. A program is served by the dynamic linker, as its environment asks.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, fs, io};

use anyhow::Result;
use ext::runtimes::{self, TBB, VENDORS};

use super::{Maths, put_first};
use crate::installation::Installation;

pub const DRIVER: &str = "libcuda.so.1";
pub const CPU_RUNTIME: &str = "libintelocl.so";
pub const OPENCL_LOADER: &str = "libOpenCL.so.1";
/// What Intel's copy of the loader needs, and has no search path for.
pub const LOADER_DEPENDENCIES: [&str; 4] =
    ["libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so"];
pub const TRACER: &str = "libzluda_dump.so";
pub const LIBRARIES: &str = "libzluda_libs.so";
const AUDITOR: &str = "libzluda_audit.so";
const NVML: &str = "libnvidia-ml.so.1";
/// The libraries that come with the driver.
pub const COMPANIONS: [&str; 3] = [AUDITOR, TRACER, NVML];
/// The folder, among the libraries, of the programs that stand in for NVIDIA's.
const STAND_INS: &str = "bin";

/// These tell the auditor of the maths libraries: to put them in place of others, or to keep searches from them.
const REPLACING: &str = "ZLUDA_REDIRECT_SONAMES";
const HIDDEN: &str = "ZLUDA_HIDE_SONAMES";

static IGNORES_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores the signal before `main`, and gives a new program the default.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: the runtime is about to do the same.
        let inherited = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        IGNORES_SIGPIPE.store(inherited == libc::SIG_IGN, Relaxed);
    }
    note
};

/// Whether any OpenCL runtime is registered with the system.
pub fn has_opencl_runtimes() -> bool {
    fs::read_dir(VENDORS).is_ok_and(|mut entries| entries.next().is_some())
}

/// Makes a program and its children load these libraries, however they ask for ones of that name.
pub fn redirect(
    command: &mut Command,
    installation: &Installation,
    libraries: &[PathBuf],
    maths: &Maths,
) -> Result<()> {
    let auditor = installation.library(AUDITOR)?;
    // Most programs do without it.
    let nvml = installation.library(NVML).ok();
    // The search path serves tools that link against the driver, and look for its file first.
    put_first(command, "LD_LIBRARY_PATH", &[&installation.libraries])?;
    put_first(command, "LD_AUDIT", &[&auditor])?;
    let mut programs = vec![installation.libraries.join(STAND_INS)];
    if env::var_os("PATH").is_none() {
        programs.extend(["/bin", "/usr/bin"].map(PathBuf::from));
    }
    put_first(command, "PATH", &programs)?;
    let tbb = tbb_of_cpu_runtime(command);
    command.envs(tbb.map(|file| ("ZLUDA_TBB", file)));
    let [chosen, other] = if maths.are_wanted { [REPLACING, HIDDEN] } else { [HIDDEN, REPLACING] };
    command.env_remove(other);
    put_first(command, chosen, &maths.files)?;
    put_first(command, "ZLUDA_REDIRECT", &[libraries, nvml.as_slice()].concat())
}

/// The TBB that Intel's CPU runtime would load, if the program may get that runtime.
fn tbb_of_cpu_runtime(command: &Command) -> Option<PathBuf> {
    let chosen = command.get_envs().filter_map(|(_, value)| Some(PathBuf::from(value?)));
    let registered = runtimes::registered().into_iter().filter_map(|(_, file)| file.ok());
    let runtime = chosen.chain(registered).find(|file| file.ends_with(CPU_RUNTIME))?;
    let beside = runtime.is_absolute().then(|| runtime.with_file_name(TBB));
    let on_path = runtimes::paths_in("LD_LIBRARY_PATH").into_iter().map(|folder| folder.join(TBB));
    beside.into_iter().chain(on_path).find(|file| file.is_file())
}

/// Turns this process into the program, so that streams, signals and the exit status are its own.
pub fn become_program(command: &mut Command) -> io::Error {
    if IGNORES_SIGPIPE.load(Relaxed) {
        // SAFETY: the closure only ignores a signal.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                Ok(())
            })
        };
    }
    command.exec()
}
