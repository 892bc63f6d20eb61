//! The lattice of values that step with the thread, and its transfer functions.
//!
//! An integer is *affine* if each lane of a warp has `base + offsets[lane]`, with constant offsets
//! and wrapping arithmetic. The base is what lane 0 has, or would have if it were active. So an
//! operation with an affine result gives its base when it is applied to the bases of its arguments.
//!
//! ```text
//! t = thread.linear     base: a multiple of 32    offsets: 0, 1, 2, 3, ...
//! a = shr_unsigned t, 1 base: a multiple of 16    offsets: 0, 0, 1, 1, ...
//! b = add t, n          base: unknown             offsets: 0, 1, 2, 3, ...
//! c = sign_extend b     varying, because the sum may wrap between two lanes
//! ```

use rustc_hash::FxHashMap;

use crate::{Binary, Comparison, Conversion, Op, Type, evaluate};

/// The threads that agree on something, as far as they compute it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    Thread,
    Warp,
    /// The whole block, unless other blocks write what it reads.
    BlockWithoutRaces,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The threads that share the base. At `Thread` the value is *varying*, and nothing is known.
    pub base: Agreement,
    /// An index into [`Tables`]. At 0 the offsets are zeros.
    table: u32,
    /// How many low bits of the base are known, and what they are. A constant has 64.
    known: u32,
    low: u64,
}

fn low_mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits.min(64)).unwrap_or(0)
}

impl Facts {
    pub(super) const VARYING: Self = Self::uniform(Agreement::Thread);

    pub(super) const fn uniform(base: Agreement) -> Self {
        Self { base, table: 0, known: 0, low: 0 }
    }

    pub(super) fn constant(bits: u64) -> Self {
        Self { base: Agreement::Block, table: 0, known: 64, low: bits }
    }

    /// The threads that have the same value.
    pub fn agreement(self) -> Agreement {
        if self.table == 0 { self.base } else { Agreement::Thread }
    }

    pub fn is_varying(self) -> bool {
        self.base == Agreement::Thread
    }

    /// The whole warp has the same value.
    pub fn is_uniform(self) -> bool {
        self.agreement() >= Agreement::Warp
    }

    /// The base, if it is a constant.
    pub fn known_base(self) -> Option<u64> {
        (self.known == 64).then_some(self.low)
    }

    /// The number of low bits of the base that are known to be 0.
    pub fn zeros(self) -> u32 {
        self.known.min(self.low.trailing_zeros())
    }

    pub(super) fn with_low_bits(self, ty: Type, known: u32, low: u64) -> Self {
        let known = if known >= ty.bits() { 64 } else { known };
        Self { known, low: low & low_mask(known) & ty.mask(), ..self }
    }

    pub(super) fn limited_to(self, agreement: Agreement) -> Self {
        match agreement {
            Agreement::Thread => Self::VARYING,
            _ => Self { base: self.base.min(agreement), ..self },
        }
    }

    /// What holds for a value that is one or the other in all lanes.
    pub(super) fn meet(self, other: Self, ty: Type) -> Self {
        /// Keeping more would let a counter that halves take an iteration of the analysis for each.
        const MAX_COMMON_BITS: u32 = 7;
        let is_same = (self.known, self.low) == (other.known, other.low);
        if self.table != other.table || self.table != 0 && ty == Type::Bool && !is_same {
            return Self::VARYING;
        }
        let mut common = self;
        if !is_same {
            let equal_bits = (self.low ^ other.low).trailing_zeros().min(MAX_COMMON_BITS);
            common.known = equal_bits.min(self.known).min(other.known);
            common.low &= low_mask(common.known);
        }
        common.limited_to(other.base).limited_to(self.base)
    }
}

/// The tables of offsets, each stored once.
pub(super) struct Tables {
    pub(super) lanes: usize,
    all: Vec<Vec<u64>>,
    indices: FxHashMap<Vec<u64>, u32>,
}

impl Tables {
    pub(super) fn new(lanes: u32) -> Self {
        let zeros = vec![0; lanes as usize];
        Self {
            lanes: zeros.len(),
            indices: [(zeros.clone(), 0)].into_iter().collect(),
            all: vec![zeros],
        }
    }

    pub(super) fn offsets(&self, facts: Facts) -> &[u64] {
        &self.all[facts.table as usize]
    }

    /// A value whose lanes differ from each other as these numbers do.
    pub(super) fn affine(&mut self, base: Agreement, ty: Type, lanes: &[u64]) -> Facts {
        let offsets: Vec<u64> =
            lanes.iter().map(|it| it.wrapping_sub(lanes[0]) & ty.mask()).collect();
        let table = *self.indices.entry(offsets).or_insert_with_key(|offsets| {
            self.all.push(offsets.clone());
            self.all.len() as u32 - 1
        });
        Facts { table, ..Facts::uniform(base) }
    }

    /// The facts of a pure operation, whose first argument has the type `from`.
    pub(super) fn transfer(&mut self, op: Op, from: Type, ty: Type, args: &[Facts]) -> Facts {
        let base = args.iter().map(|arg| arg.base).min().unwrap_or(Agreement::Block);
        if base == Agreement::Thread {
            return Facts::VARYING;
        }
        let is_integer = ty.is_int() || ty == Type::Bool;
        let facts = match args.iter().all(|arg| arg.table == 0) {
            true => Some(Facts::uniform(base)),
            false if is_integer => {
                self.lanes_of(op, from, ty, args).map(|it| self.affine(base, ty, &it))
            }
            false => None,
        };
        let Some(facts) = facts else { return Facts::VARYING };
        let (known, low) = if is_integer { low_bits(op, from, args) } else { (0, 0) };
        facts.with_low_bits(ty, known, low)
    }

    /// Numbers that differ from lane to lane as the result does.
    fn lanes_of(&self, op: Op, from: Type, ty: Type, args: &[Facts]) -> Option<Vec<u64>> {
        use Binary::*;
        let op = if op == Op::PtrAdd { Op::Binary(Add) } else { op };
        let constant = |index: usize| args.get(index).filter(|it| it.table == 0)?.known_base();
        let is_exact = match op {
            _ if args.iter().all(|arg| arg.known == 64) => true,
            Op::Binary(Add | Sub) | Op::Convert(Conversion::Truncate) => true,
            Op::Binary(Mul | Shl) => constant(1).is_some(),
            Op::Binary(And) => constant(1).is_some_and(|mask| mask <= low_mask(args[0].known)),
            _ => false,
        };
        if is_exact {
            let lane = |lane: usize| {
                let value = |&arg: &Facts| arg.low.wrapping_add(self.offsets(arg)[lane]);
                let mut values: Vec<u64> = args.iter().map(value).collect();
                values[0] &= from.mask();
                let mask = if op == Op::Select { ty.mask() } else { from.mask() };
                values[1..].iter_mut().for_each(|value| *value &= mask);
                evaluate(op, from, &values)
            };
            return (0..self.lanes).map(lane).collect();
        }
        if from == Type::Bool {
            return None;
        }

        // The lanes share all bits above these, so the operation can act on the low parts alone.
        let mut bits = args.iter().map(|arg| arg.known).min()?.min(from.bits() - 1);
        if matches!(op, Op::Binary(DivUnsigned | RemUnsigned)) {
            bits = bits.min(constant(1).filter(|&divisor| divisor != 0)?.trailing_zeros());
        }
        let first = self.low_parts(args[0], from, bits)?;
        let combine = |op| -> Option<Vec<u64>> {
            let second = self.low_parts(args[1], from, bits)?;
            first.iter().zip(second).map(|(&x, y)| evaluate(op, Type::I64, &[x, y])).collect()
        };
        match op {
            Op::Binary(And | Or | Xor) => combine(op),
            Op::Binary(ShrSigned | ShrUnsigned) => {
                let count = constant(1).filter(|&count| count < from.bits().into())?;
                Some(first.iter().map(|part| part >> count).collect())
            }
            Op::Binary(DivUnsigned) => Some(vec![0; self.lanes]),
            Op::Binary(RemUnsigned)
            | Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) => Some(first),
            Op::Compare(comparison) if from.is_int() => {
                let outcomes = combine(Op::Compare(unsigned(comparison)))?;
                outcomes.iter().all(|&outcome| outcome == outcomes[0]).then_some(outcomes)
            }
            _ => None,
        }
    }

    /// Each lane's lowest `bits` bits, if adding the offsets carries nothing out of them.
    fn low_parts(&self, facts: Facts, ty: Type, bits: u32) -> Option<Vec<u64>> {
        let part = |&offset: &u64| {
            let part = (facts.low & low_mask(bits)).wrapping_add(offset) & ty.mask();
            (part <= low_mask(bits)).then_some(part)
        };
        self.offsets(facts).iter().map(part).collect()
    }
}

fn unsigned(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::LtSigned => Comparison::LtUnsigned,
        Comparison::LeSigned => Comparison::LeUnsigned,
        other => other,
    }
}

/// The known low bits of a result's base: how many, and their value.
fn low_bits(op: Op, from: Type, args: &[Facts]) -> (u32, u64) {
    use Binary::*;
    let lows: smallvec::SmallVec<[u64; 4]> = args.iter().map(|arg| arg.low).collect();
    let Some(low) = evaluate(op, from, &lows) else { return (0, 0) };
    let least = args.iter().map(|arg| arg.known).min().unwrap_or(0);
    let known = match (op, args) {
        _ if least == 64 => 64,
        (Op::Binary(Add | Sub | Or | Xor) | Op::Convert(_), _) => least,
        (Op::Binary(Mul), [a, b]) => (a.known + b.zeros()).min(b.known + a.zeros()),
        (Op::Binary(And), [a, b]) => {
            let [known_a, known_b] = [a, b].map(|it| low_mask(it.known));
            (known_a & known_b | known_a & !a.low | known_b & !b.low).trailing_ones()
        }
        (Op::Binary(Shl), [a, count]) if count.known == 64 && count.low < from.bits().into() => {
            a.known + count.low as u32
        }
        (Op::Binary(ShrSigned | ShrUnsigned), [a, count]) if count.known == 64 => {
            a.known.saturating_sub(count.low.min(64) as u32)
        }
        (Op::Binary(RemUnsigned), [a, divisor]) => return (a.zeros().min(divisor.zeros()), 0),
        _ => 0,
    };
    (known, low)
}
