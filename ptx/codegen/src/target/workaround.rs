//! The faults of vendors' compilers that the translator works round.

use serde::Serialize;

use super::{Properties, Vendor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Workaround {
    /// Intel's CPU runtime, 2026: it drops the test of a divisor that is not 0 in a branch, and then
    /// divides before the branch.
    SpeculatedDivision,
    /// Intel's GPU compiler, 1.0.12504 to 2.40: global accesses get 32-bit offsets by default.
    ShortOffsets,
    /// Intel's GPU compiler, 2.40: it takes a phi at a latch for uniform, if the post-dominator of
    /// the divergent branch lies before the latch.
    LatchJoins,
    /// Intel's GPU compiler, 2.40: it sinks a shuffle out of a loop that does not use the result, to
    /// where other lanes are active.
    SunkShuffles,
    /// Intel's GPU compiler, 2.40: it coalesces a shuffle's result with its operand through a phi of
    /// floats. The upper lanes then read what the lower ones have just written.
    ShufflesInPlace,
    /// Intel's GPU compiler, 2.40: it gives one scalar register to a uniform phi and to a phi that
    /// it is the operand of, though lanes that did not reach the second still need the first.
    UniformPhis,
    /// Intel's GPU compiler, 2.40: it combines the atomic operations of lanes that share an
    /// address. If it spills the operand, the reduction takes in the inactive lanes too.
    CombinedAtomics,
    /// Intel's GPU compiler, 2.40: it folds an extension into a factor of `dp4a`, whose bytes then
    /// have the extension's signedness.
    DotOperands,
    /// Intel's GPU compiler, 2.40: it merges an addition into a dot product that has other uses too.
    MergedDots,
    /// Intel's GPU compiler, 1.0.12504 to 2.40: `ceil` of a double in (-1, -0] gives +0.
    CeilSign,
    /// Intel's GPU compiler, 2.40: it moves a constant argument into the function, passes nothing in its
    /// place, and can then crash.
    ConstantArguments,
    /// Intel's GPU compiler, 1.0.12504: it ends the process when it reads `OpLogicalNot`.
    LogicalNot,
    /// Intel's GPU compiler, 2.40: between two stack calls it can write the second's argument
    /// before it has read the first's result from the same register. Emulated doubles are stack
    /// calls by default, so they are made subroutines. A subroutine gets no address for its
    /// private memory, which division and square root need, so the translator expands those.
    StackCalls,
    /// Intel's GPU compiler, 1.0.12504: of its emulated operations on doubles, those that are not
    /// arithmetic mishandle NaNs, zeros, ties or subnormal results.
    EmulatedDoubles,
    /// Intel's GPU compiler, 1.0.12504: it makes `llvm.cttz` of other bit counts, and then emits no
    /// code for it.
    TrailingZeros,
    /// Intel's GPU compiler, 1.0.12504: some kernels that spin on shared memory hang or give wrong
    /// values. The cause is not known, so all such kernels are refused.
    SharedSpinLoops,
    /// NVIDIA's assembler, 13.0: once a spin loop has split a warp, a part of it can pass a barrier
    /// alone, and the kernel hangs. The same PTX runs when it is not optimised.
    SplitBarriers,
}

impl Workaround {
    pub(super) const ALL: [Self; 17] = [
        Self::SplitBarriers,
        Self::SharedSpinLoops,
        Self::ConstantArguments,
        Self::LogicalNot,
        Self::SpeculatedDivision,
        Self::ShortOffsets,
        Self::LatchJoins,
        Self::SunkShuffles,
        Self::ShufflesInPlace,
        Self::UniformPhis,
        Self::CombinedAtomics,
        Self::DotOperands,
        Self::MergedDots,
        Self::CeilSign,
        Self::StackCalls,
        Self::EmulatedDoubles,
        Self::TrailingZeros,
    ];

    pub(super) fn affects(self, device: &Properties) -> bool {
        match self {
            Self::SpeculatedDivision => device.is_intel_cpu(),
            Self::SplitBarriers => device.vendor == Vendor::Nvidia,
            Self::ShortOffsets
            | Self::LatchJoins
            | Self::SunkShuffles
            | Self::ShufflesInPlace
            | Self::UniformPhis
            | Self::CombinedAtomics
            | Self::DotOperands
            | Self::MergedDots
            | Self::CeilSign
            | Self::ConstantArguments
            | Self::LogicalNot => device.is_intel_gpu(),
            Self::StackCalls => device.is_intel_gpu() && !device.has_doubles(),
            Self::EmulatedDoubles | Self::TrailingZeros | Self::SharedSpinLoops => {
                device.has_old_intel_driver()
            }
        }
    }
}
