//! The packages, installed as a user would install them.

use std::process::Command;

use anyhow::Result;

use super::{Report, Rig, suites};
use crate::packages::Format;
use crate::process::CommandExt;
use crate::tools;

fn pytest(file: &str, rig: &Rig) -> Result<Command> {
    let mut pytest = suites::pytest_command(&[file], rig)?;
    pytest.env("PIP", tools::pip_arguments()?);
    pytest.env("LINK_DIR", rig.layout()?.libraries());
    pytest.search_first("CPATH", &tools::library_headers()?);
    Ok(pytest)
}

pub fn run(rig: &Rig, report: &mut Report) -> Result<()> {
    let (layout, folder) = (rig.layout()?, rig.new_folder()?);
    let mut pytest = pytest("tests/packages/test_files.py", rig)?;
    pytest.env("TARBALL", layout.pack(Format::Tarball, &folder)?);
    report.run_framework(pytest.env("WHEEL", layout.pack(Format::Wheel, &folder)?))
}

pub fn from_git(rig: &Rig, report: &mut Report) -> Result<()> {
    report.run_framework(&mut pytest("tests/packages/test_git_url.py", rig)?)
}
