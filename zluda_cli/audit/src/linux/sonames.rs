//! Replaces the maths libraries, of which we have a file for each soname.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use super::{library_name, paths_in};

static REPLACEMENTS: OnceLock<Vec<CString>> = OnceLock::new();
static HIDDEN: OnceLock<Vec<CString>> = OnceLock::new();

pub fn read_settings() {
    REPLACEMENTS.get_or_init(|| paths_in("ZLUDA_REDIRECT_SONAMES"));
    HIDDEN.get_or_init(|| paths_in("ZLUDA_HIDE_SONAMES"));
}

pub fn replacement(requested: &CStr) -> Option<&'static CStr> {
    find(requested, REPLACEMENTS.get()?)
}

/// Whether a search has come to one of ours, when the user wants NVIDIA's.
pub fn is_hidden(candidate: &CStr) -> bool {
    let ours = HIDDEN.get().and_then(|hidden| find(candidate, hidden));
    ours.is_some_and(|ours| folder(ours) == folder(candidate))
}

fn folder(path: &CStr) -> Option<&[u8]> {
    path.to_bytes().rsplitn(2, |&byte| byte == b'/').nth(1)
}

/// A request without a version gets the first in the list.
fn find<'a>(requested: &CStr, ours: &'a [CString]) -> Option<&'a CStr> {
    let (name, major) = parse(requested)?;
    let serves = |path: &&CStr| {
        parse(path).is_some_and(|it| it.0 == name && (major.is_none() || it.1 == major))
    };
    ours.iter().map(CString::as_c_str).find(serves)
}

/// `libcublas` and `12`, for `/lib/libcublas.so.12.9.1`. A wheel may add a hash, as in `libcublas-1a2b3c4d.so.12`.
fn parse(path: &CStr) -> Option<(&[u8], Option<&[u8]>)> {
    let whole = library_name(path)?;
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next()?;
    let major = file[whole.len()..].split(|&byte| byte == b'.').nth(2);
    let is_hash =
        |suffix: &[u8; 9]| suffix[0] == b'-' && suffix[1..].iter().all(u8::is_ascii_hexdigit);
    let name = whole.split_last_chunk().filter(|it| is_hash(it.1)).map_or(whole, |it| it.0);
    Some((name, major))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_soname_decides() {
        let (newer, older) = (c"/ours/libcublas.so.13", c"/ours/libcublas.so.12");
        let ours = [newer.to_owned(), older.to_owned()];
        for same in
            [c"libcublas.so.12", c"/cuda/libcublas.so.12.9.1.4", c"libcublas-1a2b3c4d.so.12.4"]
        {
            assert_eq!(find(same, &ours), Some(older));
        }
        assert_eq!(find(c"libcublas.so", &ours), Some(newer));
        for other in
            [c"libcublas.so.14", c"libcublas.so.1", c"libcublasLt.so.12", c"libcublas-wrapper1.so"]
        {
            assert_eq!(find(other, &ours), None);
        }
    }
}
