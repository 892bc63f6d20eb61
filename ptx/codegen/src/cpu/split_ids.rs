//! Keeps a thread's place in its row out of the operations that would hide it from a CPU's compiler.
//!
//! Where that place and the rest of a sum have no bit in common, no carry passes between them. So
//! a mask, a shift, an extension or a comparison can be applied to the rest alone. The compiler
//! then sees which addresses are consecutive, and which values the whole row shares.

use ptx_ir::{Binary, Builder, Comparison, Conversion, Function, Op, Thread, Type, Value};
use rustc_hash::FxHashMap;

use crate::Variant;
use crate::edit::{Site, rewrite};
use crate::opt::known_bits::KnownBits;

/// A value as `rest + step * x`, where `x` is the thread's place in its row.
#[derive(Clone, Copy)]
struct Sum {
    rest: Value,
    step: u64,
}

struct Columns<'a> {
    variant: &'a Variant,
    ranges: KnownBits<'a>,
    sums: FxHashMap<Value, Sum>,
}

pub(crate) fn separate_columns(function: &mut Function, variant: &Variant) {
    if let Some([width, height, _]) = variant.block {
        rewrite(function, |b, site| {
            let id = |axis| b.thread(Thread::Id(axis));
            (site.op == Op::Thread(Thread::Linear))
                .then(|| b.add(id(0), b.mul(b.add(id(1), b.mul(id(2), height)), width)))
        });
    }
    let ranges = KnownBits::new(function, variant);
    let mut columns = Columns { variant, ranges, sums: FxHashMap::default() };
    rewrite(function, |b, site| {
        columns.ranges.learn(b, site.value);
        if let Some(sum) = columns.follow(b, site) {
            columns.sums.insert(site.value, sum);
            return None;
        }
        let sum = columns.separate(b, site)?;
        if sum.step == 0 {
            return Some(sum.rest);
        }
        let place = b.resize_signed(b.thread(Thread::Id(0)), b.ty(sum.rest));
        let value = b.add(sum.rest, b.mul(place, sum.step));
        columns.sums.insert(value, sum);
        Some(value)
    });
}

impl Columns<'_> {
    fn sum(&self, value: Value) -> Sum {
        self.sums.get(&value).copied().unwrap_or(Sum { rest: value, step: 0 })
    }

    /// The sum for an operation that the compiler sees through by itself.
    fn follow(&self, b: &Builder, site: &Site) -> Option<Sum> {
        if site.op == Op::Thread(Thread::Id(0)) {
            return Some(Sum { rest: b.u32(0), step: 1 });
        }
        let (Op::Binary(op), &[x, y]) = (site.op, &site.args[..]) else { return None };
        let (left, right, ty) = (self.sum(x), self.sum(y), b.ty(x));
        let step = match op {
            Binary::Add => left.step.checked_add(right.step),
            Binary::Sub => left.step.checked_sub(right.step),
            Binary::Mul => left.step.checked_mul(b.as_constant(y)?),
            Binary::Shl => {
                let count = b.as_constant(y).filter(|&count| count < ty.bits().into())?;
                left.step.checked_mul(1 << count)
            }
            _ => None,
        };
        let step = step.filter(|step| (1..=ty.mask()).contains(step))?;
        Some(Sum { rest: b.binary(op, left.rest, right.rest), step })
    }

    /// The sum for one that it does not, which is to take the operation's place.
    fn separate(&self, b: &Builder, site: &Site) -> Option<Sum> {
        use Comparison::*;
        let &first = site.args.first()?;
        let constant = || b.as_constant(site.args[1]);
        let shared = |rest| Sum { rest, step: 0 };
        // With no bit below the place's highest, a bound is passed by the whole row or by none.
        let is_round = |bound: u32, bits: u64| bound >= u64::BITS - bits.leading_zeros();
        let zeros = |value| self.ranges.of(b, value).zeros;
        if let (Op::Compare(comparison), &[x, y]) = (site.op, &site.args[..]) {
            let is_strict = matches!(comparison, LtSigned | LtUnsigned);
            (is_strict || matches!(comparison, LeSigned | LeUnsigned)).then_some(())?;
            // `x < y` and `y <= x` ask the same.
            let whole_rows = |value, bound: Value, inclusive: bool| {
                let (sum, bits) = self.disjoint(b, value)?;
                let bound_zeros = match inclusive {
                    true => b.as_constant(bound)?.trailing_ones(),
                    false => zeros(bound),
                };
                is_round(bound_zeros, bits).then_some(sum.rest)
            };
            let left = whole_rows(x, y, !is_strict).map(|rest| [rest, y]);
            let [x, y] = left.or_else(|| Some([x, whole_rows(y, x, is_strict)?]))?;
            return Some(shared(b.compare(comparison, x, y)));
        }
        if site.op == Op::Binary(Binary::Or) {
            let [x, y] = [first, site.args[1]];
            let is_below = |low, high| is_round(zeros(high), self.ranges.of(b, low).most);
            let (left, right) = (self.sum(x), self.sum(y));
            let step = left.step.checked_add(right.step).filter(|&step| step != 0)?;
            return (is_below(x, y) || is_below(y, x))
                .then(|| Sum { rest: b.add(left.rest, right.rest), step });
        }
        let (Sum { rest, step }, bits) = self.disjoint(b, first)?;
        match site.op {
            Op::Binary(Binary::And) => {
                let kept = constant()? & bits;
                let step = if kept == 0 { 0 } else { (kept == bits).then_some(step)? };
                Some(Sum { rest: b.and(rest, constant()?), step })
            }
            Op::Binary(op @ (Binary::ShrSigned | Binary::ShrUnsigned)) => {
                let count = constant().filter(|&count| count < b.ty(first).bits().into())?;
                let is_exact = u64::from(step.trailing_zeros()) >= count;
                let step =
                    if bits >> count == 0 { 0 } else { is_exact.then_some(step >> count)? };
                Some(Sum { rest: b.binary(op, rest, count), step })
            }
            Op::Convert(conversion @ (Conversion::ZeroExtend | Conversion::SignExtend))
                if b.ty(first) == Type::I32 =>
            {
                Some(Sum { rest: b.convert(conversion, rest, Type::I64), step })
            }
            _ => None,
        }
    }

    /// A value's sum, if its parts have no bit in common, and the bits that the place may set.
    /// The sign is not among those.
    fn disjoint(&self, b: &Builder, value: Value) -> Option<(Sum, u64)> {
        let &sum = self.sums.get(&value)?;
        let last = self.variant.shape().size(0).unwrap_or(1024) - 1;
        let length = u64::BITS - sum.step.checked_mul(last.into())?.leading_zeros();
        let is_apart = length < b.ty(value).bits() && self.ranges.of(b, sum.rest).zeros >= length;
        is_apart.then(|| (sum, ((1 << length) - 1) & u64::MAX << sum.step.trailing_zeros()))
    }
}
