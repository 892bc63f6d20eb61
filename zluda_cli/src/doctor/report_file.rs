//! The file that `zluda doctor --report` writes.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};

use super::Finding;

pub fn write(file: &Path, findings: &[Finding], is_finished: bool) -> Result<()> {
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let (version, system) = (env!("CARGO_PKG_VERSION"), env::consts::OS);
    let mut text =
        format!("# Hardware report\n\nVersion {version}, on {system} {}\n\n", kernel.trim());
    for Finding { check, status, found, .. } in findings {
        writeln!(text, "- **{check}**, {}: {found}", status.label().1)?;
    }
    if !is_finished {
        text += "\nThe run did not finish.\n";
    }
    // Paths would give the user's name away.
    if let Some(home) = env::home_dir().filter(|home| home.parent().is_some()) {
        text = text.replace(&*home.to_string_lossy(), "~");
    }
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}
