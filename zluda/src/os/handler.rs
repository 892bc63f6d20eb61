//! A handler of faults that passes on to the program those which it does not want.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use libc::{SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, sigaction, siginfo_t};

pub type Function = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// What handled a signal before we did.
pub struct Previous(OnceLock<sigaction>);

impl Previous {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The new handler runs with the mask and on the stack that the old one asked for.
    pub fn replace(&self, signal: c_int, handler: Function) {
        // SAFETY: zeros are a valid action, and the library is never unloaded.
        unsafe {
            let mut action: sigaction = mem::zeroed();
            if sigaction(signal, ptr::null(), &mut action) == 0 && self.0.set(action).is_ok() {
                let stack = if self.is_handler() { 0 } else { libc::SA_ONSTACK };
                action.sa_sigaction = handler as usize;
                action.sa_flags = action.sa_flags & !SA_RESETHAND | SA_SIGINFO | stack;
                sigaction(signal, &action, ptr::null_mut());
            }
        }
    }

    pub fn is_handler(&self) -> bool {
        self.0.get().is_some_and(|it| ![SIG_DFL, SIG_IGN].contains(&it.sa_sigaction))
    }

    /// # Safety
    /// The arguments are those of a running handler.
    pub unsafe fn pass_on(&self, signal: c_int, details: *mut siginfo_t, context: *mut c_void) {
        let Some(previous) = self.0.get() else { return };
        // SAFETY: the caller's promise, and the flags tell the handler's type.
        unsafe {
            let was_sent = (*details).si_code <= 0;
            if was_sent && previous.sa_sigaction == SIG_IGN {
                return;
            }
            if !self.is_handler() || previous.sa_flags & SA_RESETHAND != 0 {
                libc::signal(signal, SIG_DFL);
            }
            match previous.sa_sigaction {
                // A fault comes back by itself when the handler returns.
                SIG_DFL | SIG_IGN if was_sent => _ = libc::raise(signal),
                SIG_DFL | SIG_IGN => {}
                handler if previous.sa_flags & SA_SIGINFO != 0 => {
                    mem::transmute::<usize, Function>(handler)(signal, details, context)
                }
                handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
            }
        }
    }
}
