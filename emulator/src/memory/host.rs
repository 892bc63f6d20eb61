//! Raw access to memory that the program's threads and other engines use at the same time.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// Bytes of this process that the GPU may read and write.
#[derive(Clone, Copy)]
pub struct HostRange {
    start: u64,
    len: u64,
}

/// Evaluates `$body` with `$cell` as the atomic integer of `$bytes` bytes at `$address`.
macro_rules! with_atomic {
    ($address:expr, $bytes:expr, |$cell:ident| $body:expr) => {
        match $bytes {
            1 => with_atomic!(AtomicU8 at $address, $cell, $body),
            2 => with_atomic!(AtomicU16 at $address, $cell, $body),
            4 => with_atomic!(AtomicU32 at $address, $cell, $body),
            8 => with_atomic!(AtomicU64 at $address, $cell, $body),
            _ => unreachable!("no integer has this size"),
        }
    };
    ($atomic:ident at $address:expr, $cell:ident, $body:expr) => {{
        assert!($address.is_multiple_of(size_of::<$atomic>() as u64));
        // SAFETY: the address is aligned, and the range's maker promised that it is mapped.
        let $cell = unsafe { $atomic::from_ptr($address as *mut _) };
        $body
    }};
}

#[allow(clippy::useless_conversion, reason = "one body serves integers of every size")]
impl HostRange {
    pub const EMPTY: Self = Self { start: 0, len: 0 };

    /// # Safety
    /// The bytes are mapped whenever the GPU uses them, and no Rust reference covers them.
    pub unsafe fn new(start: u64, len: u64) -> Self {
        Self { start, len }
    }

    pub fn len(self) -> u64 {
        self.len
    }

    #[inline(always)]
    pub fn slice(self, offset: u64, len: u64) -> Option<Self> {
        let fits = offset <= self.len && len <= self.len - offset;
        fits.then(|| Self { start: self.start + offset, len })
    }

    /// Reads a range of 1, 2, 4 or 8 bytes as an integer, in one piece if it is aligned.
    #[inline(always)]
    pub fn load(self) -> u64 {
        if self.start.is_multiple_of(self.len) {
            with_atomic!(self.start, self.len, |cell| cell.load(Acquire).into())
        } else {
            self.bytes().rev().fold(0, |value, byte| value << 8 | u64::from(byte.load(Acquire)))
        }
    }

    /// The reverse of [`Self::load`].
    #[inline(always)]
    pub fn store(self, value: u64) {
        if self.start.is_multiple_of(self.len) {
            with_atomic!(self.start, self.len, |cell| cell.store(value as _, Release));
        } else {
            self.fill(&value.to_le_bytes());
        }
    }

    /// Changes an aligned integer atomically, and gives its old value.
    pub fn update(self, change: impl Fn(u64) -> u64) -> u64 {
        with_atomic!(self.start, self.len, |cell| {
            let attempt = |old| Some(change(u64::from(old)) as _).filter(|&new| new != old);
            cell.fetch_update(SeqCst, SeqCst, attempt).unwrap_or_else(|old| old).into()
        })
    }

    /// Writes `pattern` again and again.
    pub fn fill(self, pattern: &[u8]) {
        for (byte, &value) in self.bytes().zip(pattern.iter().cycle()) {
            byte.store(value, Release);
        }
    }

    pub fn copy_from(self, source: Self) {
        assert_eq!(self.len, source.len);
        // SAFETY: both ranges are mapped and of this length, and `copy` lets them overlap.
        unsafe { std::ptr::copy(source.start as *const u8, self.start as _, self.len as usize) };
    }

    /// Whether Linux could pin these pages for a device.
    pub fn can_pin(self, writable: bool) -> bool {
        let advice = if writable { libc::MADV_POPULATE_WRITE } else { libc::MADV_POPULATE_READ };
        // SAFETY: this advice changes no contents, and fails on pages that are not mapped.
        unsafe { libc::madvise(self.start as _, self.len as usize, advice) == 0 }
    }

    fn bytes<'a>(self) -> impl DoubleEndedIterator<Item = &'a AtomicU8> {
        // SAFETY: the range's maker promised that each byte is mapped.
        (self.start..self.start + self.len).map(|at| unsafe { AtomicU8::from_ptr(at as *mut u8) })
    }
}
