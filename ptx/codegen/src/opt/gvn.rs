//! Global value numbering (GVN): folds constants, and computes equal values once.

use ptx_ir::analysis::{Cfg, Dominators};
use ptx_ir::{Arguments, Block, Builder, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

use crate::edit::{Replacements, build};

/// Returns whether anything was replaced.
pub(crate) fn gvn(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let dominators = Dominators::of(&cfg);
    let mut replacements = Replacements::default();
    let mut known: FxHashMap<(Op, Type, Arguments), (Block, Value)> = FxHashMap::default();
    build(function, |b| {
        for block in dominators.preorder(&cfg) {
            b.switch_to(block);
            drop_trivial_phis(b, block, &mut replacements);
            let body = std::mem::take(&mut b.function_mut()[block].body);
            for value in body {
                replacements.update(&mut b.function_mut()[value].args);
                let instruction = b.function()[value].clone();
                b.set_location(instruction.location);
                let same =
                    b.fold(instruction.op, instruction.ty, &instruction.args).or_else(|| {
                        instruction.op.is_pure().then_some(())?;
                        let key = (instruction.op, instruction.ty, instruction.args);
                        let first = known.entry(key).or_insert((block, value));
                        if !dominators.dominates(first.0, block) {
                            *first = (block, value);
                        }
                        (first.1 != value).then_some(first.1)
                    });
                match same {
                    Some(same) => replacements.insert(value, same),
                    None => b.append(value),
                }
            }
        }
    });
    replacements.apply(function);
    !replacements.is_empty()
}

fn drop_trivial_phis(b: &Builder, block: Block, replacements: &mut Replacements) {
    let mut function = b.function_mut();
    let mut phis = std::mem::take(&mut function[block].phis);
    phis.retain(|&phi| {
        replacements.update(&mut function[phi].args);
        let mut others = function[phi].args.iter().filter(|&&arg| arg != phi);
        let only = others.next().filter(|&first| others.all(|arg| arg == first));
        only.inspect(|&&only| replacements.insert(phi, only)).is_none()
    });
    function[block].phis = phis;
}
