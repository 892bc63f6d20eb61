//! What is known to be wrong with old releases of Intel's GPU driver.

use ptx::abi::Interface;

use crate::opencl::Properties;

/// The year and week of the oldest release in which no defect is known.
const FIRST_SOUND_RELEASE: [u32; 2] = [24, 35];

const CURE: &str = "install a current intel-opencl-icd, from Intel's packages or a newer system";

/// A release of Intel's GPU driver that is older than [`FIRST_SOUND_RELEASE`].
pub struct OldDriver {
    version: String,
}

impl OldDriver {
    /// Linux's releases are named by year and week, as in 22.43.24595. The numbers of Windows's
    /// start at 27 and never count as old.
    pub fn of(intel_gpu: &Properties) -> Option<Self> {
        let mut numbers = intel_gpu.driver_version.split('.').map(str::parse::<u32>);
        let release = [numbers.next()?.ok()?, numbers.next()?.ok()?];
        (release < FIRST_SOUND_RELEASE).then(|| Self { version: intel_gpu.driver_version.clone() })
    }

    /// Why this driver must not build the kernel, if it would crash or give wrong results.
    pub fn refusal(&self, _interface: &Interface) -> Option<String> {
        None
    }

    /// What to add when a build fails.
    pub fn advice(&self) -> String {
        format!("Intel's GPU driver {} is old: {CURE}", self.version)
    }
}
