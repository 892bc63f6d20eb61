//! Graphs: work that is described once, with its dependencies, and launched many times.
//!
//! A [`Graph`] is what a program edits. An [`Executable`] is a copy of it in one order that keeps
//! every dependency, and launching it submits that work to the stream as any other.
//! A graph's lock is taken before that of a graph nested in it.

mod capture;
pub mod condition;
mod dot;
mod edges;
mod executable;
pub mod memory;
mod nesting;
mod plan;
mod update;
pub mod user_object;
pub mod work;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use ext::cuda::*;
use parking_lot::Mutex;

pub use edges::{Edge, Link};
pub use executable::Executable;
pub use plan::Rejection;
pub use update::Mismatch;
pub use work::Work;

use crate::context::captures;
use crate::handles::{self, Handle, Object};
use crate::{Result, invalid_value, require};
use nesting::Nested;

/// Counts up from 0 in each graph, and is the same in a clone.
pub type NodeId = u32;

fn new_graph_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub struct Graph {
    pub handle: Handle,
    pub id: u32,
    state: Mutex<State>,
}

impl Object for Graph {
    type Opaque = CUgraph_st;
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

#[derive(Default)]
struct State {
    vertices: BTreeMap<NodeId, NodeData>,
    next_id: NodeId,
    parent: Option<Weak<Graph>>,
    capture: Option<Weak<captures::Status>>,
    /// A capture into the graph failed, so it may lack some of its work.
    incomplete: bool,
    /// The executable of a graph that may have only one.
    sole_executable: Weak<Executable>,
    memory: memory::Uses,
    conditions: condition::Declared,
    objects: user_object::References,
}

/// What a `CUgraphNode` names.
pub struct Node {
    pub handle: Handle,
    pub id: NodeId,
    pub kind: CUgraphNodeType,
    graph: Weak<Graph>,
}

impl Object for Node {
    type Opaque = CUgraphNode_st;
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

/// What a node does: its work, and the graphs that the work runs.
pub struct Content {
    pub work: Arc<Work>,
    children: Vec<Nested>,
}

impl From<Work> for Content {
    fn from(work: Work) -> Self {
        Self { work: Arc::new(work), children: Vec::new() }
    }
}

/// A node as its graph stores it.
struct NodeData {
    node: Arc<Node>,
    /// The node that this one is a clone of.
    original: Option<Handle>,
    content: Content,
    dependencies: Vec<Edge>,
    dependents: Vec<Edge>,
}

impl Drop for NodeData {
    fn drop(&mut self) {
        handles::remove::<Node>(self.node.handle).ok();
    }
}

impl State {
    /// Fails for a node of another graph, and for one that has been destroyed.
    fn vertex(&self, node: &Node) -> Result<&NodeData> {
        let found = self.vertices.get(&node.id).filter(|it| it.node.handle == node.handle);
        found.ok_or_else(|| invalid_value())
    }

    fn vertex_mut(&mut self, node: &Node) -> Result<&mut NodeData> {
        let found = self.vertices.get_mut(&node.id).filter(|it| it.node.handle == node.handle);
        found.ok_or_else(|| invalid_value())
    }

    fn allow_removal(&self) -> Result {
        // An address is reused on the strength of the dependencies that there are.
        if self.memory.has_nodes { Err(CUDA_ERROR_NOT_SUPPORTED) } else { Ok(()) }
    }
}

impl Graph {
    pub fn new() -> Arc<Self> {
        handles::insert_with(None, |handle| {
            Arc::new(Self { handle, id: new_graph_id(), state: Mutex::default() })
        })
    }

    pub fn destroy(&self) -> Result {
        let state = self.state.lock();
        require!(state.parent.is_none())?;
        if state.capture.is_some() {
            return Err(CUDA_ERROR_ILLEGAL_STATE);
        }
        handles::remove::<Self>(self.handle).map(drop)
    }

    pub fn add(self: &Arc<Self>, after: &[Edge], content: Content) -> Result<Arc<Node>> {
        let mut state = self.state.lock();
        state.check_dependencies(after, content.work.kind())?;
        let id = state.next_id;
        state.next_id = id.checked_add(1).ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        let vertex = self.new_vertex(id, content);
        let node = vertex.node.clone();
        state.memory.note(&vertex);
        state.vertices.insert(id, vertex);
        after.iter().try_for_each(|edge| state.connect(edge, &node))?;
        Ok(node)
    }

    fn new_vertex(self: &Arc<Self>, id: NodeId, content: Content) -> NodeData {
        let (kind, graph) = (content.work.kind(), Arc::downgrade(self));
        let node = handles::insert_with(None, |handle| Arc::new(Node { handle, id, kind, graph }));
        NodeData { node, original: None, content, dependencies: Vec::new(), dependents: Vec::new() }
    }

    /// In the order of their creation.
    pub fn nodes(&self) -> Vec<Arc<Node>> {
        self.state.lock().vertices.values().map(|vertex| vertex.node.clone()).collect()
    }

    /// The newest first, as NVIDIA's driver lists them.
    pub fn roots(&self) -> Vec<Arc<Node>> {
        let state = self.state.lock();
        let roots = state.vertices.values().rev().filter(|it| it.dependencies.is_empty());
        roots.map(|vertex| vertex.node.clone()).collect()
    }

    pub fn clone_of(&self, original: &Node) -> Result<Arc<Node>> {
        let state = self.state.lock();
        let found = state.vertices.get(&original.id);
        let found = found.filter(|vertex| vertex.original == Some(original.handle));
        found.map(|vertex| vertex.node.clone()).ok_or_else(|| invalid_value())
    }

    pub fn begin_capture(&self, capture: &Arc<captures::Status>) -> Result {
        let mut state = self.state.lock();
        if state.capture.is_some() {
            return Err(CUDA_ERROR_ILLEGAL_STATE);
        }
        state.capture = Some(Arc::downgrade(capture));
        Ok(())
    }

    pub fn end_capture(&self, succeeded: bool) {
        let mut state = self.state.lock();
        state.capture = None;
        state.incomplete |= !succeeded;
    }
}

impl Node {
    pub fn graph(&self) -> Result<Arc<Graph>> {
        self.graph.upgrade().ok_or_else(|| invalid_value())
    }

    fn inspect<T>(&self, read: impl FnOnce(&NodeData) -> T) -> Result<T> {
        self.graph()?.state.lock().vertex(self).map(read)
    }

    pub fn work(&self) -> Result<Arc<Work>> {
        self.inspect(|vertex| vertex.content.work.clone())
    }

    pub fn children(&self) -> Result<Vec<Arc<Graph>>> {
        self.inspect(|vertex| vertex.content.children.iter().map(Nested::graph).collect())
    }

    /// Gives the node other work of its own type.
    pub fn replace(&self, mut content: Content) -> Result {
        require!(content.work.kind() == self.kind)?;
        if let (Some(Work::Kernel(new)), Work::Kernel(old)) =
            (Arc::get_mut(&mut content.work), &*self.work()?)
        {
            new.take_array_of(old);
        }
        self.graph()?.state.lock().vertex_mut(self)?.content = content;
        Ok(())
    }

    pub fn destroy(&self) -> Result {
        let graph = self.graph()?;
        let mut state = graph.state.lock();
        state.allow_removal()?;
        if state.capture.is_some() {
            return Err(CUDA_ERROR_ILLEGAL_STATE);
        }
        state.isolate(self)?;
        state.vertices.remove(&self.id);
        Ok(())
    }
}
