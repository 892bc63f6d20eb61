//! Inlining, of every call except to functions that recurse or are too large to copy.

use ptx_ir::analysis::components;
use ptx_ir::{Block, Builder, Function, FunctionId, Op, StackSlot, Terminator, Value, Variable};

use crate::edit::{Replacements, build, copy_blocks};
use crate::expand::expanded_size;
use rustc_hash::FxHashMap;

/// Inlining may grow any kernel to this many instructions, and a larger one by this factor.
const FREE_SIZE: u64 = 400_000;
/// A lone thread gains little from copies, and the vendor's build time grows faster than size.
const FREE_SIZE_ALONE: u64 = 20_000;
const MAX_GROWTH: u64 = 3;
/// A kernel that recurses pays for subroutines anyway, so past this size it grows by a quarter only.
const FREE_SIZE_WITH_RECURSION: u64 = 10_000;

/// The kernel comes first. Functions that nothing calls any more are dropped. None may have phis.
pub(crate) fn inline(functions: &[Function], one_thread: bool) -> Vec<Function> {
    let free_size = if one_thread { FREE_SIZE_ALONE } else { FREE_SIZE };
    let is_kept = CallGraph::of(functions).choose_kept(free_size);
    let kept: Vec<usize> = (0..functions.len()).filter(|&index| is_kept[index]).collect();
    let finish = |&index: &usize| {
        let mut function = functions[index].clone();
        inline_into(&mut function, functions, &is_kept);
        for instruction in &mut function.instructions {
            if let Op::Call(callee) = &mut instruction.op {
                *callee = FunctionId::from_index(kept.partition_point(|&it| it < callee.index()));
            }
        }
        function
    };
    kept.iter().map(finish).collect()
}

/// For each function, whether it can call itself.
pub(crate) fn find_recursive(functions: &[Function]) -> Vec<bool> {
    CallGraph::of(functions).recursive
}

struct CallGraph {
    /// One entry for each call.
    callees: Vec<Vec<usize>>,
    sizes: Vec<u64>,
    recursive: Vec<bool>,
    callees_first: Vec<usize>,
}

impl CallGraph {
    fn of(functions: &[Function]) -> Self {
        let callees_of = |function: &Function| {
            let callee = |value: Value| match function[value].op {
                Op::Call(callee) => Some(callee.index()),
                _ => None,
            };
            function.body_values().filter_map(callee).collect()
        };
        let callees: Vec<Vec<usize>> = functions.iter().map(callees_of).collect();
        let edges =
            callees.iter().enumerate().flat_map(|(from, to)| to.iter().map(move |&to| (from, to)));
        let groups = components(functions.len(), edges);
        let mut recursive = vec![false; functions.len()];
        for group in &groups {
            for &member in group {
                recursive[member] = group.len() > 1 || callees[member].contains(&member);
            }
        }
        let size_of = |function: &Function| {
            let sizes = function.instructions.iter().map(|it| expanded_size(it.op));
            sizes.sum::<u64>() + function.blocks.len() as u64
        };
        let sizes = functions.iter().map(size_of).collect();
        Self { callees, sizes, recursive, callees_first: groups.concat() }
    }

    /// Keeps ever smaller functions until the rest fits.
    fn choose_kept(&self, free_size: u64) -> Vec<bool> {
        let size: u64 = self.sizes.iter().sum();
        let budget = if self.recursive.contains(&true) {
            FREE_SIZE_WITH_RECURSION.max(size + size / 4)
        } else {
            free_size.max(MAX_GROWTH * size)
        };
        let mut call_counts = vec![0; self.sizes.len()];
        self.callees.iter().flatten().for_each(|&callee| call_counts[callee] += 1);
        let mut largest_copied = budget;
        loop {
            let mut kept = self.recursive.clone();
            kept[0] = true;
            let mut sizes = self.sizes.clone();
            let mut total = 0u64;
            for &index in &self.callees_first {
                let inlined = self.callees[index].iter().filter(|&&callee| !kept[callee]);
                sizes[index] = inlined.fold(sizes[index], |sum, &c| sum.saturating_add(sizes[c]));
                kept[index] |= call_counts[index] > 1 && sizes[index] > largest_copied;
                total = total.saturating_add(if kept[index] { sizes[index] } else { 0 });
            }
            if total <= budget || largest_copied == 0 {
                return kept;
            }
            largest_copied /= 2;
        }
    }
}

fn inline_into(root: &mut Function, functions: &[Function], kept: &[bool]) {
    let mut inliner = Inliner {
        pending: root.block_ids().collect(),
        first_slots: FxHashMap::default(),
        replacements: Replacements::default(),
    };
    build(root, |b| {
        while let Some(block) = inliner.pending.pop() {
            let body = std::mem::take(&mut b.function_mut()[block].body);
            let terminator = std::mem::take(&mut b.function_mut()[block].terminator);
            b.switch_to(block);
            let mut results: FxHashMap<Value, Vec<Variable>> = FxHashMap::default();
            for value in body {
                match b.op(value) {
                    Op::Call(id) if !kept[id.index()] => {
                        results.insert(value, inliner.expand(b, value, id, &functions[id.index()]));
                    }
                    Op::Result(index) if results.contains_key(&b.arg(value, 0)) => {
                        let result = b.read(results[&b.arg(value, 0)][index as usize]);
                        inliner.replacements.insert(value, result);
                    }
                    _ => b.append(value),
                }
            }
            b.terminate(terminator);
        }
    });
    inliner.replacements.apply(root);
}

struct Inliner {
    /// Blocks that may hold calls.
    pending: Vec<Block>,
    /// No two copies of a function are active at once, so they share their slots.
    first_slots: FxHashMap<FunctionId, usize>,
    replacements: Replacements,
}

impl Inliner {
    /// Goes on after the call, and returns the variables that hold its results.
    fn expand(
        &mut self,
        b: &Builder,
        call: Value,
        id: FunctionId,
        callee: &Function,
    ) -> Vec<Variable> {
        let first_slot = *self.first_slots.entry(id).or_insert_with(|| {
            let slots = &mut b.function_mut().slots;
            slots.extend(&callee.slots);
            slots.len() - callee.slots.len()
        });
        let args = b.function()[call].args.clone();
        let copy = splice(b, callee, first_slot);
        copy.parameters.iter().zip(args).for_each(|(&parameter, arg)| b.write(parameter, arg));
        b.jump(copy.entry);
        b.switch_to(copy.exit);
        self.pending.extend(copy.blocks);
        copy.results
    }
}

/// A function's body inside another's.
pub(crate) struct Spliced {
    pub(crate) entry: Block,
    /// An open block that all returns jump to.
    pub(crate) exit: Block,
    pub(crate) blocks: Vec<Block>,
    pub(crate) parameters: Vec<Variable>,
    pub(crate) results: Vec<Variable>,
}

/// Copies a function without phis into the one being built. Its slots must be there already.
pub(crate) fn splice(b: &Builder, callee: &Function, first_slot: usize) -> Spliced {
    let first_variable = b.function().variables.len();
    b.function_mut().variables.extend(&callee.variables);
    let moved = |variable: Variable| Variable::from_index(first_variable + variable.index());
    let [parameters, results] = [&callee.parameters, &callee.results]
        .map(|types| types.iter().map(|&ty| b.variable(ty)).collect::<Vec<_>>());
    let originals: Vec<Block> = callee.block_ids().collect();
    let copies = copy_blocks(&mut b.function_mut(), Some(callee), &originals, |op| match op {
        Op::Read(variable) => Op::Read(moved(variable)),
        Op::Write(variable) => Op::Write(moved(variable)),
        Op::SlotAddress(slot) => Op::SlotAddress(StackSlot::from_index(first_slot + slot.index())),
        Op::Argument(index) => Op::Read(parameters[index as usize]),
        op => op,
    });
    let blocks: Vec<Block> = originals.iter().map(|block| copies[block]).collect();
    let (caller, exit) = (b.current_block(), b.new_block());
    for &block in &blocks {
        let terminator = b.function()[block].terminator.clone();
        if let Terminator::Return(values) = terminator {
            b.switch_to(block);
            results.iter().zip(values).for_each(|(&result, value)| b.write(result, value));
            b.jump(exit);
        }
    }
    b.switch_to(caller);
    Spliced { entry: blocks[0], exit, blocks, parameters, results }
}
