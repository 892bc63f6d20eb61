//! Counts a suite's results, and holds them against the list of expected failures.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;

use super::Suite;
use crate::emulator::DEBIAN_12;
use crate::files;
use crate::process::CommandExt;

const LIST: &str = "tests/expected_failures.txt";
/// How a runner marks a case that was right until our driver gave an error, and said why.
const REFUSED: &str = "(refused)";

/// For each case that may fail, the text that the report of its failure must hold. It may be empty.
type Symptoms = BTreeMap<String, String>;

pub struct ExpectedFailures(Vec<(Suite, String, String)>);

impl ExpectedFailures {
    pub fn load() -> Result<Self> {
        Self::parse(&fs::read_to_string(files::root().join(LIST)).context(LIST)?)
    }

    fn parse(text: &str) -> Result<Self> {
        let mut entries = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let place = format!("{LIST}:{}", index + 1);
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                [first, ..] if first.starts_with('#') => {}
                [suite, case, _, ..] => {
                    let suite = Suite::from_str(suite, false).map_err(|e| anyhow!("{place}: {e}"));
                    let suite = suite?;
                    let symptom = line.split('"').nth(1).unwrap_or_default();
                    ensure!(
                        !suite.is_emulated() || !symptom.is_empty(),
                        "{place}: the reason must quote the symptom"
                    );
                    entries.push((suite, case.to_owned(), symptom.to_owned()));
                }
                _ => bail!("{place}: expected SUITE CASE REASON"),
            }
        }
        let list = Self(entries);
        list.check_old_driver()?;
        Ok(list)
    }

    /// An old driver may refuse a kernel. It excuses nothing else that a current one gets right.
    fn check_old_driver(&self) -> Result<()> {
        let listed = self.of(Suite::IntelGpu);
        for (case, symptom) in listed.iter().filter(|(case, _)| case.contains(DEBIAN_12)) {
            let on_current_driver = listed.get(&case.replacen(DEBIAN_12, "", 1));
            ensure!(
                symptom == REFUSED || on_current_driver == Some(symptom),
                "{LIST}: {case} must be \"{REFUSED}\", or fail alike on the current driver"
            );
        }
        Ok(())
    }

    pub fn of(&self, suite: Suite) -> Symptoms {
        let suite = if suite == Suite::IntelGpuSample { Suite::IntelGpu } else { suite };
        let entries = self.0.iter().filter(|(of, ..)| *of == suite);
        entries.map(|(_, case, symptom)| (case.clone(), symptom.clone())).collect()
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub expected: usize,
}

pub struct Report {
    tally: Tally,
    listed: Symptoms,
    not_met: BTreeSet<String>,
    /// What starts the names of the cases, in a suite that runs them more than once.
    group: String,
    /// The value that `group` has had for each group so far.
    groups: Vec<String>,
}

impl Report {
    pub fn new(expected_failures: Symptoms) -> Self {
        Self {
            tally: Tally::default(),
            not_met: expected_failures.keys().cloned().collect(),
            listed: expected_failures,
            group: String::new(),
            groups: Vec::new(),
        }
    }

    /// The cases that follow are known as `NAME/CASE`.
    pub fn start_group(&mut self, name: &str) {
        self.group = format!("{name}/");
        self.groups.push(self.group.clone());
    }

    /// The listed cases of groups that did not run are not missed.
    pub fn end_groups(&mut self) {
        self.group.clear();
        self.not_met.retain(|case| self.groups.iter().any(|group| case.starts_with(group)));
    }

    pub fn has_cases(&self) -> bool {
        self.tally != Tally::default()
    }

    /// Counts one case, and shows its failure unless that is expected.
    fn count(&mut self, case: &str, failure: Option<&str>) {
        let case = format!("{}{case}", self.group);
        self.not_met.remove(&case);
        let complaint = match (failure, self.listed.get(&case)) {
            (None, None) => return self.tally.passed += 1,
            (Some(failure), Some(symptom)) if failure.contains(symptom) => {
                return self.tally.expected += 1;
            }
            (Some(failure), Some(symptom)) => {
                format!("{failure}\n    {LIST} expects another symptom: {symptom}")
            }
            (Some(failure), None) => failure.to_owned(),
            (None, Some(_)) => format!(" passes now: take it off {LIST}"),
        };
        self.tally.failed += 1;
        println!("FAIL {case}{complaint}");
    }

    pub fn check(&mut self, case: &str, outcome: Result<()>) {
        let failure = outcome.err().map(|error| format!("\n{error:#}").replace('\n', "\n    "));
        self.count(case, failure.as_deref());
    }

    /// Runs a runner that prints `ok NAME`, or `FAIL NAME` and indented details, for each case.
    pub fn run_cases(&mut self, runner: &mut Command) -> Result<()> {
        let (mut cases, mut failures) = (0, 0);
        // The name and the details so far of a failure whose end has not been seen.
        let mut failure: Option<(String, String)> = None;
        let mut closing_line = None;
        let status = for_each_line(runner, |line| {
            if let Some((_, details)) = failure.as_mut().filter(|_| line.starts_with(' ')) {
                return *details += &format!("\n{line}");
            }
            if let Some((case, details)) = failure.take() {
                self.count(&case, Some(&details));
            }
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["ok", case, ..] => {
                    cases += 1;
                    self.count(case, None);
                    if io::stderr().is_terminal() {
                        eprint!("{cases} cases\r");
                    }
                }
                ["FAIL", case, ..] => {
                    cases += 1;
                    failures += 1;
                    let remark = line.split_once(case).map_or("", |(_, rest)| rest);
                    failure = Some((case.to_owned(), remark.to_owned()));
                }
                [_, "passed,", ..] => closing_line = Some(line.to_owned()),
                _ => println!("{line}"),
            }
        })?;
        if let Some((case, details)) = failure {
            self.count(&case, Some(&details));
        }
        let counted = format!("{} passed, {failures} failed", cases - failures);
        ensure!(closing_line == Some(counted), "the runner did not finish ({status})");
        Ok(())
    }

    /// Runs `cargo test` or pytest, and takes the counts from its summaries.
    pub fn run_framework(&mut self, runner: &mut Command) -> Result<()> {
        let (mut passed, mut failed) = (0, 0);
        let status = for_each_line(runner, |line| {
            println!("{line}");
            if line.starts_with("test result:") || line.starts_with('=') {
                passed += number_before("passed", line);
                failed += number_before("failed", line);
            }
        })?;
        self.tally.passed += passed;
        self.tally.failed += failed;
        ensure!(failed > 0 || status.success(), "{} failed ({status})", runner.name());
        ensure!(passed + failed > 0, "{} ran no test", runner.name());
        Ok(())
    }

    /// Fails each entry of the list that names no case of a complete run.
    pub fn require_listed_cases(&mut self) {
        for case in &self.not_met {
            self.tally.failed += 1;
            println!("FAIL {case} is in {LIST}, but this suite has no such case");
        }
    }

    pub fn finish(self) -> Tally {
        self.tally
    }
}

fn for_each_line(command: &mut Command, mut each: impl FnMut(&str)) -> Result<ExitStatus> {
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot start {}", command.name()))?;
    for line in BufReader::new(child.stdout.take().context("no pipe")?).split(b'\n') {
        each(String::from_utf8_lossy(&line?).trim_end_matches('\r'));
    }
    Ok(child.wait()?)
}

fn number_before(word: &str, line: &str) -> usize {
    let before = line.split_once(&format!(" {word}")).map(|(before, _)| before);
    before.and_then(|text| text.rsplit(' ').next()?.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(list: &str, output: &str) -> Result<Tally> {
        let mut report = Report::new(ExpectedFailures::parse(list)?.of(Suite::Programs));
        report.run_cases(Command::new("printf").arg(output))?;
        report.require_listed_cases();
        Ok(report.finish())
    }

    const OUTPUT: &str = "ok   a\nFAIL b (core)\n    ok is a detail here\n1 passed, 1 failed\n";

    #[test]
    fn only_a_listed_failure_is_excused() {
        let excused = judge("# a comment\nprograms b why", OUTPUT).unwrap();
        assert_eq!(excused, Tally { passed: 1, failed: 0, expected: 1 });
        let elsewhere = judge("scheduled b why", OUTPUT).unwrap();
        assert_eq!(elsewhere, Tally { passed: 1, failed: 1, expected: 0 });
    }

    #[test]
    fn a_listed_case_that_passes_or_is_absent_fails() {
        let tally = judge("programs a why\nprograms b why\nprograms c why", OUTPUT).unwrap();
        assert_eq!(tally, Tally { passed: 0, failed: 2, expected: 1 });
    }

    #[test]
    fn a_quoted_symptom_must_show() {
        let same = judge("programs b \"a detail\" why", OUTPUT).unwrap();
        assert_eq!(same, Tally { passed: 1, failed: 0, expected: 1 });
        let other = judge("programs b \"(refused)\" why", OUTPUT).unwrap();
        assert_eq!(other, Tally { passed: 1, failed: 1, expected: 0 });
        assert!(ExpectedFailures::parse("intel-gpu dg2/b why").is_err());
    }

    #[test]
    fn a_failure_is_excused_only_in_its_group() -> Result<()> {
        let list = ExpectedFailures::parse("programs x/b why\nprograms x/c why\nprograms z/b why")?;
        let mut report = Report::new(list.of(Suite::Programs));
        for group in ["x", "y"] {
            report.start_group(group);
            report.run_cases(Command::new("printf").arg(OUTPUT))?;
        }
        report.end_groups();
        report.require_listed_cases();
        // `y/b` is not listed, and `x/c` does not exist.
        assert_eq!(report.finish(), Tally { passed: 2, failed: 2, expected: 1 });
        Ok(())
    }

    #[test]
    fn an_old_driver_is_no_excuse_for_a_wrong_result() {
        let wrong = "intel-gpu dg2-debian12/b \"differ\" why\n";
        assert!(ExpectedFailures::parse(wrong).is_err());
        assert!(ExpectedFailures::parse(&wrong.replace("differ", REFUSED)).is_ok());
        assert!(ExpectedFailures::parse(&format!("{wrong}intel-gpu dg2/b \"differ\"")).is_ok());
    }

    #[test]
    fn a_runner_that_stops_early_is_an_error() {
        assert!(judge("", "ok   a\n").is_err());
    }

    #[test]
    fn an_entry_needs_a_known_suite_and_a_reason() {
        assert!(ExpectedFailures::parse("programs a").is_err());
        assert!(ExpectedFailures::parse("program a why").is_err());
    }

    #[test]
    fn summaries_of_both_frameworks_are_read() {
        assert_eq!(
            number_before("failed", "test result: FAILED. 7 passed; 2 failed; 0 ignored"),
            2
        );
        assert_eq!(number_before("passed", "=== 1 failed, 12 passed in 3.1s ==="), 12);
        assert_eq!(number_before("failed", "=== 12 passed in 3.1s ==="), 0);
    }
}
