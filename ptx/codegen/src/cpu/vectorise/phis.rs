//! Where the lanes keep the arguments of phis, from the edge that they take to the block that they wait at.

use ptx_ir::{BlockShape, Builder, MAX_BLOCK_THREADS, Op, Thread, Type, Value, Variable};
use rustc_hash::FxHashMap;

use super::Vectoriser;
use super::windows::Pattern;
use crate::cpu::FRAME;

/// A vector in a variable needs a phi wherever the warp may have skipped one of the edges. With more
/// edges than this, the time to build would grow with their square.
const MAX_EDGES: usize = 6;

enum Home {
    Variable(Variable),
    /// A vector at this offset into the warp's part of the frame.
    Frame(u32, Type),
}

pub(super) struct Phis {
    homes: FxHashMap<Value, Home>,
    warp_start: Value,
}

impl Phis {
    /// Also returns how many bytes of the frame they take, from `start` on.
    pub(super) fn new(warp: &Vectoriser, start: u32, shape: BlockShape) -> (Self, u64) {
        let (b, source, mut bytes) = (warp.b, warp.source, 0u32);
        let mut homes = FxHashMap::default();
        for data in &source.blocks {
            for &phi in &data.phis {
                let ty = source[phi].ty;
                let home = match warp.uniformity.at_definition(phi).is_varying() {
                    false => Home::Variable(b.variable(ty)),
                    true if data.phi_sources.len() <= MAX_EDGES || ty == Type::Bool => {
                        Home::Variable(b.variable(warp.wide(ty)))
                    }
                    true => {
                        let offset = bytes;
                        bytes = bytes.saturating_add(warp.lanes * ty.bytes().max(4));
                        Home::Frame(offset, warp.wide(ty))
                    }
                };
                homes.insert(phi, home);
            }
        }
        // Without a barrier each warp ends before the next starts.
        let take_turns = source.contains(|op| matches!(op, Op::Barrier(_) | Op::Yield));
        let threads = shape.threads().unwrap_or(MAX_BLOCK_THREADS);
        let (warps, stride) =
            if take_turns { (threads.div_ceil(warp.lanes), bytes / warp.lanes) } else { (1, 0) };
        let warp_start = b.add(b.mul(b.thread(Thread::Linear), stride), start);
        (Self { homes, warp_start }, u64::from(bytes) * u64::from(warps))
    }

    pub(super) fn read(&self, b: &Builder, phi: Value) -> Value {
        match self.homes[&phi] {
            Home::Variable(variable) => b.read(variable),
            Home::Frame(offset, ty) => {
                Pattern::dense(ty.lane(), ty.lanes()).load(b, FRAME, b.add(self.warp_start, offset))
                    [0]
            }
        }
    }

    pub(super) fn write(&self, b: &Builder, phi: Value, value: Value) {
        match self.homes[&phi] {
            Home::Variable(variable) => b.write(variable, value),
            Home::Frame(offset, ty) => Pattern::dense(ty.lane(), ty.lanes()).store(
                b,
                FRAME,
                b.add(self.warp_start, offset),
                &[value],
            ),
        }
    }
}
