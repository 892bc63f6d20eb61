//! A function, prepared for running: where its values live, and in which order lanes take its blocks.

use crate::analysis::{Cfg, Loops, is_reducible};
use crate::{Block, Function, Op, Value};

/// Of the lanes of a warp, those with the lowest priority run first. That makes them reconverge.
pub(super) type Priority = (u32, u32);

pub(super) struct Code<'a> {
    pub(super) function: &'a Function,
    /// The first register of each value. A vector has one for each lane.
    starts: Vec<u32>,
    /// The registers on entry: constants are in place, and variables come last.
    pub(super) registers: Vec<u64>,
    pub(super) variable_starts: Vec<usize>,
    positions: Vec<u32>,
    /// For a loop's header, the position after the loop's last block.
    loop_ends: Vec<u32>,
}

impl<'a> Code<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
        let mut sizes = vec![0; function.instructions.len()];
        for block in &function.blocks {
            let values = || block.phis.iter().chain(&block.body);
            let args = values().flat_map(|&it| &function[it].args).chain(block.terminator.args());
            for &value in values().chain(args) {
                sizes[value.index()] = function[value].ty.lanes().max(sizes[value.index()]);
            }
        }
        for value in function.body_values() {
            if let Op::Result(index) = function[value].op {
                let size = &mut sizes[function[value].args[0].index()];
                *size = (index + 1).max(*size);
            }
        }
        let (mut starts, mut registers) = (Vec::new(), Vec::new());
        for (instruction, size) in function.instructions.iter().zip(sizes) {
            starts.push(registers.len() as u32);
            let bits = if let Op::Constant(bits) = instruction.op { bits } else { super::JUNK };
            registers.resize(registers.len() + size as usize, bits);
        }
        starts.push(registers.len() as u32);
        let mut variable_starts = Vec::new();
        for ty in &function.variables {
            variable_starts.push(registers.len());
            registers.resize(registers.len() + ty.lanes() as usize, 0);
        }
        let (positions, loop_ends) = order_blocks(function);
        Self { function, starts, registers, variable_starts, positions, loop_ends }
    }

    pub(super) fn start(&self, value: Value) -> usize {
        self.starts[value.index()] as usize
    }

    pub(super) fn span(&self, value: Value) -> std::ops::Range<usize> {
        self.start(value)..self.starts[value.index() + 1] as usize
    }

    pub(super) fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.positions[to.index()] <= self.positions[from.index()]
    }

    pub(super) fn priority(&self, block: Block, next: usize) -> Priority {
        (2 * self.positions[block.index()] + 1, next as u32)
    }

    /// Lanes that have taken a back edge wait for the rest to end their iteration, inner loops first.
    pub(super) fn priority_after_back_edge(&self, header: Block) -> Priority {
        (2 * self.loop_ends[header.index()], !self.positions[header.index()])
    }
}

fn order_blocks(function: &Function) -> (Vec<u32>, Vec<u32>) {
    let cfg = Cfg::of(function);
    if !is_reducible(&cfg) {
        let positions: Vec<u32> = function.block_ids().map(|it| cfg.rpo_number(it)).collect();
        return (positions.clone(), positions);
    }
    let loops = Loops::of(&cfg);
    let spans = function.block_ids().map(|block| loops.span(block));
    spans.map(|span| (span.start as u32, span.end as u32)).unzip()
}
