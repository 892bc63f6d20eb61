//! Memory in which the warps of a block meet. It takes no shared memory that the program has asked for.

use ptx_ir::abi::Implicit;
use ptx_ir::{Access, Builder, Op, Space, Type, Value};

use crate::compilation::{Compilation, Table};
use crate::legalise::thread_ids::linear_block_id;

/// Room for all the tables of a kernel.
const SCRATCH_BYTES: u32 = 1280;

impl Table {
    /// `scratch_offset` is the table's place if it has to go to global memory.
    pub(crate) fn reserve(compilation: &mut Compilation, bytes: u32, scratch_offset: u32) -> Self {
        let is_shared = |op: Op| op.access().is_some_and(|it| it.space == Space::Shared);
        let is_placed = !compilation.function.contains(|op| op == Op::DynamicShared);
        // Without any static variable, the only shared memory that code can mean is the dynamic part.
        compilation.has_dynamic_shared |=
            is_placed && compilation.shared_bytes == 0 && compilation.function.contains(is_shared);
        let is_after_dynamic = compilation.has_dynamic_shared;
        let offset = compilation.shared_bytes.next_multiple_of(4);
        let end = offset.saturating_add(bytes + if is_after_dynamic { 4 } else { 0 });
        if !compilation.has_shared_room(end) {
            compilation.interface.scratch_bytes_per_block = SCRATCH_BYTES;
            return Self::Scratch { offset: scratch_offset };
        }
        compilation.shared_bytes = end;
        Self::Shared { offset, is_after_dynamic }
    }

    fn word(self, b: &Builder, index: Value) -> (Access, Value) {
        let within = b.shl(index, 2);
        match self {
            Self::Shared { offset, is_after_dynamic } => {
                let dynamic = match is_after_dynamic {
                    true => b.and(b.add(b.implicit(Implicit::DynamicSharedBytes), 3), !3),
                    false => b.u32(0),
                };
                (Access::weak(Space::Shared), b.add(b.add(within, dynamic), offset))
            }
            Self::Scratch { offset } => {
                let start =
                    b.add(b.implicit(Implicit::Scratch), b.mul(linear_block_id(b), SCRATCH_BYTES));
                (Access::GLOBAL, b.offset_by(start, b.add(within, offset)))
            }
        }
    }

    pub(crate) fn load(self, b: &Builder, index: Value) -> Value {
        let (access, address) = self.word(b, index);
        b.load(access, Type::I32, address)
    }

    pub(crate) fn store(self, b: &Builder, index: Value, value: Value) {
        let (access, address) = self.word(b, index);
        b.store(access, address, value);
    }
}
