//! The environment variables that steer the driver, read once.

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use crate::os::folder;

#[cfg_attr(windows, allow(dead_code))]
pub struct Settings {
    /// `ZLUDA_DEVICE`.
    pub device: Option<String>,
    /// `CUDA_VISIBLE_DEVICES`.
    pub visible_devices: Option<String>,
    /// The compute capability that devices report: 75 for 7.5.
    pub capability: u32,
    pub force_scheduled: bool,
    /// For tests: do without SPIR-V and Intel's memory, as a device that lacks them must.
    pub plain_opencl: bool,
    /// For tests: verify the IR after every pass.
    pub verify_ir: bool,
    /// For tests: use the sub-groups of a CPU, as those of a GPU are used.
    pub cpu_sub_groups: bool,
    /// Kernels test their memory accesses.
    pub check: bool,
    pub launch_blocking: bool,
    /// Device `printf` appears while its kernel runs, and waits for room rather than lose output.
    pub live_printf: bool,
    pub eager_loading: bool,
    /// Absent when the cache is off.
    pub cache_folder: Option<PathBuf>,
    pub cache_bytes: u64,
    /// The `zluda` command that builds kernels, in place of the one beside the library.
    pub build_helper: Option<PathBuf>,
    pub build_timeout: Duration,
    /// Where each translation is written.
    pub dump_folder: Option<PathBuf>,
    /// For tests: a file that grows by a byte with each launch.
    pub launch_tally: Option<File>,
}

lazy_static::lazy_static! {
    pub static ref SETTINGS: Settings = Settings {
        device: text("ZLUDA_DEVICE").filter(|text| !text.is_empty()),
        visible_devices: text("CUDA_VISIBLE_DEVICES"),
        capability: read("ZLUDA_COMPUTE_CAPABILITY", "a version such as 8.6", parse_capability)
            .unwrap_or(ext::code::DEFAULT_CAPABILITY),
        force_scheduled: flag("ZLUDA_FORCE_SCHEDULED"),
        verify_ir: flag("ZLUDA_TEST_VERIFY_IR"),
        plain_opencl: flag("ZLUDA_TEST_PLAIN_OPENCL"),
        cpu_sub_groups: flag("ZLUDA_TEST_SUB_GROUPS"),
        check: flag("ZLUDA_CHECK"),
        launch_blocking: flag("CUDA_LAUNCH_BLOCKING"),
        live_printf: flag("ZLUDA_LIVE_PRINTF"),
        eager_loading: text("CUDA_MODULE_LOADING").is_some_and(|mode| mode == "EAGER"),
        cache_folder: folder("ZLUDA_CACHE_DIR")
            .or_else(crate::os::cache_folder)
            .filter(|_| !flag("CUDA_CACHE_DISABLE")),
        cache_bytes: read("CUDA_CACHE_MAXSIZE", "a number of bytes", |text| text.parse().ok())
            .unwrap_or(1 << 30),
        build_helper: folder("ZLUDA_BUILD_HELPER"),
        build_timeout: Duration::from_secs(
            read("ZLUDA_BUILD_TIMEOUT", "a number of seconds", |text| text.parse().ok()).unwrap_or(900),
        ),
        dump_folder: folder("ZLUDA_DUMP_DIR"),
        launch_tally: env::var_os("ZLUDA_TEST_LAUNCH_TALLY")
            .and_then(|path| File::options().append(true).open(path).ok()),
    };
}

fn text(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned())
}

fn flag(name: &str) -> bool {
    read(name, "0 or 1", |text| text.parse::<u32>().ok()).is_some_and(|value| value != 0)
}

/// A setting's value. One that does not parse is reported and ignored.
pub fn read<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let text = text(name).filter(|text| !text.is_empty())?;
    let value = parse(&text);
    if value.is_none() {
        log::warn!("ignoring {name}={text}: expected {expected}");
    }
    value
}

fn parse_capability(text: &str) -> Option<u32> {
    let (major, minor) = text.split_once('.')?;
    let (major, minor): (u8, u8) = (major.parse().ok()?, minor.parse().ok()?);
    (major > 0 && minor < 10).then(|| u32::from(major) * 10 + u32::from(minor))
}
