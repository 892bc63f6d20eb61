//! The arrays of nodes and edges that pass between the program and a graph.

use std::ptr::{null, null_mut};

use crate::api::convert::FromC;
use crate::api::prelude::*;
use crate::graph::{Edge, Link, Node};

pub fn no_data() -> Array<CUgraphEdgeData> {
    // SAFETY: a null pointer promises nothing.
    unsafe { Array::from_c(null::<CUgraphEdgeData>()) }.expect("null is aligned")
}

/// # Safety
/// The arrays have `count` items, except that `data` may be null.
pub unsafe fn read_edges(
    nodes: Array<CUgraphNode>,
    data: Array<CUgraphEdgeData>,
    count: usize,
) -> Result<Vec<Edge>> {
    // SAFETY: the caller's promise.
    let (nodes, data) =
        unsafe { (nodes.read(count)?, data.read(if data.is_null() { 0 } else { count })?) };
    let edge = |(index, &node): (usize, &CUgraphNode)| {
        let link = data.get(index).map_or(Ok(Link::default()), |&data| data.try_into())?;
        Ok(Edge { node: handles::get(node.into())?, link })
    };
    nodes.iter().enumerate().map(edge).collect()
}

/// Answers a query for a list: with its length alone if `out` is null, and otherwise with as many
/// nodes as `count` has room for, padded with nulls.
///
/// # Safety
/// `out` is null or has `count` items.
pub unsafe fn write_nodes<'a>(
    nodes: impl ExactSizeIterator<Item = &'a Arc<Node>>,
    out: Array<CUgraphNode>,
    count: &mut usize,
) -> Result {
    if out.is_null() {
        *count = nodes.len();
        return Ok(());
    }
    require!(*count > 0)?;
    let room = std::mem::replace(count, nodes.len().min(*count));
    let padded = nodes.map(|node| node.handle.raw()).chain(std::iter::repeat(null_mut()));
    // SAFETY: the caller's promise.
    unsafe { out.fill(room, padded) }
}

/// Fails if the program has asked for edges without data that they have.
pub fn check_lossless(edges: &[Edge], wants_nodes: bool, wants_data: bool) -> Result {
    require!(wants_nodes || !wants_data)?;
    let lossy = wants_nodes && !wants_data && edges.iter().any(|edge| edge.link != Link::default());
    if lossy { Err(CUDA_ERROR_LOSSY_QUERY) } else { Ok(()) }
}

/// # Safety
/// Each array is null or has `count` items.
pub unsafe fn write_edges(
    edges: &[Edge],
    nodes: Array<CUgraphNode>,
    data: Array<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    check_lossless(edges, !nodes.is_null(), !data.is_null())?;
    let links = edges.iter().map(|edge| edge.link).chain(std::iter::repeat(Link::default()));
    // SAFETY: the caller's promise.
    unsafe {
        data.fill(if data.is_null() { 0 } else { *count }, links.map(Into::into))?;
        write_nodes(edges.iter().map(|edge| &edge.node), nodes, count)
    }
}
