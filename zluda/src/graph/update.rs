//! Gives an executable's steps the work of another graph of the same shape.

use std::collections::VecDeque;
use std::sync::Arc;

use ext::cuda::*;

use super::Work;
use super::plan::{Schedule, Step};
use crate::handles::Handle;
use crate::memory::region::Region;

/// Where and how the new graph differs too much.
pub struct Mismatch {
    pub reason: CUgraphExecUpdateResult,
    pub node: Handle,
    pub dependency: Handle,
}

impl Mismatch {
    pub fn new(reason: CUgraphExecUpdateResult) -> Self {
        Self { reason, node: Handle::NULL, dependency: Handle::NULL }
    }

    fn at(step: &Step, reason: CUgraphExecUpdateResult) -> Self {
        Self { node: step.node.handle, ..Self::new(reason) }
    }
}

const TOPOLOGY_CHANGED: CUgraphExecUpdateResult = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;

impl Schedule {
    /// On failure some steps may have changed.
    pub(super) fn update(&mut self, new: &Self) -> Result<(), Mismatch> {
        for (old_index, new_index) in self.pair_with(new)? {
            let (old, new) = (&mut self.steps[old_index], &new.steps[new_index]);
            old.work.allows(&new.work).map_err(|reason| Mismatch::at(new, reason))?;
            old.work = new.work.clone();
            old.children
                .iter_mut()
                .zip(&new.children)
                .try_for_each(|(old, new)| old.update(new))?;
        }
        Ok(())
    }

    /// Pairs the exits in order, and from there the dependencies in order, as CUDA specifies.
    fn pair_with(&self, new: &Self) -> Result<Vec<(usize, usize)>, Mismatch> {
        let count = self.steps.len();
        let exits = |plan: &Self| -> Vec<usize> {
            (0..plan.steps.len()).rev().filter(|&at| plan.steps[at].is_exit).collect()
        };
        if count != new.steps.len() {
            return Err(Mismatch::new(TOPOLOGY_CHANGED));
        }
        let (old_exits, new_exits) = (exits(self), exits(new));
        if let Some(&excess) = new_exits.get(old_exits.len()) {
            return Err(Mismatch::at(&new.steps[excess], TOPOLOGY_CHANGED));
        }
        // Exits are nobody's dependencies, so they need no entry here.
        let (mut partner, mut taken) = (vec![None; count], vec![false; count]);
        let mut pending: VecDeque<_> = old_exits.into_iter().zip(new_exits).collect();
        let mut pairs = Vec::with_capacity(count);
        while let Some((old_index, new_index)) = pending.pop_front() {
            pairs.push((old_index, new_index));
            let (before, step) = (&self.steps[old_index].dependencies, &new.steps[new_index]);
            if before.len() != step.dependencies.len() {
                return Err(Mismatch::at(step, TOPOLOGY_CHANGED));
            }
            for (&(old, old_link), &(other, link)) in before.iter().zip(&step.dependencies) {
                if partner[old].is_none() && !taken[other] {
                    (partner[old], taken[other]) = (Some(other), true);
                    pending.push_back((old, other));
                }
                if partner[old] != Some(other) || old_link != link {
                    let dependency = new.steps[other].node.handle;
                    return Err(Mismatch { dependency, ..Mismatch::at(step, TOPOLOGY_CHANGED) });
                }
            }
        }
        if pairs.len() == count { Ok(pairs) } else { Err(Mismatch::new(TOPOLOGY_CHANGED)) }
    }
}

impl Work {
    /// Applies CUDA's limits on what an executable's node may become.
    pub(super) fn allows(&self, new: &Self) -> Result<(), CUgraphExecUpdateResult> {
        let alike = match (self, new) {
            _ if self.kind() != new.kind() => {
                return Err(CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
            }
            (Self::Kernel(old), Self::Kernel(new)) => {
                if old.launch.function.context.id != new.launch.function.context.id {
                    return Err(CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE);
                }
                if old.launch.cooperative != new.launch.cooperative {
                    return Err(CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED);
                }
                true
            }
            (Self::Copy(old, _), Self::Copy(new, _)) => {
                are_alike(&old.to, &new.to) && are_alike(&old.from, &new.from)
            }
            (Self::Fill(old), Self::Fill(new)) => are_alike(&old.to, &new.to),
            (Self::MemOps(old), Self::MemOps(new)) => old.batch.len() == new.batch.len(),
            (Self::Allocate(old, _), Self::Allocate(new, _))
            | (Self::Free(old), Self::Free(new)) => {
                return if Arc::ptr_eq(old, new) {
                    Ok(())
                } else {
                    Err(CU_GRAPH_EXEC_UPDATE_ERROR)
                };
            }
            (Self::Conditional(old), Self::Conditional(new)) => {
                old.form == new.form && old.bodies.len() == new.bodies.len()
            }
            _ => true,
        };
        if alike { Ok(()) } else { Err(CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED) }
    }
}

/// Only a single row may change its size, and nothing its kind of memory.
fn are_alike(old: &Region, new: &Region) -> bool {
    let is_row = |region: &Region| region.extent[1..] == [1, 1];
    old.kind() == new.kind() && (old.extent == new.extent || is_row(old) && is_row(new))
}
