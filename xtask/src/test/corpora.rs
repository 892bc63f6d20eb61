//! The suites that run the recorded corpora.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Result, anyhow, ensure};

use super::rig::TIMEOUT_SECONDS;
use super::{Report, Rig, validation};
use crate::opencl::Runtime;
use crate::process::{CommandExt, python};
use crate::{files, fuzz, tools};

/// A corpus's runner, for the cases that the user chose or else for the `usual` ones.
pub fn runner(script: &str, usual: &[&str], rig: &Rig) -> Result<Command> {
    let mut runner = rig.isolate(python())?;
    runner.arg(script).arg(format!("--jobs={}", rig.jobs()));
    let chosen: Vec<_> = rig.only().iter().map(String::as_str).collect();
    let globs = if chosen.is_empty() { usual } else { &chosen };
    runner.args(globs.iter().map(|glob| format!("--only={glob}")));
    Ok(runner)
}

pub fn program_runner(usual: &[&str], rig: &Rig) -> Result<Command> {
    let mut runner = runner("tests/programs/run.py", usual, rig)?;
    runner.arg("--nvcc").arg(tools::nvcc()?).arg("--lib-dir").arg(rig.layout()?.libraries());
    runner.args(["--timeout", TIMEOUT_SECONDS]).search_first("CPATH", &tools::library_headers()?);
    Ok(runner)
}

pub fn instruction_runner(corpus: &str, usual: &[&str], rig: &Rig) -> Result<Command> {
    let mut runner = runner("tests/instructions/run.py", usual, rig)?;
    runner.arg(format!("--corpus=tests/instructions/{corpus}"));
    runner
        .args(["--verbose", "--timeout", TIMEOUT_SECONDS])
        .arg("--lib")
        .arg(rig.layout()?.driver());
    Ok(runner)
}

pub fn instructions(corpus: &str, rig: &Rig, report: &mut Report) -> Result<()> {
    run_and_validate(instruction_runner(corpus, &[], rig)?, rig, report)
}

pub fn interpreted(rig: &Rig, report: &mut Report) -> Result<()> {
    let tools = fuzz::ptx_tools()?;
    for corpus in ["corpus", "generated"] {
        let mut runner = runner("tests/instructions/run.py", &[], rig)?;
        runner.args([
            &format!("--corpus=tests/instructions/{corpus}"),
            "--verbose",
            "--allow-none",
        ]);
        report.run_cases(runner.arg("--interpreter").arg(&tools))?;
    }
    Ok(())
}

pub fn random_scheduled(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut runner = instruction_runner("generated", &["random/*"], rig)?;
    runner.env("ZLUDA_FORCE_SCHEDULED", "1");
    run_and_validate(runner, rig, report)
}

pub fn programs(rig: &Rig, report: &mut Report) -> Result<()> {
    run_and_validate(program_runner(&[], rig)?, rig, report)
}

pub fn basics_via(route: &str, rig: &Rig, report: &mut Report) -> Result<()> {
    report.run_cases(program_runner(&["basics/*"], rig)?.args(["--via", route]))
}

pub fn scheduled(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut runner = program_runner(&["kernels/*"], rig)?;
    runner.env("ZLUDA_FORCE_SCHEDULED", "1");
    run_and_validate(runner, rig, report)
}

pub fn with_sub_groups(rig: &Rig, report: &mut Report) -> Result<()> {
    let sample = ["reductions", "early_return", "warp_divergence", "warp_match", "warp_shapes"];
    let mut runner = program_runner(&sample, rig)?;
    // With this setting Intel's CPU runtime numbers its lanes as a GPU does.
    runner.env("ZLUDA_TEST_SUB_GROUPS", "1").env("CL_CONFIG_CPU_SUB_GROUP_CONSTRUCTION", "-1");
    run_and_validate(runner, rig, report)
}

pub fn in_opencl_c(rig: &Rig, report: &mut Report) -> Result<()> {
    let sample = [
        "atomics",
        "memory_copies",
        "reductions",
        "shared_memory",
        "type_punning",
        "blaslt_matmul",
        "fft_plans",
    ];
    report.run_cases(program_runner(&sample, rig)?.env("ZLUDA_TEST_PLAIN_OPENCL", "1"))
}

pub fn traced(usual: &[&str], rig: &Rig, report: &mut Report) -> Result<()> {
    let mut runner = program_runner(usual, rig)?;
    report.run_cases(runner.args(["--via", "tracer"]).env("ZLUDA_TRACE_DIR", rig.new_folder()?))
}

pub fn checked(usual: &[&str], rig: &Rig, report: &mut Report) -> Result<()> {
    let mut runner = program_runner(usual, rig)?;
    runner.env("ZLUDA_CHECK", "1");
    run_and_validate(runner, rig, report)
}

pub fn with_tools(rig: &Rig, report: &mut Report) -> Result<()> {
    traced(
        &["per_thread_stream", "linking", "proc_address", "threads", "blas_streams"],
        rig,
        report,
    )?;
    checked(&["struct_params", "generic_pointers", "device_heap", "memory_pools"], rig, report)
}

pub fn on_pocl(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut runner = program_runner(&["basics/*", "kernels/*"], rig)?;
    Runtime::pocl()?.show_to(&mut runner);
    runner.env("POCL_CACHE_DIR", rig.new_folder()?).env("POCL_WORK_GROUP_METHOD", "cbs");
    run_and_validate(runner, rig, report)
}

/// Runs each program twice, and reads in the driver's log where its kernels came from.
pub fn second_run(rig: &Rig, report: &mut Report) -> Result<()> {
    let binaries = program_runner(&["basics/*"], rig)?.arg("--build-only").read()?;
    for (name, binary) in
        binaries.lines().filter_map(|line| line.strip_prefix("built ")?.split_once(' '))
    {
        let mut program = rig.launch(Path::new(binary))?;
        program.env("ZLUDA_LOG", "debug");
        let outcome = program.read().and_then(|_| {
            let log = String::from_utf8_lossy(&program.output()?.stderr).into_owned();
            let is_cached = log.contains("found kernel") && !log.contains("built kernel");
            ensure!(is_cached, "not every kernel came from the cache:\n{log}");
            Ok(())
        });
        report.check(name, outcome);
    }
    Ok(())
}

/// Runs the cases, then spirv-val over what they emitted: no OpenCL runtime validates its input.
fn run_and_validate(mut runner: Command, rig: &Rig, report: &mut Report) -> Result<()> {
    let validator = tools::spirv_val()?;
    let dumps = rig.new_folder()?;
    report.run_cases(runner.env("ZLUDA_DUMP_DIR", &dumps))?;

    let modules = files::list_of_type(&dumps, "spv")?;
    ensure!(!modules.is_empty() || !rig.only().is_empty(), "the driver dumped no module");
    let validate = |modules: &[PathBuf]| -> Vec<String> {
        let faults = modules.iter().filter_map(|module| {
            let error = validation::validate(&validator, module).err()?;
            Some(format!("{}: {error:#}", module.file_name()?.display()))
        });
        faults.collect()
    };
    let faults: Vec<String> = thread::scope(|scope| {
        let shares = modules.chunks(modules.len().div_ceil(rig.jobs()).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| validate(share))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("no panic")).collect()
    });
    println!("spirv-val accepts {} of {} modules", modules.len() - faults.len(), modules.len());
    let first = &faults[..faults.len().min(10)];
    let outcome = if first.is_empty() { Ok(()) } else { Err(anyhow!(first.join("\n"))) };
    report.check("spirv-val", outcome);
    Ok(())
}
