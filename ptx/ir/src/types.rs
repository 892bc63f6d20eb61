//! The types of values. Integers have no sign; operations do.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of an instruction with no result, or with several.
    Void,
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
    Vector {
        /// The element type, as an index into [`Type::SCALARS`].
        element: u8,
        lanes: u8,
    },
}

impl Type {
    pub const SCALARS: [Self; 9] = [
        Self::Bool,
        Self::I8,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::F64,
    ];

    /// The narrowest integer type with at least this many bits, up to 64.
    pub fn int(bits: u32) -> Self {
        match bits {
            0..=8 => Self::I8,
            9..=16 => Self::I16,
            17..=32 => Self::I32,
            _ => Self::I64,
        }
    }

    pub fn vector(element: Self, lanes: usize) -> Self {
        let index = Self::SCALARS.iter().position(|&scalar| scalar == element);
        Self::Vector { element: index.expect("a vector holds scalars") as u8, lanes: lanes as u8 }
    }

    /// A vector's element type, or the scalar itself.
    pub fn lane(self) -> Self {
        match self {
            Self::Vector { element, .. } => Self::SCALARS[usize::from(element)],
            scalar => scalar,
        }
    }

    pub fn lanes(self) -> u32 {
        match self {
            Self::Vector { lanes, .. } => lanes.into(),
            _ => 1,
        }
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector { .. })
    }

    /// The type with as many lanes as this one, and another element.
    pub fn with_element(self, element: Self) -> Self {
        match self {
            Self::Vector { lanes, .. } => Self::vector(element, lanes.into()),
            _ => element,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 | Self::Bf16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
            Self::Vector { .. } => self.lane().bits() * self.lanes(),
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The integer type of the same width.
    pub fn as_int(self) -> Self {
        Self::int(self.bits())
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// `F16` or `Bf16`.
    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// All the bits of a scalar or an element set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.lane().bits().max(1))
    }

    /// Reads the bits of a scalar or an element as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.lane().bits().max(1);
        (bits << unused) as i64 >> unused
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => write!(f, "void"),
            Self::Bool => write!(f, "bool"),
            Self::Bf16 => write!(f, "bf16"),
            Self::Vector { lanes, .. } => write!(f, "{}x{lanes}", self.lane()),
            Self::F16 | Self::F32 | Self::F64 => write!(f, "f{}", self.bits()),
            _ => write!(f, "i{}", self.bits()),
        }
    }
}
