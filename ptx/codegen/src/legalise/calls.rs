//! Merges the functions that were not inlined into the kernel, since OpenCL has no recursion.
//!
//! A call becomes a jump, and a return becomes a switch over the function's call sites. Whatever is
//! live across a call waits in the caller's frame. Frames are static, except that recursive
//! functions take theirs from the stack.

use ptx_ir::abi::Fault;
use ptx_ir::analysis::live_into;
use ptx_ir::{
    Binary, Block, Builder, Function, FunctionId, Op, StackSlot, Terminator, Type, Value, Variable,
};

use super::frames::{LOCAL, Layout, STACK_ALIGN, load_local, store_local};
use crate::edit::{after_definitions, build, replace_uses, rewrite};
use crate::opt::inline::{Spliced, find_recursive, splice};
use crate::opt::loops::add_headers;
use crate::opt::mem2reg::variables_live_at;
use crate::opt::reg2mem::{carry_undominated, reg2mem};
use crate::opt::simplify_cfg::drop_unreachable;

use rustc_hash::{FxHashMap, FxHashSet};

/// Calls make loops with many entries. With more, the phis at their headers outweigh the rest of the code.
const MAX_CALLS_WITH_PHIS: usize = 32;

/// Returns the kernel, and the stack that one frame of each recursive function takes.
pub(crate) fn merge(mut functions: Vec<Function>) -> (Function, u32) {
    if functions.len() == 1 {
        return (functions.remove(0), 0);
    }
    let is_recursive = find_recursive(&functions);
    functions.iter_mut().for_each(spill_across_calls);
    let mut kernel = functions.remove(0);
    let mut stack_bytes = 0u32;
    let mut callees = FxHashMap::default();
    let frame_pointer = kernel.add_variable(Type::I32);
    build(&mut kernel, |b| {
        for (index, function) in (1..).zip(&functions) {
            let callee = Subroutine::add(b, function, is_recursive[index], frame_pointer);
            stack_bytes = stack_bytes.saturating_add(callee.frame_bytes);
            callees.insert(FunctionId::from_index(index), callee);
        }
    });
    link_calls(&mut kernel, &mut callees);
    if callees.values().map(|it| it.continuations.len()).sum::<usize>() > MAX_CALLS_WITH_PHIS {
        make_reducible_without_phis(&mut kernel, frame_pointer);
    }
    (kernel, stack_bytes)
}

/// What is live at one entry of a loop goes to memory, so that the edges to the others need not carry it.
fn make_reducible_without_phis(kernel: &mut Function, frame_pointer: Variable) {
    drop_unreachable(kernel);
    let (headers, selectors): (FxHashSet<Block>, Vec<Variable>) =
        add_headers(kernel).into_iter().unzip();
    carry_undominated(kernel);
    let mut demoted = variables_live_at(kernel, &headers);
    selectors.iter().chain([&frame_pointer]).for_each(|it| _ = demoted.remove(it));
    let mut slots: FxHashMap<Variable, StackSlot> = FxHashMap::default();
    rewrite(kernel, |b, site| {
        let (Op::Read(variable) | Op::Write(variable)) = site.op else { return None };
        let ty = b.function().variables[demoted.get(&variable)?.index()];
        let slot = *slots.entry(variable).or_insert_with(|| b.slot(ty.bytes(), ty.bytes()));
        let Some(&stored) = site.args.first() else {
            return Some(load_local(b, ty, b.slot_address(slot)));
        };
        store_local(b, b.slot_address(slot), stored);
        Some(stored)
    });
}

struct Subroutine {
    body: Spliced,
    entry: Block,
    /// The number of the call site, on entry and on return.
    site: Variable,
    continuations: Vec<Block>,
    frame_bytes: u32,
}

impl Subroutine {
    fn add(b: &Builder, function: &Function, is_recursive: bool, frame_pointer: Variable) -> Self {
        let first_slot = b.function().slots.len();
        b.function_mut().slots.extend(&function.slots);
        let body = splice(b, function, first_slot);
        let [return_site, caller_frame] = [(); 2].map(|()| b.slot(4, 4));
        let (entry, site) = (b.new_block(), b.variable(Type::I32));
        let frame = is_recursive.then(|| {
            let used = body.blocks.iter().flat_map(|&block| b.function()[block].body.clone());
            let used = used.filter_map(|value| match b.op(value) {
                Op::SlotAddress(slot) => Some(slot),
                _ => None,
            });
            Layout::of(&b.function().slots, used.chain([return_site, caller_frame]))
        });

        b.switch_to(entry);
        if let Some(frame) = &frame {
            let (caller, top) = (b.read(frame_pointer), b.emit(Op::StackPointer, Type::I32, &[]));
            let start = b.and(b.add(top, frame.align - 1), !(frame.align - 1));
            b.write(frame_pointer, start);
            let end = b.add(start, frame.size.next_multiple_of(STACK_ALIGN));
            b.emit(Op::SetStackPointer, Type::Void, &[end]);
            b.store(LOCAL, b.add(start, frame.offset(caller_frame)), caller);
        }
        let address_of = |slot| match &frame {
            Some(frame) => b.add(b.read(frame_pointer), frame.offset(slot)),
            None => b.slot_address(slot),
        };
        b.store(LOCAL, address_of(return_site), b.read(site));
        b.jump(body.entry);

        b.switch_to(body.exit);
        b.write(site, b.load(LOCAL, Type::I32, address_of(return_site)));
        if let Some(frame) = &frame {
            b.emit(Op::SetStackPointer, Type::Void, &[b.read(frame_pointer)]);
            b.write(frame_pointer, b.load(LOCAL, Type::I32, address_of(caller_frame)));
            body.blocks
                .iter()
                .for_each(|&block| move_slots_to_frame(b, block, frame, frame_pointer));
        }
        let frame_bytes = frame.map_or(0, |frame| frame.size);
        Self { body, entry, site, continuations: Vec::new(), frame_bytes }
    }
}

fn move_slots_to_frame(b: &Builder, block: Block, frame: &Layout, frame_pointer: Variable) {
    b.switch_to(block);
    let body = std::mem::take(&mut b.function_mut()[block].body);
    for value in body {
        if let Op::SlotAddress(slot) = b.op(value) {
            let args = [b.read(frame_pointer), b.u32(frame.offset(slot))];
            let instruction = &mut b.function_mut()[value];
            instruction.op = Op::Binary(Binary::Add);
            instruction.args = args[..].into();
        }
        b.append(value);
    }
}

fn link_calls(kernel: &mut Function, callees: &mut FxHashMap<FunctionId, Subroutine>) {
    let result_of = |value: Value| {
        let Op::Result(index) = kernel[value].op else { return None };
        let Op::Call(id) = kernel[kernel[value].args[0]].op else { return None };
        Some((value, callees[&id].body.results[index as usize]))
    };
    let results: FxHashMap<Value, Variable> = kernel.body_values().filter_map(result_of).collect();
    rewrite(kernel, |b, site| match site.op {
        Op::Call(id) => {
            let callee = callees.get_mut(&id)?;
            callee.body.parameters.iter().zip(&site.args).for_each(|(&to, &arg)| b.write(to, arg));
            b.write(callee.site, callee.continuations.len() as u32);
            b.jump(callee.entry);
            b.switch_to(b.new_block());
            callee.continuations.push(b.current_block());
            Some(b.u32(0))
        }
        _ => results.get(&site.value).map(|&result| b.read(result)),
    });
    let mut callees: Vec<_> = callees.iter().collect();
    callees.sort_by_key(|(id, _)| **id);
    build(kernel, |b| {
        for (_, callee) in callees {
            b.switch_to(callee.body.exit);
            b.terminate(match callee.continuations.split_last() {
                Some((&default, rest)) => {
                    let cases = (0..).zip(rest.iter().copied()).collect();
                    Terminator::Switch { selector: b.read(callee.site), cases, default }
                }
                None => Terminator::Trap(Fault::BadCall),
            });
        }
    });
}

/// Leaves no value live across a call, and no phi.
fn spill_across_calls(function: &mut Function) {
    read_arguments_first(function);
    let mut continuations = Vec::new();
    rewrite(function, |b, site| {
        // The call's results follow it into the new block.
        matches!(site.op, Op::Call(_)).then(|| {
            let call = b.emit(site.op, Type::Void, &site.args);
            b.continue_in(b.new_block());
            continuations.push(b.current_block());
            call
        })
    });
    let crossing: FxHashSet<Value> =
        live_into(function, &continuations).into_iter().map(|(value, _)| value).collect();
    let mut slots: FxHashMap<Value, StackSlot> = FxHashMap::default();
    replace_uses(function, |b, value| {
        if !crossing.contains(&value) || b.ty(value) == Type::Void {
            return value;
        }
        let (op, ty) = (b.op(value), b.ty(value));
        if op.is_pure() && b.function()[value].args.is_empty() && !matches!(op, Op::Argument(_)) {
            return b.emit(op, ty, &[]);
        }
        let slot = *slots.entry(value).or_insert_with(|| b.slot(ty.bytes(), ty.bytes()));
        load_local(b, ty, b.slot_address(slot))
    });
    after_definitions(function, |b, value| {
        if let Some(&slot) = slots.get(&value) {
            store_local(b, b.slot_address(slot), value);
        }
    });
    reg2mem(function);
}

/// A recursive call overwrites the variables that carry the arguments.
fn read_arguments_first(function: &mut Function) {
    let mut arguments = Vec::new();
    for block in &mut function.blocks {
        let is_argument =
            |value: &mut Value| matches!(function.instructions[value.index()].op, Op::Argument(_));
        arguments.extend(block.body.extract_if(.., is_argument));
    }
    function[Block::ENTRY].body.splice(0..0, arguments);
}
