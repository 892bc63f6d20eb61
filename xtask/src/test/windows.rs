//! The Windows build, under Wine.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;

use super::rig::TIMEOUT_SECONDS;
use super::{Report, Rig, suites};
use crate::packages::Format;
use crate::process::{CommandExt, command};
use crate::tools::{self, windows};

/// A Windows installation with Intel's CPU runtime. Its processes end with it.
struct Wine {
    prefix: PathBuf,
    runtime: PathBuf,
}

/// Wine shows the whole file system as this drive.
fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

impl Wine {
    fn set_up(rig: &Rig) -> Result<Self> {
        let wine = Self { prefix: rig.new_folder()?, runtime: windows::cpu_runtime()? };
        // Windows's own processes would hold on to a pipe, so these commands get none.
        let quietly = |mut command: Command, arguments: &[&str]| {
            wine.configure(&mut command)
                .args(arguments)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .run()
        };
        let start = windows::wine()?;
        quietly(command("wineserver"), &["--persistent=600"])?;
        // The loader ignores its environment variables for an administrator, as Wine's user is.
        let runtime = windows_path(&wine.runtime.join("intelocl64.dll"));
        let key = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors";
        quietly(
            command(start),
            &["reg", "add", key, "/v", &runtime, "/t", "REG_DWORD", "/d", "0"],
        )?;

        let system = wine.prefix.join("drive_c/windows/system32");
        crate::files::copy(&wine.runtime.join("OpenCL.dll"), &system.join("opencl.dll"))?;
        let random = system.join("bcryptprimitives.dll");
        if !random.exists() {
            let mut compiler = command(windows::compiler()?);
            compiler
                .args(["-shared", "-static", "tests/windows/random.cpp", "-o"])
                .arg(random)
                .run()?;
        }
        Ok(wine)
    }

    fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("WINEPREFIX", &self.prefix).env("WINEDEBUG", "-all");
        command
            .env("WINEDLLOVERRIDES", "opencl=n;mscoree=;mshtml=;winedbg.exe=;winemenubuilder.exe=");
        command.env("WINEPATH", windows_path(&self.runtime)).env("LC_ALL", "C.UTF-8");
        command.env_remove("DISPLAY").env_remove("OCL_ICD_VENDORS").env_remove("ZLUDA_CACHE_DIR")
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        self.configure(&mut command("wineserver")).arg("--kill").status().ok();
    }
}

pub fn run(rig: &Rig, report: &mut Report) -> Result<()> {
    let layout = crate::windows::build(rig.profile(), rig.new_folder()?)?;
    let wine = Wine::set_up(rig)?;
    let python_exe = windows::python()?.join("python.exe");

    if rig.only().is_empty() {
        let mut pytest = suites::pytest_command(&["tests/windows"], rig)?;
        pytest.env("ZIP", layout.pack(Format::WindowsZip, &rig.new_folder()?)?);
        pytest.env("CXX", windows::compiler()?).env("WINDOWS_PYTHON", &python_exe);
        pytest.env("CUDA_RUNTIME", windows::cuda_runtime()?);
        pytest.env("CUDA_HEADERS", tools::nvcc()?.with_file_name("../include"));
        pytest.search_first("CPATH", &tools::library_headers()?);
        report.run_framework(wine.configure(&mut pytest))?;
    }

    let mut runner = rig.isolate(command("sh"))?;
    // Under Wine, Python does not start if its standard error is a file.
    runner.args(["-c", r#"exec "$0" "$@" 2>&1"#, windows::wine()?]);
    runner.arg(python_exe).args(["-B", "tests/instructions/run.py", "--tier=core", "--verbose"]);
    runner.args(["--timeout", TIMEOUT_SECONDS]).arg(format!("--jobs={}", rig.jobs()));
    runner.args(rig.only().iter().map(|glob| format!("--only={glob}")));
    runner.arg("--lib").arg(windows_path(&layout.libraries().join("nvcuda.dll")));
    report.run_cases(wine.configure(&mut runner))
}
