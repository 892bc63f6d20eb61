//! `zluda inspect`

mod needs;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use ext::code::{Format, Input, cubin, fatbin};
use ptx::target::Target;
use ptx::{Job, Module, Variant};
use serde::Serialize;

use crate::input::CodeFile;
use crate::{PROBLEM_FOUND, names, output, translate};
use needs::Library;
pub use needs::{LibraryFunction, library_functions};

const NO_PTX: &str =
    "there is only machine code; build it with nvcc's -arch=compute_75 or -lineinfo";

const HELP: &str = "\
Examples:
  zluda inspect ./program
  zluda inspect libkernels.so --target dg2 --json

The exit status is 3 if a kernel will not run, or a library or function that it needs is lacking.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Options {
    /// A program, a library, a fatbin, a cubin or PTX
    file: PathBuf,
    /// The kind of device
    #[arg(long, value_name = "NAME", default_value = "cpu")]
    #[arg(value_parser = PossibleValuesParser::new(Target::NAMES))]
    target: String,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    target: &'a str,
    kernels: Vec<Kernel>,
    libraries: Vec<Library>,
    /// The driver functions that it links against, and that our driver lacks.
    unsupported_functions: Vec<String>,
    library_functions: Vec<LibraryFunction>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    runs: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    form: Option<&'static str>,
    /// Why it will not run, or why it is scheduled.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Kernel {
    fn refused(name: String, reason: impl ToString) -> Self {
        Self { name, runs: false, form: None, reason: Some(reason.to_string()) }
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let file = CodeFile::read(&options.file)?;
    let target = Target::named(&options.target).context("unknown target")?;
    let report = Report {
        target: &options.target,
        kernels: kernels(&file, &target)?,
        libraries: needs::libraries(&file.bytes),
        unsupported_functions: needs::unsupported_functions(&file.bytes)?,
        library_functions: library_functions(&file.bytes)?,
    };
    let is_empty = report.kernels.is_empty() && report.libraries.is_empty();
    ensure!(!is_empty, "{} has no kernel, and needs none of NVIDIA's libraries", file.name);
    if options.json { output::json(&report) } else { print(&report) }?;
    let will_run = report.kernels.iter().all(|kernel| kernel.runs)
        && report.libraries.iter().all(|library| library.works)
        && report.library_functions.iter().all(|function| function.works)
        && report.unsupported_functions.is_empty();
    Ok(if will_run { ExitCode::SUCCESS } else { ExitCode::from(PROBLEM_FOUND) })
}

fn kernels(file: &CodeFile, target: &Target) -> Result<Vec<Kernel>> {
    let (mut kernels, mut without_ptx) = (Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    for image in file.images()? {
        match file.module(&image)? {
            // A template kernel recurs in every object that uses it.
            Some(module) => kernels.extend(
                (module.kernels().iter().filter(|kernel| seen.insert(kernel.name.clone())))
                    .map(|kernel| judge(&module, kernel, target)),
            ),
            None => without_ptx.push(image),
        }
    }
    // The machine code of a separately compiled program lies apart from its PTX.
    for image in without_ptx {
        let names =
            compiled_kernels(&image).with_context(|| format!("cannot use {}", file.name))?;
        let names = names.into_iter().filter(|name| seen.insert(name.clone()));
        kernels.extend(names.map(|name| Kernel::refused(name, NO_PTX)));
    }
    Ok(kernels)
}

fn judge(module: &Module, kernel: &ptx::Kernel, target: &Target) -> Kernel {
    let name = kernel.name.clone();
    let variant = Variant { one_dimensional: true, ..Variant::default() };
    match Job::new(module, kernel, target, &variant).translate() {
        Ok(translation) => {
            let (form, reason) = translate::describe(translation.interface.form);
            Kernel { name, runs: true, form: Some(form), reason }
        }
        Err(error) => Kernel::refused(name, error),
    }
}

fn compiled_kernels(image: &Input) -> Result<Vec<String>> {
    let images = match image {
        Input::Single(bytes) => std::slice::from_ref(bytes),
        Input::Objects(objects) => objects,
    };
    let mut names = Vec::new();
    for bytes in images {
        if Format::of(bytes) == Format::Cubin {
            names.extend(cubin::kernel_names(bytes)?);
        } else if let Some(entry) = fatbin::entries(bytes)?.first() {
            names.extend(cubin::kernel_names(&entry.contents()?)?);
        }
    }
    Ok(names)
}

fn print(report: &Report) -> Result<()> {
    for Kernel { name, runs, reason, .. } in &report.kernels {
        let name = names::shown(name);
        match (runs, reason) {
            (true, None) => output::verdict(output::GOOD, "runs", &name),
            (true, Some(why)) => output::verdict(
                output::GOOD,
                "runs",
                &format!("{name}, in the scheduled form: {why}"),
            ),
            (false, why) => {
                let why = why.as_deref().unwrap_or_default();
                output::verdict(output::BAD, "fails", &format!("{name}: {why}"))
            }
        }?;
    }
    for Library { name, works, note } in &report.libraries {
        let style = if *works { output::GOOD } else { output::BAD };
        output::verdict(style, "needs", &format!("{name}: {note}"))?;
    }
    for name in &report.unsupported_functions {
        output::verdict(output::BAD, "needs", &format!("{name}: this driver lacks the function"))?;
    }
    for LibraryFunction { name, library, works } in &report.library_functions {
        let (style, verdict) = if *works { (output::GOOD, "has") } else { (output::BAD, "lacks") };
        output::verdict(style, "needs", &format!("{name}: our {library} {verdict} the function"))?;
    }
    let running = report.kernels.iter().filter(|kernel| kernel.runs).count();
    let all = output::count(report.kernels.len() as u64, "kernel");
    output::line(&format!("{running} of {all} will run on {}", report.target))
}
