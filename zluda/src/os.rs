//! What differs between operating systems.

#[cfg(target_os = "linux")]
pub mod child;
pub mod faults;
pub mod float_mode;
pub mod freeze;
#[cfg(target_os = "linux")]
mod handler;
pub mod imports;
pub mod objects;
pub mod pages;
pub mod runtimes;
pub mod signals;
pub mod watchdog;

pub use system::*;

/// The folder that an environment variable names, as an absolute path, since the program may change its working folder.
pub fn folder(name: &str) -> Option<std::path::PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

/// Runs `handler` when the process exits, before the handlers that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(handler) };
}

/// Writes through the C library's buffer, so that the text keeps its place among the program's own.
pub fn write_to_c_stdout(text: &[u8]) {
    // SAFETY: the stream is the C library's own, and the text is readable for its length.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), c_stdout());
        libc::fflush(c_stdout());
    }
}

#[cfg(unix)]
mod system {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use super::folder;

    pub const OPENCL_LIBRARY: &str = "libOpenCL.so.1";
    pub const INSTALL_LOADER: &str = "install the OpenCL loader (the package ocl-icd-libopencl1)";
    pub const INSTALL_DRIVER: &str = "install Intel's GPU driver (the package intel-opencl-icd) \
                                      or its CPU runtime (intel-opencl-rt)";

    pub fn in_forked_child(handler: extern "C" fn()) {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::pthread_atfork(None, None, Some(handler)) };
    }

    /// Exit leaves the other threads running to the end.
    pub fn is_last_thread() -> bool {
        false
    }

    /// If this is the main thread, has its exit run `handler` before all others: thread-locals go first.
    pub fn before_main_exits(handler: extern "C" fn()) {
        type Register = unsafe extern "C" fn(extern "C" fn(), *const (), *const ());
        // SAFETY: the C library's function has this type, and the library is never unloaded. It is looked up
        // because the build script hides it from the linker.
        unsafe {
            if libc::syscall(libc::SYS_gettid) == libc::getpid().into() {
                let found = libc::dlsym(libc::RTLD_DEFAULT, c"__cxa_thread_atexit_impl".as_ptr());
                if let Some(register) =
                    std::mem::transmute::<*mut libc::c_void, Option<Register>>(found)
                {
                    register(handler, std::ptr::null(), handler as *const ());
                }
            }
        }
    }

    pub(super) fn c_stdout() -> *mut libc::FILE {
        unsafe extern "C" {
            static mut stdout: *mut libc::FILE;
        }
        // SAFETY: the C library sets the variable before any code of ours runs.
        unsafe { stdout }
    }

    /// The thread's number as the CUDA runtime's handshake has it.
    pub fn thread_number() -> u32 {
        // SAFETY: the call has no preconditions.
        unsafe { libc::pthread_self() as u32 }
    }

    pub fn path(name: &CStr) -> PathBuf {
        OsStr::from_bytes(name.to_bytes()).into()
    }

    pub fn cache_folder() -> Option<PathBuf> {
        let base = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?;
        Some(base.join("zluda"))
    }

    pub fn make_private_folder(path: &Path) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    /// Options that make a file for this user alone, and neither follow a link nor wait for a pipe.
    pub fn private_file() -> fs::OpenOptions {
        let mut options = fs::OpenOptions::new();
        options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        options
    }

    /// Whether no other user can have written the file.
    pub fn is_private(file: &fs::Metadata) -> bool {
        // SAFETY: the call has no preconditions.
        file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
    }

    /// The process is killed if it makes a longer file.
    pub fn longest_file() -> u64 {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: there is room for the answer.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        limit.rlim_cur
    }
}

#[cfg(windows)]
mod system {
    use std::ffi::CStr;
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use windows_sys::Win32::Foundation::HMODULE;
    use windows_sys::Win32::System::LibraryLoader::*;

    pub const OPENCL_LIBRARY: &str = "OpenCL.dll";
    pub const INSTALL_LOADER: &str = INSTALL_DRIVER;
    pub const INSTALL_DRIVER: &str =
        "install Intel's graphics driver or its CPU runtime for OpenCL";

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentThreadId() -> u32;
    }

    #[link(name = "ntdll")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }

    /// Keeps the library loaded for good, as `-z nodelete` does elsewhere.
    #[unsafe(no_mangle)]
    extern "system" fn DllMain(mut module: HMODULE, _reason: u32, _: usize) -> i32 {
        let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
        // SAFETY: a module's handle is an address inside it.
        unsafe { GetModuleHandleExW(flags, module.cast(), &mut module) };
        1
    }

    /// Whether exit has killed the other threads, OpenCL's among them, wherever they stood.
    pub fn is_last_thread() -> bool {
        RtlDllShutdownInProgress() != 0
    }

    pub(super) fn c_stdout() -> *mut libc::FILE {
        unsafe extern "C" {
            safe fn __acrt_iob_func(index: u32) -> *mut libc::FILE;
        }
        __acrt_iob_func(1)
    }

    /// Exit stops the other threads before any library's destructors run, whoever calls it.
    pub fn before_main_exits(_handler: extern "C" fn()) {}

    /// Windows processes do not fork.
    pub fn in_forked_child(_handler: extern "C" fn()) {}

    /// The thread's number as the CUDA runtime's handshake has it.
    pub fn thread_number() -> u32 {
        GetCurrentThreadId()
    }

    pub fn path(name: &CStr) -> PathBuf {
        name.to_string_lossy().into_owned().into()
    }

    pub fn cache_folder() -> Option<PathBuf> {
        Some(super::folder("LOCALAPPDATA")?.join("zluda"))
    }

    /// The folder inherits its parent's permissions, and so do its files.
    pub fn make_private_folder(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub fn private_file() -> fs::OpenOptions {
        fs::OpenOptions::new()
    }

    pub fn is_private(_file: &fs::Metadata) -> bool {
        true
    }

    pub fn longest_file() -> u64 {
        u64::MAX
    }
}
