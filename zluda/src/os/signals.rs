//! Keeps a vendor's compiler and the program's signal handlers out of each other's way.

/// LLVM installs handlers that print a backtrace, in whichever library holds it. The handlers of a
/// runtime itself stay: Intel's GPU driver moves memory on a fault.
#[cfg(target_os = "linux")]
pub fn preserving<T>(vendor_call: impl FnOnce() -> T) -> T {
    use std::{mem, ptr};

    use super::objects::{file_at, name_of};

    const WITH_LLVM: [&str; 7] = [
        "libintelocl",
        "libcommon_clang",
        "libopencl-clang",
        "libigc",
        "libigdfcl",
        "libLLVM",
        "libclang",
    ];
    let is_llvm = |address| {
        file_at(address)
            .is_some_and(|file| WITH_LLVM.iter().any(|it| name_of(&file).starts_with(it)))
    };
    let actions = || -> [libc::sigaction; 32] {
        // SAFETY: zeros are a valid action, and the call changes nothing.
        std::array::from_fn(|signal| unsafe {
            let mut action = mem::zeroed();
            libc::sigaction(signal as i32, ptr::null(), &mut action);
            action
        })
    };
    // SAFETY: as above.
    let stack = unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        stack
    };
    let before = actions();
    let outcome = vendor_call();
    for (signal, (old, new)) in (0..).zip(before.iter().zip(actions())) {
        if old.sa_sigaction != new.sa_sigaction && is_llvm(new.sa_sigaction) {
            // SAFETY: the system gave both, for this signal and this thread.
            unsafe {
                libc::sigaction(signal, old, ptr::null_mut());
                libc::sigaltstack(&stack, ptr::null_mut());
            }
        }
    }
    outcome
}

#[cfg(not(target_os = "linux"))]
pub fn preserving<T>(vendor_call: impl FnOnce() -> T) -> T {
    vendor_call()
}

/// Holds back on this thread the signals whose handlers tend to call `exit`. A compiler spends much of
/// its time in `malloc`, where that would deadlock. A signal without a handler still ends the process.
pub struct Deferred {
    #[cfg(unix)]
    usual: libc::sigset_t,
}

#[cfg(unix)]
impl Deferred {
    pub fn handlers() -> Self {
        use libc::*;
        // SAFETY: zeros are a valid action and an empty set.
        unsafe {
            let (mut handled, mut usual, mut action): (_, _, sigaction) = std::mem::zeroed();
            for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGXCPU] {
                if sigaction(signal, std::ptr::null(), &mut action) == 0
                    && action.sa_sigaction != SIG_DFL
                {
                    sigaddset(&mut handled, signal);
                }
            }
            pthread_sigmask(SIG_BLOCK, &handled, &mut usual);
            Self { usual }
        }
    }
}

#[cfg(unix)]
impl Drop for Deferred {
    fn drop(&mut self) {
        // SAFETY: the system gave the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.usual, std::ptr::null_mut()) };
    }
}

/// Windows runs a handler on a thread of its own.
#[cfg(windows)]
impl Deferred {
    pub fn handlers() -> Self {
        Self {}
    }
}
