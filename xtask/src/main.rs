//! The project's tasks. Each installs what it needs under `target/tools`.

mod api_page;
mod bindings;
mod demo;
mod dist;
mod emulator;
mod files;
mod forwarders;
mod fuzz;
mod hardware;
#[allow(dead_code, reason = "the product uses the rest")]
#[path = "../../ext/src/libraries/names.rs"]
mod library_names;
mod measure;
mod opencl;
mod packages;
mod process;
mod test;
mod tools;
mod windows;

use std::process::ExitCode;

use clap::Parser;

/// Sets up, builds and tests the project. Downloads go to target/tools.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the driver and run an ordinary CUDA program on it
    Demo(demo::Options),
    /// Run the tests
    Test(test::Options),
    /// Compare generated kernels with the reference interpreter, after the passes or on a device
    Fuzz(fuzz::Options),
    /// Make a relocatable release build in target/dist, and its packages in target/packages
    Dist(dist::Options),
    /// Compile the corpora's kernels with Intel's GPU compiler, and check the code
    GpuCheck(measure::RunnerArguments),
    /// Compare kernels, host calls and GPU code with OpenCL's, and draw target/speed.svg
    Bench(measure::BenchOptions),
    /// Run the test suites of real CUDA software: numba-cuda, CuPy, Warp, GCC and more
    ///
    /// With `--emulate DEVICE` they run on Intel's GPU driver, over an emulator of that GPU.
    Clients(measure::RunnerArguments),
    /// Run the corpora and the benchmark on your device, and write a report to send us
    HardwareReport(hardware::Options),
    /// Generate docs/api.md, the list of functions that work
    ApiPage,
    /// Generate the CUDA types and the API table from NVIDIA's headers
    Bindings {
        /// Change nothing, and fail if the committed files are stale
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Demo(options) => demo::run(&options),
        Task::Test(options) => test::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::GpuCheck(arguments) => measure::gpu_check(&arguments),
        Task::Bench(options) => measure::bench(&options),
        Task::Clients(arguments) => measure::clients(&arguments),
        Task::HardwareReport(options) => hardware::run(&options),
        Task::ApiPage => api_page::run(),
        Task::Bindings { check } => bindings::run(check),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The tests have printed their own count, which stays the last line.
        Err(error) if error.is::<test::Failed>() => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
