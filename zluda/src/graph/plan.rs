//! A graph's nodes as they were at one moment, in an order that keeps every dependency.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use ext::cuda::*;

use super::user_object::Life;
use super::{Graph, Link, Node, Work};
use crate::handles::Handle;

/// Why a graph cannot be instantiated.
pub struct Rejection {
    pub error: CUresult,
    pub reason: CUgraphInstantiateResult,
    pub node: Handle,
}

impl Rejection {
    pub(super) fn invalid(reason: CUgraphInstantiateResult, node: Handle) -> Self {
        Self { error: CUDA_ERROR_INVALID_VALUE, reason, node }
    }
}

impl From<CUresult> for Rejection {
    fn from(error: CUresult) -> Self {
        Self { error, reason: CUDA_GRAPH_INSTANTIATE_ERROR, node: Handle::NULL }
    }
}

#[derive(Clone)]
pub(super) struct Schedule {
    /// By node id.
    pub steps: Vec<Step>,
    /// Indices of the steps.
    order: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub node: Arc<Node>,
    pub work: Arc<Work>,
    pub children: Vec<Schedule>,
    /// Indices of other steps.
    pub dependencies: Vec<(usize, Link)>,
    pub is_exit: bool,
    pub enabled: bool,
}

impl Schedule {
    /// Also gathers the user objects of the graph and of those nested in it.
    pub fn of(graph: &Graph, objects: &mut Vec<Arc<Life>>) -> Result<Self, Rejection> {
        let state = graph.state.lock();
        if let Some(capture) = &state.capture {
            capture.upgrade().inspect(|capture| capture.invalidate());
            return Err(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED.into());
        }
        crate::require!(!state.incomplete)?;
        state.conditions.check_all_used()?;
        objects.extend(state.objects.lives());
        let ids: Vec<_> = state.vertices.keys().copied().collect();
        let index = |node: &Node| ids.partition_point(|&id| id < node.id);
        let mut steps = Vec::with_capacity(ids.len());
        for vertex in state.vertices.values() {
            let children = vertex.content.children.iter();
            let children = children.map(|child| Self::of(&child.graph(), objects));
            let step = Step {
                node: vertex.node.clone(),
                work: vertex.content.work.clone(),
                children: children.collect::<Result<_, _>>()?,
                dependencies: vertex
                    .dependencies
                    .iter()
                    .map(|it| (index(&it.node), it.link))
                    .collect(),
                is_exit: vertex.dependents.is_empty(),
                enabled: true,
            };
            if let Work::Conditional(conditional) = &*step.work {
                step.children.iter().try_for_each(|body| conditional.check_body(body))?;
            }
            steps.push(step);
        }
        let dependencies = steps.iter().map(|step| step.dependencies.iter().map(|it| it.0));
        let order = sort(dependencies).ok_or_else(|| {
            Rejection::invalid(CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE, Handle::NULL)
        })?;
        Ok(Self { steps, order })
    }

    /// Visits the enabled steps in the order they run, with a child graph's in place of its node.
    pub fn run_through<'a, E>(
        &'a self,
        visit: &mut dyn FnMut(&'a Step) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut steps = self.order.iter().map(|&at| &self.steps[at]).filter(|step| step.enabled);
        steps.try_for_each(|step| match *step.work {
            Work::Child => step.children.iter().try_for_each(|child| child.run_through(visit)),
            _ => visit(step),
        })
    }

    /// Whether any work at any depth is `wanted`.
    pub fn has(&self, wanted: fn(&Work) -> bool) -> bool {
        self.steps.iter().any(|it| wanted(&it.work) || it.children.iter().any(|it| it.has(wanted)))
    }

    /// Finds a node at any depth.
    pub fn step_mut(&mut self, node: &Node) -> Option<&mut Step> {
        match self.steps.binary_search_by_key(&node.id, |step| step.node.id) {
            Ok(at) if self.steps[at].node.handle == node.handle => Some(&mut self.steps[at]),
            _ => {
                let mut children = self.steps.iter_mut().flat_map(|step| &mut step.children);
                children.find_map(|child| child.step_mut(node))
            }
        }
    }
}

/// Orders items after their dependencies, and otherwise as they are given: programs that wait for
/// values in memory count on the order of capture. Fails on a cycle.
fn sort(
    dependencies: impl ExactSizeIterator<Item = impl Iterator<Item = usize>>,
) -> Option<Vec<usize>> {
    let count = dependencies.len();
    let (mut waiting_for, mut dependents) = (vec![0; count], vec![Vec::new(); count]);
    for (item, earlier) in dependencies.enumerate() {
        for dependency in earlier {
            waiting_for[item] += 1;
            dependents[dependency].push(item);
        }
    }
    let mut ready: BinaryHeap<_> =
        (0..count).filter(|&it| waiting_for[it] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(count);
    while let Some(Reverse(item)) = ready.pop() {
        order.push(item);
        for &dependent in &dependents[item] {
            waiting_for[dependent] -= 1;
            if waiting_for[dependent] == 0 {
                ready.push(Reverse(dependent));
            }
        }
    }
    (order.len() == count).then_some(order)
}

#[cfg(test)]
mod tests {
    fn sort(dependencies: &[&[usize]]) -> Option<Vec<usize>> {
        super::sort(dependencies.iter().map(|earlier| earlier.iter().copied()))
    }

    #[test]
    fn items_move_only_as_far_as_their_dependencies_demand() {
        assert_eq!(sort(&[&[2], &[], &[], &[], &[0, 1]]), Some(vec![1, 2, 0, 3, 4]));
        assert_eq!(sort(&[&[], &[2], &[1]]), None);
    }
}
