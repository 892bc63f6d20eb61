//! Stream capture.

use std::ptr::null_mut;

use super::lists::{check_lossless, no_data, read_edges};
use crate::api::prelude::*;
use crate::context::captures::THREAD_MODE;
use crate::graph::Graph;

pub fn cuStreamBeginCapture_v2(stream: Arc<Stream>, mode: CUstreamCaptureMode) -> Result {
    stream.begin_capture(mode, None)
}

pub fn cuStreamBeginCapture(stream: Arc<Stream>) -> Result {
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL, None)
}

pub unsafe fn cuStreamBeginCaptureToGraph(
    stream: Arc<Stream>,
    graph: Arc<Graph>,
    after: Array<CUgraphNode>,
    data: Array<CUgraphEdgeData>,
    count: usize,
    mode: CUstreamCaptureMode,
) -> Result {
    // SAFETY: the program gives the arrays' length.
    stream.begin_capture(mode, Some((graph, &unsafe { read_edges(after, data, count) }?)))
}

pub fn cuStreamEndCapture(stream: Arc<Stream>, graph: Option<Out<CUgraph>>) -> Result {
    match (stream.end_capture(), graph) {
        (Ok(ended), Some(graph)) => graph.set(ended.graph.handle.raw()),
        (Ok(ended), None) => ended.discard(),
        (Err(error), graph) => Out::set_optional(graph, null_mut()).and(Err(error)),
    }
}

pub fn cuStreamIsCapturing(stream: Arc<Stream>, status: Out<CUstreamCaptureStatus>) -> Result {
    status.set(stream.capture_status()?)
}

pub fn cuStreamGetCaptureInfo_v3(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<cuuint64_t>>,
    graph: Option<Out<CUgraph>>,
    nodes: Option<Out<*const CUgraphNode>>,
    data: Option<Out<*const CUgraphEdgeData>>,
    count: Option<Out<usize>>,
) -> Result {
    status.set(stream.capture_status()?)?;
    let report = stream.capture_report().unwrap_or_default();
    check_lossless(&report.edges, nodes.is_some(), data.is_some())?;
    Out::set_optional(id, report.id)?;
    Out::set_optional(graph, report.graph)?;
    Out::set_optional(nodes, report.nodes)?;
    Out::set_optional(data, report.edge_data)?;
    Out::set_optional(count, report.edges.len())
}

pub fn cuStreamGetCaptureInfo_v2(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<cuuint64_t>>,
    graph: Option<Out<CUgraph>>,
    nodes: Option<Out<*const CUgraphNode>>,
    count: Option<Out<usize>>,
) -> Result {
    cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, None, count)
}

pub fn cuStreamGetCaptureInfo(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<cuuint64_t>>,
) -> Result {
    cuStreamGetCaptureInfo_v3(stream, status, id, None, None, None, None)
}

pub unsafe fn cuStreamUpdateCaptureDependencies_v2(
    stream: Arc<Stream>,
    after: Array<CUgraphNode>,
    data: Array<CUgraphEdgeData>,
    count: usize,
    flags: c_uint,
) -> Result {
    require!(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES.0)?;
    // SAFETY: the program gives the arrays' length.
    let after = unsafe { read_edges(after, data, count) }?;
    stream.steer_capture(&after, flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES.0)
}

pub unsafe fn cuStreamUpdateCaptureDependencies(
    stream: Arc<Stream>,
    after: Array<CUgraphNode>,
    count: usize,
    flags: c_uint,
) -> Result {
    // SAFETY: the program gives the array's length.
    unsafe { cuStreamUpdateCaptureDependencies_v2(stream, after, no_data(), count, flags) }
}

pub fn cuThreadExchangeStreamCaptureMode(mode: &mut CUstreamCaptureMode) -> Result {
    *mode = THREAD_MODE.replace(*mode);
    Ok(())
}
