//! The nest of loops in reducible control flow. A loop is named by its header.

use std::ops::Range;

use super::{Cfg, Dominators};
use crate::Block;

pub struct Loops {
    /// For a header, the loop around its own; for another block, the innermost around it.
    parents: Vec<Option<Block>>,
    /// For a header, the position in `order` after its loop's last block; otherwise 0.
    ends: Vec<usize>,
    order: Vec<Block>,
    positions: Vec<usize>,
}

impl Loops {
    pub fn of(cfg: &Cfg) -> Self {
        let parents = find_parents(cfg);
        let mut sizes = vec![1; cfg.size()];
        for &block in cfg.reverse_postorder().iter().rev() {
            if let Some(parent) = parents[block.index()] {
                sizes[parent.index()] += sizes[block.index()];
            }
        }
        let mut positions = vec![usize::MAX; cfg.size()];
        let mut ends = vec![0; cfg.size()];
        let mut next_free = vec![0; cfg.size()];
        let mut next_outermost = 0;
        let mut order = cfg.reverse_postorder().to_vec();
        for &block in cfg.reverse_postorder() {
            let next =
                parents[block.index()].map_or(&mut next_outermost, |p| &mut next_free[p.index()]);
            let start = *next;
            *next += sizes[block.index()];
            positions[block.index()] = start;
            order[start] = block;
            next_free[block.index()] = start + 1;
            if latches(cfg, block).next().is_some() {
                ends[block.index()] = start + sizes[block.index()];
            }
        }
        Self { parents, ends, order, positions }
    }

    /// The reachable blocks, each before its successors (back edges aside) and each loop unbroken.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    pub fn position(&self, block: Block) -> usize {
        self.positions[block.index()]
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.ends[block.index()] != 0
    }

    pub fn headers(&self) -> impl Iterator<Item = Block> + '_ {
        self.order.iter().copied().filter(|&block| self.is_header(block))
    }

    /// The positions of a loop's blocks.
    pub fn span(&self, header: Block) -> Range<usize> {
        self.position(header)..self.ends[header.index()]
    }

    pub fn blocks(&self, header: Block) -> &[Block] {
        &self.order[self.span(header)]
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.span(header).contains(&self.position(block))
    }

    /// The loops around a block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let innermost =
            if self.is_header(block) { Some(block) } else { self.parents[block.index()] };
        std::iter::successors(innermost, |header| self.parents[header.index()])
    }

    /// The edges that leave a loop.
    pub fn exits<'a>(
        &'a self,
        cfg: &'a Cfg,
        header: Block,
    ) -> impl Iterator<Item = (Block, Block)> + 'a {
        let edges = |&from: &Block| cfg.successors(from).iter().map(move |&to| (from, to));
        self.blocks(header)
            .iter()
            .flat_map(edges)
            .filter(move |edge| !self.contains(header, edge.1))
    }
}

/// Whether every loop has one entry.
pub fn is_reducible(cfg: &Cfg) -> bool {
    let dominators = Dominators::of(cfg);
    let is_natural =
        |&header: &Block| latches(cfg, header).all(|latch| dominators.dominates(header, latch));
    cfg.reverse_postorder().iter().all(is_natural)
}

/// The blocks that jump back to this one.
pub fn latches(cfg: &Cfg, header: Block) -> impl Iterator<Item = Block> + '_ {
    let sources = cfg.predecessors(header).iter().copied();
    sources.filter(move |&source| cfg.rpo_number(source) >= cfg.rpo_number(header))
}

fn find_parents(cfg: &Cfg) -> Vec<Option<Block>> {
    let mut parents = vec![None; cfg.size()];
    // A shortcut from each block to the outermost loop found so far around it.
    let mut outermost: Vec<Block> = (0..cfg.size()).map(Block::from_index).collect();
    for &header in cfg.reverse_postorder().iter().rev() {
        let mut pending: Vec<Block> = latches(cfg, header).collect();
        while let Some(mut block) = pending.pop() {
            while outermost[block.index()] != block {
                outermost[block.index()] = outermost[outermost[block.index()].index()];
                block = outermost[block.index()];
            }
            if block != header {
                parents[block.index()] = Some(header);
                outermost[block.index()] = header;
                pending.extend(cfg.predecessors(block));
            }
        }
    }
    parents
}
