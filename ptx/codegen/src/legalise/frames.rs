//! Lays out a thread's local memory: the static slots, then the stack.

use ptx_ir::abi::Fault;
use ptx_ir::{
    Access, Block, Builder, Error, ErrorKind, Function, Op, Semantics, Space, StackSlot,
    StackSlotData, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::edit::{build, rewrite};

pub(crate) const LOCAL: Access = Access { space: Space::Local, semantics: Semantics::Weak };
pub(crate) const STACK_ALIGN: u32 = 16;

/// NVIDIA allows 512 KiB, in frames that are smaller than ours.
const MAX_LOCAL_BYTES: u32 = 2 << 20;

pub(crate) struct Layout {
    offsets: FxHashMap<StackSlot, u32>,
    pub(crate) size: u32,
    pub(crate) align: u32,
}

impl Layout {
    /// Sizes past the limit are all the same.
    pub(crate) fn of(slots: &[StackSlotData], used: impl Iterator<Item = StackSlot>) -> Self {
        let mut layout = Self { offsets: FxHashMap::default(), size: 0, align: STACK_ALIGN };
        for slot in used {
            layout.offsets.entry(slot).or_insert_with(|| {
                let StackSlotData { size, align } = slots[slot.index()];
                let align = align.clamp(1, MAX_LOCAL_BYTES);
                let offset = layout.size.next_multiple_of(align);
                layout.size = offset.saturating_add(size).min(MAX_LOCAL_BYTES + 1);
                layout.align = layout.align.max(align);
                offset
            });
        }
        layout
    }

    pub(crate) fn offset(&self, slot: StackSlot) -> u32 {
        self.offsets[&slot]
    }
}

/// A stack that holds whatever fits into `limit` bytes on NVIDIA's hardware. Our frames can be
/// larger: they share no spill slots, and include those of inlined callees.
pub(crate) fn stack_size(limit: u32, one_frame_each: u32) -> u32 {
    limit.saturating_mul(2).saturating_add(one_frame_each).saturating_add(2048)
}

/// Gives each slot its address, and makes the stack pointer a variable. Returns the bytes used.
pub(crate) fn allocate(function: &mut Function, stack_bytes: u32) -> Result<u32, Error> {
    let used = function.body_values().filter_map(|value| match function[value].op {
        Op::SlotAddress(slot) => Some(slot),
        _ => None,
    });
    let layout = Layout::of(&function.slots, used);
    let stack_start = layout.size.next_multiple_of(STACK_ALIGN);
    let end = stack_start.saturating_add(stack_bytes);
    if end > MAX_LOCAL_BYTES {
        let message = format!("a thread needs more than {MAX_LOCAL_BYTES} bytes of local memory");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    rewrite(function, |b, site| match site.op {
        Op::SlotAddress(slot) => Some(b.u32(layout.offset(slot))),
        _ => None,
    });
    if stack_bytes > 0 {
        lower_stack(function, stack_start, end);
    }
    Ok(end)
}

pub(crate) fn load_local(b: &Builder, ty: Type, address: Value) -> Value {
    match ty {
        Type::Bool => b.ne(b.load(LOCAL, Type::I8, address), 0),
        _ => b.load(LOCAL, ty, address),
    }
}

pub(crate) fn store_local(b: &Builder, address: Value, value: Value) {
    let stored = if b.ty(value) == Type::Bool { b.bool_to_int(value, Type::I8) } else { value };
    b.store(LOCAL, address, stored);
}

fn lower_stack(function: &mut Function, start: u32, end: u32) {
    let pointer = function.add_variable(Type::I32);
    build(function, |b| {
        let body = std::mem::take(&mut b.function_mut()[Block::ENTRY].body);
        b.write(pointer, start);
        body.into_iter().for_each(|value| b.append(value));
    });
    rewrite(function, |b, site| match site.op {
        Op::StackPointer => Some(b.read(pointer)),
        Op::SetStackPointer => {
            b.trap_if(b.gt_unsigned(site.args[0], end), Fault::StackOverflow);
            b.write(pointer, site.args[0]);
            Some(site.args[0])
        }
        _ => None,
    });
}
