//! Loop versioning, for the tests of warp operations. Lanes that are all there at the start of a region stay
//! together in it, so they run a copy that has no tests, and whose values need not survive a suspension.
//!
//! ```text
//! loop:                  if all live lanes are active:
//!   tested shuffle         loop: shuffle; shuffle
//!   tested shuffle       else:
//!                          loop: tested shuffle; tested shuffle
//! ```

use ptx_ir::analysis::{Cfg, Loops};
use ptx_ir::{Block, Function, Group, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::{build, carry_in_variables, copy_blocks};
use crate::opt::loops::{unify_exits, unify_latches};
use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;

/// Loops and single blocks, each with its entry first. `count` gives the tested operations of a block, or
/// nothing if lanes may stop there for another reason.
pub(super) fn find_regions(
    loops: &Loops,
    is_uneven: impl Fn(Block) -> bool,
    count: impl Fn(Block) -> Option<usize>,
) -> Vec<Vec<Block>> {
    let (mut regions, mut rest) = (Vec::new(), loops.order());
    while let Some(&block) = rest.first() {
        let in_loop = || loops.blocks(block).iter().map(|&it| count(it)).sum::<Option<usize>>();
        let (length, is_worthwhile) = match loops.is_header(block) {
            true if !is_uneven(block) && in_loop() > Some(0) => (loops.blocks(block).len(), true),
            is_header => (1, !is_header && block != Block::ENTRY && count(block) > Some(1)),
        };
        regions.extend(is_worthwhile.then(|| rest[..length].to_vec()));
        rest = &rest[length..];
    }
    regions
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
pub(super) fn add_untested_copies(
    function: &mut Function,
    regions: &[Vec<Block>],
) -> FxHashSet<Value> {
    if regions.is_empty() {
        return FxHashSet::default();
    }
    let cfg = Cfg::of(function);
    reg2mem(function);
    let all_copies = copy_regions(function, regions);
    let copy_of: FxHashMap<&Block, &Block> = all_copies.iter().flatten().collect();
    let mut alive = FxHashSet::default();
    for (region, copies) in regions.iter().zip(&all_copies) {
        let (entry, copy, fork) = (region[0], copies[&region[0]], function.add_block());
        for source in cfg.predecessors(entry).iter().filter(|it| !copies.contains_key(it)) {
            for &source in [source].into_iter().chain(copy_of.get(source).copied()) {
                function[source].terminator.retarget(|to| if to == entry { fork } else { to });
            }
        }
        build(function, |b| {
            b.switch_to(fork);
            let [live, active] = [(); 2].map(|()| b.group(Group::ActiveLanes, &[]));
            alive.insert(live);
            b.branch(b.eq(b.and(live, b.not(active)), 0), copy, entry);
        });
    }
    mem2reg(function);
    unify_latches(function);
    unify_exits(function);
    alive
}
