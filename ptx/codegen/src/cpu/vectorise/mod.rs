//! Whole-function vectorisation: turns the code of one thread into the code of one warp.
//!
//! A varying value becomes a vector. A uniform or affine value stays a scalar, its base, and becomes a
//! vector only where one is needed. The active lanes are the bits of an `I32`, and no instruction
//! that could do harm runs without one. In the result `thread.linear` is that of the warp's first lane.
//!
//! ```text
//! i = thread.linear                 i = thread.linear
//! x = load.shared 4 * i             x = vector.load.shared 4 * i, active
//! y = fmul x, scale                 y = fmul x, splat scale
//! ```

mod address;
mod arithmetic;
mod control;
mod copies;
mod each_lane;
mod homes;
mod matrices;
mod memory;
mod neighbours;

mod rows;
mod windows;

use std::cell::{Cell, RefCell};

use ptx_ir::abi::Implicit;
use ptx_ir::analysis::{Agreement, Assumptions, Cfg, Facts, Loops, Uniformity};
use ptx_ir::matrix::Matrix;
use ptx_ir::{
    Access, Barrier, Block, BlockShape, Builder, Error, Function, Group, Op, Scope, Space, Thread,
    Type, Unary, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::CACHE_LINE;

use crate::compilation::Compilation;
use crate::edit::rewrite;
use crate::legalise::thread_ids::{derive_ids, threads_per_block};
use crate::opt::reg2mem::repair_ssa;
use homes::Homes;
use matrices::Tiles;

/// Leaves the thread's number as the only source of its ids, and no parameter at a varying offset.
pub(crate) fn prepare(function: &mut Function, shape: BlockShape) {
    derive_ids(function, shape);
    rewrite(function, |b, site| {
        let in_parameters = |offset| {
            b.add(b.generic_address(Space::Parameter, b.u32(0)), b.resize_signed(offset, Type::I64))
        };
        let is_fixed = || b.as_constant(site.args[0]).is_some();
        match site.op {
            Op::ToGeneric(Space::Parameter) if !is_fixed() => Some(in_parameters(site.args[0])),
            Op::Load(Access { space: Space::Parameter, .. }) if !is_fixed() => {
                Some(b.load(Access::READ_ONLY, b.ty(site.value), in_parameters(site.args[0])))
            }
            _ => None,
        }
    });
}

pub(crate) fn vectorise(compilation: &mut Compilation) -> Result<(), Error> {
    let (source, shape, lanes) =
        (&compilation.function, compilation.variant.shape(), compilation.lanes());
    let tiles_start = compilation.interface.local_bytes.next_multiple_of(CACHE_LINE);
    if source.contains(|op| matches!(op, Op::Matrix(_))) {
        compilation.interface.local_bytes = tiles_start + Tiles::BYTES;
    }
    let cfg = Cfg::of(source);
    let loops = Loops::of(&cfg);
    let given = Assumptions { shape, lanes, widest: Agreement::Warp, is_simultaneous: &|_| true };
    let b = Builder::new(&source.name, Vec::new(), Vec::new());
    let mut warp = Vectoriser {
        source,
        uniformity: Uniformity::of(source, &cfg, &loops, given),
        b: &b,
        lanes,
        block: Block::ENTRY,
        active: existing_lanes(&b, shape, lanes),
        values: vec![None; source.instructions.len()],
        elements: FxHashMap::default(),
        kept: Homes::empty(&b),
        is_data: vec![false; source.instructions.len()],
        scratch_used: Cell::new(0),
        run_lengths: vec![1; source.instructions.len()],
        readers: readers(source),
        use_counts: source.use_counts(),
        has_loose_loads: compilation.target.takes_vectors(),
        tiles: RefCell::new(Tiles::at(tiles_start)),
        shared_bytes: match compilation.has_dynamic_shared {
            true => b.add(b.implicit(Implicit::DynamicSharedBytes), compilation.shared_bytes),
            false => b.u32(compilation.shared_bytes),
        },
    };
    let frame_bytes = &mut compilation.interface.local_bytes;
    warp.kept = Homes::of_values_that_outlive_loops(&warp).place(&warp, shape, frame_bytes)?;
    let phis = Homes::of_phis(&warp).place(&warp, shape, frame_bytes)?;
    control::linearise(&mut warp, &cfg, &loops, phis);
    compilation.function = b.finish();
    repair_ssa(&mut compilation.function);
    Ok(())
}

/// The instructions that read each producer's results, in their order.
fn readers(function: &Function) -> FxHashMap<Value, Vec<Value>> {
    let mut readers: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for value in function.body_values().filter(|&it| matches!(function[it].op, Op::Result(_))) {
        readers.entry(function[value].args[0]).or_default().push(value);
    }
    readers
}

fn existing_lanes(b: &Builder, shape: BlockShape, lanes: u32) -> Value {
    let all = b.u32(u32::MAX >> (32 - lanes));
    let threads = match shape.threads() {
        Some(threads) if threads % lanes == 0 => return all,
        Some(threads) => b.u32(threads),
        None => threads_per_block(b),
    };
    let left = b.min_unsigned(b.sub(threads, b.thread(Thread::Linear)), lanes);
    b.shr_unsigned(all, b.sub(b.u32(lanes), left))
}

/// Methods take values of the source, and give values of the result, unless they say otherwise.
struct Vectoriser<'a> {
    source: &'a Function,
    uniformity: Uniformity<'a>,
    b: &'a Builder,
    lanes: u32,
    /// The block of the source that is being translated, and the lanes that run it.
    block: Block,
    active: Value,
    values: Vec<Option<Value>>,
    /// For a varying load of several elements and for a product, a vector for each.
    elements: FxHashMap<Value, Vec<Value>>,
    /// Lanes leave a loop at different times, so each keeps the last value that it computed there.
    kept: Homes,
    /// For each value so far, whether lanes differ in it because of what they have loaded.
    is_data: Vec<bool>,
    scratch_used: Cell<u32>,
    /// For each value so far, the length of the aligned runs of lanes that agree on it.
    run_lengths: Vec<u8>,
    readers: FxHashMap<Value, Vec<Value>>,
    use_counts: Vec<u32>,
    tiles: RefCell<Tiles>,
    /// The size of shared memory, as a value of the result.
    shared_bytes: Value,
    /// A vector load stays one instruction, which may be misaligned and pass the end of an allocation.
    has_loose_loads: bool,
}

impl Vectoriser<'_> {
    fn wide(&self, ty: Type) -> Type {
        Type::vector(ty, self.lanes as usize)
    }

    fn facts(&self, value: Value) -> Facts {
        self.uniformity.facts(value, self.block)
    }

    /// The base of a value that is not varying, or the vector of one that is.
    fn translated(&self, value: Value) -> Value {
        let (source, known) = (&self.source[value], self.facts(value).known_base());
        match self.source.as_constant(value).or(known) {
            Some(bits) => self.b.constant(source.ty, bits),
            None => self.values[value.index()].expect("a definition comes before its uses"),
        }
    }

    fn vector(&self, value: Value) -> Value {
        let (b, facts, ty) = (self.b, self.facts(value), self.source[value].ty);
        if self.uniformity.divergent_loop_left(value, self.block).is_some() {
            return self.kept.read(b, value);
        }
        if facts.is_varying() {
            return self.translated(value);
        }
        let offsets = self.uniformity.offsets(facts).iter().copied();
        if let Some(base) = facts.known_base() {
            return b.constant_vector(ty, offsets.map(|offset| offset.wrapping_add(base)));
        }
        let base = b.splat(self.translated(value), self.lanes);
        match ty {
            _ if facts.is_uniform() => base,
            Type::Bool => b.xor(base, b.constant_vector(ty, offsets)),
            _ => b.add(base, b.constant_vector(ty, offsets)),
        }
    }

    fn all_lanes(&self) -> Value {
        self.b.u32(u32::MAX >> (32 - self.lanes))
    }

    /// The lanes in which a predicate holds, active or not.
    fn lanes_where(&self, predicate: Value) -> Value {
        let facts = self.facts(predicate);
        match facts.known_base() {
            _ if facts.is_uniform() => {
                self.b.select(self.translated(predicate), self.all_lanes(), 0)
            }
            Some(base) => {
                let bits = self.uniformity.offsets(facts).iter().rev();
                self.b.u32(bits.fold(0, |all, &bit| all << 1 | (bit ^ base) as u32 & 1))
            }
            None => self
                .lanes_in_range(predicate)
                .unwrap_or_else(|| self.bits_of_mask(self.vector(predicate))),
        }
    }

    /// Takes a vector of the result.
    fn bits_of_mask(&self, mask: Value) -> Value {
        self.b.resize_unsigned(self.b.bitcast(mask, Type::int(self.lanes)), Type::I32)
    }

    /// Takes a scalar of the result.
    fn mask_of_bits(&self, bits: Value) -> Value {
        super::mask_of_bits(self.b, bits, self.lanes)
    }

    fn define(&mut self, value: Value, translated: Value) {
        self.values[value.index()] = Some(translated);
        let instruction = &self.source[value];
        self.is_data[value.index()] = self.facts(value).is_varying()
            && (instruction.op.access().is_some_and(|it| it.space != Space::Frame)
                || instruction.args.iter().any(|arg| self.is_data[arg.index()]));
        self.run_lengths[value.index()] = self.run_length_at_definition(value);
        if self.kept.contains(value) {
            let blended = self.b.select(
                self.mask_of_bits(self.active),
                self.vector(value),
                self.kept.read(self.b, value),
            );
            self.kept.write(self.b, value, blended);
        }
    }

    fn body(&mut self, body: &[Value]) {
        self.tiles.get_mut().forget();
        let neighbours = self.find_neighbours(body);
        let (copies, mut loaded) = (self.find_copies(body), FxHashMap::default());
        let copied: FxHashSet<Value> = copies.values().copied().collect();
        for &value in body {
            self.b.set_location(self.source[value].location);
            self.scratch_used.set(0);
            if let Some(set) = neighbours.get(&value) {
                loaded.extend(set.iter().zip(self.load_neighbours(value, set).unwrap_or_default()));
            }
            let is_copied = copied.contains(&value)
                || matches!(self.source[value].op, Op::ExtractElement(_))
                    && copied.contains(&self.source[value].args[0]);
            match (loaded.remove(&value), copies.get(&value)) {
                (Some(vector), _) => self.define(value, vector),
                (_, Some(&load)) => self.copy(load, value),
                _ if is_copied => {}
                _ => self.instruction(value),
            }
        }
    }

    fn instruction(&mut self, value: Value) {
        let (b, instruction) = (self.b, &self.source[value]);
        let (op, args) = (instruction.op, &instruction.args[..]);
        let is_varying = self.facts(value).is_varying();

        if matches!(op, Op::Barrier(_) | Op::Yield) {
            self.tiles.get_mut().forget();
        }
        let result = match op {
            // The block is one thread of the host.
            Op::Group(Group::SubgroupBarrier) | Op::Fence { scope: Scope::Block, .. } => return,
            Op::Fence { .. } | Op::Yield => b.emit(op, Type::Void, &[]),
            Op::Lane => b.u32(0),
            Op::Group(Group::ActiveLanes) => self.active,
            Op::Group(Group::Ballot) => b.and(self.lanes_where(args[1]), self.active),
            Op::Group(Group::Shuffle) => self.shuffle(value, args[1], args[2]),
            Op::Barrier(barrier) => self.barrier(barrier, args[2]),
            Op::Matrix(Matrix::Mma(mma)) => {
                let readers = self.readers.remove(&value).unwrap_or_default();
                let sums = self.multiply(mma, args, readers);
                self.elements.insert(value, sums);
                return;
            }
            Op::Result(index) => self.elements[&args[0]][index as usize],
            Op::Store(access) => return self.store(access, args[0], args[1]),
            Op::Atomic(atomic, access) => self.atomic(value, atomic, access),
            _ if !is_varying => {
                let args: Vec<Value> = args.iter().map(|&arg| self.translated(arg)).collect();
                b.emit(
                    op.access().map_or(op, |it| op.with_access(memory::within_block(it))),
                    instruction.ty,
                    &args,
                )
            }
            Op::Load(access) => {
                let elements = self.load(access, instruction.ty, args[0]);
                let first = elements[0];
                self.elements.insert(value, elements);
                first
            }
            Op::BuildVector => return,
            Op::ExtractElement(index) => self.elements[&args[0]][usize::from(index)],
            _ => self.arithmetic(value),
        };
        let is_scalar = b.ty(result) != Type::Void && !b.ty(result).is_vector();
        self.define(
            value,
            if is_varying && is_scalar { b.splat(result, self.lanes) } else { result },
        );
    }

    fn barrier(&self, barrier: Barrier, predicate: Value) -> Value {
        let b = self.b;
        let votes = || {
            b.group(
                Group::Sum,
                &[b.unary(Unary::CountOnes, b.and(self.lanes_where(predicate), self.active))],
            )
        };
        match barrier {
            Barrier::Sync | Barrier::Arrive => b.group(Group::Barrier, &[]),
            Barrier::Count => votes(),
            Barrier::Any => b.ne(votes(), 0),
        }
    }
}
