//! What every thread runs in the guarded form, whether or not it has work there.

use ptx_ir::analysis::{Loops, defining_blocks};
use ptx_ir::{Block, Function, Group, Instruction, Op, Space, Terminator, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::regions::Region;
use crate::edit::replace_uses;

/// The collectives, and the arithmetic that leads up to each shuffle. A guard would cost more than
/// that does, and would hide which lane the shuffle reads.
pub(crate) fn run_by_all(
    function: &Function,
    is_collective: impl Fn(Op) -> bool,
) -> FxHashSet<Value> {
    const MAX_LEAD: usize = 24;
    let mut values = FxHashSet::default();
    for block in &function.blocks {
        let mut lead = 0;
        for &value in block.body.iter().rev() {
            let op = function[value].op;
            let is_member = is_collective(op) || lead > 0 && op.is_speculatable();
            values.extend(is_member.then_some(value));
            lead = match op {
                Op::Group(Group::Shuffle) => MAX_LEAD,
                _ if is_member => lead.saturating_sub(1),
                _ => 0,
            };
        }
    }
    values
}

/// Moves to the entry what depends only on the launch and the thread, if another block uses it.
/// Carried past a guard, it could no longer be seen to be the same in neighbouring threads.
pub(crate) fn hoist_invariants(function: &mut Function, loops: &Loops, regions: &[Region]) {
    let defining_blocks = defining_blocks(function);
    let mut is_invariant: Vec<bool> =
        function.instructions.iter().map(|it| matches!(it.op, Op::Constant(_))).collect();
    let mut pending: Vec<Value> = Vec::new();
    for &block in loops.order() {
        for &value in &function[block].body {
            let Instruction { op, args, .. } = &function[value];
            let is_fixed_load = op.access().is_some_and(|it| it.space == Space::Parameter)
                && function.as_constant(args[0]).is_some();
            is_invariant[value.index()] = (op.is_speculatable() || is_fixed_load)
                && args.iter().all(|arg| is_invariant[arg.index()]);
        }
    }
    for &block in regions.iter().flat_map(|region| &region.blocks) {
        let data = &function[block];
        let args =
            data.body.iter().flat_map(|&it| &function[it].args).chain(data.terminator.args());
        pending.extend(
            args.filter(|it| is_invariant[it.index()] && defining_blocks[it.index()] != block),
        );
    }
    let mut moving = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if defining_blocks[value.index()] != Block::ENTRY && moving.insert(value) {
            pending.extend(&function[value].args);
        }
    }
    for &block in loops.order() {
        let moved: Vec<Value> =
            function[block].body.extract_if(.., |value| moving.contains(value)).collect();
        function[Block::ENTRY].body.extend(moved);
    }
}

/// A thread that has left a loop still passes its collectives while others go round. So for uses
/// after the loop, it copies each result in the rounds that are its own.
pub(crate) fn keep_last_results(
    function: &mut Function,
    loops: &Loops,
    collectives: &FxHashSet<Block>,
) {
    let mut copies = FxHashMap::default();
    let always = function.constant(Type::Bool, 1);
    for block in function.block_ids().filter(|block| collectives.contains(block)) {
        let Some(header) = loops.around(block).next() else { continue };
        let Terminator::Jump(after) = function[block].terminator else { continue };
        let mut kept = Vec::new();
        for value in function[block].body.clone() {
            let Instruction { ty, location, .. } = function[value];
            if ty != Type::Void {
                let copy = function.create(Op::Select, ty, &[always, value, value], location);
                copies.insert(value, (header, copy));
                kept.push(copy);
            }
        }
        function[after].body.splice(0..0, kept);
    }
    replace_uses(function, |b, value| match copies.get(&value) {
        Some(&(header, copy)) if !loops.contains(header, b.current_block()) => copy,
        _ => value,
    });
}
