//! Scalar replacement of aggregates (SROA): moves local memory into variables where every access is
//! at a constant offset. That covers the parameters of inlined calls, and most unoptimised frames.

use std::collections::BTreeMap;

use ptx_ir::{Binary, Builder, Function, Op, Space, StackSlot, Type, Value, Variable};

use crate::edit::rewrite;

/// A slot and a constant offset into it.
type Place = (StackSlot, u32);

fn find_places(function: &Function) -> Vec<Option<Place>> {
    let mut places = vec![None; function.instructions.len()];
    for value in function.body_values() {
        let instruction = &function[value];
        places[value.index()] = match (instruction.op, &instruction.args[..]) {
            (Op::SlotAddress(slot), _) => Some((slot, 0)),
            (Op::Binary(op @ (Binary::Add | Binary::Or)), &[base, step]) => places[base.index()]
                .zip(function.as_constant(step))
                .and_then(|((slot, offset), step): (Place, _)| {
                    let step = step as u32;
                    match op {
                        Binary::Add => Some((slot, offset.wrapping_add(step))),
                        _ => (step < function.slots[slot.index()].align)
                            .then_some((slot, offset | step)),
                    }
                }),
            _ => None,
        };
    }
    places
}

/// The type that an instruction moves to or from local memory.
fn accessed_type(function: &Function, value: Value) -> Option<Type> {
    let instruction = &function[value];
    match instruction.op {
        Op::Load(access) if access.space == Space::Local => Some(instruction.ty),
        Op::Store(access) if access.space == Space::Local => Some(function[instruction.args[1]].ty),
        _ => None,
    }
}

/// For each slot that can be promoted, the widest scalar accessed at each offset.
fn find_cells(function: &Function, places: &[Option<Place>]) -> Vec<Option<BTreeMap<u32, Type>>> {
    let mut cells = vec![Some(BTreeMap::new()); function.slots.len()];
    for block in &function.blocks {
        let mut escaping = block.terminator.args().to_vec();
        for &value in block.phis.iter().chain(&block.body) {
            let args = &function[value].args;
            let access =
                accessed_type(function, value).and_then(|ty| Some((ty, places[args[0].index()]?)));
            let Some((ty, (slot, offset))) = access else {
                if places[value.index()].is_none() {
                    escaping.extend(args);
                }
                continue;
            };
            escaping.extend(&args[1..]);
            let (lane, size) = (ty.lane(), function.slots[slot.index()].size);
            let fits = offset % lane.bytes() == 0 && offset.saturating_add(ty.bytes()) <= size;
            match &mut cells[slot.index()] {
                Some(cells) if fits => (0..ty.lanes()).for_each(|index| {
                    let widest = cells.entry(offset + index * lane.bytes()).or_insert(lane);
                    *widest = if lane.bits() > widest.bits() { lane } else { *widest };
                }),
                other => *other = None,
            }
        }
        for (slot, _) in escaping.into_iter().filter_map(|value| places[value.index()]) {
            cells[slot.index()] = None;
        }
    }
    cells
}

/// Returns whether any access was replaced.
pub(crate) fn sroa(function: &mut Function) -> bool {
    let places = find_places(function);
    let mut variables = BTreeMap::new();
    for (slot, cells) in find_cells(function, &places).into_iter().enumerate() {
        let mut end = 0;
        // Aligned scalars either nest or are apart.
        for (offset, ty) in cells.into_iter().flatten() {
            if offset >= end {
                variables.insert((StackSlot::from_index(slot), offset), function.add_variable(ty));
                end = offset + ty.bytes();
            }
        }
    }
    let cell_at = |place: Place| {
        let (start, &variable) = variables.range((place.0, 0)..=place).next_back()?;
        Some(Cell { variable, offset: place.1 - start.1 })
    };
    rewrite(function, |b, site| {
        let ty = accessed_type(&b.function(), site.value)?;
        let (slot, offset) = (*places.get(site.args[0].index())?)?;
        let cells = (0..ty.lanes())
            .map(|index| cell_at((slot, offset.wrapping_add(index * ty.lane().bytes()))));
        let cells: Vec<Cell> = cells.collect::<Option<_>>()?;
        if let Some(&stored) = site.args.get(1) {
            cells.iter().zip(b.lanes_of(stored)).for_each(|(cell, lane)| cell.write(b, lane));
            return Some(stored);
        }
        Some(b.build_vector(&cells.iter().map(|cell| cell.read(b, ty.lane())).collect::<Vec<_>>()))
    });
    !variables.is_empty()
}

/// Some bytes of a variable.
struct Cell {
    variable: Variable,
    offset: u32,
}

impl Cell {
    fn read(&self, b: &Builder, ty: Type) -> Value {
        b.unpack(b.read(self.variable), ty, self.offset / ty.bytes())
    }

    fn write(&self, b: &Builder, value: Value) {
        let old = b.read(self.variable);
        let (whole, shift) = (b.ty(old), self.offset * 8);
        let kept = b.and(b.bits_of(old), !(b.ty(value).mask() << shift));
        let new = b.shl(b.resize_unsigned(b.bits_of(value), whole.as_int()), shift);
        b.write(self.variable, b.bitcast(b.or(kept, new), whole));
    }
}
