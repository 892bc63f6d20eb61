//! The headers and the lists of exports of NVIDIA's maths libraries. The libraries themselves are not
//! kept, so that no test can use them by mistake.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Wheels, install};
use crate::files;
use crate::library_names::LIBRARIES;
use crate::process::{CommandExt, command};

const CURRENT: [&str; 7] = [
    "nvidia-cublas==13.1.0.3",
    "nvidia-cudnn-cu13==9.19.0.56",
    "nvidia-cufft==12.0.0.61",
    "nvidia-curand==10.4.0.35",
    "nvidia-cusolver==12.0.4.66",
    "nvidia-cusparse==12.6.3.3",
    "nvidia-nccl-cu13==2.28.9",
];

/// Those of CUDA 11.8 and 12.9.
const OLDER: [&str; 8] = [
    "nvidia-cublas-cu11==11.11.3.6",
    "nvidia-cufft-cu11==10.9.0.58",
    "nvidia-cusolver-cu11==11.4.1.48",
    "nvidia-cusparse-cu11==11.7.5.86",
    "nvidia-cublas-cu12==12.9.1.4",
    "nvidia-cufft-cu12==11.4.1.4",
    "nvidia-cusolver-cu12==11.7.5.82",
    "nvidia-cusparse-cu12==12.5.10.65",
];

/// The files of a wheel that match a glob, in a folder that lasts as long as the call.
fn with_files(pin: &str, glob: &str, mut each: impl FnMut(&Path) -> Result<()>) -> Result<()> {
    let what = "one of NVIDIA's maths libraries, which comes under NVIDIA's licence";
    let scratch = files::scratch("library")?;
    Wheels { name: pin, what, pins: &[pin], for_python: false }.unpack(
        None,
        glob,
        scratch.path(),
    )?;
    for package in files::list(&scratch.path().join("nvidia"))? {
        for folder in files::list(&package)? {
            files::list(&folder)?.iter().filter(|it| it.is_file()).try_for_each(|it| each(it))?;
        }
    }
    Ok(())
}

pub fn library_headers() -> Result<PathBuf> {
    install("library-headers", &CURRENT.join("\n"), |folder| {
        let keep = |header: &Path| {
            files::copy(header, &folder.join(header.file_name().unwrap_or_default()))
        };
        CURRENT.iter().try_for_each(|pin| with_files(pin, "nvidia/*/include/*.h", keep))
    })
}

/// A file for each library, with a line for each function that any release exports.
pub fn library_symbols() -> Result<PathBuf> {
    let pins = [&CURRENT[..], &OLDER].concat();
    let stems = LIBRARIES.map(|library| library.stem);
    install("library-symbols", &[&pins[..], &stems].concat().join("\n"), |folder| {
        let mut exports: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for pin in pins.iter().filter(|pin| stems.iter().any(|stem| pin.contains(stem))) {
            with_files(pin, "nvidia/*/lib/*.so.*", |file| {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                if let Some(stem) = stems.iter().find(|it| name.starts_with(&format!("lib{it}.so")))
                {
                    exports.entry(stem).or_default().extend(functions_of(file)?);
                }
                Ok(())
            })?;
        }
        for (stem, names) in exports {
            fs::write(folder.join(stem), Vec::from_iter(names).join("\n"))?;
        }
        Ok(())
    })
}

/// Those with C's linkage.
fn functions_of(library: &Path) -> Result<Vec<String>> {
    let symbols = command("nm").args(["--dynamic", "--defined-only"]).arg(library).read()?;
    let names = symbols.lines().filter_map(|line| line.get(17..)?.strip_prefix(['T', 'W']));
    let names = names.filter_map(|name| name.trim().split('@').next());
    Ok(names.filter(|name| !name.starts_with('_')).map(String::from).collect())
}
