//! Splits each loop counter that differs between threads into its start and a part that they share.
//!
//! A CPU's compiler then sees which accesses are consecutive, and has less to save for each thread
//! at a barrier.

use ptx_ir::analysis::{Cfg, Loops, Strides, defining_blocks};
use ptx_ir::{Binary, Function, Group, Op, Value};
use rustc_hash::FxHashMap;

use crate::edit::{Replacements, build};

pub(crate) fn share_counters(function: &mut Function) {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let strides = Strides::of(function, &cfg, &loops);
    let defining_blocks = defining_blocks(function);
    let mut replacements = Replacements::default();
    build(function, |b| {
        for header in loops.headers() {
            let sources = b.function()[header].phi_sources.clone();
            let &[first, second] = &sources[..] else { continue };
            let back = usize::from(loops.contains(header, second));
            let latch = sources[back];
            if loops.contains(header, first) == loops.contains(header, second) {
                continue;
            }
            let is_barrier = |&value: &Value| b.op(value) == Op::Group(Group::Barrier);
            let mut blocks = loops.blocks(header).iter();
            let has_barrier = blocks.any(|&it| b.function()[it].body.iter().any(is_barrier));
            let step_of = |phi: Value| {
                let next = b.arg(phi, back);
                (b.op(next) == Op::Binary(Binary::Add)).then_some(())?;
                let side = (0..2).find(|&side| b.arg(next, side) == phi)?;
                let step = b.arg(next, 1 - side);
                let is_fixed = !loops.contains(header, *defining_blocks.get(step.index())?);
                let gains = has_barrier || !strides.is_uniform(phi);
                (is_fixed && strides.is_uniform(step) && gains).then_some(step)
            };
            let phis = std::mem::take(&mut b.function_mut()[header].phis);
            let body = std::mem::take(&mut b.function_mut()[header].body);
            let mut counters = FxHashMap::default();
            b.switch_to(header);
            for phi in phis {
                let Some(step) = step_of(phi) else {
                    b.function_mut()[header].phis.push(phi);
                    continue;
                };
                // One count of the rounds is the least to save at a barrier.
                let unit = if has_barrier { b.u64(1) } else { step };
                let counter = *counters.entry(unit).or_insert_with(|| {
                    let (ty, location) = (b.ty(unit), b.function()[phi].location);
                    b.function_mut().create(Op::Phi, ty, &[], location)
                });
                let progress = match has_barrier {
                    true => b.mul(b.resize_unsigned(counter, b.ty(step)), step),
                    false => counter,
                };
                replacements.insert(phi, b.add(b.arg(phi, 1 - back), progress));
            }
            body.into_iter().for_each(|value| b.append(value));
            b.switch_to(latch);
            for (step, counter) in counters {
                let mut args = [b.constant(b.ty(step), 0); 2];
                args[back] = b.add(counter, step);
                b.function_mut()[counter].args = args[..].into();
                b.function_mut()[header].phis.push(counter);
            }
        }
    });
    replacements.apply(function);
}
