//! Judges whom a polling loop waits for. Only the scheduled form lets it wait within its block.

use ptx_ir::analysis::{Agreement, SpinLoop, Threads, Uniformity, active_threads, defining_blocks};
use ptx_ir::{Binary, Block, Function, Op, Space, Value};
use rustc_hash::FxHashSet;

use super::choose::{Kernel, is_barrier};
use crate::Variant;

/// With `in_step`, a warp that polls holds up the others.
pub(crate) fn check_waits(
    kernel: &Kernel,
    uniformity: &Uniformity,
    variant: &Variant,
    in_step: bool,
) -> Result<(), String> {
    if kernel.polling.is_empty() {
        return Ok(());
    }
    let active_threads = active_threads(kernel.function, kernel.cfg, kernel.loops, variant.shape());
    let judge = Judge {
        kernel,
        uniformity,
        active_threads,
        defining_blocks: defining_blocks(kernel.function),
        in_step,
    };
    match kernel.polling.iter().find(|it| !it.has_barrier && !judge.waits_for_another_block(it)) {
        Some(polling) => Err(kernel.blame(
            "loop around the access",
            polling.reads[0],
            "may wait for a thread of its own block",
        )),
        None => Ok(()),
    }
}

struct Judge<'a> {
    kernel: &'a Kernel<'a>,
    uniformity: &'a Uniformity<'a>,
    active_threads: Vec<Threads>,
    defining_blocks: Vec<Block>,
    in_step: bool,
}

fn is_global(op: Op) -> bool {
    op.access().is_some_and(|access| access.space == Space::Global)
}

impl Judge<'_> {
    /// A loop that polls global memory is taken to, if a whole warp leaves it together or if it
    /// looks back through the grid. It must, if no other thread of the block writes meanwhile.
    fn waits_for_another_block(&self, polling: &SpinLoop) -> bool {
        let threads = self.active_threads[polling.header.index()];
        let together = polling
            .exiting_branches
            .iter()
            .all(|&it| self.uniformity.branch_level(it) >= Agreement::WARP);
        polling.reads.iter().all(|&read| is_global(self.kernel.function[read].op))
            && (together && (!self.in_step || threads.warps() == 1)
                || polling.reads.iter().all(|&read| self.looks_back(read))
                || threads.count() == 1 && self.writes_alone(polling.header))
    }

    /// Whether a load's address follows a counter that the block starts together and counts down,
    /// as in a scan that adds up the results of earlier blocks.
    fn looks_back(&self, read: Value) -> bool {
        let Kernel { function, loops, .. } = *self.kernel;
        let counts_down = |phi: Value| {
            let header = self.defining_blocks[phi.index()];
            let mut incoming = function[header].phi_sources.iter().zip(&function[phi].args);
            loops.contains(header, self.defining_blocks[read.index()])
                && incoming.all(|(&source, &value)| match loops.contains(header, source) {
                    true => is_decrement(function, value, phi),
                    false => self.uniformity.level(value, source) >= Agreement::BLOCK_WITHOUT_RACES,
                })
        };
        let (mut pending, mut seen) = (vec![function[read].args[0]], FxHashSet::default());
        while let Some(value) = pending.pop() {
            match function[value].op {
                Op::Phi if counts_down(value) => return matches!(function[read].op, Op::Load(_)),
                op if op.is_pure() && seen.insert(value) => pending.extend(&function[value].args),
                _ => {}
            }
        }
        false
    }

    /// Whether the threads that run a block are the only ones to write global memory between the
    /// barriers around it, as in a barrier for the whole grid.
    fn writes_alone(&self, start: Block) -> bool {
        let Kernel { function, cfg, .. } = *self.kernel;
        let threads = self.active_threads[start.index()];
        let is_write = |op: Op| matches!(op, Op::Store(it) | Op::Atomic(_, it) if matches!(it.space, Space::Global | Space::Generic));
        // Each entry is a block, and whether it is entered from its end.
        let (mut pending, mut seen) = (vec![(start, false), (start, true)], FxHashSet::default());
        while let Some((block, backwards)) = pending.pop() {
            if !seen.insert((block, backwards)) {
                continue;
            }
            let mut ops: Vec<Op> = function[block].body.iter().map(|&it| function[it].op).collect();
            if backwards {
                ops.reverse();
                pending.extend(cfg.successors(block).iter().map(|&it| (it, false)));
            }
            let barrier = ops.iter().position(|&op| is_barrier(op));
            let writes = ops[..barrier.unwrap_or(ops.len())].iter().any(|&op| is_write(op));
            if writes && !threads.includes(self.active_threads[block.index()]) {
                return false;
            }
            if barrier.is_none() {
                let next = if backwards { cfg.predecessors(block) } else { cfg.successors(block) };
                pending.extend(next.iter().map(|&it| (it, backwards)));
            }
        }
        true
    }
}

fn is_decrement(function: &Function, value: Value, of: Value) -> bool {
    let instruction = &function[value];
    instruction.op == Op::Binary(Binary::Add)
        && instruction.args[0] == of
        && function.as_constant(instruction.args[1]).is_some_and(|it| instruction.ty.signed(it) < 0)
}
