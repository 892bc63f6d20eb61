//! The memory behind `printf`, `assert` and the heap. Constants are byte offsets unless they say
//! otherwise, and all of the memory starts as zeros.

/// The device memory at [`Implicit::Context`](super::Implicit::Context).
pub mod context {
    /// `u32`: the bytes ever reserved in the output ring, wrapping.
    pub const OUTPUT_HEAD: u32 = 0;
    /// `u32`: how many assertions have failed.
    pub const ASSERTION_COUNT: u32 = 4;
    /// `u32`: not 0 once a thread has taken the next field.
    pub const BAD_ACCESS_CLAIM: u32 = 8;
    /// Three `u64`s: a packed [`Site`](crate::abi::check::Site), the address and the kernel's
    /// number. Then six `u32`s: the block's id and the thread's.
    pub const BAD_ACCESS: u32 = 16;
    pub const BAD_ACCESS_BYTES: u32 = 48;
    /// The first [`MAX_ASSERTIONS`] of them, each laid out as [`assertion`](super::assertion).
    pub const ASSERTIONS: u32 = 64;
    pub const MAX_ASSERTIONS: u32 = 1023;
    pub const BYTES: u32 = ASSERTIONS + MAX_ASSERTIONS * super::assertion::BYTES;
}

/// One failed assertion.
pub mod assertion {
    /// Three `u64` addresses of strings: the condition, the file and the function.
    pub const STRINGS: u32 = 0;
    /// Seven `u32`s: the line, the block's id and the thread's id.
    pub const NUMBERS: u32 = 24;
    pub const BYTES: u32 = 64;
}

/// The pinned memory at [`Implicit::Output`](super::Implicit::Output).
///
/// A record in the ring starts with its size, a `u32` and a multiple of 4, which is stored last.
/// The format follows with its NUL. Straight after each character that takes an argument come the
/// argument's 8 bytes, and for a string that is not null, its characters and a NUL. The host zeroes
/// a record before it moves the tail past it.
pub mod output {
    /// `u32`: the size of the ring, a power of two.
    pub const CAPACITY: u32 = 0;
    /// `u32`: not 0 if the host empties the ring while kernels run, so that they may wait for room.
    pub const LIVE: u32 = 4;
    /// `u32`: the bytes that the host has ever taken, wrapping.
    pub const TAIL: u32 = 64;
    /// `u32`: not 0 if a record did not fit.
    pub const LOST: u32 = 128;
    pub const RING: u32 = 192;

    // What the characters after a `%` mean. Any other ends the conversion and takes no argument.
    pub const FLAGS: &[u8] = b" #'+-0";
    pub const DIGITS: &[u8] = b"0123456789";
    pub const LENGTHS: &[u8] = b"hlLqjtz";
    /// The lengths that make an integer 8 bytes wide on their own. So does `ll`.
    pub const WIDE_LENGTHS: &[u8] = if cfg!(windows) { b"Lqjtz" } else { b"lLqjtz" };
    pub const INTEGERS: &[u8] = b"diouxX";
    pub const FLOATS: &[u8] = b"aAeEfFgG";
    pub const POINTERS: &[u8] = b"nps";
}

/// The device memory at [`Implicit::Heap`](super::Implicit::Heap).
pub mod heap {
    /// The size of a unit of allocation.
    pub const UNIT_BYTES: u32 = 16;
    /// Keeps the sum of two counts of units within 32 bits.
    pub const MAX_UNITS: u32 = 1 << 30;

    /// `u32`: the size of the heap in units, a multiple of 128.
    pub const UNITS: u32 = 0;
    /// `u32`: the units that are allocated.
    pub const IN_USE: u32 = 4;
    /// `u32`: the unit where the next search starts.
    pub const NEXT: u32 = 8;
    /// One bit for each unit, set while it is allocated. The units follow, and need no zeroing.
    pub const BITMAP: u32 = 64;
}
