//! Turns a kernel's wild access on a CPU device into an error of each context that has run kernels there.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Once, Weak};

use ext::cuda::CUDA_ERROR_ILLEGAL_ADDRESS;
use parking_lot::Mutex;
use ptx::abi::{Fault, frame};

use crate::Result;
use crate::code::JitKernel;
use crate::context::{Context, Part};
use crate::os::faults::{self, WildAccess};

const MAX_SUSPECTS: usize = 8;
const MAX_MESSAGE_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 200;
const ADVICE: &str = "`zluda run --check` finds the thread and the line";

/// How many blocks have been ended.
static FAULTS: AtomicU64 = AtomicU64::new(0);
/// The mark of the first of them that has not been reported, or 0.
static CULPRIT: AtomicU64 = AtomicU64::new(0);
/// The kernels that have been launched, by their marks.
static NAMES: Mutex<BTreeMap<u64, String>> = Mutex::new(BTreeMap::new());
/// The addresses of the words that spin loops watch. This kind of lock needs no allocation to wait for.
static SIGNAL_WORDS: std::sync::Mutex<Vec<u64>> = std::sync::Mutex::new(Vec::new());

/// The kernels launched last, with the newest at the end.
static SUSPECTS: Mutex<Vec<Weak<JitKernel>>> = Mutex::new(Vec::new());
/// The address of the newest, which spares repeated launches the lock.
static NEWEST: AtomicUsize = AtomicUsize::new(0);
static HAS_WAITED: AtomicBool = AtomicBool::new(true);

/// Notes the launch of a kernel that will run in this process.
pub fn launching(context: &Context, code: &Arc<JitKernel>) -> Result {
    context.part::<Watch>().check().inspect_err(|&error| context.fail(error))?;
    code.first_launch.call_once(|| {
        faults::on_wild_access(note);
        let name = &code.kernel().name;
        NAMES.lock().insert(frame::mark(name), name.clone());
    });
    HAS_WAITED.store(false, Relaxed);
    if NEWEST.load(Relaxed) != Arc::as_ptr(code).addr() {
        let kernels = &mut *SUSPECTS.lock();
        kernels.retain(|known| known.as_ptr() != Arc::as_ptr(code));
        kernels.drain(..kernels.len().saturating_sub(MAX_SUSPECTS - 1));
        kernels.push(Arc::downgrade(code));
        NEWEST.store(Arc::as_ptr(code).addr(), Relaxed);
    }
    Ok(())
}

/// While this lasts, a wild access is written to a context's word for faults. Threads that wait for the
/// ended block then give up.
pub(super) struct Subscription(u64);

impl Subscription {
    /// # Safety
    /// The address is that of an aligned word of host memory, which outlasts the result.
    pub(super) unsafe fn new(address: u64) -> Self {
        SIGNAL_WORDS.lock().iter_mut().for_each(|words| words.push(address));
        Self(address)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        SIGNAL_WORDS.lock().iter_mut().for_each(|words| words.retain(|&it| it != self.0));
    }
}

struct Watch {
    earlier_faults: u64,
}

impl Default for Watch {
    fn default() -> Self {
        Self { earlier_faults: FAULTS.load(SeqCst) }
    }
}

impl Watch {
    fn check(&self) -> Result {
        if FAULTS.load(SeqCst) == self.earlier_faults {
            return Ok(());
        }
        if let Some(name) = NAMES.lock().get(&CULPRIT.swap(0, SeqCst)) {
            log::error!("kernel {name} accessed memory that is not there: {ADVICE}");
        }
        Err(CUDA_ERROR_ILLEGAL_ADDRESS)
    }
}

impl Part for Watch {
    fn after_wait(&self) -> Result {
        HAS_WAITED.store(true, Relaxed);
        self.check()
    }
}

/// Runs in a signal handler, on a thread that was in generated code and so holds none of our locks.
fn note(access: WildAccess) {
    match access {
        WildAccess::Ended { mark } => {
            let _ = CULPRIT.compare_exchange(0, mark, SeqCst, SeqCst);
            FAULTS.fetch_add(1, SeqCst);
            for &address in SIGNAL_WORDS.lock().iter().flat_map(|words| words.iter()) {
                // SAFETY: a subscription's word is there until it has left the list.
                let word = unsafe { &*(address as *const AtomicU32) };
                let _ = word.compare_exchange(0, Fault::IllegalAddress as u32, SeqCst, SeqCst);
            }
        }
        WildAccess::Fatal { is_handled } => {
            // Other threads fault at the same time, and must not end the process sooner.
            static EXPLAINED: Once = Once::new();
            EXPLAINED.call_once(|| name_suspects(is_handled));
        }
    }
}

/// A program that handles faults itself may well have made this one, and hears of it only while kernels
/// are known to run.
fn name_suspects(is_handled: bool) {
    let Some(suspects) = SUSPECTS.try_lock().filter(|_| !(is_handled && HAS_WAITED.load(Relaxed)))
    else {
        return;
    };
    let mut message = [0; MAX_MESSAGE_BYTES];
    let mut room = &mut message[..];
    let _ = room.write(b"zluda: error: a kernel accessed memory that is not there. Launched last:");
    for code in suspects.iter().rev().filter_map(Weak::upgrade) {
        let name = code.kernel().name.as_bytes();
        let _ = room.write(b" ").and_then(|_| room.write(&name[..name.len().min(MAX_NAME_BYTES)]));
        std::mem::forget(code);
    }
    let _ = writeln!(room, "\nzluda: {ADVICE}");
    let length = MAX_MESSAGE_BYTES - room.len();
    faults::write_from_handler(&message[..length]);
}
