//! What `zluda doctor` can learn of a Linux system without loading OpenCL.

use std::fs::{self, File};

use std::path::{Path, PathBuf};
use std::process;

use anyhow::Result;
use ext::runtimes::{files_in, paths_in};

use super::DRIVER;
use crate::doctor::Finding;
use crate::installation::Installation;

pub const INSTALL_LOADER: &str = "install the OpenCL loader (the package ocl-icd-libopencl1)";
pub const INSTALL_RUNTIME: &str = "install Intel's GPU driver (the package intel-opencl-icd) or its CPU runtime (intel-opencl-rt)";

const INTEL: &str = "0x8086";

/// The first driver but ours in the search path, or else in the dynamic linker's cache.
pub fn other_driver(ours: &Path) -> Option<PathBuf> {
    let listing = process::Command::new("/sbin/ldconfig").arg("-p").output().map(|it| it.stdout);
    let listing = String::from_utf8_lossy(listing.as_deref().unwrap_or_default()).into_owned();
    let cached = listing.lines().filter(|line| line.contains("64")).filter_map(|line| {
        Some(PathBuf::from(line.trim().strip_prefix(DRIVER)?.split_once(" => ")?.1))
    });
    let on_path = paths_in("LD_LIBRARY_PATH").into_iter().map(|folder| folder.join(DRIVER));
    let is_other = |file: &PathBuf| file.is_file() && !is_same(file, &ours.join(DRIVER));
    on_path.chain(cached).find(is_other).and_then(|file| std::path::absolute(file).ok())
}

fn is_same(first: &Path, second: &Path) -> bool {
    fs::canonicalize(first).is_ok_and(|first| fs::canonicalize(second).is_ok_and(|it| it == first))
}

pub fn diagnose(installation: &Installation) -> Vec<Finding> {
    let mut findings = search_path(&installation.libraries);
    findings.extend(intel_gpus(Path::new("/")).iter().map(|node| permission(node)));
    findings
}

fn search_path(ours: &Path) -> Vec<Finding> {
    const CHECK: &str = "search path";
    let (folders, mut findings) = (paths_in("LD_LIBRARY_PATH"), Vec::new());
    for file in folders.iter().filter(|path| path.is_file()) {
        let found = format!("LD_LIBRARY_PATH lists the file {}, but takes folders", file.display());
        let folder = file.parent().unwrap_or(file).display();
        findings.push(Finding::problem(CHECK, found, format!("list {folder} in its place")));
    }
    for folder in paths_in("LD_PRELOAD").iter().filter(|path| path.is_dir()) {
        let found = format!("LD_PRELOAD lists the folder {}, but takes files", folder.display());
        findings.push(Finding::problem(
            CHECK,
            found,
            format!("list {} in its place", folder.join(DRIVER).display()),
        ));
    }
    let first = folders.iter().map(|folder| folder.join(DRIVER)).find(|file| file.is_file());
    let is_ours = |file: &PathBuf| is_same(file, &ours.join(DRIVER));
    let cure = format!("use `zluda run`, or put {} first in LD_LIBRARY_PATH", ours.display());
    findings.push(match other_driver(ours) {
        _ if first.iter().chain(&paths_in("LD_PRELOAD")).any(is_ours) => {
            Finding::ok(CHECK, "programs get this driver")
        }
        Some(rival) => Finding::warning(
            CHECK,
            format!("programs get another driver, {}", rival.display()),
            cure,
        ),
        None => {
            Finding::ok(CHECK, "programs get this driver under `zluda run`, and there is no other")
        }
    });
    findings
}

/// The render nodes of Intel's GPUs, whether or not a container has been given them.
fn intel_gpus(root: &Path) -> Vec<PathBuf> {
    let is_intel = |entry: &PathBuf| {
        fs::read_to_string(entry.join("device/vendor")).is_ok_and(|vendor| vendor.trim() == INTEL)
    };
    let entries = files_in(&root.join("sys/class/drm")).into_iter().filter(is_intel);
    let names = entries.filter_map(|entry| entry.file_name()?.to_str().map(str::to_owned));
    names
        .filter(|name| name.starts_with("renderD"))
        .map(|name| root.join("dev/dri").join(name))
        .collect()
}

pub fn has_intel_gpu() -> bool {
    !intel_gpus(Path::new("/")).is_empty()
}

fn permission(node: &Path) -> Finding {
    let Err(error) = File::options().read(true).write(true).open(node) else {
        return Finding::ok("permissions", node.display());
    };
    let cure = match node.exists() {
        true => "join the group that owns it (`sudo usermod -aG render $USER`), and log in again",
        false => "give the container the GPU, for instance with `--device /dev/dri`",
    };
    Finding::warning(
        "permissions",
        format!("cannot open the Intel GPU at {}: {error}", node.display()),
        cure,
    )
}

/// The library of each runtime that the OpenCL loader will try, with what names it.
pub fn registered_runtimes() -> Vec<(String, Result<PathBuf>)> {
    ext::runtimes::registered()
        .into_iter()
        .map(|(source, file)| (source, file.map_err(Into::into)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Status;

    #[test]
    fn an_intel_gpu_without_its_node_is_reported() {
        let root = tempfile::tempdir().unwrap();
        for (name, vendor) in
            [("renderD128", "0x10de\n"), ("renderD129", "0x8086\n"), ("card1", INTEL)]
        {
            let device = root.path().join("sys/class/drm").join(name).join("device");
            fs::create_dir_all(&device).unwrap();
            fs::write(device.join("vendor"), vendor).unwrap();
        }
        let node = root.path().join("dev/dri/renderD129");
        assert_eq!(intel_gpus(root.path()), std::slice::from_ref(&node));
        assert!(permission(&node).cure.unwrap().contains("container"));
        fs::create_dir_all(node.parent().unwrap()).unwrap();
        fs::write(&node, "").unwrap();
        assert!(permission(&node).status == Status::Ok);
    }
}
