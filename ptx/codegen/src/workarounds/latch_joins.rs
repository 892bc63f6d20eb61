//! For `Workaround::LatchJoins`. Sends the exits of a loop through its latch, which then post-dominates
//! every branch in it.
//!
//! ```text
//! loop:                          loop:
//!   if c: jump latch               if c: way = 0; jump latch
//!   if d: jump after               way = d ? 1 : 0
//! latch: jump loop               latch: switch way, 1 -> after, loop
//! ```

use ptx_ir::analysis::{Cfg, Dominators, Loops, latches};
use ptx_ir::{Block, Builder, Function, Terminator, Type};

use super::hide;
use crate::edit::build;
use crate::opt::loops::make_reducible;
use crate::opt::reg2mem::{reg2mem, repair_ssa};

pub(crate) fn leave_at_latches(function: &mut Function) {
    make_reducible(function);
    // A round changes no loop inside another that it changes.
    loop {
        let cfg = Cfg::of(function);
        let (loops, dominators) = (Loops::of(&cfg), Dominators::of(&cfg));
        let mut chosen: Vec<Block> = Vec::new();
        for &header in loops.order().iter().filter(|&&block| loops.is_header(block)) {
            let is_inside = chosen.last().is_some_and(|&outer| loops.contains(outer, header));
            if !is_inside && has_way_round_exits(&cfg, &loops, &dominators, header) {
                chosen.push(header);
            }
        }
        if chosen.is_empty() {
            return;
        }
        reg2mem(function);
        build(function, |b| chosen.iter().for_each(|&header| add_latch(b, &loops, header)));
        repair_ssa(function);
    }
}

/// Whether all exits lie behind one block, and an iteration may skip that block.
fn has_way_round_exits(cfg: &Cfg, loops: &Loops, dominators: &Dominators, header: Block) -> bool {
    let common = loops.exits(cfg, header).map(|edge| edge.0).reduce(|first, second| {
        dominators.chain(first).find(|&it| dominators.dominates(it, second)).unwrap_or(header)
    });
    common.is_some_and(|it| latches(cfg, header).any(|latch| !dominators.dominates(it, latch)))
}

fn add_latch(b: &Builder, loops: &Loops, header: Block) {
    let (latch, way) = (b.new_block(), b.variable(Type::I32));
    let mut exits = Vec::new();
    for &block in loops.blocks(header) {
        let mut terminator = std::mem::take(&mut b.function_mut()[block].terminator);
        terminator.retarget(|to| {
            if to != header && loops.contains(header, to) {
                return to;
            }
            if to != header {
                exits.push(to);
            }
            b.switch_to(b.new_block());
            b.write(way, if to == header { 0 } else { exits.len() as u32 });
            b.jump(latch);
            b.current_block()
        });
        b.function_mut()[block].terminator = terminator;
    }
    b.switch_to(latch);
    let cases = (1..).zip(exits).collect();
    // The compiler would otherwise thread the jumps, and so bring the old shape back.
    let selector = hide(b, b.read(way));
    b.terminate(Terminator::Switch { selector, cases, default: header });
}
