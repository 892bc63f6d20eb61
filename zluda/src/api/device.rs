//! Devices and their attributes.

use super::prelude::*;
use crate::device::MAX_GRID;
use crate::invalid_value;

pub fn cuDeviceGetCount(count: Out<c_int>) -> Result {
    count.set(crate::device::all().len() as c_int)
}

pub fn cuDeviceGet(out: Out<CUdevice>, device: &Device) -> Result {
    out.set(device.ordinal)
}

unsafe fn give_text(buffer: Array<c_char>, size: c_int, text: &str) -> Result {
    require!(size > 0)?;
    // SAFETY: the program gives the buffer's size.
    unsafe { buffer.fill_with_text(size as usize, text) }.map(drop)
}

pub unsafe fn cuDeviceGetName(name: Array<c_char>, size: c_int, device: &Device) -> Result {
    // SAFETY: the program gives the buffer's size.
    unsafe { give_text(name, size, &device.properties.name) }
}

pub unsafe fn cuDeviceGetPCIBusId(id: Array<c_char>, size: c_int, device: &Device) -> Result {
    let [domain, bus, number] = device.pci;
    // SAFETY: the program gives the buffer's size.
    unsafe { give_text(id, size, &format!("{domain:04X}:{bus:02X}:{number:02X}.0")) }
}

pub fn cuDeviceGetByPCIBusId(out: Out<CUdevice>, id: &CStr) -> Result {
    let pci = parse_pci_address(&id.to_string_lossy()).ok_or_else(|| invalid_value())?;
    let device = crate::device::all().iter().find(|device| device.pci == pci);
    out.set(device.ok_or(CUDA_ERROR_INVALID_DEVICE)?.ordinal)
}

pub fn cuDeviceGetUuid_v2(uuid: Out<CUuuid>, device: &Device) -> Result {
    uuid.set(CUuuid { bytes: device.uuid.map(|byte| byte as c_char) })
}

pub use cuDeviceGetUuid_v2 as cuDeviceGetUuid;

/// NVIDIA's runtime does not start on Windows without it.
#[cfg(windows)]
pub unsafe fn cuDeviceGetLuid(luid: Array<c_char>, nodes: Out<c_uint>, device: &Device) -> Result {
    let (bytes, mask) = device.opencl.adapter();
    // SAFETY: the program gives room for a LUID.
    unsafe { luid.fill(bytes.len(), bytes.map(|byte| byte as c_char)) }?;
    nodes.set(mask)
}

pub fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: &Device) -> Result {
    bytes.set(device.properties.memory_bytes as usize)
}

pub fn cuDeviceTotalMem(bytes: Out<c_uint>, device: &Device) -> Result {
    bytes.set(device.properties.memory_bytes.try_into().unwrap_or(c_uint::MAX))
}

pub fn cuDeviceGetAttribute(
    value: Out<c_int>,
    attribute: CUdevice_attribute,
    device: &Device,
) -> Result {
    value.set(device.attribute(attribute)?)
}

pub fn cuDeviceComputeCapability(major: Out<c_int>, minor: Out<c_int>, device: &Device) -> Result {
    major.set(device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?)?;
    minor.set(device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}

pub fn cuDeviceGetProperties(properties: Out<CUdevprop>, device: &Device) -> Result {
    properties.set(CUdevprop {
        maxThreadsPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        maxThreadsDim: device.profile.limits.block().map(|size| size as c_int),
        maxGridSize: MAX_GRID.map(|size| size as c_int),
        sharedMemPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        totalConstantMemory: device.attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
        SIMDWidth: device.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        memPitch: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH)?,
        regsPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        clockRate: device.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        textureAlign: device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
    })
}
