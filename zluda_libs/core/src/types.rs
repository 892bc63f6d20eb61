//! The types of elements.

use num_enum::TryFromPrimitive;

use crate::{Error, FromC, Result};

/// The numbers are those of `cudaDataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, TryFromPrimitive)]
#[repr(u32)]
pub enum Type {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    I8 = 3,
    C32 = 4,
    C64 = 5,
    C16 = 6,
    /// Two signed bytes.
    C8 = 7,
    U8 = 8,
    I32 = 10,
    BF16 = 14,
    CB16 = 15,
    I64 = 24,
}

impl Type {
    pub fn of(data_type: u32) -> Result<Self> {
        let unknown = |_| {
            Error::unsupported(format!("names the data type {data_type}, which is not supported"))
        };
        data_type.try_into().map_err(unknown)
    }

    pub fn bytes(self) -> i64 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::BF16 | Self::C8 => 2,
            Self::F32 | Self::I32 | Self::C16 | Self::CB16 => 4,
            Self::F64 | Self::C32 | Self::I64 => 8,
            Self::C64 => 16,
        }
    }

    /// The type of each part.
    pub fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            Self::C16 => Self::F16,
            Self::CB16 => Self::BF16,
            Self::C8 => Self::I8,
            real => real,
        }
    }

    pub fn is_complex(self) -> bool {
        self.real() != self
    }

    /// The type in which kernels compute with it.
    pub fn widened(self) -> Self {
        match self {
            Self::F16 | Self::BF16 => Self::F32,
            Self::C16 | Self::CB16 | Self::C8 => Self::C32,
            Self::I8 | Self::U8 => Self::I32,
            wide => wide,
        }
    }

    /// As `prelude.cl` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::F16 => "f16",
            Self::I8 => "i8",
            Self::C32 => "c32",
            Self::C64 => "c64",
            Self::C16 => "c16",
            Self::C8 => "c8",
            Self::U8 => "u8",
            Self::I32 => "i32",
            Self::BF16 => "bf16",
            Self::CB16 => "cb16",
            Self::I64 => "i64",
        }
    }
}

impl FromC<u32> for Type {
    unsafe fn from_c(data_type: u32) -> Result<Self> {
        Self::of(data_type)
    }
}
