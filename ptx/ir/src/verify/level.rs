//! The operations that each level of the IR may hold.

use crate::{
    Access, Binary, Conversion, Flushing, Function, Op, Space, Terminator, Type, Unary, Value, Warp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// What CUDA means, for no target in particular.
    Simt,
    /// On the way from one level to the other.
    Mixed,
    /// What an emitter can spell: warp operations and barriers only in inline PTX. Control flow is reducible, and each loop has one latch.
    OpenCl,
}

impl Level {
    pub(super) fn allows(self, function: &Function, value: Value) -> bool {
        match self {
            Self::Simt => is_simt(function[value].op),
            Self::Mixed => true,
            Self::OpenCl => is_opencl(function, value),
        }
    }

    pub(super) fn allows_terminator(self, terminator: &Terminator) -> bool {
        self != Self::OpenCl || !matches!(terminator, Terminator::Trap(_))
    }
}

fn is_simt(op: Op) -> bool {
    !matches!(
        op,
        Op::Yield
            | Op::Lane
            | Op::Vector(_)
            | Op::Warp(Warp::Align { .. })
            | Op::Group(_)
            | Op::KernelArgument(_)
            | Op::WorkItem(..)
            | Op::PtrAdd
            | Op::Unary(Unary::Native(_))
            | Op::Binary(Binary::FDivNative)
    )
}

fn is_opencl(function: &Function, value: Value) -> bool {
    let instruction = &function[value];
    if let Some(Access { space, .. }) = instruction.op.access() {
        return match space {
            Space::Global => function[instruction.args[0]].op == Op::PtrAdd,
            Space::Shared | Space::Local => true,
            Space::Generic | Space::Frame | Space::Parameter => false,
        };
    }
    match instruction.op {
        _ if instruction.ty.lane() == Type::Bf16 => false,
        Op::Convert(Conversion::Bitcast | Conversion::FloatToFloat(_))
        | Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul)
        | Op::Fma => true,
        Op::Unary(_) | Op::Binary(_) | Op::Convert(_) => instruction.ty.lane() != Type::F16,
        Op::Flushing(Flushing::Binary(_) | Flushing::Fma)
        | Op::Vector(_)
        | Op::Compare(_)
        | Op::Select
        | Op::ExtractBits { .. }
        | Op::InsertBits
        | Op::DotProduct { .. }
        | Op::BuildVector
        | Op::ExtractElement(_)
        | Op::Fence { .. }
        | Op::Clock
        | Op::Sleep
        | Op::Argument(_)
        | Op::RuntimeCall(_)
        | Op::Warp(_)
        | Op::Barrier(_)
        | Op::Group(_)
        | Op::KernelArgument(_)
        | Op::WorkItem(..)
        | Op::PtrAdd => true,
        _ => false,
    }
}
