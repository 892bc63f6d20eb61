//! Scalars of any type as the words that shuffles and slots take.

use ptx_ir::{Builder, Group, Type, Value};

/// A scalar as an `I32` or an `I64`.
pub(super) fn to_bits(b: &Builder, value: Value) -> Value {
    match b.ty(value) {
        Type::Bool => b.bool_to_int(value, Type::I32),
        ty => b.resize_unsigned(b.bits_of(value), Type::int(ty.bits().max(32))),
    }
}

pub(super) fn from_bits(b: &Builder, bits: Value, ty: Type) -> Value {
    match ty {
        Type::Bool => b.ne(bits, 0),
        _ => b.bitcast(b.resize_unsigned(bits, ty.as_int()), ty),
    }
}

/// The scalar that `shuffle` gives for each word of this one.
pub(super) fn shuffled(b: &Builder, value: Value, shuffle: impl Fn(Value) -> Value) -> Value {
    let bits = to_bits(b, value);
    let moved = match b.ty(bits) {
        Type::I32 => shuffle(bits),
        _ => b.pack(&[0, 1].map(|half| shuffle(b.unpack(bits, Type::I32, half)))),
    };
    from_bits(b, moved, b.ty(value))
}

/// The scalar that the first active lane has.
pub(crate) fn broadcast_first(b: &Builder, value: Value) -> Value {
    let active = b.group(Group::ActiveLanes, &[]);
    shuffled(b, value, |word| b.group(Group::Shuffle, &[active, word, b.trailing_zeros(active)]))
}
