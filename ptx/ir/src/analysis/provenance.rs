//! Pointer provenance: traces each global address back to the kernel's arguments.

use rustc_hash::FxHashSet;

use super::Cfg;
use crate::abi::{Argument, Implicit, Reach};
use crate::{Binary, Function, Op, RuntimeCall, Space, Type, Value};

/// The function's parameters and hidden values have become `arguments`.
pub fn reach(function: &Function, arguments: &[Argument]) -> Reach {
    let addresses = |wanted: fn(Op) -> bool| -> Vec<Value> {
        let is_global = |op: Op| op.access().is_some_and(|access| access.space == Space::Global);
        let accesses = function.body_values().map(|value| &function[value]);
        accesses.filter(|it| is_global(it.op) && wanted(it.op)).map(|it| it.args[0]).collect()
    };
    let all = addresses(|_| true);
    let atomic = addresses(|op| matches!(op, Op::Atomic(..)));
    let is_based = based_on_arguments(function, arguments);
    // `printf` reads the strings that its arguments point to.
    let prints = function.contains(|op| op == Op::RuntimeCall(RuntimeCall::Print));
    Reach {
        is_unbounded: prints || all.iter().any(|address| !is_based[address.index()]),
        parameters: parameters_in(function, arguments, all),
        atomic_parameters: parameters_in(function, arguments, atomic),
    }
}

/// How a value passes on the provenance of its operands.
enum Flow<'a> {
    /// One operand is the pointer.
    Sum(&'a [Value]),
    /// It is one of the operands.
    Choice(&'a [Value]),
    Argument(Argument),
    Opaque,
}

fn flow<'a>(function: &'a Function, arguments: &[Argument], value: Value) -> Flow<'a> {
    let instruction = &function[value];
    match instruction.op {
        _ if instruction.ty != Type::I64 => Flow::Opaque,
        Op::Binary(Binary::Add) | Op::PtrAdd => Flow::Sum(&instruction.args),
        Op::Binary(Binary::Sub) => Flow::Sum(&instruction.args[..1]),
        Op::Select => Flow::Choice(&instruction.args[1..]),
        Op::Phi => Flow::Choice(&instruction.args),
        Op::KernelArgument(index) => match arguments[index as usize] {
            // These are added to offsets that lead into other allocations.
            Argument::Hidden(Implicit::Zero | Implicit::Textures) => Flow::Opaque,
            argument => Flow::Argument(argument),
        },
        _ => Flow::Opaque,
    }
}

/// For each value, whether it has an argument among its terms on every path. Values start as based,
/// so that a pointer which steps through a loop stays so.
fn based_on_arguments(function: &Function, arguments: &[Argument]) -> Vec<bool> {
    let mut is_based = vec![false; function.instructions.len()];
    let cfg = Cfg::of(function);
    let blocks = cfg.reverse_postorder().iter().map(|&block| &function[block]);
    let values: Vec<Value> =
        blocks.flat_map(|it| it.phis.iter().chain(&it.body)).copied().collect();
    values.iter().for_each(|value| is_based[value.index()] = true);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &value in &values {
            let holds = match flow(function, arguments, value) {
                Flow::Sum(terms) => terms.iter().any(|term| is_based[term.index()]),
                Flow::Choice(choices) => choices.iter().all(|choice| is_based[choice.index()]),
                Flow::Argument(_) => true,
                Flow::Opaque => false,
            };
            changed |= is_based[value.index()] != holds;
            is_based[value.index()] = holds;
        }
    }
    is_based
}

/// The offsets of the parameters that are terms of some of these values, in order.
fn parameters_in(function: &Function, arguments: &[Argument], mut pending: Vec<Value>) -> Vec<u32> {
    let mut seen = FxHashSet::default();
    let mut offsets = Vec::new();
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        match flow(function, arguments, value) {
            Flow::Sum(operands) | Flow::Choice(operands) => pending.extend(operands),
            Flow::Argument(Argument::Parameter { offset, .. }) => offsets.push(offset),
            Flow::Argument(_) | Flow::Opaque => {}
        }
    }
    offsets.sort_unstable();
    offsets.dedup();
    offsets
}
