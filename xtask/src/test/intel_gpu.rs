//! The corpora and the driver's own tests, on Intel's real GPU driver over the emulator.

use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::suites::pytest_command;
use super::{Report, Rig, corpora};
use crate::demo;
use crate::emulator::{Gpu, Launchers};
use crate::process::{CommandExt, command};

const USUAL_GPUS: [&str; 4] = ["tgllp", "dg2", "bmg", "dg2-debian12"];
const DRIVER_TESTS: &str = "tests/intel_gpu";
/// Only there to end a hang: kernels run about a thousand times as long as on the CPU runtime.
const TIMEOUT_SECONDS: &str = "600";

/// Patterns for the cases to run. An empty list stands for all.
pub struct Cases {
    instructions: &'static [&'static str],
    programs: &'static [&'static str],
}

pub const ALL: Cases = Cases { instructions: &[], programs: &[] };

/// Quick cases of each kind of message, of control flow and of each known trap of Intel's compiler.
pub const SAMPLE: Cases = Cases {
    instructions: &[
        "warp/*",
        "*atom.*.add.*",
        "*cvt.rpi.f64.f64",
        "*cvt.r?i.s32.f64",
        "*cvt.rn.f32.f64",
        "*min.f64",
        "*m16n8k16*f64*",
    ],
    programs: &[
        "devices/*",
        "basics/pinned_and_managed",
        "basics/printf",
        "basics/reductions",
        "driver/registered_memory",
        "kernels/device_heap",
        "kernels/early_return",
        "kernels/warp_match",
        "lanes/lock_step_rotation",
        "libraries/blas_contexts",
        "progress/two_spinning_lanes",
    ],
};

pub fn run(cases: &Cases, rig: &Rig, report: &mut Report) -> Result<()> {
    // The driver's tests may use any GPU.
    let launchers = Launchers::new(Gpu::value_variants(), rig.layout()?, rig.new_folder()?)?;
    let demo = rig.new_folder()?.join("demo");
    if rig.only().is_empty() {
        demo::build(&demo)?;
    }
    for gpu in chosen_gpus(rig) {
        let version = launchers.announce(gpu)?;
        report.start_group(gpu.name);
        if rig.only().is_empty() {
            let mut timed = rig.isolate(command("timeout"))?;
            timed.args(["--signal=KILL", TIMEOUT_SECONDS]).arg(launchers.path(gpu)).arg(&demo);
            report.check("demo", timed.read().map(drop));
        }
        let mut run = |mut runner: Command| {
            runner.args(["--timeout", TIMEOUT_SECONDS, "--allow-none"]);
            // A message that refuses a kernel for an old driver's sake must name that driver.
            runner.args(["--refusal", &version]);
            report.run_cases(&mut runner)
        };
        let mut instructions = corpora::instruction_runner("corpus", cases.instructions, rig)?;
        instructions.arg("--python").arg(launchers.python(gpu)?);
        run(instructions)?;
        let mut programs = corpora::program_runner(cases.programs, rig)?;
        programs.arg("--parallel").arg("--prefix").arg(launchers.path(gpu));
        run(programs)?;
    }
    report.end_groups();
    driver_tests(&launchers, rig, report)?;
    ensure!(report.has_cases(), "no case matches");
    Ok(())
}

fn chosen_gpus(rig: &Rig) -> Vec<Gpu> {
    if !rig.emulated_gpus().is_empty() {
        return rig.emulated_gpus().to_vec();
    }
    let all = Gpu::value_variants().iter().copied();
    all.filter(|gpu| USUAL_GPUS.contains(&gpu.name)).collect()
}

/// They choose their GPUs themselves, so a run for chosen GPUs or cases has them only by name.
fn driver_tests(launchers: &Launchers, rig: &Rig, report: &mut Report) -> Result<()> {
    let mut tests: Vec<_> = rig.only().iter().map(String::as_str).collect();
    tests.retain(|name| name.starts_with(DRIVER_TESTS));
    if rig.only().is_empty() && rig.emulated_gpus().is_empty() {
        tests.push(DRIVER_TESTS);
    }
    if tests.is_empty() {
        return Ok(());
    }
    let mut pytest = pytest_command(&tests, rig)?;
    pytest.env("DIST", &rig.layout()?.root).env("EMULATED_GPUS", &launchers.folder);
    report.run_framework(&mut pytest)
}
