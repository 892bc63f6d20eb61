//! Loop versioning, for the tests of warp operations. Lanes that are all there at the start of a region stay
//! together in it, so they run a copy that has no tests, and whose values need not survive a suspension.
//!
//! ```text
//! loop:                  if all live lanes are active:
//!   tested shuffle         loop: shuffle; shuffle
//!   tested shuffle       else:
//!                          loop: tested shuffle; tested shuffle
//! ```

use ptx_ir::analysis::{Cfg, Loops, Uniformity, defining_blocks};
use ptx_ir::{Block, Function, Group, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::words::{broadcast_first, to_bits};
use crate::edit::{build, carry_in_variables, copy_blocks};
use crate::opt::loops::{unify_exits, unify_latches};
use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;

const MAX_DEPTH: u32 = 8;

/// A loop or a single block.
pub(super) struct Region {
    /// The entry comes first.
    blocks: Vec<Block>,
    /// What its uniform branches depend on. Lanes that were resumed together may come from different
    /// iterations of an outer loop, so these are compared too.
    inputs: Vec<Value>,
}

/// `count` gives the tested operations of a block, or nothing if lanes may stop there for another reason.
pub(super) fn find_regions(
    function: &Function,
    loops: &Loops,
    uniformity: &Uniformity,
    is_uneven: impl Fn(Block) -> bool,
    count: impl Fn(Block) -> Option<usize>,
) -> Vec<Region> {
    let defining_blocks = defining_blocks(function);
    let region_at = |block: Block| {
        if !loops.is_header(block) {
            let is_worthwhile = block != Block::ENTRY && count(block)? > 1;
            return is_worthwhile.then(|| Region { blocks: vec![block], inputs: Vec::new() });
        }
        let blocks = loops.blocks(block);
        if is_uneven(block) || blocks.iter().map(|&it| count(it)).sum::<Option<usize>>()? == 0 {
            return None;
        }
        let is_inside = |value: Value| loops.contains(block, defining_blocks[value.index()]);
        Some(Region {
            blocks: blocks.into(),
            inputs: inputs(function, uniformity, blocks, is_inside)?,
        })
    };
    let (mut regions, mut rest) = (Vec::new(), loops.order());
    while let Some(&block) = rest.first() {
        let region = region_at(block);
        rest = &rest[region.as_ref().map_or(1, |it| it.blocks.len())..];
        regions.extend(region);
    }
    regions
}

/// Gives nothing if an input is affine, which is not compared.
fn inputs(
    function: &Function,
    uniformity: &Uniformity,
    blocks: &[Block],
    is_inside: impl Fn(Value) -> bool,
) -> Option<Vec<Value>> {
    let mut pending: Vec<Value> =
        blocks.iter().flat_map(|&it| function[it].terminator.args()).copied().collect();
    let (mut seen, mut inputs) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        let facts = if is_inside(value) {
            uniformity.at_definition(value)
        } else {
            uniformity.facts(value, blocks[0])
        };
        if facts.is_varying()
            || !seen.insert(value)
            || follows_from_launch(function, value, MAX_DEPTH)
        {
            continue;
        }
        match is_inside(value) {
            true => pending.extend(&function[value].args),
            false => inputs
                .push((facts.is_uniform() && !function[value].ty.is_vector()).then_some(value)?),
        }
    }
    Some(inputs)
}

fn follows_from_launch(function: &Function, value: Value, depth: u32) -> bool {
    let follows = |&arg: &Value| depth > 0 && follows_from_launch(function, arg, depth - 1);
    function[value].op.is_pure() && function[value].args.iter().all(follows)
}

/// Copies regions that have no phis, so that a use after one gets its value from whichever ran. Returns
/// the copy of each block.
pub(super) fn copy_regions(
    function: &mut Function,
    regions: &[Vec<Block>],
) -> Vec<FxHashMap<Block, Block>> {
    let entries: FxHashMap<Block, Block> =
        regions.iter().flat_map(|region| region.iter().map(|&block| (block, region[0]))).collect();
    carry_in_variables(function, |defined, used| {
        entries.get(&defined).is_some_and(|entry| entries.get(&used) != Some(entry))
    });
    regions.iter().map(|it| copy_blocks(function, None, it, |op| op)).collect()
}

/// Returns the instructions that stand for the live lanes.
pub(super) fn add_untested_copies(function: &mut Function, regions: &[Region]) -> FxHashSet<Value> {
    if regions.is_empty() {
        return FxHashSet::default();
    }
    let (cfg, mut alive) = (Cfg::of(function), FxHashSet::default());
    reg2mem(function);
    let forks: Vec<Block> =
        regions.iter().map(|region| add_test(function, region, &mut alive)).collect();
    let all_copies =
        copy_regions(function, &regions.iter().map(|it| it.blocks.clone()).collect::<Vec<_>>());
    let copy_of: FxHashMap<&Block, &Block> = all_copies.iter().flatten().collect();
    for ((region, copies), fork) in regions.iter().zip(&all_copies).zip(forks) {
        let entry = region.blocks[0];
        if let Terminator::Branch { then, .. } = &mut function[fork].terminator {
            *then = copies[&entry];
        }
        for source in cfg.predecessors(entry).iter().filter(|it| !copies.contains_key(it)) {
            for &source in [source].into_iter().chain(copy_of.get(source).copied()) {
                function[source].terminator.retarget(|to| if to == entry { fork } else { to });
            }
        }
    }
    mem2reg(function);
    unify_latches(function);
    unify_exits(function);
    alive
}

/// Returns a block that branches on whether the lanes may run the copy, for now to the entry either way.
fn add_test(function: &mut Function, region: &Region, alive: &mut FxHashSet<Value>) -> Block {
    build(function, |b| {
        b.switch_to(b.new_block());
        let [live, active] = [(); 2].map(|()| b.group(Group::ActiveLanes, &[]));
        alive.insert(live);
        let differs =
            |&input: &Value| b.ne(to_bits(b, input), to_bits(b, broadcast_first(b, input)));
        let dissenting = match region.inputs.iter().map(differs).reduce(|x, y| b.or(x, y)) {
            Some(differs) => b.group(Group::Ballot, &[active, differs]),
            None => b.u32(0),
        };
        let condition = b.eq(b.or(b.and(live, b.not(active)), dissenting), 0);
        b.terminate(Terminator::Branch {
            condition,
            then: region.blocks[0],
            otherwise: region.blocks[0],
        });
        b.current_block()
    })
}
