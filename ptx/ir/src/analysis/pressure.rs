//! Register pressure.

use rustc_hash::FxHashSet;

use super::live_into;
use crate::{Block, Function, Value};

/// The largest sum of the weights of the values that are live at one place.
pub fn register_pressure(function: &Function, weight: impl Fn(Value) -> u32) -> u32 {
    let blocks: Vec<Block> = function.block_ids().collect();
    let mut at_start = vec![Vec::new(); blocks.len()];
    for (value, places) in live_into(function, &blocks) {
        places.into_iter().for_each(|place| at_start[place].push(value));
    }
    let in_block = |&block: &Block| {
        let (data, mut live) = (&function[block], FxHashSet::default());
        for next in data.terminator.targets() {
            let edge = function[next].phi_sources.iter().position(|&it| it == block);
            live.extend(
                function[next].phis.iter().filter_map(|&phi| Some(function[phi].args[edge?])),
            );
            live.extend(&at_start[next.index()]);
        }
        let mut sum: u32 = live.iter().map(|&it| weight(it)).sum();
        let mut most = sum;
        for &value in data.body.iter().rev() {
            sum -= if live.remove(&value) { weight(value) } else { 0 };
            sum += function[value]
                .args
                .iter()
                .filter(|&&it| live.insert(it))
                .map(|&it| weight(it))
                .sum::<u32>();
            most = most.max(sum);
        }
        most
    };
    blocks.iter().map(in_block).max().unwrap_or(0)
}
