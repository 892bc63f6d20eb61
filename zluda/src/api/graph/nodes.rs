//! Adding nodes, and reading and changing their parameters, with a function for each type.

use super::lists::{no_data, read_edges};
use super::parameters::{self, Parameters, check_context};
use crate::api::prelude::*;
use crate::graph::{Content, Edge, Executable, Graph, Node, Work};
use crate::invalid_value;

/// Where a new node goes.
pub struct Place {
    graph: Arc<Graph>,
    after: Vec<Edge>,
}

impl Place {
    /// # Safety
    /// As for [`read_edges`].
    pub(super) unsafe fn with_data(
        graph: Arc<Graph>,
        after: Array<CUgraphNode>,
        data: Array<CUgraphEdgeData>,
        count: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { graph, after: unsafe { read_edges(after, data, count) }? })
    }

    /// # Safety
    /// The array has this length.
    pub(super) unsafe fn new(
        graph: Arc<Graph>,
        after: Array<CUgraphNode>,
        count: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::with_data(graph, after, no_data(), count) }
    }

    /// `make` may take things over, so it runs only once the dependencies are known to be good.
    pub(super) fn add<C: Into<Content>>(
        self,
        node: Out<CUgraphNode>,
        kind: CUgraphNodeType,
        make: impl FnOnce(&Arc<Graph>, &[Edge]) -> Result<C>,
    ) -> Result {
        self.graph.check_dependencies(&self.after, kind)?;
        let content = make(&self.graph, &self.after)?.into();
        node.set(self.graph.add(&self.after, content)?.handle.raw())
    }

    fn add_work(self, node: Out<CUgraphNode>, work: Work) -> Result {
        node.set(self.graph.add(&self.after, work.into())?.handle.raw())
    }
}

/// A kernel node keeps its attributes.
pub(super) fn set_work(node: &Node, mut work: Work) -> Result {
    work.inherit(&*node.work()?)?;
    node.replace(work.into())
}

macro_rules! described_nodes {
    ($($description:ty $(, $context:ident)?: $add:ident $get:ident $set:ident $set_in_executable:ident;)*) => {$(
        pub unsafe fn $add(
            node: Out<CUgraphNode>,
            graph: Arc<Graph>,
            after: Array<CUgraphNode>,
            count: usize,
            description: &$description,
            $($context: CUcontext,)?
        ) -> Result {
            $(check_context($context)?;)?
            // SAFETY: the program gives the array's length, and describes its own memory.
            unsafe { Place::new(graph, after, count)?.add_work(node, description.work()?) }
        }

        pub fn $get(node: Arc<Node>, description: Out<$description>) -> Result {
            description.set(Parameters::of(&*node.work()?).ok_or_else(|| invalid_value())?)
        }

        pub unsafe fn $set(node: Arc<Node>, description: &$description) -> Result {
            // SAFETY: the program describes its own memory.
            set_work(&node, unsafe { description.work() }?)
        }

        pub unsafe fn $set_in_executable(
            executable: Arc<Executable>,
            node: Arc<Node>,
            description: &$description,
            $($context: CUcontext,)?
        ) -> Result {
            $(check_context($context)?;)?
            // SAFETY: the program describes its own memory.
            executable.set_work(&node, unsafe { description.work() }?)
        }
    )*};
}

described_nodes! {
    CUDA_KERNEL_NODE_PARAMS_v1: cuGraphAddKernelNode cuGraphKernelNodeGetParams
        cuGraphKernelNodeSetParams cuGraphExecKernelNodeSetParams;
    CUDA_KERNEL_NODE_PARAMS: cuGraphAddKernelNode_v2 cuGraphKernelNodeGetParams_v2
        cuGraphKernelNodeSetParams_v2 cuGraphExecKernelNodeSetParams_v2;
    CUDA_MEMCPY3D, context: cuGraphAddMemcpyNode cuGraphMemcpyNodeGetParams
        cuGraphMemcpyNodeSetParams cuGraphExecMemcpyNodeSetParams;
    CUDA_MEMSET_NODE_PARAMS, context: cuGraphAddMemsetNode cuGraphMemsetNodeGetParams
        cuGraphMemsetNodeSetParams cuGraphExecMemsetNodeSetParams;
    CUDA_HOST_NODE_PARAMS: cuGraphAddHostNode cuGraphHostNodeGetParams
        cuGraphHostNodeSetParams cuGraphExecHostNodeSetParams;
    CUDA_BATCH_MEM_OP_NODE_PARAMS: cuGraphAddBatchMemOpNode cuGraphBatchMemOpNodeGetParams
        cuGraphBatchMemOpNodeSetParams cuGraphExecBatchMemOpNodeSetParams;
}

macro_rules! event_nodes {
    ($($variant:ident: $add:ident $get:ident $set:ident $set_in_executable:ident;)*) => {$(
        pub unsafe fn $add(
            node: Out<CUgraphNode>,
            graph: Arc<Graph>,
            after: Array<CUgraphNode>,
            count: usize,
            event: CUevent,
        ) -> Result {
            // SAFETY: the program gives the array's length.
            unsafe { Place::new(graph, after, count) }?.add_work(node, Work::$variant(parameters::event(event)?))
        }

        pub fn $get(node: Arc<Node>, event: Out<CUevent>) -> Result {
            match &*node.work()? {
                Work::$variant(own) => event.set(own.handle.raw()),
                _ => Err(invalid_value()),
            }
        }

        pub fn $set(node: Arc<Node>, event: CUevent) -> Result {
            set_work(&node, Work::$variant(parameters::event(event)?))
        }

        pub fn $set_in_executable(executable: Arc<Executable>, node: Arc<Node>, event: CUevent) -> Result {
            executable.set_work(&node, Work::$variant(parameters::event(event)?))
        }
    )*};
}

event_nodes! {
    Record: cuGraphAddEventRecordNode cuGraphEventRecordNodeGetEvent
        cuGraphEventRecordNodeSetEvent cuGraphExecEventRecordNodeSetEvent;
    Wait: cuGraphAddEventWaitNode cuGraphEventWaitNodeGetEvent
        cuGraphEventWaitNodeSetEvent cuGraphExecEventWaitNodeSetEvent;
}

pub unsafe fn cuGraphAddEmptyNode(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Array<CUgraphNode>,
    count: usize,
) -> Result {
    // SAFETY: the program gives the array's length.
    unsafe { Place::new(graph, after, count) }?.add_work(node, Work::Empty)
}

pub unsafe fn cuGraphAddChildGraphNode(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Array<CUgraphNode>,
    count: usize,
    child: Arc<Graph>,
) -> Result {
    // SAFETY: the program gives the array's length.
    let place = unsafe { Place::new(graph, after, count) }?;
    place.add(node, CU_GRAPH_NODE_TYPE_GRAPH, |graph, _| graph.adopt_clone(&child))
}

pub fn cuGraphChildGraphNodeGetGraph(node: Arc<Node>, graph: Out<CUgraph>) -> Result {
    require!(node.kind == CU_GRAPH_NODE_TYPE_GRAPH)?;
    graph.set(node.children()?[0].handle.raw())
}

pub fn cuGraphExecChildGraphNodeSetParams(
    executable: Arc<Executable>,
    node: Arc<Node>,
    child: Arc<Graph>,
) -> Result {
    executable.update_child(&node, &child)
}
