//! `zluda smi`, which is what `nvidia-smi` runs under `zluda run`. Installers and frameworks ask it which
//! devices there are, and read its text.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use ext::cuda::{CUDA_VERSION, DRIVER_RELEASE};

use crate::choice::DEVICE_SETTING;
use crate::driver::Device;
use crate::{devices, output};

const WHOSE: &str =
    concat!("This is zluda ", env!("CARGO_PKG_VERSION"), "'s nvidia-smi, not NVIDIA's.");
const UNKNOWN: &str = "[N/A]";
/// How the names of the fields start that NVIDIA's knows and we cannot answer.
const UNKNOWN_FIELDS: &str = "accounting addressing_mode c2c clocks compute_mode display_ driver_model ecc enforced \
    encoder fabric fan gom gpu_operation_mode gpu_serial gsp inforom memory mig pci persistence_mode power pstate \
    reset_status retired_pages serial temperature timestamp utilization vbios_version vgpu";

#[derive(clap::Args)]
#[command(about = WHOSE, override_usage = "nvidia-smi [OPTIONS]")]
pub struct Options {
    /// List the devices
    #[arg(short = 'L', long, conflicts_with = "query_gpu")]
    list_gpus: bool,
    /// Print these fields: index, count, name, uuid, pci.bus_id, compute_cap, memory.total, driver_version
    #[arg(long, value_delimiter = ',', requires = "format")]
    query_gpu: Vec<String>,
    /// csv, and perhaps noheader and nounits
    #[arg(long, value_delimiter = ',')]
    format: Vec<String>,
    /// Only these devices, by index, UUID or PCI address
    #[arg(short, long, value_delimiter = ',')]
    id: Vec<String>,
    /// Print the versions that the driver reports
    #[arg(long)]
    version: bool,
}

struct Row<'a> {
    index: usize,
    count: usize,
    device: &'a Device,
}

impl Row<'_> {
    fn bus_id(&self) -> String {
        let [domain, bus, number] = self.device.pci;
        format!("{domain:08X}:{bus:02X}:{number:02X}.0")
    }

    fn is_named(&self, id: &str) -> bool {
        [self.index.to_string(), self.device.uuid.clone(), self.bus_id()]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(id))
    }

    fn field(&self, name: &str, has_units: bool) -> Result<String> {
        let (device, [major, minor]) = (self.device, self.device.compute_capability);
        Ok(match name {
            "index" => self.index.to_string(),
            "count" => self.count.to_string(),
            "name" | "gpu_name" => device.name.replace(',', ""),
            "uuid" | "gpu_uuid" => device.uuid.clone(),
            "pci.bus_id" | "gpu_bus_id" => self.bus_id(),
            "compute_cap" => format!("{major}.{minor}"),
            "driver_version" => DRIVER_RELEASE.into(),
            "memory.total" => {
                format!("{}{}", device.memory_bytes >> 20, if has_units { " MiB" } else { "" })
            }
            _ if UNKNOWN_FIELDS.split_whitespace().any(|start| name.starts_with(start)) => {
                UNKNOWN.into()
            }
            _ => bail!("`{name}` is not a field that can be queried"),
        })
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let cuda = format!("{}.{}", CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    if options.version {
        output::line(WHOSE)?;
        output::line(&format!("DRIVER version      : {DRIVER_RELEASE}"))?;
        output::line(&format!("CUDA Version        : {cuda}"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let chosen = std::env::var(DEVICE_SETTING).unwrap_or_default();
    let mut devices = devices::list(false)?;
    devices.retain(|device| chosen.trim().is_empty() || device.id == chosen.trim());
    let rows = devices.iter().enumerate().map(|(index, device)| Row {
        index,
        count: devices.len(),
        device,
    });
    let is_wanted =
        |row: &Row| options.id.is_empty() || options.id.iter().any(|id| row.is_named(id));
    let rows: Vec<Row> = rows.filter(is_wanted).collect();
    ensure!(!rows.is_empty(), "no devices were found");
    if !options.query_gpu.is_empty() {
        query(options, &rows)?.iter().try_for_each(|fields| output::line(&fields.join(", ")))?;
    } else if options.list_gpus {
        for Row { index, device, .. } in &rows {
            output::line(&format!("GPU {index}: {} (UUID: {})", device.name, device.uuid))?;
        }
    } else {
        output::line(&format!("| Driver Version: {DRIVER_RELEASE}    CUDA Version: {cuda} |"))?;
        output::line(WHOSE)?;
        for Row { index, device, .. } in &rows {
            let mebibytes = device.memory_bytes >> 20;
            output::line(&format!(
                "{index}  {} ({}, through OpenCL)  {mebibytes}MiB",
                device.name, device.kind
            ))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn query(options: &Options, rows: &[Row]) -> Result<Vec<Vec<String>>> {
    let has = |word| options.format.iter().any(|it| it.trim() == word);
    let is_known = |word: &String| ["csv", "noheader", "nounits"].contains(&word.trim());
    ensure!(
        has("csv") && options.format.iter().all(is_known),
        "the format is csv, and perhaps noheader and nounits"
    );
    let names = || options.query_gpu.iter().map(|name| name.trim());
    let heading = |name: &str| {
        if name.starts_with("memory.") { format!("{name} [MiB]") } else { name.into() }
    };
    let mut lines: Vec<Vec<String>> =
        (!has("noheader")).then(|| names().map(heading).collect()).into_iter().collect();
    for row in rows {
        lines.push(names().map(|name| row.field(name, !has("nounits"))).collect::<Result<_>>()?);
    }
    Ok(lines)
}
