//! The builder's shorthands for operations on scalars.

use crate::{Binary, Builder, Comparison, Conversion, Op, Operand, Type, Unary, Value};

macro_rules! binary {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            self.binary(Binary::$op, a, b)
        }
    )*};
}

macro_rules! comparisons {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            self.compare(Comparison::$op, a, b)
        }
    )*};
}

macro_rules! mirrored_comparisons {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            self.compare(Comparison::$op, b.to_value(self, self.ty(a)), a)
        }
    )*};
}

macro_rules! shifts {
    ($($name:ident $op:ident),*) => {$(
        /// The count may have another width than the value.
        pub fn $name(&self, value: Value, count: impl Operand) -> Value {
            let ty = self.ty(value);
            self.binary(Binary::$op, value, self.resize_unsigned(count.to_value(self, ty), ty))
        }
    )*};
}

impl Builder {
    pub fn unary(&self, op: Unary, a: Value) -> Value {
        self.emit(Op::Unary(op), self.ty(a), &[a])
    }

    pub fn binary(&self, op: Binary, a: Value, b: impl Operand) -> Value {
        let ty = self.ty(a);
        self.emit(Op::Binary(op), ty, &[a, b.to_value(self, ty)])
    }

    pub fn compare(&self, comparison: Comparison, a: Value, b: impl Operand) -> Value {
        self.emit(
            Op::Compare(comparison),
            self.ty(a).with_element(Type::Bool),
            &[a, b.to_value(self, self.ty(a))],
        )
    }

    pub fn convert(&self, conversion: Conversion, a: Value, to: Type) -> Value {
        self.emit(Op::Convert(conversion), to, &[a])
    }

    binary!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor);
    binary!(div_unsigned DivUnsigned, rem_unsigned RemUnsigned);
    binary!(min_signed MinSigned, min_unsigned MinUnsigned);
    binary!(max_signed MaxSigned, max_unsigned MaxUnsigned);
    binary!(fadd FAdd, fsub FSub, fmul FMul, fdiv FDiv);
    shifts!(shl Shl, shr_signed ShrSigned, shr_unsigned ShrUnsigned);
    comparisons!(eq Equal, ne NotEqual, lt_signed LtSigned, lt_unsigned LtUnsigned);
    comparisons!(le_signed LeSigned, le_unsigned LeUnsigned);
    comparisons!(feq FEqual, flt FLt, fle FLe);
    mirrored_comparisons!(gt_signed LtSigned, gt_unsigned LtUnsigned);
    mirrored_comparisons!(ge_signed LeSigned, ge_unsigned LeUnsigned);
    mirrored_comparisons!(fgt FLt, fge FLe);

    pub fn not(&self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub fn neg(&self, a: Value) -> Value {
        self.sub(self.constant(self.ty(a), 0), a)
    }

    pub fn fneg(&self, a: Value) -> Value {
        self.unary(Unary::FNeg, a)
    }

    pub fn fabs(&self, a: Value) -> Value {
        self.unary(Unary::FAbs, a)
    }

    pub fn is_nan(&self, a: Value) -> Value {
        self.compare(Comparison::FUnordered, a, a)
    }

    pub fn fma(&self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let ty = self.ty(a);
        self.emit(Op::Fma, ty, &[a, b.to_value(self, ty), c.to_value(self, ty)])
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: impl Operand) -> Value {
        let ty = self.ty(then);
        self.emit(Op::Select, ty, &[condition, then, otherwise.to_value(self, ty)])
    }

    /// 1 or 0 in an integer type.
    pub fn bool_to_int(&self, condition: Value, ty: Type) -> Value {
        self.select(condition, self.constant(ty, 1), 0)
    }

    /// Whether the bit with this number, below the width, is set.
    pub fn test_bit(&self, value: Value, bit: impl Operand) -> Value {
        self.ne(self.and(self.shr_unsigned(value, bit), 1), 0)
    }

    /// The same bits in a type of the same width, which may be the type they have.
    pub fn bitcast(&self, a: Value, to: Type) -> Value {
        if self.ty(a) == to { a } else { self.convert(Conversion::Bitcast, a, to) }
    }

    /// The bits of a float or an integer, as an integer.
    pub fn bits_of(&self, a: Value) -> Value {
        self.bitcast(a, self.ty(a).as_int())
    }

    /// The number of the lowest bit that is set, or the width.
    pub fn trailing_zeros(&self, a: Value) -> Value {
        self.unary(Unary::CountOnes, self.and(self.not(a), self.sub(a, 1)))
    }

    /// Truncates or extends an integer, as its width requires.
    pub fn resize(&self, a: Value, to: Type, signed: bool) -> Value {
        let conversion = match to.bits().cmp(&self.ty(a).bits()) {
            std::cmp::Ordering::Equal => return a,
            std::cmp::Ordering::Less => Conversion::Truncate,
            std::cmp::Ordering::Greater if signed => Conversion::SignExtend,
            std::cmp::Ordering::Greater => Conversion::ZeroExtend,
        };
        self.convert(conversion, a, to)
    }

    pub fn resize_unsigned(&self, a: Value, to: Type) -> Value {
        self.resize(a, to, false)
    }

    pub fn resize_signed(&self, a: Value, to: Type) -> Value {
        self.resize(a, to, true)
    }

    /// Joins scalars into one integer, the first lowest. Together they have 8, 16, 32 or 64 bits.
    pub fn pack(&self, parts: &[Value]) -> Value {
        let ty = Type::int(parts.iter().map(|&part| self.ty(part).bits()).sum());
        let mut packed = self.constant(ty, 0);
        let mut position = 0;
        for &part in parts {
            let wide = self.resize_unsigned(self.bits_of(part), ty);
            packed = self.or(packed, self.shl(wide, position));
            position += self.ty(part).bits();
        }
        packed
    }

    /// The piece of a scalar that has this number when it is cut into pieces of type `ty`.
    pub fn unpack(&self, packed: Value, ty: Type, index: u32) -> Value {
        let shifted = self.shr_unsigned(self.bits_of(packed), index * ty.bits());
        self.bitcast(self.resize_unsigned(shifted, ty.as_int()), ty)
    }
}
