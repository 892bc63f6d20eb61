//! From a fresh clone to a CUDA program's result.

use std::path::Path;

use anyhow::Result;

use crate::dist::Layout;
use crate::emulator::{Gpu, Launchers};
use crate::process::{CommandExt, command};
use crate::{files, tools};

const SOURCE: &str = "xtask/demo.cu";
const PROGRAM: &str = "target/demo/demo";

#[derive(clap::Args)]
pub struct Options {
    /// Run on Intel's GPU driver, over an emulator of this GPU
    #[arg(long, value_name = "DEVICE")]
    emulate: Option<Gpu>,
}

pub fn run(options: &Options) -> Result<()> {
    let layout = Layout::dist_for_demo()?;
    files::make_folder(files::root().join("target/demo"))?;
    eprintln!("$ nvcc {SOURCE} -o {PROGRAM}");
    build(Path::new(PROGRAM))?;

    let Some(gpu) = options.emulate else {
        eprintln!("$ target/dist/bin/zluda run -- {PROGRAM}");
        return layout.launcher().arg(PROGRAM).run();
    };
    let launchers = Launchers::for_dist(gpu, &layout)?;
    eprintln!("$ target/dist/bin/zluda run -- target/emulated/{} {PROGRAM}", gpu.name);
    launchers.under_zluda(gpu).arg(PROGRAM).run()
}

pub fn build(program: &Path) -> Result<()> {
    command(tools::nvcc()?).args([SOURCE, "-o"]).arg(program).run()
}
