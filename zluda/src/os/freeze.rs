//! Keeps a vendor's runtime from running for the rest of the process's exit.
//!
//! Its exit handlers wait for its kernels, threads and locks, and there is no way to unregister them.
//! So its code is made not executable: a call by the exiting thread returns at once, and any other
//! thread stops where it is.

#[cfg(target_os = "linux")]
pub fn freeze_files_at(addresses: &[usize]) {
    use std::ffi::{c_int, c_void};
    use std::ops::Range;
    use std::sync::OnceLock;
    use std::{mem, ptr};

    use libc::{REG_RAX, REG_RIP, REG_RSP, SIGSEGV};

    use super::handler::Previous;
    use super::pages::PAGE_BYTES;

    /// The code, and the exiting thread.
    static FROZEN: OnceLock<(Vec<Range<usize>>, libc::pthread_t)> = OnceLock::new();
    static PREVIOUS: Previous = Previous::new();

    unsafe extern "C" fn handle(signal: c_int, fault: *mut libc::siginfo_t, context: *mut c_void) {
        let Some((code, exiting)) = FROZEN.get() else { return };
        // SAFETY: the system passes both descriptions. The exiting thread was in no frozen function that it
        // will return to, so it is at the start of one, with the return address on top of its stack.
        unsafe {
            let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
            if !code.iter().any(|it| it.contains(&(registers[REG_RIP as usize] as usize))) {
                return PREVIOUS.pass_on(signal, fault, context);
            }
            if libc::pthread_self() != *exiting {
                loop {
                    libc::pause();
                }
            }
            registers[REG_RIP as usize] = (registers[REG_RSP as usize] as *const i64).read();
            registers[REG_RSP as usize] += 8;
            registers[REG_RAX as usize] = 0;
        }
    }

    let code = addresses.iter().flat_map(|&it| super::objects::code_around(it)).collect();
    // SAFETY: zeros are a valid set of signals, and the handler is in place before any code faults.
    unsafe {
        let (code, _) = FROZEN.get_or_init(|| (code, libc::pthread_self()));
        PREVIOUS.replace(SIGSEGV, handle);
        let mut signals = mem::zeroed();
        libc::sigaddset(&mut signals, SIGSEGV);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, ptr::null_mut());
        for range in code {
            let start = range.start & !(PAGE_BYTES as usize - 1);
            libc::mprotect(start as *mut c_void, range.end - start, libc::PROT_READ);
        }
    }
}

/// Exit stops the other threads before any library's handlers run.
#[cfg(not(target_os = "linux"))]
pub fn freeze_files_at(_addresses: &[usize]) {}
