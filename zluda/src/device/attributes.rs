//! The answers of `cuDeviceGetAttribute`.

use ext::cuda::*;

use super::{Device, MAX_GRID, PITCH_ALIGNMENT};
use crate::Result;
use crate::settings::SETTINGS;

impl Device {
    /// Every attribute in the header has an answer, which is 0 for a feature that we lack.
    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<c_int> {
        crate::require!((1..CU_DEVICE_ATTRIBUTE_MAX.0).contains(&attribute.0))?;
        let (device, limits) = (&self.properties, &self.profile.limits);
        let value: u32 = match attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => SETTINGS.capability / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => SETTINGS.capability % 10,
            CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID => self.pci[0],
            CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => self.pci[1],
            CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => self.pci[2],

            CU_DEVICE_ATTRIBUTE_WARP_SIZE => 32,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => limits.block_threads,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => limits.block()[0],
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => limits.block()[1],
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => limits.block()[2],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID[0],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => MAX_GRID[1],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => MAX_GRID[2],
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => limits.shared_bytes,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
            | CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => limits.most_shared_bytes,
            CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY
            | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
            | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => 1 << 16,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
            | CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_MULTIPROCESSOR_COUNT => limits.multiprocessors,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => limits.resident_threads,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => limits.resident_blocks,

            // A CPU runtime's kernel clock, and so `%clock64`, counts nanoseconds.
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE if device.kind == crate::opencl::Kind::Cpu => 1_000_000,
            // OpenCL does not describe the memory bus, but programs divide by these.
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE | CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => {
                // Intel's driver reads the rate from files that a container may lack. Any GPU's is near this.
                let megahertz = if device.megahertz == 0 { 1000 } else { device.megahertz };
                megahertz.saturating_mul(1000)
            }
            CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => 128,
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => {
                if self.profile.target.features.doubles == ptx::Doubles::Native { 2 } else { 64 }
            }
            CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => device.cache_bytes.min(1 << 30) as u32,
            CU_DEVICE_ATTRIBUTE_ECC_ENABLED => device.error_correction.into(),
            CU_DEVICE_ATTRIBUTE_INTEGRATED => device.integrated.into(),

            CU_DEVICE_ATTRIBUTE_MAX_PITCH => i32::MAX as u32,
            CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT | CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT => {
                PITCH_ALIGNMENT as u32
            }
            CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT => 32,
            CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => self.profile.concurrent_managed.into(),
            CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED => {
                self.profile.has_virtual_memory().into()
            }
            CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM => {
                (self.profile.reaches_host_memory || device.can_pin()).into()
            }
            CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED => {
                let profile = &self.profile;
                (profile.reaches_host_memory || profile.aliases_host_memory || device.can_pin())
                    .into()
            }
            CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT => self.profile.watchdog.is_some().into(),
            CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS => self.profile.concurrent_kernels.into(),
            CU_DEVICE_ATTRIBUTE_GPU_OVERLAP | CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => {
                self.profile.concurrent_copies.into()
            }
            CU_DEVICE_ATTRIBUTE_NUMA_ID | CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID => return Ok(-1),

            CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
            | CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
            | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR
            | CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
            | CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
            | CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
            | CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT
            | CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT => 1,
            _ => super::texture_limits::attribute(attribute).unwrap_or(0) as u32,
        };
        Ok(value.min(i32::MAX as u32) as c_int)
    }
}
