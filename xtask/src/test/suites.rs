//! The list of suites.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use super::{Report, Rig, clients, corpora, intel_gpu, lint, packages, runtimes, windows};
use crate::process::{CommandExt, cargo, command, python};
use crate::{api_page, bindings, fuzz, measure, tools};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Suite {
    /// The Rust tests
    Rust,
    /// The `zluda` command
    Cli,
    /// The instruction corpus, with spirv-val over every translation
    Instructions,
    /// Further instruction forms, and random kernels
    Generated,
    /// Both recorded sets of instructions in the reference interpreter
    Interpreter,
    /// A few generated kernels, in the interpreter after the passes and on the driver
    Fuzz,
    /// The random kernels with the scheduled form forced
    RandomScheduled,
    /// The program corpus by LD_LIBRARY_PATH, with spirv-val over every translation
    Programs,
    /// The basics/ programs under `zluda run`
    Launcher,
    /// The basics/ programs by LD_PRELOAD
    Preload,
    /// A second run builds no kernel
    Cache,
    /// Programs on NVIDIA's shared runtimes, from 11.8 on
    Runtimes,
    /// Each routine of the maths libraries against a plain reference, and Netlib's BLAS testers
    Libraries,
    /// A sample of warp operations as sub-group operations, the way that GPUs run them
    SubGroups,
    /// Every function with each argument spoilt in turn, and the freshness of the coverage pages
    Api,
    /// Many threads, exit and fork, failing OpenCL calls, and the kernel cache
    Robustness,
    /// A sample of programs as a device without SPIR-V and USM runs them
    OpenclC,
    /// A sample of programs under the tracer, and with their memory accesses checked
    Tools,
    /// The benchmark kernels through Intel's GPU compiler, for dg2 and tgllp
    GpuSample,
    /// A sample of `intel-gpu`
    IntelGpuSample,
    /// On request: both corpora and the driver's GPU tests, on Intel's GPU driver over the emulator
    IntelGpu,
    /// On request: the kernels/ programs with the scheduled form forced
    Scheduled,
    /// On request: a few tests of numba-cuda and Triton
    Clients,
    /// On request: `robustness` with a million calls, and 200 runs of each ending
    Endurance,
    /// On request: the program corpus under the tracer
    Traced,
    /// On request: the program corpus with its memory accesses checked
    Checked,
    /// On request: rustfmt, clippy, ruff and mypy
    Lint,
    /// On request: the basics/ and kernels/ programs on PoCL 7.1 (needs micromamba)
    Pocl,
    /// On request: the tarball and the wheel, installed outside the checkout
    Packages,
    /// On request: `pip install` from a git URL of the last commit, which makes a release build
    GitUrl,
    /// On request: the Windows build under Wine (needs micromamba)
    Windows,
}

impl Suite {
    pub fn usual() -> Vec<Self> {
        let all = Self::value_variants().iter().copied();
        all.filter(|suite| {
            !matches!(
                suite,
                Self::IntelGpu
                    | Self::Scheduled
                    | Self::Clients
                    | Self::Endurance
                    | Self::Traced
                    | Self::Checked
                    | Self::Lint
                    | Self::Pocl
                    | Self::Packages
                    | Self::GitUrl
                    | Self::Windows
            )
        })
        .collect()
    }

    pub fn is_emulated(self) -> bool {
        matches!(self, Self::IntelGpu | Self::IntelGpuSample)
    }

    pub fn run(self, rig: &Rig, report: &mut Report) -> Result<()> {
        match self {
            Self::Rust => rust(rig, report),
            Self::Cli => pytest(&["tests/cli"], rig, report),
            Self::Instructions => corpora::instructions("corpus", rig, report),
            Self::Generated => corpora::instructions("generated", rig, report),
            Self::Interpreter => corpora::interpreted(rig, report),
            Self::Fuzz => short_fuzz(rig, report),
            Self::RandomScheduled => corpora::random_scheduled(rig, report),
            Self::Programs => corpora::programs(rig, report),
            Self::Launcher => corpora::basics_via("launcher", rig, report),
            Self::Preload => corpora::basics_via("preload", rig, report),
            Self::Cache => corpora::second_run(rig, report),
            Self::Runtimes => runtimes::run(rig, report),
            Self::Libraries => libraries(rig, report),
            Self::Scheduled => corpora::scheduled(rig, report),
            Self::SubGroups => corpora::with_sub_groups(rig, report),
            Self::Api => api(rig, report),
            Self::Robustness => pytest(&["tests/robustness"], rig, report),
            Self::Endurance => pytest(&["tests/robustness", "--full", "-rP"], rig, report),
            Self::OpenclC => corpora::in_opencl_c(rig, report),
            Self::Tools => corpora::with_tools(rig, report),
            Self::Traced => corpora::traced(&[], rig, report),
            Self::Checked => corpora::checked(&[], rig, report),
            Self::Clients => clients::run(rig, report),
            Self::GpuSample => gpu_sample(rig, report),
            Self::IntelGpuSample => intel_gpu::run(&intel_gpu::SAMPLE, rig, report),
            Self::IntelGpu => intel_gpu::run(&intel_gpu::ALL, rig, report),
            Self::Lint => lint::run(report),
            Self::Packages => packages::run(rig, report),
            Self::GitUrl => packages::from_git(rig, report),
            Self::Windows => windows::run(rig, report),
            Self::Pocl => corpora::on_pocl(rig, report),
        }
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

fn folder_of(program: &Path) -> &Path {
    program.parent().unwrap_or(program)
}

fn rust(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut tests = rig.isolate(cargo())?;
    tests.search_first("PATH", folder_of(&tools::spirv_val()?));
    tests.search_first("PATH", folder_of(&tools::nvcc()?));
    // The generator of bindings has no tests, and is slow to build.
    tests.args([
        "test",
        "--workspace",
        "--exclude",
        bindings::PACKAGE,
        "--no-fail-fast",
        "--quiet",
    ]);
    report.run_framework(&mut tests)
}

fn pytest(arguments: &[&str], rig: &Rig, report: &mut Report) -> Result<()> {
    report.run_framework(pytest_command(arguments, rig)?.env("DIST", &rig.layout()?.root))
}

pub fn pytest_command(arguments: &[&str], rig: &Rig) -> Result<Command> {
    let mut pytest = rig.isolate(python())?;
    pytest.search_first("PYTHONPATH", &tools::python_packages()?);
    pytest.search_first("PATH", folder_of(&tools::spirv_val()?));
    pytest.search_first("PATH", folder_of(&tools::nvcc()?));
    pytest.env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
    pytest.args(["-m", "pytest", "-p", "no:cacheprovider", "--tb=short"]).args(arguments);
    pytest.arg("--basetemp").arg(rig.new_folder()?);
    Ok(pytest)
}

fn libraries(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut tests = pytest_command(&["tests/libraries"], rig)?;
    tests.env("DIST", &rig.layout()?.root).env("NETLIB", tools::netlib()?);
    report.run_framework(&mut tests)
}

fn api(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut misuse = corpora::runner("tests/api/misuse.py", &[], rig)?;
    misuse.arg("--nvcc").arg(tools::nvcc()?).arg("--lib-dir").arg(rig.layout()?.libraries());
    report.run_cases(&mut misuse)?;
    api_page::generators(rig.layout()?).iter_mut().try_for_each(|it| report.run_cases(it))
}

fn gpu_sample(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut runner = measure::gpu_checker(rig.layout()?, &tools::nvcc()?)?;
    runner.args(["--only", "bench/*", "--target", "dg2", "--target", "tgllp", "--verbose"]);
    report.run_cases(runner.arg(format!("--jobs={}", rig.jobs())))
}

fn short_fuzz(rig: &Rig, report: &mut Report) -> Result<()> {
    let tools = fuzz::ptx_tools()?;
    let fuzzer = |count: &str| -> Result<Command> {
        let mut fuzzer = rig.isolate(command(&tools))?;
        fuzzer.args(["fuzz", "--seed=1", "--count", count, &format!("--jobs={}", rig.jobs())]);
        Ok(fuzzer)
    };
    let targets = ["cpu", "dg2", "bmg", "pocl", "nvidia"].map(|name| format!("--target={name}"));
    report.check("passes", fuzzer("150")?.args(targets).run());
    report.check("driver", fuzzer("30")?.arg("--lib").arg(rig.layout()?.driver()).run());
    Ok(())
}
