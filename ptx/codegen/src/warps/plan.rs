//! Decides whether a kernel needs to be a coroutine, and where it may have to suspend.

use ptx_ir::analysis::{Agreement, Assumptions, Cfg, Loops, Uniformity};
use ptx_ir::{Barrier, Block, BlockShape, Function, Op, Value, WARP_SIZE, Warp};
use rustc_hash::FxHashSet;

use super::pairing::Pairing;
use super::versioning::{Region, find_regions};
use crate::compilation::Compilation;
use crate::interface::Form;
use crate::target::Warps;

/// Each round can find that more code runs with a split warp.
const MAX_ROUNDS: usize = 4;

pub(crate) struct Plan {
    pub(crate) form: Form,
    pub(super) is_coroutine: bool,
    /// The warp operations that must test whether their partners are there.
    pub(super) tested: FxHashSet<Value>,
    /// The barriers and yields at which lanes stop for the scheduler. At the others the whole warp stops.
    pub(super) stops: FxHashSet<Value>,
    /// The operations that all lanes of a warp reach in the same order, and leave together.
    pub(super) joining: FxHashSet<Value>,
    /// The instructions that lanes may run at different times, though they took the same branches.
    pub(super) split: FxHashSet<Value>,
    /// Where one test can stand for many.
    pub(super) regions: Vec<Region>,
    /// The racy loads whose lanes must all take what the first has read.
    pub(super) broadcast: FxHashSet<Value>,
}

pub(super) fn waits_for_lanes(op: Op) -> bool {
    matches!(op, Op::Warp(op) if op != Warp::ActiveMask)
}

pub(super) fn is_barrier(op: Op) -> bool {
    matches!(op, Op::Barrier(_))
}

fn is_stop(op: Op) -> bool {
    is_barrier(op) || op == Op::Yield
}

/// A barrier that may be for a part of the block.
pub(super) fn find_counted_barrier(function: &Function, shape: BlockShape) -> Option<Value> {
    let whole_block = shape.threads().map(|threads| u64::from(threads.next_multiple_of(WARP_SIZE)));
    function.body_values().find(|&value| {
        let Op::Barrier(barrier) = function[value].op else { return false };
        let count = function.as_constant(function[value].args[1]);
        barrier == Barrier::Arrive || count.is_none() || count != Some(0) && count != whole_block
    })
}

/// On a GPU the lanes of a racy load may see different stores. For a scalar, [`Plan::broadcast`] sees to that.
pub(super) fn is_simultaneous(
    compilation: &Compilation,
    split: &FxHashSet<Value>,
    value: Value,
) -> bool {
    let may_differ =
        is_racy_on_gpu(compilation, value) && compilation.function[value].ty.is_vector();
    !split.contains(&value) && !may_differ
}

fn is_racy_on_gpu(compilation: &Compilation, value: Value) -> bool {
    matches!(compilation.function[value].op, Op::Load(it) if it.is_volatile())
        && compilation.target.features.warps == Warps::Linear
}

impl Plan {
    pub(crate) fn of(compilation: &Compilation) -> Self {
        let function = &compilation.function;
        let cfg = &Cfg::of(function);
        let planner = Planner { compilation, function, cfg, loops: &Loops::of(cfg) };
        if !function.contains(|op| is_stop(op) || waits_for_lanes(op)) {
            return Self::direct(Form::Direct);
        }
        if compilation.variant.force_scheduled {
            return planner.assume_nothing(scheduled("it is forced".into()));
        }
        let tangled = || scheduled("its control flow is too tangled to analyse".into());
        let mut split = FxHashSet::default();
        if compilation.waits_natively() {
            return Self::direct(planner.assuming(&split).map_or_else(tangled, |plan| plan.form));
        }
        for _ in 0..MAX_ROUNDS {
            let Some(plan) = planner.assuming(&split) else { break };
            if plan.split.is_subset(&split) {
                return plan;
            }
            split.extend(plan.split);
        }
        planner.assume_nothing(tangled())
    }

    fn direct(form: Form) -> Self {
        let [tested, stops, joining, split, broadcast] = Default::default();
        Self {
            form,
            is_coroutine: false,
            tested,
            stops,
            joining,
            split,
            regions: Vec::new(),
            broadcast,
        }
    }
}

fn scheduled(reason: String) -> Form {
    Form::Scheduled { reason }
}

struct Planner<'a> {
    compilation: &'a Compilation<'a>,
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
}

impl Planner<'_> {
    fn assume_nothing(&self, form: Form) -> Plan {
        let values = || self.function.body_values();
        Plan {
            form,
            is_coroutine: true,
            tested: values().filter(|&it| waits_for_lanes(self.function[it].op)).collect(),
            stops: values().filter(|&it| is_stop(self.function[it].op)).collect(),
            joining: FxHashSet::default(),
            split: values().collect(),
            regions: Vec::new(),
            broadcast: FxHashSet::default(),
        }
    }

    fn assuming(&self, split: &FxHashSet<Value>) -> Option<Plan> {
        let Self { compilation, function, cfg, loops } = *self;
        let given = Assumptions {
            shape: compilation.variant.shape(),
            lanes: WARP_SIZE,
            widest: if function.contains(is_barrier) { Agreement::Block } else { Agreement::Warp },
            is_simultaneous: &|value| is_simultaneous(compilation, split, value),
        };
        let uniformity = Uniformity::of(function, cfg, loops, given);
        if uniformity.is_tangled() {
            return None;
        }
        let pairing = Pairing::of(function, cfg, loops, &uniformity)?;
        let reason = self.reason_to_wait(&pairing);
        let is_coroutine = reason.is_some() || !pairing.dividing.is_empty();
        let unpaired = |it| self.blame("barrier", it, "may pair with another one");
        let form = match reason.or(pairing.unpaired_barrier.map(unpaired)) {
            Some(reason) => scheduled(reason),
            None if pairing.skipped_barrier.is_some() => Form::Guarded,
            None => Form::Direct,
        };
        let plan = if is_coroutine {
            self.follow_splits(form, &pairing, &uniformity)
        } else {
            Plan::direct(form)
        };
        let is_broadcast = |&it: &Value| {
            is_racy_on_gpu(compilation, it) && uniformity.at_definition(it).is_uniform()
        };
        Some(Plan { broadcast: function.body_values().filter(is_broadcast).collect(), ..plan })
    }

    fn reason_to_wait(&self, pairing: &Pairing) -> Option<String> {
        let function = self.function;
        if let Some(barrier) = find_counted_barrier(function, self.compilation.variant.shape()) {
            return Some(self.blame("barrier", barrier, "may be for a part of the block"));
        }
        if let Some(spin) = function.body_values().find(|it| pairing.partial_yields.contains(it)) {
            return Some(self.blame(
                "loop around the access",
                spin,
                "may wait for a thread of its own block",
            ));
        }
        let contested = function.body_values().find(|it| pairing.contested.contains(it))?;
        Some(self.blame(
            "warp operation",
            contested,
            "may pair with lanes that took another branch",
        ))
    }

    /// Names an instruction for the user.
    fn blame(&self, what: &str, value: Value, problem: &str) -> String {
        match self.function[value].location.line {
            0 => format!("a {what} {problem}"),
            line => format!("the {what} on line {line} {problem}"),
        }
    }

    /// A warp may be split from where some of its lanes suspend, up to an operation that joins it.
    fn follow_splits(&self, form: Form, pairing: &Pairing, uniformity: &Uniformity) -> Plan {
        let mut plan = Plan { is_coroutine: true, ..Plan::direct(form) };
        let mut starts_split = vec![false; self.cfg.size()];
        let mut pending: Vec<Block> = self.cfg.reverse_postorder().to_vec();
        while let Some(block) = pending.pop() {
            let was_split = starts_split[block.index()];
            if self.follow_block(block, was_split, pairing, &mut plan) {
                let mut is_new =
                    |next: &&Block| !std::mem::replace(&mut starts_split[next.index()], true);
                pending.extend(self.cfg.successors(block).iter().filter(&mut is_new));
            }
        }
        let count = |block: Block| {
            let body = || self.function[block].body.iter();
            let stops = body().any(|&it| is_stop(self.function[it].op));
            (!stops).then(|| body().filter(|it| plan.tested.contains(it)).count())
        };
        let regions = find_regions(
            self.function,
            self.loops,
            uniformity,
            |it| pairing.uneven_loops.contains(&it),
            count,
        );
        Plan { regions, ..plan }
    }

    /// Returns whether the warp may be split at the block's end.
    fn follow_block(
        &self,
        block: Block,
        mut is_split: bool,
        pairing: &Pairing,
        plan: &mut Plan,
    ) -> bool {
        let function = self.function;
        for &value in &function[block].body {
            let op = function[value].op;

            let is_tested = waits_for_lanes(op) && (is_split || pairing.contested.contains(&value));
            plan.split.extend((is_split || is_tested).then_some(value));
            plan.tested.extend(is_tested.then_some(value));
            let is_whole = !is_split
                && !pairing.dividing.contains(&value)
                && !pairing.partial_yields.contains(&value);
            if is_stop(op) {
                if is_whole && self.compilation.barrier_table.is_none() {
                    continue;
                }
                plan.stops.insert(value);
            }
            let names_all = match op {
                Op::Barrier(_) | Op::Warp(Warp::Align { .. }) => true,
                Op::Warp(_) if is_tested => {
                    function.as_constant(function[value].args[0]) == Some(u32::MAX.into())
                }
                Op::Yield => is_whole,
                _ => continue,
            };
            let joins = names_all && !pairing.is_unordered[block.index()];
            plan.joining.extend(joins.then_some(value));
            is_split = !joins && !matches!(op, Op::Warp(Warp::Align { .. }));
        }
        is_split
    }
}
