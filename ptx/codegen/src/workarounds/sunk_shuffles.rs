//! For `Workaround::SunkShuffles`.

use ptx_ir::abi::Implicit;
use ptx_ir::analysis::{Cfg, Loops, defining_blocks};
use ptx_ir::{Function, Group, Op, Type, Value};
use rustc_hash::FxHashSet;

use crate::edit::rewrite;
use crate::opt::loops::make_reducible;

/// Gives a ballot, which the vendor's compiler never moves, to each shuffle that its loop has no use for.
pub(crate) fn keep_in_loops(function: &mut Function) {
    if !function.contains(|op| op == Op::Group(Group::Shuffle)) {
        return;
    }
    make_reducible(function);
    let sinkable = sinkable_shuffles(function);
    rewrite(function, |b, site| {
        sinkable.contains(&site.value).then_some(())?;
        let result = b.emit(site.op, Type::I32, &site.args);
        let ballot = b.group(Group::Ballot, &[site.args[0], b.eq(result, 0)]);
        let zero = b.resize_unsigned(b.implicit(Implicit::Zero), Type::I32);
        Some(b.xor(result, b.and(ballot, zero)))
    });
}

/// Of a chain of shuffles this gives only the last, which holds the others.
fn sinkable_shuffles(function: &Function) -> FxHashSet<Value> {
    let loops = Loops::of(&Cfg::of(function));
    let defining_blocks = defining_blocks(function);
    let mut held = FxHashSet::default();
    let hold = |held: &mut FxHashSet<Value>, args: &[Value], user| {
        let is_in_own_loop = |arg: &&Value| {
            let own = loops.around(defining_blocks[arg.index()]).next();
            own.is_some_and(|header| loops.contains(header, user))
        };
        held.extend(args.iter().filter(is_in_own_loop));
    };
    for header in loops.headers() {
        function[header].phis.iter().for_each(|&phi| hold(&mut held, &function[phi].args, header));
    }
    let mut sinkable = FxHashSet::default();
    for &block in loops.order().iter().rev().filter(|&&it| loops.around(it).next().is_some()) {
        let data = &function[block];
        hold(&mut held, data.terminator.args(), block);
        for &value in data.phis.iter().chain(&data.body).rev() {
            let op = function[value].op;
            let is_shuffle = op == Op::Group(Group::Shuffle);
            sinkable.extend((is_shuffle && !held.contains(&value)).then_some(value));
            if is_shuffle || op.has_side_effects() || held.contains(&value) {
                hold(&mut held, &function[value].args, block);
            }
        }
    }
    sinkable
}
