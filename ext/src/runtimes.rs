//! The OpenCL runtimes that are registered on a Linux system.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Error, Read, Result};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub const VENDORS: &str = "/etc/OpenCL/vendors";
/// Intel's CPU runtime needs a recent release of this library.
pub const TBB: &str = "libtbb.so.12";
const MAX_ICD_BYTES: u64 = 4096;

pub fn paths_in(setting: &str) -> Vec<PathBuf> {
    let list = env::var_os(setting).unwrap_or_default();
    env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    files.sort();
    files
}

/// The library of each runtime that the OpenCL loader will try, with what names it.
pub fn registered() -> Vec<(String, Result<PathBuf>)> {
    let named =
        paths_in("OCL_ICD_FILENAMES").into_iter().map(|it| ("OCL_ICD_FILENAMES".into(), Ok(it)));
    let is_icd = |path: &PathBuf| path.extension() == Some("icd".as_ref());
    let from_icd = |icd: PathBuf| (icd.display().to_string(), read_icd(&icd));
    let vendors = env::var_os("OCL_ICD_VENDORS").filter(|it| !it.is_empty()).map(PathBuf::from);
    let registered = match vendors {
        Some(icd) if is_icd(&icd) => vec![from_icd(Path::new(VENDORS).join(icd))],
        Some(library) if !library.is_dir() => vec![("OCL_ICD_VENDORS".into(), Ok(library))],
        folder => {
            let files = files_in(folder.as_deref().unwrap_or(Path::new(VENDORS)));
            files.into_iter().filter(is_icd).map(from_icd).collect()
        }
    };
    named.chain(registered).collect()
}

fn read_icd(icd: &Path) -> Result<PathBuf> {
    let mut bytes = Vec::new();
    File::open(icd)?.take(MAX_ICD_BYTES).read_to_end(&mut bytes)?;
    let name = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
    ensure(!name.is_empty(), "it is empty")?;
    ensure(!name.ends_with(b"\r"), "its line ends with a carriage return")?;
    ensure(!name.starts_with(b"\xef\xbb\xbf"), "it starts with a byte-order mark")?;
    ensure(!name.iter().any(u8::is_ascii_control), "it is not one line of text")?;
    Ok(OsStr::from_bytes(name).into())
}

fn ensure(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::other(problem)) }
}
