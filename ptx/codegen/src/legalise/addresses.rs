//! Splits each address into a base and a byte offset.
//!
//! A CPU's compiler sees consecutive accesses only in offsets from a pointer. The base is an integer
//! argument, never a pointer argument, so every target adds in 64 bits and any choice of base gives
//! the same address.
//!
//! ```text
//! load (parameter + i) + 8    becomes    load ptr_add (parameter + i), 8
//! ```

use ptx_ir::abi::Implicit;
use ptx_ir::{Binary, Builder, Conversion, Op, Space, Type, Value, WorkItem};
use smallvec::SmallVec;

use crate::compilation::Compilation;
use crate::edit::rewrite;

/// Deeper sums are left whole.
const MAX_TERMS: usize = 8;
const MAX_DEPTH: u32 = 6;

pub(crate) fn split_addresses(compilation: &mut Compilation) {
    let always_offset = compilation.target.tuning.vectorising_cpu;
    rewrite(&mut compilation.function, |b, site| {
        let space = site.op.access()?.space;
        let size = match site.op {
            Op::Vector(_) => 1,
            _ => b.ty(site.args.get(1).copied().unwrap_or(site.value)).bytes(),
        };
        if matches!(space, Space::Shared | Space::Local) && always_offset {
            let offset = sum_with_elements(b, &arena_terms(b, site.args[0]), size);
            b.function_mut()[site.value].args[0] = offset;
        }
        (space == Space::Global).then_some(())?;
        let mut terms = terms_of(b, site.args[0]);
        let base = match terms.iter().position(|&term| is_launch_value(b, term)) {
            Some(position) => terms.remove(position),
            None if always_offset => b.implicit(Implicit::Zero),
            None => terms
                .remove(terms.iter().position(|&term| b.as_constant(term).is_none()).unwrap_or(0)),
        };
        // With the constant last, neighbouring accesses share the rest of the sum.
        terms.sort_by_key(|&term| b.as_constant(term).is_some());
        let parts = match always_offset {
            true => [base, sum_with_elements(b, &terms, size)],
            false => with_constant_offset(b, base, &terms),
        };
        let address = b.emit(Op::PtrAdd, Type::I64, &parts);
        b.function_mut()[site.value].args[0] = address;
        None
    });
}

/// Neighbouring accesses then share one 64-bit sum, and a GPU can add the constant as it accesses.
fn with_constant_offset(b: &Builder, base: Value, terms: &[Value]) -> [Value; 2] {
    let sum = |terms: &[Value]| terms.iter().fold(b.u64(0), |sum, &term| b.add(sum, term));
    let (variables, constants) =
        terms.split_at(terms.partition_point(|&term| b.as_constant(term).is_none()));
    [b.add(base, sum(variables)), sum(constants)]
}

/// The constant by which a product or a shift scales its first argument.
fn factor_of(b: &Builder, value: Value) -> Option<i64> {
    let operand = || b.as_constant(b.arg(value, 1));
    match b.op(value) {
        Op::Binary(Binary::Mul) => operand().map(|factor| factor as i64),
        Op::Binary(Binary::Shl) => operand().filter(|&it| it < 32).map(|count| 1 << count),
        _ => None,
    }
}

/// Adds last, and as one multiple of `size`, the terms that are such multiples.
fn sum_with_elements(b: &Builder, terms: &[Value], size: u32) -> Value {
    let (mut bytes, mut elements) = (b.u64(0), b.u64(0));
    for &term in terms {
        match factor_of(b, term).filter(|factor| factor % i64::from(size) == 0) {
            Some(factor) => {
                elements = b.add(elements, b.mul(b.arg(term, 0), factor / i64::from(size)))
            }
            None => bytes = b.add(bytes, term),
        }
    }
    b.add(bytes, b.mul(elements, size))
}

/// A shared or local address in 64 bits. Its constant and its multiple of the thread's number are
/// added after the rest is extended: a small step that ends in an arena cannot have overflowed.
fn arena_terms(b: &Builder, address: Value) -> [Value; 3] {
    let is_small = |part: i32| part.unsigned_abs() < 1 << 19;
    let parts = Some(Parts::of(b, address, MAX_DEPTH))
        .filter(|parts| is_small(parts.per_thread) && is_small(parts.constant))
        .unwrap_or(Parts { rest: address, per_thread: 0, constant: 0 });
    let thread = b.emit(Op::WorkItem(WorkItem::LocalId, 0), Type::I64, &[]);
    let constant = b.u64(parts.constant as u64);
    [b.resize_signed(parts.rest, Type::I64), b.mul(thread, parts.per_thread), constant]
}

/// An `I32` as `rest + per_thread * x + constant`, where `x` is the work-item's first coordinate.
struct Parts {
    rest: Value,
    per_thread: i32,
    constant: i32,
}

impl Parts {
    fn of(b: &Builder, value: Value, depth: u32) -> Self {
        let whole = Self { rest: value, per_thread: 0, constant: 0 };
        let of = |index| Self::of(b, b.arg(value, index), depth - 1);
        let scaled = |factor: i32| {
            let Self { rest, per_thread, constant } = of(0);
            let [per_thread, constant] = [per_thread, constant].map(|it| it.wrapping_mul(factor));
            Self { rest: b.mul(rest, factor), per_thread, constant }
        };
        let parts = match b.op(value) {
            Op::Constant(bits) => {
                Some(Self { rest: b.u32(0), per_thread: 0, constant: bits as i32 })
            }
            Op::Convert(Conversion::Truncate)
                if b.op(b.arg(value, 0)) == Op::WorkItem(WorkItem::LocalId, 0) =>
            {
                Some(Self { rest: b.u32(0), per_thread: 1, constant: 0 })
            }
            _ if depth == 0 => None,
            Op::Binary(Binary::Add) => {
                let (x, y) = (of(0), of(1));
                Some(Self {
                    rest: b.add(x.rest, y.rest),
                    per_thread: x.per_thread.wrapping_add(y.per_thread),
                    constant: x.constant.wrapping_add(y.constant),
                })
            }
            _ => factor_of(b, value).map(|factor| scaled(factor as i32)),
        };
        parts.filter(|parts| (parts.per_thread, parts.constant) != (0, 0)).unwrap_or(whole)
    }
}

fn is_launch_value(b: &Builder, value: Value) -> bool {
    match b.op(value) {
        Op::Load(access) => access.space == Space::Parameter,
        op => matches!(op, Op::Implicit(_) | Op::ToGeneric(Space::Parameter)),
    }
}

fn terms_of(b: &Builder, address: Value) -> SmallVec<[Value; MAX_TERMS]> {
    let mut terms = smallvec::smallvec![address];
    while let Some(position) = terms.iter().position(|&term| b.op(term) == Op::Binary(Binary::Add))
        && terms.len() < MAX_TERMS
    {
        let sum = terms[position];
        terms[position] = b.arg(sum, 0);
        terms.insert(position + 1, b.arg(sum, 1));
    }
    terms
}
