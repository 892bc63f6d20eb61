//! Instantiating, launching and updating graphs.

use crate::api::prelude::*;
use crate::graph::{Executable, Graph, Mismatch, Node, Rejection};
use crate::handles::{Handle, Object};

const FREES_ON_LAUNCH: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0 as u64;
const UPLOAD: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.0 as u64;
const DEVICE_LAUNCH: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH.0 as u64;
/// Priorities choose among nodes that could run at once, and here none do.
const NODE_PRIORITY: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0 as u64;

fn instantiate(executable: Out<CUgraphExec>, graph: &Graph, flags: u64) -> Result<(), Rejection> {
    require!(flags & !(FREES_ON_LAUNCH | DEVICE_LAUNCH | NODE_PRIORITY) == 0)?;
    if flags & DEVICE_LAUNCH != 0 {
        require!(flags & FREES_ON_LAUNCH == 0)?;
        log::warn!("graphs cannot be launched from the device");
        return Err(CUDA_ERROR_NOT_SUPPORTED.into());
    }
    let context = Context::current()?;
    let made = Executable::new(graph, flags & FREES_ON_LAUNCH != 0)?;
    Ok(executable.set(handles::insert(Some(context.id), made))?)
}

pub fn cuGraphInstantiateWithFlags(
    executable: Out<CUgraphExec>,
    graph: Arc<Graph>,
    flags: c_ulonglong,
) -> Result {
    instantiate(executable, &graph, flags).map_err(|rejection| rejection.error)
}

pub fn cuGraphInstantiateWithParams(
    executable: Out<CUgraphExec>,
    graph: Arc<Graph>,
    parameters: &mut CUDA_GRAPH_INSTANTIATE_PARAMS,
) -> Result {
    let upload = match parameters.flags & UPLOAD {
        0 => Ok(()),
        _ => Stream::resolve(parameters.hUploadStream).and_then(|it| it.refuse_in_capture()),
    };
    let outcome = upload
        .map_err(Rejection::from)
        .and_then(|()| instantiate(executable, &graph, parameters.flags & !UPLOAD));
    let (reason, node) = match &outcome {
        Ok(()) => (CUDA_GRAPH_INSTANTIATE_SUCCESS, Handle::NULL),
        Err(rejection) => (rejection.reason, rejection.node),
    };
    (parameters.result_out, parameters.hErrNode_out) = (reason, node.raw());
    outcome.map_err(|rejection| rejection.error)
}

pub unsafe fn cuGraphInstantiate_v2(
    executable: Out<CUgraphExec>,
    graph: Arc<Graph>,
    failed_node: Option<Out<CUgraphNode>>,
    log: Array<c_char>,
    log_size: usize,
) -> Result {
    let rejection = instantiate(executable, &graph, 0).err();
    Out::set_optional(failed_node, rejection.as_ref().map_or(Handle::NULL, |it| it.node).raw())?;
    if !log.is_null() {
        let text = rejection.as_ref().and_then(|it| it.reason.name()).unwrap_or_default();
        // SAFETY: the program gives the log's size.
        unsafe { log.fill_with_text(log_size, text) }?;
    }
    rejection.map_or(Ok(()), |rejection| Err(rejection.error))
}

pub use cuGraphInstantiate_v2 as cuGraphInstantiate;

/// Launches in flight go on.
pub fn cuGraphExecDestroy(executable: CUgraphExec) -> Result {
    handles::remove::<Executable>(executable.into()).map(drop)
}

pub fn cuGraphExecGetFlags(executable: Arc<Executable>, flags: Out<cuuint64_t>) -> Result {
    flags.set(if executable.frees_on_launch { FREES_ON_LAUNCH } else { 0 })
}

pub fn cuGraphExecGetId(executable: Arc<Executable>, id: Out<c_uint>) -> Result {
    id.set(executable.id)
}

pub fn cuGraphLaunch(executable: Arc<Executable>, stream: Arc<Stream>) -> Result {
    executable.launch(&stream)
}

/// A node's kernel is built and its memory taken when the node is made, so all is uploaded already.
pub fn cuGraphUpload(_: Arc<Executable>, stream: Arc<Stream>) -> Result {
    stream.refuse_in_capture()?;
    stream.context.check()
}

pub fn cuGraphExecUpdate_v2(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    info: Option<&mut CUgraphExecUpdateResultInfo>,
) -> Result {
    let outcome = executable.update(&graph).err();
    let Mismatch { reason, node, dependency } =
        outcome.unwrap_or(Mismatch::new(CU_GRAPH_EXEC_UPDATE_SUCCESS));
    if let Some(info) = info {
        (info.result, info.errorNode, info.errorFromNode) = (reason, node.raw(), dependency.raw());
    }
    if reason == CU_GRAPH_EXEC_UPDATE_SUCCESS {
        Ok(())
    } else {
        Err(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
    }
}

pub fn cuGraphExecUpdate(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    failed_node: Option<Out<CUgraphNode>>,
    reason: Option<Out<CUgraphExecUpdateResult>>,
) -> Result {
    let mut info = CUgraphExecUpdateResultInfo::default();
    let outcome = cuGraphExecUpdate_v2(executable, graph, Some(&mut info));
    Out::set_optional(failed_node, info.errorNode)?;
    Out::set_optional(reason, info.result)?;
    outcome
}

pub fn cuGraphNodeSetEnabled(
    executable: Arc<Executable>,
    node: Arc<Node>,
    wanted: c_uint,
) -> Result {
    executable.with_enabled(&node, |enabled| {
        *enabled = wanted != 0;
        Ok(())
    })
}

pub fn cuGraphNodeGetEnabled(
    executable: Arc<Executable>,
    node: Arc<Node>,
    out: Out<c_uint>,
) -> Result {
    executable.with_enabled(&node, |enabled| out.set((*enabled).into()))
}
