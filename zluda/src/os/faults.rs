//! Ends a block of a kernel that has made a wild access on the CPU, in place of the process.

pub use system::*;

#[cfg_attr(windows, allow(dead_code))]
pub enum WildAccess {
    /// The block has been ended. Its frame held this mark.
    Ended { mark: u64 },
    /// It was in generated code that we cannot leave, and goes to the program's handler if there is one.
    Fatal { is_handled: bool },
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{c_int, c_void};
    use std::sync::OnceLock;

    use libc::{
        REG_R12, REG_R13, REG_R14, REG_R15, REG_RBP, REG_RBX, REG_RIP, REG_RSP, SIGBUS, SIGSEGV,
        siginfo_t,
    };
    use ptx::abi::frame::is_mark;

    use super::WildAccess;
    use crate::os::float_mode::DEFAULT_MXCSR;
    use crate::os::handler::Previous;
    use crate::os::objects::is_in_file;
    use crate::os::pages::{PAGE_BYTES, is_readable};

    /// In the order in which a function pushes them.
    const SAVED: [c_int; 5] = [REG_R15, REG_R14, REG_R13, REG_R12, REG_RBX];
    /// A function that calls none may keep this much below its stack pointer.
    const RED_ZONE: usize = 128;
    const MAX_FRAME_BYTES: usize = 1 << 30;
    /// The kernel's wrapper, its body and a service.
    const MAX_DEPTH: usize = 4;

    static LISTENER: OnceLock<fn(WildAccess)> = OnceLock::new();
    static PREVIOUS: [Previous; 2] = [Previous::new(), Previous::new()];

    /// The listener runs in a signal handler.
    pub fn on_wild_access(listener: fn(WildAccess)) {
        if LISTENER.set(listener).is_ok() {
            PREVIOUS[0].replace(SIGSEGV, handle);
            PREVIOUS[1].replace(SIGBUS, handle);
        }
    }

    /// The registers of other programs' generated code may hold anything.
    fn word_at(address: usize) -> Option<*mut usize> {
        let is_there = address.is_multiple_of(8) && is_readable(address as u64 & !(PAGE_BYTES - 1));
        is_there.then_some(address as *mut usize)
    }

    fn read(address: usize) -> Option<usize> {
        // SAFETY: the word is readable.
        word_at(address).map(|word| unsafe { word.read_volatile() })
    }

    /// The frame pointer of a kernel's outermost function, and the address of its mark.
    fn find_frame(stack: usize, mut frame: usize) -> Option<(usize, usize)> {
        let mut bottom = stack.checked_sub(RED_ZONE)?;
        for _ in 0..MAX_DEPTH {
            frame.checked_sub(bottom).filter(|&size| size <= MAX_FRAME_BYTES)?;
            if is_in_file(read(frame.checked_add(8)?)?) {
                return Some((frame, find_mark(bottom, frame)?));
            }
            (bottom, frame) = (frame, read(frame)?);
        }
        None
    }

    fn find_mark(bottom: usize, top: usize) -> Option<usize> {
        for address in (bottom / 8..top / 8).rev().map(|index| index * 8) {
            if address + 8 == top || (address + 8).is_multiple_of(PAGE_BYTES as usize) {
                word_at(address)?;
            }
            // SAFETY: the page has just been found readable.
            if is_mark(unsafe { (address as *const u64).read_volatile() }) {
                return Some(address);
            }
        }
        None
    }

    /// Has the thread go on as if the kernel had returned, and gives its mark.
    fn leave_kernel(machine: &mut libc::mcontext_t) -> Option<u64> {
        let registers = &mut machine.gregs;
        let (frame, place) =
            find_frame(registers[REG_RSP as usize] as usize, registers[REG_RBP as usize] as usize)?;
        let mark = read(place)? as u64;
        // SAFETY: the frame is a kernel's, as its mark shows, and nothing will run in it again.
        unsafe {
            (place as *mut u64).write(0);
            let frame = frame as *const i64;
            for (depth, register) in (1..).zip(SAVED) {
                registers[register as usize] = frame.sub(depth).read();
            }
            registers[REG_RBP as usize] = frame.read();
            registers[REG_RIP as usize] = frame.add(1).read();
            registers[REG_RSP as usize] = frame.add(2) as i64;
            (*machine.fpregs).mxcsr = DEFAULT_MXCSR;
        }
        Some(mark)
    }

    unsafe extern "C" fn handle(signal: c_int, fault: *mut siginfo_t, context: *mut c_void) {
        let previous = &PREVIOUS[usize::from(signal == SIGBUS)];
        // SAFETY: the system passes both descriptions.
        unsafe {
            let errno = *libc::__errno_location();
            let machine = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext;
            let [instruction, stack] =
                [REG_RIP, REG_RSP].map(|it| machine.gregs[it as usize] as usize);
            if let Some(listener) = LISTENER.get().filter(|_| (*fault).si_code > 0) {
                // Generated code is in no file. A jump to nowhere faults at its own address.
                let is_generated =
                    instruction != (*fault).si_addr().addr() && !is_in_file(instruction);
                // LLVM turns some loops into calls of `memset` and `memcpy`, which have no frame.
                let is_called_from_it = || read(stack).is_some_and(|caller| !is_in_file(caller));
                if (is_generated || is_called_from_it())
                    && let Some(mark) = leave_kernel(machine)
                {
                    return listener(WildAccess::Ended { mark });
                }
                if is_generated {
                    listener(WildAccess::Fatal { is_handled: previous.is_handler() });
                }
            }
            *libc::__errno_location() = errno;
            previous.pass_on(signal, fault, context);
        }
    }

    /// Writes to standard error, with no lock.
    pub fn write_from_handler(text: &[u8]) {
        // SAFETY: the text is readable for its length.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    }
}

/// Elsewhere the process ends without a word.
#[cfg(not(target_os = "linux"))]
mod system {
    pub fn on_wild_access(_listener: fn(super::WildAccess)) {}

    pub fn write_from_handler(_text: &[u8]) {}
}
