//! Finds out why an OpenCL runtime that is installed does not show. Its loader does not say.

/// Names a clash with the program's own TBB, if that is the reason.
#[cfg(target_os = "linux")]
pub fn explain_absence() -> Option<String> {
    use libloading::os::unix::{Library, RTLD_LAZY, RTLD_NOW};

    // SAFETY: this loads nothing, and the symbol is never used but for its address.
    let theirs = unsafe {
        let tbb = Library::open(Some(ext::runtimes::TBB), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
        let symbol = tbb.get::<*const ()>(b"TBB_runtime_version");
        symbol.ok().and_then(|it| super::objects::file_at(it.into_raw().addr()))
    };
    let theirs = theirs.unwrap_or_else(|| ext::runtimes::TBB.into());
    let mut runtimes = ext::runtimes::registered().into_iter().filter_map(|(_, file)| file.ok());
    runtimes.find_map(|file| {
        // SAFETY: OpenCL's loader has tried to load the same library.
        let error = unsafe { Library::open(Some(&file), RTLD_NOW) }.err()?.to_string();
        error.contains("tbb").then(|| {
            format!(
                "the program has loaded {}, which is too old for Intel's CPU runtime ({error}). Start the \
                 program with `zluda run`, which gives both the newer one",
                theirs.display()
            )
        })
    })
}

#[cfg(not(target_os = "linux"))]
pub fn explain_absence() -> Option<String> {
    None
}
