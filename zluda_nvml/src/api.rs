//! The exported functions. Their callers pass pointers that are null or valid, as NVML asks.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::ptr::NonNull;

use ext::cuda::{CUDA_VERSION, DRIVER_RELEASE};

use crate::devices::{self, Device, Handle};
use crate::status::*;

/// Where a result goes.
#[repr(transparent)]
struct Out<T>(Option<NonNull<T>>);

impl<T> Out<T> {
    fn set(self, value: T) -> Result {
        // SAFETY: the program gave room for one value.
        unsafe { self.0.ok_or(INVALID_ARGUMENT)?.write(value) };
        Ok(())
    }
}

impl Out<u8> {
    fn set_text(self, room: c_uint, text: &str) -> Result {
        let (start, text) = (self.0.ok_or(INVALID_ARGUMENT)?, [text.as_bytes(), &[0]].concat());
        if text.len() > room as usize {
            return Err(INSUFFICIENT_SIZE);
        }
        // SAFETY: the program gave that much room.
        unsafe { start.as_ptr().copy_from(text.as_ptr(), text.len()) };
        Ok(())
    }
}

#[repr(transparent)]
struct Text(Option<NonNull<c_char>>);

impl Text {
    fn get(&self) -> Result<&str> {
        // SAFETY: the program gave a C string.
        let text = unsafe { CStr::from_ptr(self.0.ok_or(INVALID_ARGUMENT)?.as_ptr()) };
        text.to_str().or(Err(INVALID_ARGUMENT))
    }
}

#[repr(C)]
struct Memory {
    total: u64,
    free: u64,
    used: u64,
}

#[repr(C)]
struct MemoryV2 {
    version: c_uint,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

const MEMORY_V2: c_uint = 2 << 24 | size_of::<MemoryV2>() as c_uint;

/// What all versions of `nvmlGpuFabricInfoV_t` start with. The state 0 says that there is no fabric.
#[repr(C)]
struct Fabric {
    version: c_uint,
    cluster: [u8; 16],
    status: Status,
    clique: c_uint,
    state: u8,
}

/// `nvmlPciInfo_t` of the first two versions. The third adds a longer address.
#[repr(C)]
struct Pci {
    address: [u8; 16],
    place: [u32; 3],
    product: [u32; 2],
}

#[repr(C)]
struct PciV3(Pci, [u8; 32]);

fn pci_address<const SIZE: usize>(device: &Device, domain_digits: usize) -> [u8; SIZE] {
    let [domain, bus, number] = device.pci;
    let text = format!("{domain:0domain_digits$X}:{bus:02X}:{number:02X}.0");
    std::array::from_fn(|at| text.bytes().take(SIZE - 1).nth(at).unwrap_or(0))
}

fn pci(device: &Device) -> Pci {
    Pci { address: pci_address(device, 4), place: device.pci, product: [0; 2] }
}

fn find(is_it: impl Fn(&Device) -> bool) -> Result<Handle> {
    devices::all()?.iter().position(is_it).map(Handle::of).ok_or(NOT_FOUND)
}

/// Exports one body under each of its names.
macro_rules! export {
    ($($($name:ident)|+: $parameters:tt $body:block)*) => {
        $($(export!(@one $name $parameters $body);)+)*
    };
    (@one $name:ident ($($parameter:ident: $type:ty),*) $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $type),*) -> Status {
            let call = move || -> Result { $body };
            call().err().unwrap_or(SUCCESS)
        }
    };
}

export! {
    nvmlInit | nvmlInit_v2 | nvmlInitWithFlags: () { devices::start() }

    nvmlShutdown: () { devices::stop() }

    nvmlSystemGetDriverVersion: (out: Out<u8>, room: c_uint) {
        devices::all().and_then(|_| out.set_text(room, DRIVER_RELEASE))
    }

    nvmlSystemGetNVMLVersion: (out: Out<u8>, room: c_uint) {
        out.set_text(room, &format!("{}.{DRIVER_RELEASE}", CUDA_VERSION / 1000))
    }

    nvmlSystemGetCudaDriverVersion | nvmlSystemGetCudaDriverVersion_v2: (out: Out<c_int>) {
        out.set(CUDA_VERSION as c_int)
    }

    nvmlDeviceGetCount | nvmlDeviceGetCount_v2: (out: Out<c_uint>) {
        out.set(devices::all()?.len() as c_uint)
    }

    nvmlDeviceGetHandleByIndex | nvmlDeviceGetHandleByIndex_v2: (index: c_uint, out: Out<Handle>) {
        let handle = Handle::of(index as usize);
        handle.index().and_then(|_| out.set(handle))
    }

    nvmlDeviceGetHandleByUUID: (uuid: Text, out: Out<Handle>) {
        let uuid = uuid.get()?;
        out.set(find(|device| device.uuid.eq_ignore_ascii_case(uuid))?)
    }

    nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2: (id: Text, out: Out<Handle>) {
        let place = ext::cuda::parse_pci_address(id.get()?).ok_or(INVALID_ARGUMENT)?;
        out.set(find(|device| device.pci == place)?)
    }

    nvmlDeviceGetIndex | nvmlDeviceGetMinorNumber: (handle: Handle, out: Out<c_uint>) {
        out.set(handle.index()? as c_uint)
    }

    nvmlDeviceGetName: (handle: Handle, out: Out<u8>, room: c_uint) {
        out.set_text(room, &handle.device()?.name)
    }

    nvmlDeviceGetUUID: (handle: Handle, out: Out<u8>, room: c_uint) {
        out.set_text(room, &handle.device()?.uuid)
    }

    nvmlDeviceGetPciInfo | nvmlDeviceGetPciInfo_v2: (handle: Handle, out: Out<Pci>) {
        out.set(pci(handle.device()?))
    }

    nvmlDeviceGetPciInfo_v3: (handle: Handle, out: Out<PciV3>) {
        let device = handle.device()?;
        out.set(PciV3(pci(device), pci_address(device, 8)))
    }

    nvmlDeviceGetCudaComputeCapability: (handle: Handle, major: Out<c_int>, minor: Out<c_int>) {
        let capability = handle.device()?.compute_capability;
        major.set(capability[0]).and(minor.set(capability[1]))
    }

    // OpenCL does not tell how much of a device's memory is taken.
    nvmlDeviceGetMemoryInfo: (handle: Handle, out: Out<Memory>) {
        let total = handle.device()?.memory_bytes;
        out.set(Memory { total, free: total, used: 0 })
    }

    nvmlDeviceGetMemoryInfo_v2: (handle: Handle, out: Option<&mut MemoryV2>) {
        let (total, out) = (handle.device()?.memory_bytes, out.ok_or(INVALID_ARGUMENT)?);
        if out.version != MEMORY_V2 {
            return Err(VERSION_MISMATCH);
        }
        *out = MemoryV2 { version: MEMORY_V2, total, reserved: 0, free: total, used: 0 };
        Ok(())
    }

    // OpenCL tells of no process. PyTorch asks while it reports a lack of memory, and cannot take an error.
    nvmlDeviceGetComputeRunningProcesses | nvmlDeviceGetComputeRunningProcesses_v2
    | nvmlDeviceGetComputeRunningProcesses_v3: (handle: Handle, count: Out<c_uint>) {
        handle.index().and_then(|_| count.set(0))
    }

    nvmlDeviceGetGpuFabricInfoV: (handle: Handle, out: Option<&mut Fabric>) {
        let out = handle.index().and(out.ok_or(INVALID_ARGUMENT))?;
        *out = Fabric { version: out.version, cluster: [0; 16], status: NOT_SUPPORTED, clique: 0, state: 0 };
        Ok(())
    }
}

/// Programs that link against a function would not start without it, though they expect it to fail.
macro_rules! refuse {
    ($($name:ident)*) => {
        export! { $($name)|*: () { devices::all().and(Err(NOT_SUPPORTED)) } }
    };
}

include!(concat!(env!("OUT_DIR"), "/refused.rs"));
// NVIDIA's library has these too, though its header does not.
refuse!(nvmlGetBlacklistDeviceCount nvmlGetBlacklistDeviceInfoByIndex nvmlInternalGetExportTable);
