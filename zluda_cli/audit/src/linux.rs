//! An `LD_AUDIT` library. A search path loses to `DT_RPATH` and to a full path, but an auditor sees
//! every request for a library first, and every symbol that is bound.

mod compilers;
mod sonames;
mod tbb;

use std::ffi::{CStr, CString, c_char, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

/// The oldest version of the auditing interface, which has all that we use.
const VERSION: c_uint = 1;
/// `LA_SER_ORIG`: the name as it was asked for, before any search.
const AS_REQUESTED: c_uint = 1;
/// `LA_FLG_BINDTO` and `LA_FLG_BINDFROM`: a binding is shown if both its ends ask for that.
const BINDINGS_TO: c_uint = 1;
const BINDINGS_FROM: c_uint = 2;

const DRIVER: &[u8] = b"libcuda";
const TRACER: &[u8] = b"libzluda_dump";

/// The start of the dynamic linker's `link_map`.
#[repr(C)]
pub struct LoadedObject {
    _base: usize,
    name: *const c_char,
}

/// `Elf64_Sym`.
#[repr(C)]
pub struct Symbol {
    _name_and_kind: u64,
    address: usize,
}

static REPLACEMENTS: OnceLock<Vec<CString>> = OnceLock::new();

/// Called before the program starts, and so before it can change its environment.
#[unsafe(no_mangle)]
pub extern "C" fn la_version(_newest: c_uint) -> c_uint {
    compilers::restart_assembler();
    tbb::read_setting();
    sonames::read_settings();
    REPLACEMENTS.get_or_init(|| paths_in("ZLUDA_REDIRECT"));
    VERSION
}

fn paths_in(setting: &str) -> Vec<CString> {
    let list = std::env::var_os(setting).unwrap_or_default().into_vec();
    list.split(|&byte| byte == b':').filter_map(|path| CString::new(path).ok()).collect()
}

/// # Safety
/// `name` must be a C string, and the cookie as the dynamic linker has set it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    cookie: *const *const LoadedObject,
    stage: c_uint,
) -> *const c_char {
    // SAFETY: the caller's promise.
    let (requested, by) = unsafe { (CStr::from_ptr(name), CStr::from_ptr((**cookie).name)) };
    if let Some(newer) = tbb::replacement(requested) {
        return newer.as_ptr();
    }
    if stage != AS_REQUESTED && sonames::is_hidden(requested) {
        return std::ptr::null();
    }
    let Some(replacements) = REPLACEMENTS.get().filter(|_| stage == AS_REQUESTED) else {
        return name;
    };
    if library_name(by) == Some(TRACER) && library_name(requested) == Some(DRIVER) {
        return name;
    }
    replacement(requested, replacements)
        .or_else(|| sonames::replacement(requested))
        .map_or(name, CStr::as_ptr)
}

/// # Safety
/// The object must be one that the dynamic linker has loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objopen(
    object: &LoadedObject,
    _space: isize,
    _cookie: usize,
) -> c_uint {
    // SAFETY: the caller's promise.
    let library = library_name(unsafe { CStr::from_ptr(object.name) });
    BINDINGS_FROM | if library.is_some_and(compilers::is_compiler) { BINDINGS_TO } else { 0 }
}

/// Also called for every `dlsym`, whichever library has the symbol.
///
/// # Safety
/// `name` must be a C string, and the cookie as the dynamic linker has set it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_symbind64(
    symbol: &Symbol,
    _index: c_uint,
    _user: usize,
    owner: *const *const LoadedObject,
    _flags: usize,
    name: *const c_char,
) -> usize {
    // SAFETY: the caller's promise.
    let (name, owner) = unsafe { (CStr::from_ptr(name), CStr::from_ptr((**owner).name)) };
    if library_name(owner).is_some_and(compilers::is_compiler) {
        compilers::bind(name.to_bytes(), symbol.address)
    } else {
        symbol.address
    }
}

fn replacement<'a>(requested: &CStr, replacements: &'a [CString]) -> Option<&'a CStr> {
    let wanted = library_name(requested)?;
    let serves = |name| name == wanted || (name, wanted) == (TRACER, DRIVER);
    replacements.iter().map(CString::as_c_str).find(|path| library_name(path).is_some_and(serves))
}

/// `libcuda`, for `/usr/lib/libcuda.so.580.1`.
fn library_name(path: &CStr) -> Option<&[u8]> {
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next()?;
    let version = file.iter().rev().take_while(|&&byte| byte == b'.' || byte.is_ascii_digit());
    file[..file.len() - version.count()].strip_suffix(b".so")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_library_is_replaced() {
        let ours = [c"".to_owned(), c"/our place/libcuda.so.1".to_owned()];
        for same in [c"libcuda.so", c"libcuda.so.1", c"/usr/lib/libcuda.so.580.178.04"] {
            assert_eq!(replacement(same, &ours), Some(c"/our place/libcuda.so.1"));
        }
        for other in [c"", c"libcudart.so.13", c"mylibcuda.so", c"/libcuda.so/libm.so.6", c"1"] {
            assert_eq!(replacement(other, &ours), None);
        }
    }
}
