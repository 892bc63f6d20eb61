//! Integer comparisons, and selection.

use ptx_ir::{Binary, Builder, Error, Value};

use super::Instruction;
use super::function::ir_type;
use crate::syntax::Type::{self, *};

const INTEGERS: [Type; 9] = [B16, B32, B64, U16, U32, U64, S16, S32, S64];
const SELECTABLE: [Type; 11] = [B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];

/// Takes the comparison and the type, and compares operands 1 and 2.
fn compare(i: &Instruction) -> Result<Value, Error> {
    let b = i.b;
    let ty = i.ty_among(&INTEGERS)?;
    let [x, y] = i.sources(ty)?;
    let names = ["eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"];
    Ok(match (i.require_one_of(&names)?, ty.is_signed()) {
        ("eq", _) => b.eq(x, y),
        ("ne", _) => b.ne(x, y),
        ("lt", true) => b.lt_signed(x, y),
        ("le", true) => b.le_signed(x, y),
        ("gt", true) => b.gt_signed(x, y),
        ("ge", true) => b.ge_signed(x, y),
        ("lt" | "lo", _) => b.lt_unsigned(x, y),
        ("le" | "ls", _) => b.le_unsigned(x, y),
        ("gt" | "hi", _) => b.gt_unsigned(x, y),
        _ => b.ge_unsigned(x, y),
    })
}

/// Takes any `.and`, `.or` or `.xor`, and gives what combines an outcome with operand 3 that way.
pub(super) fn combiner<'a>(i: &Instruction<'a>) -> Result<impl Fn(Value) -> Value + 'a, Error> {
    let b = i.b;
    let op = i.choice(&[("and", Binary::And), ("or", Binary::Or), ("xor", Binary::Xor)]);
    let other = op.map(|_| i.read(3, Pred)).transpose()?;
    Ok(move |outcome| op.zip(other).map_or(outcome, |(op, other)| b.binary(op, outcome, other)))
}

pub(super) fn setp(i: &Instruction) -> Result<(), Error> {
    let (outcome, combine) = (compare(i)?, combiner(i)?);
    let (holds, fails) = i.pair(0)?;
    i.set(holds, combine(outcome))?;
    i.set(fails, combine(i.b.not(outcome)))
}

/// What `set` gives for true.
pub(super) fn truth(b: &Builder, ty: Type) -> Value {
    let bits = match ty {
        F16 => 0x3c00,
        Bf16 => 0x3f80,
        F32 => 1f32.to_bits().into(),
        _ => u64::MAX,
    };
    b.constant(ir_type(ty), bits)
}

pub(super) fn set(i: &Instruction) -> Result<(), Error> {
    let ty = i.ty_among(&[U16, S16, U32, S32, F16, Bf16, F32])?;
    if ty.is_float() {
        i.flag("ftz");
    }
    let outcome = compare(i)?;
    i.write(0, i.b.select(combiner(i)?(outcome), truth(i.b, ty), 0))
}

pub(super) fn selp(i: &Instruction) -> Result<(), Error> {
    let [x, y] = i.sources(i.ty_among(&SELECTABLE)?)?;
    i.write(0, i.b.select(i.read(3, Pred)?, x, y))
}

pub(super) fn slct(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let [x, y] = i.sources(i.ty_among(&SELECTABLE)?)?;
    let ty = i.ty_among(&[S32, F32])?;
    let selector = i.read(3, ty)?;
    let takes_first = match ty {
        S32 => b.ge_signed(selector, 0),
        _ if i.flushes() => b.fgt(selector, -f64::from(f32::MIN_POSITIVE)),
        _ => b.fge(selector, 0.0),
    };
    i.write(0, b.select(takes_first, x, y))
}
