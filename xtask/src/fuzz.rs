//! `cargo xtask fuzz`: generated kernels, compared with the reference interpreter.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::dist::{Layout, PACKAGES, Profile};
use crate::emulator::{Gpu, Launchers};
use crate::files;
use crate::opencl::Runtime;
use crate::process::{CommandExt, cargo, command};

#[derive(clap::Args)]
pub struct Options {
    /// Run the kernels on the driver and Intel's CPU runtime, instead of interpreting them
    #[arg(long, conflicts_with = "emulate")]
    cpu: bool,
    /// Run the kernels on the driver and this emulated GPU
    #[arg(long, value_name = "DEVICE")]
    emulate: Option<Gpu>,
    /// Passed to the fuzzer; `-- --help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Builds the program that interprets and generates kernels.
pub fn ptx_tools() -> Result<PathBuf> {
    // Naming the driver too keeps the features of their common crates, and so their builds.
    let packages = PACKAGES.iter().chain(&["ptx_tools"]).flat_map(|package| ["--package", package]);
    cargo().args(["build", "--release"]).args(packages).run()?;
    Ok(files::cargo_output()?.join(Profile::Release.folder()).join("ptx_tools"))
}

pub fn run(options: &Options) -> Result<()> {
    let (tools, scratch) = (ptx_tools()?, tempfile::TempDir::new_in(files::cargo_output()?)?);
    let mut fuzzer = command(&tools);
    if !options.cpu && options.emulate.is_none() {
        return fuzzer.arg("fuzz").args(&options.arguments).run();
    }
    let layout = Layout::dist()?;
    match options.emulate {
        Some(gpu) => {
            fuzzer = command(Launchers::new(&[gpu], &layout, scratch.path().into())?.path(gpu));
            fuzzer.arg(&tools);
        }
        None => Runtime::intel_cpu(scratch.path())?.show_to(&mut fuzzer),
    }
    fuzzer.env("ZLUDA_CACHE_DIR", scratch.path().join("cache"));
    fuzzer.args(["fuzz", "--lib"]).arg(layout.driver()).args(&options.arguments).run()
}
