//! `atom` and `red`. What the IR has no atomic for becomes a compare-and-swap loop.

use ptx_ir::numeric::{Arithmetic, Clamp, Extremum, Half};
use ptx_ir::{self as ir, Access, Atomic, Builder, Error, Scope, Value};

use super::Instruction;
use super::dispatch::refuse;
use super::float::{half_format, scalars};
use super::ordering::Ordering;
use crate::syntax::Type::{self, *};

/// One atomic change to one element.
struct Change<'a> {
    b: &'a Builder,
    operation: &'a str,
    ty: Type,
    access: Access,
}

pub(super) fn atomic(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    if i.has("b128") {
        return refuse(i, "128-bit atomics");
    }
    let operations = ["add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"];
    let operation = i.require_one_of(&operations)?;
    let ty = i.ty_among(match operation {
        "add" => &[U32, S32, U64, S64, F32, F64, F16, F16x2, Bf16, Bf16x2],
        "min" | "max" => &[U32, S32, U64, S64, F16, F16x2, Bf16, Bf16x2],
        "inc" | "dec" => &[U32],
        "cas" => &[B16, B32, B64],
        _ => &[B32, B64],
    })?;
    if half_format(ty).is_some() {
        i.flag("noftz");
    }
    i.cache_hints()?;
    let lanes = if ty.is_float() { i.vector_length() } else { 1 };
    let first = usize::from(i.opcode() == "atom");
    let address = i.address(first, i.space())?;
    if address.is_constant || matches!(address.space, ir::Space::Local | ir::Space::Parameter) {
        return Err(Error::invalid("an atomic operation needs global or shared memory"));
    }
    let mut values = i.read_vector(first + 1, ty, lanes)?;
    let mut expected = None;
    if operation == "cas" {
        expected = values.pop();
        values.push(i.read(first + 2, ty)?);
    }
    let ordering = Ordering::relaxed(Scope::Device).modified_by(i);
    let change = Change { b, operation, ty, access: ordering.access(address.space) };
    // Only each element of a vector is atomic.
    let element = |(n, value)| change.make(b.add(address.value, n * ty.bytes()), value, expected);
    let old: Vec<Value> = ordering.around(b, || (0u32..).zip(values).map(element).collect());
    if i.opcode() == "atom" { i.write_vector(0, &old) } else { Ok(()) }
}

impl Change<'_> {
    /// Gives the old value.
    fn make(&self, address: Value, value: Value, expected: Option<Value>) -> Value {
        let (b, access) = (self.b, self.access);
        let update = |old| match expected {
            Some(expected) => b.select(b.eq(old, expected), value, old),
            None => self.combine(old, value),
        };
        match (self.native(), expected) {
            _ if self.ty.bits() == 16 => self.update_half_word(address, update),
            (_, Some(expected)) => b.compare_exchange(access, address, expected, value),
            (Some(op), _) => b.atomic(op, access, address, value),
            (None, _) => b.atomic_update(access, ir::Type::I32, address, update),
        }
    }

    fn native(&self) -> Option<Atomic> {
        Some(match (self.operation, self.ty) {
            (_, F32 | F64) => Atomic::FAdd,
            (_, F16 | F16x2 | Bf16 | Bf16x2) => return None,
            ("add", _) => Atomic::Add,
            ("min", S32 | S64) => Atomic::MinSigned,
            ("min", _) => Atomic::MinUnsigned,
            ("max", S32 | S64) => Atomic::MaxSigned,
            ("max", _) => Atomic::MaxUnsigned,
            ("and", _) => Atomic::And,
            ("or", _) => Atomic::Or,
            ("xor", _) => Atomic::Xor,
            ("exch", _) => Atomic::Exchange,
            _ => return None,
        })
    }

    /// The new value, for the operations that are not native.
    fn combine(&self, old: Value, value: Value) -> Value {
        let b = self.b;
        let Some(format) = half_format(self.ty) else {
            return match self.operation {
                "inc" => b.select(b.lt_unsigned(old, value), b.add(old, 1), 0),
                _ => b.min_unsigned(b.sub(old, 1), value),
            };
        };
        let half = Half { format, flush: false };
        let combine = |(x, y)| match self.operation {
            "add" => half.compute(b, Arithmetic::Add(x, y), Clamp::None),
            name => {
                let greatest = name == "max";
                let extremum = Extremum { greatest, propagate_nan: false, xor_sign: false };
                half.round(b, extremum.apply(b, half.widen(b, x), half.widen(b, y)))
            }
        };
        let pairs = scalars(b, self.ty, old).into_iter().zip(scalars(b, self.ty, value));
        b.pack(&pairs.map(combine).collect::<Vec<_>>())
    }

    /// Updates 16 bits by way of the aligned word that holds them.
    fn update_half_word(&self, address: Value, update: impl Fn(Value) -> Value) -> Value {
        let (b, word) = (self.b, ir::Type::I32);
        let offset = b.and(address, 2);
        let shift = b.shl(b.resize_unsigned(offset, word), 3);
        let half_of = |word| b.resize_unsigned(b.shr_unsigned(word, shift), ir::Type::I16);
        half_of(b.atomic_update(self.access, word, b.sub(address, offset), |old| {
            let difference = b.xor(half_of(old), update(half_of(old)));
            b.xor(old, b.shl(b.resize_unsigned(difference, word), shift))
        }))
    }
}
