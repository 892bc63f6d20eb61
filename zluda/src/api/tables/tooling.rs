//! Our own table, for the `zluda` command.

use std::ffi::CString;
use std::sync::OnceLock;

use ext::tables::{CacheDescription, DeviceDescription, Listener, Tooling};
use ptx::{Doubles, Language, Warps};

use super::slots;
use crate::api::convert::FromC;
use crate::api::exports::{EXPORTS, entry};
use crate::api::prelude::*;
use crate::code::cache;
use crate::context::Limit;
use crate::logging;
use crate::module::function::Function;
use crate::opencl::Kind;
use crate::settings::SETTINGS;

pub static TABLE: Tooling = Tooling {
    size: size_of::<Tooling>(),
    describe_device,
    implements,
    listen,
    precompile,
    survey_cache,
    serve_builds,
};

fn features(device: &Device) -> String {
    let target = &device.profile.target;
    let language = if target.language == Language::SpirV { "SPIR-V" } else { "OpenCL C" };
    let warps =
        if target.features.warps == Warps::Absent { "emulated warps" } else { "sub-groups of 32" };
    let doubles = match target.features.doubles {
        Doubles::Native => "fp64",
        Doubles::Emulated => "emulated fp64",
        Doubles::Absent => "no fp64",
    };
    let mut features = vec![language, warps, doubles];
    features.extend(device.profile.has_old_driver.then_some("old driver"));
    features.join(", ")
}

fn texts(device: &Device) -> [CString; 5] {
    let it = &device.properties;
    let kind = match it.kind {
        Kind::Gpu => "GPU",
        Kind::Accelerator => "accelerator",
        Kind::Cpu => "CPU",
    };
    [&it.platform_name, &it.name, &it.driver_version, kind, &features(device)]
        .map(|text| CString::new(text).unwrap_or_default())
}

slots! {
    fn describe_device(
        description: *mut DeviceDescription => Out<DeviceDescription>,
        device: CUdevice => &Device
    ) {
        static TEXTS: OnceLock<Vec<[CString; 5]>> = OnceLock::new();
        let all = TEXTS.get_or_init(|| crate::device::all().iter().map(texts).collect());
        let [platform_name, device_name, driver_version, kind, features] =
            all[device.ordinal as usize].each_ref().map(|text| text.as_ptr());
        description.set(DeviceDescription {
            platform_index: device.opencl.platform_index,
            device_index: device.opencl.index,
            platform_name,
            device_name,
            driver_version,
            kind,
            features,
        })
    }

    fn precompile(function: CUfunction => Arc<Function>, block: *const [u32; 3] => &[u32; 3]) {
        let stack_bytes = function.context.limits.get(Limit::StackSize) as u32;
        function.code.precompile(function.context.backend, *block, stack_bytes)
    }
}

/// Works without a device.
unsafe extern "C" fn implements(answer: *mut bool, symbol: *const c_char) -> CUresult {
    entry("implements", false, &mut || {
        // SAFETY: the caller passes null or valid pointers.
        let (answer, symbol) = unsafe { (<Out<bool>>::from_c(answer)?, <&str>::from_c(symbol)?) };
        let row = FUNCTIONS.iter().position(|function| function.symbol == symbol);
        answer.set(EXPORTS[row.ok_or(CUDA_ERROR_NOT_FOUND)?].implemented)
    })
}

unsafe extern "C" fn listen(listener: Listener) -> CUresult {
    entry("listen", false, &mut || require!(logging::listen(listener)))
}

unsafe extern "C" fn survey_cache(description: *mut CacheDescription, clear: bool) -> CUresult {
    static FOLDER: OnceLock<CString> = OnceLock::new();
    entry("survey_cache", false, &mut || {
        // SAFETY: the caller passes null or a valid pointer.
        let description = unsafe { <Out<CacheDescription>>::from_c(description) }?;
        let folder = SETTINGS.cache_folder.clone().unwrap_or_default();
        let survey = cache::survey(clear).map_err(|error| {
            log::error!("cannot clear the cache in {}: {error}", folder.display());
            CUDA_ERROR_OPERATING_SYSTEM
        })?;
        let name = || CString::new(folder.to_string_lossy().as_bytes()).unwrap_or_default();
        description.set(CacheDescription {
            folder: FOLDER.get_or_init(name).as_ptr(),
            limit_bytes: SETTINGS.cache_bytes,
            is_writable: survey.is_writable,
            entries: survey.entries,
            bytes: survey.bytes,
        })
    })
}

extern "C" fn serve_builds(program: u32) -> CUresult {
    entry("serve_builds", false, &mut || {
        crate::code::helper::serve(program).map_err(|error| {
            log::error!("cannot serve builds: {error}");
            CUDA_ERROR_OPERATING_SYSTEM
        })
    })
}
