//! Operations on scalars.

use ptx_ir::{Binary, Comparison, Conversion, Math, Rounding, Type, Unary, Value};

use super::Emitter;
use super::module::Id;
use super::vectors::mangled;
use crate::target::Workaround;

use spirv::{CLOp, Capability, Decoration, FPRoundingMode, Op as Spv, PackedVectorFormat};

pub(super) fn comparison(comparison: Comparison) -> Spv {
    match comparison {
        Comparison::Equal => Spv::IEqual,
        Comparison::NotEqual => Spv::INotEqual,
        Comparison::LtSigned => Spv::SLessThan,
        Comparison::LtUnsigned => Spv::ULessThan,
        Comparison::LeSigned => Spv::SLessThanEqual,
        Comparison::LeUnsigned => Spv::ULessThanEqual,
        Comparison::FEqual => Spv::FOrdEqual,
        Comparison::FLt => Spv::FOrdLessThan,
        Comparison::FLe => Spv::FOrdLessThanEqual,
        Comparison::FUnordered => Spv::Unordered,
    }
}

/// LLVM's name for a function, if it has one with the same results.
fn intrinsic(function: CLOp) -> Option<&'static str> {
    Some(match function {
        CLOp::fma => "fma",
        CLOp::fabs => "fabs",
        CLOp::sqrt => "sqrt",
        CLOp::rint => "rint",
        CLOp::trunc => "trunc",
        CLOp::floor => "floor",
        CLOp::ceil => "ceil",
        CLOp::popcount => "ctpop",
        CLOp::rotate => "fshl",
        _ => return None,
    })
}

impl Emitter<'_> {
    pub(super) fn call(&mut self, value: Value, function: CLOp, args: &[Id]) {
        if let Some(name) = intrinsic(function).filter(|_| self.target.tuning.llvm_intrinsics) {
            let ty = self.function[value].ty;
            let name = format!("llvm.{name}.{}", mangled(ty));
            let args = if function == CLOp::rotate { &[args[0], args[0], args[1]] } else { args };
            let callee = self.module.import(&name, ty, &vec![ty; args.len()]);
            return self.define(value, Spv::FunctionCall, &[&[callee], args].concat());
        }
        let head = [self.module.opencl_std(), function as u32];
        self.define(value, Spv::ExtInst, &[&head, args].concat());
    }

    pub(super) fn bit_instruction(&mut self, value: Value, op: Spv, args: &[Id]) {
        self.module.extend("SPV_KHR_bit_instructions", Capability::BitInstructions);
        self.define(value, op, args);
    }

    pub(super) fn unary(&mut self, value: Value, op: Unary, a: Id) {
        let ty = self.function[value].ty;
        let function = match op {
            Unary::Not if ty.lane() == Type::Bool && !self.target.needs(Workaround::LogicalNot) => {
                return self.define(value, Spv::LogicalNot, &[a]);
            }
            Unary::Not if ty.lane() == Type::Bool => {
                let truth = self.module.constant(ty, 1);
                return self.define(value, Spv::LogicalNotEqual, &[a, truth]);
            }
            Unary::Not => return self.define(value, Spv::Not, &[a]),
            Unary::Likely if self.target.tuning.llvm_intrinsics => {
                let callee = self.module.import("llvm.expect.i1", ty, &[ty, ty]);
                let truth = self.module.constant(ty, 1);
                return self.define(value, Spv::FunctionCall, &[callee, a, truth]);
            }
            Unary::Likely => return self.define(value, Spv::CopyObject, &[a]),
            Unary::FNeg => return self.define(value, Spv::FNegate, &[a]),
            Unary::ReverseBits => return self.bit_instruction(value, Spv::BitReverse, &[a]),
            Unary::CountOnes => CLOp::popcount,
            Unary::LeadingZeros if self.target.tuning.llvm_intrinsics => {
                let callee = self.module.import(
                    &format!("llvm.ctlz.{}", mangled(ty)),
                    ty,
                    &[ty, Type::Bool],
                );
                let zero_is_poison = self.module.constant(Type::Bool, 0);
                return self.define(value, Spv::FunctionCall, &[callee, a, zero_is_poison]);
            }
            Unary::LeadingZeros => CLOp::clz,
            Unary::FAbs => CLOp::fabs,
            Unary::Sqrt | Unary::Accurate(Math::Sqrt) => CLOp::sqrt,
            Unary::Round(Rounding::NearestEven) => CLOp::rint,
            Unary::Round(Rounding::TowardZero) => CLOp::trunc,
            Unary::Round(Rounding::Down) => CLOp::floor,
            Unary::Round(Rounding::Up) => CLOp::ceil,
            Unary::Accurate(Math::Exp2) => CLOp::exp2,
            Unary::Accurate(Math::Log2) => CLOp::log2,
            Unary::Accurate(Math::Rsqrt) => CLOp::rsqrt,
            Unary::Native(Math::Exp2) => CLOp::native_exp2,
            Unary::Native(Math::Log2) => CLOp::native_log2,
            Unary::Native(Math::Rsqrt) => CLOp::native_rsqrt,
            Unary::Native(Math::Sqrt) => CLOp::native_sqrt,
            Unary::Native(Math::Reciprocal) | Unary::Accurate(Math::Reciprocal) => {
                CLOp::native_recip
            }
        };
        self.call(value, function, &[a]);
    }

    pub(super) fn binary(&mut self, value: Value, op: Binary, a: Id, b: Id) {
        let logical = self.function[value].ty.lane() == Type::Bool;
        let op = match op {
            Binary::Add => Spv::IAdd,
            Binary::Sub => Spv::ISub,
            Binary::Mul => Spv::IMul,
            Binary::DivSigned => Spv::SDiv,
            Binary::DivUnsigned => Spv::UDiv,
            Binary::RemSigned => Spv::SRem,
            Binary::RemUnsigned => Spv::UMod,
            Binary::And if logical => Spv::LogicalAnd,
            Binary::Or if logical => Spv::LogicalOr,
            Binary::Xor if logical => Spv::LogicalNotEqual,
            Binary::And => Spv::BitwiseAnd,
            Binary::Or => Spv::BitwiseOr,
            Binary::Xor => Spv::BitwiseXor,
            Binary::FAdd => Spv::FAdd,
            Binary::FSub => Spv::FSub,
            Binary::FMul => Spv::FMul,
            Binary::FDiv => Spv::FDiv,
            Binary::Shl => return self.shift(value, Spv::ShiftLeftLogical, a, b),
            Binary::ShrSigned => return self.shift(value, Spv::ShiftRightArithmetic, a, b),
            Binary::ShrUnsigned => return self.shift(value, Spv::ShiftRightLogical, a, b),
            Binary::MinSigned => return self.pick(value, Spv::SLessThan, a, b),
            Binary::MinUnsigned => return self.pick(value, Spv::ULessThan, a, b),
            Binary::MaxSigned => return self.pick(value, Spv::SGreaterThan, a, b),
            Binary::MaxUnsigned => return self.pick(value, Spv::UGreaterThan, a, b),
            Binary::MulHighSigned => return self.call(value, CLOp::s_mul_hi, &[a, b]),
            Binary::MulHighUnsigned => return self.call(value, CLOp::u_mul_hi, &[a, b]),
            Binary::RotateLeft => return self.call(value, CLOp::rotate, &[a, b]),
            Binary::FDivNative => return self.call(value, CLOp::native_divide, &[a, b]),
            Binary::FMin => return self.call(value, CLOp::fmin, &[a, b]),
            Binary::FMax => return self.call(value, CLOp::fmax, &[a, b]),
        };
        self.define(value, op, &[a, b]);
    }

    /// A count past the width would poison everything that the result touches.
    fn shift(&mut self, value: Value, op: Spv, a: Id, mut count: Id) {
        let instruction = &self.function[value];
        let largest = u64::from(instruction.ty.lane().bits() - 1);
        if self.function.as_constant(instruction.args[1]).is_none_or(|count| count > largest) {
            let (ty, mask) =
                (self.module.ty(instruction.ty), self.module.constant(instruction.ty, largest));
            count = self.module.emit(Spv::BitwiseAnd, ty, &[count, mask]);
        }
        self.define(value, op, &[a, count]);
    }

    /// Compilers see through a selection earlier than through a call.
    fn pick(&mut self, value: Value, comparison: Spv, a: Id, b: Id) {
        let bool_type = self.module.ty(self.function[value].ty.with_element(Type::Bool));
        let first = self.module.emit(comparison, bool_type, &[a, b]);
        self.define(value, Spv::Select, &[first, a, b]);
    }

    pub(super) fn dot_product(
        &mut self,
        value: Value,
        a: (Id, bool),
        b: (Id, bool),
        addend: Option<Id>,
    ) {
        self.module.extend("SPV_KHR_integer_dot_product", Capability::DotProduct);
        self.module.require(Capability::DotProductInput4x8BitPacked);
        let (plain, adding, first, second) = match (a.1, b.1) {
            (true, true) => (Spv::SDot, Spv::SDotAccSat, a.0, b.0),
            (false, false) => (Spv::UDot, Spv::UDotAccSat, a.0, b.0),
            (true, false) => (Spv::SUDot, Spv::SUDotAccSat, a.0, b.0),
            (false, true) => (Spv::SUDot, Spv::SUDotAccSat, b.0, a.0),
        };
        let format = PackedVectorFormat::PackedVectorFormat4x8Bit as u32;
        match addend {
            Some(addend) => self.define(value, adding, &[first, second, addend, format]),
            None => self.define(value, plain, &[first, second, format]),
        }
    }

    pub(super) fn convert(&mut self, value: Value, conversion: Conversion, a: Id) {
        let (op, rounding) = match conversion {
            Conversion::Bitcast => (Spv::Bitcast, None),
            Conversion::Truncate | Conversion::ZeroExtend => (Spv::UConvert, None),
            Conversion::SignExtend => (Spv::SConvert, None),
            Conversion::FloatToFloat(_) if self.function[value].ty.lane() == Type::F64 => {
                (Spv::FConvert, None)
            }
            Conversion::FloatToFloat(rounding) => (Spv::FConvert, Some(rounding)),
            Conversion::SignedToFloat(rounding) => (Spv::ConvertSToF, Some(rounding)),
            Conversion::UnsignedToFloat(rounding) => (Spv::ConvertUToF, Some(rounding)),
            Conversion::FloatToSigned => (Spv::ConvertFToS, None),
            Conversion::FloatToUnsigned => (Spv::ConvertFToU, None),
        };
        self.define(value, op, &[a]);
        let mode = match rounding {
            None | Some(Rounding::NearestEven) => return,
            Some(Rounding::TowardZero) => FPRoundingMode::RTZ,
            Some(Rounding::Down) => FPRoundingMode::RTN,
            Some(Rounding::Up) => FPRoundingMode::RTP,
        };
        let id = self.id(value);
        self.module.decorate(id, Decoration::FPRoundingMode, &[mode as u32]);
    }
}
