//! The command that starts a helper.

use std::env;
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::os::objects::{name_of, own_file};
use crate::settings::SETTINGS;

const REDIRECTED: &str = "ZLUDA_REDIRECT";

pub struct Command {
    pub arguments: Vec<CString>,
    pub environment: Vec<CString>,
}

static COMMAND: OnceLock<Option<Command>> = OnceLock::new();

/// Call it when OpenCL is loaded. The program may later change its environment and its working folder.
pub fn remember() {
    command();
}

pub fn command() -> Option<&'static Command> {
    let find = || {
        let library = own_file()?.canonicalize().ok()?;
        let program = SETTINGS.build_helper.clone().or_else(|| installed_with(&library))?;
        let process = std::process::id().to_string();
        let arguments: [OsString; 4] =
            [program.into(), "serve-builds".into(), library.into(), process.into()];
        Some(Command {
            arguments: c_strings(arguments),
            environment: c_strings(env::vars_os().map(assignment)),
        })
    };
    COMMAND.get_or_init(find).as_ref()
}

fn c_strings(all: impl IntoIterator<Item = OsString>) -> Vec<CString> {
    all.into_iter().filter_map(|it| CString::new(it.into_vec()).ok()).collect()
}

/// The helper's calls do not belong in the program's trace.
fn assignment((mut name, mut value): (OsString, OsString)) -> OsString {
    if name == REDIRECTED {
        let kept =
            env::split_paths(&value).filter(|file| !name_of(file).starts_with("libzluda_dump"));
        value = env::join_paths(kept).unwrap_or_default();
    }
    name.push("=");
    name.push(value);
    name
}

/// Beside a library that was copied elsewhere, a file of that name could be anyone's.
fn installed_with(library: &Path) -> Option<PathBuf> {
    // In a Python environment the libraries lie one folder deeper.
    let libraries = library.ancestors().skip(1).take(2).find(|folder| folder.ends_with("lib"))?;
    let program = libraries.with_file_name("bin").join("zluda");
    (program.metadata().ok()?.uid() == library.metadata().ok()?.uid()).then_some(program)
}
