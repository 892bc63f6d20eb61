//! Arithmetic on `f32`, `f64`, `f16`, `bf16` and their packed pairs.

use ptx_ir::numeric::{Arithmetic, Clamp, Extremum, Format, Half, float};
use ptx_ir::{
    self as ir, Approx, Binary, Builder, Error, Flushing, Math, Op, Rounding, Unary, Value,
};

use super::Instruction;
use crate::syntax::Type::{self, Bf16, Bf16x2, F16, F16x2, F32, F32x2, F64};

pub(super) const ROUNDINGS: [(&str, Rounding); 4] = [
    ("rn", Rounding::NearestEven),
    ("rz", Rounding::TowardZero),
    ("rm", Rounding::Down),
    ("rp", Rounding::Up),
];

const WITH_HALVES: [Type; 6] = [F32, F64, F16, F16x2, Bf16, Bf16x2];
/// As a factor of `fma.oob`, this NaN makes the result zero.
const OUT_OF_BOUNDS_NAN: u32 = 0x7ff7;

/// The format of a 16-bit float type or of a pair of them.
pub(super) fn half_format(ty: Type) -> Option<Format> {
    match ty {
        F16 | F16x2 => Some(Format::F16),
        Bf16 | Bf16x2 => Some(Format::BF16),
        _ => None,
    }
}

/// The scalars in a value of a float type, lowest first.
pub(super) fn scalars(b: &Builder, ty: Type, value: Value) -> Vec<Value> {
    let scalar = match ty {
        F16x2 | Bf16x2 => ir::Type::I16,
        F32x2 => ir::Type::F32,
        _ => return vec![value],
    };
    (0..2).map(|index| b.unpack(value, scalar, index)).collect()
}

/// A float type of an instruction, with its `.ftz`.
#[derive(Clone, Copy)]
pub(super) struct Floats {
    ty: Type,
    flush: bool,
}

impl Floats {
    pub(super) fn of(i: &Instruction, ty: Type) -> Self {
        Self { ty, flush: ty != F64 && i.flushes() }
    }

    fn take(i: &Instruction, allowed: &[Type]) -> Result<Self, Error> {
        Ok(Self::of(i, i.ty_among(allowed)?))
    }

    fn half(self) -> Option<Half> {
        half_format(self.ty).map(|format| Half { format, flush: self.flush })
    }

    /// A scalar operand as an `F32` or `F64`.
    pub(super) fn input(self, b: &Builder, x: Value) -> Value {
        match self.half() {
            Some(half) => half.widen(b, x),
            None if self.flush => float::flush(b, x),
            None => x,
        }
    }

    /// Writes a function of the sources, applied to each scalar of a pair in turn.
    fn map(
        self,
        i: &Instruction,
        count: usize,
        f: impl Fn(&[Value]) -> Value,
    ) -> Result<(), Error> {
        let sources = (1..=count).map(|n| Ok(scalars(i.b, self.ty, i.read(n, self.ty)?)));
        let sources: Vec<Vec<Value>> = sources.collect::<Result<_, Error>>()?;
        let at = |index: usize| f(&sources.iter().map(|source| source[index]).collect::<Vec<_>>());
        i.write(0, if sources[0].len() == 1 { at(0) } else { i.b.pack(&[at(0), at(1)]) })
    }

    /// An operation that names no rounding may be fused with another.
    fn arithmetic(self, b: &Builder, operation: Arithmetic, rounding: Option<Rounding>) -> Value {
        let is_flushing = self.flush && rounding.is_none_or(|it| it == Rounding::NearestEven);
        let (op, x, y) = match operation {
            Arithmetic::Add(x, y) => (Binary::FAdd, x, y),
            Arithmetic::Sub(x, y) => (Binary::FSub, x, y),
            Arithmetic::Mul(x, y) => (Binary::FMul, x, y),
            Arithmetic::Fma(x, y, z) if is_flushing => {
                return b.emit(Op::Flushing(Flushing::Fma), b.ty(x), &[x, y, z]);
            }
            _ => return self.rounded(b, operation, rounding.unwrap_or(Rounding::NearestEven)),
        };
        let op = match (rounding, is_flushing) {
            (None, false) => Op::Contractable(op),
            (None, true) => Op::Flushing(Flushing::Contractable(op)),
            (Some(_), true) => Op::Flushing(Flushing::Binary(op)),
            (Some(rounding), false) => return self.rounded(b, operation, rounding),
        };
        b.emit(op, b.ty(x), &[x, y])
    }

    fn rounded(self, b: &Builder, operation: Arithmetic, rounding: Rounding) -> Value {
        if self.flush { operation.flushed(b, rounding) } else { operation.rounded(b, rounding) }
    }
}

/// `add`, `sub`, `mul`, `fma` and `mad`.
pub(super) fn arithmetic(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let floats = Floats::take(i, &[F32, F64, F16, F16x2, Bf16, Bf16x2, F32x2])?;
    let count = if matches!(i.opcode(), "fma" | "mad") { 3 } else { 2 };
    let operation = |x: &[Value]| match i.opcode() {
        "add" => Arithmetic::Add(x[0], x[1]),
        "sub" => Arithmetic::Sub(x[0], x[1]),
        "mul" => Arithmetic::Mul(x[0], x[1]),
        _ => Arithmetic::Fma(x[0], x[1], x[2]),
    };
    if let Some(half) = floats.half() {
        i.flag("rn");
        let clamp = i.choice(&[("sat", Clamp::Unit), ("relu", Clamp::Relu)]).unwrap_or_default();
        if count == 3 && i.flag("oob") {
            let is_marked = |factor| b.eq(b.and(factor, 0x7fff), OUT_OF_BOUNDS_NAN);
            return floats.map(i, count, |x| {
                let is_plain = b.not(b.or(is_marked(x[0]), is_marked(x[1])));
                b.select(is_plain, half.compute(b, operation(x), clamp), 0)
            });
        }
        return floats.map(i, count, |x| half.compute(b, operation(x), clamp));
    }
    let rounding = i.choice(&ROUNDINGS);
    let clamp = if floats.ty == F32 && i.flag("sat") { Clamp::Unit } else { Clamp::None };
    let result = |operation| floats.arithmetic(b, operation, rounding);
    let compute = |x: &[Value]| clamp.apply(b, result(operation(x)));
    if floats.ty != F32 || i.types().next().is_none() {
        return floats.map(i, count, compute);
    }
    // Mixed precision: all but the last source are halves.
    let narrow = Floats { ty: i.ty_among(&[F16, Bf16])?, flush: false };
    let source =
        |n| if n < count { Ok(narrow.input(b, i.read(n, narrow.ty)?)) } else { i.read(n, F32) };
    i.write(0, compute(&(1..=count).map(source).collect::<Result<Vec<_>, Error>>()?))
}

fn approximate(b: &Builder, function: Approx, flush: bool, args: &[Value]) -> Value {
    b.emit(Op::Approx { function, flush }, ir::Type::F32, args)
}

/// The `.approx.ftz.f64` forms read and write the upper words only.
fn on_upper_word(b: &Builder, x: Value, function: impl FnOnce(Value) -> Value) -> Value {
    let upper_word = |x| b.bitcast(b.and(b.bits_of(x), u64::MAX << 32), ir::Type::F64);
    let cut = |x| float::flush(b, upper_word(x));
    cut(function(b.select(b.is_nan(x), x, cut(x))))
}

pub(super) fn div(i: &Instruction) -> Result<(), Error> {
    let (b, floats) = (i.b, Floats::take(i, &[F32, F64])?);
    let [x, y] = i.sources(floats.ty)?;
    let quotient = if floats.ty == F32 && i.flag("approx") {
        approximate(b, Approx::DivideFast, floats.flush, &[x, y])
    } else if floats.ty == F32 && i.flag("full") {
        approximate(b, Approx::Divide, floats.flush, &[x, y])
    } else {
        floats.rounded(b, Arithmetic::Div(x, y), i.require(&ROUNDINGS)?)
    };
    i.write(0, quotient)
}

/// `rcp` and `sqrt`.
pub(super) fn reciprocal_or_root(i: &Instruction) -> Result<(), Error> {
    if i.has("approx") {
        return approximation(i);
    }
    let (b, floats) = (i.b, Floats::take(i, &[F32, F64])?);
    if i.opcode() == "rcp" {
        // On a double, `ptxas` takes this and ignores it.
        i.flag("ftz");
    }
    let x = i.read(1, floats.ty)?;
    let operation = match i.opcode() {
        "rcp" => Arithmetic::Div(b.float(b.ty(x), 1.0), x),
        _ => Arithmetic::Sqrt(x),
    };
    i.write(0, floats.rounded(b, operation, i.require(&ROUNDINGS)?))
}

/// The `.approx` functions of one argument.
pub(super) fn approximation(i: &Instruction) -> Result<(), Error> {
    const SINGLE_OR_HALF: &[Type] = &[F32, F16, F16x2, Bf16, Bf16x2];
    let b = i.b;
    i.require_one_of(&["approx"])?;
    let (function, allowed): (Approx, &[Type]) = match i.opcode() {
        "rcp" => (Approx::Reciprocal, &[F32, F64]),
        "rsqrt" => (Approx::Rsqrt, &[F32, F64]),
        "sqrt" => (Approx::Sqrt, &[F32]),
        "sin" => (Approx::Sin, &[F32]),
        "cos" => (Approx::Cos, &[F32]),
        "lg2" => (Approx::Log2, &[F32]),
        "ex2" => (Approx::Exp2, SINGLE_OR_HALF),
        _ => (Approx::Tanh, SINGLE_OR_HALF),
    };
    let floats = Floats::take(i, allowed)?;
    floats.map(i, 1, |x| match floats.half() {
        Some(half) => half.round(b, approximate(b, function, true, &[half.widen(b, x[0])])),
        None if floats.ty == F32 => approximate(b, function, floats.flush, x),
        None => {
            let function = |x| match i.opcode() {
                "rcp" => b.fdiv(b.float(ir::Type::F64, 1.0), x),
                _ => b.unary(Unary::Accurate(Math::Rsqrt), x),
            };
            if i.flag("ftz") { on_upper_word(b, x[0], function) } else { function(x[0]) }
        }
    })
}

/// `abs` and `neg`.
pub(super) fn change_sign(i: &Instruction) -> Result<(), Error> {
    let (b, floats) = (i.b, Floats::take(i, &WITH_HALVES)?);
    floats.map(i, 1, |x| match (floats.half(), i.opcode()) {
        (Some(half), "abs") => half.abs(b, x[0]),
        (Some(half), _) => half.neg(b, x[0]),
        (None, "abs") => b.fabs(floats.input(b, x[0])),
        (None, _) => b.fneg(floats.input(b, x[0])),
    })
}

/// `min` and `max`.
pub(super) fn extremum(i: &Instruction) -> Result<(), Error> {
    let (b, floats) = (i.b, Floats::take(i, &WITH_HALVES)?);
    let count = if floats.ty == F32 && i.operand_count() == 4 { 3 } else { 2 };
    let extremum = Extremum {
        greatest: i.opcode() == "max",
        propagate_nan: i.flag("NaN"),
        xor_sign: count == 2 && i.flag("xorsign") && i.require_one_of(&["abs"]).map(|_| true)?,
    };
    let of_magnitudes = count == 3 && i.flag("abs");
    let input = |x| match floats.input(b, x) {
        input if of_magnitudes => b.fabs(input),
        // A conversion may drop the sign of a NaN.
        input if extremum.xor_sign && floats.half().is_some() => {
            let raised = b.shl(b.resize_unsigned(x, ir::Type::I32), 16);
            float::copy_sign(b, b.bitcast(raised, ir::Type::F32), input)
        }
        input => input,
    };
    floats.map(i, count, |x| {
        let result =
            x[1..].iter().fold(input(x[0]), |best, &next| extremum.apply(b, best, input(next)));
        floats.half().map_or(result, |half| half.format.nearest(b, result))
    })
}

pub(super) fn copysign(i: &Instruction) -> Result<(), Error> {
    let [sign, magnitude] = i.sources(i.ty_among(&[F32, F64])?)?;
    i.write(0, float::copy_sign(i.b, sign, magnitude))
}

pub(super) fn testp(i: &Instruction) -> Result<(), Error> {
    let x = i.read(1, i.ty_among(&[F32, F64])?)?;
    let result = i.take(|class| float::is_in_class(i.b, class, x));
    i.write(0, result.ok_or_else(|| Error::invalid("`testp` needs a class, such as `.finite`"))?)
}
