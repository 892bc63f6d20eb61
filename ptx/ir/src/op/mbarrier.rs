//! Barriers that live in shared memory.

/// An `mbarrier` is a 64-bit word. From the bottom it holds the arrivals still pending, the arrivals
/// expected in each phase, the transactions still pending, and the parity of the phase.
///
/// Addresses are in the shared space, and all other integers but tokens are `I32`s. These
/// operations are atomic, and order no other accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MBarrier {
    /// `[address, expected arrivals]`
    Init,
    /// `[address, arrivals, those of them that drop out, new transactions]`. The next phase starts
    /// if nothing is left pending. The result is a token: the word as it was before.
    Arrive,
    /// `[address, parity]`: whether the phase with this parity is over.
    Test,
    /// `[token]`
    TokenParity,
    /// `[token]`: the arrivals that were pending.
    TokenPending,
}

impl MBarrier {
    pub const COUNT_MASK: u64 = (1 << 20) - 1;
    pub const EXPECTED_SHIFT: u32 = 20;
    pub const TRANSACTION_SHIFT: u32 = 40;
    pub const PHASE_SHIFT: u32 = 63;
}
