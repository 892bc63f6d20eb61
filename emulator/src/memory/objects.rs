//! Buffer objects. They are ranges of one sparse memory file, which also serves as the device's
//! file, so `mmap` needs no stand-in.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use super::{HostRange, PAGE_BYTES};

const FILE_BYTES: u64 = 1 << 40;
/// Offsets below this belong to no object.
const FIRST_OFFSET: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    System,
    Vram,
}

pub struct Store {
    file: File,
    mapping: HostRange,
    vram_bytes: u64,
    usage: Mutex<Usage>,
}

struct Usage {
    /// Offsets are never used twice, so a stale mapping cannot reach a newer object.
    next_offset: u64,
    vram_bytes: u64,
}

pub struct Object {
    pub memory: HostRange,
    pub placement: Placement,
    /// The store and the offset in its file. The program's own pages have neither.
    backing: Option<(&'static Store, u64)>,
    uses: AtomicU32,
}

/// Keeps an object busy.
pub struct Use(Arc<Object>);

impl Store {
    pub fn new(vram_bytes: u64) -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"xe_emulator".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(FILE_BYTES)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE;
        // SAFETY: Linux picks the address, so no other mapping is replaced.
        let start = unsafe {
            libc::mmap(std::ptr::null_mut(), FILE_BYTES as usize, access, flags, descriptor, 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the mapping is never removed.
        let mapping = unsafe { HostRange::new(start as u64, FILE_BYTES) };
        let usage = Mutex::new(Usage { next_offset: FIRST_OFFSET, vram_bytes: 0 });
        Ok(Self { file, mapping, vram_bytes, usage })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn vram_used(&self) -> u64 {
        self.usage.lock().unwrap().vram_bytes
    }

    /// Gives a zeroed object of whole pages, or nothing if there is no room.
    pub fn allocate(&'static self, bytes: u64, placement: Placement) -> Option<Object> {
        let bytes = bytes.checked_next_multiple_of(PAGE_BYTES)?;
        let mut usage = self.usage.lock().unwrap();
        let offset = usage.next_offset;
        let memory = self.mapping.slice(offset, bytes)?;
        if placement == Placement::Vram {
            if usage.vram_bytes + bytes > self.vram_bytes {
                return None;
            }
            usage.vram_bytes += bytes;
        }
        usage.next_offset += bytes;
        Some(Object { memory, placement, backing: Some((self, offset)), uses: 0.into() })
    }
}

impl Object {
    pub fn of_program(memory: HostRange) -> Self {
        Self { memory, placement: Placement::System, backing: None, uses: 0.into() }
    }

    pub fn file_offset(&self) -> Option<u64> {
        self.backing.map(|(_, offset)| offset)
    }

    pub fn is_busy(&self) -> bool {
        self.uses.load(Ordering::Acquire) > 0
    }
}

impl Use {
    pub fn of(object: Arc<Object>) -> Self {
        object.uses.fetch_add(1, Ordering::Relaxed);
        Self(object)
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.0.uses.fetch_sub(1, Ordering::Release);
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        let Some((store, offset)) = self.backing else { return };
        let bytes = self.memory.len();
        if self.placement == Placement::Vram {
            store.usage.lock().unwrap().vram_bytes -= bytes;
        }
        let release = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the pages stay mapped, and read as zeros from now on.
        unsafe { libc::fallocate(store.file.as_raw_fd(), release, offset as i64, bytes as i64) };
    }
}
