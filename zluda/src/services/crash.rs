//! Names the suspects when a kernel's wild access ends the process, as it does on a CPU device.

use std::io::Write;
use std::sync::{Arc, Once, Weak};

use parking_lot::Mutex;

use crate::Result;
use crate::code::JitKernel;
use crate::context::{Context, Part};
use crate::os::faults;

const MAX_SUSPECTS: usize = 8;
const MAX_MESSAGE_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 200;

struct Suspects {
    /// The kernels launched since the last wait, or else before it, with the newest last.
    kernels: Vec<Weak<JitKernel>>,
    has_waited: bool,
}

static SUSPECTS: Mutex<Suspects> = Mutex::new(Suspects { kernels: Vec::new(), has_waited: true });

/// Notes the launch of a kernel that will run in this process.
pub fn launching(context: &Context, code: &Arc<JitKernel>) {
    context.part::<Waits>();
    static WATCH: Once = Once::new();
    WATCH.call_once(|| faults::on_wild_access(explain));
    let Suspects { kernels, has_waited } = &mut *SUSPECTS.lock();
    let is_old = std::mem::take(has_waited);
    kernels.retain(|known| !is_old && known.as_ptr() != Arc::as_ptr(code));
    kernels.drain(..kernels.len().saturating_sub(MAX_SUSPECTS - 1));
    kernels.push(Arc::downgrade(code));
}

/// Hears of a context's waits.
#[derive(Default)]
struct Waits;

impl Part for Waits {
    fn after_wait(&self) -> Result {
        SUSPECTS.lock().has_waited = true;
        Ok(())
    }
}

/// Runs in a signal handler, so it neither allocates nor waits. A program that handles faults
/// itself may well have made this one, and hears of it only while kernels are known to run.
fn explain(is_handled: bool) {
    let Some(suspects) = SUSPECTS.try_lock().filter(|it| !(is_handled && it.has_waited)) else {
        return;
    };
    let mut message = [0; MAX_MESSAGE_BYTES];
    let mut room = &mut message[..];
    let _ = room.write(b"zluda: error: a kernel accessed memory that is not there. Launched last:");
    for code in suspects.kernels.iter().rev().filter_map(Weak::upgrade) {
        let name = code.kernel().name.as_bytes();
        let _ = room.write(b" ").and_then(|_| room.write(&name[..name.len().min(MAX_NAME_BYTES)]));
        std::mem::forget(code);
    }
    let _ = room.write(b"\nzluda: `zluda run --check` finds the thread and the line\n");
    let length = MAX_MESSAGE_BYTES - room.len();
    faults::write_from_handler(&message[..length]);
}
