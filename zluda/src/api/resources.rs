//! The multiprocessors that a device or context has. A device cannot be divided, so they are all.

use super::prelude::*;
use crate::context::ContextHandle;

pub fn cuDeviceGetExecAffinitySupport(
    supported: Out<c_int>,
    _: CUexecAffinityType,
    _: &Device,
) -> Result {
    supported.set(0)
}

pub fn cuCtxGetExecAffinity(out: Out<CUexecAffinityParam>, kind: CUexecAffinityType) -> Result {
    let limits = Context::current()?.device().profile.limits;
    if kind != CU_EXEC_AFFINITY_TYPE_SM_COUNT {
        return Err(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
    }
    let mut affinity = CUexecAffinityParam { type_: kind, ..Default::default() };
    affinity.param.smCount.val = limits.multiprocessors;
    out.set(affinity)
}

pub fn cuDeviceGetDevResource(
    device: &Device,
    out: Out<CUdevResource>,
    kind: CUdevResourceType,
) -> Result {
    if kind != CU_DEV_RESOURCE_TYPE_SM {
        return Err(CUDA_ERROR_INVALID_RESOURCE_TYPE);
    }
    let all = device.profile.limits.multiprocessors;
    let mut resource = CUdevResource { type_: kind, ..Default::default() };
    resource.__bindgen_anon_1.sm = CUdevSmResource {
        smCount: all,
        minSmPartitionSize: all,
        smCoscheduledAlignment: 1,
        ..Default::default()
    };
    out.set(resource)
}

pub fn cuCtxGetDevResource(
    context: Arc<ContextHandle>,
    out: Out<CUdevResource>,
    kind: CUdevResourceType,
) -> Result {
    cuDeviceGetDevResource(context.device, out, kind)
}

pub fn cuStreamGetDevResource(
    stream: Arc<Stream>,
    out: Out<CUdevResource>,
    kind: CUdevResourceType,
) -> Result {
    cuDeviceGetDevResource(stream.context.device(), out, kind)
}

pub fn cuStreamGetGreenCtx(_: Arc<Stream>, green: Out<CUgreenCtx>) -> Result {
    green.set(std::ptr::null_mut())
}
