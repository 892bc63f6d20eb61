//! `cargo xtask test`: runs suites and adds up their results.

mod clients;
mod corpora;
mod intel_gpu;
mod lint;
mod packages;
mod report;
mod rig;
mod runtimes;
mod suites;
mod validation;
mod windows;

use std::fmt;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::emulator::Gpu;
use report::{ExpectedFailures, Report, Tally};
use rig::Rig;
use suites::Suite;

#[derive(clap::Args)]
pub struct Options {
    /// The suites to run [default: all that are not marked "on request"]
    suites: Vec<Suite>,
    /// Run only the corpus cases whose NAME or FOLDER/NAME matches; repeatable
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Run the `intel-gpu` suites on this GPU; repeatable [default: tgllp, dg2, bmg, dg2-debian12]
    #[arg(long, value_name = "DEVICE")]
    emulate: Vec<Gpu>,
    /// Test a debug build, which builds sooner, runs slower and verifies the IR after each pass
    #[arg(long)]
    debug: bool,
    /// Test the Windows build under Wine: the same as naming the suite `windows`
    #[arg(long)]
    windows: bool,
    /// Processes to run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
}

/// Some test failed, and has been reported.
#[derive(Debug)]
pub struct Failed;

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tests failed")
    }
}

impl std::error::Error for Failed {}

pub fn run(options: &Options) -> Result<()> {
    let mut suites = options.suites.clone();
    suites.extend(options.windows.then_some(Suite::Windows));
    if suites.is_empty() {
        suites = Suite::usual();
    }
    ensure!(
        options.emulate.is_empty() || suites.iter().all(|suite| suite.is_emulated()),
        "--emulate serves only the suites `intel-gpu` and `intel-gpu-sample`"
    );
    let expected = ExpectedFailures::load()?;
    let rig = Rig::new(options)?;
    let mut rows = Vec::new();
    for suite in suites {
        println!("== {suite}");
        let started = Instant::now();
        let mut report = Report::new(expected.of(suite));
        match suite.run(&rig, &mut report) {
            Ok(()) if options.only.is_empty() && suite != Suite::IntelGpuSample => {
                report.require_listed_cases()
            }
            Ok(()) => {}
            Err(error) => report.check(&suite.to_string(), Err(error)),
        }
        rows.push((suite, report.finish(), started.elapsed()));
    }

    println!(
        "\n{:<18}{:>8}{:>8}{:>19}{:>9}",
        "suite", "passed", "failed", "expected failures", "seconds"
    );
    for (suite, Tally { passed, failed, expected }, time) in &rows {
        let (suite, seconds) = (suite.to_string(), time.as_secs());
        println!("{suite:<18}{passed:>8}{failed:>8}{expected:>19}{seconds:>9}");
    }
    let passed: usize = rows.iter().map(|(_, tally, _)| tally.passed).sum();
    let failed: usize = rows.iter().map(|(_, tally, _)| tally.failed).sum();
    println!("{passed} passed, {failed} failed");
    if failed > 0 { Err(Failed.into()) } else { Ok(()) }
}
