//! Runs a kernel 32 wide if its lanes may pass values to each other through plain global memory.
//!
//! Such code races by PTX's rules, but works in lock step, and CuPy's `partition` relies on it. A sub-group
//! barrier in the entry block costs next to nothing, and asks every target for whole warps.
//!
//! ```text
//! store a[lane], x          store a[lane], x
//! y = load a[lane + 1]      y = load a[lane + 1]
//!                           subgroup_barrier
//! ```

use ptx_ir::analysis::Cfg;
use ptx_ir::{Binary, Function, Group, Op, Space, Type, Value};
use rustc_hash::FxHashMap;

use crate::edit::build;

/// A set of arrays. An array is a pointer that was loaded, and many may share a bit.
type Arrays = u64;

pub(crate) fn keep_whole(function: &mut Function) {
    let cfg = Cfg::of(function);
    if !may_exchange(function, &cfg) {
        return;
    }
    let entry = cfg.reverse_postorder()[0];
    build(function, |b| {
        b.switch_to(entry);
        let lanes = b.group(Group::ActiveLanes, &[]);
        b.group(Group::SubgroupBarrier, &[lanes]);
    });
}

/// The arrays that each value may point into.
fn arrays(function: &Function, cfg: &Cfg) -> FxHashMap<Value, Arrays> {
    let (mut arrays, mut next): (FxHashMap<Value, Arrays>, Arrays) = (FxHashMap::default(), 1);
    for &block in cfg.reverse_postorder() {
        for &value in function[block].phis.iter().chain(&function[block].body) {
            let found = match function[value].op {
                Op::Load(_) if function[value].ty == Type::I64 => {
                    next = next.rotate_left(1);
                    next
                }
                Op::Phi | Op::Select | Op::Binary(Binary::Add | Binary::Sub) => {
                    let operands = function[value].args.iter().filter_map(|it| arrays.get(it));
                    operands.fold(0, |all, it| all | it)
                }
                _ => continue,
            };
            arrays.insert(value, found);
        }
    }
    arrays
}

/// The address of a load or a store in global memory.
fn global_address(function: &Function, value: Value) -> Option<Value> {
    let (Op::Load(access) | Op::Store(access)) = function[value].op else { return None };
    (access.space == Space::Global).then(|| function[value].args[0])
}

/// The arrays that have more than one address. In the others each lane keeps to its own elements.
fn with_several_addresses(function: &Function, arrays: &FxHashMap<Value, Arrays>) -> Arrays {
    let mut addresses: Vec<Value> =
        function.body_values().filter_map(|it| global_address(function, it)).collect();
    addresses.sort_unstable_by_key(|it| it.index());
    addresses.dedup();
    let each = addresses.iter().filter_map(|it| arrays.get(it));
    each.fold((0, 0), |(once, twice), it| (once | it, twice | once & it)).1
}

/// Whether a load may follow a store to the same array, with no barrier between them.
fn may_exchange(function: &Function, cfg: &Cfg) -> bool {
    let arrays = arrays(function, cfg);
    let suspects = with_several_addresses(function, &arrays);
    let mut stored_before: Vec<Arrays> = vec![0; cfg.size()];
    let mut pending: Vec<_> = cfg.reverse_postorder().iter().rev().copied().collect();
    while let Some(block) = pending.pop() {
        let mut stored = stored_before[block.index()];
        for &value in &function[block].body {
            let reached = global_address(function, value).and_then(|it| arrays.get(&it));
            let reached = reached.map_or(0, |it| it & suspects);
            match function[value].op {
                Op::Barrier(_) => stored = 0,
                Op::Store(_) => stored |= reached,
                _ if stored & reached != 0 => return true,
                _ => {}
            }
        }
        for &next in cfg.successors(block) {
            if stored & !stored_before[next.index()] != 0 {
                stored_before[next.index()] |= stored;
                pending.push(next);
            }
        }
    }
    false
}
