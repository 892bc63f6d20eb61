//! The dependencies between a graph's nodes.

use std::collections::HashSet;
use std::sync::Arc;

use ext::cuda::*;

use super::{Graph, Node, State};
use crate::{Result, require};

/// How early an edge lets its dependent start. It is only read back: waiting in full is always right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    port: u8,
    programmatic: bool,
}

impl Link {
    fn suits(self, from: CUgraphNodeType, to: CUgraphNodeType) -> bool {
        let [from_kernel, to_kernel] = [from, to].map(|kind| kind == CU_GRAPH_NODE_TYPE_KERNEL);
        match self.port.into() {
            CU_GRAPH_KERNEL_NODE_PORT_DEFAULT => !self.programmatic,
            CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC => self.programmatic && from_kernel && to_kernel,
            CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER => {
                from_kernel && (to_kernel || !self.programmatic)
            }
            _ => false,
        }
    }
}

impl TryFrom<CUgraphEdgeData> for Link {
    type Error = CUresult;

    fn try_from(data: CUgraphEdgeData) -> Result<Self> {
        require!(data.to_port == 0 && data.reserved == [0; 5])?;
        require!(u32::from(data.type_) <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC.0)?;
        Ok(Self { port: data.from_port, programmatic: data.type_ != 0 })
    }
}

impl From<Link> for CUgraphEdgeData {
    fn from(link: Link) -> Self {
        Self { from_port: link.port, type_: link.programmatic.into(), ..Self::default() }
    }
}

/// An edge as one of its ends sees it.
#[derive(Clone)]
pub struct Edge {
    /// The other end.
    pub node: Arc<Node>,
    pub link: Link,
}

impl Edge {
    pub fn to(node: Arc<Node>) -> Self {
        Self { node, link: Link::default() }
    }
}

impl State {
    pub(super) fn check_dependencies(&self, after: &[Edge], kind: CUgraphNodeType) -> Result {
        let mut seen = HashSet::new();
        after.iter().try_for_each(|edge| {
            self.vertex(&edge.node)?;
            require!(seen.insert(edge.node.id) && edge.link.suits(edge.node.kind, kind))
        })
    }

    pub(super) fn connect(&mut self, from: &Edge, to: &Arc<Node>) -> Result {
        self.vertex_mut(&from.node)?.dependents.push(Edge { node: to.clone(), link: from.link });
        self.vertex_mut(to)?.dependencies.push(from.clone());
        Ok(())
    }

    fn disconnect(&mut self, from: &Node, to: &Node) -> Result {
        self.vertex_mut(from)?.dependents.retain(|edge| edge.node.id != to.id);
        self.vertex_mut(to)?.dependencies.retain(|edge| edge.node.id != from.id);
        Ok(())
    }

    pub(super) fn isolate(&mut self, node: &Node) -> Result {
        let vertex = self.vertex_mut(node)?;
        let [before, after] =
            [&mut vertex.dependencies, &mut vertex.dependents].map(std::mem::take);
        before.iter().try_for_each(|edge| self.disconnect(&edge.node, node))?;
        after.iter().try_for_each(|edge| self.disconnect(node, &edge.node))
    }

    fn are_connected(&self, from: &Node, to: &Node) -> Result<bool> {
        let (forward, backward) = (&self.vertex(from)?.dependents, &self.vertex(to)?.dependencies);
        let (edges, wanted) =
            if forward.len() < backward.len() { (forward, to.id) } else { (backward, from.id) };
        Ok(edges.iter().any(|edge| edge.node.id == wanted))
    }

    /// Checks that the edges differ, and that the graph has either all or none of them.
    fn check_edges(&self, edges: &[(Edge, Arc<Node>)], present: bool) -> Result {
        let mut seen = HashSet::new();
        edges.iter().try_for_each(|(from, to)| {
            require!(self.are_connected(&from.node, to)? == present)?;
            require!(from.node.id != to.id && seen.insert((from.node.id, to.id)))
        })
    }
}

impl Graph {
    /// Whether a new node of this type could have these dependencies.
    pub fn check_dependencies(&self, after: &[Edge], kind: CUgraphNodeType) -> Result {
        self.state.lock().check_dependencies(after, kind)
    }

    /// Adds all of the edges or none. Cycles are found only by instantiation.
    pub fn add_edges(&self, edges: &[(Edge, Arc<Node>)]) -> Result {
        let mut state = self.state.lock();
        state.check_edges(edges, false)?;
        require!(edges.iter().all(|(from, to)| from.link.suits(from.node.kind, to.kind)))?;
        edges.iter().try_for_each(|(from, to)| state.connect(from, to))
    }

    pub fn remove_edges(&self, edges: &[(Edge, Arc<Node>)]) -> Result {
        let mut state = self.state.lock();
        state.allow_removal()?;
        state.check_edges(edges, true)?;
        edges.iter().try_for_each(|(from, to)| state.disconnect(&from.node, to))
    }

    /// Each node with each of its dependents.
    pub fn edges(&self) -> Vec<(Arc<Node>, Edge)> {
        let state = self.state.lock();
        let vertices = state.vertices.values();
        vertices
            .flat_map(|it| it.dependents.iter().map(|to| (it.node.clone(), to.clone())))
            .collect()
    }
}

impl Node {
    pub fn dependencies(&self) -> Result<Vec<Edge>> {
        self.inspect(|vertex| vertex.dependencies.clone())
    }

    pub fn dependents(&self) -> Result<Vec<Edge>> {
        self.inspect(|vertex| vertex.dependents.clone())
    }
}
