//! Takes the addresses of a warp's lanes apart, into what they share and what is their own.

use ptx_ir::{Binary, Conversion, Op, Type, Value};

use super::Vectoriser;
use super::each_lane::PerLane;

const MAX_DEPTH: u32 = 10;
/// The scratch room has a slot for each, one for the offsets, and three for the operands and result.
const MAX_TABLES: usize = 2;
/// A step of less than this that ends in an arena cannot have wrapped round.
const MAX_ARENA_STEP: u64 = 1 << 24;

/// Each lane's address is `start + offsets[lane]`, plus the terms.
pub(super) struct Address {
    start: Value,
    offsets: Vec<i64>,
    terms: Vec<Term>,
}

/// `scale` times a value of the source, which is an `I64` or an `I32` that is extended.
struct Term {
    value: Value,
    signed: bool,
    scale: i64,
}

/// If `holds`, each lane's address is `start + offsets[lane]`.
pub(super) struct Affine {
    pub(super) start: Value,
    pub(super) offsets: Vec<i64>,
    pub(super) holds: Value,
}

/// Each lane's address is `start + scale * indices[lane]`, with signed indices.
#[derive(Clone, Copy)]
pub(super) struct Indexed {
    pub(super) start: Value,
    pub(super) indices: Value,
    pub(super) scale: u8,
}

impl Address {
    pub(super) fn change_start(&mut self, change: impl FnOnce(Value) -> Value) {
        self.start = change(self.start);
    }
}

impl Vectoriser<'_> {
    pub(super) fn address(&self, value: Value) -> Address {
        let ty = self.source[value].ty;
        let mut address = Address {
            start: self.b.constant(ty, 0),
            offsets: vec![0; self.lanes as usize],
            terms: Vec::new(),
        };
        if ty == Type::I64 {
            self.add_to(&mut address, value, 1, MAX_DEPTH);
            return address;
        }
        let is_small = |bits: &u64| ty.signed(*bits).unsigned_abs() < MAX_ARENA_STEP;
        let facts = self.facts(value);
        if !facts.is_varying() && self.uniformity.offsets(facts).iter().all(is_small) {
            self.add_to(&mut address, value, 1, 0);
            return address;
        }
        let (value, constant) = match self.operands(value) {
            (Op::Binary(Binary::Add), &[x, y])
                if self.source.as_constant(y).is_some_and(|it| is_small(&it)) =>
            {
                (x, self.translated(y))
            }
            _ => (value, address.start),
        };
        Address { start: constant, terms: vec![Term { value, signed: true, scale: 1 }], ..address }
    }

    /// The operands of a value from a loop that has been left may have moved on since.
    pub(super) fn operands(&self, value: Value) -> (Op, &[Value]) {
        match self.uniformity.divergent_loop_left(value, self.block) {
            Some(_) => (Op::Phi, &[]),
            None => (self.source[value].op, &self.source[value].args),
        }
    }

    fn add_to(&self, address: &mut Address, value: Value, scale: i64, depth: u32) {
        let (b, facts, ty) = (self.b, self.facts(value), self.source[value].ty);
        if !facts.is_varying() {
            address.start = b.add(address.start, b.mul(self.translated(value), scale));
            return add_offsets(&mut address.offsets, self.uniformity.offsets(facts), ty, scale);
        }
        let (op, args) = if depth > 0 { self.operands(value) } else { (Op::Phi, &[][..]) };
        let constant = args.get(1).and_then(|&it| self.source.as_constant(it));
        let mut add = |index: usize, factor: i64| {
            self.add_to(address, args[index], scale.wrapping_mul(factor), depth - 1)
        };
        match (op, constant) {
            (Op::Binary(op @ (Binary::Add | Binary::Sub)), _) => {
                add(0, 1);
                add(1, if op == Binary::Add { 1 } else { -1 });
            }
            (Op::Binary(Binary::Mul), Some(factor)) => add(0, factor as i64),
            (Op::Binary(Binary::Shl), Some(count @ ..64)) => add(0, 1 << count),
            (Op::Convert(extension @ (Conversion::SignExtend | Conversion::ZeroExtend)), _)
                if self.source[args[0]].ty == Type::I32 =>
            {
                address.terms.push(Term {
                    value: args[0],
                    signed: extension == Conversion::SignExtend,
                    scale,
                });
            }
            _ => address.terms.push(Term { value, signed: true, scale }),
        }
    }

    /// An extended value is affine unless it wraps round between two lanes, which is tested.
    pub(super) fn as_affine(&self, address: &Address) -> Option<Affine> {
        let b = self.b;
        let mut affine =
            Affine { start: address.start, offsets: address.offsets.clone(), holds: b.bool(true) };
        if b.ty(address.start) == Type::I32 {
            return address.terms.is_empty().then_some(affine);
        }
        for &Term { value, signed, scale } in &address.terms {
            let facts = Some(self.facts(value)).filter(|it| !it.is_varying())?;
            let (base, offsets) = (self.translated(value), self.uniformity.offsets(facts));
            let steps = || offsets.iter().map(|&it| Type::I32.signed(it));
            let (least, most) = (steps().min()?, steps().max()?);
            let lowest = b.add(base, least + if signed { 1 << 31 } else { 0 });
            affine.holds =
                b.and(affine.holds, b.le_unsigned(lowest, i64::from(u32::MAX) - (most - least)));
            affine.start = b.add(affine.start, b.mul(b.resize(base, Type::I64, signed), scale));
            add_offsets(&mut affine.offsets, offsets, Type::I32, scale);
        }
        Some(affine)
    }

    /// Such addresses are seldom consecutive.
    pub(super) fn depends_on_data(&self, address: &Address) -> bool {
        address.terms.iter().any(|term| self.is_data[term.value.index()])
    }

    /// Tests as the kernel runs whether the lanes access consecutive pieces of this size.
    pub(super) fn as_consecutive(&self, address: Indexed, size: u32) -> Option<Affine> {
        let (b, ty) = (self.b, self.b.ty(address.indices).lane());
        let step = Some(size / u32::from(address.scale))
            .filter(|step| step * u32::from(address.scale) == size)?;
        let first = b.extract(address.indices, b.u32(0));
        let steps = b.constant_vector(ty, (0..self.lanes).map(|lane| (lane * step).into()));
        let agree =
            self.bits_of_mask(b.eq(address.indices, b.add(b.splat(first, self.lanes), steps)));
        let fits = b.le_signed(first, (ty.mask() >> 1) - u64::from(self.lanes * step));
        Some(Affine {
            start: self.address_of(address, first),
            offsets: (0..self.lanes).map(|lane| (lane * size).into()).collect(),
            holds: b.and(b.eq(agree, self.all_lanes()), fits),
        })
    }

    /// Takes one lane's index, as a scalar of the result.
    pub(super) fn address_of(&self, address: Indexed, index: Value) -> Value {
        let b = self.b;
        b.add(
            address.start,
            b.mul(b.resize_signed(index, b.ty(address.start)), u32::from(address.scale)),
        )
    }

    /// Gives a function from a lane to its address. That of an affine address is scalar code, since
    /// LLVM would hoist a rare path's vectors out of their loop, and compute them every time.
    pub(super) fn lane_addresses<'s>(
        &'s self,
        address: &Address,
    ) -> Box<dyn Fn(Value) -> Value + 's> {
        let (b, start) = (self.b, address.start);
        let is_affine = |term: &Term| !self.facts(term.value).is_varying();
        if address.terms.len() > MAX_TABLES || !address.terms.iter().all(is_affine) {
            let indexed = self.as_indexed(address);
            let indices = self.in_scratch(indexed.indices);
            return Box::new(move |lane| self.address_of(indexed, self.in_lane(indices, lane)));
        }
        let table = |ty, offsets: Vec<u64>| match offsets.iter().all(|&it| it == 0) {
            true => PerLane::Same(b.constant(ty, 0)),
            false => self.in_scratch(b.constant_vector(ty, offsets)),
        };
        let fits_word = address.offsets.iter().all(|&it| i32::try_from(it).is_ok());
        let offsets = address.offsets.iter().map(|&it| it as u64).collect();
        let offsets = table(if fits_word { Type::I32 } else { b.ty(start) }, offsets);
        let parts = |&Term { value, signed, scale }: &Term| {
            let steps = self.uniformity.offsets(self.facts(value)).to_vec();
            (self.translated(value), table(self.source[value].ty, steps), signed, scale)
        };
        let terms: Vec<_> = address.terms.iter().map(parts).collect();
        Box::new(move |lane| {
            let ty = b.ty(start);
            let first = b.add(start, b.resize_signed(self.in_lane(offsets, lane), ty));
            terms.iter().fold(first, |sum, &(base, steps, signed, scale)| {
                b.add(
                    sum,
                    b.mul(b.resize(b.add(base, self.in_lane(steps, lane)), ty, signed), scale),
                )
            })
        })
    }

    pub(super) fn as_indexed(&self, address: &Address) -> Indexed {
        let (b, &Address { start, ref offsets, ref terms }) = (self.b, address);
        let fits_word = offsets.iter().all(|&it| i32::try_from(it).is_ok());
        let table = |ty| b.constant_vector(ty, offsets.iter().map(|&it| it as u64));
        match terms[..] {
            [] if fits_word => Indexed { start, indices: table(Type::I32), scale: 1 },
            [Term { value, signed, scale: scale @ (1 | 2 | 4 | 8) }]
                if self.source[value].ty == Type::I32 && offsets.iter().all(|&it| it == 0) =>
            {
                let bias: i64 = if signed { 0 } else { 1 << 31 };
                Indexed {
                    start: b.add(start, bias * scale),
                    indices: b.xor(self.vector(value), bias),
                    scale: scale as u8,
                }
            }
            _ => {
                let term = |term: &Term| {
                    b.mul(
                        b.resize(self.vector(term.value), self.wide(Type::I64), term.signed),
                        term.scale,
                    )
                };
                Indexed {
                    start,
                    indices: terms.iter().fold(table(Type::I64), |sum, it| b.add(term(it), sum)),
                    scale: 1,
                }
            }
        }
    }
}

fn add_offsets(sums: &mut [i64], offsets: &[u64], ty: Type, scale: i64) {
    for (sum, &offset) in sums.iter_mut().zip(offsets) {
        *sum = sum.wrapping_add(ty.signed(offset).wrapping_mul(scale));
    }
}
