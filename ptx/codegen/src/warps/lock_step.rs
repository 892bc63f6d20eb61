//! Keeps the shared accesses of a warp in order, wherever two of its lanes may meet at them.
//!
//! ```text
//! store s[lane], x        store s[lane], x
//!                         subgroup_barrier
//! y = load s[lane + 1]    y = load s[lane + 1]
//! ```

use ptx_ir::analysis::{Assumptions, Cfg, Loops, Uniformity, defining_blocks};
use ptx_ir::{Binary, Block, BlockShape, Builder, Function, Group, Op, Space, Type, Value, Warp};

use super::pairing::Pairing;
use super::together::Together;
use crate::edit::{build, rewrite};
use crate::opt::known_bits::KnownBits;
use rustc_hash::{FxHashMap, FxHashSet};

/// With more accesses than this since the lanes were last ordered, they count as reaching anywhere.
const MAX_UNORDERED: usize = 64;
const MAX_DEPTH: u32 = 4;

/// With `may_stay_apart`, lanes that a spin loop has split need not reconverge, even at a warp operation.
pub(crate) fn order_accesses(function: &mut Function, shape: BlockShape, may_stay_apart: bool) {
    let footprints = footprints(function, shape);
    if !footprints.values().any(|it| it.is_write) {
        return;
    }
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let given = Assumptions { is_simultaneous: &|_| false, ..Assumptions::of_warp(shape) };
    let search = Search {
        function,
        loops: &loops,
        uniformity: Uniformity::of(function, &cfg, &loops, given),
        defining_blocks: defining_blocks(function),
        footprints,
    };
    let late = search.accesses_that_must_wait(&cfg);
    let mut together = Together::default();
    let mut contested = FxHashSet::default();
    if may_stay_apart && let Some(pairing) = Pairing::of(function, &cfg, &loops, &search.uniformity)
    {
        (together, contested) = (Together::of(function, &cfg, &loops), pairing.contested);
    }
    let has_late = |block: &Block| function[*block].body.iter().any(|it| late.contains(it));
    together.detours.retain(|it| it.between.iter().any(has_late));
    together.syncs.retain(|value, _| late.contains(value));
    let mut needed = together.syncs.values().chain(together.detours.iter().map(|it| &it.sync));
    if !needed.any(|sync| contested.contains(sync)) {
        contested.clear();
    }
    let partners = find_partners(function, &contested);
    // The lanes that skip an access must neither lag behind it nor run ahead of it.
    build(function, |b| {
        for detour in &together.detours {
            for (block, is_first) in [(detour.start, false), (detour.end, true)] {
                b.switch_to(block);
                b.group(Group::SubgroupBarrier, &[partners[&detour.sync]]);
                b.function_mut()[block].body.rotate_right(usize::from(is_first));
            }
        }
    });
    rewrite(function, |b, site| {
        if late.contains(&site.value) {
            let lanes = match together.syncs.get(&site.value) {
                Some(sync) => partners[sync],
                None => b.group(Group::ActiveLanes, &[]),
            };
            b.group(Group::SubgroupBarrier, &[lanes]);
        }
        None
    });
}

/// For each sync, the lanes that meet at that very instruction. Where some may be at another, they compare places.
fn find_partners(function: &mut Function, contested: &FxHashSet<Value>) -> FxHashMap<Value, Value> {
    let mut partners = FxHashMap::default();
    rewrite(function, |b, site| {
        if site.op == Op::Warp(Warp::Sync) {
            let lanes = match contested.contains(&site.value) {
                true => b.warp(Warp::Match, &[site.args[0], b.u32(site.value.index() as u32)]),
                false => site.args[0],
            };
            partners.insert(site.value, lanes);
        }
        None
    });
    partners
}

/// The bytes that an access covers: `size` of them from `root + constant`, all in `start..end`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Footprint {
    is_write: bool,
    root: Option<Value>,
    constant: i64,
    size: i64,
    start: i64,
    end: i64,
}

impl Footprint {
    fn anywhere(is_write: bool) -> Self {
        Self { is_write, root: None, constant: 0, size: 0, start: 0, end: i64::MAX }
    }
}

fn footprints(function: &mut Function, shape: BlockShape) -> FxHashMap<Value, Footprint> {
    let values: Vec<Value> = function.body_values().collect();
    let mut known = KnownBits::new(function, shape);
    let mut footprints = FxHashMap::default();
    build(function, |b| {
        for value in values {
            known.learn(b, value);
            let op = b.op(value);
            if op.access().is_none_or(|access| access.space != Space::Shared) {
                continue;
            }
            let address = b.arg(value, 0);
            let added = (b.op(address) == Op::Binary(Binary::Add))
                .then(|| b.as_constant(b.arg(address, 1)));
            let (root, constant) = match (b.as_constant(address), added.flatten()) {
                (Some(bits), _) => (b.u32(0), Type::I32.signed(bits)),
                (_, Some(bits)) => (b.arg(address, 0), Type::I32.signed(bits)),
                _ => (address, 0),
            };
            let is_write = !matches!(op, Op::Load(_));
            let size = i64::from(b.ty(if is_write { b.arg(value, 1) } else { value }).bytes());
            let (start, end) = match i32::try_from(known.of(b, root).most) {
                Ok(most) => {
                    (constant + least(b, root, MAX_DEPTH), constant + i64::from(most) + size)
                }
                Err(_) => (0, i64::MAX),
            };
            footprints.insert(
                value,
                Footprint { is_write, root: Some(root), constant, size, start, end },
            );
        }
    });
    footprints
}

/// A lower bound on a sum that does not wrap round.
fn least(b: &Builder, value: Value, depth: u32) -> i64 {
    match b.op(value) {
        Op::Constant(bits) => bits as i64,
        Op::Binary(Binary::Add) if depth > 0 => {
            (0..2).map(|side| least(b, b.arg(value, side), depth - 1)).sum()
        }
        _ => 0,
    }
}

struct Search<'a> {
    function: &'a Function,
    loops: &'a Loops,
    uniformity: Uniformity<'a>,
    defining_blocks: Vec<Block>,
    footprints: FxHashMap<Value, Footprint>,
}

/// Returns whether that changed anything.
fn remember(unordered: &mut Vec<Footprint>, access: Footprint) -> bool {
    let anywhere = Footprint::anywhere(access.is_write);
    if unordered.contains(&access) || unordered.contains(&anywhere) {
        return false;
    }
    if unordered.len() < MAX_UNORDERED {
        unordered.push(access);
    } else {
        unordered.retain(|other| other.is_write != access.is_write);
        unordered.push(anywhere);
    }
    true
}

impl Search<'_> {
    fn accesses_that_must_wait(&self, cfg: &Cfg) -> FxHashSet<Value> {
        let mut late = FxHashSet::default();
        let mut at_start = vec![Vec::new(); cfg.size()];
        let mut pending: std::collections::BTreeSet<usize> =
            (0..self.loops.order().len()).collect();
        while let Some(position) = pending.pop_first() {
            let block = self.loops.order()[position];
            let mut unordered = at_start[block.index()].clone();
            for &value in &self.function[block].body {
                self.step(value, block, &mut unordered, &mut late);
            }
            for &next in cfg.successors(block) {
                let repeats = self.loops.position(next) <= position;
                let is_redefined = |root: &Value| {
                    repeats && self.loops.contains(next, self.defining_blocks[root.index()])
                };
                for &access in &unordered {
                    let access = Footprint {
                        root: access.root.filter(|root| !is_redefined(root)),
                        ..access
                    };
                    if remember(&mut at_start[next.index()], access) {
                        pending.insert(self.loops.position(next));
                    }
                }
            }
        }
        late
    }

    fn step(
        &self,
        value: Value,
        block: Block,
        unordered: &mut Vec<Footprint>,
        late: &mut FxHashSet<Value>,
    ) {
        let Some(&access) = self.footprints.get(&value) else {
            let orders_all = match self.function[value].op {
                Op::Barrier(_) | Op::Warp(Warp::Align { orders_memory: true }) => true,
                Op::Warp(Warp::Sync) => {
                    self.function.as_constant(self.function[value].args[0]) == Some(u32::MAX.into())
                }
                _ => false,
            };
            return unordered.retain(|_| !orders_all);
        };
        if late.contains(&value)
            || unordered.iter().any(|earlier| self.lanes_may_meet(earlier, &access, block))
        {
            late.insert(value);
            unordered.clear();
        }
        remember(unordered, access);
    }

    fn lanes_may_meet(&self, first: &Footprint, second: &Footprint, block: Block) -> bool {
        if !first.is_write && !second.is_write
            || first.end <= second.start
            || second.end <= first.start
        {
            return false;
        }
        let Some(root) = first.root.filter(|_| first.root == second.root) else { return true };
        let facts = self.uniformity.facts(root, block);
        let starts =
            || self.uniformity.offsets(facts).iter().map(|&it| Type::I32.signed(it)).enumerate();
        let overlap = |x: i64, y: i64| x < y + second.size && y < x + first.size;
        facts.is_varying()
            || starts().any(|(lane, x)| {
                starts().any(|(other, y)| {
                    lane != other && overlap(x + first.constant, y + second.constant)
                })
            })
    }
}
