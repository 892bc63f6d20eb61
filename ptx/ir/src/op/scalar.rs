//! The kinds of arithmetic, comparison and conversion.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Also of a `Bool`.
    Not,
    /// Its `Bool`, with a hint that it mostly holds.
    Likely,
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
    /// A division or remainder is undefined if the divisor is 0, or if the quotient overflows.
    DivSigned,
    DivUnsigned,
    /// Takes the sign of the dividend.
    RemSigned,
    RemUnsigned,
    /// `And`, `Or` and `Xor` take `Bool`s too.
    And,
    Or,
    Xor,
    /// A shift gives an unspecified value once the count reaches the width.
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
    /// `FMin` and `FMax` ignore one NaN, and may return either of two zeros.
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
    /// `FEqual`, `FLt` and `FLe` are false if either argument is a NaN.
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
    /// Between two types of one width.
    Bitcast,
    Truncate,
    ZeroExtend,
    SignExtend,
    /// Between `F32` and another float type. Narrowing to a half rounds to the nearest.
    FloatToFloat(Rounding),
    SignedToFloat(Rounding),
    UnsignedToFloat(Rounding),
    /// A conversion to an integer rounds towards zero. Out of range, its value is unspecified.
    FloatToSigned,
    FloatToUnsigned,
}

impl Binary {
    pub fn is_float(self) -> bool {
        use Binary::*;
        matches!(self, FAdd | FSub | FMul | FDiv | FDivNative | FMin | FMax)
    }
}

/// PTX's `.approx` instructions on `F32`, with the errors that the PTX ISA allows each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Approx {
    Reciprocal,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Log2,
    Exp2,
    Tanh,
    /// `div.full`
    Divide,
    /// `div.approx`, for which a divisor whose reciprocal is subnormal counts as infinite.
    DivideFast,
}

/// Arithmetic on `F32` with PTX's `.ftz`, rounded to the nearest. A subnormal operand counts as a zero,
/// and so does a result that would be subnormal if exponents had no lower end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flushing {
    /// `FAdd`, `FSub` or `FMul`.
    Binary(Binary),
    /// The same, as for [`super::Op::Contractable`].
    Contractable(Binary),
    Fma,
}
