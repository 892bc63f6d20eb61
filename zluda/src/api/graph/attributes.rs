//! The attributes of kernel nodes.

use crate::api::prelude::*;
use crate::graph::work::{Kernel, OpaqueCopy};
use crate::graph::{Node, Work};
use crate::invalid_value;

fn kernel(node: &Node) -> Result<Box<Kernel>> {
    match &*node.work()? {
        Work::Kernel(kernel) => Ok(kernel.clone()),
        _ => Err(invalid_value()),
    }
}

fn check_attribute(id: CUkernelNodeAttrID) -> Result {
    require!(matches!(
        id,
        CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
            | CU_LAUNCH_ATTRIBUTE_COOPERATIVE
            | CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            | CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
            | CU_LAUNCH_ATTRIBUTE_PRIORITY
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
            | CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
            | CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
    ))
}

pub fn cuGraphKernelNodeGetAttribute(
    node: Arc<Node>,
    id: CUkernelNodeAttrID,
    out: Out<CUkernelNodeAttrValue>,
) -> Result {
    let kernel = kernel(&node)?;
    check_attribute(id)?;
    let mut value = kernel.hints.get(&id).map(|hint| hint.0).unwrap_or_default();
    if id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE {
        value.cooperative = kernel.launch.cooperative.into();
    }
    out.set(value)
}

pub unsafe fn cuGraphKernelNodeSetAttribute(
    node: Arc<Node>,
    id: CUkernelNodeAttrID,
    value: &CUkernelNodeAttrValue,
) -> Result {
    let mut kernel = kernel(&node)?;
    check_attribute(id)?;
    // SAFETY: the id tells which field of the union is set.
    unsafe {
        match id {
            CU_LAUNCH_ATTRIBUTE_COOPERATIVE => kernel.set_cooperative(value.cooperative != 0)?,
            CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
                if value.clusterDim.x.max(value.clusterDim.y).max(value.clusterDim.z) > 1 =>
            {
                return Err(CUDA_ERROR_NOT_SUPPORTED);
            }
            CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
                if value.deviceUpdatableKernelNode.deviceUpdatable != 0 =>
            {
                return Err(CUDA_ERROR_NOT_SUPPORTED);
            }
            _ => _ = kernel.hints.insert(id, OpaqueCopy(*value)),
        }
    }
    node.replace(Work::Kernel(kernel).into())
}

pub fn cuGraphKernelNodeCopyAttributes(to: Arc<Node>, from: Arc<Node>) -> Result {
    let (mut copy, original) = (kernel(&to)?, kernel(&from)?);
    require!(copy.launch.function.context.id == original.launch.function.context.id)?;
    copy.imitate(&original)?;
    to.replace(Work::Kernel(copy).into())
}
