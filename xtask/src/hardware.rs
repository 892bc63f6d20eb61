//! `cargo xtask hardware-report`: how the corpora and the benchmark fare on the user's own device.

use std::fmt::Write;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};

use crate::dist::Layout;
use crate::process::{CommandExt, command};
use crate::{files, tools};

const REPORT: &str = "target/hardware-report.md";
/// What the report keeps of a run: its first failures, the start of each, and its summary.
const FAILURES_SHOWN: usize = 20;
const DETAILS_SHOWN: usize = 4;
const SUMMARY_LINES: usize = 60;

#[derive(clap::Args)]
pub struct Options {
    /// The device, as `zluda devices` lists it [default: the first]
    #[arg(long, value_name = "P:D")]
    device: Option<String>,
    /// Run a sample of each corpus, and no benchmark
    #[arg(long)]
    quick: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let (layout, nvcc, packages) = (Layout::dist()?, tools::nvcc()?, tools::python_packages()?);
    let cache = files::scratch("hardware")?;
    let prepared = |mut command: Command| {
        command.env("ZLUDA_CACHE_DIR", cache.path()).env("PYTHONDONTWRITEBYTECODE", "1");
        command.envs(options.device.iter().map(|device| ("ZLUDA_DEVICE", device)));
        command.search_first("PYTHONPATH", &packages);
        command
    };
    let runner = |script: &str, sample: &str| {
        let mut runner = prepared(layout.launcher());
        runner.args(["python3", "-u", script]).args(options.quick.then_some(sample));
        runner
    };
    // Without a device every case would fail alike.
    prepared(command(layout.zluda())).arg("doctor").read().context("mend the set-up first")?;

    let mut report = format!("# Hardware report\n\n{}", system());
    let mut trials = prepared(command(layout.zluda()));
    trials.arg("doctor").arg(format!("--report={}", cache.path().join("trials.md").display()));
    section(&mut report, "Set-up, trials and speeds", &mut trials, false)?;
    let mut instructions = runner("tests/instructions/run.py", "--only=warp/*");
    section(&mut report, "Instructions", instructions.arg("--lib").arg(layout.driver()), true)?;
    let mut programs = runner("tests/programs/run.py", "--only=basics/v*");
    programs.search_first("CPATH", &tools::library_headers()?);
    programs.arg("--nvcc").arg(nvcc).arg("--lib-dir").arg(layout.libraries());
    section(&mut report, "Programs", &mut programs, true)?;
    if !options.quick {
        let mut bench = runner("tests/bench/report.py", "");
        section(&mut report, "Benchmark", bench.arg("--lib").arg(layout.driver()), true)?;
    }
    eprintln!("Wrote {REPORT}. Nothing has been sent: read it, and attach it to an issue.");
    Ok(())
}

fn system() -> String {
    let ask = |program: &str, arguments: &[&str]| {
        command(program).args(arguments).read().map_or("unknown".into(), |it| it.trim().to_owned())
    };
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name =
        release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME=")).unwrap_or("unknown");
    format!(
        "- Source: {}, commit {}\n- System: {}, Linux {}\n",
        env!("CARGO_PKG_VERSION"),
        ask("git", &["describe", "--always", "--dirty"]),
        name.trim_matches('"'),
        ask("uname", &["-r"]),
    )
}

/// Runs one part and saves the report so far, since a GPU that hangs can take the machine with it.
fn section(
    report: &mut String,
    title: &str,
    runner: &mut Command,
    is_abridged: bool,
) -> Result<()> {
    let save = |text: &str| fs::write(files::root().join(REPORT), anonymous(text)).context(REPORT);
    save(&format!("{report}\n## {title}\n\nThis part did not finish.\n"))?;
    println!("== {title}");
    let started = Instant::now();
    let mut child = runner.stdout(Stdio::piped()).spawn().context("cannot start zluda")?;
    let mut lines = Vec::new();
    for line in
        BufReader::new(child.stdout.take().context("the runner has no output")?).split(b'\n')
    {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        lines.push(line);
    }
    let (status, seconds) = (child.wait()?, started.elapsed().as_secs());
    let text = if is_abridged { abridge(&lines) } else { lines.join("\n") + "\n" };
    write!(report, "\n## {title}\n\n```\n{text}```\n\n{seconds} s, {status}\n")?;
    save(report)
}

/// Leaves out the cases that passed, and all but the start of the failures.
fn abridge(lines: &[String]) -> String {
    let (mut failures, mut summary) = (Vec::<Vec<&str>>::new(), Vec::new());
    let mut in_failure = false;
    for line in lines.iter().map(String::as_str).filter(|line| !line.starts_with("ok ")) {
        if line.starts_with("FAIL ") {
            failures.push(Vec::new());
        }
        in_failure = line.starts_with("FAIL ") || in_failure && line.starts_with(' ');
        failures.last_mut().filter(|_| in_failure).unwrap_or(&mut summary).push(line);
    }
    let more = failures.len().checked_sub(FAILURES_SHOWN).filter(|&more| more > 0);
    let more = more.map(|more| format!("... and {more} more failures"));
    let shown =
        failures.iter().take(FAILURES_SHOWN).flat_map(|it| it.iter().take(1 + DETAILS_SHOWN));
    let summary = &summary[summary.len().saturating_sub(SUMMARY_LINES)..];
    let kept = shown.copied().chain(more.as_deref()).chain(summary.iter().copied());
    kept.flat_map(|line| [line, "\n"]).collect()
}

/// Paths would give the user's name away.
fn anonymous(text: &str) -> String {
    let text = text.replace(&*files::root().to_string_lossy(), ".");
    match std::env::var("HOME") {
        Ok(home) if home.len() > 1 => text.replace(&home, "~"),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_stays_short_and_keeps_the_count() {
        let run = "ok   a\nFAIL b\n  1\n  2\n  3\n  4\n  5\n".repeat(23) + "23 passed, 23 failed";
        let lines: Vec<_> = run.lines().map(str::to_owned).collect();
        let ending = "... and 3 more failures\n23 passed, 23 failed\n";
        assert_eq!(abridge(&lines), "FAIL b\n  1\n  2\n  3\n  4\n".repeat(20) + ending);
    }
}
