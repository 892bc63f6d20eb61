//! The operations. Each comment lists the arguments in brackets, unless they are obvious.

mod mbarrier;
mod memory;
mod scalar;
mod texture;
mod threads;
mod vector;

pub use mbarrier::MBarrier;
pub use memory::*;
pub use scalar::*;
pub use texture::*;
pub use threads::*;
pub use vector::{PAGE_BYTES, VectorOp};

use crate::abi::Implicit;
use crate::matrix::{Element, Matrix, Role, Shape};
use crate::{FunctionId, StackSlot, Type, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of a scalar, zero-extended. A vector has them in every lane.
    Constant(u64),
    Phi,
    Read(Variable),
    Write(Variable),

    Unary(Unary),
    Binary(Binary),
    /// `FAdd`, `FSub` or `FMul`, whose rounding may be dropped between a product and a sum.
    Contractable(Binary),
    Compare(Comparison),
    Convert(Conversion),
    /// `[condition, then, otherwise]`
    Select,
    /// `a * b + c`, rounded once to the nearest.
    Fma,
    Flushing(Flushing),
    /// `flush` is PTX's `.ftz`.
    Approx {
        function: Approx,
        flush: bool,
    },
    /// `[value, offset, count]`, the last two `I32`s with `offset + count` at most the width.
    /// A count of 0 gives 0.
    ExtractBits {
        signed: bool,
    },
    /// `[base, field, offset, count]`, under the same rule.
    InsertBits,
    /// The wrapping sum of the products of the four bytes of two `I32`s. The last passes may give it a
    /// third argument to add, if the sum cannot overflow.
    DotProduct {
        first_signed: bool,
        second_signed: bool,
    },
    BuildVector,
    ExtractElement(u8),

    /// `[address]`
    Load(Access),
    /// `[address, value]`
    Store(Access),
    /// `[address, value]`, or `[address, value, expected]` to compare and swap. The type has 32 or
    /// 64 bits, the result is the old value, and other accesses are not ordered.
    Atomic(Atomic, Access),
    /// Acquires and releases; a sequential fence also orders earlier stores before later loads.
    Fence {
        scope: Scope,
        sequential: bool,
    },
    /// The slot's address in [`Space::Local`].
    SlotAddress(StackSlot),
    /// The address of dynamic shared memory in [`Space::Shared`].
    DynamicShared,
    /// The generic form of an address in the shared, local or parameter space.
    ToGeneric(Space),
    /// The lowest free address of the stack, which grows upwards in [`Space::Local`].
    StackPointer,
    /// Moves the stack pointer, or faults if that is past the stack's end.
    SetStackPointer,

    Thread(Thread),
    Implicit(Implicit),
    /// An `I64` that grows with time.
    Clock,

    /// The function's parameter with this number.
    Argument(u32),
    Call(FunctionId),
    /// `[producer]`: one result of a call, a matrix operation or a texture operation.
    Result(u32),
    RuntimeCall(RuntimeCall),

    Warp(Warp),
    /// `[number, thread count or 0 for the whole block, predicate]`
    Barrier(Barrier),

    MBarrier(MBarrier),
    Matrix(Matrix),
    Texture(Texture),
    /// `[handle, level]`: the size of a texture or surface along an axis, or 0 if it lacks the level.
    TextureSize(u8),

    /// The active lanes stop, and other lanes and warps get a turn.
    Yield,
    /// Lets the lanes of a split warp take turns, on a device whose lanes progress independently.
    Sleep,
    Group(Group),
    /// The OpenCL kernel's argument with this number.
    KernelArgument(u32),
    /// OpenCL's view of the launch, as an `I64`.
    WorkItem(WorkItem, u8),
    /// `[base, offset]`: their sum, which only a global access in the same block may use.
    PtrAdd,
    /// The thread's position among the lanes of a CPU's vectors, as an `I32`.
    Lane,
    Vector(VectorOp),
}

/// A function of the runtime that is never inlined. It waits for no other thread, may access any
/// memory that its arguments lead to, and takes `I64`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuntimeCall {
    /// `[format, arguments, output, context, frame]`: what `vprintf` gives. The last is where the
    /// thread's local memory starts in the local arena.
    Print,
    /// `[size, alignment, heap]`: an address, or 0.
    Allocate,
    /// `[address, heap]`: 0 if the address is not that of an allocation.
    Free,
    /// `[to]`: on a CPU, turns the registers of a factor at the start of the frame into `F32`s.
    UnpackFactor { shape: Shape, role: Role, element: Element },
    /// `[A, B, sums]`: on a CPU, adds the product of two unpacked factors to `F32`s in the frame.
    MultiplyFactors { shape: Shape, element: Element },
}

impl RuntimeCall {
    /// The function's name.
    pub fn name(self) -> String {
        format!("cuda_{}", Op::RuntimeCall(self).to_string().replace('.', "_"))
    }

    /// The types of the parameters and of the result.
    pub fn signature(self) -> (&'static [Type], Type) {
        match self {
            Self::Print => (&[Type::I64; 5], Type::I32),
            Self::Allocate => (&[Type::I64; 3], Type::I64),
            Self::Free => (&[Type::I64; 2], Type::I32),
            Self::UnpackFactor { .. } => (&[Type::I64], Type::I32),
            Self::MultiplyFactors { .. } => (&[Type::I64; 3], Type::I32),
        }
    }
}

impl Op {
    /// The result depends only on the arguments and the thread, and nothing else happens.
    pub fn is_pure(self) -> bool {
        match self {
            Self::Load(access) => {
                access.space == Space::Parameter || access.semantics == Semantics::ReadOnly
            }
            Self::Phi | Self::Read(_) | Self::StackPointer | Self::Clock | Self::Result(_) => false,
            Self::Vector(op) => op.access().is_none(),
            Self::PtrAdd | Self::Group(_) | Self::Texture(_) => false,
            _ => !self.has_side_effects(),
        }
    }

    /// It is pure, and safe with arguments that were never meant for it.
    pub fn is_speculatable(self) -> bool {
        use Binary::{DivSigned, DivUnsigned, RemSigned, RemUnsigned};
        let divides =
            matches!(self, Self::Binary(DivSigned | DivUnsigned | RemSigned | RemUnsigned));
        self.is_pure() && !divides && !matches!(self, Self::Load(_) | Self::TextureSize(_))
    }

    /// It must stay even if its result is unused.
    pub fn has_side_effects(self) -> bool {
        match self {
            Self::Load(access) => access.is_racy(),
            Self::Group(op) => {
                matches!(op, Group::Barrier | Group::Any | Group::Sum | Group::SubgroupBarrier)
            }
            Self::Vector(op) => matches!(op, VectorOp::Store(_)),
            Self::Texture(texture) => texture.action.is_on_surface(),
            Self::MBarrier(op) => !matches!(op, MBarrier::TokenParity | MBarrier::TokenPending),
            Self::Matrix(_)
            | Self::Write(_)
            | Self::Store(_)
            | Self::Atomic(..)
            | Self::Fence { .. }
            | Self::SetStackPointer
            | Self::Call(_)
            | Self::RuntimeCall(_)
            | Self::Warp(_)
            | Self::Barrier(_)
            | Self::Sleep
            | Self::Yield => true,
            _ => false,
        }
    }

    /// It can take vectors, and then acts on each lane by itself.
    pub fn is_lanewise(self) -> bool {
        matches!(
            self,
            Self::Unary(_)
                | Self::Binary(_)
                | Self::Compare(_)
                | Self::Convert(_)
                | Self::Select
                | Self::Fma
                | Self::Flushing(_)
                | Self::DotProduct { .. }
        )
    }

    /// Its results are read by [`Op::Result`].
    pub fn has_results(self) -> bool {
        matches!(self, Self::Call(_) | Self::Matrix(_) | Self::Texture(_))
    }

    pub fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(_, access) => Some(access),
            Self::Vector(op) => op.access(),
            _ => None,
        }
    }

    /// The same kind of access, made another way.
    pub fn with_access(self, access: Access) -> Self {
        match self {
            Self::Load(_) => Self::Load(access),
            Self::Store(_) => Self::Store(access),
            Self::Atomic(atomic, _) => Self::Atomic(atomic, access),
            Self::Vector(op) => Self::Vector(op.with_access(access)),
            other => other,
        }
    }
}
