//! Lists the devices of all platforms, and reads what each can do.

use std::ptr;

use ocl_core::ffi::*;

use super::{Raw, Result, check, cl, loader, query, text};

const DEVICE_UUID: cl_uint = 0x106a;
const PCI_BUS_INFO: cl_uint = 0x410f;
const SUB_GROUP_SIZES: cl_uint = 0x4108;
const QUEUE_FAMILIES: cl_uint = 0x418b;
const HOST_MEMORY_CAPABILITIES: cl_uint = 0x4190;
const SHARED_MEMORY_CAPABILITIES: cl_uint = 0x4192;
const SYSTEM_MEMORY_CAPABILITIES: cl_uint = 0x4194;
const FLOAT_ATOMIC_CAPABILITIES: cl_uint = 0x4231;
const PCI_DEVICE_ID: cl_uint = 0x4251;
const UNITS_PER_SUB_SLICE: cl_uint = 0x4254;
const THREADS_PER_UNIT: cl_uint = 0x4255;
const USM_ACCESS: u64 = 1;
const USM_ATOMIC_ACCESS: u64 = 1 << 1;
const USM_CONCURRENT_ACCESS: u64 = 1 << 2;
const GLOBAL_ATOMIC_ADD: u64 = 1 << 1;

#[derive(Clone, Copy)]
pub struct Device {
    pub(super) raw: Raw,
    pub(super) platform: Raw,
    pub platform_index: u32,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Gpu,
    Accelerator,
    Cpu,
}

/// Engines of one kind, as `cl_intel_command_queue_families` lists them.
#[derive(Clone, Copy, Debug)]
pub struct QueueFamily {
    pub runs_kernels: bool,
    pub engines: u32,
}

impl QueueFamily {
    /// The size of `cl_queue_family_properties_intel`.
    const BYTES: usize = 88;

    fn parse(bytes: &[u8; Self::BYTES]) -> Self {
        const EVERYTHING: u64 = 0;
        const KERNELS: u64 = 1 << 26;
        let capabilities = number(&bytes[8..16]);
        Self {
            runs_kernels: capabilities == EVERYTHING || capabilities & KERNELS != 0,
            engines: number(&bytes[16..20]) as u32,
        }
    }
}

/// A device's own account of itself. Optional facts that it does not give are 0 or empty.
#[derive(Clone, Debug)]
pub struct Properties {
    pub platform_name: String,
    pub name: String,
    pub driver_version: String,
    pub vendor_id: u32,
    /// Only Intel's devices give it.
    pub pci_device_id: u32,
    pub kind: Kind,
    pub available: bool,
    pub extensions: String,
    pub takes_spirv: bool,
    pub uuid: Option<[u8; 16]>,
    /// Domain, bus and device.
    pub pci: Option<[u32; 3]>,
    pub compute_units: u32,
    pub units_per_sub_slice: u32,
    pub threads_per_unit: u32,
    pub queue_families: Vec<QueueFamily>,
    pub megahertz: u32,
    pub group_size: u64,
    pub sub_group_sizes: Vec<u64>,
    pub independent_sub_groups: bool,
    pub memory_bytes: u64,
    pub allocation_bytes: u64,
    pub cache_bytes: u64,
    pub local_bytes: u64,
    pub argument_bytes: u64,
    pub error_correction: bool,
    pub integrated: bool,
    pub float_atomic_add: bool,
    pub exact_division_option: bool,
    /// Kernels can use atomic operations on the host's unified shared memory.
    pub host_atomics: bool,
    /// Allocations that move between the host and the device exist.
    pub shared_memory: bool,
    /// The host may touch them while a kernel runs.
    pub concurrent_shared_memory: bool,
    /// Kernels can use any address of the process.
    pub system_memory: bool,
    pub svm: bool,
    /// The host may touch SVM without mapping it.
    pub fine_grained_svm: bool,
}

impl Properties {
    pub fn has(&self, extension: &str) -> bool {
        self.extensions.split(' ').any(|name| name == extension)
    }
}

/// Calls a `clGet*IDs` function, given its last three arguments.
fn list(
    call: &'static str,
    function: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> cl_int,
) -> Result<Vec<Raw>> {
    let mut count = 0;
    match function(0, ptr::null_mut(), &mut count) {
        CL_PLATFORM_NOT_FOUND_KHR | CL_DEVICE_NOT_FOUND => count = 0,
        code => check(call, code)?,
    }
    let mut objects = vec![ptr::null_mut(); count as usize];
    if count > 0 {
        check(call, function(count, objects.as_mut_ptr(), ptr::null_mut()))?;
    }
    Ok(objects.into_iter().map(Raw).collect())
}

/// Loads OpenCL and lists its devices. A platform or device that fails is skipped.
pub fn devices() -> std::result::Result<Vec<(Device, Properties)>, String> {
    loader::load()?;
    // SAFETY: `list` passes room for as many objects as it asks for.
    let platforms = list("clGetPlatformIDs", |room, objects, count| unsafe {
        (cl().clGetPlatformIDs)(room, objects, count)
    });
    let mut found = Vec::new();
    for (platform, platform_index) in platforms.map_err(|e| e.to_string())?.into_iter().zip(0..) {
        // SAFETY: as above.
        let devices = list("clGetDeviceIDs", |room, objects, count| unsafe {
            (cl().clGetDeviceIDs)(platform.0, CL_DEVICE_TYPE_ALL, room, objects, count)
        });
        let devices = devices.unwrap_or_else(|error| {
            log::warn!("skipping OpenCL platform {platform_index}: {error}");
            Vec::new()
        });
        for (raw, index) in devices.into_iter().zip(0..) {
            let device = Device { raw, platform, platform_index, index };
            match device.properties() {
                Ok(properties) => found.push((device, properties)),
                Err(error) => {
                    log::warn!("skipping OpenCL device {platform_index}:{index}: {error}")
                }
            }
        }
    }
    Ok(found)
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl Device {
    /// Windows's name for the device's adapter and the mask of its node, or zeros if it has none.
    #[cfg(windows)]
    pub fn adapter(&self) -> ([u8; 8], u32) {
        const HAS_LUID: cl_uint = 0x106c;
        const LUID: cl_uint = 0x106d;
        const NODE_MASK: cl_uint = 0x106e;
        let has_luid = self.info(HAS_LUID).is_ok_and(|it| number(&it) != 0);
        let value = |name| self.info(name).ok().filter(|_| has_luid).map_or(0, |it| number(&it));
        (value(LUID).to_le_bytes(), value(NODE_MASK) as u32)
    }

    /// An address in the library that serves the device.
    pub fn runtime_address(&self) -> usize {
        const GET_PLATFORM_INFO: usize = 1;
        // SAFETY: each object of an installable driver starts with a pointer to its table of functions.
        unsafe { *(*self.platform.0.cast::<*const usize>()).add(GET_PLATFORM_INFO) }
    }

    fn info(self, name: cl_uint) -> Result<Vec<u8>> {
        // SAFETY: `query` passes as much room as it states.
        query("clGetDeviceInfo", |room, value, size| unsafe {
            (cl().clGetDeviceInfo)(self.raw.0, name, room, value, size)
        })
    }

    fn properties(self) -> Result<Properties> {
        let optional = |name| self.info(name).unwrap_or_default();
        let value = |name| number(&optional(name));
        // SAFETY: `query` passes as much room as it states.
        let platform_name = query("clGetPlatformInfo", |room, value, size| unsafe {
            (cl().clGetPlatformInfo)(self.platform.0, CL_PLATFORM_NAME, room, value, size)
        })?;
        let pci: Vec<u32> = optional(PCI_BUS_INFO).chunks(4).map(|n| number(n) as u32).collect();
        let families = optional(QUEUE_FAMILIES);
        Ok(Properties {
            platform_name: text(platform_name),
            name: text(self.info(CL_DEVICE_NAME)?),
            driver_version: text(self.info(CL_DRIVER_VERSION)?),
            vendor_id: value(CL_DEVICE_VENDOR_ID) as u32,
            pci_device_id: value(PCI_DEVICE_ID) as u32,
            kind: match value(CL_DEVICE_TYPE) {
                bits if bits & CL_DEVICE_TYPE_GPU != 0 => Kind::Gpu,
                bits if bits & CL_DEVICE_TYPE_CPU != 0 => Kind::Cpu,
                _ => Kind::Accelerator,
            },
            available: value(CL_DEVICE_AVAILABLE) != 0 && value(CL_DEVICE_COMPILER_AVAILABLE) != 0,
            extensions: text(self.info(CL_DEVICE_EXTENSIONS)?),
            takes_spirv: text(optional(CL_DEVICE_IL_VERSION)).contains("SPIR-V"),
            uuid: optional(DEVICE_UUID).try_into().ok(),
            pci: pci.first_chunk().copied(),
            compute_units: value(CL_DEVICE_MAX_COMPUTE_UNITS) as u32,
            units_per_sub_slice: value(UNITS_PER_SUB_SLICE) as u32,
            threads_per_unit: value(THREADS_PER_UNIT) as u32,
            queue_families: families.as_chunks().0.iter().map(QueueFamily::parse).collect(),
            megahertz: value(CL_DEVICE_MAX_CLOCK_FREQUENCY) as u32,
            group_size: number(&self.info(CL_DEVICE_MAX_WORK_GROUP_SIZE)?),
            sub_group_sizes: optional(SUB_GROUP_SIZES).chunks(8).map(number).collect(),
            independent_sub_groups: value(CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS) != 0,
            memory_bytes: number(&self.info(CL_DEVICE_GLOBAL_MEM_SIZE)?),
            allocation_bytes: value(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            cache_bytes: value(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
            local_bytes: number(&self.info(CL_DEVICE_LOCAL_MEM_SIZE)?),
            argument_bytes: number(&self.info(CL_DEVICE_MAX_PARAMETER_SIZE)?),
            error_correction: value(CL_DEVICE_ERROR_CORRECTION_SUPPORT) != 0,
            integrated: value(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
            float_atomic_add: value(FLOAT_ATOMIC_CAPABILITIES) & GLOBAL_ATOMIC_ADD != 0,
            exact_division_option: value(CL_DEVICE_SINGLE_FP_CONFIG)
                & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                != 0,
            host_atomics: value(HOST_MEMORY_CAPABILITIES) & USM_ATOMIC_ACCESS != 0,
            shared_memory: value(SHARED_MEMORY_CAPABILITIES) & USM_ACCESS != 0,
            concurrent_shared_memory: value(SHARED_MEMORY_CAPABILITIES) & USM_CONCURRENT_ACCESS
                != 0,
            system_memory: value(SYSTEM_MEMORY_CAPABILITIES) & USM_ACCESS != 0,
            svm: value(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0,
            fine_grained_svm: value(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_BUFFER
                != 0,
        })
    }
}
