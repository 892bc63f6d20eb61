//! The argument of an `ioctl`, and the program's memory that it points to.

use std::ffi::c_void;

use bytemuck::Pod;

use super::Outcome;
use crate::bits::field;
use crate::memory::HostRange;

pub struct Request {
    code: u32,
    argument: u64,
}

impl Request {
    /// # Safety
    /// `argument` is what Linux documents for `code`. So is each pointer in it, and memory that it
    /// gives to the GPU stays mapped while the GPU uses it.
    pub unsafe fn new(code: u32, argument: *mut c_void) -> Self {
        Self { code, argument: argument as u64 }
    }

    pub(super) fn number(&self) -> u8 {
        self.code as u8
    }

    /// As in Linux, the fields that a shorter argument lacks are zero.
    pub(super) fn read<T: Pod>(&self) -> T {
        let mut value = T::zeroed();
        let bytes = self.bytes_of::<T>();
        for (offset, byte) in (0..).zip(&mut bytemuck::bytes_of_mut(&mut value)[..bytes]) {
            *byte = self.read_at(self.argument + offset);
        }
        value
    }

    pub(super) fn update<T: Pod>(&self, change: impl FnOnce(&mut T) -> Outcome) -> Outcome {
        let mut value = self.read();
        change(&mut value)?;
        self.write_bytes(self.argument, &bytemuck::bytes_of(&value)[..self.bytes_of::<T>()]);
        Ok(())
    }

    fn bytes_of<T>(&self) -> usize {
        size_of::<T>().min(field(self.code, 16..=29) as usize)
    }

    pub(super) fn read_at<T: Pod>(&self, pointer: u64) -> T {
        // SAFETY: the pointer comes from the argument, for which `new` has a promise.
        unsafe { (pointer as *const T).read_unaligned() }
    }

    pub(super) fn read_array<T: Pod>(&self, pointer: u64, count: u32) -> Vec<T> {
        (pointer..)
            .step_by(size_of::<T>())
            .take(count as usize)
            .map(|at| self.read_at(at))
            .collect()
    }

    pub(super) fn write_bytes(&self, pointer: u64, bytes: &[u8]) {
        self.memory(pointer, bytes.len() as u64).fill(bytes);
    }

    pub(super) fn memory(&self, pointer: u64, bytes: u64) -> HostRange {
        // SAFETY: the pointer comes from the argument, for which `new` has a promise.
        unsafe { HostRange::new(pointer, bytes) }
    }
}
