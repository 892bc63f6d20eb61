//! The state of threads and warps.

use smallvec::SmallVec;

use super::code::{Code, Priority};
use crate::{Block, Instruction, Value};

pub(super) struct Frame<'a> {
    pub(super) code: &'a Code<'a>,
    pub(super) block: Block,
    /// The position in the block of the instruction that runs next, or is running.
    pub(super) next: usize,
    pub(super) has_looped: bool,
    pub(super) registers: Vec<u64>,
    pub(super) arguments: Vec<u64>,
    pub(super) slot_addresses: Vec<u32>,
    pub(super) entry_stack_pointer: u32,
}

impl<'a> Frame<'a> {
    /// The instruction that runs next, unless that is the terminator.
    pub(super) fn current(&self) -> Option<(Value, &'a Instruction)> {
        let function = self.code.function;
        let &value = function[self.block].body.get(self.next)?;
        Some((value, &function[value]))
    }

    pub(super) fn get(&self, value: Value) -> u64 {
        self.registers[self.code.start(value)]
    }

    pub(super) fn lanes(&self, value: Value) -> &[u64] {
        &self.registers[self.code.span(value)]
    }

    pub(super) fn get_all(&self, values: &[Value]) -> SmallVec<[u64; 4]> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    /// Ends the current instruction with these lanes or results.
    pub(super) fn complete(&mut self, results: &[u64]) {
        let value = self.code.function[self.block].body[self.next];
        for (register, &result) in self.registers[self.code.span(value)].iter_mut().zip(results) {
            *register = result;
        }
        self.next += 1;
    }

    /// All phis of the target read their arguments before any is written.
    pub(super) fn jump(&mut self, target: Block) {
        let (code, data) = (self.code, &self.code.function[target]);
        if let Some(edge) = data.phi_sources.iter().position(|&source| source == self.block) {
            let incoming =
                data.phis.iter().flat_map(|&phi| self.lanes(code.function[phi].args[edge]));
            let incoming: SmallVec<[u64; 16]> = incoming.copied().collect();
            for (register, bits) in data.phis.iter().flat_map(|&phi| code.span(phi)).zip(incoming) {
                self.registers[register] = bits;
            }
        }
        self.has_looped = code.is_back_edge(self.block, target);
        self.block = target;
        self.next = 0;
    }

    fn priority(&self) -> Priority {
        match self.has_looped {
            true => self.code.priority_after_back_edge(self.block),
            false => self.code.priority(self.block, self.next),
        }
    }
}

pub(super) struct Thread<'a> {
    pub(super) linear_id: u32,
    pub(super) frame: Frame<'a>,
    pub(super) callers: Vec<Frame<'a>>,
    pub(super) local: Vec<u8>,
    pub(super) stack_pointer: u32,
}

impl<'a> Thread<'a> {
    pub(super) fn new(linear_id: u32, kernel: &'a Code<'a>, local_bytes: u32) -> Self {
        let mut stack_pointer = local_bytes;
        let frame = new_frame(kernel, Vec::new(), &mut stack_pointer);
        let mut thread =
            Self { linear_id, frame, callers: Vec::new(), local: Vec::new(), stack_pointer };
        thread.set_stack_pointer(stack_pointer);
        thread
    }

    pub(super) fn set_stack_pointer(&mut self, address: u32) {
        self.stack_pointer = address;
        self.local.resize(address as usize, super::JUNK as u8);
    }

    pub(super) fn call(&mut self, callee: &'a Code<'a>, arguments: Vec<u64>) {
        let frame = new_frame(callee, arguments, &mut self.stack_pointer);
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.set_stack_pointer(self.stack_pointer);
    }

    /// Returns false in the kernel itself.
    pub(super) fn return_to_caller(&mut self, results: &[u64]) -> bool {
        let Some(caller) = self.callers.pop() else { return false };
        self.set_stack_pointer(self.frame.entry_stack_pointer);
        self.frame = caller;
        self.frame.complete(results);
        true
    }

    /// Compares by the outermost frame first.
    pub(super) fn priority(&self) -> impl Iterator<Item = Priority> + '_ {
        self.callers.iter().chain([&self.frame]).map(Frame::priority)
    }
}

fn new_frame<'a>(code: &'a Code<'a>, arguments: Vec<u64>, stack_pointer: &mut u32) -> Frame<'a> {
    let entry_stack_pointer = *stack_pointer;
    let mut slot_addresses = Vec::new();
    for slot in &code.function.slots {
        let address = stack_pointer.next_multiple_of(slot.align.max(1));
        slot_addresses.push(address);
        *stack_pointer = address + slot.size;
    }
    Frame {
        code,
        block: Block::ENTRY,
        next: 0,
        has_looped: false,
        registers: code.registers.clone(),
        arguments,
        slot_addresses,
        entry_stack_pointer,
    }
}

/// A warp, a sub-group or a lone work-item. The masks have a bit for each lane.
pub(super) struct Warp<'a> {
    /// Counted over the whole grid.
    pub(super) number: usize,
    pub(super) threads: Vec<Thread<'a>>,
    pub(super) alive: u32,
    /// At an operation that needs other threads.
    pub(super) waiting: u32,
    /// Set aside in a spin loop, so that other lanes get a turn.
    pub(super) parked: u32,
    /// Since lanes were last parked.
    pub(super) racy_reads: u32,
    /// It waits at a barrier that has counted it.
    pub(super) is_counted: bool,
}
