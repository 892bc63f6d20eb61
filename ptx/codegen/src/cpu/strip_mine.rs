//! Strip-mining: runs a long stretch of arithmetic in a loop, on one register's worth of lanes at a time.
//! On whole warps its values would not fit in the registers.
//!
//! ```text
//! a = add x, y        store x; store y
//! b = xor a, x        for each strip: a = add (load x), (load y); store (xor a, x)
//!                     b = load
//! ```

use ptx_ir::{Builder, Error, Function, Op, Type, Value, VectorOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::local_memory::checked_size;
use super::{CACHE_LINE, FRAME};
use crate::compilation::Compilation;
use crate::edit::{Replacements, rewrite};
use crate::opt::dce::dce;

const MIN_OPERATIONS: usize = 48;
/// For each value that passes through the frame, a stretch must have this many operations.
const OPERATIONS_PER_SLOT: usize = 4;
/// With fewer live registers than this, whole warps are better: they hide the latencies.
const MIN_LIVE_REGISTERS: u32 = 24;
const SLOT_BYTES: u32 = 32 * 8;

struct Stretch {
    operations: Vec<Value>,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
    /// The lanes of a strip.
    lanes: u32,
}

pub(crate) fn strip_mine(compilation: &mut Compilation) -> Result<(), Error> {
    let (lanes, register_bytes) = (compilation.lanes(), compilation.target.tuning.vector_bytes);
    let function = &mut compilation.function;
    let use_counts = function.use_counts();
    let stretches: Vec<Stretch> = (function.blocks.iter())
        .flat_map(|block| find_stretches(function, &block.body, lanes))
        .filter_map(|operations| Stretch::of(function, operations, &use_counts, register_bytes))
        .collect();
    let Some(slots) = stretches.iter().map(|it| it.inputs.len() + it.outputs.len()).max() else {
        return Ok(());
    };
    let start = compilation.interface.local_bytes.next_multiple_of(CACHE_LINE);
    compilation.interface.local_bytes =
        checked_size(u64::from(start) + slots as u64 * u64::from(SLOT_BYTES))?;

    let by_last: FxHashMap<Value, &Stretch> =
        stretches.iter().filter_map(|it| Some((*it.operations.last()?, it))).collect();
    let mut results = Replacements::default();
    rewrite(function, |b, site| {
        if let Some(stretch) = by_last.get(&site.value) {
            stretch.emit(b, start, lanes, &mut results);
        }
        None
    });
    results.apply(function);
    dce(function);
    Ok(())
}

/// The operations on whole warps between two instructions that need their results in order.
fn find_stretches(function: &Function, body: &[Value], lanes: u32) -> Vec<Vec<Value>> {
    let (mut stretches, mut current) = (vec![Vec::new()], FxHashSet::default());
    for &value in body {
        let instruction = &function[value];
        let is_whole = |&it: &Value| function[it].ty.lanes() == lanes;
        if instruction.op.is_lanewise() && is_whole(&value) && instruction.args.iter().all(is_whole)
        {
            current.insert(value);
            stretches.last_mut().into_iter().for_each(|it| it.push(value));
        } else if instruction.op.has_side_effects()
            || instruction.args.iter().any(|it| current.contains(it))
        {
            current.clear();
            stretches.push(Vec::new());
        }
    }
    stretches.retain(|it| it.len() >= MIN_OPERATIONS);
    stretches
}

fn is_splat(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Constant(_) | Op::Vector(VectorOp::Splat))
}

/// Truth values pass through the frame as words.
fn stored_type(ty: Type) -> Type {
    if ty.lane() == Type::Bool { ty.with_element(Type::I32) } else { ty }
}

impl Stretch {
    fn of(
        function: &Function,
        operations: Vec<Value>,
        use_counts: &[u32],
        register_bytes: u32,
    ) -> Option<Self> {
        let (mut last_uses, mut counts) =
            (FxHashMap::default(), FxHashMap::<Value, u32>::default());
        let (own, mut inputs): (FxHashSet<Value>, _) =
            (operations.iter().copied().collect(), Vec::new());
        for (position, &value) in operations.iter().enumerate() {
            for &arg in function[value].args.iter().filter(|&&it| !is_splat(function, it)) {
                *counts.entry(arg).or_default() += 1;
                if last_uses.insert(arg, position).is_none() && !own.contains(&arg) {
                    inputs.push(arg);
                }
            }
        }
        let escapes = |it: &&Value| counts.get(it).copied().unwrap_or(0) < use_counts[it.index()];
        let outputs: Vec<Value> = operations.iter().filter(escapes).copied().collect();

        let bytes = |value: Value| stored_type(function[value].ty).bytes();
        let (mut freed, mut live, mut most_live) = (vec![0; operations.len()], 0, 0);
        for (position, &value) in operations.iter().enumerate() {
            freed[last_uses.get(&value).copied().unwrap_or(position)] += bytes(value);
            live += bytes(value);
            most_live = most_live.max(live);
            live -= freed[position];
        }
        let mut sizes: Vec<u32> =
            operations.iter().map(|&it| function[it].ty.lane().bytes().max(4)).collect();
        sizes.sort_unstable();
        let lanes = register_bytes / sizes[sizes.len() / 2];
        (lanes < function[operations[0]].ty.lanes()
            && most_live >= MIN_LIVE_REGISTERS * register_bytes
            && (inputs.len() + outputs.len()) * OPERATIONS_PER_SLOT <= operations.len())
        .then_some(Self { operations, inputs, outputs, lanes })
    }

    fn emit(&self, b: &Builder, start: u32, all_lanes: u32, results: &mut Replacements) {
        let slots = || {
            self.inputs
                .iter()
                .chain(&self.outputs)
                .copied()
                .zip((start..).step_by(SLOT_BYTES as usize))
        };
        let (inputs, outputs) =
            (|| slots().take(self.inputs.len()), || slots().skip(self.inputs.len()));
        inputs().for_each(|(value, slot)| store(b, b.u32(slot), results.resolve(value)));
        b.for_each(b.u32(all_lanes / self.lanes), |strip| {
            let header = b.current_block();
            b.function_mut()[header].no_unroll = true;
            let narrow = |value: Value| Type::vector(b.ty(value).lane(), self.lanes as usize);
            let address =
                |value, slot: u32| b.add(b.mul(strip, stored_type(narrow(value)).bytes()), slot);
            let (input_slots, output_slots): (FxHashMap<_, _>, FxHashMap<_, _>) =
                (inputs().collect(), outputs().collect());
            let mut strips: FxHashMap<Value, Value> = FxHashMap::default();
            for &value in &self.operations {
                let instruction = b.function()[value].clone();
                let mut strip_of = |arg: Value| {
                    *strips.entry(arg).or_insert_with(|| {
                        match (input_slots.get(&arg), b.as_constant(arg)) {
                            (Some(&slot), _) => load(b, address(arg, slot), narrow(arg)),
                            (_, Some(bits)) => b.constant(narrow(arg), bits),
                            _ => b.splat(b.arg(arg, 0), self.lanes),
                        }
                    })
                };
                let args: Vec<Value> = instruction.args.iter().map(|&arg| strip_of(arg)).collect();
                let result = b.emit(instruction.op, narrow(value), &args);
                strips.insert(value, result);
                if let Some(&slot) = output_slots.get(&value) {
                    store(b, address(value, slot), result);
                }
            }
        });
        outputs()
            .for_each(|(value, slot)| results.insert(value, load(b, b.u32(slot), b.ty(value))));
    }
}

fn all(b: &Builder, ty: Type) -> Value {
    b.constant(ty.with_element(Type::Bool), 1)
}

fn store(b: &Builder, address: Value, vector: Value) {
    let ty = stored_type(b.ty(vector));
    let data = if ty == b.ty(vector) {
        vector
    } else {
        b.select(vector, b.constant(ty, u32::MAX.into()), 0)
    };
    b.emit(Op::Vector(VectorOp::Store(FRAME)), Type::Void, &[address, data, all(b, ty)]);
}

fn load(b: &Builder, address: Value, ty: Type) -> Value {
    let data = b.emit(Op::Vector(VectorOp::Load(FRAME)), stored_type(ty), &[address, all(b, ty)]);
    if ty.lane() == Type::Bool { b.ne(data, 0) } else { data }
}
