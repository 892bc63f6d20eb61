//! Matrix operations on Intel's `dpas`, which multiplies 16 lines of one factor by 8 of the other, over a
//! depth of 8 words. Operands are rearranged from NVIDIA's layout and back, and most of that cancels later.

use ptx_ir::matrix::{Axis, Element, Layout, Mma, Role, Tile};
use ptx_ir::numeric::Format;
use ptx_ir::{Access, BitOrder, Builder, Group, Op, Space, Type, Value};

use super::product::{add_integers, number};
use super::transfer::synchronise;

/// A bit of a position among a sub-group's registers: of a half of a word, of a line of the factor that has
/// 16 or of the one that has 8, and of a word along them.
#[derive(Clone, Copy, PartialEq)]
enum Bit {
    Half,
    Long(u8),
    Short(u8),
    Depth(u8),
}

use Bit::{Depth, Half, Long, Short};

const LONG_ON_NVIDIA: [Bit; 8] =
    [Half, Depth(0), Depth(1), Long(0), Long(1), Long(2), Long(3), Depth(2)];
const SHORT_ON_NVIDIA: [Bit; 7] =
    [Half, Depth(0), Depth(1), Short(0), Short(1), Short(2), Depth(2)];
const SUMS_ON_NVIDIA: [Bit; 8] =
    [Half, Short(1), Short(2), Long(0), Long(1), Long(2), Short(0), Long(3)];
const HALVES_ON_NVIDIA: [Bit; 7] =
    [Short(0), Short(1), Short(2), Long(0), Long(1), Long(2), Long(3)];

// The order of the depth is ours to choose. In this one each lane holds 16 bytes of a line.
const LONG: [Bit; 8] = [Half, Long(0), Long(1), Long(2), Long(3), Depth(2), Depth(0), Depth(1)];
const SHORT: [Bit; 7] = [Half, Depth(2), Depth(0), Depth(1), Short(0), Short(1), Short(2)];
const SUMS: [Bit; 8] = [Half, Long(0), Long(1), Long(2), Long(3), Short(0), Short(1), Short(2)];
// So is that of the lines. In this one two sums of `f16` that share a word stay in their lane.
const SHORT_FOR_HALVES: [Bit; 7] =
    [Half, Depth(2), Depth(0), Depth(1), Short(1), Short(0), Short(2)];
const HALVES: [Bit; 7] = [Short(0), Long(0), Long(1), Long(2), Long(3), Short(1), Short(2)];

fn rearrange(b: &Builder, vector: Value, ty: Type, order: BitOrder) -> Value {
    b.emit(Op::Group(Group::Rearrange(order)), ty, &[vector])
}

fn rearrange_words(b: &Builder, words: &[Value], from: &[Bit], to: &[Bit]) -> Vec<Value> {
    let vector = b.build_vector(words);
    b.lanes_of(rearrange(b, vector, b.ty(vector), BitOrder::between(from, to)))
}

/// The number of the register that holds these lines in the first lane, if the matrix has them.
fn register_at(layout: &Layout, lines: [(Axis, u32); 2]) -> Option<usize> {
    let mut coordinates = [0; 4];
    lines.iter().for_each(|&(axis, line)| coordinates[axis as usize] = line);
    let (lane, element) = layout.owner(coordinates);
    (layout.coordinates(lane, element) == coordinates).then_some(element as usize)
}

/// Returns the registers of `D`. A smaller product is filled up with zeros.
pub(super) fn multiply(b: &Builder, mma: Mma, args: &[Value]) -> Vec<Value> {
    let ([first, second, addends, _], [first_layout, second_layout]) =
        (mma.split(args), mma.factor_layouts());
    let mut factors =
        [(Axis::M, first, first_layout, mma.a), (Axis::N, second, second_layout, mma.b)];
    factors.sort_by_key(|it| it.0 != mma.shape.long_axis());
    let [long, short] = factors.each_ref().map(|it| it.0);
    let words_of = |side: usize, line: u32, depth: u32| {
        let (axis, registers, ref layout, _) = factors[side];
        register_at(layout, [(axis, line), (Axis::K, depth)]).map_or(b.u32(0), |it| registers[it])
    };
    let (layout, in_halves) = (mma.shape.sums(), mma.c == Element::F16 && mma.d == Element::F16);
    let mut results = vec![b.u32(0); layout.elements() as usize];
    for long_line in (0..mma.shape.size(long)).step_by(16) {
        for short_line in (0..mma.shape.size(short)).step_by(8) {
            let places = [(0, 0), (0, 1), (8, 0), (8, 1)].map(|(x, y)| {
                register_at(&layout, [(long, long_line + x), (short, short_line + y)])
            });
            let mut sums = b.build_vector(&start_sums(b, mma, addends, places, in_halves));
            for depth in (0..mma.steps()).step_by(8) {
                let columns = [(0, 0), (8, 0), (0, 4), (8, 4)]
                    .map(|(x, k)| words_of(0, long_line + x, depth + k));
                let columns = b.build_vector(&rearrange_words(b, &columns, &LONG_ON_NVIDIA, &LONG));
                let rows = b.build_vector(&[0, 4].map(|k| words_of(1, short_line, depth + k)));
                let order = BitOrder::between(
                    &SHORT_ON_NVIDIA,
                    if in_halves { &SHORT_FOR_HALVES } else { &SHORT },
                );
                let ty =
                    if mma.a == Element::Tf32 { b.ty(rows) } else { Type::vector(Type::I16, 4) };
                let op = Group::Systolic { rows: factors[1].3, columns: factors[0].3 };
                sums = b.emit(
                    Op::Group(op),
                    b.ty(sums),
                    &[rearrange(b, rows, ty, order), columns, sums],
                );
            }
            for (place, sum) in places.into_iter().zip(finish_sums(b, &b.lanes_of(sums), in_halves))
            {
                place.into_iter().for_each(|it| results[it] = sum);
            }
        }
    }
    let as_half = |&bits: &Value| Format::F16.nearest(b, b.bitcast(bits, Type::F32));
    match mma.d {
        Element::F16 if in_halves => results.into_iter().step_by(2).collect(),
        Element::F16 => results
            .chunks(2)
            .map(|it| b.pack(&it.iter().map(as_half).collect::<Vec<_>>()))
            .collect(),
        _ if mma.saturate => {
            results.iter().zip(addends).map(|(&sum, &it)| add_integers(b, mma, sum, it)).collect()
        }
        _ => results,
    }
}

fn widened(b: &Builder, word: Value, half: usize) -> Value {
    b.bits_of(number(b, Element::F16, b.shr_unsigned(word, 16 * half as u32)))
}

fn start_sums(
    b: &Builder,
    mma: Mma,
    addends: &[Value],
    places: [Option<usize>; 4],
    in_halves: bool,
) -> Vec<Value> {
    if in_halves {
        let words = [places[0], places[2]].map(|it| it.map_or(b.u32(0), |it| addends[it / 2]));
        let words = rearrange_words(b, &words, &HALVES_ON_NVIDIA, &HALVES);
        return (0..4).map(|index| widened(b, words[index / 2], index % 2)).collect();
    }
    let addend = |place: Option<usize>| match place.filter(|_| !mma.saturate) {
        None => b.u32(0),
        Some(index) if mma.c == Element::F16 => widened(b, addends[index / 2], index % 2),
        Some(index) => addends[index],
    };
    rearrange_words(b, &places.map(addend), &SUMS_ON_NVIDIA, &SUMS)
}

/// Two sums that share a word each give that word.
fn finish_sums(b: &Builder, sums: &[Value], in_halves: bool) -> Vec<Value> {
    if !in_halves {
        return rearrange_words(b, sums, &SUMS, &SUMS_ON_NVIDIA);
    }
    let half = |index: usize| Format::F16.nearest(b, b.bitcast(sums[index], Type::F32));
    let words = rearrange_words(
        b,
        &[0, 2].map(|it| b.pack(&[half(it), half(it + 1)])),
        &HALVES,
        &HALVES_ON_NVIDIA,
    );
    vec![words[0], words[0], words[1], words[1]]
}

/// `ldmatrix.x4`. Each lane reads the row whose address it has.
pub(super) fn load_four_squares(b: &Builder, row: Value, transposed: bool) -> Vec<Value> {
    synchronise(b);
    let words = b.lanes_of(b.load(Access::weak(Space::Shared), Type::vector(Type::I32, 4), row));
    let across = [Long(0), Long(1), Long(2), Half, Depth(0), Depth(1), Long(3), Depth(2)];
    rearrange_words(b, &words, &LONG, if transposed { &across } else { &LONG_ON_NVIDIA })
}

/// Whether the tile is the factor with 16 lines or more, and those have 32 bytes that lie in order.
pub(super) fn loads_whole_lines(tile: Tile) -> bool {
    let [across, along] = tile.axes();
    tile.role != Role::Sums
        && (across, along) == (tile.shape.long_axis(), Axis::K)
        && tile.shape.size(across) >= 16
        && tile.shape.size(along) * tile.element.bits() == 256
}

pub(super) fn load_lines(b: &Builder, tile: Tile, start: Value, stride: Value) -> Vec<Value> {
    synchronise(b);
    let (ty, bytes) = (b.ty(start), tile.element.bits() / 8);
    let sixteen_lines = |first: u32| {
        let line = b.resize_unsigned(b.add(b.and(b.lane(), 15), first), ty);
        let offset = b.mul(b.mul(line, b.resize_unsigned(stride, ty)), bytes);
        let address = b.add(b.add(start, offset), b.resize_unsigned(b.and(b.lane(), 16), ty));
        let words =
            b.lanes_of(b.load(Access::weak(tile.space), Type::vector(Type::I32, 4), address));
        rearrange_words(b, &words, &LONG, &LONG_ON_NVIDIA)
    };
    (0..tile.shape.size(tile.axes()[0])).step_by(16).flat_map(sixteen_lines).collect()
}
