//! The types of values. Integers have no sign; operations do.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of an instruction with no result.
    Void,
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// 2, 4 or 8 scalars. Only loads, stores, `BuildVector` and `ExtractElement` handle vectors.
    Vector {
        float: bool,
        lane_bits: u8,
        lanes: u8,
    },
}

impl Type {
    /// The narrowest integer type with at least this many bits, up to 64.
    pub fn int(bits: u32) -> Self {
        match bits {
            0..=8 => Self::I8,
            9..=16 => Self::I16,
            17..=32 => Self::I32,
            _ => Self::I64,
        }
    }

    pub fn vector(lane: Self, lanes: usize) -> Self {
        Self::Vector { float: lane.is_float(), lane_bits: lane.bits() as u8, lanes: lanes as u8 }
    }

    /// A vector's element type, or the scalar itself.
    pub fn lane(self) -> Self {
        match self {
            Self::Vector { float: true, lane_bits: 32, .. } => Self::F32,
            Self::Vector { float: true, .. } => Self::F64,
            Self::Vector { lane_bits, .. } => Self::int(lane_bits.into()),
            scalar => scalar,
        }
    }

    pub fn lanes(self) -> u32 {
        match self {
            Self::Vector { lanes, .. } => lanes.into(),
            _ => 1,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
            Self::Vector { lane_bits, lanes, .. } => u32::from(lane_bits) * u32::from(lanes),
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
        matches!(self, Self::F32 | Self::F64)
    }

    /// All the bits of a scalar set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().clamp(1, 64))
    }

    /// Reads the bits of a scalar as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits().clamp(1, 64);
        (bits << unused) as i64 >> unused
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => write!(f, "void"),
            Self::Bool => write!(f, "bool"),
            Self::Vector { lanes, .. } => write!(f, "{}x{lanes}", self.lane()),
            Self::F32 | Self::F64 => write!(f, "f{}", self.bits()),
            _ => write!(f, "i{}", self.bits()),
        }
    }
}
