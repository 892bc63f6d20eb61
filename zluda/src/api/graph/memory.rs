//! Nodes that allocate and free memory.

use super::nodes::Place;
use crate::api::convert::FromC;
use crate::api::prelude::*;
use crate::graph::memory::{self, Request};
use crate::graph::work::OpaqueCopy;
use crate::graph::{Edge, Graph, Node, Work};
use crate::invalid_value;
use crate::pool::Purpose;

/// The work of a new node, whose address is written into the description.
///
/// # Safety
/// The description gives the length of its array.
pub(super) unsafe fn allocation(
    graph: &Graph,
    after: &[Edge],
    description: &mut CUDA_MEM_ALLOC_NODE_PARAMS,
) -> Result<Work> {
    let properties = description.poolProps;
    require!(properties.allocType == CU_MEM_ALLOCATION_TYPE_PINNED)?;
    if properties.handleTypes != CU_MEM_HANDLE_TYPE_NONE {
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    }
    let device = |location: CUmemLocation| {
        require!(location.type_ == CU_MEM_LOCATION_TYPE_DEVICE)?;
        // SAFETY: a device's location holds its ordinal.
        crate::device::get(unsafe { location.__bindgen_anon_1.id })
            .map_err(|_| CUDA_ERROR_INVALID_VALUE)
    };
    let home = device(properties.location)?;
    // SAFETY: the caller's promise.
    let access =
        unsafe { <Array<_>>::from_c(description.accessDescs)?.read(description.accessDescCount) }?;
    for it in access {
        // No device can reach the memory of another.
        require!(
            device(it.location)?.ordinal == home.ordinal
                || it.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE,
        )?;
    }
    let access = access.iter().copied().map(OpaqueCopy).collect();
    let request =
        Request { size: description.bytesize, properties: OpaqueCopy(properties), access };
    let work = graph.allocation(after, home.backend()?, request)?;
    description.dptr = describe_allocation(&work)?.dptr;
    Ok(work)
}

pub(super) fn describe_allocation(work: &Work) -> Result<CUDA_MEM_ALLOC_NODE_PARAMS> {
    let Work::Allocate(memory, request) = work else { return Err(invalid_value()) };
    Ok(CUDA_MEM_ALLOC_NODE_PARAMS {
        poolProps: request.properties.0,
        accessDescs: request.access.first().map_or(std::ptr::null(), |first| &first.0),
        accessDescCount: request.access.len(),
        bytesize: request.size,
        dptr: memory.allocation.address,
    })
}

/// Adds an allocation node to the stream's capture, and returns its address.
pub fn capture_allocation(stream: &Stream, purpose: Purpose, size: usize) -> Result<u64> {
    if purpose.managed || purpose.location.kind() != CU_MEM_LOCATION_TYPE_DEVICE {
        log::warn!("a graph can allocate only device memory");
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    }
    let mut poolProps =
        CUmemPoolProps { allocType: CU_MEM_ALLOCATION_TYPE_PINNED, ..Default::default() };
    poolProps.location.type_ = CU_MEM_LOCATION_TYPE_DEVICE;
    poolProps.location.__bindgen_anon_1.id = purpose.location.id();
    let mut description =
        CUDA_MEM_ALLOC_NODE_PARAMS { poolProps, bytesize: size, ..Default::default() };
    // SAFETY: the description's array is empty.
    stream.add_to_capture(|graph, after| unsafe { allocation(graph, after, &mut description) })?;
    Ok(description.dptr)
}

pub unsafe fn cuGraphAddMemAllocNode(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Array<CUgraphNode>,
    count: usize,
    description: &mut CUDA_MEM_ALLOC_NODE_PARAMS,
) -> Result {
    // SAFETY: the program gives the lengths of both arrays.
    unsafe {
        let place = Place::new(graph, after, count)?;
        place.add(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC, |graph, after| {
            allocation(graph, after, description)
        })
    }
}

pub fn cuGraphMemAllocNodeGetParams(
    node: Arc<Node>,
    description: Out<CUDA_MEM_ALLOC_NODE_PARAMS>,
) -> Result {
    description.set(describe_allocation(&*node.work()?)?)
}

pub unsafe fn cuGraphAddMemFreeNode(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Array<CUgraphNode>,
    count: usize,
    address: CUdeviceptr,
) -> Result {
    // SAFETY: the program gives the array's length.
    let place = unsafe { Place::new(graph, after, count) }?;
    place.add(node, CU_GRAPH_NODE_TYPE_MEM_FREE, |graph, _| graph.free(address))
}

pub fn cuGraphMemFreeNodeGetParams(node: Arc<Node>, address: Out<CUdeviceptr>) -> Result {
    match &*node.work()? {
        Work::Free(memory) => address.set(memory.allocation.address),
        _ => Err(invalid_value()),
    }
}

pub fn cuDeviceGraphMemTrim(device: &'static Device) -> Result {
    memory::trim(device);
    Ok(())
}

pub unsafe fn cuDeviceGetGraphMemAttribute(
    device: &'static Device,
    attribute: CUgraphMem_attribute,
    value: *mut c_void,
) -> Result {
    let usage = memory::with_usage(device, |usage| *usage);
    // SAFETY: every attribute is a 64-bit number.
    unsafe { <Out<u64>>::from_c(value.cast::<u64>()) }?.set(match attribute {
        CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT | CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => usage.bytes,
        CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => usage.most_used,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => usage.most_reserved,
        _ => return Err(invalid_value()),
    })
}

/// A high mark can only be reset.
pub unsafe fn cuDeviceSetGraphMemAttribute(
    device: &'static Device,
    attribute: CUgraphMem_attribute,
    value: *mut c_void,
) -> Result {
    // SAFETY: every attribute is a 64-bit number.
    require!(*unsafe { <&u64>::from_c(value.cast_const().cast::<u64>()) }? == 0)?;
    memory::with_usage(device, |usage| {
        match attribute {
            CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => usage.most_used = usage.bytes,
            CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => usage.most_reserved = usage.bytes,
            _ => return Err(invalid_value()),
        }
        Ok(())
    })
}
