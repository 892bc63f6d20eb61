//! Finds the loads by which each lane reads neighbouring elements, so that they can be made as one.
//!
//! ```text
//! x = load i16 p           both = load i32 p
//! y = load i16 p + 2       x, y = its halves
//! ```

use ptx_ir::{Access, Binary, Op, Space, Type, Value};
use rustc_hash::FxHashMap;

use super::Vectoriser;
use super::windows::Pattern;

const MAX_DEPTH: u32 = 8;
const MAX_BYTES: u32 = 16;

/// An address, as a sum of multiples of values and of a constant for each lane.
#[derive(PartialEq, Eq, Hash)]
struct Sum {
    terms: Vec<(Value, i64)>,
    offsets: Vec<i64>,
}

impl Vectoriser<'_> {
    /// For the first to run of each set of neighbours, the set in the order of its addresses.
    pub(super) fn find_neighbours(&self, body: &[Value]) -> FxHashMap<Value, Vec<Value>> {
        let mut found = FxHashMap::default();
        for stretch in body.split(|&it| self.source[it].op.has_side_effects()) {
            let mut alike: FxHashMap<_, Vec<(i64, usize)>> = FxHashMap::default();
            for (order, &value) in stretch.iter().enumerate() {
                let Some(access) = self.may_have_neighbours(value) else { continue };
                let mut sum = Sum { terms: Vec::new(), offsets: vec![0; self.lanes as usize] };
                self.add_to_sum(&mut sum, self.source[value].args[0], 1, MAX_DEPTH);
                sum.terms.sort_unstable();
                let position = sum.offsets[0];
                sum.offsets.iter_mut().for_each(|it| *it = it.wrapping_sub(position));
                alike
                    .entry((access, self.source[value].ty, sum))
                    .or_default()
                    .push((position, order));
            }
            for ((_, ty, _), mut loads) in alike {
                loads.sort_unstable();
                for mut run in loads.chunk_by(|x, y| y.0.wrapping_sub(x.0) == ty.bytes().into()) {
                    while run.len() > 1 {
                        let count = (1 << run.len().ilog2()).min((MAX_BYTES / ty.bytes()) as usize);
                        let set;
                        (set, run) = run.split_at(count);
                        let first = set.iter().map(|it| it.1).min().unwrap_or_default();
                        found.insert(stretch[first], set.iter().map(|it| stretch[it.1]).collect());
                    }
                }
            }
        }
        found
    }

    /// Words of shared memory are left alone, since holding a row of a tile takes too many registers.
    fn may_have_neighbours(&self, value: Value) -> Option<Access> {
        let (Op::Load(access), ty) = (self.source[value].op, self.source[value].ty) else {
            return None;
        };
        let is_wanted =
            access.space == Space::Global || access.space == Space::Shared && ty.bytes() < 4;
        (is_wanted && !access.is_volatile() && !ty.is_vector() && self.facts(value).is_varying())
            .then_some(access)
    }

    fn add_to_sum(&self, sum: &mut Sum, value: Value, scale: i64, depth: u32) {
        let (facts, ty) = (self.facts(value), self.source[value].ty);
        if let Some(base) = facts.known_base() {
            for (total, offset) in sum.offsets.iter_mut().zip(self.uniformity.offsets(facts)) {
                let own = ty.signed(base.wrapping_add(*offset) & ty.mask());
                *total = total.wrapping_add(own.wrapping_mul(scale));
            }
            return;
        }
        let (op, args) = if depth > 0 { self.operands(value) } else { (Op::Phi, &[][..]) };
        let mut add = |index: usize, factor: i64| {
            self.add_to_sum(sum, args[index], scale.wrapping_mul(factor), depth - 1)
        };
        match (op, args.get(1).and_then(|&it| self.source.as_constant(it))) {
            (Op::Binary(Binary::Add), _) => (0..2).for_each(|index| add(index, 1)),
            (Op::Binary(Binary::Mul), Some(factor)) => add(0, ty.signed(factor)),
            (Op::Binary(Binary::Shl), Some(count @ ..31)) => add(0, 1 << count),
            _ => sum.terms.push((value, scale)),
        }
    }

    /// Gives a vector for each of the set, unless the lanes' addresses follow no pattern that gains.
    pub(super) fn load_neighbours(&self, first: Value, set: &[Value]) -> Option<Vec<Value>> {
        let (b, load) = (self.b, &self.source[first]);
        let (access, size) = (load.op.access()?, load.ty.bytes());
        let mut address = self.address(load.args[0]);
        let alone = Pattern::of(load.ty, &self.as_affine(&address)?.offsets)?;
        if alone.is_consecutive() {
            return None;
        }
        let position = set.iter().position(|&it| it == first)? as u32;
        address.change_start(|start| b.sub(start, position * size));
        let bytes = set.len() as u32 * size;
        let element =
            if size < 4 && bytes >= 8 && self.has_loose_loads { Type::I32 } else { load.ty };
        let ty = Type::vector(element, (bytes / element.bytes()) as usize);
        let elements = self.load_affine(access, ty, &address)?;
        let part = |index: u32| {
            let whole = elements[(index * size / element.bytes()) as usize];
            if element == load.ty {
                return whole;
            }
            let lowered = b.shr_unsigned(whole, index * size % 4 * 8);
            b.bitcast(b.resize_unsigned(lowered, self.wide(load.ty.as_int())), self.wide(load.ty))
        };
        Some((0..set.len() as u32).map(part).collect())
    }
}
