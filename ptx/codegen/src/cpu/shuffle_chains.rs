//! Lets one lane work out a chain of shuffles whose result only it uses, as in a warp's reduction.
//!
//! The lanes post what goes into the chain, once, and that lane does each step of each lane that
//! it depends on. The operations and their order stay the same, but one barrier does for all.

use ptx_ir::analysis::{Cfg, Loops, active_threads, defining_blocks};
use ptx_ir::{Block, Builder, Function, Group, Op, Type, Value, evaluate};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::warp_emulation::{is_own_lane, read_posted};
use crate::Variant;
use crate::edit::rewrite;

const MAX_DEPTH: u32 = 64;
const MAX_STEPS: usize = 1024;

/// A value as some lane has it.
type Node = (Value, u32);

pub(crate) fn shorten_chains(function: &mut Function, variant: &Variant) {
    let chains = Chains::of(function, variant);
    if chains.lengths.iter().all(|&length| length < 2) {
        return;
    }
    let users = lanes_using(function, variant);
    rewrite(function, |b, site| {
        let lanes = users[site.value.index()];
        (chains.length(site.value) > 1 && lanes.is_power_of_two()).then_some(())?;
        let result = (site.value, lanes.ilog2());
        let mut plan =
            Plan { chains: &chains, result, steps: Vec::new(), known: FxHashMap::default() };
        plan.add(b, result, MAX_DEPTH)?;
        Some(plan.build(b))
    });
}

/// For each value, the lanes that may use it.
fn lanes_using(function: &Function, variant: &Variant) -> Vec<u32> {
    let cfg = Cfg::of(function);
    let active_threads = active_threads(function, &cfg, &Loops::of(&cfg), variant.shape());
    let mut lanes = vec![0; function.instructions.len()];
    for block in function.block_ids() {
        let data = &function[block];
        let args =
            data.body.iter().flat_map(|&it| &function[it].args).chain(data.terminator.args());
        let incoming =
            data.phis.iter().flat_map(|&it| function[it].args.iter().zip(&data.phi_sources));
        for (arg, place) in args.map(|arg| (arg, &block)).chain(incoming) {
            lanes[arg.index()] |= active_threads[place.index()].lanes();
        }
    }
    lanes
}

struct Chains<'a> {
    variant: &'a Variant,
    defining_blocks: Vec<Block>,
    /// For each value, the most shuffles in a row that lead to it within its block.
    lengths: Vec<u32>,
}

impl<'a> Chains<'a> {
    fn of(function: &Function, variant: &'a Variant) -> Self {
        let (defining_blocks, mut lengths) =
            (defining_blocks(function), vec![0; function.instructions.len()]);
        for value in function.body_values() {
            let args = function[value]
                .args
                .iter()
                .filter(|it| defining_blocks[it.index()] == defining_blocks[value.index()]);
            let longest = args.map(|arg| lengths[arg.index()]).max().unwrap_or(0);
            lengths[value.index()] = match function[value].op {
                Op::Group(Group::Shuffle) => longest + 1,
                op if op.is_speculatable() && function[value].ty.lanes() == 1 => longest,
                _ => 0,
            };
        }
        Self { variant, defining_blocks, lengths }
    }

    fn length(&self, value: Value) -> u32 {
        self.lengths.get(value.index()).copied().unwrap_or(0)
    }

    /// A value that depends on nothing but the lane.
    fn constant(&self, b: &Builder, (value, lane): Node, depth: u32) -> Option<u64> {
        if is_own_lane(b, value, self.variant.shape().has_one_row()) {
            return Some(lane.into());
        }
        b.as_constant(value).or_else(|| {
            let args = b.function()[value].args.clone();
            let (&first, depth) = (args.first()?, depth.checked_sub(1)?);
            let args = args.iter().map(|&arg| self.constant(b, (arg, lane), depth));
            let args: SmallVec<[u64; 4]> = args.collect::<Option<_>>()?;
            Some(evaluate(b.op(value), b.ty(first), &args)? & b.ty(value).mask())
        })
    }
}

enum Step {
    Constant(u64),
    /// The lane has it before the chain starts.
    Input,
    Shuffle(usize),
    Compute(SmallVec<[usize; 4]>),
}

struct Plan<'a> {
    chains: &'a Chains<'a>,
    result: Node,
    /// Each after those that it needs, which it names by position.
    steps: Vec<(Node, Step)>,
    known: FxHashMap<Node, usize>,
}

impl Plan<'_> {
    fn add(&mut self, b: &Builder, node @ (value, lane): Node, depth: u32) -> Option<usize> {
        if let Some(&position) = self.known.get(&node) {
            return Some(position);
        }
        let depth = depth.checked_sub(1).filter(|_| self.steps.len() < MAX_STEPS)?;
        let (chains, args) = (self.chains, b.function()[value].args.clone());
        let is_link = chains.length(value) > 0
            && chains.defining_blocks[value.index()]
                == chains.defining_blocks[self.result.0.index()];
        let step = match b.op(value) {
            _ if !is_link => match chains.constant(b, node, 5) {
                Some(bits) => Step::Constant(bits),
                None => (b.ty(value).is_int() || b.ty(value).is_float()).then_some(Step::Input)?,
            },
            Op::Group(Group::Shuffle) => {
                let source = chains.constant(b, (args[2], lane), 5)? as u32 % 32;
                Step::Shuffle(self.add(b, (args[1], source), depth)?)
            }
            _ => Step::Compute(
                args.iter().map(|&arg| self.add(b, (arg, lane), depth)).collect::<Option<_>>()?,
            ),
        };
        self.known.insert(node, self.steps.len());
        self.steps.push((node, step));
        Some(self.steps.len() - 1)
    }

    fn build(&self, b: &Builder) -> Value {
        let (result, leader) = self.result;
        let mut posts: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for &((value, lane), ref step) in &self.steps {
            if matches!(step, Step::Input) && lane != leader {
                posts.entry(value).or_insert_with(|| post(b, value));
            }
        }
        let compute = || {
            let mut values: Vec<Value> = Vec::new();
            for &((value, lane), ref step) in &self.steps {
                let ty = b.ty(value);
                values.push(match step {
                    &Step::Constant(bits) => b.constant(ty, bits),
                    Step::Input if lane == leader => value,
                    Step::Input => {
                        let words =
                            posts[&value].iter().map(|&row| read_posted(b, row, b.u32(lane)));
                        b.bitcast(
                            b.resize_unsigned(b.pack(&words.collect::<Vec<_>>()), ty.as_int()),
                            ty,
                        )
                    }
                    &Step::Shuffle(source) => values[source],
                    Step::Compute(args) => b.emit(
                        b.op(value),
                        ty,
                        &args.iter().map(|&it| values[it]).collect::<Vec<_>>(),
                    ),
                });
            }
            values[self.steps.len() - 1]
        };
        b.choose(b.eq(b.lane(), leader), b.ty(result), compute, || b.constant(b.ty(result), 0))
    }
}

/// Returns the row of each word.
fn post(b: &Builder, value: Value) -> Vec<Value> {
    let words = b.ty(value).bits().div_ceil(32);
    let bits = b.resize_unsigned(b.bits_of(value), Type::int(32 * words));
    (0..words).map(|word| b.emit(Op::Post, Type::I32, &[b.unpack(bits, Type::I32, word)])).collect()
}
