//! Moves matrices between memory and a warp's registers.
//!
//! A warp does this in step on the hardware, and programs rely on it: they write a tile with some
//! lanes and read it with others, with no barrier between.

use ptx_ir::matrix::{Axis, Layout, Role, Tile};
use ptx_ir::{Access, Builder, Space, Type, Value, Warp};

use super::fragment::{Fragment, Source, coordinate, locate, shuffle};

pub(super) fn synchronise(b: &Builder) {
    b.warp(Warp::Align { orders_memory: true }, &[]);
}

/// The type of a tile's accesses, and their addresses in the order of the lane's elements.
fn accesses(b: &Builder, tile: Tile, start: Value, stride: Value) -> (Type, Vec<Value>) {
    let (ty, bits, layout, axes) = (b.ty(start), tile.element.bits(), tile.layout(), tile.axes());
    let is_contiguous = layout.element.first() == Some(&(axes[1], 0));
    let together = if is_contiguous { tile.element.per_register() } else { 1 };
    let offset = |coordinates: [Value; 2]| {
        let [line, along] = coordinates.map(|coordinate| b.resize_unsigned(coordinate, ty));
        let index = b.add(b.mul(line, b.resize_unsigned(stride, ty)), along);
        if bits < 8 { b.div_unsigned(index, 8 / bits) } else { b.mul(index, bits / 8) }
    };
    // One address for each lane and fixed distances from it take the fewest registers.
    let first = b.add(start, offset(axes.map(|axis| coordinate(b, &layout, 0, axis))));
    let address = |element| {
        let distances = layout.coordinates(0, element);
        b.add(first, offset(axes.map(|axis| b.u32(distances[axis as usize]))))
    };
    let firsts = (0..layout.elements()).step_by(together as usize);
    (Type::int(bits * together), firsts.map(address).collect())
}

pub(super) fn load(b: &Builder, tile: Tile, start: Value, stride: Value) -> Vec<Value> {
    synchronise(b);
    let (ty, addresses) = accesses(b, tile, start, stride);
    let load = |address| b.load(Access::weak(tile.space), ty, address);
    let parts: Vec<Value> = addresses.into_iter().map(load).collect();
    parts.chunks((32 / ty.bits()).max(1) as usize).map(|parts| b.pack(parts)).collect()
}

/// Whether the two halves in each register of a factor come from different lines of memory.
pub(super) fn is_across_lines(tile: Tile) -> bool {
    tile.role != Role::Sums && tile.element.bits() == 16 && tile.axes()[0] == Axis::K
}

/// Reads each register's square of 8 by 8 along its lines.
pub(super) fn load_and_transpose(
    b: &Builder,
    tile: Tile,
    start: Value,
    stride: Value,
) -> Vec<Value> {
    synchronise(b);
    let (ty, layout) = (b.ty(start), tile.layout());
    let offset = |line: Value, along: Value| {
        let [line, along, stride] = [line, along, stride].map(|it| b.resize_unsigned(it, ty));
        b.mul(b.add(b.mul(line, stride), along), 2)
    };
    let first = b.add(start, offset(b.shr_unsigned(b.lane(), 2), b.shl(b.and(b.lane(), 3), 1)));
    let square = |register: u32| {
        let corner = layout.coordinates(0, 2 * register);
        let [line, along] = tile.axes().map(|axis| b.u32(corner[axis as usize]));
        transpose(b, b.load(Access::weak(tile.space), Type::I32, b.add(first, offset(line, along))))
    };
    (0..tile.register_count() as u32).map(square).collect()
}

pub(super) fn store(b: &Builder, tile: Tile, start: Value, stride: Value, registers: &[Value]) {
    synchronise(b);
    let (ty, addresses) = accesses(b, tile, start, stride);
    let per_register = (32 / ty.bits()).max(1);
    for (index, address) in (0..).zip(addresses) {
        let part = b.unpack(registers[(index / per_register) as usize], ty, index % per_register);
        b.store(Access::weak(tile.space), address, part);
    }
    synchronise(b);
}

/// Where a lane's register of a matrix is, given the shared address of a row in each lane.
fn row_accesses(b: &Builder, row: Value, matrix: u32, transposed: bool) -> (Type, Vec<Value>) {
    let layout = Layout::square(transposed);
    let address = |element| {
        let owner = b.or(coordinate(b, &layout, element, Axis::M), 8 * matrix);
        b.add(shuffle(b, row, owner), b.mul(coordinate(b, &layout, element, Axis::N), 2))
    };
    if transposed {
        (Type::I16, vec![address(0), address(1)])
    } else {
        (Type::I32, vec![address(0)])
    }
}

/// `ldmatrix`
pub(super) fn load_rows(b: &Builder, row: Value, count: u32, transposed: bool) -> Vec<Value> {
    synchronise(b);
    let register = |matrix| {
        let (ty, addresses) = row_accesses(b, row, matrix, transposed);
        let load = |address| b.load(Access::weak(Space::Shared), ty, address);
        b.pack(&addresses.into_iter().map(load).collect::<Vec<_>>())
    };
    (0..count).map(register).collect()
}

/// `stmatrix`
pub(super) fn store_rows(b: &Builder, row: Value, registers: &[Value], transposed: bool) {
    synchronise(b);
    for (matrix, &register) in (0..).zip(registers) {
        let (ty, addresses) = row_accesses(b, row, matrix, transposed);
        for (index, address) in (0..).zip(addresses) {
            b.store(Access::weak(Space::Shared), address, b.unpack(register, ty, index));
        }
    }
    synchronise(b);
}

/// `movmatrix`
pub(super) fn transpose(b: &Builder, register: Value) -> Value {
    let (registers, result) = ([register], Layout::square(true));
    let mut source = Fragment::new(b, Layout::square(false), &registers, 16);
    b.pack(&[0, 1].map(|element| {
        let at = |bit| locate(&result, element, bit).unwrap_or(Source::Fixed(false));
        b.resize_unsigned(source.get(at), Type::I16)
    }))
}
