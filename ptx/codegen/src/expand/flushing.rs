//! Arithmetic with `.ftz`. Spelt out it costs five to ten times as much, so where nothing in a kernel
//! needs subnormals, a CPU runs all of it in its mode that flushes them.

use ptx_ir::matrix::{Element, Matrix};
use ptx_ir::numeric::Arithmetic;
use ptx_ir::numeric::float::{constant, is_flushed, smallest_normal};
use ptx_ir::{
    Atomic, Binary, Builder, Comparison, Conversion, Flushing, Function, Op, Rounding, Space,
    TextureAction, Type, Unary, Value,
};

use crate::compilation::Compilation;
use crate::edit::{build, rewrite};

pub(crate) fn choose_float_mode(compilation: &mut Compilation) {
    let flushes = compilation.functions().any(|it| it.contains(|op| matches!(op, Op::Flushing(_))));
    compilation.flush_mode = flushes
        && compilation.functions().all(|function| {
            let values: Vec<Value> = function.body_values().collect();
            build(function, |b| !values.into_iter().any(|value| needs_subnormals(b, value)))
        });
}

/// Whether the result may change if `F32` and `F64` arithmetic takes and gives zeros for subnormals.
fn needs_subnormals(b: &Builder, value: Value) -> bool {
    let (ty, args) = (b.ty(value), b.function()[value].args.clone());
    let has_subnormal_operand = || !args.iter().all(|&arg| is_flushed(b, arg));
    let is_normal =
        |&arg: &Value| constant(b, arg).is_some_and(|it| it.abs() >= smallest_normal(b.ty(arg)));
    match b.op(value) {
        Op::Compare(Comparison::FEqual | Comparison::FLt | Comparison::FLe) => {
            !args.iter().any(is_normal) && has_subnormal_operand()
        }
        Op::Binary(Binary::FMin | Binary::FMax)
        | Op::Unary(Unary::Sqrt | Unary::Round(Rounding::Down | Rounding::Up)) => {
            has_subnormal_operand()
        }
        Op::Convert(Conversion::FloatToFloat(_)) => match b.ty(args[0]) {
            Type::F32 => ty == Type::F64 && has_subnormal_operand(),
            from => from == Type::F64,
        },
        // No sum or product of `F16`s is a subnormal `F32`.
        Op::Binary(op) | Op::Contractable(op) => op.is_float() && ty != Type::F16,
        Op::Fma => ty != Type::F16,
        Op::Unary(Unary::Accurate(_)) => true,
        Op::Approx { flush, .. } => !flush,
        Op::Atomic(Atomic::FAdd, access) => (ty, access.space) != (Type::F32, Space::Global),
        Op::Texture(texture) => texture.action != TextureAction::Fetch,
        // PTX does not say what becomes of a subnormal addend.
        Op::Matrix(Matrix::Mma(mma)) => {
            matches!(mma.a, Element::Bf16 | Element::Tf32 | Element::F64)
        }
        _ => false,
    }
}

pub(crate) fn expand_flushing(function: &mut Function) {
    if !function.contains(|op| matches!(op, Op::Flushing(_))) {
        return;
    }
    rewrite(function, |b, site| {
        let (Op::Flushing(op), args) = (site.op, &site.args) else { return None };
        let operation = match op {
            Flushing::Fma => Arithmetic::Fma(args[0], args[1], args[2]),
            Flushing::Binary(op) | Flushing::Contractable(op) => match op {
                Binary::FAdd => Arithmetic::Add(args[0], args[1]),
                Binary::FSub => Arithmetic::Sub(args[0], args[1]),
                _ => Arithmetic::Mul(args[0], args[1]),
            },
        };
        Some(operation.flushed(b, Rounding::NearestEven))
    });
}
