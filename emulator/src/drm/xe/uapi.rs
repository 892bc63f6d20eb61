//! Numbers and structures of Linux's `xe_drm.h`. An argument is cut after its last used field.

use bytemuck::{Pod, Zeroable};

pub const DEVICE_QUERY: u8 = 0x00;
pub const GEM_CREATE: u8 = 0x01;
pub const GEM_MMAP_OFFSET: u8 = 0x02;
pub const VM_CREATE: u8 = 0x03;
pub const VM_DESTROY: u8 = 0x04;
pub const VM_BIND: u8 = 0x05;
pub const EXEC_QUEUE_CREATE: u8 = 0x06;
pub const EXEC_QUEUE_DESTROY: u8 = 0x07;
pub const EXEC_QUEUE_GET_PROPERTY: u8 = 0x08;
pub const EXEC: u8 = 0x09;
pub const WAIT_USER_FENCE: u8 = 0x0a;
pub const MADVISE: u8 = 0x0c;
pub const EXEC_QUEUE_SET_PROPERTY: u8 = 0x0e;

pub const QUERY_ENGINES: u32 = 0;
pub const QUERY_MEM_REGIONS: u32 = 1;
pub const QUERY_CONFIG: u32 = 2;
pub const QUERY_GT_LIST: u32 = 3;
pub const QUERY_HWCONFIG: u32 = 4;
pub const QUERY_GT_TOPOLOGY: u32 = 5;
pub const QUERY_ENGINE_CYCLES: u32 = 6;

pub const CONFIG_HAS_VRAM: u64 = 1 << 0;
pub const CONFIG_HAS_CPU_ADDR_MIRROR: u64 = 1 << 2;

pub const TOPO_DSS_GEOMETRY: u16 = 1;
pub const TOPO_DSS_COMPUTE: u16 = 2;
pub const TOPO_L3_BANK: u16 = 3;
pub const TOPO_EU_PER_DSS: u16 = 4;
pub const TOPO_SIMD16_EU_PER_DSS: u16 = 5;

pub const BIND_MAP: u32 = 0;
pub const BIND_UNMAP: u32 = 1;
pub const BIND_MAP_USERPTR: u32 = 2;
pub const BIND_PREFETCH: u32 = 4;
pub const BIND_READONLY: u32 = 1 << 0;
pub const BIND_CPU_ADDR_MIRROR: u32 = 1 << 5;

pub const MMAP_PCI_BARRIER: u32 = 1 << 0;
pub const VM_FAULT_MODE: u32 = 1 << 2;
pub const SYNC_USER_FENCE: u32 = 2;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct DeviceQuery {
    pub extensions: u64,
    pub query: u32,
    pub size: u32,
    pub data: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Engine {
    pub engine_class: u16,
    pub engine_instance: u16,
    pub gt_id: u16,
    pub pad: u16,
    pub reserved: [u64; 3],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct MemRegion {
    pub mem_class: u16,
    pub instance: u16,
    pub min_page_size: u32,
    pub total_size: u64,
    pub used: u64,
    pub cpu_visible_size: u64,
    pub cpu_visible_used: u64,
    pub reserved: [u64; 6],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Gt {
    pub kind: u16,
    pub tile_id: u16,
    pub gt_id: u16,
    pub pad: [u16; 3],
    pub reference_clock: u32,
    pub near_mem_regions: u64,
    pub far_mem_regions: u64,
    pub ip_version: [u16; 3],
    pub pad2: u16,
    pub reserved: [u64; 7],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct EngineCycles {
    pub engine: [u16; 4],
    pub clockid: i32,
    pub width: u32,
    pub engine_cycles: u64,
    pub cpu_timestamp: u64,
    pub cpu_delta: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemCreate {
    pub extensions: u64,
    pub size: u64,
    pub placement: u32,
    pub flags: u32,
    pub vm_id: u32,
    pub handle: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemMmapOffset {
    pub extensions: u64,
    pub handle: u32,
    pub flags: u32,
    pub offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct VmCreate {
    pub extensions: u64,
    pub flags: u32,
    pub vm_id: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct VmBindOp {
    pub extensions: u64,
    pub obj: u32,
    pub pat_index: u16,
    pub pad: u16,
    pub offset_or_pointer: u64,
    pub range: u64,
    pub addr: u64,
    pub op: u32,
    pub flags: u32,
    pub prefetch_mem_region_instance: u32,
    pub pad2: u32,
    pub reserved: [u64; 3],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct VmBind {
    pub extensions: u64,
    pub vm_id: u32,
    pub exec_queue_id: u32,
    pub pad: u32,
    pub num_binds: u32,
    pub bind: VmBindOp,
    pub pad2: u32,
    pub num_syncs: u32,
    pub syncs: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Sync {
    pub extensions: u64,
    pub kind: u32,
    pub flags: u32,
    pub addr: u64,
    pub timeline_value: u64,
    pub reserved: [u64; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ExecQueueCreate {
    pub extensions: u64,
    pub width: u16,
    pub num_placements: u16,
    pub vm_id: u32,
    pub flags: u32,
    pub exec_queue_id: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ExecQueueGetProperty {
    pub extensions: u64,
    pub exec_queue_id: u32,
    pub property: u32,
    pub value: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Exec {
    pub extensions: u64,
    pub exec_queue_id: u32,
    pub num_syncs: u32,
    pub syncs: u64,
    pub address: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct WaitUserFence {
    pub extensions: u64,
    pub addr: u64,
    pub op: u16,
    pub flags: u16,
    pub pad: u32,
    pub value: u64,
    pub mask: u64,
    pub timeout: i64,
    pub exec_queue_id: u32,
    pub pad2: u32,
}
