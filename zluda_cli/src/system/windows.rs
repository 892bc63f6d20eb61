//! Windows. A program is served by a library that is loaded into it before it starts.

use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{env, io, ptr};

use anyhow::{Result, ensure};
use windows_registry::LOCAL_MACHINE;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::LibraryLoader::SetDllDirectoryW;
use windows_sys::core::BOOL;

use super::{Maths, put_first};
use crate::doctor::Finding;
use crate::driver;
use crate::installation::Installation;

pub const DRIVER: &str = "nvcuda.dll";
pub const CPU_RUNTIME: &str = "intelocl64.dll";
pub const OPENCL_LOADER: &str = "OpenCL.dll";
pub const LOADER_DEPENDENCIES: [&str; 0] = [];
pub const TRACER: &str = r"trace\nvcuda.dll";
pub const LIBRARIES: &str = "zluda_libs.dll";
const AUDITOR: &str = "zluda_audit.dll";
/// The libraries that come with the driver.
pub const COMPANIONS: [&str; 2] = [AUDITOR, TRACER];
pub const INSTALL_RUNTIME: &str = "install Intel's graphics driver or its CPU runtime for OpenCL";
pub const INSTALL_LOADER: &str = INSTALL_RUNTIME;

const VENDORS: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";
const DISPLAY_ADAPTERS: &str =
    r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}";

/// Whether any OpenCL runtime is registered with the system.
pub fn has_opencl_runtimes() -> bool {
    !registered_runtimes().is_empty()
        || adapters().any(|it| it.get_type("OpenCLDriverName").is_ok())
}

fn adapters() -> impl Iterator<Item = windows_registry::Key> {
    let class = LOCAL_MACHINE.open(DISPLAY_ADAPTERS).ok();
    let names: Vec<_> = class.iter().flat_map(|class| class.keys()).flatten().collect();
    names.into_iter().filter_map(move |name| class.as_ref()?.open(name).ok())
}

pub fn has_intel_gpu() -> bool {
    let mut ids = adapters().filter_map(|adapter| adapter.get_string("MatchingDeviceId").ok());
    ids.any(|id| id.to_ascii_uppercase().contains("VEN_8086"))
}

/// The library of each runtime that is registered by itself, not by a display adapter.
pub fn registered_runtimes() -> Vec<(String, Result<PathBuf>)> {
    let Ok(vendors) = LOCAL_MACHINE.open(VENDORS) else { return Vec::new() };
    let names = vendors.values().into_iter().flatten().map(|(name, _)| name);
    let enabled = names.filter(|name| vendors.get_u32(name).is_ok_and(|disabled| disabled == 0));
    enabled.map(|name| (format!(r"HKLM\{VENDORS}"), Ok(name.into()))).collect()
}

/// The CPU runtime's library, which on Windows copes with any path.
pub fn workable_path(library: &Path) -> io::Result<PathBuf> {
    Ok(library.to_owned())
}

/// The driver in System32.
pub fn other_driver(_ours: &Path) -> Option<PathBuf> {
    let file = Path::new(&env::var_os("SystemRoot")?).join("System32").join(DRIVER);
    file.is_file().then_some(file)
}

pub fn diagnose(installation: &Installation) -> Vec<Finding> {
    const CHECK: &str = "search path";
    vec![match other_driver(&installation.libraries) {
        Some(rival) => Finding::warning(
            CHECK,
            format!("programs get another driver, {}", rival.display()),
            "use `zluda run`",
        ),
        None => {
            Finding::ok(CHECK, "programs get this driver under `zluda run`, and there is no other")
        }
    }]
}

/// Makes a program and its children load these libraries, however they ask for ones of that name.
pub fn redirect(
    command: &mut Command,
    installation: &Installation,
    libraries: &[PathBuf],
    maths: &Maths,
) -> Result<()> {
    // What a program imports is loaded before the auditor, and so has to be found by a search.
    // `PATH` reaches every descendant, but only the DLL directory comes before System32.
    let mut folders: Vec<_> = libraries.iter().filter_map(|library| library.parent()).collect();
    folders.push(&installation.libraries);
    folders.dedup();
    let libraries = &[libraries, if maths.are_wanted { &maths.files } else { &[] }].concat();
    put_first(command, "PATH", &folders)?;
    put_first(command, "ZLUDA_REDIRECT", libraries)?;
    let first: Vec<u16> = folders[0].as_os_str().encode_wide().chain([0]).collect();
    // SAFETY: the text ends with a zero.
    ensure!(unsafe { SetDllDirectoryW(first.as_ptr()) } != 0, io::Error::last_os_error());
    // It passes itself on to every process that this one starts.
    driver::load_library(&installation.library(AUDITOR)?).map(drop)
}

/// Runs the program on this process's streams, and exits with its status.
pub fn become_program(command: &mut Command) -> io::Error {
    /// The program gets the same Ctrl-C, and decides what it means.
    extern "system" fn carry_on(_event: u32) -> BOOL {
        true.into()
    }
    // SAFETY: the handler has no state.
    unsafe { SetConsoleCtrlHandler(Some(carry_on), true.into()) };
    match command.spawn().inspect(end_with_this_process).and_then(|mut program| program.wait()) {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Whoever kills the launcher means the program. Its own children are left alone, as they would be.
fn end_with_this_process(program: &Child) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the limits have the class's type, and the calls refuse a null job. Exit closes it.
    unsafe {
        let job = CreateJobObjectW(ptr::null(), ptr::null());
        SetInformationJobObject(job, class, (&raw const limits).cast(), size);
        AssignProcessToJobObject(job, program.as_raw_handle());
    }
}
