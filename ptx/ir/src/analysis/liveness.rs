//! Liveness, by walking back from each value's uses to its definition.

use super::{Cfg, defining_blocks};
use crate::{Block, Function, Value};

/// The values that are live at the start of any of `blocks`, each with the positions of those
/// blocks in the list.
pub fn live_into(function: &Function, blocks: &[Block]) -> Vec<(Value, Vec<usize>)> {
    let (cfg, defining_blocks) = (Cfg::of(function), defining_blocks(function));
    let mut uses = vec![Vec::new(); function.instructions.len()];
    for (arg, place) in function.uses().filter(|&(_, place)| cfg.is_reachable(place)) {
        if defining_blocks[arg.index()] != place && function.as_constant(arg).is_none() {
            uses[arg.index()].push(place);
        }
    }
    let mut positions = vec![None; cfg.size()];
    for (position, block) in blocks.iter().enumerate() {
        positions[block.index()] = Some(position);
    }
    let mut last_visitor = vec![usize::MAX; cfg.size()];
    let mut live = Vec::new();
    for (index, mut pending) in uses.into_iter().enumerate() {
        let mut found = Vec::new();
        while let Some(block) = pending.pop() {
            let is_new = std::mem::replace(&mut last_visitor[block.index()], index) != index;
            if is_new && block != defining_blocks[index] {
                found.extend(positions[block.index()]);
                pending.extend(cfg.predecessors(block));
            }
        }
        if !found.is_empty() {
            live.push((Value::from_index(index), found));
        }
    }
    live
}
