//! Turns a butterfly of shuffles into one reduction of the sub-group.
//!
//! ```text
//! for distance in 16, 8, 4, 2, 1:              x = group.reduce.add x
//!   x = add x, shuffle x, lane ^ distance
//! ```
//!
//! Intel's compiler combines the lanes in that very order, so sums of floats keep their last bits.
//! `tests/programs/lanes/butterfly_sums.cu` would show a change.

use ptx_ir::analysis::{Agreement, Assumptions, Cfg, Loops, Uniformity, defining_blocks};
use ptx_ir::{Binary, BlockShape, Conversion, Function, Group, Op, Type, Value, WARP_SIZE};
use rustc_hash::FxHashMap;

use crate::edit::rewrite;

const DISTANCES: [u64; 5] = [16, 8, 4, 2, 1];

/// The kernel is no coroutine.
pub(crate) fn find_reductions(function: &mut Function, shape: BlockShape) {
    if !shape.has_full_warps() || !function.contains(|op| op == Op::Group(Group::Shuffle)) {
        return;
    }
    let cfg = Cfg::of(function);
    let (loops, defining_blocks) = (Loops::of(&cfg), defining_blocks(function));
    let given = Assumptions::of_warp(shape);
    let matcher = Matcher { function, uniformity: Uniformity::of(function, &cfg, &loops, given) };
    let is_whole =
        |it: &Value| matcher.uniformity.presence(defining_blocks[it.index()]) >= Agreement::Warp;
    let starts: FxHashMap<Value, Value> = function
        .body_values()
        .filter_map(|it| Some((it, matcher.start_of(it)?)))
        .filter(|it| is_whole(&it.0))
        .collect();
    rewrite(function, |b, site| {
        let (Op::Binary(op), &start) = (site.op, starts.get(&site.value)?) else { return None };
        Some(b.emit(Op::Group(Group::Reduce(op)), b.ty(start), &[start]))
    });
}

struct Matcher<'a> {
    function: &'a Function,
    uniformity: Uniformity<'a>,
}

impl Matcher<'_> {
    /// What the butterfly that ends in this value reduces.
    fn start_of(&self, end: Value) -> Option<Value> {
        use Binary::*;
        let Op::Binary(
            op @ (Add | And | Or | Xor | MinSigned | MinUnsigned | MaxSigned | MaxUnsigned | FAdd),
        ) = self.function[end].op
        else {
            return None;
        };
        let mut distances = Vec::new();
        let start = DISTANCES.iter().try_fold(end, |value, _| {
            let (earlier, distance) = self.step(value, op)?;
            distances.insert(0, distance);
            Some(earlier)
        })?;
        if op != FAdd {
            distances.sort_unstable_by(|x, y| y.cmp(x));
        }
        (distances == DISTANCES && matches!(self.function[end].ty, Type::I32 | Type::F32))
            .then_some(start)
    }

    /// The `x` and the distance of `op x, shuffle x, lane ^ distance`.
    fn step(&self, value: Value, op: Binary) -> Option<(Value, u64)> {
        let function = self.function;
        let bits = |it: Value| {
            if function[it].op == Op::Convert(Conversion::Bitcast) {
                function[it].args[0]
            } else {
                it
            }
        };
        let sides = [0, 1].into_iter().filter(|_| function[value].op == Op::Binary(op));
        sides.map(|side| [side, 1 - side].map(|it| function[value].args[it])).find_map(
            |[own, other]| {
                let shuffle = &function[bits(other)];
                (shuffle.op == Op::Group(Group::Shuffle) && bits(shuffle.args[1]) == bits(own))
                    .then_some(())?;
                let facts = self.uniformity.at_definition(shuffle.args[2]);
                let distance = facts.known_base()?;
                let mut sources = self
                    .uniformity
                    .offsets(facts)
                    .iter()
                    .map(|it| it.wrapping_add(distance) & Type::I32.mask());
                (0..WARP_SIZE.into())
                    .all(|lane: u64| sources.next() == Some(lane ^ distance))
                    .then_some((own, distance))
            },
        )
    }
}
