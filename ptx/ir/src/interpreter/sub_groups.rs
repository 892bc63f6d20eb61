//! The operations that take the values of a whole sub-group as one array.

use super::arithmetic::{compute, to_host};
use super::thread::Thread;
use crate::matrix::Element;
use crate::{Binary, Group, Op, Type};

const DEPTH: usize = 8;
const COLUMNS: usize = 16;

fn bytes_of(threads: &[Thread], index: usize) -> Vec<u8> {
    let Some((_, instruction)) = threads[0].frame.current() else { return Vec::new() };
    let arg = instruction.args[index];
    let ty = threads[0].frame.code.function[arg].ty;
    let element = |element: usize| threads.iter().map(move |it| it.frame.lanes(arg)[element]);
    let elements = (0..ty.lanes() as usize).flat_map(element);
    elements
        .flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.lane().bytes() as usize))
        .collect()
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn numbers(bytes: &[u8], element: Element) -> Vec<f64> {
    let number = |bytes: &[u8]| match (element, little_endian(bytes)) {
        (Element::F16, bits) => to_host(Type::F16, bits),
        (Element::Bf16, bits) => to_host(Type::Bf16, bits),
        (Element::Tf32, bits) => to_host(Type::F32, bits & 0xffff_e000),
        (Element::F32, bits) => to_host(Type::F32, bits),
        (Element::U8, bits) => bits as f64,
        (_, bits) => Type::int(element.bits()).signed(bits) as f64,
    };
    bytes.chunks(element.bits() as usize / 8).map(number).collect()
}

/// The hardware rounds between the steps of a sum, in a way that is not documented.
fn multiply(threads: &[Thread], first: Element, second: Element) -> Vec<u8> {
    let (is_integer, per_word) = (first.integer().is_some(), first.per_register() as usize);
    let (rows, columns) =
        (numbers(&bytes_of(threads, 0), first), numbers(&bytes_of(threads, 1), second));
    let sums = numbers(&bytes_of(threads, 2), if is_integer { Element::S32 } else { Element::F32 });
    let finish = |(index, addend): (usize, f64)| {
        let (row, column) = (index / COLUMNS, index % COLUMNS);
        let product = |k: usize| {
            rows[row * DEPTH * per_word + k]
                * columns[(k / per_word * COLUMNS + column) * per_word + k % per_word]
        };
        let sum = (0..DEPTH * per_word).map(product).fold(addend, |sum, term| sum + term);
        if is_integer { (sum as i64 as u32).to_le_bytes() } else { (sum as f32).to_le_bytes() }
    };
    sums.into_iter().enumerate().flat_map(finish).collect()
}

fn reduce(bytes: &[u8], op: Binary) -> Vec<u8> {
    let ty = if op.is_float() { Type::F32 } else { Type::I32 };
    let mut values: Vec<u64> = bytes.chunks(4).map(little_endian).collect();
    while values.len() > 1 {
        let (low, high) = values.split_at(values.len() / 2);
        values = low
            .iter()
            .zip(high)
            .filter_map(|(&x, &y)| compute(Op::Binary(op), ty, ty, &[x, y]))
            .collect();
    }
    (values[0] as u32).to_le_bytes().repeat(bytes.len() / 4)
}

pub(super) fn perform(op: Group, threads: &mut [Thread]) {
    let result = match op {
        Group::Rearrange(order) => {
            let source = bytes_of(threads, 0);
            (0..source.len()).map(|byte| source[2 * order.source_of(byte / 2) + byte % 2]).collect()
        }
        Group::Reduce(op) => reduce(&bytes_of(threads, 0), op),
        Group::Systolic { rows, columns } => multiply(threads, rows, columns),
        _ => return,
    };
    let count = threads.len();
    for (lane, thread) in threads.iter_mut().enumerate() {
        let Some((_, instruction)) = thread.frame.current() else { continue };
        let elements =
            result.chunks(instruction.ty.lane().bytes() as usize).skip(lane).step_by(count);
        thread.frame.complete(&elements.map(little_endian).collect::<Vec<_>>());
    }
}
