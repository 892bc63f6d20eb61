//! `zluda doctor`
//!
//! A broken OpenCL runtime can crash or hang whoever loads it, so a second process does that, and
//! reports each finding as it is made.

mod bench;
mod maths;
mod probe;
mod report_file;
mod speeds;
mod trials;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use clap::builder::styling::Style;
use serde::{Deserialize, Serialize};

use crate::choice::{DEVICE_SETTING, DeviceChoice};
use crate::driver::Driver;
use crate::installation::Installation;
use crate::{output, system};

/// How long one step of the probe may take.
const PATIENCE: Duration = Duration::from_secs(120);

const HELP: &str = "\
Examples:
  zluda doctor
  zluda doctor ./program
  zluda doctor --json > report.json
  zluda doctor --report

Run it with the environment that your program gets. The exit status is 1 if there is a problem.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Options {
    /// A program or a library, whose calls of the maths libraries are checked too
    file: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceChoice,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Test and time the device too, and write all findings to a file that you can send us
    #[arg(long, value_name = "OUT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "zluda-report.md")]
    report: Option<PathBuf>,
    /// Make the checks that load OpenCL, and print each as a line of JSON
    #[arg(long, hide = true)]
    probe: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    Problem,
}

impl Status {
    fn label(self) -> (Style, &'static str) {
        match self {
            Self::Ok => (output::GOOD, "ok"),
            Self::Warning => (output::DOUBTFUL, "warning"),
            Self::Problem => (output::BAD, "problem"),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub status: Status,
    pub found: String,
    /// What to install or change.
    pub cure: Option<String>,
}

impl Finding {
    pub fn ok(check: &str, found: impl ToString) -> Self {
        Self { check: check.into(), status: Status::Ok, found: found.to_string(), cure: None }
    }

    pub fn warning(check: &str, found: impl ToString, cure: impl ToString) -> Self {
        Self { status: Status::Warning, cure: Some(cure.to_string()), ..Self::ok(check, found) }
    }

    pub fn problem(check: &str, found: impl ToString, cure: impl ToString) -> Self {
        Self { status: Status::Problem, ..Self::warning(check, found, cure) }
    }
}

/// What the probe prints.
#[derive(Serialize, Deserialize)]
enum Event {
    /// What it is about to do, in case that is the last of it.
    Step(String),
    Found(Finding),
    Done,
}

#[derive(Serialize)]
struct Report {
    findings: Vec<Finding>,
    #[serde(skip)]
    is_quiet: bool,
    #[serde(skip)]
    file: Option<PathBuf>,
}

impl Report {
    fn add(&mut self, finding: Finding) -> Result<()> {
        if !self.is_quiet {
            let (style, word) = finding.status.label();
            output::verdict(style, word, &format!("{}: {}", finding.check, finding.found))?;
            finding.cure.iter().try_for_each(|cure| output::continuation(&format!("-> {cure}")))?;
        }
        self.findings.push(finding);
        self.save(false)
    }

    /// It is saved after each finding, since a GPU that hangs can take the machine with it.
    fn save(&self, is_finished: bool) -> Result<()> {
        self.file.iter().try_for_each(|file| report_file::write(file, &self.findings, is_finished))
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let installation = Installation::find()?;
    if options.probe {
        return probe::run(&installation, options.report.is_some()).map(|()| ExitCode::SUCCESS);
    }
    let mut report =
        Report { findings: Vec::new(), is_quiet: options.json, file: options.report.clone() };
    report.save(false)?;
    let driver = load_driver(&installation);
    report.add(match &driver {
        Ok(_) => Finding::ok("installation", installation.libraries.display()),
        Err(error) => Finding::problem("installation", format!("{error:#}"), "install it again"),
    })?;
    system::diagnose(&installation).into_iter().try_for_each(|finding| report.add(finding))?;
    report.add(maths::installed(&installation))?;
    options.file.iter().try_for_each(|file| report.add(maths::used_by(file)?))?;
    if let Ok(driver) = &driver {
        report.add(cache(driver))?;
        watch_probe(&options.device, &mut report)?;
    }
    report.save(true)?;
    if let Some(file) = &options.report {
        output::note(&format!(
            "Wrote {}. Nothing has been sent: read it, and attach it to an issue.",
            file.display()
        ));
    }
    if options.json {
        output::json(&report)?;
    }
    let is_well = report.findings.iter().all(|finding| finding.status != Status::Problem);
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn load_driver(installation: &Installation) -> Result<Driver> {
    system::COMPANIONS.iter().try_for_each(|name| installation.library(name).map(drop))?;
    let driver = Driver::load(&installation.library(system::DRIVER)?)?;
    driver.silence()?;
    Ok(driver)
}

fn cache(driver: &Driver) -> Finding {
    let slow = "every run will build its kernels again";
    match driver.cache(false) {
        Ok(cache) => match cache.folder {
            Some(folder) => Finding::ok(
                "cache",
                format!("{folder}, {}", output::count(cache.entries, "kernel")),
            ),
            None => Finding::warning(
                "cache",
                format!("it is off, so {slow}"),
                "unset CUDA_CACHE_DISABLE, or set ZLUDA_CACHE_DIR",
            ),
        },
        Err(error) => Finding::problem(
            "cache",
            format!("{error:#}; {slow}"),
            "set ZLUDA_CACHE_DIR to a folder that you, and only you, can write to",
        ),
    }
}

fn watch_probe(choice: &DeviceChoice, report: &mut Report) -> Result<()> {
    let mut command = Command::new(env::current_exe()?);
    // A kernel from the cache would not test the compiler.
    command.args(["doctor", "--probe"]).env("CUDA_CACHE_DISABLE", "1");
    command.args(report.file.is_some().then_some("--report"));
    command.envs(choice.device.iter().map(|device| (DEVICE_SETTING, device)));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut probe = command.spawn().context("cannot start a process for the checks")?;
    let lines =
        BufReader::new(probe.stdout.take().context("the probe has no output")?).split(b'\n');
    let (sender, events) = mpsc::channel();
    // A runtime may print lines of its own.
    let parsed = lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok());
    thread::spawn(move || parsed.into_iter().try_for_each(|event: Event| sender.send(event)));

    let mut step = String::from("starting");
    let failure = loop {
        match events.recv_timeout(PATIENCE) {
            Ok(Event::Step(next)) => step = next,
            Ok(Event::Found(finding)) => report.add(finding)?,
            Ok(Event::Done) => break None,
            Err(RecvTimeoutError::Timeout) => break Some("hung".into()),
            Err(RecvTimeoutError::Disconnected) => {
                break Some(format!("ended ({})", probe.wait()?));
            }
        }
    };
    // It may have ended already.
    let _ = probe.kill();
    probe.wait()?;
    let cure = "update or remove that OpenCL runtime";
    let finding = failure
        .map(|how| Finding::problem("runtime", format!("the process {how} while {step}"), cure));
    finding.map_or(Ok(()), |finding| report.add(finding))
}
