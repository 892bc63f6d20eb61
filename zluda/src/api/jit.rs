//! The options of a load or a link. Most tune NVIDIA's compiler, and mean nothing here.

use std::time::{Duration, Instant};

use super::convert::FromC;
use super::prelude::*;
use crate::code::Failure;

/// An option's value, which the driver overwrites with a result.
type ContextHandle = *mut *mut c_void;

/// Where the program wants results. They add up over the steps of a link.
#[derive(Default)]
pub struct Options {
    info: Option<Log>,
    errors: Option<Log>,
    wall_time: Option<ContextHandle>,
    elapsed: Duration,
}

// SAFETY: the program lends what the pointers lead to, whichever thread makes the call.
unsafe impl Send for Options {}

struct Log {
    buffer: Array<c_char>,
    capacity: usize,
    size: ContextHandle,
    text: String,
}

impl Log {
    fn append(&mut self, message: Option<&str>) {
        if let Some(message) = message.filter(|_| self.text.len() < self.capacity) {
            self.text.extend([message, "\n"]);
        }
        // SAFETY: `Options::new` was promised the slot, and a buffer of this capacity.
        unsafe {
            let written = self.buffer.fill_with_text(self.capacity, &self.text).unwrap_or(0);
            self.size.write(std::ptr::without_provenance_mut(written));
        }
    }
}

impl Options {
    /// # Safety
    /// Both arrays have `count` items, and each log buffer has the size given for it. The values
    /// and the buffers stay for as long as the result is used.
    pub unsafe fn new(
        count: c_uint,
        names: Array<CUjit_option>,
        values: ContextHandle,
    ) -> Result<Self> {
        require!(count == 0 || !values.is_null() && values.is_aligned())?;
        // SAFETY: the caller's promise.
        let names = unsafe { names.read(count as usize) }?;
        require!(names.iter().all(|name| name.0 < CU_JIT_NUM_OPTIONS.0))?;
        let slot = |name| Some(values.wrapping_add(names.iter().position(|&it| it == name)?));
        let log = |buffer, size| {
            let (buffer, size): (ContextHandle, ContextHandle) = (slot(buffer)?, slot(size)?);
            // SAFETY: the caller's promise. The size is an unsigned int in the place of a pointer.
            let (buffer, capacity) = unsafe {
                (Array::from_c((*buffer).cast::<c_char>()).ok()?, (*size).addr() as u32 as usize)
            };
            Some(Log { buffer, capacity, size, text: String::new() })
        };
        Ok(Self {
            info: log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES),
            errors: log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES),
            wall_time: slot(CU_JIT_WALL_TIME),
            elapsed: Duration::ZERO,
        })
    }

    /// Runs a step, and fills in the logs and the time that it took.
    pub fn observe<T>(&mut self, step: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        let start = Instant::now();
        let outcome = step();
        self.elapsed += start.elapsed();
        if let Some(slot) = self.wall_time {
            // SAFETY: `new` was promised the slot, which has room for a float.
            unsafe { slot.cast::<f32>().write(self.elapsed.as_secs_f32() * 1000.0) };
        }
        if let Some(info) = &mut self.info {
            info.append(None);
        }
        if let Some(errors) = &mut self.errors {
            errors.append(outcome.as_ref().err().map(|failure| failure.message.as_str()));
        }
        outcome
    }

    /// As [`Self::observe`], and tells the user of a failure.
    pub fn run<T>(&mut self, step: impl FnOnce() -> Result<T, Failure>) -> Result<T> {
        self.observe(step).map_err(|failure| failure.report())
    }
}
