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
//!
//! A short loop runs its first rounds in a copy, whose values need not survive a yield.

use ptx_ir::analysis::{Cfg, Loops, SpinLoop, spin_loops};
use ptx_ir::{Block, Builder, Comparison, Error, Function, Group, Op, Space, Type, Value};

use rustc_hash::FxHashMap;

use super::lone_spinners::find_lone_spinners;
use super::versioning::copy_regions;
use crate::compilation::Compilation;
use crate::edit::{build, rewrite};
use crate::legalise::traps::has_faulted;
use crate::opt::loops::unify_latches;
use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;
use crate::opt::simplify;
use crate::target::{Progress, Workaround};

const ROUNDS_PER_TURN: u32 = 16;
/// One short of a multiple of that, so that a yield follows soon.
const ROUNDS_IN_COPY: u32 = 31;
const MAX_COPIED: usize = 100;
/// A yield by a part of a warp ends its lock step, so it waits until the loop is unlikely to end.
const ROUNDS_BEFORE_SPLITTING: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    Always,
    /// Other warps run only when this one yields.
    Soon,
    /// They run anyway, and a yield is for the warp's other lanes, and to notice a fault.
    Late,
}

pub(crate) fn insert_yields(compilation: &mut Compilation) -> Result<(), Error> {
    let is_alone = compilation.is_alone();
    let pace = match compilation.progress() {
        _ if compilation.variant.force_scheduled => Pace::Always,
        Progress::None => Pace::Soon,
        _ => Pace::Late,
    };
    let wants_copies = pace != Pace::Always && !compilation.waits_natively();
    let (shape, function) = (compilation.variant.shape(), &mut compilation.function);
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let mut spinning = spin_loops(function, &cfg, &loops);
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
    let lone = match pace {
        Pace::Always => FxHashMap::default(),
        _ => find_lone_spinners(function, &cfg, &loops, shape, &spinning),
    };
    let is_short = |blocks: &&[Block]| {
        let size: usize = blocks.iter().map(|&it| function[it].body.len()).sum();
        wants_copies
            && size <= MAX_COPIED
            && !blocks[1..].iter().any(|&it| loops.is_header(it))
            && !blocks
                .iter()
                .flat_map(|&it| &function[it].body)
                .any(|&it| matches!(function[it].op, Op::Warp(_) | Op::Barrier(_)))
    };
    let short: Vec<Vec<Block>> = spinning
        .iter()
        .filter(|it| !lone.contains_key(&it.header))
        .map(|it| loops.blocks(it.header))
        .filter(is_short)
        .map(Vec::from)
        .collect();
    reg2mem(function);
    let copies: FxHashMap<Block, Block> =
        copy_regions(function, &short).into_iter().flatten().collect();
    build(function, |b| {
        for spin in &spinning {
            count_rounds(b, spin, &cfg, &copies, |rounds| match lone.get(&spin.header) {
                Some(&bypass) => leave_on_fault(b, rounds, bypass),
                None => yield_if_due(b, rounds, pace),
            });
        }
    });
    mem2reg(function);
    unify_latches(function);
    Ok(())
}

fn count_rounds(
    b: &Builder,
    spin: &SpinLoop,
    cfg: &Cfg,
    copies: &FxHashMap<Block, Block>,
    after_round: impl FnOnce(Value),
) {
    let location = b.function()[spin.read].location;
    b.set_location(location);
    let redirect = |source: Block, from: Block, to: Block| {
        for &block in [&source].into_iter().chain(copies.get(&source)) {
            b.function_mut()[block].terminator.retarget(|it| if it == from { to } else { it });
        }
    };
    let (rounds, start, again) = (b.variable(Type::I32), b.new_block(), b.new_block());
    for &source in cfg.predecessors(spin.header).iter().filter(|&&it| it != spin.latch) {
        redirect(source, spin.header, start);
    }
    b.switch_to(start);
    b.write(rounds, 0);
    b.jump(*copies.get(&spin.header).unwrap_or(&spin.header));
    if let Some(&header) = copies.get(&spin.header) {
        b.switch_to(b.new_block());
        redirect(spin.latch, header, b.current_block());
        b.write(rounds, b.add(b.read(rounds), 1));
        b.branch(b.lt_unsigned(b.read(rounds), ROUNDS_IN_COPY), header, spin.header);
    }
    redirect(spin.latch, spin.header, again);
    b.switch_to(again);
    b.write(rounds, b.add(b.read(rounds), 1));
    after_round(b.read(rounds));
    b.jump(spin.header);
}

/// The block that the loop waits for may have trapped. An exit here would leave the others at their barrier.
fn leave_on_fault(b: &Builder, rounds: Value, bypass: Block) {
    b.if_then(b.eq(b.rem_unsigned(rounds, ROUNDS_BEFORE_SPLITTING), 0), || {
        b.if_then(has_faulted(b), || b.jump(bypass));
    });
}

fn yield_if_due(b: &Builder, rounds: Value, pace: Pace) {
    let pause = || _ = b.emit(Op::Yield, Type::Void, &[]);
    let every = |period: u32| b.eq(b.rem_unsigned(rounds, period), 0);
    match pace {
        Pace::Always => pause(),
        Pace::Late => b.if_then(every(ROUNDS_BEFORE_SPLITTING), pause),
        Pace::Soon => b.if_then(every(ROUNDS_PER_TURN), || {
            let is_whole = b.eq(b.group(Group::ActiveLanes, &[]), u32::MAX);
            b.if_then(b.or(is_whole, b.ge_unsigned(rounds, ROUNDS_BEFORE_SPLITTING)), pause);
        }),
    }
}

/// Where no yield can split a warp, this leaves a kernel free to run at any width. The program's own
/// `activemask` is still a warp operation.
pub(super) fn drop_tests_of_wholeness(function: &mut Function) {
    if function.contains(|op| op == Op::Yield) {
        rewrite(function, |b, site| {
            let is_test = site.op == Op::Compare(Comparison::Equal)
                && b.op(site.args[0]) == Op::Group(Group::ActiveLanes);
            is_test.then(|| b.bool(true))
        });
        simplify(function);
    }
}
