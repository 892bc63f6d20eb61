//! The guarded form, for operations that OpenCL wants all threads to run and only some reach.
//!
//! The blocks of a [`Region`] are put in a row and cut into segments at each such collective, and
//! at both ends of each loop that holds one. Every thread passes through every segment, and so
//! through every collective; a variable names the block where it next has work to do. Such a loop
//! goes round as long as any thread does.

use std::collections::hash_map::Entry;

use ptx_ir::analysis::{Cfg, Loops};
use ptx_ir::{Barrier, Block, Builder, Function, Group, Op, Terminator, Type, Value, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::choose::TOO_TANGLED;
use super::regions::{Region, divergent_regions};
use super::speculate::{hoist_invariants, keep_last_results, run_by_all};
use crate::Variant;
use crate::edit::{build, copy_blocks, isolate_runs};
use crate::opt::reg2mem::{reg2mem, repair_ssa_per_iteration};

/// Returns whether anything needed a guard. Fails with the reason if that is too much work.
pub(crate) fn transform(
    function: &mut Function,
    variant: &Variant,
    is_collective: impl Fn(Op) -> bool + Copy,
) -> Result<bool, String> {
    let unguarded = run_by_all(function, is_collective);
    let collectives: FxHashSet<Block> =
        isolate_runs(function, |value| unguarded.contains(&value)).into_iter().collect();
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let regions =
        divergent_regions(function, &cfg, &loops, variant, is_collective).ok_or(TOO_TANGLED)?;
    if regions.is_empty() {
        return Ok(false);
    }
    let is_visible = |&value: &Value| function[value].op.has_side_effects();
    let matters = cfg.reaching(|block| function[block].body.iter().any(is_visible));
    let mut budget = 10_000 + 2 * function.instructions.len();
    hoist_invariants(function, &loops, &regions);
    keep_last_results(function, &loops, &collectives);
    reg2mem(function);
    let mut rows = Vec::new();
    for region in &regions {
        let mut row = Row::of(region, &loops, &collectives);
        row.add_entrances(function, &cfg);
        let exits = region.early_exits.iter().copied().filter(|edge| matters[edge.1.index()]);
        row.adopt_tails(function, &cfg, exits, &mut budget).ok_or("it has too many early exits")?;
        rows.push(row);
    }
    build(function, |b| rows.iter().for_each(|row| row.link(b)));
    repair_ssa_per_iteration(function);
    Ok(true)
}

/// What every thread does between two segments.
enum Boundary {
    /// The collectives that make up this block, with any arithmetic between them.
    Collectives(Block),
    LoopStart(Block),
    LoopEnd(Block),
}

#[derive(Default)]
struct Row {
    /// The one with number `n` follows segment `n`.
    boundaries: Vec<Boundary>,
    segments: FxHashMap<Block, usize>,
    blocks: Vec<Block>,
    /// The blocks that are reached from outside, each with the one that such edges go to instead.
    entrances: Vec<(Block, Block)>,
}

fn number(block: Block) -> u32 {
    block.index() as u32
}

impl Row {
    fn of(region: &Region, loops: &Loops, collectives: &FxHashSet<Block>) -> Self {
        let members: FxHashSet<Block> = region.blocks.iter().copied().collect();
        let is_inside = |&header: &Block| {
            members.contains(&header)
                && loops.blocks(header).last().is_some_and(|it| members.contains(it))
        };
        let around = |&block: &Block| loops.around(block).take_while(is_inside);
        let cut_loops: FxHashSet<Block> =
            members.intersection(collectives).flat_map(around).collect();
        let mut row = Self::default();
        let mut open_loops: Vec<Block> = Vec::new();
        for &block in &region.blocks {
            while let Some(header) = open_loops.pop_if(|header| !loops.contains(*header, block)) {
                row.boundaries.push(Boundary::LoopEnd(header));
            }
            if cut_loops.contains(&block) {
                open_loops.push(block);
                row.boundaries.push(Boundary::LoopStart(block));
            }
            if collectives.contains(&block) {
                row.boundaries.push(Boundary::Collectives(block));
            }
            row.add(block, row.boundaries.len());
        }
        row.boundaries.extend(open_loops.into_iter().rev().map(Boundary::LoopEnd));
        row
    }

    fn add(&mut self, block: Block, segment: usize) {
        self.segments.insert(block, segment);
        self.blocks.push(block);
    }

    fn add_entrances(&mut self, function: &mut Function, cfg: &Cfg) {
        for &block in &self.blocks {
            let sources = cfg.predecessors(block).iter();
            let mut entrance = None;
            for &source in sources.filter(|source| !self.segments.contains_key(source)) {
                let entrance = *entrance.get_or_insert_with(|| function.add_block());
                function[source].terminator.retarget(|to| if to == block { entrance } else { to });
            }
            self.entrances.extend(entrance.map(|entrance| (block, entrance)));
        }
    }

    /// What a thread does on its way out must happen before the others pass their barrier. So the
    /// segment of each such exit gets a copy of the code that follows it.
    fn adopt_tails(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        exits: impl Iterator<Item = (Block, Block)>,
        budget: &mut usize,
    ) -> Option<()> {
        let mut adopted = FxHashMap::default();
        for (from, start) in exits {
            let segment = self.segments[&from];
            if let Entry::Vacant(copy) = adopted.entry((start, segment)) {
                let tail = cfg.reachable_from(start);
                let size = tail.iter().map(|&block| 1 + function[block].body.len()).sum();
                *budget = budget.checked_sub(size)?;
                let copies = copy_blocks(function, None, &tail, |op| op);
                tail.iter().for_each(|block| self.add(copies[block], segment));
                copy.insert(copies[&start]);
            }
            let copy = adopted[&(start, segment)];
            function[from].terminator.retarget(|to| if to == start { copy } else { to });
        }
        Some(())
    }

    fn link(&self, b: &Builder) {
        let next = b.variable(Type::I32);
        // Segment `n` lies between two of these, and the last leads out of the region.
        let gates: Vec<Block> = (0..self.boundaries.len() + 2).map(|_| b.new_block()).collect();
        let entries = self.redirect_edges(b, next, &gates);
        let goes_to = |block| b.eq(b.read(next), number(block));
        let mut loop_starts = FxHashMap::default();
        for (segment, entries) in entries.iter().enumerate() {
            b.switch_to(gates[segment]);
            match segment.checked_sub(1).and_then(|before| self.boundaries.get(before)) {
                Some(&Boundary::Collectives(block)) => hoist(b, block, goes_to(block)),
                Some(&Boundary::LoopStart(header)) => {
                    b.continue_in(b.new_block());
                    loop_starts.insert(header, b.current_block());
                }
                Some(&Boundary::LoopEnd(header)) => {
                    let after = b.new_block();
                    b.branch(b.group(Group::Any, &[goes_to(header)]), loop_starts[&header], after);
                    b.switch_to(after);
                }
                None => {}
            }
            let following = gates.get(segment + 1);
            for (index, &entry) in entries.iter().enumerate() {
                let otherwise = b.new_block();
                let is_certain = following.is_none() && index + 1 == entries.len();
                b.branch(if is_certain { b.bool(true) } else { goes_to(entry) }, entry, otherwise);
                b.switch_to(otherwise);
            }
            b.terminate(following.map_or(Terminator::Exit, |&gate| Terminator::Jump(gate)));
        }
    }

    /// Makes each edge between segments go to the next gate instead. Returns for each gate the
    /// blocks that threads go to from there.
    fn redirect_edges(&self, b: &Builder, next: Variable, gates: &[Block]) -> Vec<Vec<Block>> {
        let outside = gates.len() - 1;
        let mut entries = vec![Vec::new(); gates.len()];
        let mut leave = |via: Block, gate: usize, to: Block| {
            entries[self.segments.get(&to).copied().unwrap_or(outside)].push(to);
            b.switch_to(via);
            b.write(next, number(to));
            b.jump(gates[gate]);
            via
        };
        for &(block, entrance) in &self.entrances {
            leave(entrance, 0, block);
        }
        let exit = b.new_block();
        b.function_mut()[exit].terminator = Terminator::Exit;
        for &block in &self.blocks {
            let segment = self.segments[&block];
            let mut terminator = b.function()[block].terminator.clone();
            if terminator == Terminator::Exit {
                terminator = Terminator::Jump(exit);
            }
            terminator.retarget(|to| match self.segments.get(&to) {
                Some(&same) if same == segment => to,
                _ => leave(b.new_block(), segment + 1, to),
            });
            b.function_mut()[block].terminator = terminator;
        }
        for blocks in &mut entries {
            blocks.sort_unstable();
            blocks.dedup();
        }
        entries
    }
}

/// Moves a block's collectives here, where only the threads that are `present` may vote.
fn hoist(b: &Builder, block: Block, present: Value) {
    let collectives = std::mem::take(&mut b.function_mut()[block].body);
    for &value in &collectives {
        let predicate = match b.op(value) {
            Op::Barrier(Barrier::Count | Barrier::Any) => Some(2),
            Op::Group(Group::Ballot) => Some(1),
            _ => None,
        };
        if let Some(index) = predicate {
            let vote = b.and(present, b.arg(value, index));
            b.function_mut()[value].args[index] = vote;
        }
        b.append(value);
    }
}
