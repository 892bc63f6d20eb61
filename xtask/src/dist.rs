//! Builds the product and lays it out as it is installed.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::packages::{self, Format};
use crate::process::{CommandExt, cargo, command};
use crate::{files, forwarders, tools, windows};

pub const PACKAGES: [&str; 5] = ["zluda", "zluda_cli", "zluda_audit", "zluda_dump", "zluda_nvml"];

pub const LIBRARIES_PACKAGE: &str = "zluda_libs";
const LIBRARIES_FILE: &str = "libzluda_libs.so";

/// Each of Cargo's outputs, and its place in the layout.
const OUTPUTS: [(&str, &str); 5] = [
    ("zluda", "bin/zluda"),
    ("libzluda.so", "lib/libcuda.so.1"),
    ("libzluda_audit.so", "lib/libzluda_audit.so"),
    ("libzluda_dump.so", "lib/libzluda_dump.so"),
    ("libzluda_nvml.so", "lib/libnvidia-ml.so.1"),
];

const DOCUMENTS: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

#[derive(clap::Args)]
pub struct Options {
    /// Do not download Intel's CPU runtime, which `zluda` uses when the system has no device
    #[arg(long)]
    no_cpu_runtime: bool,
    /// Cross-build for Windows instead, in target/dist-windows
    #[arg(long, conflicts_with = "no_cpu_runtime")]
    windows: bool,
}

#[derive(Clone, Copy)]
pub enum Profile {
    Debug,
    Release,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Debug => "dev",
            Self::Release => "release",
        }
    }

    pub fn folder(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Release => "release",
        }
    }
}

/// A folder with the product in it.
pub struct Layout {
    pub root: PathBuf,
}

impl Layout {
    pub fn build(profile: Profile, root: PathBuf) -> Result<Self> {
        let layout = Self::build_driver(profile, root)?;
        cargo()
            .args(["build", "--profile", profile.name(), "--package", LIBRARIES_PACKAGE])
            .run()?;
        let output = files::cargo_output()?.join(profile.folder()).join(LIBRARIES_FILE);
        files::copy(&output, &layout.libraries().join(LIBRARIES_FILE))?;
        forwarders::link_for_linux(&layout.libraries())?;
        Ok(layout)
    }

    /// Without the maths libraries.
    pub fn build_driver(profile: Profile, root: PathBuf) -> Result<Self> {
        let packages = PACKAGES.iter().flat_map(|package| ["--package", package]);
        cargo().args(["build", "--profile", profile.name()]).args(packages).run()?;
        let outputs = files::cargo_output()?.join(profile.folder());
        Self::assemble(root, &outputs, &OUTPUTS, |new| {
            let stand_ins = files::make_folder(new.join("lib/bin"))?;
            files::copy(
                &files::root().join("zluda_cli/nvidia-smi"),
                &stand_ins.join("nvidia-smi"),
            )?;
            files::link("libcuda.so.1", &new.join("lib/libcuda.so"))
        })
    }

    /// Copies Cargo's outputs to their places. `finish` adds to the folder before it appears.
    pub fn assemble(
        root: PathBuf,
        outputs: &Path,
        places: &[(&str, &str)],
        finish: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Self> {
        // A rename cannot leave its file system.
        let parent = files::make_folder(root.with_file_name(""))?;
        let scratch = TempDir::with_prefix_in("layout-", parent)?;
        let new = scratch.path().join("new");
        for (output, place) in places {
            let place = new.join(place);
            files::make_folder(place.with_file_name(""))?;
            files::copy(&outputs.join(output), &place)?;
        }
        for document in DOCUMENTS {
            files::copy(&files::root().join(document), &new.join(document))?;
        }
        finish(&new)?;
        files::replace_folder(&new, &root)?;
        Ok(Self { root })
    }

    /// The release build in `target/dist`, with the CPU runtime to fall back on.
    pub fn dist() -> Result<Self> {
        let runtime = tools::cpu_runtime()?;
        let layout = Self::build(Profile::Release, dist_folder())?;
        layout.fall_back_on(&runtime)?;
        Ok(layout)
    }

    /// Likewise, but the maths libraries take long to build, and are left out unless they were there.
    pub fn dist_for_demo() -> Result<Self> {
        if dist_folder().join("lib").join(LIBRARIES_FILE).exists() {
            return Self::dist();
        }
        let layout = Self::build_driver(Profile::Release, dist_folder())?;
        layout.fall_back_on(&tools::cpu_runtime()?)?;
        Ok(layout)
    }

    /// Tells `zluda` of a CPU runtime. On a machine where the link leads nowhere it is ignored.
    pub fn fall_back_on(&self, runtime: &Path) -> Result<()> {
        files::link(runtime, &self.libraries().join("cpu-runtime"))
    }

    pub fn zluda(&self) -> PathBuf {
        self.root.join("bin/zluda")
    }

    pub fn libraries(&self) -> PathBuf {
        self.root.join("lib")
    }

    pub fn driver(&self) -> PathBuf {
        self.libraries().join("libcuda.so.1")
    }

    /// `zluda run --`, to which the program is still to be added.
    pub fn launcher(&self) -> Command {
        let mut zluda = command(self.zluda());
        zluda.args(["run", "--"]);
        zluda
    }
}

fn dist_folder() -> PathBuf {
    files::root().join("target/dist")
}

pub fn run(options: &Options) -> Result<()> {
    if options.windows {
        return windows::dist();
    }
    let layout = if options.no_cpu_runtime {
        Layout::build(Profile::Release, dist_folder())?
    } else {
        Layout::dist()?
    };
    packages::publish(&layout, &[Format::Tarball, Format::Wheel])?;
    eprintln!("Built target/dist. Try `target/dist/bin/zluda devices`.");
    Ok(())
}
