//! Lets each warp wait where it is. That serves where all warps reach each barrier together, and on
//! devices whose sub-groups progress independently.
//!
//! ```text
//! if x: a; barrier; b      if x: a; tell alive; barrier; b
//! exit                     repeat: barrier; while some warp is alive
//! ```

use ptx_ir::abi::Implicit;
use ptx_ir::analysis::Cfg;
use ptx_ir::{Barrier, Block, Builder, Function, Group, Op, Terminator, Type, Value};

use super::meeting::{Meeting, News, outcome};
use super::{has_barriers, has_votes, has_yields};
use crate::compilation::Compilation;
use crate::edit::{build, rewrite};
use crate::interface::Form;
use crate::legalise::traps::has_faulted;
use crate::opt::loops::unify_exits;
use crate::opt::mem2reg::mem2reg;
use crate::target::{Progress, Workaround};

pub(crate) fn wait_in_place(compilation: &mut Compilation) {
    let has_yields = has_yields(compilation);
    let waits_natively = has_yields && compilation.waits_natively();
    let is_unoptimised = waits_natively
        && matches!(compilation.interface.form, Form::Scheduled { .. })
        && compilation.target.needs(Workaround::SplitBarriers)
        && has_barrier_after_yield(&compilation.function);
    compilation.interface.unoptimised |= is_unoptimised;
    if has_yields {
        rewrite(&mut compilation.function, |b, site| {
            // Only the optimiser of NVIDIA's assembler makes a spin loop give way to the other lanes.
            if site.op == Op::Yield && is_unoptimised {
                b.emit(Op::Sleep, Type::Void, &[]);
            }
            (site.op == Op::Yield).then(|| exit_on_fault(b))
        });
    }
    if waits_natively {
        hide_barriers(&mut compilation.function);
    }
    let is_loose = (compilation.has_loose_barriers || has_yields) && has_barriers(compilation);
    // OpenCL's own votes would take shared memory that the program may need.
    let has_votes = has_votes(compilation);
    if compilation.progress() == Progress::Lanes || !is_loose && !has_votes {
        return;
    }
    let meeting = Meeting::new(compilation, has_votes);
    let function = &mut compilation.function;
    rewrite(function, |b, site| {
        let Op::Barrier(barrier) = site.op else { return None };
        let votes = matches!(barrier, Barrier::Any | Barrier::Count);
        meeting.start_round(b);
        if is_loose {
            meeting.tell(b, News::Alive);
        }
        if votes {
            meeting.vote(b, site.args[2]);
        }
        let passed = b.group(Group::Barrier, &[]);
        Some(if votes { outcome(b, b.ty(site.value), meeting.count_votes(b)) } else { passed })
    });
    unify_exits(function);
    for exit in function.exits().into_iter().filter(|_| is_loose) {
        build(function, |b| {
            b.switch_to(exit);
            b.function_mut()[exit].terminator = Terminator::Open;
            b.repeat_while(|| {
                meeting.start_round(b);
                if has_votes {
                    meeting.vote(b, b.bool(false));
                }
                b.group(Group::Barrier, &[]);
                meeting.has_heard(b, News::Alive)
            });
            b.terminate(Terminator::Exit);
        });
    }
    mem2reg(function);
}

fn has_barrier_after_yield(function: &Function) -> bool {
    let ops = |block: Block| function[block].body.iter().map(|&value| function[value].op);
    let cfg = Cfg::of(function);
    let reaches_barrier = cfg.reaching(|block| ops(block).any(|op| matches!(op, Op::Barrier(_))));
    let yields = |block| ops(block).any(|op| op == Op::Yield);
    cfg.reverse_postorder().iter().any(|&block| yields(block) && reaches_barrier[block.index()])
}

/// The thread that a spin loop waits for may have trapped.
fn exit_on_fault(b: &Builder) -> Value {
    let faulted = has_faulted(b);
    b.if_then(faulted, || b.terminate(Terminator::Exit));
    faulted
}

/// NVIDIA's assembler reconverges a warp ahead of a barrier that all its lanes are sure to reach. A lane
/// that waits there never writes what another spins for.
fn hide_barriers(function: &mut Function) {
    rewrite(function, |b, site| {
        let Op::Barrier(_) = site.op else { return None };
        let ty = b.ty(site.value);
        let is_reached = b.eq(b.implicit(Implicit::Zero), 0);
        if ty == Type::Void {
            b.if_then(is_reached, || _ = b.emit(site.op, ty, &site.args));
            return Some(is_reached);
        }
        let result = b.variable(ty);
        b.if_then(is_reached, || b.write(result, b.emit(site.op, ty, &site.args)));
        Some(b.read(result))
    });
    mem2reg(function);
}
