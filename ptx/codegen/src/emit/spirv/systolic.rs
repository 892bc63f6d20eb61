//! Intel's matrix units, and moves across a sub-group's registers in the assembly language of its compiler,
//! vISA. Shuffles would take several times as many instructions.

use std::fmt::Write;

use ptx_ir::matrix::Element;
use ptx_ir::{BitOrder, Type, Value, WARP_SIZE};
use spirv::Op as Spv;

use super::Emitter;
use super::module::Id;

const REGISTER_BYTES: usize = 64;
/// An operand of a move lies within two registers, which is this many bits of a position.
const OPERAND_BITS: u8 = 6;

/// What one move does: the result's bits `first..first + count` count its elements.
#[derive(Clone, Copy)]
struct Move {
    first: usize,
    count: usize,
    /// How many of those bits go along a row of the source.
    row_bits: usize,
}

/// `unit` is the lowest bit of a position that counts whole elements.
fn largest_move(order: BitOrder, unit: usize) -> Move {
    let is_run = |bits: &[u8]| bits.windows(2).all(|pair| pair[1] == pair[0] + 1);
    let is_possible = |it: &Move| {
        let bits = &order.0[it.first..it.first + it.count];
        let (row, rows) = bits.split_at(it.row_bits);
        bits.iter().all(|&bit| bit < OPERAND_BITS)
            && is_run(row)
            && is_run(rows)
            && row.first().is_none_or(|&bit| usize::from(bit) <= unit + 2)
            && it.count <= 4
    };
    let moves = (unit..=unit + 2).flat_map(|first| {
        (0..=usize::from(OPERAND_BITS) - first)
            .flat_map(move |count| (0..=count).map(move |row_bits| Move { first, count, row_bits }))
    });
    let best =
        moves.filter(is_possible).min_by_key(|it| (usize::MAX - it.count, it.first, it.row_bits));
    best.unwrap_or(Move { first: unit, count: 0, row_bits: 0 })
}

fn moves(order: BitOrder, bytes: usize) -> String {
    let (unit, name) = if order.0[0] == 0 { (1, "ud") } else { (0, "uw") };
    let (Move { first, count, row_bits }, size) = (largest_move(order, unit), 2 << unit);
    let mut text = String::from("{\n");
    for (variable, operand) in [("to", 0), ("from", 1)] {
        let _ = writeln!(
            text,
            ".decl {variable} v_type=G type={name} num_elts={} align=GRF alias=<${operand},0>",
            bytes / size
        );
    }
    // Otherwise the first move would seem to keep what the result held before.
    text += "lifetime.start $0\n";
    let step = |bit: usize| 1 << (usize::from(order.0[bit]) - unit);
    let (width, across) = (1 << row_bits, if row_bits == 0 { 0 } else { step(first) });
    let down = if row_bits == count { width * across } else { step(first + row_bits) };
    let place = |position: usize| {
        format!("({},{})", 2 * position / REGISTER_BYTES, 2 * position % REGISTER_BYTES / size)
    };
    let within_move = ((1 << count) - 1) << first | unit;
    for position in (0..bytes / 2).filter(|position| position & within_move == 0) {
        let (to, from) = (place(position), place(order.source_of(position)));
        let (lanes, stride) = (1 << count, 1 << (first - unit));
        let _ = writeln!(
            text,
            "mov (M1_NM, {lanes}) to{to}<{stride}> from{from}<{down};{width},{across}>"
        );
    }
    text + "}\n"
}

impl Emitter<'_> {
    pub(super) fn rearrange(&mut self, value: Value, order: BitOrder, source: Id) {
        let (ty, from) = (self.function[value].ty, self.function[self.function[value].args[0]].ty);
        let text = moves(order, (ty.bytes() * WARP_SIZE) as usize);
        let assembly = self.module.assembly(&text, "=rw,rw", ty, &[from]);
        self.define(value, Spv::AsmCallINTEL, &[assembly, source]);
    }

    /// The instruction of `SPV_INTEL_subgroup_matrix_multiply_accumulate` crashes the compiler, which takes
    /// the function that it stands for.
    pub(super) fn systolic(&mut self, value: Value, rows: Element, columns: Element, args: &[Id]) {
        let vector = |element, lanes| Type::vector(element, lanes);
        let (halves, words, floats) =
            (vector(Type::I16, 4), vector(Type::I32, 4), vector(Type::F32, 4));
        let signs = u32::from(rows == Element::S8) | u32::from(columns == Element::S8) << 1;
        let (mangled, types, formats) = match rows {
            Element::F16 => ("Dv4_sDv4_iDv4_f", [halves, words, floats], 0xc00),
            Element::Bf16 => ("Dv4_sDv4_iDv4_f", [halves, words, floats], 0x3000),
            Element::Tf32 => ("Dv2_fDv4_fS0_", [vector(Type::F32, 2), floats, floats], 0x300),
            _ => ("Dv4_sDv4_iS0_", [halves, words, words], 0x30 | signs),
        };
        let name = format!("_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELi{mangled}i");
        let callee =
            self.module.import(&name, types[2], &[&[Type::I32], &types[..], &[Type::I32]].concat());
        let mut operands = vec![callee, self.module.word(8 * rows.per_register())];
        for ((&id, &arg), ty) in args.iter().zip(&self.function[value].args).zip(types) {
            operands.push(self.change(Spv::Bitcast, id, self.function[arg].ty, ty));
        }
        operands.push(self.module.word(formats));
        let result = self.module.ty(types[2]);
        let sums = self.module.emit(Spv::FunctionCall, result, &operands);
        let sums = self.change(Spv::Bitcast, sums, types[2], words);
        self.define(value, Spv::CopyObject, &[sums]);
    }
}
