//! Where lanes keep values while the warp runs other code: the arguments of phis, from the edge that they
//! take to the block that they wait at, and what they last computed in a loop that they have left.

use std::collections::BTreeSet;

use ptx_ir::{
    Block, BlockShape, Builder, Error, MAX_BLOCK_THREADS, Op, Thread, Type, Value, Variable,
};
use rustc_hash::FxHashMap;

use super::Vectoriser;
use super::windows::Pattern;
use crate::cpu::local_memory::checked_size;
use crate::cpu::{CACHE_LINE, FRAME};

/// A vector in a variable needs a phi wherever the warp may have skipped one of the edges. With more
/// edges than this, the time to build would grow with their square.
const MAX_EDGES: usize = 6;

/// A vector that outlives a loop needs a phi at every join in it, and likewise.
const MAX_KEPT: usize = 48;

enum Home {
    Variable(Variable),
    /// A vector at this offset into the warp's part of the frame.
    Frame(u32, Type),
}

pub(super) struct Homes {
    homes: FxHashMap<Value, Home>,
    /// What one warp takes of the frame.
    bytes: u32,
    warp_start: Value,
}

impl Homes {
    pub(super) fn empty(b: &Builder) -> Self {
        Self { homes: FxHashMap::default(), bytes: 0, warp_start: b.u32(0) }
    }

    pub(super) fn of_phis(warp: &Vectoriser) -> Self {
        let mut homes = Self::empty(warp.b);
        for data in &warp.source.blocks {
            for &phi in &data.phis {
                if warp.uniformity.at_definition(phi).is_varying() {
                    homes.add_vector(warp, phi, data.phi_sources.len() > MAX_EDGES);
                } else {
                    homes.homes.insert(phi, Home::Variable(warp.b.variable(warp.source[phi].ty)));
                }
            }
        }
        homes
    }

    pub(super) fn of_values_that_outlive_loops(warp: &Vectoriser) -> Self {
        let outlives = |&(value, place): &(Value, Block)| {
            warp.uniformity.divergent_loop_left(value, place).is_some()
        };
        let values: BTreeSet<Value> = warp.source.uses().filter(outlives).map(|it| it.0).collect();
        let mut homes = Self::empty(warp.b);
        values.iter().for_each(|&value| homes.add_vector(warp, value, values.len() > MAX_KEPT));
        homes
    }

    fn add_vector(&mut self, warp: &Vectoriser, value: Value, prefers_frame: bool) {
        let ty = warp.source[value].ty;
        let home = if prefers_frame && ty != Type::Bool && !ty.is_vector() {
            let offset = self.bytes;
            self.bytes = offset.saturating_add(warp.lanes * ty.bytes().max(4));
            Home::Frame(offset, warp.wide(ty))
        } else {
            Home::Variable(warp.b.variable(warp.wide(ty)))
        };
        self.homes.insert(value, home);
    }

    /// Takes room at the end of the frame.
    pub(super) fn place(
        mut self,
        warp: &Vectoriser,
        shape: BlockShape,
        frame_bytes: &mut u32,
    ) -> Result<Self, Error> {
        let (b, start) = (warp.b, frame_bytes.next_multiple_of(CACHE_LINE));
        // Without a barrier each warp ends before the next starts.
        let take_turns = warp.source.contains(|op| matches!(op, Op::Barrier(_) | Op::Yield));
        let threads = shape.threads().unwrap_or(MAX_BLOCK_THREADS);
        let (warps, stride) = if take_turns {
            (threads.div_ceil(warp.lanes), self.bytes / warp.lanes)
        } else {
            (1, 0)
        };
        self.warp_start = b.add(b.mul(b.thread(Thread::Linear), stride), start);
        *frame_bytes = checked_size(u64::from(start) + u64::from(self.bytes) * u64::from(warps))?;
        Ok(self)
    }

    pub(super) fn contains(&self, value: Value) -> bool {
        self.homes.contains_key(&value)
    }

    pub(super) fn read(&self, b: &Builder, value: Value) -> Value {
        match self.homes[&value] {
            Home::Variable(variable) => b.read(variable),
            Home::Frame(offset, ty) => {
                Pattern::dense(ty.lane(), ty.lanes()).load(b, FRAME, b.add(self.warp_start, offset))
                    [0]
            }
        }
    }

    pub(super) fn write(&self, b: &Builder, value: Value, new: Value) {
        match self.homes[&value] {
            Home::Variable(variable) => b.write(variable, new),
            Home::Frame(offset, ty) => Pattern::dense(ty.lane(), ty.lanes()).store(
                b,
                FRAME,
                b.add(self.warp_start, offset),
                &[new],
            ),
        }
    }
}
