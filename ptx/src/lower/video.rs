//! The scalar and SIMD video instructions.

use ptx_ir::numeric::Integer;
use ptx_ir::numeric::video::{MultiplyAdd, Part, Video};
use ptx_ir::{self as ir, Binary, Comparison, Error, Value};

use super::Instruction;
use crate::syntax::{Operand, Type};

const SIGNEDNESS: [(&str, bool); 2] = [("u32", false), ("s32", true)];

/// Each with whether its operands change places.
const COMPARISONS: [(&str, (Comparison, bool)); 6] = [
    ("eq", (Comparison::Equal, false)),
    ("ne", (Comparison::NotEqual, false)),
    ("lt", (Comparison::LtSigned, false)),
    ("le", (Comparison::LeSigned, false)),
    ("gt", (Comparison::LtSigned, true)),
    ("ge", (Comparison::LeSigned, true)),
];

/// Splits `%r.b0` into the register and its selector.
fn split<'a>(operand: &Operand<'a>) -> (Operand<'a>, Option<&'a str>) {
    match *operand {
        Operand::Register(register, selector) => (Operand::Register(register, None), selector),
        _ => (operand.clone(), None),
    }
}

/// The numbers in a selector of bytes or of halves, last first.
fn indices(selector: &str, bits: u32, limit: u32) -> Result<Vec<u32>, Error> {
    let digits = selector.strip_prefix(if bits == 8 { 'b' } else { 'h' }).filter(|d| !d.is_empty());
    let index = |digit: char| digit.to_digit(10).filter(|&index| index < limit);
    digits
        .and_then(|digits| digits.chars().rev().map(index).collect())
        .ok_or_else(|| misplaced(selector))
}

fn misplaced(selector: &str) -> Error {
    Error::invalid(format!("the selector `.{selector}` does not fit here"))
}

fn part(selector: Option<&str>, signed: bool) -> Result<Part, Error> {
    let Some(selector) = selector else {
        return Ok(Part { integer: Integer { bits: 32, signed }, index: 0 });
    };
    let bits = if selector.starts_with('b') { 8 } else { 16 };
    match indices(selector, bits, 32 / bits)?[..] {
        [index] => Ok(Part { integer: Integer { bits, signed }, index }),
        _ => Err(misplaced(selector)),
    }
}

/// A scalar source, as an `I64`.
fn source(i: &Instruction, operand: &Operand, signed: bool) -> Result<Value, Error> {
    let (word, selector) = split(operand);
    Ok(part(selector, signed)?.read(i.b, i.get(&word, Type::B32)?, ir::Type::I64))
}

/// The operation, and whether the result and the two sources are signed.
fn operation(i: &Instruction) -> Result<(Video, [bool; 3]), Error> {
    let name = i.opcode().trim_end_matches(['2', '4']);
    let video = match name {
        "vadd" => Video::Add,
        "vsub" => Video::Sub,
        "vabsdiff" => Video::AbsoluteDifference,
        "vavrg" => Video::Average,
        "vmin" => Video::Min,
        "vmax" => Video::Max,
        "vset" => {
            let (comparison, mirrored) = i.require(&COMPARISONS)?;
            Video::Set { comparison, mirrored }
        }
        _ => Video::Shift {
            left: name == "vshl",
            wrap: i.require(&[("clamp", false), ("wrap", true)])?,
        },
    };
    let signed = || i.require(&SIGNEDNESS);
    let [first, second] = [signed()?, signed()?];
    Ok((video, if name == "vset" { [first, first, second] } else { [first, second, signed()?] }))
}

pub(super) fn scalar(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let (video, [signed, first_signed, second_signed]) = operation(i)?;
    let (destination, selector) = split(i.operand(0)?);
    let place = part(selector, signed)?;
    let (x, y) =
        (source(i, i.operand(1)?, first_signed)?, source(i, i.operand(2)?, second_signed)?);
    let mut result = video.apply(b, x, y);
    if i.flag("sat") {
        // NVIDIA's code lets a sum or a difference wrap at the top of an unsigned word.
        let has_no_top = place.integer == Integer { bits: 32, signed: false }
            && !matches!(video, Video::Shift { .. });
        result =
            if has_no_top { b.max_signed(result, 0) } else { place.integer.clamp(b, result, true) };
    }
    let second = [("add", Binary::Add), ("min", Binary::MinSigned), ("max", Binary::MaxSigned)];
    if selector.is_some() {
        result = place.merge(b, i.read(3, Type::B32)?, result);
    } else if let Some(op) = i.choice(&second) {
        result = b.binary(op, result, place.read(b, i.read(3, Type::B32)?, ir::Type::I64));
    } else if i.operand_count() > 3 {
        i.read(3, Type::B32)?;
    }
    i.set(&destination, b.resize_unsigned(result, ir::Type::I32))
}

pub(super) fn vmad(i: &Instruction) -> Result<(), Error> {
    let signed = || i.require(&SIGNEDNESS);
    let [_, first_signed, second_signed] = [signed()?, signed()?, signed()?];
    let negated = |n| {
        i.operand(n).map(|operand| match operand {
            Operand::Minus(inner) => (&**inner, true),
            plain => (plain, false),
        })
    };
    let [(x, negate_x), (y, negate_y), (addend, negate_addend)] =
        [negated(1)?, negated(2)?, negated(3)?];
    let negate_product = negate_x != negate_y;
    let operation = MultiplyAdd {
        signed: first_signed || second_signed || negate_product || negate_addend,
        negate_product,
        negate_addend,
        plus_one: i.flag("po"),
        shift: i.choice(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0),
        saturate: i.flag("sat"),
    };
    let (x, y) = (source(i, x, first_signed)?, source(i, y, second_signed)?);
    i.write(0, operation.apply(i.b, x, y, i.get(addend, Type::B32)?))
}

/// The instructions on two halves or four bytes.
pub(super) fn simd(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let lanes = if i.opcode().ends_with('2') { 2 } else { 4 };
    let bits = 32 / lanes;
    let (video, [signed, first_signed, second_signed]) = operation(i)?;
    let (destination, mask) = split(i.operand(0)?);
    let [(first, first_selector), (second, second_selector)] =
        [split(i.operand(1)?), split(i.operand(2)?)];
    // Either selector may pick from both words.
    let words = [i.get(&first, Type::B32)?, i.get(&second, Type::B32)?];
    let pick = |selector: Option<&str>, start: u32, signed| {
        let picks = match selector {
            Some(selector) => indices(selector, bits, 2 * lanes)?,
            None => (start..start + lanes).collect(),
        };
        if picks.len() != lanes as usize {
            return Err(misplaced(selector.unwrap_or_default()));
        }
        let read = |pick: u32| {
            let part = Part { integer: Integer { bits, signed }, index: pick % lanes };
            part.read(b, words[(pick / lanes) as usize], ir::Type::I32)
        };
        Ok(picks.into_iter().map(read).collect::<Vec<_>>())
    };
    let (x, y) =
        (pick(first_selector, 0, first_signed)?, pick(second_selector, lanes, second_signed)?);
    let written =
        mask.map_or_else(|| Ok((0..lanes).collect()), |mask| indices(mask, bits, lanes))?;
    let (saturate, accumulate) = (i.flag("sat"), i.flag("add"));
    let integer = Integer { bits, signed };
    let result = written.into_iter().fold(i.read(3, Type::B32)?, |word, index| {
        let exact = video.apply(b, x[index as usize], y[index as usize]);
        let value = if saturate { integer.clamp(b, exact, true) } else { exact };
        if accumulate { b.add(word, value) } else { Part { integer, index }.merge(b, word, value) }
    });
    i.set(&destination, result)
}
