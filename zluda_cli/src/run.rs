//! `zluda run`

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, anyhow};

use crate::choice::{DEVICE_SETTING, DeviceChoice};
use crate::installation::Installation;
use crate::{applications, libraries, output, system, tracing};

// As in `env` and the shells, these keep our own failures apart from the program's.
const NOT_SET_UP: u8 = 125;
const CANNOT_START: u8 = 126;
const NOT_FOUND: u8 = 127;

const HELP: &str = "\
Examples:
  zluda run -- ./program --its-own-flag
  zluda run --device 1:0 -- python train.py
  zluda run --check -- ./program
  zluda run --trace trace --capture matmul -- ./program

The exit status is the program's own, or 125 if zluda could not prepare the run,
126 if the program could not be started, and 127 if it was not found.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Options {
    #[command(flatten)]
    device: DeviceChoice,
    /// Make kernels test each memory access, and report the first bad one
    #[arg(long, conflicts_with = "driver")]
    check: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    tracing: tracing::Options,
}

pub fn run(options: &Options) -> ExitCode {
    let (status, error) = match prepare(options) {
        Err(error) => (NOT_SET_UP, error),
        Ok(mut command) => {
            let error = system::become_program(&mut command);
            let is_missing = error.kind() == ErrorKind::NotFound;
            let program = Path::new(command.get_program());
            let hint = if is_missing && program.is_file() && program.components().count() == 1 {
                format!("; for the file in this folder, write ./{}", program.display())
            } else {
                String::new()
            };
            let error = anyhow!("cannot run {}: {error}{hint}", program.display());
            (if is_missing { NOT_FOUND } else { CANNOT_START }, error)
        }
    };
    output::error(&error);
    ExitCode::from(status)
}

fn prepare(options: &Options) -> Result<Command> {
    let installation = Installation::find()?;
    let mut command = Command::new(&options.command[0]);
    command.args(&options.command[1..]);
    command.envs(options.device.device.iter().map(|device| (DEVICE_SETTING, device)));
    command.envs(options.check.then_some(("ZLUDA_CHECK", "1")));
    applications::configure(&mut command);
    let mut libraries = vec![options.tracing.prepare(&mut command, &installation)?];
    if let Some(runtime) = installation.fallback() {
        command.envs(runtime.settings());
        libraries.extend(runtime.loader_files());
    }
    let maths = system::Maths {
        files: libraries::files(&installation),
        are_wanted: libraries::are_wanted()?,
    };
    system::redirect(&mut command, &installation, &libraries, &maths)?;
    Ok(command)
}
