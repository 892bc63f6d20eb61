//! The dominator tree, by the iterative method of Cooper, Harvey and Kennedy.

use super::Cfg;
use crate::Block;

pub struct Dominators {
    parents: Vec<Option<Block>>,
    /// Each block's descendants have the preorder numbers in its range.
    ranges: Vec<(u32, u32)>,
}

impl Dominators {
    pub fn of(cfg: &Cfg) -> Self {
        let parents = immediate_dominators(cfg);
        let mut sizes = vec![1; cfg.size()];
        for &block in cfg.reverse_postorder().iter().rev() {
            if let Some(parent) = parents[block.index()] {
                sizes[parent.index()] += sizes[block.index()];
            }
        }
        let mut ranges = vec![(u32::MAX, 0); cfg.size()];
        let mut next_free = vec![0; cfg.size()];
        for &block in cfg.reverse_postorder() {
            let size = sizes[block.index()];
            let start = parents[block.index()].map_or(0, |parent| {
                next_free[parent.index()] += size;
                next_free[parent.index()] - size
            });
            ranges[block.index()] = (start, start + size);
            next_free[block.index()] = start + 1;
        }
        Self { parents, ranges }
    }

    /// The immediate dominator, which the root and unreachable blocks lack.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parents[block.index()]
    }

    /// A block, and then all that dominate it, upwards.
    pub fn chain(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        std::iter::successors(Some(block), |&block| self.parent(block))
    }

    /// A reachable block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (start, end) = self.ranges[above.index()];
        (start..end).contains(&self.ranges[below.index()].0)
    }

    /// The reachable blocks, each followed directly by all that it dominates.
    pub fn preorder(&self, cfg: &Cfg) -> Vec<Block> {
        let mut blocks = cfg.reverse_postorder().to_vec();
        blocks.sort_unstable_by_key(|block| self.ranges[block.index()].0);
        blocks
    }
}

fn immediate_dominators(cfg: &Cfg) -> Vec<Option<Block>> {
    let order = cfg.reverse_postorder();
    // By rank, so that "higher in the tree" is "smaller".
    let mut parents: Vec<Option<usize>> = vec![None; order.len()];
    parents[0] = Some(0);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (rank, &block) in order.iter().enumerate().skip(1) {
            // Latest first: a chain of branches to one block is then climbed once, not once each.
            let sources = cfg.predecessors(block).iter().rev().map(|&p| cfg.rpo_number(p) as usize);
            let common =
                sources.filter(|&source| parents[source].is_some()).reduce(|mut a, mut b| {
                    while a != b {
                        let lower = if a > b { &mut a } else { &mut b };
                        *lower = parents[*lower].unwrap_or(0);
                    }
                    a
                });
            changed |= std::mem::replace(&mut parents[rank], common) != common;
        }
    }
    let mut by_block = vec![None; cfg.size()];
    for (block, parent) in order.iter().zip(parents).skip(1) {
        by_block[block.index()] = parent.map(|rank| order[rank]);
    }
    by_block
}
