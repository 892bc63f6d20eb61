//! CFG simplification: folds constant branches, and removes empty and unreachable blocks.

use ptx_ir::analysis::Cfg;
use ptx_ir::{Block, Function, Op, Terminator, Unary};

/// Keeps the reachable blocks, numbered in reverse postorder, and the phi arguments of real edges.
pub(crate) fn drop_unreachable(function: &mut Function) {
    let cfg = Cfg::of(function);
    let renumber = |block| Block::from_index(cfg.rpo_number(block) as usize);
    let mut feeds = vec![None; cfg.size()];
    let mut blocks = Vec::with_capacity(cfg.reverse_postorder().len());
    for &block in cfg.reverse_postorder() {
        let mut data = std::mem::take(&mut function[block]);
        cfg.predecessors(block).iter().for_each(|source| feeds[source.index()] = Some(block));
        let is_edge = |source: &Block| feeds[source.index()] == Some(block);
        if data.phis.is_empty() {
            data.phi_sources.clear();
        }
        if !data.phi_sources.iter().all(is_edge) {
            for &phi in &data.phis {
                let mut sources = data.phi_sources.iter();
                function[phi].args.retain(|_| sources.next().is_some_and(is_edge));
            }
            data.phi_sources.retain(is_edge);
        }
        data.phi_sources.iter_mut().for_each(|source| *source = renumber(*source));
        data.terminator.retarget(renumber);
        blocks.push(data);
    }
    function.blocks = blocks;
}

/// Returns whether a branch was decided.
pub(crate) fn simplify_cfg(function: &mut Function) -> bool {
    bypass_empty_blocks(function);
    let decided = function.block_ids().filter(|&block| decide_branch(function, block)).count();
    drop_unreachable(function);
    merge_chains(function);
    drop_unreachable(function);
    decided > 0
}

fn decide_branch(function: &mut Function, block: Block) -> bool {
    let target = match function[block].terminator {
        Terminator::Branch { then, otherwise, .. } if then == otherwise => Some(then),
        Terminator::Branch { condition, then, otherwise } => {
            if function[condition].op == Op::Unary(Unary::Not) {
                let condition = function[condition].args[0];
                function[block].terminator =
                    Terminator::Branch { condition, then: otherwise, otherwise: then };
            }
            function.as_constant(condition).map(|taken| if taken != 0 { then } else { otherwise })
        }
        Terminator::Switch { ref cases, default, .. } if cases.iter().all(|c| c.1 == default) => {
            Some(default)
        }
        Terminator::Switch { selector, ref cases, default } => {
            let case_for = |bits| cases.iter().find(|case| u64::from(case.0) == bits);
            function.as_constant(selector).map(|bits| case_for(bits).map_or(default, |case| case.1))
        }
        _ => None,
    };
    target.inspect(|&target| function[block].terminator = Terminator::Jump(target)).is_some()
}

fn bypass_empty_blocks(function: &mut Function) {
    let mut destinations: Vec<Block> = function.block_ids().collect();
    for block in function.block_ids().rev() {
        let data = &function[block];
        if let Terminator::Jump(next) = data.terminator
            && data.phis.is_empty()
            && data.body.is_empty()
            && function[next].phis.is_empty()
        {
            destinations[block.index()] = destinations[next.index()];
        }
    }
    for block in &mut function.blocks {
        block.terminator.retarget(|target| destinations[target.index()]);
    }
}

/// Joins each block that has one predecessor, and is its only successor, to that predecessor.
fn merge_chains(function: &mut Function) {
    let cfg = Cfg::of(function);
    let mut owners: Vec<Block> = function.block_ids().collect();
    for block in function.block_ids() {
        while let Terminator::Jump(next) = function[block].terminator
            && cfg.predecessors(next).len() == 1
            && function[next].phis.is_empty()
        {
            let absorbed = std::mem::take(&mut function[next]);
            function[block].body.extend(absorbed.body);
            function[block].terminator = absorbed.terminator;
            owners[next.index()] = block;
        }
    }
    for source in function.blocks.iter_mut().flat_map(|block| &mut block.phi_sources) {
        *source = owners[source.index()];
    }
}
