//! Our maths libraries: their files, which functions work, and whether programs get them.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, c_char};
use std::path::PathBuf;

use anyhow::{Result, bail};
use ext::libraries::{LIBRARIES, LIST_FUNCTIONS, Library, ListFunctions, Support};

use crate::installation::Installation;
use crate::{driver, system};

const SETTING: &str = "ZLUDA_LIBRARIES";

/// False if the user wants NVIDIA's libraries left in place.
pub fn are_wanted() -> Result<bool> {
    let setting = env::var_os(SETTING).unwrap_or_default();
    match setting.to_str() {
        Some("" | "own") => Ok(true),
        Some("system") => Ok(false),
        _ => bail!("{SETTING} must be `own` or `system`, not `{}`", setting.display()),
    }
}

fn file_names(library: &Library) -> Vec<String> {
    if cfg!(windows) { library.dlls().collect() } else { library.sonames().collect() }
}

/// Those that are installed. Of each library the newest comes first.
pub fn files(installation: &Installation) -> Vec<PathBuf> {
    LIBRARIES
        .iter()
        .flat_map(file_names)
        .filter_map(|name| installation.library(&name).ok())
        .collect()
}

/// Whether one of ours has this file name.
pub fn replace(name: &str) -> bool {
    LIBRARIES.iter().flat_map(file_names).any(|ours| ours.eq_ignore_ascii_case(name))
}

pub struct Function {
    pub library: String,
    pub support: Support,
}

/// Every function that they export, by name.
pub fn functions(installation: &Installation) -> Result<BTreeMap<String, Function>> {
    type Found = BTreeMap<String, Function>;
    unsafe extern "C" fn visit(
        found: *mut (),
        library: *const c_char,
        name: *const c_char,
        support: Support,
    ) {
        // SAFETY: the context is the map below, and both names are C strings.
        unsafe {
            let [library, name] =
                [library, name].map(|it| CStr::from_ptr(it).to_string_lossy().into_owned());
            (*found.cast::<Found>()).insert(name, Function { library, support });
        }
    }
    let file = driver::load_library(&installation.library(system::LIBRARIES)?)?;
    let mut found = Found::new();
    // SAFETY: the export has this type, and the callback takes the map.
    unsafe {
        file.get::<ListFunctions>(LIST_FUNCTIONS.as_bytes())?(visit, (&raw mut found).cast())
    };
    Ok(found)
}
