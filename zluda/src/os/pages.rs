//! Address ranges, and pages that can appear in several places at once.

pub use system::*;

pub const PAGE_BYTES: u64 = 4096;

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{c_int, c_void};
    use std::io;

    use libc::*;

    pub const SUPPORTED: bool = true;

    const EMPTY: c_int = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

    fn checked(address: *mut c_void) -> io::Result<u64> {
        if address == MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as u64) }
    }

    /// An inaccessible range, at `wish` if that is free and aligned.
    pub fn reserve(wish: u64, size: usize, alignment: usize) -> io::Result<u64> {
        // SAFETY: without `MAP_FIXED` the system picks unused addresses, and only those are released.
        unsafe {
            let take = |wish, size| checked(mmap(wish as _, size, PROT_NONE, EMPTY, -1, 0));
            let start = take(wish, size)?;
            if start.is_multiple_of(alignment as u64) {
                return Ok(start);
            }
            release(start, size);
            let padded = take(0, size.saturating_add(alignment))?;
            let start = padded.next_multiple_of(alignment as u64);
            let before = (start - padded) as usize;
            release(padded, before);
            release(start + size as u64, alignment - before);
            Ok(start)
        }
    }

    /// Whether the page that starts here is known to be readable. Finding out causes no fault.
    pub fn is_readable(page: u64) -> bool {
        // SAFETY: this advice changes no contents, and fails on a page that cannot be read.
        unsafe { madvise(page as _, 1, MADV_POPULATE_READ) == 0 }
    }

    /// Zeroed pages that [`alias`] can show elsewhere.
    pub fn create(size: usize) -> io::Result<u64> {
        let flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: the system picks unused addresses.
        checked(unsafe { mmap(std::ptr::null_mut(), size, PROT_READ | PROT_WRITE, flags, -1, 0) })
    }

    /// # Safety
    /// `pages` is a part of what [`create`] gave, and the range at `address` is reserved and unused.
    pub unsafe fn alias(pages: u64, address: u64, size: usize) -> io::Result<()> {
        let flags = MREMAP_MAYMOVE | MREMAP_FIXED;
        // SAFETY: the caller's promise. With an old size of 0 the pages also stay where they are.
        checked(unsafe { mremap(pages as _, 0, size, flags, address as *mut c_void) }).map(drop)
    }

    /// Turns an alias back into a reserved range.
    ///
    /// # Safety
    /// The range is an alias that nothing uses.
    pub unsafe fn clear(address: u64, size: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        checked(unsafe { mmap(address as _, size, PROT_NONE, EMPTY | MAP_FIXED, -1, 0) }).map(drop)
    }

    /// # Safety
    /// The range came from [`reserve`] or [`create`], and nothing uses it.
    pub unsafe fn release(address: u64, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { munmap(address as _, size) };
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io::{ErrorKind::Unsupported, Result};

    pub const SUPPORTED: bool = false;

    pub fn reserve(_wish: u64, _size: usize, _alignment: usize) -> Result<u64> {
        Err(Unsupported.into())
    }

    pub fn is_readable(_page: u64) -> bool {
        false
    }

    pub fn create(_size: usize) -> Result<u64> {
        Err(Unsupported.into())
    }

    pub unsafe fn alias(_pages: u64, _address: u64, _size: usize) -> Result<()> {
        Err(Unsupported.into())
    }

    pub unsafe fn clear(_address: u64, _size: usize) -> Result<()> {
        Err(Unsupported.into())
    }

    pub unsafe fn release(_address: u64, _size: usize) {}
}
