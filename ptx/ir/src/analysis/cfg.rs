//! The edges between a function's reachable blocks.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{Block, Function};

type Neighbours = SmallVec<[Block; 4]>;

pub struct Cfg {
    successors: Vec<Neighbours>,
    predecessors: Vec<Neighbours>,
    order: Vec<Block>,
    ranks: Vec<u32>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn of(function: &Function) -> Self {
        let root = Block::ENTRY;
        let mut successors: Vec<Neighbours> =
            function.blocks.iter().map(|block| block.terminator.targets()).collect();
        let mut last_source = vec![usize::MAX; successors.len()];
        for (source, targets) in successors.iter_mut().enumerate() {
            targets.retain(|to| std::mem::replace(&mut last_source[to.index()], source) != source);
        }

        let mut ranks = vec![UNREACHED; successors.len()];
        let mut order = Vec::new();
        let mut path = vec![(root, successors[root.index()].len())];
        ranks[root.index()] = 0;
        while let Some((block, remaining)) = path.last_mut() {
            if *remaining == 0 {
                order.push(*block);
                path.pop();
                continue;
            }
            *remaining -= 1;
            let next = successors[block.index()][*remaining];
            if ranks[next.index()] == UNREACHED {
                ranks[next.index()] = 0;
                path.push((next, successors[next.index()].len()));
            }
        }
        order.reverse();

        let mut predecessors = vec![Neighbours::new(); successors.len()];
        for (rank, &block) in (0..).zip(&order) {
            ranks[block.index()] = rank;
            successors[block.index()].iter().for_each(|to| predecessors[to.index()].push(block));
        }
        Self { successors, predecessors, order, ranks }
    }

    /// The number of blocks, reachable or not.
    pub fn size(&self) -> usize {
        self.ranks.len()
    }

    /// The reachable blocks in reverse postorder: each before its successors, back edges aside.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// A block's position in [`Cfg::reverse_postorder`].
    pub fn rpo_number(&self, block: Block) -> u32 {
        self.ranks[block.index()]
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rpo_number(block) != UNREACHED
    }

    pub fn successors(&self, block: Block) -> &[Block] {
        &self.successors[block.index()]
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    /// A block, and then all that it leads to.
    pub fn reachable_from(&self, start: Block) -> Vec<Block> {
        let (mut blocks, mut seen) = (vec![start], FxHashSet::from_iter([start]));
        let mut visited = 0;
        while let Some(&block) = blocks.get(visited) {
            blocks.extend(self.successors(block).iter().filter(|&&next| seen.insert(next)));
            visited += 1;
        }
        blocks
    }

    /// For each block, whether one that passes the test can be reached from it, itself included.
    pub fn reaching(&self, test: impl Fn(Block) -> bool) -> Vec<bool> {
        let mut reaches = vec![false; self.size()];
        let mut pending: Vec<Block> = self.order.iter().copied().filter(|&b| test(b)).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reaches[block.index()], true) {
                pending.extend(self.predecessors(block));
            }
        }
        reaches
    }
}
