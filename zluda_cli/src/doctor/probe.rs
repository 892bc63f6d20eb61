//! The checks that load OpenCL.

use std::env;
use std::path::Path;

use anyhow::{Result, ensure};
use ext::cuda::CUDA_SUCCESS;

use super::bench::Bench;
use super::speeds::SPEEDS;
use super::trials::TRIALS;
use super::{Event, Finding};
use crate::choice::DEVICE_SETTING;
use crate::driver::{self, Context, Device, Driver, Launch};
use crate::installation::Installation;
use crate::{output, system};

const THREADS: u32 = 64;

/// Each thread stores the number of its mirror image in the block, with the lowest bit flipped.
const KERNEL: &str = "
.version 7.0
.target sm_75
.address_size 64
.visible .entry mirror(.param .u64 out) {
  .shared .align 4 .b32 row[64];
  .reg .b32 %thread, %row, %place, %value;
  .reg .b64 %out;
  mov.u32 %thread, %tid.x;
  mov.u32 %row, row;
  mad.lo.u32 %place, %thread, 4, %row;
  st.shared.u32 [%place], %thread;
  bar.sync 0;
  mad.lo.s32 %place, %thread, -4, %row;
  ld.shared.u32 %value, [%place + 252];
  shfl.sync.bfly.b32 %value, %value, 1, 31, -1;
  ld.param.u64 %out, [out];
  mad.wide.u32 %out, %thread, 4, %out;
  st.global.u32 [%out], %value;
  ret;
}";

const ANOTHER_DEVICE: &str = "choose another device with ZLUDA_DEVICE if that matters";

/// Each is a feature as the driver names it, its effect, and the cure.
const SHORTCOMINGS: [(&str, &str, &str); 4] = [
    (
        "emulated warps",
        "it has no sub-groups of 32, so kernels with warp operations are slow",
        ANOTHER_DEVICE,
    ),
    ("emulated fp64", "it emulates double precision, slowly", ANOTHER_DEVICE),
    ("no fp64", "it has no double precision, so kernels that use it fail", ANOTHER_DEVICE),
    (
        "old driver",
        "its OpenCL driver is old, and has a compiler with known faults",
        "install a current intel-opencl-icd, from Intel's packages or a newer system",
    ),
];

fn send(event: &Event) -> Result<()> {
    output::write(format!("\n{}\n", serde_json::to_string(event)?).as_bytes())
}

fn step(what: impl ToString) -> Result<()> {
    send(&Event::Step(what.to_string()))
}

fn found(finding: Finding) -> Result<()> {
    send(&Event::Found(finding))
}

pub fn run(installation: &Installation, with_trials: bool) -> Result<()> {
    if let Err(error) = examine(installation, with_trials) {
        found(Finding::problem("driver", format!("{error:#}"), "install it again"))?;
    }
    send(&Event::Done)
}

fn examine(installation: &Installation, with_trials: bool) -> Result<()> {
    let mut has_runtime = registered_runtimes()?;
    step("looking for the CPU runtime")?;
    if let Some(runtime) = installation.fallback() {
        runtime.adopt()?;
        has_runtime = true;
        found(Finding::warning(
            "runtime",
            "the system has no usable device, so `zluda run` falls back on its copy of Intel's CPU runtime",
            format!("to run without the launcher, or on a GPU, {}", system::INSTALL_RUNTIME),
        ))?;
    }
    step("loading the OpenCL loader")?;
    if let Err(error) = driver::load_library(Path::new(system::OPENCL_LOADER)) {
        return found(Finding::problem("loader", format!("{error:#}"), system::INSTALL_LOADER));
    }
    found(Finding::ok("loader", system::OPENCL_LOADER))?;

    step("listing the OpenCL devices")?;
    let driver = Driver::load(&installation.library(system::DRIVER)?)?;
    driver.silence()?;
    let devices = driver.start()?.then(|| driver.devices()).transpose()?;
    let mut messages = driver::take_messages();
    let Some(devices) = devices else {
        let reason = messages.pop().unwrap_or_default();
        messages.into_iter().try_for_each(warn)?;
        return found(no_device(&reason, has_runtime));
    };
    messages.into_iter().try_for_each(warn)?;
    devices.iter().flat_map(describe).try_for_each(found)?;
    let is_narrowed = env::var_os(DEVICE_SETTING).is_some_and(|value| !value.is_empty());
    if system::has_intel_gpu() && !is_narrowed && devices.iter().all(|it| it.kind != "GPU") {
        found(Finding::warning(
            "device",
            "OpenCL does not offer the Intel GPU",
            system::INSTALL_RUNTIME,
        ))?;
    }

    step(format!("running a kernel on {}", devices[0].name))?;
    found(match run_kernel(&driver) {
        Ok(()) => Finding::ok("kernel", format!("built and ran on {}", devices[0].id)),
        Err(error) => {
            let causes = [vec![format!("{error:#}")], driver::take_messages()].concat();
            Finding::problem("kernel", causes.join(": "), "update the device's OpenCL runtime")
        }
    })?;
    if with_trials { run_trials(&driver, &devices[0]) } else { Ok(()) }
}

fn warn(message: String) -> Result<()> {
    found(Finding::warning(
        "driver",
        message,
        "mend or remove the setting or runtime that it names",
    ))
}

/// Says whether any of them loads.
fn registered_runtimes() -> Result<bool> {
    let mut any = false;
    for (origin, library) in system::registered_runtimes() {
        step(format!("loading the runtime that {origin} names"))?;
        let loaded = library.and_then(|path| {
            let library = driver::load_library(&path)?;
            // SAFETY: the symbol is only looked for.
            let entry = unsafe { library.get::<*const ()>(b"clGetExtensionFunctionAddress") };
            ensure!(entry.is_ok(), "{} is no OpenCL runtime", path.display());
            Ok(path)
        });
        any |= loaded.is_ok();
        found(match loaded {
            Ok(path) => Finding::ok("runtime", format!("{origin} names {}", path.display())),
            Err(error) => Finding::warning(
                "runtime",
                format!("{origin} is broken: {error:#}"),
                "make it name the runtime's library by its full path, or remove it",
            ),
        })?;
    }
    Ok(any)
}

/// The driver's reason has the form `what is wrong: what to do`, or names a setting.
fn no_device(reason: &str, has_runtime: bool) -> Finding {
    let setting =
        [DEVICE_SETTING, "CUDA_VISIBLE_DEVICES"].into_iter().find(|it| reason.starts_with(it));
    match setting {
        Some(setting) => Finding::problem("device", reason, format!("change or unset {setting}")),
        None if !has_runtime => {
            Finding::problem("platform", "no OpenCL platform is installed", system::INSTALL_RUNTIME)
        }
        None => {
            let (what, cure) =
                reason.rsplit_once(": ").unwrap_or((reason, system::INSTALL_RUNTIME));
            Finding::problem("device", what, cure)
        }
    }
}

fn describe(device: &Device) -> Vec<Finding> {
    let Device { id, name, kind, features, .. } = device;
    let summary = format!("{id} {name} ({kind}; {})", features.join(", "));
    // On a CPU a warp is explicit vectors, which is the fast way there.
    let matters = |feature: &str| kind != "CPU" || feature != "emulated warps";
    let has = |feature: &str| features.iter().any(|it| it == feature);
    let lacks = SHORTCOMINGS.iter().filter(|(feature, ..)| has(feature) && matters(feature));
    let warnings =
        lacks.map(|(_, effect, cure)| Finding::warning("device", format!("{id}: {effect}"), *cure));
    [Finding::ok("device", summary)].into_iter().chain(warnings).collect()
}

/// On the first device.
fn run_trials(driver: &Driver, device: &Device) -> Result<()> {
    let Device { platform, driver_version, memory_bytes, .. } = device;
    let summary = format!("{platform}, driver {driver_version}, {} MiB", memory_bytes >> 20);
    found(Finding::ok("opencl", summary))?;
    let bench = Bench::new(driver)?;
    for (name, trial) in TRIALS.into_iter().chain(SPEEDS) {
        step(format!("trying {name}"))?;
        found(match trial(&bench) {
            Ok(figures) => Finding::ok(name, figures),
            Err(error) => {
                let said = [vec![format!("{error:#}")], driver::take_messages()].concat();
                Finding::problem(name, said.join("; "), "send us the report")
            }
        })?;
    }
    Ok(())
}

fn run_kernel(driver: &Driver) -> Result<()> {
    let context = Context::new(driver)?;
    let function = context.function(context.load(&[KERNEL.as_bytes()])?, "mirror")?;
    let expected: Vec<u8> =
        (0..THREADS).rev().flat_map(|thread| (thread ^ 1).to_le_bytes()).collect();
    let out = context.allocate(expected.len())?;
    let launch = Launch {
        grid: [1; 3],
        block: [THREADS, 1, 1],
        shared_bytes: 0,
        cooperative: false,
        parameters: &[out.to_le_bytes().into()],
    };
    // SAFETY: the kernel takes one address.
    let result = unsafe { context.run(function, &launch) }?;
    ensure!(result == CUDA_SUCCESS, "a test kernel gave {}", result.name().unwrap_or_default());
    ensure!(context.download(out, expected.len())? == expected, "a test kernel gave wrong results");
    Ok(())
}
