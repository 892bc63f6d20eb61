//! Pinned wheels from PyPI, unpacked into a plain folder. Python needs neither venv nor pip.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{announce, apt, install};
use crate::files;
use crate::process::{CommandExt, python};

pub struct Wheels<'a> {
    /// The folder's name.
    pub name: &'a str,
    pub what: &'a str,
    /// Every wheel, with its version. Dependencies are not followed.
    pub pins: &'a [&'a str],
    /// The wheels hold modules, which suit one version of Python only.
    pub for_python: bool,
}

impl Wheels<'_> {
    pub fn install(&self) -> Result<PathBuf> {
        self.install_for(None)
    }

    /// The wheels of another platform, if one is named.
    pub fn install_for(&self, platform: Option<&str>) -> Result<PathBuf> {
        let mut version = self.pins.join("\n");
        if self.for_python {
            version += &format!("\nPython 3.{}", python_release()?);
        }
        install(self.name, &version, |folder| self.unpack(platform, "*", folder))
    }

    /// Downloads the wheels, and unpacks the files that match a glob.
    pub fn unpack(&self, platform: Option<&str>, members: &str, folder: &Path) -> Result<()> {
        let mut pip = pip()?;
        announce(self.what, "PyPI", self.pins);
        let downloads = files::scratch("wheels")?;
        pip.args(["download", "--no-deps", "--only-binary=:all:", "--dest"]);
        pip.arg(downloads.path()).args(platform.map(|name| format!("--platform={name}")));
        pip.args(self.pins).read()?;
        let script = files::root().join("xtask/src/tools/unpack_wheels.py");
        python().arg(script).arg(folder).arg(members).args(files::list(downloads.path())?).run()
    }
}

fn python_release() -> Result<u32> {
    let release = python().args(["-c", "import sys; print(sys.version_info.minor)"]).read()?;
    let release = release.trim().parse()?;
    ensure!(release >= 11, "this needs Python 3.11 or later, and python3 is 3.{release}");
    Ok(release)
}

/// What follows `python3` to make it pip, one argument to a line.
pub fn pip_arguments() -> Result<String> {
    let pip = pip()?;
    let arguments: Vec<_> = pip.get_args().map(|argument| argument.to_string_lossy()).collect();
    Ok(arguments.join("\n"))
}

fn pip() -> Result<Command> {
    files::find_program("python3").context("python3 is not on PATH: install Python 3")?;
    let mut pip = python();
    if python().args(["-m", "pip", "--version"]).read().is_ok() {
        pip.args(["-m", "pip"]);
    } else {
        let folder = apt::unpack("python3-pip-whl", "pip")?.join("usr/share/python-wheels");
        let wheel = files::list_of_type(&folder, "whl")?.pop().context("pip's wheel is missing")?;
        pip.arg(wheel.join("pip"));
    }
    Ok(pip)
}
