//! Stands in for Linux's `xe` or `i915`: queries, buffer objects, address spaces, queues and fences.

mod hardware_config;
mod i915;
mod queue;
mod request;
mod xe;

pub use request::Request;

use std::collections::HashMap;
use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use bytemuck::{Pod, Zeroable};

use crate::memory::{AddressSpace, Object, Placement, Store};
use crate::settings::{SETTINGS, trace};
use queue::Queue;

/// What a request gives: a value, or an `errno`.
type Outcome<T = ()> = Result<T, c_int>;

const VERSION: u8 = 0x00;
const GEM_CLOSE: u8 = 0x09;
const FIRST_DRIVER_COMMAND: u8 = 0x40;

static DEVICE: OnceLock<io::Result<Device>> = OnceLock::new();

pub struct Device {
    store: Store,
    /// The device and inode numbers of the store's file.
    identity: (u64, u64),
    handles: Mutex<Handles>,
}

#[derive(Default)]
struct Handles {
    last: u32,
    objects: HashMap<u32, Arc<Object>>,
    spaces: HashMap<u32, Arc<AddressSpace>>,
    queues: HashMap<u32, Arc<Queue>>,
}

impl Handles {
    fn next(&mut self) -> u32 {
        self.last += 1;
        self.last
    }

    fn add_object(&mut self, object: Object) -> u32 {
        let handle = self.next();
        self.objects.insert(handle, Arc::new(object));
        handle
    }

    fn add_queue(&mut self, queue: Queue) -> u32 {
        let handle = self.next();
        self.queues.insert(handle, Arc::new(queue));
        handle
    }
}

/// The start of `drm_version`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Version {
    numbers: [i32; 4],
    name_bytes: u64,
    name: u64,
}

impl Device {
    /// Gives a new descriptor of the one device.
    pub fn open() -> io::Result<File> {
        match DEVICE.get_or_init(Self::new) {
            Ok(device) => device.store.file().try_clone(),
            Err(error) => {
                eprintln!("xe_emulator: cannot make the device: {error}");
                Err(error.kind().into())
            }
        }
    }

    fn new() -> io::Result<Self> {
        if !crate::eu::host_is_capable() {
            return Err(io::Error::other("the processor lacks AVX2, FMA or F16C"));
        }
        crate::isa::load_disassembler();
        let store = Store::new(SETTINGS.model.vram_bytes())?;
        let file = store.file().metadata()?;
        Ok(Self { store, identity: (file.dev(), file.ino()), handles: Mutex::default() })
    }

    pub fn is_open() -> bool {
        DEVICE.get().is_some()
    }

    pub fn behind(descriptor: c_int) -> Option<&'static Self> {
        let device = DEVICE.get()?.as_ref().ok()?;
        let mut status = MaybeUninit::uninit();
        // SAFETY: `fstat` takes any number, and fills `status` if it succeeds.
        let status = unsafe {
            (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init())?
        };
        ((status.st_dev, status.st_ino) == device.identity).then_some(device)
    }

    pub fn control(&'static self, request: &Request) -> Outcome {
        let outcome = match request.number() {
            VERSION => request.update(|version: &mut Version| {
                let name: &[u8] = if SETTINGS.i915 { b"i915" } else { b"xe" };
                request.write_bytes(version.name, &name[..name.len().min(version.name_bytes as _)]);
                version.name_bytes = name.len() as u64;
                Ok(())
            }),
            GEM_CLOSE => {
                self.handles().objects.remove(&request.read()).map(drop).ok_or(libc::EINVAL)
            }
            number => match number.checked_sub(FIRST_DRIVER_COMMAND) {
                Some(command) if SETTINGS.i915 => i915::control(self, command, request),
                Some(command) => xe::control(self, command, request),
                None => Err(libc::EINVAL),
            },
        };
        if let Err(errno) = outcome
            && errno != libc::ETIME
        {
            trace!("request {:#x} fails with {errno}", request.number());
        }
        outcome
    }

    fn handles(&self) -> MutexGuard<'_, Handles> {
        self.handles.lock().unwrap()
    }

    fn create_object(&'static self, bytes: u64, placement: Placement) -> Outcome<u32> {
        if bytes == 0 {
            return Err(libc::EINVAL);
        }
        let object = self.store.allocate(bytes, placement).ok_or(libc::ENOMEM)?;
        Ok(self.handles().add_object(object))
    }

    fn object(&self, handle: u32) -> Outcome<Arc<Object>> {
        self.handles().objects.get(&handle).cloned().ok_or(libc::ENOENT)
    }

    fn queue(&self, handle: u32) -> Outcome<Arc<Queue>> {
        self.handles().queues.get(&handle).cloned().ok_or(libc::ENOENT)
    }

    fn destroy_queue(&self, handle: u32) -> Outcome {
        let queue = self.handles().queues.remove(&handle).ok_or(libc::ENOENT)?;
        queue.cancel();
        Ok(())
    }
}

fn system_memory_bytes() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * crate::memory::PAGE_BYTES }
}

/// The reply to a query, built from its fields in order.
#[derive(Default)]
struct Reply(Vec<u8>);

impl Reply {
    fn push<T: Pod>(&mut self, value: T) -> &mut Self {
        self.0.extend_from_slice(bytemuck::bytes_of(&value));
        self
    }
}
