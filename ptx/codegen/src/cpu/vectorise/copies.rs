//! Copies of several elements between global and shared memory, lane by lane. A load and a store of their
//! own would take the lanes' elements apart into vectors, only to put them together again.

use ptx_ir::{Op, Space, Type, Value};
use rustc_hash::FxHashMap;

use super::Vectoriser;
use super::memory::within_block;

impl Vectoriser<'_> {
    /// For each store that only passes on what a load of the same block read, that load.
    pub(super) fn find_copies(&self, body: &[Value]) -> FxHashMap<Value, Value> {
        let space = |value: Value| self.source[value].op.access().map(|it| it.space);
        let (mut copies, mut movable) = (FxHashMap::default(), Vec::new());
        for &value in body {
            match self.source[value].op {
                Op::Load(access) if !access.is_volatile() && self.source[value].ty.is_vector() => {
                    movable.push(value)
                }
                Op::Store(access) if !access.is_volatile() => {
                    movable.retain(|&load| space(load) != Some(access.space));
                    let load =
                        self.origin(self.source[value].args[1]).filter(|it| movable.contains(it));
                    let is_wanted = |&load: &Value| {
                        self.facts(load).is_varying()
                            && [space(load), space(value)]
                                .iter()
                                .all(|it| matches!(it, Some(Space::Global | Space::Shared)))
                    };
                    copies.extend(load.filter(is_wanted).map(|load| (value, load)));
                }
                op if op.has_side_effects() => movable.clear(),
                _ => {}
            }
        }
        copies
    }

    /// The vector of whose elements a vector is built, if nothing else uses either.
    fn origin(&self, built: Value) -> Option<Value> {
        let (source, uses) = (self.source, |value: Value| self.use_counts[value.index()]);
        let elements = &source[built].args;
        let whole = *source[*elements.first()?].args.first()?;
        let is_in_place = |(index, &element): (u8, &Value)| {
            source[element].op == Op::ExtractElement(index)
                && source[element].args[0] == whole
                && uses(element) == 1
        };
        (source[built].op == Op::BuildVector
            && source[built].ty == source[whole].ty
            && (uses(built), uses(whole)) == (1, elements.len() as u32)
            && (0..).zip(elements).all(is_in_place))
        .then_some(whole)
    }

    pub(super) fn copy(&self, load: Value, store: Value) {
        let (b, ty) = (self.b, self.source[load].ty);
        let [from, to] = [load, store].map(|it| self.source[it].args[0]);
        let copy = |from, to| {
            let [read, write] = [load, store].map(|it| self.source[it].op);
            let adapted = |op: Op| op.access().map_or(op, |it| op.with_access(within_block(it)));
            b.emit(adapted(write), Type::Void, &[to, b.emit(adapted(read), ty, &[from])]);
        };
        let [from, to] = [from, to].map(|it| self.lane_addresses(&self.address(it)));
        self.for_each_lane(|lane| copy(from(lane), to(lane)));
    }
}
