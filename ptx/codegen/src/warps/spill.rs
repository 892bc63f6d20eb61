//! Carries values across the points where a kernel suspends.
//!
//! A value is recomputed where it is used, or saved and restored at each point, or resident in
//! memory from its definition on.

use ptx_ir::analysis::{Cfg, defining_blocks, live_into};
use ptx_ir::{Block, Builder, Function, Op, Space, Type, Value, Variable};

use super::words::{from_bits, to_bits};
use crate::edit::{after_definitions, build, replace_uses, rewrite};
use crate::legalise::frames::LOCAL;
use crate::opt::dce::dce;
use rustc_hash::FxHashMap;

/// The most instructions that are repeated to save a slot.
const MAX_INVARIANT_COST: u32 = 6;
const MAX_PREFERRED_COST: u32 = 24;

/// An operation at which the kernel suspends.
pub(crate) struct Point {
    /// The instruction that the operation replaced.
    pub(crate) original: Value,
    pub(crate) op: Value,
    /// Holds just the operation, and jumps to `resume`.
    pub(crate) leave: Block,
    /// Is empty, and jumps to the code after the operation.
    pub(crate) resume: Block,
}

pub(crate) fn isolate_points(
    function: &mut Function,
    is_point: impl Fn(Value, Op) -> bool,
) -> Vec<Point> {
    let mut points = Vec::new();
    rewrite(function, |b, site| {
        is_point(site.value, site.op).then_some(())?;
        let (leave, resume) = (b.new_block(), b.new_block());
        let op = b.function_mut().copy(site.value);
        b.continue_in(leave);
        b.append(op);
        b.continue_in(resume);
        b.continue_in(b.new_block());
        points.push(Point { original: site.value, op, leave, resume });
        Some(op)
    });
    points
}

/// Each value that is live at some points, with the numbers of those.
pub(crate) fn live_across(function: &Function, points: &[Point]) -> Vec<(Value, Vec<usize>)> {
    live_into(function, &points.iter().map(|point| point.resume).collect::<Vec<_>>())
}

/// Recomputes at their uses the live values that follow cheaply from the launch alone, and the
/// preferred ones, whose operands may be anything.
pub(crate) fn rematerialise(
    function: &mut Function,
    points: &[Point],
    is_preferred: impl Fn(Value) -> bool,
) {
    let costs = costs(function, is_preferred);
    let mut is_recomputed = vec![false; costs.len()];
    for (value, _) in live_across(function, points) {
        is_recomputed[value.index()] = costs[value.index()].is_some();
    }
    let defining_blocks = defining_blocks(function);
    let mut copies = FxHashMap::default();
    replace_uses(function, |b, value| {
        let is_wanted = is_recomputed.get(value.index()) == Some(&true)
            && defining_blocks[value.index()] != b.current_block();
        if is_wanted { recompute(b, value, &costs, &mut copies) } else { value }
    });
    dce(function);
}

fn costs(function: &Function, is_preferred: impl Fn(Value) -> bool) -> Vec<Option<u32>> {
    let mut costs = vec![None; function.instructions.len()];
    let mut is_invariant = vec![false; function.instructions.len()];
    for &block in Cfg::of(function).reverse_postorder() {
        for &value in &function[block].body {
            let op = function[value].op;
            let is_parameter = op.access().is_some_and(|it| it.space == Space::Parameter);
            let args =
                || function[value].args.iter().filter(|&&it| function.as_constant(it).is_none());
            let cost = 1 + args().filter_map(|arg| costs[arg.index()]).sum::<u32>();
            is_invariant[value.index()] = (op.is_speculatable() || is_parameter)
                && cost <= MAX_INVARIANT_COST
                && args().all(|arg| is_invariant[arg.index()]);
            let is_wanted = op.is_pure() && cost <= MAX_PREFERRED_COST && is_preferred(value);
            costs[value.index()] = (is_invariant[value.index()] || is_wanted).then_some(cost);
        }
    }
    costs
}

fn recompute(
    b: &Builder,
    value: Value,
    costs: &[Option<u32>],
    copies: &mut FxHashMap<(Block, Value), Value>,
) -> Value {
    // An operand that is a copy already belongs to another block, and is copied again.
    let is_copy = value.index() >= costs.len();
    if b.as_constant(value).is_some() || !is_copy && costs[value.index()].is_none() {
        return value;
    }
    if let Some(&copy) = copies.get(&(b.current_block(), value)) {
        return copy;
    }
    let args = b.function()[value].args.clone();
    let args = args.into_iter().map(|arg| recompute(b, arg, costs, copies)).collect();
    let copy = b.function_mut().copy(value);
    b.function_mut()[copy].args = args;
    b.append(copy);
    copies.insert((b.current_block(), value), copy);
    copy
}

/// Where suspended values are kept.
pub(crate) trait Storage {
    type Slot: Copy;

    fn allocate(&mut self, b: &Builder, ty: Type) -> Self::Slot;
    fn store(&self, b: &Builder, slot: Self::Slot, value: Value);
    fn load(&self, b: &Builder, slot: Self::Slot, ty: Type) -> Value;
}

/// Stores each value in a slot of its own where it is defined, and loads it where it is used.
pub(crate) fn make_resident(function: &mut Function, values: &[Value], storage: &mut impl Storage) {
    let defining_blocks = defining_blocks(function);
    let slots: FxHashMap<Value, _> =
        build(function, |b| values.iter().map(|&it| (it, storage.allocate(b, b.ty(it)))).collect());
    let mut loaded = FxHashMap::default();
    replace_uses(function, |b, value| match slots.get(&value) {
        Some(&slot) if defining_blocks[value.index()] != b.current_block() => *loaded
            .entry((b.current_block(), value))
            .or_insert_with(|| storage.load(b, slot, b.ty(value))),
        _ => value,
    });
    after_definitions(function, |b, value| {
        if let Some(&slot) = slots.get(&value) {
            storage.store(b, slot, value);
        }
    });
}

/// Saves each value at its points, which share their slots, and returns the variables that now hold them.
/// `restore` takes a point's number, a value and what was loaded for it, and gives what replaces it.
pub(crate) fn save_at_points<S: Storage>(
    function: &mut Function,
    points: &[Point],
    live: &[(Value, Vec<usize>)],
    storage: &mut S,
    mut restore: impl FnMut(&Builder, usize, Value, Value) -> Value,
) -> Vec<Variable> {
    let defining_blocks = defining_blocks(function);
    let variables: FxHashMap<Value, _> =
        live.iter().map(|&(value, _)| (value, function.add_variable(function[value].ty))).collect();
    replace_uses(function, |b, value| match variables.get(&value) {
        Some(&variable) if defining_blocks[value.index()] != b.current_block() => b.read(variable),
        _ => value,
    });
    after_definitions(function, |b, value| {
        if let Some(&variable) = variables.get(&value) {
            b.write(variable, value);
        }
    });
    // A value has one slot for all its points, so that in a register it need not move.
    let mut slots: Vec<(Type, S::Slot, Vec<bool>)> = Vec::new();
    build(function, |b| {
        for (value, numbers) in live {
            let (ty, variable) = (b.ty(*value), variables[value]);
            let is_free = |it: &(Type, _, Vec<bool>)| {
                it.0 == ty && !numbers.iter().any(|&number| it.2[number])
            };
            let index = slots.iter().position(is_free).unwrap_or_else(|| {
                slots.push((ty, storage.allocate(b, ty), vec![false; points.len()]));
                slots.len() - 1
            });
            let (_, slot, ref mut is_taken) = slots[index];
            for &number in numbers {
                is_taken[number] = true;
                b.switch_to(points[number].leave);
                storage.store(b, slot, b.read(variable));
                b.switch_to(points[number].resume);
                b.write(variable, restore(b, number, *value, storage.load(b, slot, ty)));
            }
        }
    });
    live.iter().map(|(value, _)| variables[value]).collect()
}

/// As [`save_at_points`], into variables, which it also returns.
pub(crate) fn save_in_registers(
    function: &mut Function,
    points: &[Point],
    live: &[(Value, Vec<usize>)],
    restore: impl FnMut(&Builder, usize, Value, Value) -> Value,
) -> (Vec<Variable>, Vec<Variable>) {
    let mut registers = Registers(Vec::new());
    (save_at_points(function, points, live, &mut registers, restore), registers.0)
}

struct Registers(Vec<Variable>);

impl Storage for Registers {
    type Slot = Variable;

    /// Truth values are kept as words, since a GPU has only a few registers for flags.
    fn allocate(&mut self, b: &Builder, ty: Type) -> Variable {
        let variable = b.variable(if ty == Type::Bool { Type::I32 } else { ty });
        self.0.push(variable);
        variable
    }

    fn store(&self, b: &Builder, slot: Variable, value: Value) {
        b.write(slot, if b.ty(value) == Type::Bool { to_bits(b, value) } else { value });
    }

    fn load(&self, b: &Builder, slot: Variable, ty: Type) -> Value {
        if ty == Type::Bool { from_bits(b, b.read(slot), ty) } else { b.read(slot) }
    }
}

/// The size of a thread's local memory, which grows by each slot.
pub(crate) struct LocalMemory<'a>(pub(crate) &'a mut u32);

impl Storage for LocalMemory<'_> {
    type Slot = u32;

    fn allocate(&mut self, _: &Builder, ty: Type) -> u32 {
        let bytes = ty.bytes().max(4);
        *self.0 = self.0.next_multiple_of(bytes) + bytes;
        *self.0 - bytes
    }

    fn store(&self, b: &Builder, slot: u32, value: Value) {
        b.store(
            LOCAL,
            b.u32(slot),
            if b.ty(value).is_vector() { value } else { to_bits(b, value) },
        );
    }

    fn load(&self, b: &Builder, slot: u32, ty: Type) -> Value {
        match ty.is_vector() {
            true => b.load(LOCAL, ty, b.u32(slot)),
            false => from_bits(b, b.load(LOCAL, Type::int(ty.bits().max(32)), b.u32(slot)), ty),
        }
    }
}
