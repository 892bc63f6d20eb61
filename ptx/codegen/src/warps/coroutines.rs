//! Cuts a kernel at each point where lanes may suspend, and puts it under the [`Scheduler`].
//!
//! ```text
//! x = shuffle mask, v, lane     if mask names a live lane that is not active:
//!                                 save what is live, post the shuffle, stop
//!                               resumed:
//!                                 restore, x = what the scheduler found
//!                               else:
//!                                 x = shuffle mask, v, lane
//! ```

use ptx_ir::analysis::{Agreement, Assumptions, Cfg, Facts, Loops, Uniformity};
use ptx_ir::{
    Barrier, Binary, Block, Builder, Conversion, Function, Group, Op, Terminator, Type, Value,
    Variable, WARP_SIZE, Warp,
};

use super::plan::{Plan, is_simultaneous};
use super::routes::Routes;
use super::scheduler::Scheduler;
use super::spill::{self, LocalMemory, Point};
use super::words::{broadcast_first, from_bits, shuffled, to_bits};
use super::{versioning, yields};
use crate::compilation::Compilation;
use crate::edit::{build, copy_blocks, rewrite};
use crate::interface::Form;

use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;
use crate::target::Warps;

use rustc_hash::{FxHashMap, FxHashSet};

/// Beyond this many saves and restores, and one for each instruction, values become resident.
const SPARE_SAVES: usize = 2000;
/// Values in registers need phis at each point. With more than this, a GPU's compiler takes minutes.
const MAX_SAVES_IN_REGISTERS: usize = 100;

pub(crate) fn suspend(compilation: &mut Compilation) {
    let plan = Plan::of(compilation);
    compilation.interface.form = plan.form.clone();
    compilation.is_coroutine = plan.is_coroutine;
    // With a table, all warps go through the scheduler's barriers together.
    compilation.has_loose_barriers =
        plan.form != Form::Direct && compilation.barrier_table.is_none();
    let function = &mut compilation.function;
    let alive = versioning::add_untested_copies(function, &plan.regions);
    broadcast_loads(function, &plan);
    if !plan.is_coroutine {
        return yields::drop_tests_of_wholeness(function);
    }
    let tests = insert_tests(function, &plan, alive);
    let points = spill::isolate_points(function, |value, _| {
        plan.stops.contains(&value) || tests.parked.contains_key(&value)
    });
    recompute_cheap_values(compilation, &points);
    let ops = points.iter().map(|point| compilation.function[point.op].op).collect();
    let scheduler = Scheduler::new(&mut compilation.function, ops, compilation.barrier_table);
    let resumption = |point: &Point| {
        let original = tests.parked.get(&point.original).unwrap_or(&point.original);
        match compilation.function[point.op].op {
            _ if plan.joining.contains(original) => Resumption::Whole,
            Op::Warp(Warp::Align { .. }) => Resumption::Mixed,
            _ => Resumption::Alike(None),
        }
    };
    let mut resumptions: Vec<Resumption> = points.iter().map(resumption).collect();
    let uniform = find_uniform_values(compilation, &plan, &points, &resumptions);
    // A CPU's vectors hardly stay in registers anyway, and restoring them would need many phis.
    let is_on_cpu = compilation.target.features.warps == Warps::Absent;
    let saves: usize =
        spill::live_across(&compilation.function, &points).iter().map(|it| it.1.len()).sum();
    let prefers_memory = |value, number| {
        (is_on_cpu || saves > MAX_SAVES_IN_REGISTERS) && !uniform.contains_key(&(value, number))
    };
    let carried = carry_values(compilation, &points, prefers_memory, |b, number, value, loaded| {
        let is_result = value == points[number].op;
        let own = if is_result { result_of(b, value, &scheduler) } else { loaded };
        match uniform.get(&(value, number)) {
            Some(&facts) => resumptions[number].make_uniform(b, own, facts, &scheduler),
            None => own,
        }
    });
    post_waits(&mut compilation.function, &points, &tests, &scheduler);
    rewire(&mut compilation.function, &points, &resumptions, carried, &scheduler);
}

fn broadcast_loads(function: &mut Function, plan: &Plan) {
    if !plan.broadcast.is_empty() {
        rewrite(function, |b, site| {
            let load = || b.emit(site.op, b.ty(site.value), &site.args);
            plan.broadcast.contains(&site.value).then(|| broadcast_first(b, load()))
        });
    }
}

struct Tests {
    /// For each copy of a warp operation that parks its lanes, the original.
    parked: FxHashMap<Value, Value>,
    /// Instructions that stand for the live lanes, until there is a scheduler to ask.
    alive: FxHashSet<Value>,
}

fn insert_tests(function: &mut Function, plan: &Plan, alive: FxHashSet<Value>) -> Tests {
    let mut tests = Tests { parked: FxHashMap::default(), alive };
    rewrite(function, |b, site| {
        plan.tested.contains(&site.value).then_some(())?;
        let ty = b.ty(site.value);
        let mask = site.args.first().copied().unwrap_or_else(|| b.u32(u32::MAX));
        let [alive, active] = [(); 2].map(|()| b.group(Group::ActiveLanes, &[]));
        tests.alive.insert(alive);
        let perform = || {
            let result = b.emit(site.op, ty, &site.args);
            (result, if ty == Type::Void { mask } else { result })
        };
        let park = || {
            let (op, result) = perform();
            tests.parked.insert(op, site.value);
            result
        };
        let is_missing = b.ne(b.and(b.and(mask, alive), b.not(active)), 0);
        Some(b.choose(is_missing, Type::I32, park, || perform().1))
    });
    mem2reg(function);
    tests
}

fn analyse<T>(
    compilation: &Compilation,
    is_simultaneous: &dyn Fn(Value) -> bool,
    examine: impl FnOnce(&Loops, &Uniformity) -> T,
) -> T {
    let cfg = Cfg::of(&compilation.function);
    let loops = Loops::of(&cfg);
    let given = Assumptions {
        shape: compilation.variant.shape(),
        lanes: WARP_SIZE,
        widest: Agreement::Warp,
        is_simultaneous,
    };
    examine(&loops, &Uniformity::of(&compilation.function, &cfg, &loops, given))
}

/// A CPU's code is only fast if affine values are still seen to be so after a point.
fn recompute_cheap_values(compilation: &mut Compilation, points: &[Point]) {
    let stepping = match compilation.target.features.warps {
        Warps::Linear => FxHashSet::default(),
        Warps::Absent => analyse(compilation, &|_| true, |loops, it| {
            stepping_values(&compilation.function, loops, it)
        }),
    };
    spill::rematerialise(&mut compilation.function, points, |value| stepping.contains(&value));
}

/// The values that a CPU makes uniform again, each with the number of its point. Where lanes are
/// compared a guess will do, and elsewhere it takes a proof.
fn find_uniform_values(
    compilation: &Compilation,
    plan: &Plan,
    points: &[Point],
    resumptions: &[Resumption],
) -> FxHashMap<(Value, usize), Facts> {
    let function = &compilation.function;
    let mut uniform: FxHashMap<(Value, usize), Facts> = FxHashMap::default();
    // Frame pointers differ between lanes, so a kernel that recurses gains little for a longer build.
    if compilation.target.features.warps == Warps::Linear || compilation.interface.uses_stack {
        return uniform;
    }
    let ops: FxHashSet<Value> = points.iter().map(|point| point.op).collect();
    // The active lanes decide only whether to suspend, which changes no value.
    let is_proven = |value: Value| {
        function[value].op == Op::Group(Group::ActiveLanes)
            || !ops.contains(&value) && is_simultaneous(compilation, &plan.split, value)
    };
    let live = spill::live_across(function, points);
    for is_compared in [false, true] {
        analyse(
            compilation,
            &|value| is_compared && !ops.contains(&value) || is_proven(value),
            |_, uniformity| {
                for (value, numbers) in &live {
                    let numbers = numbers.iter().filter(|&&it| {
                        matches!(resumptions[it], Resumption::Alike(_)) == is_compared
                    });
                    let facts = numbers.map(|&it: &usize| {
                        ((*value, it), uniformity.facts(*value, points[it].resume))
                    });
                    uniform.extend(facts.filter(|(_, facts)| facts.is_uniform()));
                }
            },
        );
    }
    uniform
}

/// The affine values that are not uniform, and the addresses that are sums of such.
fn stepping_values(
    function: &Function,
    loops: &Loops,
    uniformity: &Uniformity,
) -> FxHashSet<Value> {
    use Binary::{Add, Mul, Shl, Sub};
    let mut stepping = FxHashSet::default();
    for &value in loops.order().iter().flat_map(|&block| &function[block].body) {
        let facts = uniformity.at_definition(value);
        let is_linear = matches!(
            function[value].op,
            Op::Binary(Add | Sub | Mul | Shl)
                | Op::Convert(Conversion::SignExtend | Conversion::ZeroExtend)
        );
        let is_known =
            |arg: &Value| stepping.contains(arg) || !uniformity.at_definition(*arg).is_varying();
        let is_address = is_linear
            && function[value].ty == Type::I64
            && function[value].args.iter().all(is_known);
        if !facts.is_uniform() && (!facts.is_varying() || is_address) {
            stepping.insert(value);
        }
    }
    stepping
}

/// Which of the lanes that are ready at a point go on together.
#[derive(Clone, Copy)]
enum Resumption {
    /// All, and they agree on uniform values.
    Whole,
    /// All, whatever their values.
    Mixed,
    /// Those that agree with the first on uniform values. The condition says who does.
    Alike(Option<Value>),
}

impl Resumption {
    fn make_uniform(
        &mut self,
        b: &Builder,
        own: Value,
        facts: Facts,
        scheduler: &Scheduler,
    ) -> Value {
        let (ty, bits) = (b.ty(own), to_bits(b, own));
        if matches!(self, Self::Mixed) {
            return own;
        }
        let first = shuffled(b, bits, |word| scheduler.broadcast(b, word));
        if let Self::Alike(agrees) = self {
            *agrees = Some(b.and(b.eq(bits, first), agrees.unwrap_or_else(|| b.bool(true))));
        }
        // The mask changes nothing, but shows the alignment to later analyses.
        let alignment = u64::MAX.checked_shl(facts.zeros()).unwrap_or(0);
        from_bits(b, b.and(first, alignment), ty)
    }
}

fn result_of(b: &Builder, op: Value, scheduler: &Scheduler) -> Value {
    let result = scheduler.result(b);
    if b.op(op) == Op::Barrier(Barrier::Any) { b.ne(result, 0) } else { result }
}

fn carry_values(
    compilation: &mut Compilation,
    points: &[Point],
    prefers_memory: impl Fn(Value, usize) -> bool,
    restore: impl FnMut(&Builder, usize, Value, Value) -> Value,
) -> Vec<Variable> {
    let function = &mut compilation.function;
    let mut live = spill::live_across(function, points);
    let ops: FxHashSet<Value> = points.iter().map(|point| point.op).collect();
    live.sort_by_key(|(_, numbers)| numbers.len());
    let mut budget = SPARE_SAVES + function.body_values().count();
    let (saved, resident): (Vec<_>, Vec<_>) = live.into_iter().partition(|(value, numbers)| {
        if ops.contains(value) || numbers.iter().all(|&number| prefers_memory(*value, number)) {
            return ops.contains(value);
        }
        budget = budget.saturating_sub(numbers.len());
        budget > 0
    });
    let mut memory = LocalMemory(&mut compilation.interface.local_bytes);
    let resident: Vec<Value> = resident.iter().map(|it| it.0).collect();
    spill::make_resident(function, &resident, &mut memory);

    match compilation.target.features.warps {
        Warps::Linear => spill::save_in_registers(function, points, &saved, restore).0,
        Warps::Absent => spill::save_at_points(function, points, &saved, &mut memory, restore),
    }
}

fn post_waits(function: &mut Function, points: &[Point], tests: &Tests, scheduler: &Scheduler) {
    let numbers: FxHashMap<Value, u32> = points.iter().map(|point| point.op).zip(1..).collect();
    rewrite(function, |b, site| {
        if tests.alive.contains(&site.value) {
            return Some(scheduler.alive(b));
        }
        scheduler.post(b, site.op, &site.args, *numbers.get(&site.value)?);
        Some(if site.op == Op::Barrier(Barrier::Any) { b.bool(false) } else { b.u32(0) })
    });
}

/// Makes each point stop at the scheduler, and be reached only from there.
fn rewire(
    function: &mut Function,
    points: &[Point],
    resumptions: &[Resumption],
    mut carried: Vec<Variable>,
    scheduler: &Scheduler,
) {
    let routes = Routes::new(function, points);
    let first_phi = function.variables.len();
    reg2mem(function);
    carried.extend((first_phi..function.variables.len()).map(Variable::from_index));
    let (start, stopped, entrance) =
        (function.add_block(), function.add_block(), function.add_block());
    function[start] = std::mem::take(&mut function[Block::ENTRY]);
    let check = |(point, resumption): (&Point, &Resumption)| match *resumption {
        Resumption::Alike(Some(agrees)) => {
            copy_comparison(function, point.resume, agrees, [entrance, stopped])
        }
        _ => entrance,
    };
    let cases: Vec<(u32, Block)> = (1..).zip(points.iter().zip(resumptions).map(check)).collect();
    let exits = function.exits();
    points.iter().for_each(|point| function[point.leave].terminator = Terminator::Jump(stopped));
    build(function, |b| {
        for exit in exits {
            b.switch_to(exit);
            scheduler.post_exit(b);
            b.jump(stopped);
        }
        b.switch_to(Block::ENTRY);
        scheduler.run(b, stopped, |place| {
            b.terminate(Terminator::Switch { selector: b.read(place), cases, default: entrance });
            b.switch_to(entrance);
            routes.enter(b, place, start, points, &carried);
        });
    });
    mem2reg(function);
}

/// Lanes are compared before they enter any loop, since leaving one from there would make it divergent.
fn copy_comparison(
    function: &mut Function,
    resume: Block,
    condition: Value,
    [then, otherwise]: [Block; 2],
) -> Block {
    let branch = Terminator::Branch { condition, then, otherwise };
    let jump = std::mem::replace(&mut function[resume].terminator, branch);
    let copies = copy_blocks(function, None, &[resume], |op| op);
    function[resume].terminator = jump;
    copies[&resume]
}
