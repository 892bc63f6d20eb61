//! Cross-builds the product for Windows.

use std::path::PathBuf;

use anyhow::Result;

use crate::dist::{Layout, Profile};
use crate::packages::{self, Format};
use crate::process::{CommandExt, cargo};
use crate::tools::windows::{self, TARGET};
use crate::{files, forwarders};

const PACKAGES: [&str; 5] = ["zluda", "zluda_cli", "zluda_audit", "zluda_dump", "zluda_libs"];

/// Each of Cargo's outputs, and its place in the layout. Windows knows a library only by its file's
/// name, so the tracer has the driver's.
const OUTPUTS: [(&str, &str); 5] = [
    ("zluda_libs.dll", "lib/zluda_libs.dll"),
    ("zluda.exe", "bin/zluda.exe"),
    ("zluda.dll", "lib/nvcuda.dll"),
    ("zluda_audit.dll", "lib/zluda_audit.dll"),
    ("zluda_dump.dll", "lib/trace/nvcuda.dll"),
];

pub fn build(profile: Profile, root: PathBuf) -> Result<Layout> {
    let compiler = windows::compiler()?;
    windows::standard_library()?;
    let mut cargo = cargo();
    // Unoptimised, ocl-core lends its generic code to the driver, and MinGW's linker then wants
    // every OpenCL function that lies beside that code.
    cargo.args(["--config", "profile.dev.package.ocl-core.opt-level=2"]);
    cargo.args(["build", "--target", TARGET, "--profile", profile.name()]);
    cargo.args(PACKAGES.iter().flat_map(|package| ["--package", package])).run()?;
    let outputs = files::cargo_output()?.join(TARGET).join(profile.folder());
    Layout::assemble(root, &outputs, &OUTPUTS, |new| {
        forwarders::link_for_windows(compiler, &new.join("lib"))
    })
}

pub fn dist() -> Result<()> {
    let layout = build(Profile::Release, files::root().join("target/dist-windows"))?;
    packages::publish(&layout, &[Format::WindowsZip])
}
