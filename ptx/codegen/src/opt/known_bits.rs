//! Known bits: folds masks and comparisons by the bounds and low bits of integers.
//!
//! ```text
//! and thread.id, 1023    becomes    thread.id
//! ```

use ptx_ir::{Binary, BlockShape, Builder, Comparison, Conversion, Function, Op, Thread, Value};

use crate::edit::rewrite;

#[derive(Clone, Copy)]
pub(crate) struct Range {
    /// The value is at most this, read without a sign.
    pub(crate) most: u64,
    /// At least this many low bits are 0.
    pub(crate) zeros: u32,
}

pub(crate) struct KnownBits {
    shape: BlockShape,
    known: Vec<Option<Range>>,
}

pub(crate) fn fold_known_bits(function: &mut Function, shape: BlockShape) {
    let mut ranges = KnownBits::new(function, shape);
    rewrite(function, |b, site| {
        ranges.learn(b, site.value);
        match (site.op, &site.args[..]) {
            (Op::Compare(comparison), &[x, y]) => ranges.compare(b, comparison, x, y),
            // A signed division by a power of two starts with the sign, which an index lacks.
            (Op::Binary(op @ (Binary::ShrSigned | Binary::ShrUnsigned)), &[x, count]) => {
                let (ty, most) = (b.ty(x), ranges.of(b, x).most);
                let count = b.as_constant(count).filter(|&it| it < ty.bits().into())?;
                let is_positive = most >> (ty.bits() - 1) == 0;
                match op {
                    _ if most >> count == 0 && is_positive => Some(b.constant(ty, 0)),
                    Binary::ShrSigned if is_positive => Some(b.shr_unsigned(x, count)),
                    _ => None,
                }
            }
            (Op::Binary(Binary::And), &[x, mask]) => {
                let (mask, range) = (b.as_constant(mask)?, ranges.of(b, x));
                let is_below = |value: u64, bits| value.checked_shr(bits).unwrap_or(0) == 0;
                let zero = is_below(mask, range.zeros).then(|| b.constant(b.ty(x), 0));
                zero.or(is_below(range.most, mask.trailing_ones()).then_some(x))
            }
            _ => None,
        }
    });
}

impl KnownBits {
    pub(crate) fn new(function: &Function, shape: BlockShape) -> Self {
        Self { shape, known: vec![None; function.instructions.len()] }
    }

    /// Takes in the instruction that a rewrite has come to, and all that it has built so far.
    pub(crate) fn learn(&mut self, b: &Builder, value: Value) {
        let built = self.known.len()..b.function().instructions.len();
        self.known.resize(built.end, None);
        for value in built.map(Value::from_index).chain([value]) {
            self.known[value.index()] = Some(self.transfer(b, value));
        }
    }

    pub(crate) fn of(&self, b: &Builder, value: Value) -> Range {
        let unknown = Range { most: b.ty(value).mask(), zeros: 0 };
        match b.op(value) {
            Op::Constant(bits) => Range { most: bits, zeros: bits.trailing_zeros() },
            Op::Phi => Range { zeros: self.counter_zeros(b, value).unwrap_or(0), ..unknown },
            _ => self.known.get(value.index()).copied().flatten().unwrap_or(unknown),
        }
    }

    /// For a phi that starts at a constant and has a step added to it.
    fn counter_zeros(&self, b: &Builder, phi: Value) -> Option<u32> {
        let args = b.function()[phi].args.clone();
        (args.len() == 2).then_some(())?;
        let zeros = args.into_iter().map(|arg| {
            let steps = b.op(arg) == Op::Binary(Binary::Add) && b.arg(arg, 0) == phi;
            let part = if steps { b.arg(arg, 1) } else { arg };
            if b.op(part) == Op::Phi { 0 } else { self.of(b, part).zeros }
        });
        zeros.min()
    }

    fn transfer(&self, b: &Builder, value: Value) -> Range {
        let (ty, of) = (b.ty(value), |index| self.of(b, b.arg(value, index)));
        let count = || b.as_constant(b.arg(value, 1)).filter(|&it| it < ty.bits().into());
        let below = |size: Option<u32>| (Some(u64::from(size.unwrap_or(1024)) - 1), 0);
        let (most, zeros) = match b.op(value) {
            Op::Thread(Thread::Id(axis)) => below(self.shape.size(axis)),
            Op::Thread(Thread::Linear) => below(self.shape.threads()),
            Op::Thread(Thread::BlockId(1 | 2)) => below(Some(65535)),
            Op::Binary(Binary::Add | Binary::Or) => {
                (of(0).most.checked_add(of(1).most), of(0).zeros.min(of(1).zeros))
            }
            Op::Binary(Binary::Sub) => (None, of(0).zeros.min(of(1).zeros)),
            Op::Binary(Binary::Mul) => {
                (of(0).most.checked_mul(of(1).most), of(0).zeros + of(1).zeros)
            }
            Op::Binary(Binary::And) => {
                (Some(of(0).most.min(of(1).most)), of(0).zeros.max(of(1).zeros))
            }
            Op::Binary(Binary::Shl) => count().map_or((None, 0), |count| {
                (of(0).most.checked_mul(1 << count), of(0).zeros + count as u32)
            }),
            Op::Binary(Binary::ShrUnsigned) => count().map_or((None, 0), |count| {
                (Some(of(0).most >> count), of(0).zeros.saturating_sub(count as u32))
            }),
            Op::Convert(Conversion::SignExtend) => {
                let is_positive = of(0).most >> (b.ty(b.arg(value, 0)).bits() - 1) == 0;
                (is_positive.then_some(of(0).most), of(0).zeros)
            }
            Op::Convert(Conversion::ZeroExtend) => (Some(of(0).most), of(0).zeros),
            _ => (None, 0),
        };
        Range { most: most.unwrap_or(u64::MAX).min(ty.mask()), zeros: zeros.min(64) }
    }

    fn compare(&self, b: &Builder, comparison: Comparison, x: Value, y: Value) -> Option<Value> {
        use Comparison::*;
        let (strict, signed) = match comparison {
            LtSigned | LtUnsigned => (1, comparison == LtSigned),
            LeSigned | LeUnsigned => (0, comparison == LeSigned),
            _ => return None,
        };
        let [most_x, most_y] = [x, y].map(|value| u128::from(self.of(b, value).most));
        if signed && most_x.max(most_y) >> (b.ty(x).bits() - 1) != 0 {
            return None;
        }
        match (b.as_constant(x), b.as_constant(y)) {
            (_, Some(_)) if most_x + strict <= most_y => Some(b.bool(true)),
            (Some(_), _) if most_x + strict > most_y => Some(b.bool(false)),
            _ => None,
        }
    }
}
