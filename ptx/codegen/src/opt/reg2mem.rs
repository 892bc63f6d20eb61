//! reg2mem and SSA repair, which a pass runs before and after it rearranges control flow.

use super::mem2reg::{Usage, find_usage, mem2reg};
use super::simplify_cfg::drop_unreachable;
use crate::edit::{build, carry_in_variables};
use ptx_ir::analysis::{Cfg, Dominators, Loops};
use ptx_ir::{Block, Function, Op, SourceLocation, Type, Variable};

/// Replaces each phi by a variable that its sources write.
pub(crate) fn reg2mem(function: &mut Function) {
    let blocks = function.block_ids();
    build(function, |b| {
        for block in blocks {
            let phis = std::mem::take(&mut b.function_mut()[block].phis);
            let sources = std::mem::take(&mut b.function_mut()[block].phi_sources);
            for &phi in &phis {
                let variable = b.variable(b.ty(phi));
                let args = std::mem::take(&mut b.function_mut()[phi].args);
                b.function_mut()[phi].op = Op::Read(variable);
                for (&source, arg) in sources.iter().zip(args) {
                    b.switch_to(source);
                    b.write(variable, arg);
                }
            }
            b.function_mut()[block].body.splice(0..0, phis);
        }
    });
}

/// Restores SSA form where definitions no longer dominate their uses, though they still run first.
///
/// A variable that is set and read inside a loop must be set anew in each iteration before it is read.
/// It is then live only near its uses, not along every path that skips them.
pub(crate) fn repair_ssa(function: &mut Function) {
    drop_unreachable(function);
    let dominators = carry_undominated(function);
    let loops = Loops::of(&Cfg::of(function));
    let mut resets = vec![Vec::new(); function.blocks.len()];
    for (index, Usage { writers, readers }) in find_usage(function).into_iter().enumerate() {
        let covers = |&above: &Block| {
            let around = loops.around(above).next();
            readers.iter().all(|&it| it != above && around.is_none_or(|l| loops.contains(l, it)))
        };
        let common = writers.iter().chain(&readers).copied().reduce(|a, b| {
            dominators
                .chain(a)
                .find(|&above| dominators.dominates(above, b))
                .unwrap_or(Block::ENTRY)
        });
        if let Some(start) = common.and_then(|common| dominators.chain(common).find(covers)) {
            let zero = function.constant(function.variables[index], 0);
            let write = Op::Write(Variable::from_index(index));
            resets[start.index()].push(function.create(
                write,
                Type::Void,
                &[zero],
                SourceLocation::default(),
            ));
        }
    }
    for (block, resets) in function.blocks.iter_mut().zip(resets) {
        block.body.splice(0..0, resets);
    }
    mem2reg(function);
}

/// Puts in variables the values whose definitions do not dominate their uses.
pub(crate) fn carry_undominated(function: &mut Function) -> Dominators {
    let dominators = Dominators::of(&Cfg::of(function));
    carry_in_variables(function, |defined, used| !dominators.dominates(defined, used));
    dominators
}
