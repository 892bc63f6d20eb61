//! OpenCL kernel objects, of which only as many are kept as their private memory allows.
//!
//! On Xe-HPG, Intel's driver gives each kernel object its own copy of its local arrays for every
//! lane of the GPU: 128 MiB for an array of 1 KiB on an Arc A770. An object is quick to make again
//! from its program, so the least recently launched ones are released.

use std::ffi::{CStr, CString};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::opencl::{Context, Error, Event, Kernel, Program, Properties, Queue};

pub struct KernelObjects {
    /// How many times an object holds the private memory that it reports.
    private_copies: u64,
    /// The objects that have private memory now, the least recently launched first.
    holders: Mutex<Vec<Holder>>,
}

struct Holder {
    object: Weak<KernelObject>,
    bytes: u64,
    last_launch: Option<Arc<Event>>,
}

pub struct KernelObject {
    pub program: Program,
    name: CString,
    private_bytes: u64,
    /// Setting the arguments and queueing the launch are one step under this lock.
    kernel: Mutex<Option<Kernel>>,
}

impl KernelObjects {
    pub fn new(device: &Properties, has_private_memory: bool) -> Self {
        let hardware_threads = u64::from(device.compute_units) * u64::from(device.threads_per_unit);
        let private_copies = if has_private_memory { hardware_threads } else { 0 };
        Self { private_copies, holders: Mutex::default() }
    }

    pub fn create(
        &self,
        context: &Context,
        program: Program,
        name: CString,
    ) -> Result<Arc<KernelObject>, Error> {
        let kernel = self.make_kernel(context, &program, &name)?;
        let private_bytes = match self.private_copies {
            0 => 0,
            copies => kernel.private_bytes(context)? * copies,
        };
        // One that is built ahead of time may never be launched.
        let kernel = Mutex::new(Some(kernel).filter(|_| private_bytes == 0));
        Ok(Arc::new(KernelObject { program, name, private_bytes, kernel }))
    }

    /// Lends the kernel to `launch`, which queues it on `queue`. All objects together should keep
    /// to `budget` bytes.
    pub fn launch<E: From<Error>>(
        &self,
        context: &Context,
        object: &Arc<KernelObject>,
        queue: &Queue,
        budget: u64,
        launch: impl FnOnce(&mut Kernel) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut kernel = object.kernel.lock();
        let kernel = match &mut *kernel {
            Some(kernel) => kernel,
            absent => {
                self.trim(budget.saturating_sub(object.private_bytes));
                absent.insert(self.make_kernel(context, &object.program, &object.name)?)
            }
        };
        let launched = launch(kernel);
        if object.private_bytes > 0 {
            let last_launch = queue.mark().ok().map(Arc::new);
            let mut holders = self.holders.lock();
            holders.retain(|holder| holder.object.as_ptr() != Arc::as_ptr(object));
            let (object, bytes) = (Arc::downgrade(object), object.private_bytes);
            holders.push(Holder { object, bytes, last_launch });
        }
        launched
    }

    /// Releases idle objects until the rest fit the budget.
    pub fn trim(&self, budget: u64) {
        let mut holders = self.holders.lock();
        holders.retain(|holder| holder.object.strong_count() > 0);
        let mut total: u64 = holders.iter().map(|holder| holder.bytes).sum();
        holders.retain(|holder| {
            let is_released = total > budget && holder.release_if_idle();
            if is_released {
                total -= holder.bytes;
            }
            !is_released
        });
    }

    /// Waits for the objects' launches and releases them. Says whether there were any.
    pub fn release_all(&self) -> bool {
        let launches: Vec<_> =
            self.holders.lock().iter().map(|it| it.last_launch.clone()).collect();
        for launch in launches.iter().flatten() {
            // A launch that has failed has ended too.
            let _ = launch.wait();
        }
        self.trim(0);
        !launches.is_empty()
    }

    fn make_kernel(
        &self,
        context: &Context,
        program: &Program,
        name: &CStr,
    ) -> Result<Kernel, Error> {
        match program.kernel(context, name) {
            Err(error) if !error.is_missing_kernel() && self.release_all() => {
                program.kernel(context, name)
            }
            outcome => outcome,
        }
    }
}

impl Holder {
    /// It only tries the object's lock, which comes before that of the holders.
    fn release_if_idle(&self) -> bool {
        let Some(object) = self.object.upgrade() else { return true };
        self.last_launch.as_ref().is_none_or(|launch| launch.has_ended())
            && object.kernel.try_lock().map(|mut kernel| kernel.take()).is_some()
    }
}
