//! Accesses at constant distances from each other, by all lanes, as a few accesses to consecutive
//! elements and permutations.
//!
//! ```text
//! lane i loads a[2 * i]      low = a[0..8], high = a[7..15]
//!                            permute (low, high), [0, 2, 4, 6, 9, 11, 13, 15]
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use ptx_ir::{Access, Builder, Op, Type, Value, VectorOp};
use rustc_hash::FxHashMap;

/// The lanes that are arranged together, which keeps each permutation small.
const GROUP: usize = 8;
const MAX_WINDOW_BYTES: i64 = 32;
const MAX_WINDOW_ELEMENTS: i64 = 16;
/// A load may cover a gap of this size, since no page fits into it.
const MAX_GAP_BYTES: i64 = 64;
const MAX_DISTANCE: i64 = 1 << 40;

/// Where each lane's `count` elements start, in bytes from the first lane's.
pub(super) struct Pattern {
    element: Type,
    count: i64,
    firsts: Vec<i64>,
}

/// Runs of `length` elements that cover what a group of lanes accesses.
struct Windows {
    length: i64,
    starts: Vec<i64>,
}

impl Pattern {
    /// `ty` is what one lane accesses.
    pub(super) fn of(ty: Type, offsets: &[i64]) -> Option<Self> {
        let is_near = offsets.iter().all(|offset| (-MAX_DISTANCE..MAX_DISTANCE).contains(offset));
        is_near.then(|| Self {
            element: ty.lane(),
            count: ty.lanes().into(),
            firsts: offsets.into(),
        })
    }

    pub(super) fn dense(ty: Type, lanes: u32) -> Self {
        let firsts = (0..lanes).map(|lane| (lane * ty.bytes()).into()).collect();
        Self { element: ty.lane(), count: ty.lanes().into(), firsts }
    }

    /// The lanes access one element each, in a row.
    pub(super) fn is_consecutive(&self) -> bool {
        self.count == 1 && self.firsts.iter().zip(0..).all(|(&it, lane)| it == lane * self.size())
    }

    /// The bytes from the lowest element to the highest.
    pub(super) fn span(&self) -> Range<i64> {
        let (least, most) = (self.firsts.iter().min(), self.firsts.iter().max());
        least.map_or(0, |&it| it)..most.map_or(0, |it| it + self.count * self.size())
    }

    /// Whether windows can be used, and take fewer accesses than the lanes would.
    pub(super) fn gains(&self, is_store: bool) -> bool {
        let are_few = |group| self.windows(group, is_store).starts.len() <= GROUP / 2;
        (!is_store || self.firsts.iter().all(|first| first % self.size() == 0))
            && (self.count > 1 || self.firsts.chunks(GROUP).all(are_few))
    }

    fn size(&self) -> i64 {
        self.element.bytes().into()
    }

    /// A store's windows cover no gaps.
    fn windows(&self, group: &[i64], is_store: bool) -> Windows {
        let (size, own) = (self.size(), self.count * self.size());
        let gap = if is_store { 0 } else { MAX_GAP_BYTES };
        let mut firsts = group.to_vec();
        firsts.sort_unstable_by_key(|&first| (first.rem_euclid(size), first));
        let are_together = |x: &i64, y: &i64| (y - x) % size == 0 && y - x <= own + gap;
        let clusters: Vec<&[i64]> = firsts.chunk_by(are_together).collect();
        let end = |cluster: &[i64]| cluster[cluster.len() - 1] + own;
        let most = MAX_WINDOW_BYTES.min(MAX_WINDOW_ELEMENTS * size);
        let bytes = 1 << clusters.iter().map(|it| end(it) - it[0]).fold(most, i64::min).ilog2();
        let mut starts: Vec<i64> = Vec::new();
        for cluster in clusters {
            let earlier = starts.len();
            for &first in cluster {
                if starts[earlier..].last().is_none_or(|last| first + own > last + bytes) {
                    starts.push(first.min(end(cluster) - bytes));
                }
            }
        }
        Windows { length: bytes / size, starts }
    }

    /// Gives a vector for each of a lane's elements.
    pub(super) fn load(&self, b: &Builder, access: Access, start: Value) -> Vec<Value> {
        let load = |first: i64, length: i64| {
            let address = b.add(start, first);
            if length == 1 {
                return b.splat(b.load(access, self.element, address), 2);
            }
            let ty = Type::vector(self.element, length as usize);
            b.emit(
                Op::Vector(VectorOp::Load(access)),
                ty,
                &[address, b.constant(ty.with_element(Type::Bool), 1)],
            )
        };
        if self.is_consecutive() {
            return vec![load(0, self.firsts.len() as i64)];
        }
        let mut loaded = FxHashMap::default();
        let mut pieces = vec![Vec::new(); self.count as usize];
        for group in self.firsts.chunks(GROUP) {
            let Windows { length, starts } = self.windows(group, false);
            let mut parts: Vec<Value> = starts
                .iter()
                .map(|&it| *loaded.entry((it, length)).or_insert_with(|| load(it, length)))
                .collect();
            parts.resize(parts.len().next_power_of_two(), parts[0]);
            let whole = b.concat(&parts);
            for (element, pieces) in (0..).zip(&mut pieces) {
                let index = |&first: &i64| {
                    let place = |(window, start): (i64, &i64)| {
                        let (bytes, size) = (first - start, self.size());
                        let is_inside =
                            bytes % size == 0 && (0..length).contains(&(bytes / size + element));
                        is_inside.then(|| (window * length.max(2) + bytes / size + element) as u64)
                    };
                    (0..).zip(&starts).find_map(place).expect("the windows cover every lane")
                };
                pieces.push(b.permute(whole, &group.iter().map(index).collect::<Vec<_>>()));
            }
        }
        pieces.iter().map(|pieces| b.concat(pieces)).collect()
    }

    /// Takes a vector for each of a lane's elements. Where lanes overlap, the last one wins.
    pub(super) fn store(&self, b: &Builder, access: Access, start: Value, elements: &[Value]) {
        let store = |first: i64, data: Value| {
            let args =
                [b.add(start, first), data, b.constant(b.ty(data).with_element(Type::Bool), 1)];
            b.emit(Op::Vector(VectorOp::Store(access)), Type::Void, &args);
        };
        if self.is_consecutive() {
            return store(0, elements[0]);
        }
        for (number, group) in self.firsts.chunks(GROUP).enumerate() {
            let lanes: Vec<u64> = (0..GROUP).map(|lane| (number * GROUP + lane) as u64).collect();
            let whole =
                b.concat(&elements.iter().map(|&it| b.permute(it, &lanes)).collect::<Vec<_>>());
            let mut sources = BTreeMap::new();
            for (lane, first) in (0..).zip(group) {
                sources.extend(
                    (0..self.count)
                        .map(|it| (first + it * self.size(), (it * GROUP as i64 + lane) as u64)),
                );
            }
            let Windows { length, starts } = self.windows(group, true);
            for first in starts {
                match sources
                    .range(first..first + length * self.size())
                    .map(|it| *it.1)
                    .collect::<Vec<_>>()[..]
                {
                    [index] => {
                        b.store(access, b.add(start, first), b.extract(whole, b.u32(index as u32)))
                    }
                    ref indices => store(first, b.permute(whole, indices)),
                }
            }
        }
    }
}
