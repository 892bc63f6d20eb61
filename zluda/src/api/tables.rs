//! The tables behind `cuGetExportTable`. Slot 0 of all but the storage table holds its size.

mod libraries;
mod tooling;

use std::sync::atomic::AtomicU32;

use ext::handshake::Challenge;
use ext::tables::{self, TableId};

use super::convert::FromC;
use super::exports::entry;
use super::image;
use super::prelude::*;
use crate::context::{Destructor, current};
use crate::module::Module;
use crate::os;

type ContextHandle = *const c_void;

#[repr(transparent)]
struct Table<const SLOTS: usize>([ContextHandle; SLOTS]);

// SAFETY: the slots hold sizes and the addresses of functions.
unsafe impl<const SLOTS: usize> Sync for Table<SLOTS> {}

macro_rules! table {
    ($name:ident[$slots:literal] { $($index:literal => $function:ident),* $(,)? }) => {
        static $name: Table<$slots> = {
            let mut slots = [unsupported as ContextHandle; $slots];
            slots[0] = std::ptr::without_provenance($slots * size_of::<ContextHandle>());
            $(slots[$index] = $function as ContextHandle;)*
            Table(slots)
        };
    };
}

table!(RUNTIME[13] {
    1 => load_module,
    2 => primary_context,
    6 => load_module,
    7 => nothing_to_do,
    8 => load_module_from_fatbin,
    12 => nothing_to_do,
});
table!(HOOKS[7] { 2 => long_hook_flags, 6 => short_hook_flags });
table!(TOOLS[3] {});
table!(STORAGE[4] { 0 => storage_insert, 1 => storage_remove, 2 => storage_get });
table!(HANDSHAKE[3] { 1 => handshake });
table!(CHECKS[15] { 2 => check_context, 3 => nothing_to_do });
table!(CONTEXT[93] {});

pub fn find(id: TableId) -> Option<*const c_void> {
    Some(match id {
        tables::RUNTIME => (&raw const RUNTIME).cast(),
        tables::HOOKS => (&raw const HOOKS).cast(),
        tables::TOOLS => (&raw const TOOLS).cast(),
        tables::STORAGE => (&raw const STORAGE).cast(),
        tables::HANDSHAKE => (&raw const HANDSHAKE).cast(),
        tables::CHECKS => (&raw const CHECKS).cast(),
        ext::libraries::SERVICES => (&raw const libraries::TABLE).cast(),
        tables::CONTEXT => (&raw const CONTEXT).cast(),
        tables::TOOLING => (&raw const tooling::TABLE).cast(),
        _ => {
            log::debug!("there is no export table {:032x}", u128::from_be_bytes(id));
            return None;
        }
    })
}

/// Defines slots as the API table defines exports: each C parameter is converted by [`FromC`].
macro_rules! slots {
    ($($(#[$attribute:meta])* fn $name:ident($($parameter:ident: $c:ty => $checked:ty),*) $body:block)*) => {$(
        $(#[$attribute])*
        unsafe extern "C" fn $name($($parameter: $c),*) -> CUresult {
            entry(stringify!($name), true, &mut || {
                // SAFETY: the caller passes null or valid pointers.
                $(let $parameter = unsafe { <$checked>::from_c($parameter) }?;)*
                $body
            })
        }
    )*};
}
use slots;

extern "C" fn unsupported() -> CUresult {
    log::warn!("the program called a private function of NVIDIA's driver that is not supported");
    CUDA_ERROR_NOT_SUPPORTED
}

/// Stands for the slots that unload or preload NVIDIA's own components, or ask if a tool is attached.
extern "C" fn nothing_to_do() -> CUresult {
    CUDA_SUCCESS
}

/// The flags through which a profiler would ask the runtime for callbacks.
unsafe fn hook_flags(flags: &'static [AtomicU32], start: *mut *const AtomicU32, count: *mut usize) {
    // SAFETY: the runtime passes pointers to two variables.
    unsafe {
        start.write(flags.as_ptr());
        count.write(flags.len());
    }
}

unsafe extern "C" fn long_hook_flags(start: *mut *const AtomicU32, count: *mut usize) {
    static FLAGS: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; 1024];
    // SAFETY: the arguments are passed on as they came.
    unsafe { hook_flags(&FLAGS, start, count) }
}

unsafe extern "C" fn short_hook_flags(start: *mut *const AtomicU32, count: *mut usize) {
    static FLAGS: [AtomicU32; 14] = [const { AtomicU32::new(0) }; 14];
    // SAFETY: the arguments are passed on as they came.
    unsafe { hook_flags(&FLAGS, start, count) }
}

fn active_context(handle: CUcontext) -> Result<Arc<Context>> {
    current::slot_or(handle).and_then(|slot| slot.context()).map_err(|_| CUDA_ERROR_INVALID_CONTEXT)
}

/// JitKernel that cannot run fails its look-ups, not its load.
fn load(module: Out<CUmodule>, code: image::Address) -> Result {
    let image = code.load().map_err(|failure| failure.report())?;
    module.set(Module::load(&Context::current()?, image)?.handle.raw())
}

slots! {
    /// Neither retains nor activates it.
    fn primary_context(context: *mut CUcontext => Out<CUcontext>, device: CUdevice => &Device) {
        context.set(crate::context::primary(device).handle.raw())
    }

    fn load_module(module: *mut CUmodule => Out<CUmodule>, code: *const c_void => image::Address) {
        load(module, code)
    }

    fn load_module_from_fatbin(code: *const c_void => image::Address, module: *mut CUmodule => Out<CUmodule>) {
        load(module, code)
    }

    fn storage_insert(
        context: CUcontext => CUcontext,
        key: usize => usize,
        value: usize => usize,
        destructor: Destructor => Destructor
    ) {
        active_context(context)?.storage.insert(key, value, destructor)
    }

    fn storage_remove(context: CUcontext => CUcontext, key: usize => usize) {
        active_context(context)?.storage.remove(key)
    }

    fn storage_get(value: *mut usize => Out<usize>, context: CUcontext => CUcontext, key: usize => usize) {
        value.set(active_context(context)?.storage.get(key)?)
    }

    /// The flag marks a kind of context that this driver never makes.
    fn check_context(_context: CUcontext => CUcontext, flag: *mut u32 => Out<u32>) {
        flag.set(0)
    }

    fn handshake(step: u32 => u32, unix_seconds: u64 => u64, answer: *mut [u8; 16] => Out<[u8; 16]>) {
        let addresses: [ContextHandle; 3] =
            [(&raw const RUNTIME).cast(), (&raw const HANDSHAKE).cast(), std::hint::black_box(&HANDSHAKE).0[1]];
        let challenge = Challenge {
            driver_version: CUDA_VERSION,
            step,
            process: std::process::id(),
            thread: os::thread_number(),
            addresses: addresses.map(|address| address as u64),
            unix_seconds,
            devices: crate::device::all().iter().map(|device| (device.uuid, device.pci)).collect(),
        };
        answer.set(challenge.answer())
    }
}
