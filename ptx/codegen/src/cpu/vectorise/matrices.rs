//! Matrix products as calls of [`crate::expand`]'s routines. Within a block of code, a factor is unpacked
//! once, and sums stay in the frame from one product to the next.

use std::ops::Range;

use ptx_ir::matrix::{Axis, Element, Mma, Role, Shape};
use ptx_ir::{Op, RuntimeCall, Type, Value, WARP_SIZE};

use super::Vectoriser;
use super::windows::Pattern;
use crate::cpu::FRAME;
use crate::expand::REGISTER_BYTES;

const FACTOR_BYTES: u32 = 8 << 10;
const SUM_BYTES: u32 = 16 << 10;

/// The registers, as values of the source, and how a factor's were unpacked.
type Contents = (Vec<Value>, Option<(Shape, Element)>);

/// A part of the frame, in which new contents overwrite the oldest.
struct Ring {
    area: Range<u32>,
    next: u32,
    held: Vec<(Contents, Range<u32>)>,
}

impl Ring {
    fn new(start: u32, bytes: u32) -> Self {
        Self { area: start..start + bytes, next: start, held: Vec::new() }
    }

    /// Returns the address, after calling `fill` with it if the contents are not there yet.
    fn hold(&mut self, contents: Contents, bytes: u32, fill: impl FnOnce(u32)) -> u32 {
        if let Some((_, place)) = self.held.iter().find(|it| it.0 == contents) {
            return place.start;
        }
        let start = if self.next + bytes > self.area.end { self.area.start } else { self.next };
        self.next = start + bytes;
        self.held.retain(|(_, place)| place.end <= start || self.next <= place.start);
        self.held.push((contents, start..self.next));
        fill(start);
        start
    }
}

/// What the frame holds of `A`, `B` and the sums.
pub(super) struct Tiles([Ring; 3]);

impl Tiles {
    pub(super) const BYTES: u32 = 2 * FACTOR_BYTES + SUM_BYTES;

    pub(super) fn at(start: u32) -> Self {
        Self([
            Ring::new(start, FACTOR_BYTES),
            Ring::new(start + FACTOR_BYTES, FACTOR_BYTES),
            Ring::new(start + 2 * FACTOR_BYTES, SUM_BYTES),
        ])
    }

    /// Other code or another warp may have run.
    pub(super) fn forget(&mut self) {
        *self = Self::at(self.0[0].area.start);
    }
}

impl Vectoriser<'_> {
    /// Gives the registers of the sums. `readers` are the source's values for them.
    pub(super) fn multiply(&self, mma: Mma, args: &[Value], readers: Vec<Value>) -> Vec<Value> {
        let (b, shape, words) = (self.b, mma.shape, Pattern::dense(Type::I32, WARP_SIZE));
        let place = |start: u32, register: usize| b.u32(start + register as u32 * REGISTER_BYTES);
        let store = |start, registers: &[Value]| {
            for (register, &value) in registers.iter().enumerate() {
                words.store(b, FRAME, place(start, register), &[self.vector(value)]);
            }
        };
        let call = |routine, addresses: &[u32]| {
            let args: Vec<Value> = addresses.iter().map(|&it| b.u64(it.into())).collect();
            b.emit(Op::RuntimeCall(routine), Type::I32, &args);
        };
        let unpack = |ring: &mut Ring, role, element: Element, registers: &[Value]| {
            let axis = if role == Role::A { Axis::M } else { Axis::N };
            let bytes = shape.factor(axis, element.per_register()).elements() * REGISTER_BYTES;
            ring.hold((registers.to_vec(), Some((shape, element))), bytes, |start| {
                store(0, registers);
                call(RuntimeCall::UnpackFactor { shape, role, element }, &[start]);
            })
        };
        let [first, second, addends, _] = mma.split(args);
        let [rows, columns, sums] = &mut self.tiles.borrow_mut().0;
        let first = unpack(rows, Role::A, mma.a, first);
        let second = unpack(columns, Role::B, mma.b, second);
        let bytes = addends.len() as u32 * REGISTER_BYTES;
        let start = sums.hold((addends.to_vec(), None), bytes, |start| store(start, addends));
        call(RuntimeCall::MultiplyFactors { shape, element: mma.a }, &[first, second, start]);
        sums.held.retain(|(_, place)| place.start != start);
        if readers.len() == addends.len() {
            sums.held.push(((readers, None), start..start + bytes));
        }
        (0..addends.len()).map(|register| words.load(b, FRAME, place(start, register))[0]).collect()
    }
}
