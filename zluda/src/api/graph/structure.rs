//! Graphs as a whole, and their edges.

use super::lists::{no_data, read_edges, write_edges, write_nodes};
use crate::api::prelude::*;
use crate::graph::{Edge, Graph, Node};

pub fn cuGraphCreate(graph: Out<CUgraph>, flags: c_uint) -> Result {
    require!(flags == 0)?;
    graph.set(Graph::new().handle.raw())
}

pub fn cuGraphDestroy(graph: Arc<Graph>) -> Result {
    graph.destroy()
}

pub fn cuGraphClone(clone: Out<CUgraph>, graph: Arc<Graph>) -> Result {
    clone.set(graph.duplicate()?.handle.raw())
}

pub fn cuGraphGetId(graph: Arc<Graph>, id: Out<c_uint>) -> Result {
    id.set(graph.id)
}

pub fn cuGraphDebugDotPrint(graph: Arc<Graph>, path: &CStr, flags: c_uint) -> Result {
    std::fs::write(crate::os::path(path), graph.to_dot(flags)).map_err(|error| {
        log::warn!("cannot write {path:?}: {error}");
        CUDA_ERROR_OPERATING_SYSTEM
    })
}

pub fn cuGraphDestroyNode(node: Arc<Node>) -> Result {
    node.destroy()
}

pub fn cuGraphNodeFindInClone(
    found: Out<CUgraphNode>,
    original: Arc<Node>,
    clone: Arc<Graph>,
) -> Result {
    found.set(clone.clone_of(&original)?.handle.raw())
}

pub fn cuGraphNodeGetType(node: Arc<Node>, kind: Out<CUgraphNodeType>) -> Result {
    kind.set(node.kind)
}

pub fn cuGraphNodeGetContainingGraph(node: Arc<Node>, graph: Out<CUgraph>) -> Result {
    graph.set(node.graph()?.handle.raw())
}

pub fn cuGraphNodeGetLocalId(node: Arc<Node>, id: Out<c_uint>) -> Result {
    id.set(node.id)
}

pub fn cuGraphNodeGetToolsId(node: Arc<Node>, id: Out<c_ulonglong>) -> Result {
    id.set(u64::from(node.graph()?.id) << u32::BITS | u64::from(node.id))
}

pub unsafe fn cuGraphGetNodes(
    graph: Arc<Graph>,
    nodes: Array<CUgraphNode>,
    count: &mut usize,
) -> Result {
    // SAFETY: the program gives the array's length.
    unsafe { write_nodes(graph.nodes().iter(), nodes, count) }
}

pub unsafe fn cuGraphGetRootNodes(
    graph: Arc<Graph>,
    nodes: Array<CUgraphNode>,
    count: &mut usize,
) -> Result {
    // SAFETY: the program gives the array's length.
    unsafe { write_nodes(graph.roots().iter(), nodes, count) }
}

pub unsafe fn cuGraphGetEdges_v2(
    graph: Arc<Graph>,
    from: Array<CUgraphNode>,
    to: Array<CUgraphNode>,
    data: Array<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    require!(from.is_null() == to.is_null())?;
    let (starts, ends): (Vec<_>, Vec<_>) = graph.edges().into_iter().unzip();
    let mut room = *count;
    // SAFETY: the program gives the arrays' length.
    unsafe {
        write_edges(&ends, to, data, &mut room)?;
        write_nodes(starts.iter(), from, count)
    }
}

pub unsafe fn cuGraphGetEdges(
    graph: Arc<Graph>,
    from: Array<CUgraphNode>,
    to: Array<CUgraphNode>,
    count: &mut usize,
) -> Result {
    // SAFETY: the program gives the arrays' length.
    unsafe { cuGraphGetEdges_v2(graph, from, to, no_data(), count) }
}

macro_rules! neighbours {
    ($($plain:ident, $with_data:ident: $list:ident;)*) => {$(
        pub unsafe fn $with_data(
            node: Arc<Node>,
            nodes: Array<CUgraphNode>,
            data: Array<CUgraphEdgeData>,
            count: &mut usize,
        ) -> Result {
            // SAFETY: the program gives the arrays' length.
            unsafe { write_edges(&node.$list()?, nodes, data, count) }
        }

        pub unsafe fn $plain(node: Arc<Node>, nodes: Array<CUgraphNode>, count: &mut usize) -> Result {
            // SAFETY: the program gives the array's length.
            unsafe { $with_data(node, nodes, no_data(), count) }
        }
    )*};
}

neighbours! {
    cuGraphNodeGetDependencies, cuGraphNodeGetDependencies_v2: dependencies;
    cuGraphNodeGetDependentNodes, cuGraphNodeGetDependentNodes_v2: dependents;
}

macro_rules! edits {
    ($($plain:ident, $with_data:ident: $edit:ident;)*) => {$(
        pub unsafe fn $with_data(
            graph: Arc<Graph>,
            from: Array<CUgraphNode>,
            to: Array<CUgraphNode>,
            data: Array<CUgraphEdgeData>,
            count: usize,
        ) -> Result {
            // SAFETY: the program gives the arrays' length.
            let (from, to) = unsafe { (read_edges(from, data, count)?, read_edges(to, no_data(), count)?) };
            let ends = to.into_iter().map(|Edge { node, .. }| node);
            graph.$edit(&from.into_iter().zip(ends).collect::<Vec<_>>())
        }

        pub unsafe fn $plain(
            graph: Arc<Graph>,
            from: Array<CUgraphNode>,
            to: Array<CUgraphNode>,
            count: usize,
        ) -> Result {
            // SAFETY: the program gives the arrays' length.
            unsafe { $with_data(graph, from, to, no_data(), count) }
        }
    )*};
}

edits! {
    cuGraphAddDependencies, cuGraphAddDependencies_v2: add_edges;
    cuGraphRemoveDependencies, cuGraphRemoveDependencies_v2: remove_edges;
}
