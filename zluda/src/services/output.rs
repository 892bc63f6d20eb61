//! The host's end of the ring that device `printf` fills.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use ext::cuda::*;
use parking_lot::Mutex;
use ptx::abi::services::output::{CAPACITY, LIVE, LOST, RING, TAIL};

use super::format;
use crate::device::{Buffer, DeviceContext};
use crate::lifetime::Call;
use crate::opencl::Placement;
use crate::settings::SETTINGS;
use crate::{Result, os};

/// More text than this is printed without waiting for a flush.
const MAX_HELD_BYTES: usize = 1 << 20;
const LIVE_PERIOD: Duration = Duration::from_millis(1);

pub struct Output {
    buffer: Buffer,
    capacity: u32,
    /// Text that has left the ring. Its lock also makes one thread the ring's reader.
    held: Mutex<Vec<u8>>,
}

impl Output {
    pub fn new(backend: &'static DeviceContext, bytes: usize) -> Result<Arc<Self>> {
        let capacity = bytes.next_power_of_two() as u32;
        let buffer = Buffer::new(backend, Placement::Host, (RING + capacity) as usize)?;
        // SAFETY: the buffer is host memory of this size, which nothing else knows yet.
        unsafe { (buffer.address as *mut u8).write_bytes(0, buffer.size) };
        let output = Arc::new(Self { buffer, capacity, held: Mutex::default() });
        output.word(CAPACITY).store(capacity, Ordering::Relaxed);
        if SETTINGS.live_printf && backend.device.profile.reaches_host_memory {
            let watched = Arc::downgrade(&output);
            let reader = thread::Builder::new().name("zluda printf".into());
            reader.spawn(move || watch(&watched)).map_err(|_| CUDA_ERROR_OPERATING_SYSTEM)?;
            output.word(LIVE).store(1, Ordering::Relaxed);
        }
        Ok(output)
    }

    pub fn address(&self) -> u64 {
        self.buffer.address
    }

    fn word(&self, offset: u32) -> &AtomicU32 {
        // SAFETY: the buffer is aligned, initialised host memory, a whole number of words long.
        let words: &[AtomicU32] =
            unsafe { std::slice::from_raw_parts(self.buffer.address as _, self.buffer.size / 4) };
        &words[offset as usize / 4]
    }

    /// Makes room in the ring, and keeps the text for the next flush.
    pub fn collect(&self) {
        self.take_records(&mut self.held.lock());
    }

    /// Prints every complete record, and says whether there was any.
    pub fn flush(&self) -> bool {
        let mut held = self.held.lock();
        self.take_records(&mut held);
        let printed = print(&mut held);
        if self.word(LOST).swap(0, Ordering::Relaxed) != 0 {
            log::warn!(
                "some output of device printf was lost, because its buffer of {} bytes was full: \
                 raise CU_LIMIT_PRINTF_FIFO_SIZE, or synchronise more often",
                self.capacity
            );
        }
        printed
    }

    /// Takes at most one ring's worth, since a running kernel may keep adding more.
    fn take_records(&self, text: &mut Vec<u8>) {
        let at = |position: u32| self.word(RING + (position & (self.capacity - 1)));
        let first = self.word(TAIL).load(Ordering::Relaxed);
        let mut tail = first;
        let mut record = Vec::new();
        while tail.wrapping_sub(first) < self.capacity {
            let size = at(tail).load(Ordering::Acquire).min(self.capacity) & !3;
            if size == 0 {
                break;
            }
            record.clear();
            for offset in (0..size).step_by(4) {
                record
                    .extend(at(tail.wrapping_add(offset)).swap(0, Ordering::Relaxed).to_le_bytes());
            }
            tail = tail.wrapping_add(size);
            self.word(TAIL).store(tail, Ordering::Release);
            format::render(&record[4..], text);
            if text.len() > MAX_HELD_BYTES {
                print(text);
            }
        }
    }
}

fn print(text: &mut Vec<u8>) -> bool {
    let any = !text.is_empty();
    if any {
        os::write_to_c_stdout(text);
        text.clear();
    }
    any
}

fn watch(output: &Weak<Output>) {
    // OpenCL unmaps the ring when the process exits, so each round holds that up.
    let flush = || {
        let _call = Call::begin().ok()?;
        output.upgrade().map(|output| output.flush())
    };
    while let Some(printed) = flush() {
        if !printed {
            thread::sleep(LIVE_PERIOD);
        }
    }
}
