//! The names of operations: words with dots between them. One table serves printing and parsing.

use crate::abi::check::{self, Pointer};
use crate::abi::{Fault, Implicit};
use crate::matrix::{Element, Matrix, Mma, MmaForm, Role, Shape, Tile};
use crate::*;

pub(super) trait Mnemonic: Sized {
    /// `field` is the name of the field that holds the value. A flag is spelled by that name.
    fn print(&self, field: &str, words: &mut Vec<String>);

    /// Takes words from the front.
    fn parse(field: &str, words: &mut &[&str]) -> Option<Self>;

    fn to_mnemonic(&self) -> String {
        let mut words = Vec::new();
        self.print("", &mut words);
        words.join(".")
    }

    fn from_mnemonic(text: &str) -> Option<Self> {
        let words: Vec<&str> = text.split('.').collect();
        let mut rest = &words[..];
        let parsed = Self::parse("", &mut rest)?;
        rest.is_empty().then_some(parsed)
    }
}

/// Takes the word if it is next. The empty word is always next.
fn take(word: &str, words: &mut &[&str]) -> bool {
    if words.first() == Some(&word) {
        *words = &words[1..];
        return true;
    }
    word.is_empty()
}

impl Mnemonic for bool {
    fn print(&self, field: &str, words: &mut Vec<String>) {
        if *self {
            words.push(field.into());
        }
    }

    fn parse(field: &str, words: &mut &[&str]) -> Option<Self> {
        Some(take(field, words))
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Mnemonic for $ty {
            fn print(&self, _: &str, words: &mut Vec<String>) {
                words.push(self.to_string());
            }

            fn parse(_: &str, words: &mut &[&str]) -> Option<Self> {
                words.split_off_first()?.parse().ok()
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64);

impl Mnemonic for BitOrder {
    fn print(&self, _: &str, words: &mut Vec<String>) {
        words.push(self.0.map(|bit| bit.to_string()).concat());
    }

    fn parse(_: &str, words: &mut &[&str]) -> Option<Self> {
        let digits = words.split_off_first()?.chars().map(|it| it.to_digit(8).map(|it| it as u8));
        Some(Self(digits.collect::<Option<Vec<u8>>>()?.try_into().ok()?))
    }
}

macro_rules! handles {
    ($($ty:ty),*) => {$(
        impl Mnemonic for $ty {
            fn print(&self, _: &str, words: &mut Vec<String>) {
                words.push(self.index().to_string());
            }

            fn parse(field: &str, words: &mut &[&str]) -> Option<Self> {
                Some(Self::from_index(u32::parse(field, words)? as usize))
            }
        }
    )*};
}
handles!(Variable, StackSlot, FunctionId);

/// A structure is its fields, in this order.
macro_rules! structures {
    ($($ty:ident { $($field:ident),* })*) => {$(
        impl Mnemonic for $ty {
            fn print(&self, _: &str, words: &mut Vec<String>) {
                $(self.$field.print(stringify!($field), words);)*
            }

            fn parse(_: &str, words: &mut &[&str]) -> Option<Self> {
                Some(Self { $($field: Mnemonic::parse(stringify!($field), words)?),* })
            }
        }
    )*};
}

/// A variant is its word, which may be empty, and then its fields.
macro_rules! enumerations {
    ($($ty:ty {
        $($word:literal $variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)?
    })*) => {$(
        impl Mnemonic for $ty {
            fn print(&self, _: &str, words: &mut Vec<String>) {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        words.extend($word.split_whitespace().map(String::from));
                        $($($item.print(stringify!($item), words);)*)?
                        $($($field.print(stringify!($field), words);)*)?
                    }
                )*}
            }

            fn parse(_: &str, words: &mut &[&str]) -> Option<Self> {
                let variants: &[fn(&mut &[&str]) -> Option<Self>] = &[$(|words| {
                    if !take($word, words) {
                        return None;
                    }
                    $($(let $item = Mnemonic::parse(stringify!($item), words)?;)*)?
                    $($(let $field = Mnemonic::parse(stringify!($field), words)?;)*)?
                    Some(Self::$variant $(($($item),*))? $({ $($field),* })?)
                }),*];
                variants.iter().find_map(|parse| {
                    let mut rest = *words;
                    let parsed = parse(&mut rest)?;
                    *words = rest;
                    Some(parsed)
                })
            }
        }
    )*};
}

structures! {
    Access { space, semantics }
    Texture { action, geometry, sampler, layered, offsets }
    Shape { m, n, k }
    Mma { shape, a, b, c, d, form, rounding, xor, saturate }
    Tile { role, shape, element, row_major, space }
}

enumerations! {
    Op {
        "constant" Constant(bits), "phi" Phi, "read" Read(variable), "write" Write(variable),
        "" Unary(op), "" Binary(op), "contractable" Contractable(op), "" Compare(op), "" Convert(op),
        "select" Select, "fma" Fma, "flushing" Flushing(op), "approx" Approx { function, flush },
        "extract_bits" ExtractBits { signed }, "insert_bits" InsertBits,
        "dot" DotProduct { first_signed, second_signed },
        "build_vector" BuildVector, "extract_element" ExtractElement(lane),
        "load" Load(access), "store" Store(access), "atomic" Atomic(op, access),
        "fence" Fence { scope, sequential }, "slot" SlotAddress(slot),
        "dynamic_shared" DynamicShared, "to_generic" ToGeneric(space),
        "stack_pointer" StackPointer, "set_stack_pointer" SetStackPointer,
        "thread" Thread(query), "implicit" Implicit(argument), "clock" Clock, "sleep" Sleep,
        "argument" Argument(index), "call" Call(callee), "result" Result(index),
        "runtime" RuntimeCall(callee), "warp" Warp(op), "barrier" Barrier(op),
        "mbarrier" MBarrier(op), "matrix" Matrix(op), "texture" Texture(op),
        "texture_size" TextureSize(axis), "yield" Yield, "lane" Lane, "vector" Vector(op), "group" Group(op),
        "kernel_argument" KernelArgument(index), "work_item" WorkItem(item, axis), "ptr_add" PtrAdd,
    }
    Unary {
        "not" Not, "likely" Likely, "count_ones" CountOnes, "leading_zeros" LeadingZeros, "reverse_bits" ReverseBits,
        "fneg" FNeg, "fabs" FAbs, "sqrt" Sqrt, "round" Round(rounding),
        "accurate" Accurate(function), "native" Native(function),
    }
    Flushing { "" Binary(op), "contractable" Contractable(op), "fma" Fma }
    Math { "exp2" Exp2, "log2" Log2, "rsqrt" Rsqrt, "sqrt" Sqrt, "reciprocal" Reciprocal }
    Approx {
        "reciprocal" Reciprocal, "sqrt" Sqrt, "rsqrt" Rsqrt, "sin" Sin, "cos" Cos, "log2" Log2,
        "exp2" Exp2, "tanh" Tanh, "divide" Divide, "divide_fast" DivideFast,
    }
    Binary {
        "add" Add, "sub" Sub, "mul" Mul, "mul_high_signed" MulHighSigned,
        "mul_high_unsigned" MulHighUnsigned, "div_signed" DivSigned, "div_unsigned" DivUnsigned,
        "rem_signed" RemSigned, "rem_unsigned" RemUnsigned, "and" And, "or" Or, "xor" Xor,
        "shl" Shl, "shr_signed" ShrSigned, "shr_unsigned" ShrUnsigned, "rotate_left" RotateLeft,
        "min_signed" MinSigned, "min_unsigned" MinUnsigned, "max_signed" MaxSigned,
        "max_unsigned" MaxUnsigned, "fadd" FAdd, "fsub" FSub, "fmul" FMul, "fdiv" FDiv,
        "fdiv_native" FDivNative, "fmin" FMin, "fmax" FMax,
    }
    Comparison {
        "eq" Equal, "ne" NotEqual, "lt_signed" LtSigned, "lt_unsigned" LtUnsigned,
        "le_signed" LeSigned, "le_unsigned" LeUnsigned, "feq" FEqual, "flt" FLt, "fle" FLe,
        "unordered" FUnordered,
    }
    Rounding { "nearest" NearestEven, "toward_zero" TowardZero, "down" Down, "up" Up }
    Conversion {
        "bitcast" Bitcast, "truncate" Truncate, "zero_extend" ZeroExtend, "sign_extend" SignExtend,
        "float_to_float" FloatToFloat(rounding), "signed_to_float" SignedToFloat(rounding),
        "unsigned_to_float" UnsignedToFloat(rounding), "float_to_signed" FloatToSigned,
        "float_to_unsigned" FloatToUnsigned,
    }
    Space {
        "generic" Generic, "global" Global, "shared" Shared, "local" Local, "frame" Frame, "parameter" Parameter,
    }
    Scope { "block" Block, "device" Device, "system" System }
    Semantics {
        "weak" Weak, "read_only" ReadOnly, "uncached" Uncached(scope), "relaxed" Relaxed(scope),
        "volatile" Volatile,
    }
    Atomic {
        "add" Add, "and" And, "or" Or, "xor" Xor, "min_signed" MinSigned,
        "min_unsigned" MinUnsigned, "max_signed" MaxSigned, "max_unsigned" MaxUnsigned,
        "exchange" Exchange, "compare_exchange" CompareExchange, "fadd" FAdd,
    }
    Thread {
        "id" Id(axis), "block_size" BlockSize(axis), "block_id" BlockId(axis),
        "grid_size" GridSize(axis), "linear" Linear,
    }
    RuntimeCall {
        "print" Print, "allocate" Allocate, "free" Free,
        "unpack_factor" UnpackFactor { shape, role, element },
        "multiply_factors" MultiplyFactors { shape, element },
    }
    Warp {
        "sync" Sync, "shuffle" Shuffle, "ballot" Ballot, "match" Match, "reduce" Reduce(op),
        "active_mask" ActiveMask, "align" Align { orders_memory },
    }
    VectorOp {
        "splat" Splat, "permute" Permute, "concat" Concat, "extract" Extract, "load" Load(access),
        "store" Store(access), "gather" Gather { access, scale },
    }
    Barrier { "sync" Sync, "arrive" Arrive, "count" Count, "any" Any }
    MBarrier {
        "init" Init, "arrive" Arrive, "test" Test, "token_parity" TokenParity,
        "token_pending" TokenPending,
    }
    Group {
        "barrier" Barrier, "any" Any, "sum" Sum, "subgroup_barrier" SubgroupBarrier,
        "shuffle" Shuffle, "ballot" Ballot, "active_lanes" ActiveLanes,
        "reduce" Reduce(op), "rearrange" Rearrange(order), "systolic" Systolic { rows, columns },
    }
    WorkItem { "local_id" LocalId, "group_id" GroupId, "group_count" GroupCount }
    Matrix {
        "mma" Mma(mma), "load" Load(tile), "store" Store(tile),
        "load_rows" LoadRows { count, transposed }, "store_rows" StoreRows { transposed },
        "transpose" Transpose,
    }
    MmaForm { "dense" Dense, "sparse" Sparse(selector), "quad" Quad { a_along_k, b_along_k } }
    Role { "a" A, "b" B, "sums" Sums }
    Element {
        "f16" F16, "bf16" Bf16, "tf32" Tf32, "e4m3" E4m3, "e5m2" E5m2, "f32" F32, "f64" F64,
        "s4" S4, "u4" U4, "s8" S8, "u8" U8, "s32" S32, "b1" B1,
    }
    TextureAction {
        "sample" Sample, "sample_level" SampleLevel, "sample_gradients" SampleGradients,
        "fetch" Fetch, "fetch_level" FetchLevel, "gather" Gather(channel),
        "load" Load { bits, count, outside }, "store" Store { formatted, outside },
        "reduce" Reduce { op, formatted, outside },
    }
    Geometry { "line" Line, "plane" Plane, "volume" Volume, "cube" Cube }
    Outside { "trap" Trap, "clamp" Clamp, "zero" Zero }
    Implicit {
        "globals" Globals, "managed" Managed, "context" Context, "output" Output, "heap" Heap,
        "textures" Textures, "signals" Signals, "parameters" Parameters,
        "grid_workspace" GridWorkspace, "scratch" Scratch, "check" Check(value), "zero" Zero,
        "dynamic_shared_bytes" DynamicSharedBytes, "block_size" BlockSize(axis),
        "grid_size" GridSize(axis),
    }
    check::Value { "ranges" Ranges, "start" Start(pointer), "length" Length(pointer), "kernel" Kernel }
    Pointer { "parameter" Parameter(offset), "globals" Globals }
    Fault {
        "trap" Trap, "assertion" Assertion, "stack_overflow" StackOverflow, "bad_call" BadCall,
        "illegal_address" IllegalAddress, "misaligned_address" MisalignedAddress,
    }
}
