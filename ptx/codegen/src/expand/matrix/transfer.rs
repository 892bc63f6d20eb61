//! Moves matrices between memory and a warp's registers.
//!
//! A warp does this in step on the hardware, and programs rely on it: they write a tile with some
//! lanes and read it with others, with no barrier between.

use ptx_ir::{Access, Builder, Space, Type, Value, Warp};

use super::layout::{Fragment, Source, shuffle};
use super::{Axis, Element, Layout};

fn synchronise(b: &Builder) {
    b.warp(Warp::Sync, &[b.u32(u32::MAX)]);
}

/// A matrix in memory, for `wmma`.
pub struct Tile {
    pub space: Space,
    pub start: Value,
    pub element: Element,
    /// The axis that counts lines, and the one along a line.
    pub axes: [Axis; 2],
    /// The `I32` number of elements from one line to the next.
    pub stride: Value,
}

impl Tile {
    /// The type of the accesses, and their addresses in the order of the lane's elements.
    fn accesses(&self, b: &Builder, layout: &Layout) -> (Type, Vec<Value>) {
        let (ty, bits) = (b.ty(self.start), self.element.bits());
        let is_contiguous = layout.element.first() == Some(&(self.axes[1], 0));
        let together = if is_contiguous { self.element.per_register() } else { 1 };
        let offset = |coordinates: [Value; 2]| {
            let [line, along] = coordinates.map(|coordinate| b.resize_unsigned(coordinate, ty));
            let index = b.add(b.mul(line, b.resize_unsigned(self.stride, ty)), along);
            if bits < 8 { b.div_unsigned(index, 8 / bits) } else { b.mul(index, bits / 8) }
        };
        // One address for each lane and fixed distances from it take the fewest registers.
        let first = b.add(self.start, offset(self.axes.map(|axis| layout.coordinate(b, 0, axis))));
        let address = |element| {
            b.add(first, offset(self.axes.map(|axis| b.u32(layout.distance(element, axis)))))
        };
        let firsts = (0..layout.elements()).step_by(together as usize);
        (Type::int(bits * together), firsts.map(address).collect())
    }

    pub fn load(&self, b: &Builder, layout: &Layout) -> Vec<Value> {
        synchronise(b);
        let (ty, addresses) = self.accesses(b, layout);
        let load = |address| b.load(Access::weak(self.space), ty, address);
        let parts: Vec<Value> = addresses.into_iter().map(load).collect();
        parts.chunks((32 / ty.bits()).max(1) as usize).map(|parts| b.pack(parts)).collect()
    }

    pub fn store(&self, b: &Builder, layout: &Layout, registers: &[Value]) {
        synchronise(b);
        let (ty, addresses) = self.accesses(b, layout);
        let per_register = (32 / ty.bits()).max(1);
        for (index, address) in (0..).zip(addresses) {
            let part =
                b.unpack(registers[(index / per_register) as usize], ty, index % per_register);
            b.store(Access::weak(self.space), address, part);
        }
        synchronise(b);
    }
}

/// One 8 by 8 matrix of 16-bit elements.
fn square(transposed: bool) -> Layout {
    let (major, minor) = if transposed { (Axis::N, Axis::M) } else { (Axis::M, Axis::N) };
    Layout::tiled(major, minor, 1, &[])
}

/// Where a lane's register of a matrix is, given the shared address of a row in each lane.
fn row_accesses(b: &Builder, row: Value, matrix: u32, transposed: bool) -> (Type, Vec<Value>) {
    let layout = square(transposed);
    let address = |element| {
        let owner = b.or(layout.coordinate(b, element, Axis::M), 8 * matrix);
        b.add(shuffle(b, row, owner), b.mul(layout.coordinate(b, element, Axis::N), 2))
    };
    if transposed {
        (Type::I16, vec![address(0), address(1)])
    } else {
        (Type::I32, vec![address(0)])
    }
}

/// `ldmatrix`
pub fn load_rows(b: &Builder, row: Value, count: u32, transposed: bool) -> Vec<Value> {
    synchronise(b);
    let register = |matrix| {
        let (ty, addresses) = row_accesses(b, row, matrix, transposed);
        let load = |address| b.load(Access::weak(Space::Shared), ty, address);
        b.pack(&addresses.into_iter().map(load).collect::<Vec<_>>())
    };
    (0..count).map(register).collect()
}

/// `stmatrix`
pub fn store_rows(b: &Builder, row: Value, registers: &[Value], transposed: bool) {
    for (matrix, &register) in (0..).zip(registers) {
        let (ty, addresses) = row_accesses(b, row, matrix, transposed);
        for (index, address) in (0..).zip(addresses) {
            b.store(Access::weak(Space::Shared), address, b.unpack(register, ty, index));
        }
    }
    synchronise(b);
}

/// `movmatrix`
pub fn transpose(b: &Builder, register: Value) -> Value {
    let (registers, result) = ([register], square(true));
    let mut source = Fragment::new(b, square(false), &registers, 16);
    b.pack(&[0, 1].map(|element| {
        let at = |bit| result.locate(element, bit).unwrap_or(Source::Fixed(false));
        b.resize_unsigned(source.get(at), Type::I16)
    }))
}
