//! `zluda translate`

mod report;

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use ptx::target::Target;
use ptx::{Kernel, Language, Module, Variant};

use crate::input::CodeFile;
use crate::names::{self, FileNames};
use crate::output;
pub use report::describe;
use report::{KernelReport, Outcome, Report};

const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: u32 = 1024;
const LISTED_KERNELS: usize = 8;

const HELP: &str = "\
Examples:
  zluda translate ./program --target dg2 -o out/
  zluda translate kernels.ptx --kernel scale --block 256 -o scale.spv
  zluda translate kernels.ptx --kernel scale --emit ir -o -

Each kernel is reported with its form: direct, guarded, or scheduled and why.
The exit status is 1 if any kernel could not be translated.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Options {
    /// PTX, a fatbin, a cubin with line information, or a program or library built by nvcc
    file: PathBuf,
    /// Only this kernel, by its name in the PTX or in the source [default: all]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The kind of device
    #[arg(long, value_name = "NAME", default_value = "cpu")]
    #[arg(value_parser = PossibleValuesParser::new(Target::NAMES))]
    target: String,
    /// What to write [default: what the target takes]
    #[arg(long, value_name = "KIND")]
    emit: Option<Emit>,
    /// Specialise for this block shape, as the driver does at a launch
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_block)]
    block: Option<[u32; 3]>,
    /// A file, a folder that gets a file for each kernel, or - for standard output
    #[arg(short, long = "output", value_name = "OUT")]
    out: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    Spirv,
    OpenclC,
    /// The IR that an emitter gets
    Ir,
    /// The IR after each pass
    Passes,
}

impl Emit {
    fn extension(self) -> &'static str {
        match self {
            Self::Spirv => "spv",
            Self::OpenclC => "cl",
            Self::Ir | Self::Passes => "ir",
        }
    }
}

pub fn parse_block(text: &str) -> Result<[u32; 3], String> {
    let sizes: Result<Vec<u32>, _> = text.split(',').map(|size| size.trim().parse()).collect();
    let sizes = sizes.ok().filter(|sizes| sizes.len() <= 3).ok_or("expected sizes such as 32,8")?;
    let block = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
    let fits = block.iter().zip(MAX_BLOCK).all(|(size, limit)| (1..=limit).contains(size));
    if fits && block.iter().product::<u32>() <= MAX_THREADS {
        Ok(block)
    } else {
        Err(format!("a block has 1 to {MAX_THREADS} threads, and Z is at most {}", MAX_BLOCK[2]))
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let file = CodeFile::read(&options.file)?;
    let modules: Vec<Module> = file.modules()?.into_iter().map(|(_, module)| module).collect();
    let kernels = choose(&modules, options)?;
    let job = Job::new(options)?;
    let mut destination = Destination::new(options, job.emit, kernels.len())?;

    let mut report = Report { target: &options.target, kernels: Vec::new() };
    for (module, kernel) in kernels {
        let outcome = match job.translate(module, kernel) {
            Ok(translation) => {
                let file = destination.write(kernel, job.emit, &translation.code)?;
                let build_options = job.target.build_options_for(&translation.interface);
                let (form, reason) = report::describe(translation.interface.form);
                Outcome::Translated { file, form, reason, build_options }
            }
            Err(error) => Outcome::Failed { error: error.to_string() },
        };
        let kernel = KernelReport { name: kernel.name.clone(), outcome };
        match kernel.outcome {
            _ if options.json => {}
            Outcome::Failed { .. } => output::error(&anyhow!("{kernel}")),
            _ if matches!(destination, Destination::Stream) => output::note(&kernel.to_string()),
            _ => output::line(&kernel.to_string())?,
        }
        report.kernels.push(kernel);
    }
    if options.json {
        output::json(&report)?;
    }
    let failed = report.kernels.iter().any(|one| matches!(one.outcome, Outcome::Failed { .. }));
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn choose<'a>(modules: &'a [Module], options: &Options) -> Result<Vec<(&'a Module, &'a Kernel)>> {
    let file = options.file.display();
    let pairs = |module: &'a Module| module.kernels().iter().map(move |kernel| (module, kernel));
    let all: Vec<_> = modules.iter().flat_map(pairs).collect();
    ensure!(!all.is_empty(), "{file} has no kernel");
    let Some(wanted) = &options.kernel else {
        return Ok(all);
    };
    // A template kernel recurs in every object that uses it.
    if let Some(exact) = all.iter().find(|(_, kernel)| kernel.name == *wanted) {
        return Ok(vec![*exact]);
    }
    let (chosen, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(_, kernel)| names::is_called(&kernel.name, wanted));
    if chosen.is_empty() {
        let name = |(_, kernel): &(_, &Kernel)| {
            let name = names::shown(&kernel.name);
            name.split('<').next().unwrap_or_default().to_owned()
        };
        let mut listed: Vec<_> = others.iter().map(name).collect();
        listed.sort();
        listed.dedup();
        let more = if listed.len() > LISTED_KERNELS { " and more" } else { "" };
        listed.truncate(LISTED_KERNELS);
        bail!("{file} has no kernel `{wanted}`; it has {}{more}", listed.join(", "));
    }
    Ok(chosen)
}

struct Job {
    target: Target,
    emit: Emit,
    block: Option<[u32; 3]>,
}

impl Job {
    fn new(options: &Options) -> Result<Self> {
        let mut target = Target::named(&options.target).context("unknown target")?;
        let usual = if target.language == Language::SpirV { Emit::Spirv } else { Emit::OpenclC };
        let emit = options.emit.unwrap_or(usual);
        match emit {
            Emit::Spirv => target.language = Language::SpirV,
            Emit::OpenclC if usual != emit => target.language = Language::OpenClC,
            Emit::OpenclC | Emit::Ir | Emit::Passes => {}
        }
        Ok(Self { target, emit, block: options.block })
    }

    fn translate(&self, module: &Module, kernel: &Kernel) -> Result<ptx::Output, ptx::Error> {
        let variant = Variant { block: self.block, ..Variant::default() };
        let job = ptx::Job::new(module, kernel, &self.target, &variant);
        let mut translation = job.translate()?;
        match self.emit {
            Emit::Ir => translation.code = job.final_ir()?.into(),
            Emit::Passes => translation.code = job.ir_after_each_pass()?.into(),
            Emit::Spirv | Emit::OpenclC => {}
        }
        Ok(translation)
    }
}

enum Destination<'a> {
    Stream,
    File(&'a Path),
    Folder(&'a Path, FileNames),
}

impl<'a> Destination<'a> {
    fn new(options: &'a Options, emit: Emit, kernels: usize) -> Result<Self> {
        let out = options.out.as_path();
        let name = out.to_string_lossy();
        let too_many = || {
            anyhow!(
                "{kernels} kernels do not fit one file: choose one with --kernel, or give -o a folder"
            )
        };
        if name == "-" {
            ensure!(!options.json, "--json and `-o -` cannot share standard output");
            ensure!(
                emit != Emit::Spirv || !output::is_terminal(),
                "SPIR-V is binary: give -o a file"
            );
            return if kernels == 1 || matches!(emit, Emit::Ir | Emit::Passes) {
                Ok(Self::Stream)
            } else {
                Err(too_many())
            };
        }
        if !out.is_dir() && !name.ends_with(path::is_separator) {
            let is_input = fs::canonicalize(out)
                .is_ok_and(|out| fs::canonicalize(&options.file).is_ok_and(|file| file == out));
            ensure!(!is_input, "-o names the input file, which would be lost");
            if kernels == 1 {
                return Ok(Self::File(out));
            } else if out.extension().is_some() || out.exists() {
                return Err(too_many());
            }
        }
        fs::create_dir_all(out).with_context(|| format!("cannot create {name}"))?;
        Ok(Self::Folder(out, FileNames::default()))
    }

    /// Returns the name of the file.
    fn write(&mut self, kernel: &Kernel, emit: Emit, code: &[u8]) -> Result<String> {
        let path = match self {
            Self::Stream => return output::write(code).map(|()| "standard output".into()),
            Self::File(path) => path.to_path_buf(),
            Self::Folder(folder, names) => folder.join(names.next(&kernel.name, emit.extension())),
        };
        fs::write(&path, code).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path.display().to_string())
    }
}
