//! The operations. Each comment lists the arguments in brackets, unless they are obvious.

use crate::abi::Implicit;
use crate::{FunctionId, StackSlot, Type, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of a scalar, zero-extended. A vector can only be 0.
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
    /// `[value, offset, count]`, the last two `I32`s with `offset + count` at most the width.
    /// A count of 0 gives 0.
    ExtractBits {
        signed: bool,
    },
    /// `[base, field, offset, count]`, under the same rule.
    InsertBits,
    /// The wrapping sum of the products of the four bytes of two `I32`s.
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
    /// `[call]`: its result with this number. Follows the call in the same block.
    CallResult(u32),
    RuntimeCall(RuntimeCall),

    Warp(Warp),
    /// `[number, thread count or 0 for the whole block, predicate]`
    Barrier(Barrier),

    // Only passes make the rest.
    /// A point in a polling loop where other threads must get their turn.
    Yield,
    /// `[I32]`: puts it in shared memory for the other lanes, and gives the address of that row.
    Post,
    Group(Group),
    /// The OpenCL kernel's argument with this number.
    KernelArgument(u32),
    /// OpenCL's view of the launch, as an `I64`.
    WorkItem(WorkItem, u8),
    /// `[base, offset]`: their sum, which only a global access in the same block may use.
    PtrAdd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Also of a `Bool`.
    Not,
    CountOnes,
    /// The width, for 0.
    LeadingZeros,
    ReverseBits,
    FNeg,
    FAbs,
    /// Correctly rounded.
    Sqrt,
    /// To a whole number.
    Round(Rounding),
    /// Within the few units in the last place that OpenCL requires.
    Accurate(Math),
    /// OpenCL's `native_` function, for `F32` only. Its accuracy and range are the device's.
    Native(Math),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Exp2,
    Log2,
    Rsqrt,
    /// Native only.
    Sqrt,
    /// Native only.
    Reciprocal,
}

/// Both arguments and the result have one type. Float results are rounded to the nearest, never
/// fused, and keep subnormals; the payload of a NaN is unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    /// Like the three below, must not be executed with a zero divisor or so that it overflows.
    DivSigned,
    DivUnsigned,
    /// Takes the sign of the dividend.
    RemSigned,
    RemUnsigned,
    /// Like `Or` and `Xor`, also of `Bool`s.
    And,
    Or,
    Xor,
    /// Like the other shifts, gives an unspecified value once the count reaches the width.
    Shl,
    ShrSigned,
    ShrUnsigned,
    /// The count is taken modulo the width.
    RotateLeft,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// OpenCL's `native_divide`, for `F32` only.
    FDivNative,
    /// Like `FMax`, ignores one NaN, and may return either of two zeros.
    FMin,
    FMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    LtSigned,
    LtUnsigned,
    LeSigned,
    LeUnsigned,
    /// Like `FLt` and `FLe`, false if either argument is a NaN.
    FEqual,
    FLt,
    FLe,
    /// Either argument is a NaN.
    FUnordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    /// Between an integer and a float of one width.
    Bitcast,
    Truncate,
    ZeroExtend,
    SignExtend,
    /// Between `F32` and `F64`.
    FloatToFloat(Rounding),
    SignedToFloat(Rounding),
    UnsignedToFloat(Rounding),
    /// Towards zero. Like the next, gives an unspecified value when the result is out of range.
    FloatToSigned,
    FloatToUnsigned,
    /// From the bits of a half, in an `I16`, to `F32`.
    HalfToFloat,
    /// From `F32` to the bits of the nearest half, in an `I16`.
    FloatToHalf,
}

/// PTX's constant space is global memory here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// `I64` addresses in any of the others.
    Generic,
    /// `I64` addresses, which are their own generic form.
    Global,
    /// Like the rest, `I32` offsets.
    Shared,
    Local,
    /// The kernel's packed parameters. Read only.
    Parameter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Block,
    Device,
    System,
}

/// What other threads may do to the memory meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Semantics {
    /// Nothing, unless they synchronise.
    Weak,
    /// Nobody writes it while the kernel runs.
    ReadOnly,
    /// As `Weak`, but it bypasses the caches that threads of the scope do not share, as `ld.cg` does.
    Uncached(Scope),
    /// The access is made whole, each time, where all threads in the scope see it.
    Relaxed(Scope),
    /// As `Relaxed(System)`; in shared memory it also keeps the lanes of a warp in step.
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub semantics: Semantics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    And,
    Or,
    Xor,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    Exchange,
    CompareExchange,
    /// PTX's `atom.add` on `F32` or `F64`.
    FAdd,
}

/// A thread's place in the launch, as an `I32`. Axes go from 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thread {
    Id(u8),
    BlockSize(u8),
    BlockId(u8),
    GridSize(u8),
    /// The thread's number in its block. The lane is its low five bits, the warp the rest.
    Linear,
}

/// A function of the library that is never inlined. It waits for no other thread, may access any
/// memory that its arguments lead to, and takes `I64`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuntimeCall {
    /// `[format, arguments, output, context]`: what `vprintf` gives.
    Print,
    /// `[size, alignment, heap]`: an address, or 0.
    Allocate,
    /// `[address, heap]`: 0 if the address is not that of an allocation.
    Free,
}

impl RuntimeCall {
    pub const ALL: [Self; 3] = [Self::Print, Self::Allocate, Self::Free];

    pub fn name(self) -> &'static str {
        match self {
            Self::Print => "cuda_vprintf",
            Self::Allocate => "cuda_malloc",
            Self::Free => "cuda_free",
        }
    }

    /// The types of the parameters and of the result.
    pub fn signature(self) -> (&'static [Type], Type) {
        match self {
            Self::Print => (&[Type::I64; 4], Type::I32),
            Self::Allocate => (&[Type::I64; 3], Type::I64),
            Self::Free => (&[Type::I64; 2], Type::I32),
        }
    }
}

/// Waits for the lanes named by its first argument, the mask, except those that have exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Warp {
    /// `[mask]`. Also orders memory accesses among those lanes.
    Sync,
    /// `[mask, I32 value, lane below 32]`: the value that that lane passes.
    Shuffle,
    /// `[mask, predicate]`: the lanes of the mask that are there and pass true.
    Ballot,
    /// `[mask, I32 value]`: the lanes of the mask that pass the same value.
    Match,
    /// `[mask, I32 value]`: the values combined by an associative and commutative operation.
    Reduce(Binary),
    /// No arguments, not even a mask: the lanes that are here together.
    ActiveMask,
    /// No arguments: keeps the lanes that are here together in step. Only passes make it.
    Converge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    Sync,
    /// Counts towards the barrier without waiting for it.
    Arrive,
    /// Gives the number of threads whose predicate holds, as an `I32`.
    Count,
    /// Gives whether any thread's predicate holds.
    Any,
}

/// OpenCL's collective operations, with OpenCL's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Barrier,
    /// `[predicate]`, over the work-group. Orders no memory accesses.
    Any,
    /// `[I32 that is 0 or 1]`, over the work-group. Orders no memory accesses.
    Sum,
    /// `[mask]`. Like the next two, acts on the active lanes; the mask says which those must be,
    /// for devices whose lanes drift apart.
    SubgroupBarrier,
    /// `[mask, I32 value, lane]`
    Shuffle,
    /// `[mask, predicate]`
    Ballot,
    ActiveLanes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkItem {
    LocalId,
    GroupId,
    GroupCount,
}

impl Op {
    /// The result depends only on the arguments and the thread, and nothing else happens.
    pub fn is_pure(self) -> bool {
        match self {
            Self::Load(access) => {
                access.space == Space::Parameter || access.semantics == Semantics::ReadOnly
            }
            Self::Phi | Self::Read(_) | Self::StackPointer | Self::Clock | Self::CallResult(_) => {
                false
            }
            Self::PtrAdd | Self::Post | Self::Group(_) => false,
            _ => !self.has_side_effects(),
        }
    }

    /// It is pure, and safe with arguments that were never meant for it.
    pub fn is_speculatable(self) -> bool {
        use Binary::{DivSigned, DivUnsigned, RemSigned, RemUnsigned};
        let divides =
            matches!(self, Self::Binary(DivSigned | DivUnsigned | RemSigned | RemUnsigned));
        self.is_pure() && !divides && !matches!(self, Self::Load(_))
    }

    /// It must stay even if its result is unused.
    pub fn has_side_effects(self) -> bool {
        match self {
            Self::Load(access) => access.is_racy(),
            Self::Group(Group::Shuffle | Group::Ballot | Group::ActiveLanes) => false,
            Self::Write(_)
            | Self::Store(_)
            | Self::Atomic(..)
            | Self::Fence { .. }
            | Self::SetStackPointer
            | Self::Call(_)
            | Self::RuntimeCall(_)
            | Self::Warp(_)
            | Self::Barrier(_)
            | Self::Yield
            | Self::Group(_) => true,
            _ => false,
        }
    }

    pub fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(_, access) => Some(access),
            _ => None,
        }
    }

    /// The same kind of access, made another way.
    pub fn with_access(self, access: Access) -> Self {
        match self {
            Self::Load(_) => Self::Load(access),
            Self::Store(_) => Self::Store(access),
            Self::Atomic(atomic, _) => Self::Atomic(atomic, access),
            other => other,
        }
    }
}

impl Binary {
    pub fn is_float(self) -> bool {
        use Binary::*;
        matches!(self, FAdd | FSub | FMul | FDiv | FDivNative | FMin | FMax)
    }
}

impl Access {
    pub const GLOBAL: Self = Self { space: Space::Global, semantics: Semantics::Weak };
    pub const READ_ONLY: Self = Self { space: Space::Global, semantics: Semantics::ReadOnly };
    /// For global memory that the threads of a launch race for.
    pub const AMONG_THREADS: Self =
        Self { space: Space::Global, semantics: Semantics::Relaxed(Scope::Device) };

    pub fn weak(space: Space) -> Self {
        Self { space, semantics: Semantics::Weak }
    }

    pub fn relaxed(space: Space, scope: Scope) -> Self {
        Self { space, semantics: Semantics::Relaxed(scope) }
    }

    /// Other threads may access the memory at the same time.
    pub fn is_racy(self) -> bool {
        matches!(self.semantics, Semantics::Relaxed(_) | Semantics::Volatile)
    }

    /// A compiler must make the access each time that the program does.
    pub fn is_volatile(self) -> bool {
        !matches!(self.semantics, Semantics::Weak | Semantics::ReadOnly)
    }

    /// The threads that must see the access.
    pub fn scope(self) -> Scope {
        match self.semantics {
            _ if self.space == Space::Shared => Scope::Block,
            Semantics::Uncached(scope) | Semantics::Relaxed(scope) => scope,
            Semantics::Volatile => Scope::System,
            Semantics::Weak | Semantics::ReadOnly => Scope::Block,
        }
    }
}
