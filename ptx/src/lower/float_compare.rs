//! `setp` and `set` on floats.

use ptx_ir::numeric::float;
use ptx_ir::{Error, Value};

use super::Instruction;
use super::compare::{combiner, truth};
use super::float::{Floats, scalars};
use crate::syntax::Type::{self, Bf16, Bf16x2, F16, F16x2, F32, F64, S16, S32, U16, U32};

/// Whether the type that is compared, which comes last, is a float.
pub(super) fn applies(i: &Instruction) -> bool {
    i.types().last().is_some_and(Type::is_float)
}

/// Takes the comparison and the type, and gives an outcome for each scalar of operands 1 and 2.
fn compare(i: &Instruction) -> Result<Vec<Value>, Error> {
    let b = i.b;
    let ty = i.ty_among(&[F16, F16x2, Bf16, Bf16x2, F32, F64])?;
    let floats = Floats::of(i, ty);
    let [x, y] = i.sources(ty)?.map(|source| scalars(b, ty, source));
    let pairs: Vec<_> =
        x.into_iter().zip(y).map(|(x, y)| [x, y].map(|v| floats.input(b, v))).collect();
    let outcomes =
        i.take(|name| pairs.iter().map(|&[x, y]| float::compare(b, name, x, y)).collect());
    outcomes.ok_or_else(|| Error::invalid(format!("`{}` needs a comparison", i.opcode())))
}

pub(super) fn setp(i: &Instruction) -> Result<(), Error> {
    let (outcomes, combine) = (compare(i)?, combiner(i)?);
    let (first, second) = i.pair(0)?;
    i.set(first, combine(outcomes[0]))?;
    i.set(second, combine(outcomes.get(1).copied().unwrap_or_else(|| i.b.not(outcomes[0]))))
}

pub(super) fn set(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let ty = i.ty_among(&[U16, S16, U32, S32, F16, F16x2, Bf16, Bf16x2, F32])?;
    let (outcomes, combine) = (compare(i)?, combiner(i)?);
    let scalar = match (ty, outcomes.len()) {
        (F16x2, 2) => F16,
        (Bf16x2, 2) => Bf16,
        (U32 | S32, 2) => U16,
        (F16x2 | Bf16x2, _) | (_, 2) => {
            return Err(Error::invalid("the types of `set` do not agree"));
        }
        _ => ty,
    };
    i.flag("ftz");
    let result = |outcome| b.select(combine(outcome), truth(b, scalar), 0);
    let results: Vec<Value> = outcomes.into_iter().map(result).collect();
    i.write(0, if let [only] = results[..] { only } else { b.pack(&results) })
}
