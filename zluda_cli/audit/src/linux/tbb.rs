//! A process has one `libtbb.so.12`, and Intel's CPU runtime cannot load beside an older one than its own.
//! A newer one serves every program.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::OnceLock;

const NAME: &[u8] = b"libtbb.so.12";
/// A part of the text that TBB prints when it is asked for its version.
const VERSION_LABEL: &[u8] = b"INTERFACE VERSION";

static RUNTIMES: OnceLock<Option<CString>> = OnceLock::new();

pub fn read_setting() {
    RUNTIMES.get_or_init(|| CString::new(std::env::var_os("ZLUDA_TBB")?.into_vec()).ok());
}

/// What to load in place of a file that the dynamic linker is about to try.
pub fn replacement(candidate: &CStr) -> Option<&'static CStr> {
    let runtimes = RUNTIMES.get()?.as_deref()?;
    let path = candidate.to_bytes();
    let name = &path[path.iter().rposition(|&byte| byte == b'/')? + 1..];
    (name.starts_with(NAME) && candidate != runtimes && version(candidate)? < version(runtimes)?)
        .then_some(runtimes)
}

/// A file that does not say counts as the oldest.
fn version(file: &CStr) -> Option<u32> {
    let bytes = std::fs::read(OsStr::from_bytes(file.to_bytes())).ok()?;
    let label = bytes.windows(VERSION_LABEL.len()).position(|it| it == VERSION_LABEL);
    let rest = label.map_or(&[][..], |at| bytes[at + VERSION_LABEL.len()..].trim_ascii_start());
    let digits = rest.iter().take(9).take_while(|it| it.is_ascii_digit());
    Some(digits.fold(0, |number, digit| 10 * number + u32::from(digit - b'0')))
}
