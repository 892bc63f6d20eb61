//! Guesses which way neighbouring threads seldom go. A CPU's compiler runs both sides of a branch
//! under masks, and tests for an empty mask only before a side that it takes to be rare.

use ptx_ir::analysis::{Cfg, Loops, Strides};
use ptx_ir::{Binary, Comparison, Function, Op, Terminator, Value};

const MAX_DEPTH: u32 = 4;

pub(crate) fn mark_usual_outcomes(function: &mut Function) {
    let cfg = Cfg::of(function);
    let strides = Strides::of(function, &cfg, &Loops::of(&cfg));
    for block in function.block_ids() {
        if let Terminator::Branch { condition, .. } = function[block].terminator {
            function[block].usual_outcome = usual_outcome(function, &strides, condition, MAX_DEPTH);
        }
    }
}

/// Integers that differ between threads are seldom equal. A phi may be a flag, and tells nothing.
fn usual_outcome(function: &Function, strides: &Strides, test: Value, depth: u32) -> Option<bool> {
    let args = &function[test].args;
    match function[test].op {
        Op::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)) => {
            let is_flag = |&arg: &Value| matches!(function[arg].op, Op::Phi | Op::Select);
            let tells = !strides.is_uniform(test) && !args.iter().any(is_flag);
            tells.then_some(comparison == Comparison::NotEqual)
        }
        Op::Binary(op @ (Binary::And | Binary::Or)) => {
            let (decisive, depth) = (op == Binary::Or, depth.checked_sub(1)?);
            let mut outcomes = args.iter().map(|&arg| usual_outcome(function, strides, arg, depth));
            outcomes.any(|outcome| outcome == Some(decisive)).then_some(decisive)
        }
        _ => None,
    }
}
