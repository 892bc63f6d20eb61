//! The builder's terminators and structured control flow.

use crate::abi::Fault;
use crate::{Barrier, Block, Builder, Group, Op, Operand, Terminator, Type, Value, Warp};

impl Builder {
    pub fn new_block(&self) -> Block {
        self.function_mut().add_block()
    }

    /// Ends the current block. Nothing may be appended until [`Builder::switch_to`].
    pub fn terminate(&self, terminator: Terminator) {
        self.function_mut()[self.current_block()].terminator = terminator;
    }

    pub fn is_terminated(&self) -> bool {
        self.function()[self.current_block()].terminator != Terminator::Open
    }

    pub fn jump(&self, target: Block) {
        self.terminate(Terminator::Jump(target));
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) {
        self.terminate(Terminator::Branch { condition, then, otherwise });
    }

    /// Jumps to `block` unless the current one has ended, and goes on there.
    pub fn continue_in(&self, block: Block) {
        self.fall_through(block);
        self.switch_to(block);
    }

    fn fall_through(&self, block: Block) {
        if !self.is_terminated() {
            self.jump(block);
        }
    }

    /// The body may end its block, for instance with a jump out of a loop.
    pub fn if_then<T>(&self, condition: Value, body: impl FnOnce() -> T) -> T {
        let (then, after) = (self.new_block(), self.new_block());
        self.branch(condition, then, after);
        self.switch_to(then);
        let result = body();
        self.continue_in(after);
        result
    }

    pub fn if_else(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let (first, second, after) = (self.new_block(), self.new_block(), self.new_block());
        self.branch(condition, first, second);
        self.switch_to(first);
        then();
        self.fall_through(after);
        self.switch_to(second);
        otherwise();
        self.continue_in(after);
    }

    /// Like `select`, but computes only the side that is taken.
    pub fn choose(
        &self,
        condition: Value,
        ty: Type,
        then: impl FnOnce() -> Value,
        otherwise: impl FnOnce() -> Value,
    ) -> Value {
        let result = self.variable(ty);
        self.if_else(condition, || self.write(result, then()), || self.write(result, otherwise()));
        self.read(result)
    }

    pub fn trap_if(&self, condition: Value, fault: Fault) {
        self.if_then(condition, || self.terminate(Terminator::Trap(fault)));
    }

    /// Runs the body, and again while the value that it returns is true.
    pub fn repeat_while(&self, body: impl FnOnce() -> Value) {
        let (start, after) = (self.new_block(), self.new_block());
        self.continue_in(start);
        self.branch(body(), start, after);
        self.switch_to(after);
    }

    /// Runs the body for each `I32` from 0 up to `count`, which is not 0.
    pub fn for_each(&self, count: impl Operand, body: impl FnOnce(Value)) {
        let counter = self.variable_with(self.u32(0));
        self.repeat_while(|| {
            let index = self.read(counter);
            body(index);
            let next = self.add(index, 1);
            self.write(counter, next);
            self.lt_unsigned(next, count)
        });
    }

    /// See [`Warp`] for the arguments.
    pub fn warp(&self, op: Warp, args: &[Value]) -> Value {
        let ty = if matches!(op, Warp::Sync | Warp::Align { .. }) { Type::Void } else { Type::I32 };
        self.emit(Op::Warp(op), ty, args)
    }

    /// See [`Group`] for the arguments.
    pub fn group(&self, op: Group, args: &[Value]) -> Value {
        let ty = match op {
            Group::Barrier | Group::SubgroupBarrier => Type::Void,
            Group::Any => Type::Bool,
            _ => Type::I32,
        };
        self.emit(Op::Group(op), ty, args)
    }

    /// Without a thread count, the whole block takes part.
    pub fn barrier(
        &self,
        op: Barrier,
        number: Value,
        threads: Option<Value>,
        predicate: Option<Value>,
    ) -> Value {
        let ty = match op {
            Barrier::Sync | Barrier::Arrive => Type::Void,
            Barrier::Count => Type::I32,
            Barrier::Any => Type::Bool,
        };
        let threads = threads.unwrap_or_else(|| self.u32(0));
        let predicate = predicate.unwrap_or_else(|| self.bool(false));
        self.emit(Op::Barrier(op), ty, &[number, threads, predicate])
    }
}
