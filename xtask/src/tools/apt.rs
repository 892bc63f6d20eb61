//! Debian packages, unpacked into a private folder by any user.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{announce, install};
use crate::files;
use crate::process::{CommandExt, command};

/// `apt-get` with package lists and downloads of its own, so that the system is left alone.
pub struct Apt {
    state: TempDir,
    /// A source that stands in for the system's, with none of its packages counted as installed.
    foreign: bool,
}

impl Apt {
    /// Uses the system's sources.
    pub fn system() -> Result<Self> {
        Self::new(None)
    }

    /// Uses this line of a `sources.list` alone.
    pub fn foreign(source: &str) -> Result<Self> {
        Self::new(Some(source))
    }

    fn new(source: Option<&str>) -> Result<Self> {
        files::find_program("apt-get")
            .context("only Debian and Ubuntu are set up for you: install it and put it on PATH")?;
        let apt = Self { state: files::scratch("apt")?, foreign: source.is_some() };
        for folder in ["lists/partial", "archives/partial", "empty"] {
            files::make_folder(apt.state.path().join(folder))?;
        }
        fs::write(apt.state.path().join("status"), "")?;
        fs::write(apt.state.path().join("sources.list"), source.unwrap_or_default())?;
        // One dead source fails the update, though the others may have all that is needed.
        if let Err(error) = apt.command().arg("update").read() {
            eprintln!("warning: {error:#}");
        }
        Ok(apt)
    }

    fn command(&self) -> Command {
        let private = [("Dir::State::lists", "lists"), ("Dir::Cache", "")];
        let foreign = [
            ("Dir::Etc::sourcelist", "sources.list"),
            ("Dir::Etc::sourceparts", "empty"),
            ("Dir::Etc::preferencesparts", "empty"),
            ("Dir::State::status", "status"),
        ];
        let mut apt = command("apt-get");
        apt.args(["--option", "Debug::NoLocking=1"]);
        for (option, name) in private.iter().chain(foreign.iter().filter(|_| self.foreign)) {
            let path = self.state.path().join(name);
            apt.arg("--option").arg(format!("{option}={}", path.display()));
        }
        apt
    }

    /// The address of the Debian mirror among the sources.
    pub fn debian_mirror(&self) -> Result<Option<String>> {
        let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
        Ok(self.command().args(query).read()?.lines().next().map(str::to_owned))
    }

    /// Unpacks packages, and those they need that are not installed, as if `folder` were `/`.
    pub fn unpack(&self, packages: &[&str], folder: &Path) -> Result<()> {
        self.unpack_except(packages, &[], folder)
    }

    pub fn unpack_except(&self, packages: &[&str], left_out: &[&str], folder: &Path) -> Result<()> {
        let archives = self.state.path().join("archives");
        let fetch = ["install", "--download-only", "--yes", "--no-install-recommends"];
        self.command().args(fetch).args(packages).read()?;
        // A package that the system has already is no part of that.
        self.command().arg("download").args(packages).current_dir(&archives).read()?;
        for archive in files::list_of_type(&archives, "deb")? {
            let package = command("dpkg-deb").arg("--field").arg(&archive).arg("Package").read()?;
            if !left_out.contains(&package.trim()) {
                command("dpkg-deb").arg("--extract").arg(&archive).arg(folder).read()?;
            }
            fs::remove_file(archive)?;
        }
        Ok(())
    }
}

/// The folder in which one of the system's packages is unpacked.
pub fn unpack(package: &str, what: &str) -> Result<PathBuf> {
    install(package, package, |folder| {
        announce(what, "the system's package sources", &[package]);
        Apt::system()?.unpack(&[package], folder)
    })
}

/// Installs a package that works only in its proper place, or tells a plain user how to.
pub fn install_on_system(package: &str, reason: &str) -> Result<()> {
    let is_root = command("id").arg("-u").read()?.trim() == "0";
    ensure!(is_root, "{reason}: run `sudo apt-get install {package}`");
    eprintln!("Installing the system package {package}, because {reason}");
    if let Err(error) = command("apt-get").arg("update").read() {
        eprintln!("warning: {error:#}");
    }
    let mut apt = command("apt-get");
    apt.env("DEBIAN_FRONTEND", "noninteractive");
    apt.args(["install", "--yes", "--no-install-recommends", package]).read().map(drop)
}
