//! A thread's registers are one array of bytes. These are their offsets in it.

/// The general registers come first: up to 256, of up to 64 bytes.
pub const GENERAL_REGISTERS: usize = 256;
pub const GENERAL_BYTES: usize = GENERAL_REGISTERS * 64;

/// `acc0` and up, each as large as a general register.
pub const ACCUMULATORS: usize = GENERAL_BYTES;
/// `a0`
pub const ADDRESS: usize = ACCUMULATORS + 1024;
/// `f0` and up, of four bytes each.
pub const FLAGS: usize = ADDRESS + 64;
/// `cr0`
pub const CONTROL: usize = FLAGS + 64;
/// `sr0`
pub const STATE: usize = CONTROL + 64;
/// `ce0`
pub const CHANNEL_ENABLE: usize = STATE + 64;
/// `tm0`
pub const TIMESTAMP: usize = CHANNEL_ENABLE + 64;
/// `ip`
pub const INSTRUCTION_POINTER: usize = TIMESTAMP + 64;
/// `s0`, from Xe3 on.
pub const SCALAR: usize = INSTRUCTION_POINTER + 64;
/// `msg0`, `dbg0` and `n0`, which nothing in the emulator acts on.
pub const UNUSED: usize = SCALAR + 64;

/// No register: a message whose payload is scattered over registers is put together here.
pub const STAGING: usize = UNUSED + 64;
pub const TOTAL_BYTES: usize = STAGING + 2048;
