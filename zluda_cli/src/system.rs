//! All that differs between operating systems.

#[cfg(unix)]
mod diagnosis;
#[cfg(unix)]
mod linux;
#[cfg(unix)]
mod mirror;
#[cfg(windows)]
mod windows;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
#[cfg(windows)]
pub use windows::*;
#[cfg(unix)]
pub use {diagnosis::*, linux::*, mirror::*};

/// Our maths libraries.
pub struct Maths {
    pub files: Vec<PathBuf>,
    /// Otherwise programs keep NVIDIA's.
    pub are_wanted: bool,
}

/// Puts paths at the front of an inherited list, in which nested runs leave no duplicates.
fn put_first(command: &mut Command, name: &str, paths: &[impl AsRef<Path>]) -> Result<()> {
    let mut list: Vec<OsString> = paths.iter().map(|path| path.as_ref().into()).collect();
    for path in &list {
        ensure!(
            cfg!(windows) || !path.as_encoded_bytes().iter().any(|byte| b":;".contains(byte)),
            "the dynamic linker cannot use {}: move it to a path without `:` and `;`",
            path.display()
        );
    }
    if let Some(inherited) = env::var_os(name).filter(|inherited| !inherited.is_empty()) {
        let others = env::split_paths(&inherited).map(PathBuf::into_os_string);
        list.extend(others.filter(|path| paths.iter().all(|ours| ours.as_ref() != path)));
    }
    command.env(name, env::join_paths(list)?);
    Ok(())
}
