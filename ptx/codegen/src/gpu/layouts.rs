//! Keeps matrices in the layout of the matrix units, by cancelling rearrangements against each other, also
//! round loops.
//!
//! ```text
//! loop: s = phi 0, t                    loop: s = phi 0, t
//!   t = back (systolic a, b, there s)     t = systolic a, b, s
//! store t                               store (back t)
//! ```

use std::collections::BTreeMap;

use ptx_ir::analysis::{Agreement, Assumptions, Cfg, Loops, Uniformity, defining_blocks};
use ptx_ir::{BitOrder, Block, BlockShape, Builder, Conversion, Function, Group, Op, Type, Value};
use rustc_hash::FxHashMap;

use crate::edit::{Replacements, build, rewrite};
use crate::opt::simplify;

/// Each round moves rearrangements out of one more loop or branch.
const MAX_ROUNDS: usize = 6;

/// With `may_split`, lanes may be apart in code that they all run.
pub(crate) fn cancel_rearrangements(function: &mut Function, shape: BlockShape, may_split: bool) {
    if !function.contains(|op| matches!(op, Op::Group(Group::Rearrange(_)))) {
        return;
    }
    for round in 0..=MAX_ROUNDS {
        cancel(function);
        simplify(function);
        if may_split || round == MAX_ROUNDS || !move_across_phis(function, shape) {
            break;
        }
    }
}

fn without_bitcast(function: &Function, value: Value) -> Value {
    match function[value].op {
        Op::Convert(Conversion::Bitcast) if !function[function[value].args[0]].ty.is_vector() => {
            function[value].args[0]
        }
        _ => value,
    }
}

/// The words that a vector is built of.
fn words_of(function: &Function, vector: Value) -> Option<Vec<Value>> {
    let words = function[vector].args.iter().map(|&it| without_bitcast(function, it));
    (function[vector].op == Op::BuildVector).then(|| words.collect())
}

/// The vector whose elements these are.
fn whole_of(function: &Function, words: &[Value]) -> Option<Value> {
    let whole = *function[words[0]].args.first()?;
    let is_in_place = |(index, &word): (u8, &Value)| {
        function[word].op == Op::ExtractElement(index) && function[word].args[0] == whole
    };
    ((0..).zip(words).all(is_in_place) && function[whole].ty.lanes() as usize == words.len())
        .then_some(whole)
}

fn cancel(function: &mut Function) {
    let mut known = FxHashMap::default();
    rewrite(function, |b, site| {
        let ty = b.ty(site.value);
        let Op::Group(Group::Rearrange(mut order)) = site.op else {
            let words = words_of(&b.function(), site.value)?;
            return whole_of(&b.function(), &words).filter(|&it| b.ty(it) == ty);
        };
        let mut source = site.args[0];
        let words = words_of(&b.function(), source);
        if words.is_some_and(|it| it.iter().all(|&word| b.as_constant(word) == Some(0))) {
            return Some(b.constant(ty, 0));
        }
        if let Op::Group(Group::Rearrange(earlier)) = b.op(source) {
            (source, order) = (b.arg(source, 0), earlier.then(order));
        }
        if order == BitOrder::UNCHANGED && b.ty(source) == ty {
            return Some(source);
        }
        let rearrange = || b.emit(Op::Group(Group::Rearrange(order)), ty, &[source]);
        Some(*known.entry((b.current_block(), source, order, ty)).or_insert_with(rearrange))
    });
}

/// Phis of one block whose words are rearranged together.
struct Web {
    block: Block,
    phis: Vec<Value>,
    order: BitOrder,
}

fn find_webs(function: &Function, shape: BlockShape) -> Vec<Web> {
    let cfg = Cfg::of(function);
    let (loops, defining_blocks) = (Loops::of(&cfg), defining_blocks(function));
    let given = Assumptions::of_warp(shape);
    let uniformity = Uniformity::of(function, &cfg, &loops, given);
    let is_whole = |block: &Block| uniformity.presence(*block) >= Agreement::Warp;
    let mut is_taken = vec![false; function.instructions.len()];
    let mut web_of = |phis: Vec<Value>, order: BitOrder| {
        let block = defining_blocks[phis[0].index()];
        let gains = |edge: usize| {
            let words: Vec<Value> =
                phis.iter().map(|&it| without_bitcast(function, function[it].args[edge])).collect();
            whole_of(function, &words).is_some()
                || words.iter().all(|&it| function[it].op == Op::Phi)
        };
        let sources = &function[block].phi_sources;
        (phis.iter().all(|&it| function[it].op == Op::Phi && defining_blocks[it.index()] == block)
            && sources.iter().chain([&block]).all(is_whole)
            && (0..sources.len()).any(gains)
            && phis.iter().all(|it| !std::mem::replace(&mut is_taken[it.index()], true)))
        .then_some(Web { block, phis, order })
    };
    let mut webs = Vec::new();
    for value in function.body_values() {
        let Op::Group(Group::Rearrange(order)) = function[value].op else { continue };
        let source = function[value].args[0];
        let words =
            words_of(function, source).filter(|_| function[source].ty == function[value].ty);
        webs.extend(words.and_then(|phis| web_of(phis, order)));
    }
    // Where a loop's sums leave it, they meet those of the paths round it.
    for block in &function.blocks {
        for edge in 0..block.phi_sources.len() {
            let mut parts: BTreeMap<Value, BTreeMap<u8, Value>> = BTreeMap::new();
            for &phi in &block.phis {
                let word = &function[without_bitcast(function, function[phi].args[edge])];
                if let Op::ExtractElement(index) = word.op {
                    parts.entry(word.args[0]).or_default().insert(index, phi);
                }
            }
            for (whole, phis) in parts {
                let Op::Group(Group::Rearrange(order)) = function[whole].op else { continue };
                let ty = function[whole].ty;
                if ty == Type::vector(Type::I32, phis.len().max(2))
                    && phis.len() > 1
                    && ty == function[function[whole].args[0]].ty
                {
                    webs.extend(web_of(phis.into_values().collect(), order.inverse()));
                }
            }
        }
    }
    webs
}

/// Returns whether there was anything to move.
fn move_across_phis(function: &mut Function, shape: BlockShape) -> bool {
    let (webs, mut replacements) = (find_webs(function, shape), Replacements::default());
    build(function, |b| {
        let rearrange =
            |words: Value, order| b.emit(Op::Group(Group::Rearrange(order)), b.ty(words), &[words]);
        for Web { block, phis, order } in &webs {
            let variable = b.variable(Type::vector(Type::I32, phis.len()));
            let sources = b.function()[*block].phi_sources.clone();
            for (edge, source) in sources.into_iter().enumerate() {
                b.switch_to(source);
                let words: Vec<Value> = phis.iter().map(|&it| b.bits_of(b.arg(it, edge))).collect();
                b.write(variable, rearrange(b.build_vector(&words), *order));
            }
            at_start(b, *block, || {
                for (&phi, word) in
                    phis.iter().zip(b.lanes_of(rearrange(b.read(variable), order.inverse())))
                {
                    replacements.insert(phi, b.bitcast(word, b.ty(phi)));
                }
            });
        }
    });
    replacements.apply(function);
    simplify(function);
    !webs.is_empty()
}

fn at_start(b: &Builder, block: Block, emit: impl FnOnce()) {
    let body = std::mem::take(&mut b.function_mut()[block].body);
    b.switch_to(block);
    emit();
    b.function_mut()[block].body.extend(body);
}
