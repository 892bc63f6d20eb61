//! Numbers and structures of Linux's `i915_drm.h`. An argument is cut after its last used field.

use bytemuck::{Pod, Zeroable};

pub const GETPARAM: u8 = 0x06;
pub const GEM_CREATE: u8 = 0x1b;
pub const GEM_SET_DOMAIN: u8 = 0x1f;
pub const GEM_MMAP_OFFSET: u8 = 0x24;
pub const GEM_EXECBUFFER2: u8 = 0x29;
pub const GEM_WAIT: u8 = 0x2c;
pub const GEM_CONTEXT_CREATE: u8 = 0x2d;
pub const GEM_CONTEXT_DESTROY: u8 = 0x2e;
pub const REG_READ: u8 = 0x31;
pub const GET_RESET_STATS: u8 = 0x32;
pub const GEM_USERPTR: u8 = 0x33;
pub const GEM_CONTEXT_GETPARAM: u8 = 0x34;
pub const GEM_CONTEXT_SETPARAM: u8 = 0x35;
pub const QUERY: u8 = 0x39;
pub const GEM_VM_CREATE: u8 = 0x3a;
pub const GEM_VM_DESTROY: u8 = 0x3b;
pub const GEM_CREATE_EXT: u8 = 0x3c;

pub const PARAM_CHIPSET_ID: u32 = 4;
pub const PARAM_REVISION: u32 = 32;
pub const PARAM_SUBSLICE_TOTAL: u32 = 33;
pub const PARAM_EU_TOTAL: u32 = 34;
pub const PARAM_HAS_EXEC_SOFTPIN: u32 = 37;
pub const PARAM_MMAP_GTT_VERSION: u32 = 40;
pub const PARAM_HAS_SCHEDULER: u32 = 41;
pub const PARAM_CS_TIMESTAMP_FREQUENCY: u32 = 51;

pub const QUERY_TOPOLOGY_INFO: u64 = 1;
pub const QUERY_ENGINE_INFO: u64 = 2;
pub const QUERY_MEMORY_REGIONS: u64 = 4;
pub const QUERY_HWCONFIG_BLOB: u64 = 5;

pub const CONTEXT_PARAM_GTT_SIZE: u64 = 3;
pub const CONTEXT_PARAM_SSEU: u64 = 7;

pub const MEMORY_CLASS_SYSTEM: u16 = 0;
pub const MEMORY_CLASS_DEVICE: u16 = 1;

pub const CREATE_EXT_MEMORY_REGIONS: u32 = 0;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GetParam {
    pub param: u32,
    pub pad: u32,
    pub value: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Query {
    pub num_items: u32,
    pub flags: u32,
    pub items_ptr: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct QueryItem {
    pub query_id: u64,
    pub length: i32,
    pub flags: u32,
    pub data_ptr: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct EngineInfo {
    pub engine_class: u16,
    pub engine_instance: u16,
    pub rest: [u32; 13],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct MemoryRegionInfo {
    pub memory_class: u16,
    pub memory_instance: u16,
    pub rsvd0: u32,
    pub probed_size: u64,
    pub unallocated_size: u64,
    pub probed_cpu_visible_size: u64,
    pub unallocated_cpu_visible_size: u64,
    pub rsvd1: [u64; 6],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct TopologyInfo {
    pub flags: u16,
    pub max_slices: u16,
    pub max_subslices: u16,
    pub max_eus_per_subslice: u16,
    pub subslice_offset: u16,
    pub subslice_stride: u16,
    pub eu_offset: u16,
    pub eu_stride: u16,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemCreateExt {
    pub size: u64,
    pub handle: u32,
    pub flags: u32,
    pub extensions: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct CreateExtMemoryRegions {
    pub next_extension: u64,
    pub name: u32,
    pub flags: u32,
    pub rsvd: [u32; 5],
    pub num_regions: u32,
    pub regions: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemUserptr {
    pub user_ptr: u64,
    pub user_size: u64,
    pub flags: u32,
    pub handle: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemMmapOffset {
    pub handle: u32,
    pub pad: u32,
    pub offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemVmControl {
    pub extensions: u64,
    pub flags: u32,
    pub vm_id: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemContextParam {
    pub ctx_id: u32,
    pub size: u32,
    pub param: u64,
    pub value: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct RegRead {
    pub offset: u64,
    pub val: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemExecbuffer2 {
    pub buffers_ptr: u64,
    pub buffer_count: u32,
    pub batch_start_offset: u32,
    pub unused: [u32; 8],
    pub context: u32,
    pub pad: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemExecObject2 {
    pub handle: u32,
    pub relocation_count: u32,
    pub relocs_ptr: u64,
    pub alignment: u64,
    pub offset: u64,
    pub rest: [u64; 3],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GemWait {
    pub bo_handle: u32,
    pub flags: u32,
    pub timeout_ns: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ResetStats {
    pub ctx_id: u32,
    pub flags: u32,
    pub reset_count: u32,
    pub batch_active: u32,
}
