//! Operations on scalars.

use ptx_ir::{Binary, Comparison, Conversion, Flushing, Math, Rounding, Type, Unary};

use super::{Code, Emitter, signed_name, type_name};

fn signed(ty: Type, value: &str) -> String {
    format!("({}){value}", signed_name(ty))
}

fn math_name(function: Math) -> &'static str {
    match function {
        Math::Exp2 => "exp2",
        Math::Log2 => "log2",
        Math::Rsqrt => "rsqrt",
        Math::Sqrt => "sqrt",
        Math::Reciprocal => "recip",
    }
}

pub(super) fn unary(op: Unary, ty: Type, a: &str) -> Option<String> {
    let function = match op {
        Unary::Not if ty == Type::Bool => "!",
        Unary::Not => "~",
        Unary::Likely => "",
        Unary::FNeg => "-",
        Unary::CountOnes => "popcount",
        Unary::LeadingZeros => "clz",
        Unary::ReverseBits => return None,
        Unary::FAbs => "fabs",
        Unary::Sqrt => "sqrt",
        Unary::Round(Rounding::NearestEven) => "rint",
        Unary::Round(Rounding::TowardZero) => "trunc",
        Unary::Round(Rounding::Down) => "floor",
        Unary::Round(Rounding::Up) => "ceil",
        Unary::Accurate(function) => math_name(function),
        Unary::Native(function) => return Some(format!("native_{}({a})", math_name(function))),
    };
    Some(format!("{function}({a})"))
}

/// NVIDIA's `native_` functions rescale subnormal numbers, which the IR has done already.
pub(super) fn native_in_ptx(function: Math, result: &str, a: &str) -> Code {
    let name = match function {
        Math::Exp2 => "ex2",
        Math::Log2 => "lg2",
        Math::Reciprocal => "rcp",
        Math::Rsqrt | Math::Sqrt => math_name(function),
    };
    Code::Statement(format!(r#"asm("{name}.approx.ftz.f32 %0, %1;" : "=f"({result}) : "f"({a}))"#))
}

pub(super) fn flushing_in_ptx(op: Flushing, result: &str, args: &[String]) -> Code {
    let name = match op {
        Flushing::Fma => "fma",
        Flushing::Binary(op) | Flushing::Contractable(op) => match op {
            Binary::FAdd => "add",
            Binary::FSub => "sub",
            _ => "mul",
        },
    };
    let operands = &"%0, %1, %2, %3"[..2 + 4 * args.len()];
    let inputs: Vec<String> = args.iter().map(|arg| format!(r#""f"({arg})"#)).collect();
    let inputs = inputs.join(", ");
    Code::Statement(format!(r#"asm("{name}.rn.ftz.f32 {operands};" : "=f"({result}) : {inputs})"#))
}

/// NVIDIA's compiler would find a dot product in the spelt-out sum, and lose a shift of its operand.
pub(super) fn dot_product_in_ptx(signed: [bool; 2], result: &str, args: &[String]) -> Code {
    let [first, second] = signed.map(|signed| if signed { "s32" } else { "u32" });
    let (a, b) = (&args[0], &args[1]);
    Code::Statement(format!(
        r#"asm("dp4a.{first}.{second} %0, %1, %2, 0;" : "=r"({result}) : "r"({a}), "r"({b}))"#
    ))
}

impl Emitter<'_> {
    pub(super) fn binary(&self, op: Binary, ty: Type, result: &str, a: &str, b: &str) -> Code {
        let (signed_a, signed_b) = (signed(ty, a), signed(ty, b));
        // C computes narrow unsigned values as `int`, which may overflow.
        let wrapping = if ty.bits() < 32 { format!("(uint){a}") } else { a.into() };
        let count = format!("({b} & {})", ty.bits() - 1);
        Code::Expression(match op {
            Binary::FMul if self.inline_ptx => {
                // NVIDIA's assembler fuses any product that names no rounding.
                let (bits, class) = (ty.bits(), if ty == Type::F32 { 'f' } else { 'd' });
                return Code::Statement(format!(
                    r#"asm("mul.rn.f{bits} %0, %1, %2;" : "={class}"({result}) : "{class}"({a}), "{class}"({b}))"#
                ));
            }
            Binary::Add | Binary::FAdd => format!("{a} + {b}"),
            Binary::Sub | Binary::FSub => format!("{a} - {b}"),
            Binary::Mul | Binary::FMul => format!("{wrapping} * {b}"),
            Binary::DivUnsigned | Binary::FDiv => format!("{a} / {b}"),
            Binary::DivSigned => format!("{signed_a} / {signed_b}"),
            Binary::RemSigned => format!("{signed_a} % {signed_b}"),
            Binary::RemUnsigned => format!("{a} % {b}"),
            Binary::MulHighSigned => format!("mul_hi({signed_a}, {signed_b})"),
            Binary::MulHighUnsigned => format!("mul_hi({a}, {b})"),
            Binary::And => format!("{a} & {b}"),
            Binary::Or => format!("{a} | {b}"),
            Binary::Xor => format!("{a} ^ {b}"),
            Binary::Shl => format!("{wrapping} << {count}"),
            Binary::ShrSigned => format!("{signed_a} >> {count}"),
            Binary::ShrUnsigned => format!("{a} >> {count}"),
            Binary::RotateLeft => format!("rotate({a}, {b})"),
            Binary::MinSigned => format!("min({signed_a}, {signed_b})"),
            Binary::MinUnsigned => format!("min({a}, {b})"),
            Binary::MaxSigned => format!("max({signed_a}, {signed_b})"),
            Binary::MaxUnsigned => format!("max({a}, {b})"),
            Binary::FDivNative => format!("native_divide({a}, {b})"),
            Binary::FMin => format!("fmin({a}, {b})"),
            Binary::FMax => format!("fmax({a}, {b})"),
        })
    }
}

pub(super) fn compare(comparison: Comparison, ty: Type, a: &str, b: &str) -> String {
    match comparison {
        Comparison::Equal | Comparison::FEqual => format!("{a} == {b}"),
        Comparison::NotEqual => format!("{a} != {b}"),
        Comparison::LtUnsigned | Comparison::FLt => format!("{a} < {b}"),
        Comparison::LeUnsigned | Comparison::FLe => format!("{a} <= {b}"),
        Comparison::LtSigned => format!("{} < {}", signed(ty, a), signed(ty, b)),
        Comparison::LeSigned => format!("{} <= {}", signed(ty, a), signed(ty, b)),
        Comparison::FUnordered => format!("{a} != {a} | {b} != {b}"),
    }
}

pub(super) fn convert(conversion: Conversion, from: Type, to: Type, result: &str, a: &str) -> Code {
    let name = type_name(to);
    let rounded = |rounding, value: &str| match rounding {
        Rounding::NearestEven => format!("({name}){value}"),
        Rounding::TowardZero => format!("convert_{name}_rtz({value})"),
        Rounding::Down => format!("convert_{name}_rtn({value})"),
        Rounding::Up => format!("convert_{name}_rtp({value})"),
    };
    Code::Expression(match conversion {
        Conversion::FloatToFloat(_) if from == Type::F16 => {
            return Code::Statement(format!(
                "{{ ushort bits = {a}; {result} = vload_half(0, (private half *)&bits); }}"
            ));
        }
        Conversion::FloatToFloat(_) if to == Type::F16 => {
            return Code::Statement(format!(
                "{{ ushort bits; vstore_half_rte({a}, 0, (private half *)&bits); {result} = bits; }}"
            ));
        }
        Conversion::Bitcast => format!("as_{name}({a})"),
        Conversion::Truncate | Conversion::ZeroExtend => a.into(),
        Conversion::SignExtend => signed(from, a),
        Conversion::FloatToFloat(rounding) | Conversion::UnsignedToFloat(rounding) => {
            rounded(rounding, a)
        }
        Conversion::SignedToFloat(rounding) => rounded(rounding, &signed(from, a)),
        Conversion::FloatToSigned => format!("convert_{}({a})", signed_name(to)),
        Conversion::FloatToUnsigned => format!("convert_{name}({a})"),
    })
}
