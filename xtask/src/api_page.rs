//! Starts the generators of the coverage pages, which ask a build what it implements.

use std::process::Command;

use anyhow::Result;

use crate::dist::{Layout, Profile};
use crate::files;
use crate::process::{CommandExt, python};

/// As they stand, the commands only check the pages.
pub fn generators(layout: &Layout) -> [Command; 2] {
    ["tests/api/api_page.py", "tests/api/library_pages.py"].map(|script| {
        let mut generator = python();
        generator.args([script, "--lib-dir"]).arg(layout.libraries());
        generator
    })
}

pub fn run() -> Result<()> {
    let scratch = files::scratch("api-page")?;
    let layout = Layout::build(Profile::Debug, scratch.path().join("dist"))?;
    generators(&layout).iter_mut().try_for_each(|generator| generator.arg("--write").run())
}
