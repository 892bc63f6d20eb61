//! Intel's OpenCL driver and offline compiler for its GPUs, from Debian's packages.
//!
//! Only Debian's unstable suite has releases that know current GPUs.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::apt::Apt;
use super::{announce, install};
use crate::files;

const COMPILER: &str = "intel-ocloc";
const DRIVER: &str = "intel-opencl-icd";
const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
const MIRROR_SETTING: &str = "DEBIAN_MIRROR";
const NO_MIRROR: &str = "Intel's GPU driver comes from Debian, which is not among apt's sources: \
                         set DEBIAN_MIRROR to the address of a mirror";

/// Starts ocloc on the libraries that came with it, which may include a newer C library.
const OCLOC_WRAPPER: &str = r#"#!/bin/sh
tree=$(dirname "$0")
libraries=$tree/usr/lib/x86_64-linux-gnu
loader=$libraries/ld-linux-x86-64.so.2
[ -e "$loader" ] || loader=/lib64/ld-linux-x86-64.so.2
for ocloc in "$tree"/usr/bin/ocloc*; do :; done
exec "$loader" --library-path "$libraries" "$ocloc" "$@"
"#;

/// An unpacked release of Intel's OpenCL driver.
pub struct GpuDriver {
    /// The library that an `.icd` file names.
    pub icd_library: PathBuf,
    /// The folders of its compiler, of an OpenCL loader, and of all else that it needs.
    pub libraries: Vec<PathBuf>,
    /// The dynamic linker of its C library, unless it runs on the system's.
    pub dynamic_linker: Option<PathBuf>,
    /// A place for its cache of builds, which goes when the release is replaced.
    pub cache: PathBuf,
}

impl GpuDriver {
    pub fn current() -> Result<Self> {
        let tree = current_release()?;
        let mut driver = Self::unpacked_in(&tree)?;
        ensure!(driver.icd_library.exists(), NO_MIRROR);
        driver.dynamic_linker = Some(tree.join(LIBRARIES).join("ld-linux-x86-64.so.2"));
        Ok(driver)
    }

    pub fn of_debian_12() -> Result<Self> {
        // Programs that are built on a newer system need that system's own.
        const LEFT_OUT: [&str; 3] = ["libc6", "libgcc-s1", "libstdc++6"];
        let tree = install("intel-gpu-debian12", DRIVER, |folder| {
            let system = Apt::system()?;
            let mirror = debian_mirror(&system)?.context(NO_MIRROR)?;
            announce("Intel's GPU driver", "Debian 12", &[DRIVER]);
            unpack_suite(&system, &mirror, "bookworm", |apt| {
                apt.unpack_except(&[DRIVER], &LEFT_OUT, folder)
            })
        })?;
        let mut driver = Self::unpacked_in(&tree)?;
        driver.libraries.push(tree.join("lib/x86_64-linux-gnu"));
        Ok(driver)
    }

    fn unpacked_in(tree: &Path) -> Result<Self> {
        let libraries = tree.join(LIBRARIES);
        Ok(Self {
            icd_library: libraries.join("intel-opencl/libigdrcl.so"),
            libraries: vec![libraries],
            dynamic_linker: None,
            cache: files::make_folder(tree.join("cache"))?,
        })
    }
}

pub fn ocloc() -> Result<PathBuf> {
    Ok(current_release()?.join("ocloc"))
}

/// The tree of the compiler and the driver. Without a Debian mirror it has the system's compiler.
fn current_release() -> Result<PathBuf> {
    let packages = [COMPILER, DRIVER, "libigc2", "libigdfcl2"];
    let chosen_mirror = env::var(MIRROR_SETTING).unwrap_or_default();
    let version = format!("{}\n{chosen_mirror}\n{OCLOC_WRAPPER}", packages.join(" "));
    install("intel-gpu", &version, |folder| {
        let system = Apt::system()?;
        if let Some(mirror) = debian_mirror(&system)? {
            announce("Intel's GPU driver and compiler", "Debian's unstable suite", &packages);
            unpack_suite(&system, &mirror, "sid", |apt| apt.unpack(&packages, folder))?;
        } else {
            announce("Intel's GPU compiler", "the system's package sources", &[COMPILER]);
            system.unpack(&[COMPILER], folder)?;
        }
        files::write_script(&folder.join("ocloc"), OCLOC_WRAPPER)
    })
}

fn debian_mirror(system: &Apt) -> Result<Option<String>> {
    match env::var(MIRROR_SETTING) {
        Ok(mirror) => Ok(Some(mirror)),
        Err(_) => system.debian_mirror(),
    }
}

/// Gives `unpack` an `apt-get` whose only source is one of Debian's suites.
fn unpack_suite(
    system: &Apt,
    mirror: &str,
    suite: &str,
    unpack: impl FnOnce(&Apt) -> Result<()>,
) -> Result<()> {
    // The installed keys may be older than the suite's signatures. They go where apt's own
    // unprivileged user can read them, by a path without the spaces that a source cannot hold.
    let keys = tempfile::tempdir()?;
    system.unpack(&["debian-archive-keyring"], keys.path())?;
    fs::set_permissions(keys.path(), fs::Permissions::from_mode(0o755))?;
    let keyring = keys.path().join("keyring.gpg");
    files::copy(&keys.path().join("usr/share/keyrings/debian-archive-keyring.gpg"), &keyring)?;
    let source = format!("deb [signed-by={}] {mirror} {suite} main\n", keyring.display());
    unpack(&Apt::foreign(&source)?)
}
