//! `zluda devices`

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::driver::{Device, Driver};
use crate::installation::Installation;
use crate::{output, system};

const HELP: &str = "\
Examples:
  zluda devices
  zluda devices --json

Programs use the first device unless `zluda run --device P:D` or ZLUDA_DEVICE names another.
The exit status is 1 if there is none.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Options {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    /// Leave out the private CPU runtime
    #[arg(long, hide = true)]
    system_only: bool,
}

#[derive(Serialize)]
struct Report {
    devices: Vec<Device>,
}

/// All devices, whichever the environment chooses. Call it before any thread is started.
pub fn list(system_only: bool) -> Result<Vec<Device>> {
    let installation = Installation::find()?;
    let library = installation.library(system::DRIVER)?;
    // SAFETY: this is the only thread. The list is for choosing from, so no choice may narrow it.
    unsafe {
        env::remove_var("ZLUDA_DEVICE");
        env::remove_var("CUDA_VISIBLE_DEVICES");
    }
    if !system_only && let Some(runtime) = installation.fallback() {
        runtime.adopt()?;
    }

    Driver::load(&library)?.devices()
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let report = Report { devices: list(options.system_only)? };
    if options.json {
        output::json(&report)?;
    } else {
        report.devices.iter().try_for_each(print)?;
    }
    Ok(if report.devices.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn print(device: &Device) -> Result<()> {
    let Device { id, kind, name, platform, driver_version, .. } = device;
    let gibibytes = device.memory_bytes as f64 / f64::from(1 << 30);
    let indent = " ".repeat(id.len());
    output::line(&format!("{id}  {name} ({kind}, {gibibytes:.1} GiB)"))?;
    output::line(&format!("{indent}  {platform} {driver_version}"))?;
    output::line(&format!("{indent}  {}", device.features.join(", ")))
}
