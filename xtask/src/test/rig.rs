//! What the suites of one test run share: a build, a device and a private kernel cache.

use std::cell::OnceCell;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use anyhow::Result;
use tempfile::TempDir;

use super::Options;
use crate::dist::{Layout, Profile};
use crate::emulator::Gpu;
use crate::opencl::Runtime;
use crate::{files, tools};

/// Only there to end a hang: a debug build on a busy machine is slow.
pub const TIMEOUT_SECONDS: &str = "180";

/// How the names of the settings start that could change a result.
const SETTINGS: [&str; 3] = ["CUDA_", "ZLUDA_", "XE_EMULATOR"];

pub struct Rig<'a> {
    options: &'a Options,
    scratch: TempDir,
    layout: OnceCell<Layout>,
}

impl<'a> Rig<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        // LD_PRELOAD takes a space for the end of a path.
        let scratch = match files::root().to_string_lossy().contains(' ') {
            true => TempDir::with_prefix("zluda-test-")?,
            false => files::scratch("test")?,
        };
        Ok(Self { options, scratch, layout: OnceCell::new() })
    }

    pub fn only(&self) -> &[String] {
        &self.options.only
    }

    pub fn emulated_gpus(&self) -> &[Gpu] {
        &self.options.emulate
    }

    pub fn jobs(&self) -> usize {
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        self.options.jobs.map_or_else(cores, usize::from)
    }

    pub fn profile(&self) -> Profile {
        if self.options.debug { Profile::Debug } else { Profile::Release }
    }

    /// A folder that lasts as long as the run.
    fn folder(&self, name: &str) -> Result<PathBuf> {
        files::make_folder(self.scratch.path().join(name))
    }

    /// An empty folder that lasts as long as the run.
    pub fn new_folder(&self) -> Result<PathBuf> {
        Ok(TempDir::new_in(self.scratch.path())?.keep())
    }

    /// A copy of the product, which later builds leave alone.
    pub fn layout(&self) -> Result<&Layout> {
        if let Some(layout) = self.layout.get() {
            return Ok(layout);
        }
        let layout = Layout::build(self.profile(), self.scratch.path().join("dist"))?;
        layout.fall_back_on(&tools::cpu_runtime()?)?;
        Ok(self.layout.get_or_init(|| layout))
    }

    /// Gives a command Intel's CPU runtime and this run's cache, and none of the user's settings.
    pub fn isolate(&self, mut command: Command) -> Result<Command> {
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            let is_setting = SETTINGS.iter().any(|prefix| text.starts_with(prefix));
            if is_setting && text != "ZLUDA_LOG" {
                command.env_remove(name);
            }
        }
        Runtime::intel_cpu(self.scratch.path())?.show_to(&mut command);
        command.env("ZLUDA_CACHE_DIR", self.folder("cache")?).env("ZLUDA_TEST_VERIFY_IR", "1");
        Ok(command)
    }

    /// An isolated program under `zluda run`, with a time limit.
    pub fn launch(&self, program: &Path) -> Result<Command> {
        let mut launcher = self.isolate(self.layout()?.launcher())?;
        launcher.args(["timeout", "--signal=KILL", TIMEOUT_SECONDS]).arg(program);
        Ok(launcher)
    }
}
