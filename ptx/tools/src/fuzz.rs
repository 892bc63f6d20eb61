//! The differential test. The oracle is the interpreter, on the kernel as it is lowered.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use ptx::Variant;

use crate::case::{Buffers, Case};
use crate::driver::Driver;
use crate::interpret::{self, Stage};
use crate::random::{Feature, Kernel};

const DRIVER_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Options {
    /// The number of kernels
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The seed of the first kernel; each further one has the next [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// Interpret each kernel after the passes for this target; repeatable
    #[arg(long, value_name = "NAME", default_values = ["cpu", "dg2", "bmg"])]
    target: Vec<String>,
    /// Run each kernel on this CUDA driver library instead
    #[arg(long, value_name = "PATH")]
    lib: Option<PathBuf>,
    /// Generate no kernel with this feature; repeatable
    #[arg(long, value_name = "FEATURE")]
    without: Vec<Feature>,
    /// Shrink this many failures, and print their PTX
    #[arg(long, value_name = "N", default_value_t = 1)]
    shrink: u64,
    /// Print each kernel before it runs, since one that hangs cannot be shrunk
    #[arg(long)]
    print: bool,
    /// Threads [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

/// What is compared with the oracle.
enum Subject {
    Passes(String, Stage),
    Driver(Driver),
}

impl Subject {
    fn name(&self) -> &str {
        match self {
            Self::Passes(name, _) => name,
            Self::Driver(_) => "driver",
        }
    }

    fn run(&self, case: &Case, seed: u64) -> Result<Buffers> {
        match self {
            Self::Passes(_, stage) => {
                let run = AssertUnwindSafe(|| interpret::run(case, &vary(stage, seed)));
                catch_unwind(run).map_err(|_| anyhow!("a panic"))?
            }
            Self::Driver(driver) => within_timeout(seed, || driver.run(case)),
        }
    }

    fn check(&self, case: &Case, seed: u64, expected: &Buffers) -> Result<()> {
        for (buffer, (found, expected)) in self.run(case, seed)?.iter().zip(expected).enumerate() {
            let words = found.chunks(4).zip(expected.chunks(4));
            if let Some((word, (found, expected))) = words.enumerate().find(|(_, (x, y))| x != y) {
                bail!("word {word} of buffer {buffer} is {found:02x?}, not {expected:02x?}");
            }
        }
        Ok(())
    }
}

/// Some kernels are built for any block shape, and some in the most general form.
fn vary(stage: &Stage, seed: u64) -> Stage {
    let Stage::OpenCl(target, variant) = stage else { return stage.clone() };
    let is_large = |block: &[u32; 3]| block.iter().product::<u32>() > target.limits.group_items;
    let block = variant.block.filter(|block| !seed.is_multiple_of(5) || is_large(block));
    Stage::OpenCl(
        target.clone(),
        Variant { block, force_scheduled: seed.is_multiple_of(7), ..variant.clone() },
    )
}

/// A launch that hangs cannot be stopped, so the process ends.
fn within_timeout<T>(seed: u64, run: impl FnOnce() -> T) -> T {
    let (_running, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(DRIVER_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            println!("FAIL driver/{seed}\n  it hangs");
            std::process::abort();
        }
    });
    run()
}

fn oracle(case: &Case) -> Result<Buffers> {
    interpret::run(case, &Stage::Simt { detect_races: true })
}

pub fn run(options: &Options) -> Result<()> {
    let subjects = match &options.lib {
        Some(path) => vec![Subject::Driver(Driver::open(path)?)],
        None => {
            let subject = |name: &String| Ok(Subject::Passes(name.clone(), Stage::named(name)?));
            options.target.iter().map(subject).collect::<Result<_>>()?
        }
    };
    let first = options.seed.unwrap_or_else(|| fastrand::u64(..1 << 40));
    println!("seeds {first} to {}", first + options.count.saturating_sub(1));
    let (started, failures) = (AtomicU64::new(0), AtomicU64::new(0));
    let jobs = options.jobs.map_or_else(thread::available_parallelism, Ok)?;
    thread::scope(|scope| {
        for _ in 0..jobs.get() {
            scope.spawn(|| {
                while let index = started.fetch_add(1, Ordering::Relaxed)
                    && index < options.count
                {
                    test(first + index, &subjects, options, &failures);
                }
            });
        }
    });
    let (runs, failed) = (options.count * subjects.len() as u64, failures.into_inner());
    println!("{} passed, {failed} failed", runs.saturating_sub(failed));
    ensure!(failed == 0, "to see a failure again, pass its number as --seed, with --count 1");
    Ok(())
}

fn test(seed: u64, subjects: &[Subject], options: &Options, failures: &AtomicU64) {
    let kernel = Kernel::generate(seed, &options.without);
    let case = kernel.case();
    if options.print {
        println!("// A grid of {:?} and a block of {:?}.\n{}", case.grid, case.block, case.ptx);
    }
    let expected = match oracle(&case) {
        Ok(expected) => expected,
        Err(error) => {
            failures.fetch_add(1, Ordering::Relaxed);
            return println!("FAIL oracle/{seed}\n  {error:#}");
        }
    };
    for subject in subjects {
        let Err(error) = subject.check(&case, seed, &expected) else { continue };
        let mut report = format!("FAIL {}/{seed}\n  {error:#}", subject.name());
        if failures.fetch_add(1, Ordering::Relaxed) < options.shrink {
            let fails = |kernel: &Kernel| {
                let case = kernel.case();
                oracle(&case).is_ok_and(|expected| subject.check(&case, seed, &expected).is_err())
            };
            let small = kernel.clone().shrink(fails).case();
            report += &format!(
                "\n  shrunk, for a grid of {:?} and a block of {:?}:",
                small.grid, small.block
            );
            report.extend(small.ptx.lines().map(|line| format!("\n  {line}")));
        }
        println!("{report}");
    }
}
