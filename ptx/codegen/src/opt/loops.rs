//! Loop canonicalisation: gives every loop one entry and one latch. The analyses need that, and
//! vendors' compilers go wrong on anything else once sub-group operations are involved.

use ptx_ir::analysis::{Cfg, components, is_reducible, latches};
use ptx_ir::{Block, Builder, Function, Terminator, Type, Variable};

use super::mem2reg::mem2reg;
use super::reg2mem::{reg2mem, repair_ssa};
use super::simplify;
use super::simplify_cfg::drop_unreachable;
use crate::edit::{build, trampoline};

use rustc_hash::FxHashMap;

/// Sends all edges to the entries of a loop that has several through one new header.
pub(crate) fn make_reducible(function: &mut Function) {
    if !is_reducible(&Cfg::of(function)) {
        add_headers(function);
        repair_ssa(function);
    }
}

/// Returns the new headers, each with the variable that selects an entry. Definitions may then no
/// longer dominate their uses.
pub(crate) fn add_headers(function: &mut Function) -> Vec<(Block, Variable)> {
    let cfg = Cfg::of(function);
    let mut headers = Vec::new();
    reg2mem(function);
    let mut sources: Vec<Vec<Block>> =
        function.block_ids().map(|block| cfg.predecessors(block).to_vec()).collect();
    let mut regions = vec![cfg.reverse_postorder().to_vec()];
    build(function, |b| {
        while let Some(region) = regions.pop() {
            let cycles = cycles_in(&b.function(), &region);
            for mut cycle in cycles {
                cycle.sort();
                let inside = |block: &Block| cycle.binary_search(block).is_ok();
                let (entries, rest): (Vec<Block>, Vec<Block>) =
                    cycle.iter().partition(|block| !sources[block.index()].iter().all(inside));
                if entries.len() > 1 {
                    headers.push(add_header(b, &entries, &mut sources));
                }
                regions.push(rest);
            }
        }
    });
    debug_assert!(is_reducible(&Cfg::of(function)), "a loop still has several entries");
    headers
}

/// The sets of several blocks that reach each other within a region.
fn cycles_in(function: &Function, region: &[Block]) -> Vec<Vec<Block>> {
    let numbers: FxHashMap<Block, usize> = region.iter().copied().zip(0..).collect();
    let numbers = &numbers;
    let edges = region.iter().enumerate().flat_map(|(from, &block)| {
        let targets = function[block].terminator.targets().into_iter();
        targets.filter_map(move |to| Some((from, *numbers.get(&to)?)))
    });
    let cycles = components(region.len(), edges).into_iter().filter(|members| members.len() > 1);
    cycles.map(|members| members.into_iter().map(|member| region[member]).collect()).collect()
}

fn add_header(b: &Builder, entries: &[Block], sources: &mut [Vec<Block>]) -> (Block, Variable) {
    let (header, selector) = (b.new_block(), b.variable(Type::I32));
    let numbers: FxHashMap<Block, u32> = entries.iter().copied().zip(0..).collect();
    let mut redirected: Vec<Block> =
        entries.iter().flat_map(|entry| std::mem::take(&mut sources[entry.index()])).collect();
    redirected.sort();
    redirected.dedup();
    for source in redirected {
        let mut terminator = std::mem::take(&mut b.function_mut()[source].terminator);
        // A stub that edges from inside and outside the loop shared would be an entry itself.
        terminator.retarget(|to| {
            let Some(&number) = numbers.get(&to) else { return to };
            b.switch_to(b.new_block());
            b.write(selector, number);
            b.jump(header);
            b.current_block()
        });
        b.function_mut()[source].terminator = terminator;
    }
    b.switch_to(header);
    let cases = (1..).zip(entries[1..].iter().copied()).collect();
    b.terminate(Terminator::Switch { selector: b.read(selector), cases, default: entries[0] });
    (header, selector)
}

/// Lanes that take different back edges then meet before the next round.
pub(crate) fn unify_latches(function: &mut Function) {
    let cfg = Cfg::of(function);
    let headers: Vec<Block> =
        cfg.reverse_postorder().iter().copied().filter(|&h| latches(&cfg, h).count() > 1).collect();
    if headers.is_empty() {
        return;
    }
    reg2mem(function);
    for header in headers {
        let common = trampoline(function, header);
        for latch in latches(&cfg, header) {
            function[latch].terminator.retarget(|to| if to == header { common } else { to });
        }
    }
    mem2reg(function);
}

/// SPIR-V readers mishandle a phi that one switch reaches by several cases.
pub(crate) fn split_switch_edges(function: &mut Function) {
    let mut stubs = FxHashMap::default();
    for block in function.block_ids() {
        if !matches!(function[block].terminator, Terminator::Switch { .. }) {
            continue;
        }
        let mut terminator = std::mem::take(&mut function[block].terminator);
        terminator.retarget(|to| match function[to].phis.is_empty() {
            true => to,
            false => *stubs.entry((block, to)).or_insert_with(|| trampoline(function, to)),
        });
        function[block].terminator = terminator;
    }
    for block in function.block_ids() {
        for source in &mut function[block].phi_sources {
            *source = stubs.get(&(*source, block)).copied().unwrap_or(*source);
        }
    }
    drop_unreachable(function);
}

/// Threads that exit at different places then meet, which the analysis of divergence needs.
pub(crate) fn unify_exits(function: &mut Function) {
    let exits = function.exits();
    if exits.len() > 1 {
        let common = function.add_block();
        function[common].terminator = Terminator::Exit;
        exits.into_iter().for_each(|exit| function[exit].terminator = Terminator::Jump(common));
    }
}

/// Simplifies, and leaves the shape of control flow that the analyses take.
pub(crate) fn canonicalise(function: &mut Function) {
    simplify(function);
    make_reducible(function);
    unify_latches(function);
    unify_exits(function);
    drop_unreachable(function);
}
