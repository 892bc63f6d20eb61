//! mem2reg: turns variables into SSA values, with pruned phis at iterated dominance frontiers.

use ptx_ir::analysis::{Cfg, Dominators};
use ptx_ir::{Block, Function, Op, SourceLocation, Value, Variable};

use super::simplify_cfg::drop_unreachable;
use crate::edit::Replacements;
use rustc_hash::FxHashSet;

/// Removes all variables. Phis go where a variable is live and two definitions meet.
pub(crate) fn mem2reg(function: &mut Function) {
    if function.variables.is_empty() {
        return;
    }
    drop_unreachable(function);
    let cfg = Cfg::of(function);
    let dominators = Dominators::of(&cfg);
    let phis = place_phis(function, &cfg, &dominators);
    rename(function, &cfg, &dominators, &phis);
    function.variables.clear();
}

#[derive(Clone, Default)]
pub(super) struct Usage {
    pub(super) writers: Vec<Block>,
    /// The blocks that read the variable before they write it.
    pub(super) readers: Vec<Block>,
}

pub(super) fn find_usage(function: &Function) -> Vec<Usage> {
    let mut usage = vec![Usage::default(); function.variables.len()];
    for block in function.block_ids() {
        for &value in &function[block].body {
            let (Op::Read(variable) | Op::Write(variable)) = function[value].op else { continue };
            let Usage { writers, readers } = &mut usage[variable.index()];
            if writers.last() == Some(&block) {
                continue;
            }
            if matches!(function[value].op, Op::Write(_)) {
                writers.push(block);
            } else if readers.last() != Some(&block) {
                readers.push(block);
            }
        }
    }
    usage
}

fn dominance_frontiers(cfg: &Cfg, dominators: &Dominators) -> Vec<Vec<Block>> {
    let mut frontiers = vec![Vec::new(); cfg.size()];
    for &join in cfg.reverse_postorder() {
        for &source in cfg.predecessors(join) {
            let mut runner = Some(source);
            while let Some(block) = runner.filter(|_| runner != dominators.parent(join)) {
                if frontiers[block.index()].last() == Some(&join) {
                    break;
                }
                frontiers[block.index()].push(join);
                runner = dominators.parent(block);
            }
        }
    }
    frontiers
}

/// Returns the new phis of each block, with their variables.
fn place_phis(
    function: &mut Function,
    cfg: &Cfg,
    dominators: &Dominators,
) -> Vec<Vec<(Variable, Value)>> {
    let frontiers = dominance_frontiers(cfg, dominators);
    let mut phis = vec![Vec::new(); cfg.size()];
    // Each entry names the last variable for which the block was so marked.
    let [mut writes, mut live, mut placed] = [(); 3].map(|()| vec![usize::MAX; cfg.size()]);
    for (index, Usage { mut writers, mut readers }) in find_usage(function).into_iter().enumerate()
    {
        if let [only] = writers[..]
            && readers.iter().all(|&reader| reader != only && dominators.dominates(only, reader))
        {
            continue;
        }
        writers.iter().for_each(|block| writes[block.index()] = index);
        while let Some(block) = readers.pop() {
            if std::mem::replace(&mut live[block.index()], index) != index {
                readers
                    .extend(cfg.predecessors(block).iter().filter(|p| writes[p.index()] != index));
            }
        }
        while let Some(writer) = writers.pop() {
            for &join in &frontiers[writer.index()] {
                if live[join.index()] != index || placed[join.index()] == index {
                    continue;
                }
                placed[join.index()] = index;
                writers.push(join);
                if function[join].phis.is_empty() {
                    function[join].phi_sources = cfg.predecessors(join).to_vec();
                }
                let ty = function.variables[index];
                let zeros = vec![function.constant(ty, 0); function[join].phi_sources.len()];
                let phi = function.create(Op::Phi, ty, &zeros, SourceLocation::default());
                function[join].phis.push(phi);
                phis[join.index()].push((Variable::from_index(index), phi));
            }
        }
    }
    phis
}

fn rename(
    function: &mut Function,
    cfg: &Cfg,
    dominators: &Dominators,
    phis: &[Vec<(Variable, Value)>],
) {
    let mut feeds = vec![Vec::new(); cfg.size()];
    for join in function.block_ids().filter(|join| !phis[join.index()].is_empty()) {
        for (position, source) in function[join].phi_sources.iter().enumerate() {
            feeds[source.index()].push((join, position));
        }
    }
    // Each variable's definitions along the way here, some of them from branches already left.
    let mut definitions: Vec<Vec<(Block, Value)>> = vec![Vec::new(); function.variables.len()];
    let current = |stack: &mut Vec<(Block, Value)>, block| {
        while stack
            .pop_if(|(defining_block, _)| !dominators.dominates(*defining_block, block))
            .is_some()
        {}
        stack.last().map(|definition| definition.1)
    };
    let mut replacements = Replacements::default();
    for block in dominators.preorder(cfg) {
        for &(variable, phi) in &phis[block.index()] {
            definitions[variable.index()].push((block, phi));
        }
        let mut body = std::mem::take(&mut function[block].body);
        body.retain(|&value| {
            match function[value].op {
                Op::Write(variable) => {
                    definitions[variable.index()].push((block, function[value].args[0]))
                }
                Op::Read(variable) => {
                    let known = current(&mut definitions[variable.index()], block);
                    let ty = function[value].ty;
                    replacements.insert(value, known.unwrap_or_else(|| function.constant(ty, 0)));
                }
                _ => return true,
            }
            false
        });
        function[block].body = body;
        for &(join, position) in &feeds[block.index()] {
            for &(variable, phi) in &phis[join.index()] {
                if let Some(value) = current(&mut definitions[variable.index()], block) {
                    function[phi].args[position] = value;
                }
            }
        }
    }
    replacements.apply(function);
}

/// The variables that are live at the start of any of these blocks.
pub(crate) fn variables_live_at(
    function: &Function,
    blocks: &FxHashSet<Block>,
) -> FxHashSet<Variable> {
    let cfg = Cfg::of(function);
    let is_live = |(_, usage): &(usize, Usage)| {
        let mut seen: FxHashSet<Block> = usage.writers.iter().copied().collect();
        let mut pending = usage.readers.clone();
        while let Some(block) = pending.pop() {
            if blocks.contains(&block) {
                return true;
            }
            pending.extend(cfg.predecessors(block).iter().filter(|&&it| seen.insert(it)));
        }
        false
    };
    let live = find_usage(function).into_iter().enumerate().filter(is_live);
    live.map(|(index, _)| Variable::from_index(index)).collect()
}
