//! Records the work of streams as a graph. A capture's lock is taken before its graph's.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ext::cuda::*;
use parking_lot::Mutex;

use super::work::OpaqueCopy;
use super::{Edge, Graph, NodeId, Work};
use crate::context::captures::{Mode, Status};
use crate::operation::Operation;
use crate::stream::{Dependencies, Recorder, Stream};
use crate::{Result, invalid_value};

struct Capture {
    status: Arc<Status>,
    /// Absent once the capture has ended.
    progress: Mutex<Option<Progress>>,
}

struct Progress {
    graph: Arc<Graph>,
    /// The program has not supplied the graph, so a failure destroys it.
    owns_graph: bool,
    /// By stream id.
    frontiers: HashMap<u64, Frontier>,
    /// Nodes that the program took out of a frontier, and so need not join.
    dismissed: HashSet<NodeId>,
}

/// What a stream's next node will depend on.
#[derive(Default)]
struct Frontier {
    edges: Vec<Edge>,
    /// The arrays that the program was last given.
    shown: (Vec<OpaqueCopy<CUgraphNode>>, Vec<CUgraphEdgeData>),
}

impl Frontier {
    fn extend(&mut self, edges: &[Edge]) {
        let mut seen: HashSet<_> = self.edges.iter().map(|edge| edge.node.id).collect();
        self.edges.extend(edges.iter().filter(|edge| seen.insert(edge.node.id)).cloned());
    }
}

/// A stream's view of its capture. The arrays last until the stream is next asked.
#[derive(Default)]
pub struct Report {
    pub id: u64,
    pub graph: CUgraph,
    pub nodes: *const CUgraphNode,
    pub edge_data: *const CUgraphEdgeData,
    pub edges: Vec<Edge>,
}

impl Capture {
    /// Works on a capture that is still valid.
    fn proceed<T>(&self, step: impl FnOnce(&mut Progress) -> Result<T>) -> Result<T> {
        let mut progress = self.progress.lock();
        let valid = progress.as_mut().filter(|_| !self.status.is_invalidated());
        step(valid.ok_or(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)?)
    }

    fn add(&self, stream: &Stream, make: impl FnOnce(&Graph, &[Edge]) -> Result<Work>) -> Result {
        self.proceed(|progress| {
            let graph = progress.graph.clone();
            let edges = &mut progress.frontier(stream).edges;
            let node = graph.add(edges, make(&graph, edges)?.into())?;
            *edges = vec![Edge::to(node)];
            Ok(())
        })
    }

    /// Ends the capture in all its streams. It fails with `outcome`, if not for a reason of its own.
    fn end(&self, outcome: Result) -> Result<Ended> {
        let progress = self.progress.lock().take().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        self.status.end();
        let outcome = outcome.and_then(|()| match () {
            () if self.status.is_invalidated() => Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
            () if !progress.is_joined(self.status.origin) => {
                Err(CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
            }
            () => Ok(()),
        });
        let Progress { graph, owns_graph, .. } = progress;
        graph.end_capture(outcome.is_ok());
        let ended = Ended { graph, is_new: owns_graph };
        match outcome {
            Ok(()) => Ok(ended),
            Err(error) => ended.discard().and(Err(error)),
        }
    }
}

pub struct Ended {
    pub graph: Arc<Graph>,
    is_new: bool,
}

impl Ended {
    /// Destroys the graph, unless it is the program's own.
    pub fn discard(self) -> Result {
        if self.is_new { self.graph.destroy() } else { Ok(()) }
    }
}

impl Progress {
    fn frontier(&mut self, stream: &Stream) -> &mut Frontier {
        self.frontiers.entry(stream.id).or_default()
    }

    /// Whether the work of every stream leads to the end of the origin's.
    fn is_joined(&self, origin: u64) -> bool {
        let ends = self.frontiers[&origin].edges.iter().map(|edge| edge.node.id);
        let excused: HashSet<_> = ends.chain(self.dismissed.iter().copied()).collect();
        self.frontiers.values().flat_map(|frontier| &frontier.edges).all(|Edge { node, .. }| {
            excused.contains(&node.id) || node.dependents().is_ok_and(|after| !after.is_empty())
        })
    }
}

impl Recorder for Capture {
    fn status(&self) -> &Status {
        &self.status
    }

    fn record(&self, stream: &Stream, operation: Operation) -> Result {
        self.add(stream, |_, _| Ok(operation.into()))
    }

    fn dependencies(&self, stream: &Stream) -> Result<Dependencies> {
        Ok(Arc::new(self.proceed(|progress| Ok(progress.frontier(stream).edges.clone()))?))
    }

    fn add_dependencies(&self, stream: &Stream, dependencies: &Dependencies) -> Result {
        let edges: &Vec<Edge> = dependencies.downcast_ref().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        self.proceed(|progress| {
            progress.frontier(stream).extend(edges);
            Ok(())
        })
    }

    fn abandon(&self) {
        self.end(Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)).ok();
    }
}

impl Stream {
    fn capture(&self) -> Option<Arc<Capture>> {
        let recorder: Arc<dyn Any + Send + Sync> = self.recorder()?;
        recorder.downcast().ok()
    }

    /// Captures into a new graph, or into the program's after some of its nodes.
    pub fn begin_capture(
        &self,
        mode: CUstreamCaptureMode,
        into: Option<(Arc<Graph>, &[Edge])>,
    ) -> Result {
        let mode = Mode::try_from(mode.0).map_err(|_| invalid_value())?;
        self.start_recording(|| {
            let owns_graph = into.is_none();
            let (graph, after) = into.unwrap_or_else(|| (Graph::new(), &[]));
            graph.check_dependencies(after, CU_GRAPH_NODE_TYPE_KERNEL)?;
            let status = Status::new(mode, self.id, self.context.id);
            graph.begin_capture(&status)?;
            status.open();
            let frontiers =
                [(self.id, Frontier { edges: after.to_vec(), ..Frontier::default() })].into();
            let progress = Progress { graph, owns_graph, frontiers, dismissed: HashSet::new() };
            Ok(Arc::new(Capture { status, progress: Mutex::new(Some(progress)) }))
        })
    }

    pub fn end_capture(&self) -> Result<Ended> {
        let capture = self.capture().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        if capture.status.origin != self.id {
            capture.status.invalidate();
            return Err(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
        }
        let allowed = capture.status.may_end_on_this_thread();
        capture.end(if allowed { Ok(()) } else { Err(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) })
    }

    /// Absent unless the stream is in a valid capture.
    pub fn capture_report(&self) -> Option<Report> {
        let capture = self.capture()?;
        let report = capture.proceed(|progress| {
            let graph = progress.graph.handle.raw();
            let Frontier { edges, shown: (nodes, data) } = progress.frontier(self);
            // In place, so that asking twice leaves the first answer good.
            nodes.splice(.., edges.iter().map(|edge| OpaqueCopy(edge.node.handle.raw())));
            data.splice(.., edges.iter().map(|edge| edge.link.into()));
            let (nodes, edge_data) = (nodes.as_ptr().cast(), data.as_ptr());
            Ok(Report { id: capture.status.id, graph, nodes, edge_data, edges: edges.clone() })
        });
        report.ok()
    }

    /// Adds to what the next node will depend on, or `replaces` it.
    pub fn steer_capture(&self, after: &[Edge], replaces: bool) -> Result {
        self.capture().ok_or(CUDA_ERROR_ILLEGAL_STATE)?.proceed(|progress| {
            let mut each = after.chunks(1);
            each.try_for_each(|edge| {
                progress.graph.check_dependencies(edge, CU_GRAPH_NODE_TYPE_KERNEL)
            })?;
            if replaces {
                let former = std::mem::take(&mut progress.frontier(self).edges);
                progress.dismissed.extend(former.iter().map(|edge| edge.node.id));
            }
            progress.frontier(self).extend(after);
            Ok(())
        })
    }

    /// Adds a node to the stream's capture. `make` is given the graph and the node's dependencies.
    pub fn add_to_capture(&self, make: impl FnOnce(&Graph, &[Edge]) -> Result<Work>) -> Result {
        self.capture().ok_or(CUDA_ERROR_ILLEGAL_STATE)?.add(self, make)
    }

    /// Submits work that a capture should record as one node, with its parameters.
    pub fn submit_work(&self, work: Work) -> Result {
        if self.is_capturing() {
            return self.add_to_capture(|_, _| Ok(work));
        }
        work.operation().map_or(Ok(()), |operation| self.submit(operation))
    }
}
