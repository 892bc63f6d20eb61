//! Splits each induction variable that differs between lanes into its start and a uniform counter.
//! The accesses that step with it are then seen to be consecutive, and a warp has less to save.
//!
//! ```text
//! p = phi [start, p + 128]      n = phi [0, n + 128]
//!                               p = start + n
//! ```

use ptx_ir::analysis::{Assumptions, Cfg, Loops, Uniformity, defining_blocks};
use ptx_ir::{Binary, Block, BlockShape, Function, Op, Value};
use rustc_hash::FxHashMap;

use crate::edit::{Replacements, build};

struct Induction {
    header: Block,
    phi: Value,
    /// The position of the latch among the phi's two sources.
    back: usize,
    step: Value,
}

pub(crate) fn share_counters(function: &mut Function, shape: BlockShape) {
    let inductions = find_inductions(function, shape);
    let mut replacements = Replacements::default();
    let mut counters = FxHashMap::default();
    build(function, |b| {
        for Induction { header, phi, back, step } in inductions {
            let counter = *counters.entry((header, step)).or_insert_with(|| {
                let counter = b.function_mut().copy(phi);
                let latch = b.function()[header].phi_sources[back];
                b.switch_to(latch);
                let mut args = [b.constant(b.ty(step), 0); 2];
                args[back] = b.add(counter, step);
                b.function_mut()[counter].args = args[..].into();
                b.function_mut()[header].phis.push(counter);
                counter
            });
            let body = std::mem::take(&mut b.function_mut()[header].body);
            b.switch_to(header);
            replacements.insert(phi, b.add(b.arg(phi, 1 - back), counter));
            b.function_mut()[header].body.extend(body);
            b.function_mut()[header].phis.retain(|&it| it != phi);
        }
    });
    replacements.apply(function);
}

fn find_inductions(function: &Function, shape: BlockShape) -> Vec<Induction> {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    if loops.headers().next().is_none() {
        return Vec::new();
    }
    let given = Assumptions::of_warp(shape);
    let uniformity = Uniformity::of(function, &cfg, &loops, given);
    let defining_blocks = defining_blocks(function);
    let induction = |header: Block, phi: Value| {
        let &[_, second] = &function[header].phi_sources[..] else { return None };
        let back = usize::from(loops.contains(header, second));
        let next = &function[function[phi].args[back]];
        (next.op == Op::Binary(Binary::Add)).then_some(())?;
        let step = next.args[1 - next.args.iter().position(|&it| it == phi)?];
        let gains = !loops.contains(header, defining_blocks[step.index()])
            && uniformity.facts(step, header).is_uniform()
            && !uniformity.at_definition(phi).is_uniform();
        gains.then_some(Induction { header, phi, back, step })
    };
    let phis = loops
        .headers()
        .flat_map(|header| function[header].phis.iter().map(move |&phi| (header, phi)));
    phis.filter_map(|(header, phi)| induction(header, phi)).collect()
}
