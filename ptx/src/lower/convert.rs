//! `cvt`

use ptx_ir::numeric::{Clamp, Format, Integer, Narrowing, convert, float, narrow};
use ptx_ir::{self as ir, Error, Rounding, Unary, Value};

use super::Instruction;
use super::dispatch::refuse;
use super::float::ROUNDINGS;
use super::function::ir_type;
use crate::syntax::Type;

const TO_WHOLE: [(&str, Rounding); 4] = [
    ("rni", Rounding::NearestEven),
    ("rzi", Rounding::TowardZero),
    ("rmi", Rounding::Down),
    ("rpi", Rounding::Up),
];

#[derive(Clone, Copy, PartialEq)]
enum Scalar {
    Integer(Integer),
    /// `f32` or `f64`
    Wide(Type),
    Narrow(Format),
    /// `ue8m0`
    Scale,
}

const SINGLE: Scalar = Scalar::Wide(Type::F32);
const HALF: Scalar = Scalar::Narrow(Format::F16);

/// One of the instruction's two types.
#[derive(Clone, Copy)]
struct Side {
    scalar: Scalar,
    lanes: u32,
}

impl Side {
    fn named(name: &str) -> Option<Self> {
        let (stem, lanes) = name.strip_suffix("x2").map_or((name, 1), |stem| (stem, 2));
        let scalar = match stem {
            "ue8m0" => Scalar::Scale,
            "f32" | "f64" => Scalar::Wide(Type::named(name).filter(|_| lanes == 1)?),
            _ if lanes == 1 && stem.starts_with(['s', 'u']) => {
                Scalar::Integer(Integer::named(stem).filter(|integer| integer.bits >= 8)?)
            }
            _ => Scalar::Narrow(Format::named(stem)?),
        };
        let side = Self { scalar, lanes };
        let is_pair_only =
            matches!(scalar, Scalar::Narrow(_) | Scalar::Scale) && side.lane_bits() < 16;
        (lanes == 2 && stem != "tf32" || lanes == 1 && !is_pair_only).then_some(side)
    }

    fn lane_bits(self) -> u32 {
        match self.scalar {
            Scalar::Integer(integer) => integer.bits,
            Scalar::Wide(ty) => ty.bits(),
            Scalar::Narrow(format) => format.stored_bits(),
            Scalar::Scale => 8,
        }
    }

    /// The type to read a whole operand as.
    fn register_type(self) -> Type {
        match (self.scalar, self.lane_bits() * self.lanes) {
            (Scalar::Wide(ty), _) => ty,
            (HALF, 16) => Type::F16,
            (_, 8) => Type::B8,
            (_, 16) => Type::B16,
            (_, 32) => Type::B32,
            _ => Type::B64,
        }
    }

    fn is_signed(self) -> bool {
        matches!(self.scalar, Scalar::Integer(Integer { signed: true, .. }))
    }
}

/// The conversion of one scalar.
struct Conversion {
    to: Side,
    from: Side,
    narrowing: Option<Narrowing>,
    whole: Option<Rounding>,
    flush: bool,
    clamp: Clamp,
    finite: bool,
}

pub(super) fn cvt(i: &Instruction) -> Result<(), Error> {
    if i.flag("pack") {
        return pack(i);
    }
    if i.take(|name| name.strip_suffix("x4")).is_some() {
        return refuse(i, "stochastic rounding to 8 bits or fewer");
    }
    let b = i.b;
    if i.flag("rna") {
        i.ty_among(&[Type::Tf32])?;
        let x = i.read(1, i.ty_among(&[Type::F32])?)?;
        return i.write(0, narrow::to_tf32_ties_away(b, x, i.flag("satfinite")));
    }
    let side = || {
        i.take(Side::named)
            .ok_or_else(|| Error::unsupported("`cvt` needs two types that we support"))
    };
    let mut conversion = Conversion::take(i, side()?, side()?)?;
    let (to, from) = (conversion.to, conversion.from);
    let read = |n| i.get_low(i.operand(n)?, from.register_type());
    let sources = match (to.lanes, from.lanes) {
        (1, 1) => vec![read(1)?],
        (2, 1) if from.scalar == SINGLE => vec![read(2)?, read(1)?],
        (2, 2) => {
            let (pair, bits) = (read(1)?, from.lane_bits());
            [0, bits]
                .map(|offset| b.resize_unsigned(b.shr_unsigned(pair, offset), ir::Type::int(bits)))
                .into()
        }
        _ => return Err(Error::invalid("`cvt` cannot convert between these types")),
    };
    let random = if to.lanes == 2 && i.flag("rs") { Some(i.read(3, Type::B32)?) } else { None };
    let mut results = Vec::new();
    for (lane, source) in (0..).zip(sources) {
        if let Some(random) = random {
            conversion.narrowing = Some(Narrowing::Stochastic(b.shr_unsigned(random, 16 * lane)));
        }
        results.push(conversion.apply(b, source)?);
    }
    let result = match results[..] {
        [only] => only,
        [low, high] if to.lane_bits() == 4 => b.or(low, b.shl(high, 4)),
        _ => b.pack(&results),
    };
    i.set_extended(i.operand(0)?, result, to.is_signed())
}

impl Conversion {
    fn take(i: &Instruction, to: Side, from: Side) -> Result<Self, Error> {
        let is_integer = |side: Side| matches!(side.scalar, Scalar::Integer(_));
        let narrowing = match to.scalar {
            Scalar::Integer(_) => None,
            _ => i.choice(&ROUNDINGS).map(Narrowing::Ieee),
        };
        let loses_precision = is_integer(from) || to.lane_bits() < from.lane_bits();
        if !is_integer(to) && loses_precision && narrowing.is_none() && !i.has("rs") {
            i.require(&ROUNDINGS)?;
        }
        let whole = match (is_integer(to), is_integer(from)) {
            (_, true) => None,
            (true, false) => Some(i.require(&TO_WHOLE)?),
            (false, false) => i.choice(&TO_WHOLE),
        };
        let is_narrow = matches!(to.scalar, Scalar::Narrow(_) | Scalar::Scale);
        let clamp = if is_narrow && i.flag("relu") {
            Clamp::Relu
        } else if i.flag("sat") {
            Clamp::Unit
        } else {
            Clamp::None
        };
        if matches!(to.scalar, Scalar::Narrow(_)) && to.lane_bits() < 16 && !i.has("satfinite") {
            i.require_one_of(&["satfinite"])?;
        }
        let flush = [to.scalar, from.scalar].contains(&SINGLE) && i.flushes();
        Ok(Self {
            to,
            from,
            narrowing,
            whole,
            flush,
            clamp,
            finite: is_narrow && i.flag("satfinite"),
        })
    }

    fn rounding(&self) -> Rounding {
        match self.narrowing {
            Some(Narrowing::Ieee(rounding)) => rounding,
            _ => Rounding::NearestEven,
        }
    }

    /// The source as an integer, an `F32` or an `F64`.
    fn input(&self, b: &ir::Builder, source: Value) -> Value {
        let x = match self.from.scalar {
            Scalar::Narrow(format) => format.widen(b, source),
            Scalar::Scale => narrow::from_scale(b, source),
            _ => source,
        };
        // The hardware flushes nothing on the way to an `f16`, and no `f16` is a subnormal `f32`.
        let may_matter = self.to.scalar != HALF
            && match self.whole {
                Some(Rounding::NearestEven | Rounding::TowardZero) => false,
                _ => [SINGLE, Scalar::Narrow(Format::BF16)].contains(&self.from.scalar),
            };
        if self.flush && may_matter { float::flush(b, x) } else { x }
    }

    fn apply(&self, b: &ir::Builder, source: Value) -> Result<Value, Error> {
        let (x, signed, rounding) = (self.input(b, source), self.from.is_signed(), self.rounding());
        let whole = || self.whole.map_or(x, |rounding| b.unary(Unary::Round(rounding), x));
        Ok(match self.to.scalar {
            Scalar::Integer(to) => match (self.whole, self.clamp) {
                (Some(rounding), _) => convert::float_to_integer(b, x, to, rounding),
                (None, Clamp::None) => b.resize(x, ir::Type::int(to.bits), signed),
                (None, _) => b.resize(to.clamp(b, x, signed), ir::Type::int(to.bits), signed),
            },
            Scalar::Wide(_) if self.flush && b.ty(x) == ir::Type::F64 => {
                self.clamp.apply(b, convert::to_flushed_single(b, whole(), rounding))
            }
            Scalar::Wide(to) => {
                self.clamp.apply(b, convert::to_float(b, whole(), signed, ir_type(to), rounding))
            }
            Scalar::Narrow(format) => {
                let single =
                    self.clamp.apply(b, convert::to_intermediate(b, whole(), signed, rounding));
                format.narrow(
                    b,
                    single,
                    self.narrowing.unwrap_or(Narrowing::Ieee(rounding)),
                    self.finite,
                )
            }
            Scalar::Scale if matches!(rounding, Rounding::Up | Rounding::TowardZero) => {
                narrow::to_scale(b, self.clamp.apply(b, x), rounding == Rounding::Up, self.finite)
            }
            Scalar::Scale => {
                return Err(Error::invalid("`cvt` to `.ue8m0x2` needs `.rz` or `.rp`"));
            }
        })
    }
}

/// `cvt.pack` saturates two integers and shifts them into a word.
fn pack(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    i.require_one_of(&["sat"])?;
    let to = i.take(|name| Integer::named(name).filter(|integer| integer.bits <= 16));
    let to = to.ok_or_else(|| Error::invalid("`cvt.pack` needs a type of at most 16 bits"))?;
    let mask = (1u32 << to.bits) - 1;
    let [high, low] =
        i.sources(i.ty_among(&[Type::S32])?)?.map(|x| b.and(to.clamp(b, x, true), mask));
    let mut result = b.or(b.shl(high, to.bits), low);
    if to.bits < 16 {
        result = b.or(result, b.shl(i.read(3, i.ty_among(&[Type::B32])?)?, 2 * to.bits));
    }
    i.write(0, result)
}
