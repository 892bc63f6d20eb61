//! Finds the elements of a matrix in a warp's registers, as the kernel runs.

use ptx_ir::matrix::{Axis, Bit, Layout};
use ptx_ir::{Builder, Group, Type, Value};
use rustc_hash::FxHashMap;

/// The value of a bit, as each lane sees it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Fixed(bool),
    /// This bit of the lane's own number.
    Lane(u32),
}

impl Source {
    pub(super) fn bit_of(value: u32, number: u32) -> Self {
        Self::Fixed(value >> number & 1 != 0)
    }
}

/// The `I32` with these bits, lowest first.
pub(super) fn assemble(b: &Builder, sources: &[Source]) -> Value {
    let fixed = (0..).zip(sources).map(|(at, &s)| u32::from(s == Source::Fixed(true)) << at).sum();
    let mut result = b.u32(0);
    for distance in -8..8i32 {
        let moves = |&(at, source): &(i32, &Source)| matches!(*source, Source::Lane(from) if from as i32 + distance == at);
        let mask: u32 = (0..).zip(sources).filter(moves).map(|(at, _)| 1 << at).sum();
        if mask != 0 {
            let moved = b.shr_unsigned(b.shl(b.lane(), distance.max(0)), (-distance).max(0));
            result = b.or(b.and(moved, mask), result);
        }
    }
    b.or(result, b.u32(fixed))
}

/// A bit of the coordinates of the lane's element with this number, if the layout has it.
pub(super) fn locate(layout: &Layout, element: u32, bit: Bit) -> Option<Source> {
    let find = |bits: &[Bit]| bits.iter().position(|&other| other == bit).map(|at| at as u32);
    match find(&layout.lane) {
        Some(lane_bit) => Some(Source::Lane(lane_bit)),
        None => Some(Source::bit_of(element, find(&layout.element)?)),
    }
}

/// A coordinate of the lane's element with this number.
pub(super) fn coordinate(b: &Builder, layout: &Layout, element: u32, axis: Axis) -> Value {
    assemble(b, &(0..).map_while(|n| locate(layout, element, (axis, n))).collect::<Vec<_>>())
}

pub(super) fn shuffle(b: &Builder, value: Value, lane: Value) -> Value {
    let word = |value| b.group(Group::Shuffle, &[b.u32(u32::MAX), value, lane]);
    match b.ty(value) {
        Type::I32 => word(value),
        _ => b.pack(&[0, 1].map(|half| word(b.unpack(value, Type::I32, half)))),
    }
}

/// A matrix in a warp's registers, from which any lane can get any element. No register is
/// shuffled twice in the same way.
pub(super) struct Fragment<'a> {
    b: &'a Builder,
    layout: Layout,
    /// `I32`s or `I64`s.
    registers: &'a [Value],
    element_bits: u32,
    shuffled: FxHashMap<(Vec<Source>, u32), Value>,
    /// It is added to the number of each lane that is read.
    lane_offset: Value,
}

impl<'a> Fragment<'a> {
    pub(super) fn new(
        b: &'a Builder,
        layout: Layout,
        registers: &'a [Value],
        element_bits: u32,
    ) -> Self {
        Self {
            b,
            layout,
            registers,
            element_bits,
            shuffled: FxHashMap::default(),
            lane_offset: b.u32(0),
        }
    }

    /// The same matrix, read from lanes that are so much higher.
    pub(super) fn shifted(&self, lane_offset: Value) -> Self {
        Self {
            lane_offset,
            ..Self::new(self.b, self.layout.clone(), self.registers, self.element_bits)
        }
    }

    /// The element at these coordinates, in the low bits of the result.
    pub(super) fn get(&mut self, at: impl Fn(Bit) -> Source) -> Value {
        let sources = |bits: &[Bit]| bits.iter().map(|&bit| at(bit)).collect::<Vec<_>>();
        let (lane, element) = (sources(&self.layout.lane), sources(&self.layout.element));
        self.pick(&lane, &element, 0)
    }

    /// Decides the bits of the element's number, from the highest that is not yet in `decided`.
    fn pick(&mut self, lane: &[Source], undecided: &[Source], decided: u32) -> Value {
        let b = self.b;
        let Some((&highest, rest)) = undecided.split_last() else {
            let per_register = (32 / self.element_bits).max(1);
            let register = self.register(lane, decided / per_register);
            return b.shr_unsigned(register, decided % per_register * self.element_bits);
        };
        let mut with = |bit: bool| self.pick(lane, rest, decided << 1 | u32::from(bit));
        match highest {
            Source::Fixed(bit) => with(bit),
            Source::Lane(number) => b.select(b.test_bit(b.lane(), number), with(true), with(false)),
        }
    }

    fn register(&mut self, lane: &[Source], number: u32) -> Value {
        let (b, own) = (self.b, self.registers[number as usize]);
        if (0..).zip(lane).all(|(at, &source)| source == Source::Lane(at)) {
            return own;
        }
        let entry = self.shuffled.entry((lane.to_vec(), number));
        *entry.or_insert_with(|| shuffle(b, own, b.add(assemble(b, lane), self.lane_offset)))
    }
}
