//! The `zluda` command: an ordinary client of the driver, which starts even without OpenCL.

mod applications;
mod cache;
mod choice;
mod devices;
mod doctor;
mod driver;
mod exec;
mod input;
mod inspect;
mod installation;
mod libraries;
mod names;
mod output;
mod precompile;
mod replay;
mod run;
mod smi;
mod system;
mod tracing;
mod translate;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// The exit status of a command that did its work, and has found something wrong with its input.
const PROBLEM_FOUND: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  zluda doctor
  zluda inspect ./program
  zluda run -- python train.py
  zluda translate kernels.ptx --target dg2 -o out/";

/// Runs unmodified CUDA programs on Intel GPUs and on CPUs, through OpenCL.
#[derive(Parser)]
#[command(name = "zluda", version, after_help = EXAMPLES)]
enum Command {
    /// Run a program on this CUDA driver
    Run(run::Options),
    /// List the devices that programs can use
    Devices(devices::Options),
    /// Check the set-up, and say what to install or change
    Doctor(doctor::Options),
    /// Say which kernels of a file will run, and which libraries it needs
    Inspect(inspect::Options),
    /// Build kernels into the cache, so that the first run starts at once
    Precompile(precompile::Options),
    /// Show or clear the cache of built kernels
    Cache(cache::Options),
    /// Run a stand-alone PTX program on the device
    Exec(exec::Options),
    /// Run the launches of a trace again, and report the first difference
    Replay(replay::Options),
    /// Translate kernels to SPIR-V or OpenCL C, without a device
    Translate(translate::Options),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(zluda completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Run the vendor's compiler for the driver in another process
    #[command(hide = true)]
    ServeBuilds { driver: PathBuf, process: u32 },
    #[command(hide = true)]
    Smi(smi::Options),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(options) => return run::run(&options),
        Command::Exec(options) => return exec::run(&options),
        Command::Devices(options) => devices::run(&options),
        Command::Doctor(options) => doctor::run(&options),
        Command::Inspect(options) => inspect::run(&options),
        Command::Precompile(options) => precompile::run(&options),
        Command::Cache(options) => cache::run(&options),
        Command::Replay(options) => replay::run(&options),
        Command::Translate(options) => translate::run(&options),
        Command::Completions { shell } => completions(shell),
        Command::ServeBuilds { driver, process } => driver::Driver::load(&driver)
            .and_then(|it| it.serve_builds(process))
            .map(|()| ExitCode::SUCCESS),
        Command::Smi(options) => smi::run(&options),
    };
    result.unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::FAILURE
    })
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "zluda", &mut script);
    output::write(&script)?;
    Ok(ExitCode::SUCCESS)
}
