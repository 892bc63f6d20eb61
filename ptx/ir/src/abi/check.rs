//! What a kernel that tests its memory accesses is given, and what it reports.

use num_enum::TryFromPrimitive;
use serde::{Deserialize, Serialize};

/// An address that is known at the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Pointer {
    /// The 8 bytes at this offset in the packed parameters.
    Parameter(u32),
    Globals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Value {
    /// The address of a table of `u64`s: a count that is not 0, and then the start and the length
    /// of each range that may be accessed, in order.
    Ranges,
    /// That of the range which the pointer is in, to spare most accesses the table.
    Start(Pointer),
    /// 0 if the pointer is in none.
    Length(Pointer),
    /// A number by which the driver knows the kernel.
    Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromPrimitive)]
#[repr(u8)]
pub enum Arena {
    Global,
    Shared,
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromPrimitive)]
#[repr(u8)]
pub enum Action {
    Load,
    Store,
    Atomic,
}

/// An instruction that accesses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub unit: u32,
    /// Of the PTX, or 0.
    pub line: u32,
    pub arena: Arena,
    pub action: Action,
    pub bytes: u32,
}

impl Site {
    /// Where a packed site has its `bytes`.
    #[doc(hidden)]
    pub const BYTES_MASK: u64 = 0xff;

    #[doc(hidden)]
    pub fn pack(self) -> u64 {
        let kind = self.bytes | (self.arena as u32) << 8 | (self.action as u32) << 10;
        u64::from(self.line) << 32 | u64::from(kind | self.unit << 12)
    }

    /// Absent for 0.
    pub fn unpack(bits: u64) -> Option<Self> {
        let field = |shift: u32| (bits >> shift) as u8 & 3;
        Some(Self {
            unit: bits as u32 >> 12,
            line: (bits >> 32) as u32,
            arena: field(8).try_into().ok()?,
            action: field(10).try_into().ok()?,
            bytes: Some((bits & Self::BYTES_MASK) as u32).filter(|&bytes| bytes > 0)?,
        })
    }
}
