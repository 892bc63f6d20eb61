//! The C library's functions that the emulator replaces. Until the process opens the GPU, they
//! differ from the originals only in hiding `/dev/dri`.
//!
//! On x86-64 a function with a fixed third parameter can stand in for a variadic one.

use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::os::fd::IntoRawFd;
use std::time::Duration;

use libc::{DIR, mode_t};

use crate::drm::{Device, Request};

const DEVICE_FOLDER: &[u8] = b"/dev/dri";
const RENDER_NODE: &[u8] = b"/renderD128";

fn fail(errno: c_int) -> c_int {
    // SAFETY: the C library gives each thread a valid `errno`.
    unsafe { *libc::__errno_location() = errno };
    -1
}

/// What follows `/dev/dri`, for that folder and the paths in it.
///
/// # Safety
/// `path` is null, or a C string that outlives the result.
unsafe fn in_device_folder<'a>(path: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    let rest = path.to_bytes().strip_prefix(DEVICE_FOLDER)?;
    matches!(rest, [] | [b'/', ..]).then_some(rest)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
    // SAFETY: the caller passes a C string.
    match unsafe { in_device_folder(path) } {
        Some(RENDER_NODE) => match Device::open() {
            Ok(file) => file.into_raw_fd(),
            Err(error) => fail(error.raw_os_error().unwrap_or(libc::EIO)),
        },
        Some(_) => fail(libc::ENOENT),
        // SAFETY: these are the caller's own arguments. A direct system call allocates nothing,
        // so it also serves an allocator that opens files while it starts.
        None => unsafe {
            libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags, mode) as c_int
        },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
    // SAFETY: the contract is that of `open`.
    unsafe { open(path, flags, mode) }
}

/// What `open` becomes in code built with `_FORTIFY_SOURCE`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __open_2(path: *const c_char, flags: c_int) -> c_int {
    // SAFETY: the contract is that of `open`.
    unsafe { open(path, flags, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __open64_2(path: *const c_char, flags: c_int) -> c_int {
    // SAFETY: the contract is that of `open`.
    unsafe { open(path, flags, 0) }
}

/// Hides a real GPU. Intel's driver then tries the render nodes by number.
#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    type OpenDir = unsafe extern "C" fn(*const c_char) -> *mut DIR;
    // SAFETY: the caller passes a C string.
    if unsafe { in_device_folder(path) }.is_some() {
        fail(libc::ENOENT);
        return std::ptr::null_mut();
    }
    // SAFETY: the C library is loaded after this one, and defines `opendir` with this type.
    unsafe {
        let original = libc::dlsym(libc::RTLD_NEXT, c"opendir".as_ptr());
        std::mem::transmute::<*mut c_void, OpenDir>(original)(path)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, code: c_ulong, argument: *mut c_void) -> c_int {
    let Some(device) = Device::behind(file) else {
        // SAFETY: these are the caller's own arguments.
        return unsafe { libc::syscall(libc::SYS_ioctl, file, code, argument) as c_int };
    };
    // SAFETY: the caller passes what Linux documents for this request.
    let request = unsafe { Request::new(code as u32, argument) };
    device.control(&request).map_or_else(fail, |()| 0)
}

/// Intel's driver spins on this while it waits for the GPU, which would take the processor from
/// the emulator.
#[unsafe(no_mangle)]
extern "C" fn sched_yield() -> c_int {
    const NAP: Duration = Duration::from_micros(100);
    if Device::is_open() {
        std::thread::sleep(NAP);
        return 0;
    }
    // SAFETY: this system call takes no arguments.
    unsafe { libc::syscall(libc::SYS_sched_yield) as c_int }
}
