//! Appends instructions to a function, folding what it can on the way.

mod arithmetic;
mod control;
mod fold;
mod memory;
mod vectors;

use std::cell::{Cell, Ref, RefCell, RefMut};

use crate::abi::Implicit;
use crate::{
    Block, Function, Op, SourceLocation, StackSlot, StackSlotData, Thread, Type, Value, Variable,
};

pub use memory::window;

/// Its methods take `&self`, so that calls can nest as expressions do.
pub struct Builder {
    function: RefCell<Function>,
    block: Cell<Block>,
    location: Cell<SourceLocation>,
}

/// A value, or a literal that takes the type of the operand beside it.
pub trait Operand: Copy {
    fn to_value(self, builder: &Builder, ty: Type) -> Value;
}

impl Operand for Value {
    fn to_value(self, _: &Builder, _: Type) -> Value {
        self
    }
}

macro_rules! integer_operands {
    ($($integer:ty),*) => {$(
        impl Operand for $integer {
            fn to_value(self, builder: &Builder, ty: Type) -> Value {
                builder.constant(ty, self as u64)
            }
        }
    )*};
}

integer_operands!(i32, u32, i64, u64);

impl Operand for f64 {
    fn to_value(self, builder: &Builder, ty: Type) -> Value {
        builder.float(ty, self)
    }
}

impl Builder {
    /// Starts a function, in its entry block.
    pub fn new(name: &str, parameters: Vec<Type>, results: Vec<Type>) -> Self {
        let mut function =
            Function { name: name.into(), parameters, results, ..Default::default() };
        function.add_block();
        Self::resume(function)
    }

    pub fn resume(function: Function) -> Self {
        Self {
            function: RefCell::new(function),
            block: Cell::new(Block::ENTRY),
            location: Cell::default(),
        }
    }

    pub fn finish(self) -> Function {
        self.function.into_inner()
    }

    /// The function so far. Let go of it before building more.
    pub fn function(&self) -> Ref<'_, Function> {
        self.function.borrow()
    }

    pub fn function_mut(&self) -> RefMut<'_, Function> {
        self.function.borrow_mut()
    }

    /// Sets the line that the next instructions come from.
    pub fn set_location(&self, location: SourceLocation) {
        self.location.set(location);
    }

    pub fn current_block(&self) -> Block {
        self.block.get()
    }

    /// Goes on at the end of a block's body, before its terminator if it has one.
    pub fn switch_to(&self, block: Block) {
        self.block.set(block);
    }

    /// Appends an instruction, unless a simpler value does as well.
    pub fn emit(&self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.fold(op, ty, args).unwrap_or_else(|| {
            let value = self.function_mut().create(op, ty, args, self.location.get());
            self.append(value);
            value
        })
    }

    /// A simpler value that equals this instruction, if there is one.
    pub fn fold(&self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        fold::fold(self, op, ty, args)
    }

    /// Appends an instruction that is in no block.
    pub fn append(&self, value: Value) {
        self.function_mut()[self.block.get()].body.push(value);
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function()[value].ty
    }

    pub fn op(&self, value: Value) -> Op {
        self.function()[value].op
    }

    pub fn arg(&self, value: Value, index: usize) -> Value {
        self.function()[value].args[index]
    }

    /// The bits of a constant, zero-extended.
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.function().as_constant(value)
    }

    /// A scalar with the low bits of `bits`.
    pub fn constant(&self, ty: Type, bits: u64) -> Value {
        self.function_mut().constant(ty, bits)
    }

    pub fn bool(&self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    pub fn u32(&self, value: u32) -> Value {
        self.constant(Type::I32, value.into())
    }

    pub fn u64(&self, value: u64) -> Value {
        self.constant(Type::I64, value)
    }

    pub fn float(&self, ty: Type, value: f64) -> Value {
        let bits =
            if ty.lane() == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        self.constant(ty, bits)
    }

    pub fn variable(&self, ty: Type) -> Variable {
        self.function_mut().add_variable(ty)
    }

    /// A new variable that is assigned `value` here.
    pub fn variable_with(&self, value: Value) -> Variable {
        let variable = self.variable(self.ty(value));
        self.write(variable, value);
        variable
    }

    pub fn read(&self, variable: Variable) -> Value {
        let ty = self.function().variables[variable.index()];
        self.emit(Op::Read(variable), ty, &[])
    }

    pub fn write(&self, variable: Variable, value: impl Operand) {
        let ty = self.function().variables[variable.index()];
        self.emit(Op::Write(variable), Type::Void, &[value.to_value(self, ty)]);
    }

    /// Local memory. A slot that is only accessed at constant offsets ends up in registers.
    pub fn slot(&self, size: u32, align: u32) -> StackSlot {
        let slots = &mut self.function_mut().slots;
        slots.push(StackSlotData { size, align });
        StackSlot::from_index(slots.len() - 1)
    }

    pub fn thread(&self, query: Thread) -> Value {
        self.emit(Op::Thread(query), Type::I32, &[])
    }

    pub fn lane(&self) -> Value {
        self.and(self.thread(Thread::Linear), 31)
    }

    pub fn implicit(&self, implicit: Implicit) -> Value {
        self.emit(Op::Implicit(implicit), Type::int(implicit.size() * 8), &[])
    }

    pub fn argument(&self, index: usize) -> Value {
        let ty = self.function().parameters[index];
        self.emit(Op::Argument(index as u32), ty, &[])
    }

    /// Appends an operation that [has results](Op::has_results) of these types, and returns them.
    pub fn emit_with_results(&self, op: Op, args: &[Value], results: &[Type]) -> Vec<Value> {
        let producer = self.emit(op, Type::Void, args);
        let result = |(index, &ty)| self.emit(Op::Result(index), ty, &[producer]);
        (0..).zip(results).map(result).collect()
    }
}
