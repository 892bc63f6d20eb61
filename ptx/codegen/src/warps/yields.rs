//! Lets other threads run while a loop spins.
//!
//! ```text
//! loop:                        loop:
//!   flag = load.volatile p       flag = load.volatile p
//!   branch flag, done, loop      branch flag, done, again
//!                              again:
//!                                rounds += 1
//!                                if rounds is large: yield
//!                                jump loop
//! ```

use ptx_ir::analysis::{Cfg, Loops, SpinLoop, spin_loops};
use ptx_ir::{Builder, Error, Group, Op, Space, Type, Value};

use crate::compilation::Compilation;
use crate::edit::build;
use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;
use crate::target::Workaround;

const ROUNDS_PER_TURN: u32 = 16;
/// A yield by a part of a warp ends its lock step, so it waits until the loop is unlikely to end.
const ROUNDS_BEFORE_SPLITTING: u32 = 1024;

pub(crate) fn insert_yields(compilation: &mut Compilation) -> Result<(), Error> {
    let is_alone = compilation.is_alone();
    let (function, is_forced) = (&mut compilation.function, compilation.variant.force_scheduled);
    let cfg = Cfg::of(function);
    let mut spinning = spin_loops(function, &cfg, &Loops::of(&cfg));
    // On Intel's CPU runtime only a grid of one row starts its blocks in order.
    compilation.interface.flat_grid = !spinning.is_empty();
    spinning.retain(|it| !it.has_barrier);
    if spinning.is_empty() || is_alone {
        return Ok(());
    }
    let reads_shared =
        |it: &SpinLoop| function[it.read].op.access().is_some_and(|it| it.space == Space::Shared);
    if compilation.target.needs(Workaround::SharedSpinLoops) && spinning.iter().any(reads_shared) {
        return Err(Error::unsupported(
            "it may wait on shared memory, which can go wrong with this driver",
        ));
    }
    reg2mem(function);
    build(function, |b| {
        for spin in &spinning {
            let location = b.function()[spin.read].location;
            b.set_location(location);
            let rounds = b.variable(Type::I32);
            for &source in cfg.predecessors(spin.header).iter().filter(|&&it| it != spin.latch) {
                b.switch_to(source);
                b.write(rounds, 0);
            }
            let again = b.new_block();
            let redirect = |to| if to == spin.header { again } else { to };
            b.function_mut()[spin.latch].terminator.retarget(redirect);
            b.switch_to(again);
            b.write(rounds, b.add(b.read(rounds), 1));
            yield_if_due(b, b.read(rounds), is_forced);
            b.jump(spin.header);
        }
    });
    mem2reg(function);
    Ok(())
}

fn yield_if_due(b: &Builder, rounds: Value, is_forced: bool) {
    let forced = b.bool(is_forced);
    b.if_then(b.or(b.eq(b.rem_unsigned(rounds, ROUNDS_PER_TURN), 0), forced), || {
        let is_whole = b.eq(b.group(Group::ActiveLanes, &[]), u32::MAX);
        let is_stuck = b.ge_unsigned(rounds, ROUNDS_BEFORE_SPLITTING);
        b.if_then(b.or(b.or(is_whole, is_stuck), forced), || b.emit(Op::Yield, Type::Void, &[]));
    });
}
