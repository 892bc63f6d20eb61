//! A process that the program's `wait` and `SIGCHLD` never tell of.
//!
//! A child that signals nothing at its end is hidden from `wait`, but `execve` makes it an ordinary one
//! again. So a supervisor of that kind, which shares our memory, starts the process and waits for it.

use std::arch::asm;
use std::ffi::{CString, c_char, c_int, c_long, c_void};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::{mem, ptr};

const STACK_WORDS: usize = 2 << 10;
const CANNOT_START: c_int = 127;
/// Added to the number of the signal that ended a process, as shells do.
const SIGNALLED: c_int = 128;

pub struct Child {
    /// The child's standard input. It ends when this closes.
    pub socket: UnixStream,
    /// Its standard output and error.
    output: File,
    supervisor: Option<libc::pid_t>,
    _plan: Box<Plan>,
}

/// All that the supervisor uses.
struct Plan {
    descriptors: [c_int; 3],
    _strings: [Vec<CString>; 2],
    /// The arguments and the environment, each ending with null.
    lists: [Vec<*const c_char>; 2],
    stacks: [Vec<u128>; 2],
}

// SAFETY: the pointers lead into the strings beside them.
unsafe impl Send for Plan {}

impl Plan {
    fn top_of_stack(&self, which: usize) -> *mut c_void {
        self.stacks[which].as_ptr_range().end.cast_mut().cast()
    }
}

/// The C library's wrappers would write to the `errno` of the thread that started the supervisor.
///
/// # Safety
/// The arguments suit the call.
unsafe fn system_call(number: c_long, [a, b, c, d]: [usize; 4]) -> isize {
    let result;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("syscall", inlateout("rax") number as isize => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, out("rcx") _, out("r11") _, options(nostack));
    }
    result
}

extern "C" fn become_child(plan: *mut c_void) -> c_int {
    // SAFETY: the plan lasts until the supervisor has ended, and its lists end with null.
    unsafe {
        let [arguments, environment] = &(*plan.cast::<Plan>()).lists;
        let lists =
            [arguments[0].addr(), arguments.as_ptr().addr(), environment.as_ptr().addr(), 0];
        system_call(libc::SYS_execve, lists);
    }
    CANNOT_START
}

/// Has no thread-local storage of its own, and all signals are blocked.
extern "C" fn supervise(argument: *mut c_void) -> c_int {
    let (default_action, mut status) = ([0usize; 4], 0);
    // SAFETY: as above. The descriptors and signal actions that change are the supervisor's own copies.
    unsafe {
        let plan = &*argument.cast::<Plan>();
        // A terminal's Ctrl-C is for the program to handle.
        system_call(libc::SYS_setsid, [0; 4]);
        system_call(
            libc::SYS_rt_sigaction,
            [libc::SIGCHLD as usize, default_action.as_ptr().addr(), 0, 8],
        );
        for (place, descriptor) in plan.descriptors.into_iter().enumerate() {
            system_call(libc::SYS_dup2, [descriptor as usize, place, 0, 0]);
        }
        if system_call(libc::SYS_close_range, [3, u32::MAX as usize, 0, 0]) != 0 {
            return CANNOT_START;
        }
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        let child = libc::clone(become_child, plan.top_of_stack(1), flags, argument);
        system_call(libc::SYS_close, [0; 4]);
        if child < 0
            || system_call(libc::SYS_wait4, [child as usize, (&raw mut status).addr(), 0, 0]) < 0
        {
            return CANNOT_START;
        }
    }
    if libc::WIFSIGNALED(status) {
        SIGNALLED + libc::WTERMSIG(status)
    } else {
        libc::WEXITSTATUS(status)
    }
}

impl Child {
    /// The first argument is the program's file. It starts with all signals blocked.
    pub fn start(arguments: Vec<CString>, environment: Vec<CString>) -> io::Result<Self> {
        // A copy is never among the standard streams, which the program may have closed.
        let (ours, theirs) = UnixStream::pair()?;
        let (socket, theirs) = (ours.try_clone()?, theirs.try_clone()?);
        // SAFETY: the name ends with NUL, and nobody else owns a new descriptor.
        let output = unsafe {
            match libc::memfd_create(c"zluda".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor).try_clone()?,
            }
        };
        let strings = [arguments, environment];
        let plan = Box::new(Plan {
            descriptors: [theirs.as_raw_fd(), output.as_raw_fd(), output.as_raw_fd()],
            lists: strings
                .each_ref()
                .map(|it| it.iter().map(|it| it.as_ptr()).chain([ptr::null()]).collect()),
            _strings: strings,
            stacks: [(); 2].map(|()| vec![0; STACK_WORDS]),
        });
        // SAFETY: the plan is freed only after the supervisor has ended, and no handler can run in that.
        let (supervisor, error) = unsafe {
            let (mut all, mut usual) = mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut usual);
            let argument = ptr::from_ref(&*plan).cast_mut().cast();
            let started = libc::clone(supervise, plan.top_of_stack(0), libc::CLONE_VM, argument);
            let error = io::Error::last_os_error();
            libc::pthread_sigmask(libc::SIG_SETMASK, &usual, ptr::null_mut());
            (started, error)
        };
        if supervisor < 0 {
            return Err(error);
        }
        Ok(Self { socket, output, supervisor: Some(supervisor), _plan: plan })
    }

    /// Writes to the socket, and raises no `SIGPIPE`.
    pub fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the bytes are readable for their length.
        let sent = unsafe {
            libc::send(
                self.socket.as_raw_fd(),
                bytes.as_ptr().cast(),
                bytes.len(),
                libc::MSG_NOSIGNAL,
            )
        };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    /// Ends the child if need be, and says how it ended.
    pub fn end(&mut self) -> String {
        let _ = self.socket.shutdown(Shutdown::Both);
        let mut status = 0;
        if let Some(supervisor) = self.supervisor.take() {
            // SAFETY: there is room for the status.
            while unsafe { libc::waitpid(supervisor, &mut status, libc::__WCLONE) } < 0
                && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
        }
        match libc::WEXITSTATUS(status) {
            code if code > SIGNALLED => format!("was ended by signal {}", code - SIGNALLED),
            code => format!("exited with status {code}"),
        }
    }

    /// The end of what it has written.
    pub fn last_words(&mut self) -> String {
        const MOST_BYTES: u64 = 1000;
        let (mut bytes, length) = (Vec::new(), self.output.metadata().map_or(0, |it| it.len()));
        let start = io::SeekFrom::Start(length.saturating_sub(MOST_BYTES));
        let _ = self.output.seek(start).and_then(|_| self.output.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).trim().into()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

/// For the child: gives its socket, and ends it as soon as that closes or the program ends, whatever its
/// other threads do. A fork of the program may keep the socket open.
pub fn serve_parent(program: u32) -> io::Result<UnixStream> {
    // SAFETY: zeros are an empty set of signals and a limit of 0. Standard input is the socket.
    let (socket, program) = unsafe {
        libc::pthread_sigmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut());
        libc::setrlimit(libc::RLIMIT_CORE, &mem::zeroed());
        match libc::syscall(libc::SYS_pidfd_open, program, 0) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => (UnixStream::from_raw_fd(0), OwnedFd::from_raw_fd(descriptor as c_int)),
        }
    };
    std::thread::Builder::new().spawn(move || {
        let mut watched = [(0, libc::POLLRDHUP), (program.as_raw_fd(), libc::POLLIN)]
            .map(|(fd, events)| libc::pollfd { fd, events, revents: 0 });
        // SAFETY: the list has two entries.
        unsafe {
            while libc::poll(watched.as_mut_ptr(), 2, -1) <= 0 {}
            libc::_exit(0)
        }
    })?;
    Ok(socket)
}
