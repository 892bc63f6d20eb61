//! The programs and libraries that are loaded in this process.

pub use system::*;

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{CStr, c_int, c_void};
    use std::ops::Range;
    use std::path::PathBuf;

    use libc::{PF_X, PT_LOAD, dl_phdr_info};

    /// What a call passes through on its way from the library that wants something.
    const GO_BETWEENS: [&str; 2] = ["libcudart", "libzluda_dump"];

    fn segments(object: &dl_phdr_info) -> impl Iterator<Item = (Range<usize>, u32)> {
        // SAFETY: the dynamic linker lists this many headers.
        let headers =
            unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        headers.iter().filter(|it| it.p_type == PT_LOAD).map(|it| {
            let start = object.dlpi_addr.wrapping_add(it.p_vaddr) as usize;
            (start..start + it.p_memsz as usize, it.p_flags)
        })
    }

    /// Unlike `dladdr`, this does not wait for a `dlopen` to end, and so suits a signal handler.
    pub(in crate::os) fn examine<T>(
        address: usize,
        look: impl Fn(&dl_phdr_info) -> T,
    ) -> Option<T> {
        type Visit<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;
        unsafe extern "C" fn each(
            object: *mut dl_phdr_info,
            _: usize,
            visit: *mut c_void,
        ) -> c_int {
            // SAFETY: the dynamic linker passes an object, and the closure below.
            unsafe { (*visit.cast::<Visit>())(&*object).into() }
        }
        let mut found = None;
        let mut visit: Visit = &mut |object| {
            found =
                segments(object).any(|(range, _)| range.contains(&address)).then(|| look(object));
            found.is_some()
        };
        // SAFETY: the closure outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
        found
    }

    pub fn is_in_file(address: usize) -> bool {
        examine(address, |_| ()).is_some()
    }

    pub fn file_at(address: usize) -> Option<PathBuf> {
        // SAFETY: an object's name is a C string, which is empty for the program.
        let name = examine(address, |it| crate::os::path(unsafe { CStr::from_ptr(it.dlpi_name) }))?;
        if name.as_os_str().is_empty() { std::env::current_exe().ok() } else { Some(name) }
    }

    /// The executable segments of the file that holds an address.
    pub fn code_around(address: usize) -> Vec<Range<usize>> {
        let code =
            |it: &dl_phdr_info| segments(it).filter(|it| it.1 & PF_X != 0).map(|it| it.0).collect();
        examine(address, code).unwrap_or_default()
    }

    pub fn own_file() -> Option<PathBuf> {
        file_at(own_file as *const () as usize)
    }

    /// The program or library that has called the driver.
    pub fn caller() -> Option<PathBuf> {
        let mut frames = [std::ptr::null_mut(); 64];
        // SAFETY: there is room for this many addresses.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
        let (own, files) = (own_file()?, frames[..count as usize].iter());
        files.filter_map(|it| file_at(it.addr())).find(|file| {
            *file != own && !GO_BETWEENS.iter().any(|name| super::name_of(file).starts_with(name))
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::PathBuf;

    pub fn file_at(_address: usize) -> Option<PathBuf> {
        None
    }

    pub fn caller() -> Option<PathBuf> {
        None
    }
}

/// A file's name without its folder.
pub fn name_of(file: &std::path::Path) -> std::borrow::Cow<'_, str> {
    file.file_name().unwrap_or_default().to_string_lossy()
}
