//! The tasks that hand a release build to one of the runners in `tests/`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::dist::Layout;
use crate::emulator::{Gpu, Launchers};
use crate::process::{CommandExt, python};
use crate::{files, tools};

#[derive(clap::Args)]
pub struct RunnerArguments {
    /// Passed to the runner; `-- --help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// The runner that compiles for Intel's GPUs, with its tools named.
pub fn gpu_checker(layout: &Layout, nvcc: &Path) -> Result<Command> {
    let mut runner = python();
    runner.search_first("PYTHONPATH", &tools::python_packages()?);
    runner.arg("tests/gpu_check/run.py").arg("--zluda").arg(layout.zluda());
    runner.arg("--ocloc").arg(tools::ocloc()?).arg("--nvcc").arg(nvcc);
    Ok(runner)
}

pub fn gpu_check(runner: &RunnerArguments) -> Result<()> {
    let mut checker = gpu_checker(&Layout::dist()?, &tools::nvcc()?)?;
    checker.arg("--cache").arg(files::root().join("target/gpu-check"));
    checker.args(&runner.arguments).run()
}

/// The runner of other projects' test suites, which installs them.
pub fn client_runner(layout: &Layout) -> Result<Command> {
    let mut runner = python();
    runner.env("PIP", tools::pip_arguments()?);
    runner.arg("tests/clients/run.py").arg("--zluda").arg(layout.zluda());
    Ok(runner)
}

pub fn clients(runner: &RunnerArguments) -> Result<()> {
    let (gpu, arguments) = take_emulated_gpu(&runner.arguments);
    let layout = Layout::dist()?;
    let mut runner = client_runner(&layout)?;
    if let Some(gpu) = gpu {
        runner.arg("--emulator").arg(Launchers::for_dist(gpu, &layout)?.path(gpu));
    }
    runner.args(arguments).run()
}

/// Takes `--emulate DEVICE` out of the runner's arguments, among which clap does not look.
fn take_emulated_gpu(arguments: &[OsString]) -> (Option<Gpu>, Vec<&OsString>) {
    #[derive(Parser)]
    #[command(name = "cargo xtask clients", no_binary_name = true, args_override_self = true)]
    struct Choice {
        #[arg(long, value_name = "DEVICE")]
        emulate: Option<Gpu>,
    }

    let (mut ours, mut others) = (Vec::new(), Vec::new());
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        if argument == "--emulate" {
            ours.push(argument);
            ours.extend(arguments.next());
        } else if argument.to_string_lossy().starts_with("--emulate=") {
            ours.push(argument);
        } else {
            others.push(argument);
        }
    }
    (Choice::parse_from(ours).emulate, others)
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Kernels,
    Host,
    GpuCode,
    Warps,
    Libraries,
    /// Only on request, since it installs 24 GB
    Applications,
}

#[derive(clap::Args)]
pub struct BenchOptions {
    /// Measure only this [default: all but the applications]
    #[arg(long)]
    part: Option<Part>,
    /// The sizes of the kernels' problems
    #[arg(long, default_value = "cpu", value_parser = ["cpu", "gpu"])]
    size: String,
    /// Where to draw the speeds, from the root of the repository
    #[arg(long, value_name = "FILE", default_value = "target/speed.svg")]
    chart: PathBuf,
}

pub fn bench(options: &BenchOptions) -> Result<()> {
    let (layout, packages) = (Layout::dist()?, tools::python_packages()?);
    if options.part == Some(Part::Applications) {
        let names = ["openmm", "gromacs", "llama", "torch-kernels", "torch-models", "hashcat"];
        return client_runner(&layout)?.args(names).args(["--again=all", "--jobs=1"]).run();
    }
    if matches!(options.part, None | Some(Part::Kernels | Part::Host)) {
        let cache = files::scratch("bench")?;
        // The launcher gives both sides the device that a user's program would get.
        let mut timer = layout.launcher();
        timer.env("ZLUDA_CACHE_DIR", cache.path()).env("PYTHONDONTWRITEBYTECODE", "1");
        timer.search_first("PYTHONPATH", &packages);
        timer.args(["python3", "tests/bench/report.py", "--lib"]).arg(layout.driver());
        timer.args(["--size", &options.size, "--chart"]).arg(&options.chart);
        if let Some(part) = options.part {
            timer.args(["--part", if part == Part::Host { "host" } else { "kernels" }]);
        }
        timer.run()?;
    }
    if matches!(options.part, None | Some(Part::Warps)) {
        let mut timer = python();
        timer.arg("tests/bench/warps.py").arg("--zluda").arg(layout.zluda());
        timer.arg("--nvcc").arg(tools::nvcc()?).args(["--size", &options.size]).run()?;
    }
    if matches!(options.part, None | Some(Part::Libraries)) {
        let mut timer = layout.launcher();
        timer.env("DIST", &layout.root).env("PYTHONDONTWRITEBYTECODE", "1");
        timer.search_first("PYTHONPATH", &packages).search_first("PYTHONPATH", &tools::scipy()?);
        timer.args(["python3", "tests/libraries/bench.py"]).run()?;
    }
    if matches!(options.part, None | Some(Part::GpuCode)) {
        let mut counter = python();
        counter.search_first("PYTHONPATH", &packages);
        counter.arg("tests/bench/gpu_code.py").arg("--lib").arg(layout.driver());
        for name in ["dg2", "bmg"] {
            let gpu = Gpu::from_str(name, false).map_err(anyhow::Error::msg)?;
            counter.arg(Launchers::for_dist(gpu, &layout)?.path(gpu));
        }
        counter.run()?;
    }
    Ok(())
}
