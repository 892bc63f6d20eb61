//! One function's registers, variables and labels, and the walk over its statements.

use std::cell::{OnceCell, RefCell};

use ptx_ir::{self as ir, Block, Builder, Error, SourceLocation, Terminator, Value};
use rustc_hash::FxHashMap;

use super::{Instruction, Program, call};
use crate::Module;
use crate::syntax::{self, Label, LabelId, Local, Locals, Operand, Statement, SymbolId, Type};

pub(super) struct Function<'a> {
    pub(super) b: Builder,
    pub(super) program: &'a Program<'a>,
    pub(super) module: &'a Module,
    pub(super) symbol: SymbolId,
    pub(super) syntax: &'a syntax::Function,
    pub(super) locals: Locals,
    /// By register and part: a lane of a vector, or a half of 128 bits.
    registers: RefCell<FxHashMap<(Local, u8), ir::Variable>>,
    /// What each register was last given, and in which block.
    latest: RefCell<FxHashMap<ir::Variable, (Block, Value)>>,
    pub(super) homes: RefCell<FxHashMap<syntax::Symbol, Home>>,
    blocks: RefCell<FxHashMap<LabelId, Block>>,
    carry: OnceCell<ir::Variable>,
    /// The stack pointer on entry, in a function that moves it.
    pub(super) entry_stack: Option<Value>,
}

/// Where in local memory a `.local` or `.param` variable is.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Slot(ir::StackSlot),
    /// In the caller's frame, at this address.
    Passed(Value),
}

/// The IR type that holds a value of a PTX type. Narrow and packed floats are kept as their bits.
pub(super) fn ir_type(ty: Type) -> ir::Type {
    match ty {
        Type::Pred => ir::Type::Bool,
        Type::F32 => ir::Type::F32,
        Type::F64 => ir::Type::F64,
        _ => ir::Type::int(ty.bits()),
    }
}

/// How many IR values a register takes.
pub(super) fn parts_of(register: &syntax::Variable) -> u8 {
    register.lanes * if register.ty == Type::B128 { 2 } else { 1 }
}

pub(super) fn lower(program: &Program, symbol: SymbolId) -> Result<ir::Function, Error> {
    let module = program.module;
    let syntax = module.function(symbol)?;
    if syntax.needs_cluster {
        return Err(Error::unsupported("clusters of blocks are not supported"));
    }
    let mut statements = Vec::new();
    let locals = module.parse_body(symbol, |statement| statements.push(statement))?;
    let (parameters, results) = call::ir_signature(syntax);
    let b = Builder::new(module.name_of(symbol), parameters, results);
    if module.is_in_library(symbol) {
        crate::library::build(&b, module.name_of(symbol));
        return Ok(b.finish());
    }
    let allocates = |s: &Statement| matches!(s, Statement::Instruction(i) if i.opcode == "alloca");
    let entry_stack =
        statements.iter().any(allocates).then(|| b.emit(ir::Op::StackPointer, ir::Type::I32, &[]));
    let function = Function {
        b,
        program,
        module,
        symbol,
        syntax,
        locals,
        registers: RefCell::default(),
        latest: RefCell::default(),
        homes: RefCell::default(),
        blocks: RefCell::default(),
        carry: OnceCell::new(),
        entry_stack,
    };
    function.receive_arguments()?;
    for statement in statements {
        function.statement(&statement)?;
    }
    if !function.b.is_terminated() {
        function.leave()?;
    }
    Ok(function.b.finish())
}

impl Function<'_> {
    fn statement(&self, statement: &Statement) -> Result<(), Error> {
        let b = &self.b;
        match statement {
            Statement::Label(label) => b.continue_in(self.block(*label)),
            Statement::NoUnroll => {
                let block = b.current_block();
                b.function_mut()[block].no_unroll = true;
            }
            Statement::Instruction(instruction) => {
                if b.is_terminated() {
                    b.switch_to(b.new_block());
                }
                let unit = self.module.entry(self.symbol).unit;
                b.set_location(SourceLocation { unit, line: instruction.position.line });
                let text = self.module.text_of(self.symbol);
                Instruction::lower(self, instruction)
                    .map_err(|error| text.blame(instruction.position, error))?;
            }
        }
        Ok(())
    }

    fn block(&self, label: LabelId) -> Block {
        *self.blocks.borrow_mut().entry(label).or_insert_with(|| self.b.new_block())
    }

    /// The block that starts at a label.
    pub(super) fn target(&self, operand: &Operand) -> Result<Block, Error> {
        if let Operand::Label(mention) = *operand
            && let (label, Label::Code) = self.locals.target(mention)
        {
            return Ok(self.block(label));
        }
        Err(Error::invalid("expected the label of an instruction"))
    }

    pub(super) fn register(&self, register: Local, part: u8) -> ir::Variable {
        let create = || self.b.variable(ir_type(self.locals.variable(register).ty));
        *self.registers.borrow_mut().entry((register, part)).or_insert_with(create)
    }

    /// Within a block this is the value written, so that a lowering can see where it came from.
    pub(super) fn read_register(&self, register: ir::Variable) -> Value {
        match self.latest.borrow().get(&register) {
            Some(&(block, value)) if block == self.b.current_block() => value,
            _ => self.b.read(register),
        }
    }

    pub(super) fn write_register(&self, register: ir::Variable, value: Value) {
        self.latest.borrow_mut().insert(register, (self.b.current_block(), value));
        self.b.write(register, value);
    }

    /// The flag that `add.cc` and its kin pass on.
    pub(super) fn carry(&self) -> ir::Variable {
        *self.carry.get_or_init(|| self.b.variable(ir::Type::Bool))
    }

    /// Returns from the function.
    pub(super) fn leave(&self) -> Result<(), Error> {
        let results = self.results()?;
        if let Some(pointer) = self.entry_stack {
            self.b.emit(ir::Op::SetStackPointer, ir::Type::Void, &[pointer]);
        }
        self.b.terminate(Terminator::Return(results));
        Ok(())
    }
}
