//! Launchers that run a program on Intel's real GPU driver, over the emulator.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::dist::Layout;
use crate::process::{CommandExt, cargo, command, python};
use crate::tools::GpuDriver;
use crate::{files, tools};

const PACKAGE: &str = "xe_emulator";
const LIBRARY: &str = "libxe_emulator.so";
const LAUNCHER: &str = include_str!("launcher.sh");
/// What ends the name of a GPU that runs on Debian 12's driver.
pub const DEBIAN_12: &str = "-debian12";

/// An emulated GPU under one release of Intel's driver.
#[derive(Clone, Copy, PartialEq)]
pub struct Gpu {
    pub name: &'static str,
    /// Whether Linux drives it with `i915`, rather than with `xe`.
    is_i915: bool,
    /// A part of the name that Intel's driver gives it.
    product: &'static str,
}

const GPUS: [Gpu; 9] = [
    Gpu { name: "tgllp", is_i915: true, product: "Xe Graphics" },
    Gpu { name: "dg2", is_i915: true, product: "A770" },
    Gpu { name: "mtl", is_i915: true, product: "Arc(TM) Graphics" },
    Gpu { name: "bmg", is_i915: false, product: "B580" },
    Gpu { name: "b570", is_i915: false, product: "B570" },
    Gpu { name: "lnl", is_i915: false, product: "Arc(TM) Graphics" },
    Gpu { name: "ptl", is_i915: false, product: "B390" },
    Gpu { name: "tgllp-debian12", is_i915: true, product: "Xe Graphics" },
    Gpu { name: "dg2-debian12", is_i915: true, product: "0x56a0" },
];

impl ValueEnum for Gpu {
    fn value_variants<'a>() -> &'a [Self] {
        &GPUS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name))
    }
}

impl Gpu {
    fn is_on_debian_12(self) -> bool {
        self.name.ends_with(DEBIAN_12)
    }

    /// The emulator's name for the hardware.
    fn model(self) -> &'static str {
        self.name.trim_end_matches(DEBIAN_12)
    }

    fn driver(self) -> Result<GpuDriver> {
        if self.is_on_debian_12() { GpuDriver::of_debian_12() } else { GpuDriver::current() }
    }
}

/// A folder of launchers, each named for its GPU and used as `LAUNCHER PROGRAM ARGUMENT...`.
pub struct Launchers<'a> {
    pub folder: PathBuf,
    layout: &'a Layout,
}

impl<'a> Launchers<'a> {
    /// Builds the emulator, and makes a launcher for each of `gpus` in the empty `folder`.
    pub fn new(gpus: &[Gpu], layout: &'a Layout, folder: PathBuf) -> Result<Self> {
        let launchers = Self { folder, layout };
        // It is far too slow without optimisation, whichever build of the product is tested.
        cargo().args(["build", "--release", "--package", PACKAGE]).run()?;
        let built = files::cargo_output()?.join("release").join(LIBRARY);
        files::copy_afresh(&built, &launchers.support("emulator")?.join(LIBRARY))?;
        gpus.iter().try_for_each(|&gpu| launchers.write(gpu))?;
        Ok(launchers)
    }

    /// The launcher of one GPU for `target/dist`. It stays in `target/emulated` for use by hand.
    pub fn for_dist(gpu: Gpu, dist: &'a Layout) -> Result<Self> {
        let folder = files::make_folder(files::root().join("target/emulated"))?;
        let launchers = Self::new(&[gpu], dist, folder)?;
        launchers.announce(gpu)?;
        Ok(launchers)
    }

    pub fn path(&self, gpu: Gpu) -> PathBuf {
        self.folder.join(gpu.name)
    }

    /// Says that a run is emulated, once it is certain that programs get this GPU and no other.
    /// Returns the version of Intel's driver.
    pub fn announce(&self, gpu: Gpu) -> Result<String> {
        let listing =
            command(self.path(gpu)).arg(self.layout.zluda()).args(["devices", "--json"]).read();
        let listing: serde_json::Value = serde_json::from_str(&listing?)?;
        let devices = &listing["devices"];
        let fact = |key: &str| devices[0][key].as_str().context("`zluda devices` lists no device");
        let (name, version) = (fact("name")?, fact("driver_version")?);
        let is_alone = devices[1].is_null();
        ensure!(is_alone && name.contains(gpu.product), "{} is not among {devices:#}", gpu.name);
        eprintln!(
            "Emulating {}: {name}, under Intel's driver {version}. Speeds mean nothing here.",
            gpu.name
        );
        Ok(version.to_owned())
    }

    /// `zluda run -- LAUNCHER`, to which the program is still to be added.
    pub fn under_zluda(&self, gpu: Gpu) -> Command {
        let mut zluda = self.layout.launcher();
        zluda.arg(self.path(gpu));
        zluda
    }

    /// A script that stands in for `python3`, and runs it on the GPU.
    pub fn python(&self, gpu: Gpu) -> Result<PathBuf> {
        // What is on PATH may be a script, which a dynamic linker cannot start.
        let interpreter = python().args(["-c", "import sys; print(sys.executable)"]).read()?;
        let words = [quote(&self.path(gpu))?, quote(Path::new(interpreter.trim_end()))?];
        let script = self.support("python")?.join(gpu.name);
        files::write_script(&script, &format!("#!/bin/sh\nexec {} \"$@\"\n", words.join(" ")))?;
        Ok(script)
    }

    fn support(&self, name: &str) -> Result<PathBuf> {
        files::make_folder(self.folder.join("support").join(name))
    }

    fn write(&self, gpu: Gpu) -> Result<()> {
        let driver = gpu.driver()?;
        let vendors = self.support(&format!("vendors/{}", gpu.name))?;
        fs::write(vendors.join("intel.icd"), format!("{}\n", driver.icd_library.display()))?;
        let zluda = match &driver.dynamic_linker {
            Some(linker) => self.zluda_linked_by(linker, &driver)?,
            None => self.layout.zluda(),
        };
        let libraries = [self.layout.libraries(), self.support("emulator")?];
        let variables = [
            ("model", gpu.model().into()),
            ("is_i915", gpu.is_i915.to_string().into()),
            ("vendors", vendors),
            ("cache", driver.cache),
            ("our_libraries", std::env::join_paths(libraries)?.into()),
            ("driver_libraries", std::env::join_paths(driver.libraries)?.into()),
            ("dynamic_linker", driver.dynamic_linker.unwrap_or_default()),
            ("zluda", self.layout.zluda()),
            ("relinked_zluda", zluda),
        ];
        let mut script = String::from("#!/bin/sh\n");
        for (name, value) in variables {
            script += &format!("{name}={}\n", quote(&value)?);
        }
        files::write_script(&self.path(gpu), &(script + LAUNCHER))
    }

    /// A copy of `zluda` that names the driver's dynamic linker. The original cannot be handed to
    /// that linker, since it looks for its own file and would find the linker's.
    fn zluda_linked_by(&self, linker: &Path, driver: &GpuDriver) -> Result<PathBuf> {
        let copy = self.support("dist/bin")?.join("zluda");
        let libraries = self.support("dist")?.join("lib");
        if !libraries.is_symlink() {
            files::link(self.layout.libraries(), &libraries)?;
        }
        files::copy_afresh(&self.layout.zluda(), &copy)?;
        let patchelf = tools::patchelf()?;
        command(&patchelf).arg("--set-interpreter").arg(linker).arg(&copy).read()?;
        // Unlike DT_RUNPATH, DT_RPATH also serves the libraries that are loaded later.
        let search_path = std::env::join_paths(&driver.libraries)?;
        command(&patchelf)
            .args(["--force-rpath", "--set-rpath"])
            .arg(search_path)
            .arg(&copy)
            .read()?;
        Ok(copy)
    }
}

fn quote(word: &Path) -> Result<String> {
    Ok(shlex::try_quote(&word.to_string_lossy())?.into_owned())
}
