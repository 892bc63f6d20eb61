//! Clones, and graphs that belong to a node of another.

use std::sync::{Arc, Weak};

use ext::cuda::*;
use parking_lot::Mutex;

use super::{Content, Edge, Graph, Work};
use crate::{Result, handles, require};

/// Walks over nested graphs recurse, on the program's stack.
const MAX_DEPTH: usize = 64;

/// Two graphs that adopted each other at once would form a cycle.
static ADOPTION: Mutex<()> = Mutex::new(());

/// A graph whose handle ends with the node that holds it.
pub struct Nested(Arc<Graph>);

impl Nested {
    pub fn graph(&self) -> Arc<Graph> {
        self.0.clone()
    }
}

impl Drop for Nested {
    fn drop(&mut self) {
        handles::remove::<Graph>(self.0.handle).ok();
    }
}

impl Content {
    fn child(graph: Nested) -> Self {
        Self { work: Arc::new(Work::Child), children: vec![graph] }
    }
}

impl Graph {
    /// This graph, its parent, and so on.
    pub(super) fn lineage(self: &Arc<Self>) -> impl Iterator<Item = Arc<Self>> {
        std::iter::successors(Some(self.clone()), |graph| {
            graph.state.lock().parent.as_ref().and_then(Weak::upgrade)
        })
    }

    fn height(&self) -> usize {
        let state = self.state.lock();
        let children = state.vertices.values().flat_map(|vertex| &vertex.content.children);
        1 + children.map(|child| child.0.height()).max().unwrap_or(0)
    }

    /// Takes over a graph that has no parent, for a node of this one.
    pub fn adopt(self: &Arc<Self>, child: Arc<Self>) -> Result<Content> {
        self.become_parent_of(&child).map(|()| Content::child(Nested(child)))
    }

    pub fn adopt_clone(self: &Arc<Self>, original: &Self) -> Result<Content> {
        self.adopt_new(original.duplicate()?).map(Content::child)
    }

    /// Takes over a graph that the program has not seen, which ends on failure.
    pub(super) fn adopt_new(self: &Arc<Self>, child: Arc<Self>) -> Result<Nested> {
        let child = Nested(child);
        self.become_parent_of(&child.0).map(|()| child)
    }

    fn become_parent_of(self: &Arc<Self>, child: &Self) -> Result {
        let _alone = ADOPTION.lock();
        require!(self.lineage().all(|ancestor| ancestor.id != child.id))?;
        if self.lineage().count() + child.height() > MAX_DEPTH {
            log::warn!("graphs may be nested at most {MAX_DEPTH} deep");
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let mut state = child.state.lock();
        if state.parent.is_some() || state.capture.is_some() {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        state.parent = Some(Arc::downgrade(self));
        Ok(())
    }

    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let clone = Self::new();
        let copied = self.copy_into(&clone);
        if copied.is_err() {
            clone.destroy()?;
        }
        copied.map(|()| clone)
    }

    fn copy_into(&self, clone: &Arc<Self>) -> Result {
        let (state, mut copy) = (self.state.lock(), clone.state.lock());
        for (&id, vertex) in &state.vertices {
            let Content { work, children } = &vertex.content;
            // Each node shows the program an array of arguments of its own.
            let work = match &**work {
                Work::Kernel(kernel) => Arc::new(Work::Kernel(kernel.clone())),
                _ => work.clone(),
            };
            if work.is_unique() {
                return Err(CUDA_ERROR_NOT_SUPPORTED);
            }
            let children = children.iter().map(|child| {
                let child = child.0.duplicate()?;
                child.state.lock().parent = Some(Arc::downgrade(clone));
                Ok(Nested(child))
            });
            let content = Content { work, children: children.collect::<Result<_>>()? };
            let mut twin = clone.new_vertex(id, content);
            twin.original = Some(vertex.node.handle);
            copy.vertices.insert(id, twin);
        }
        for (id, vertex) in &state.vertices {
            let node = copy.vertices[id].node.clone();
            for edge in &vertex.dependencies {
                let from = copy.vertices[&edge.node.id].node.clone();
                copy.connect(&Edge { node: from, link: edge.link }, &node)?;
            }
        }
        (copy.next_id, copy.incomplete) = (state.next_id, state.incomplete);
        copy.objects = state.objects.clone();
        Ok(())
    }
}
