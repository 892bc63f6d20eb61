//! Confines the vectors of `ld.v4` and its like to their accesses: a load is taken apart at once, and
//! a store's vector is built just before it.

use ptx_ir::{Function, Op, Variable};
use rustc_hash::FxHashMap;

use crate::edit::rewrite;
use crate::opt::dce::dce;
use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;
use crate::opt::simplify_cfg::drop_unreachable;

pub(crate) fn split_vectors(function: &mut Function) {
    drop_unreachable(function);
    if function.blocks.iter().flat_map(|block| &block.phis).any(|&phi| function[phi].ty.is_vector())
    {
        reg2mem(function);
    }
    let mut elements: FxHashMap<Variable, Vec<Variable>> = FxHashMap::default();
    rewrite(function, |b, site| {
        let vector =
            [site.value].iter().chain(&site.args).copied().find(|&it| b.ty(it).is_vector())?;
        let ty = b.ty(vector);
        let mut elements_of = |variable| {
            let make = || (0..ty.lanes()).map(|_| b.variable(ty.lane())).collect();
            elements.entry(variable).or_insert_with(make).clone().into_iter()
        };
        match site.op {
            Op::Load(_) => Some(b.build_vector(&b.lanes_of(b.emit(site.op, ty, &site.args)))),
            Op::Store(_) => {
                let rebuilt = b.build_vector(&b.lanes_of(vector));
                b.function_mut()[site.value].args[1] = rebuilt;
                None
            }
            Op::Read(variable) => Some(
                b.build_vector(&elements_of(variable).map(|it| b.read(it)).collect::<Vec<_>>()),
            ),
            Op::Write(variable) => {
                elements_of(variable)
                    .zip(b.lanes_of(vector))
                    .for_each(|(it, value)| b.write(it, value));
                Some(vector)
            }
            op => b.fold(op, b.ty(site.value), &site.args),
        }
    });
    mem2reg(function);
    dce(function);
}
