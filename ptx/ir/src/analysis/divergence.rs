//! Divergence propagation: the region in which threads that diverge at a branch can be apart, and
//! where they reconverge.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::{Cfg, Loops};
use crate::Block;

/// The consequences of threads taking different ways at one branch.
#[derive(Default)]
pub struct Divergence {
    /// The blocks that some of the threads run without the others, sorted.
    pub apart: Vec<Block>,
    /// Blocks that the threads can reach by different edges.
    pub joins: Vec<Block>,
    /// Loops that the threads can leave in different iterations.
    pub loops: Vec<Block>,
}

impl Divergence {
    pub fn contains(&self, block: Block) -> bool {
        self.apart.binary_search(&block).is_ok()
    }
}

/// Follows branches through reducible control flow whose loops have one latch each.
pub struct DivergencePropagator<'a> {
    cfg: &'a Cfg,
    loops: &'a Loops,
    /// The blocks that may still be visited. It keeps the time linear in the size of the function.
    budget: Cell<usize>,
}

impl<'a> DivergencePropagator<'a> {
    pub fn new(cfg: &'a Cfg, loops: &'a Loops) -> Self {
        Self { cfg, loops, budget: Cell::new(4_000_000 + 100 * cfg.size()) }
    }

    /// Leaves out the threads that go to a block which does not matter. Gives nothing once over budget.
    pub fn trace(&self, branch: Block, matters: &dyn Fn(Block) -> bool) -> Option<Divergence> {
        let mut walk = Walk {
            propagator: self,
            matters,
            branch,
            labels: FxHashMap::default(),
            pending: BinaryHeap::new(),
            repeating: None,
            found: Divergence::default(),
        };
        self.cfg.successors(branch).iter().for_each(|&to| walk.follow(branch, to, (branch, to)));
        loop {
            walk.leave_repeated_loop()?;
            if walk.pending.len() <= 1 {
                walk.found.apart.sort_unstable();
                walk.found.apart.dedup();
                return Some(walk.found);
            }
            self.spend(1)?;
            let block = self.loops.order()[walk.pending.pop()?.0];
            walk.found.apart.push(block);
            let label = walk.labels[&block];
            self.cfg.successors(block).iter().for_each(|&to| walk.follow(block, to, label));
        }
    }

    fn spend(&self, blocks: usize) -> Option<()> {
        self.budget.get().checked_sub(blocks).map(|left| self.budget.set(left))
    }
}

/// Names a group of threads by the edge on which they last were all together.
type Label = (Block, Block);

struct Walk<'a> {
    propagator: &'a DivergencePropagator<'a>,
    matters: &'a dyn Fn(Block) -> bool,
    branch: Block,
    labels: FxHashMap<Block, Label>,
    /// The positions of labelled blocks that are not yet visited.
    pending: BinaryHeap<Reverse<usize>>,
    /// A loop around the branch whose back edge has just been taken.
    repeating: Option<Block>,
    found: Divergence,
}

impl Walk<'_> {
    fn follow(&mut self, from: Block, to: Block, label: Label) {
        let loops = self.propagator.loops;
        if !(self.matters)(to) {
            return;
        }

        if loops.position(to) <= loops.position(from) {
            if loops.contains(to, self.branch) {
                self.repeating = Some(to);
            }
            return;
        }
        match self.labels.insert(to, label) {
            None => self.pending.push(Reverse(loops.position(to))),
            Some(earlier) if earlier == label => {}
            Some(earlier) => {
                self.labels.insert(to, (to, to));
                if earlier != (to, to) {
                    self.found.joins.push(to);
                }
            }
        }
    }

    /// Some threads go round again while others have left: later they may take any exit.
    fn leave_repeated_loop(&mut self) -> Option<()> {
        let DivergencePropagator { cfg, loops, .. } = self.propagator;
        while let Some(header) = self.repeating.take().filter(|_| !self.pending.is_empty()) {
            self.propagator.spend(loops.blocks(header).len())?;
            self.found.loops.push(header);
            self.found.apart.extend(loops.blocks(header));
            loops.exits(cfg, header).for_each(|(from, to)| self.follow(from, to, (from, to)));
        }
        Some(())
    }
}
