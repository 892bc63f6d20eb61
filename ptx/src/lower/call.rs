//! Calls, and how parameters and results travel.
//!
//! A `.param` variable is a slot in its function's frame. A small one is passed as its words, and
//! a large one by its local address.

use ptx_ir::abi::Fault;
use ptx_ir::{self as ir, Access, Error, Terminator, Value};

use super::Instruction;
use super::function::{Function, Home, ir_type, parts_of};
use crate::module::function_address;
use crate::syntax::{self, Local, LocalId, Operand, Space, Symbol, SymbolId, Type, Variable};

const LARGEST_BY_VALUE: u64 = 128;
const FRAME: Access = Access { space: ir::Space::Local, semantics: ir::Semantics::Weak };

fn is_by_address(formal: &Variable) -> bool {
    formal.space == Space::Parameter && !(1..=LARGEST_BY_VALUE).contains(&formal.bytes())
}

/// The values that carry a parameter or a result.
fn pieces(formal: &Variable) -> Vec<ir::Type> {
    if is_by_address(formal) {
        return vec![ir::Type::I32];
    }
    if formal.dimensions.is_empty() {
        return vec![ir_type(formal.ty); parts_of(formal).into()];
    }
    let word = if formal.align >= 8 { ir::Type::I64 } else { ir::Type::I32 };
    vec![word; formal.bytes().div_ceil(word.bytes().into()) as usize]
}

/// The types of a function's parameters and results in the IR.
pub(super) fn ir_signature(function: &syntax::Function) -> (Vec<ir::Type>, Vec<ir::Type>) {
    if function.is_kernel {
        return Default::default();
    }
    let syntax::Signature { results, parameters } = &function.signature;
    let inputs = results.iter().filter(|result| is_by_address(result)).chain(parameters);
    let outputs = results.iter().filter(|result| !is_by_address(result));
    (inputs.flat_map(pieces).collect(), outputs.flat_map(pieces).collect())
}

impl Function<'_> {
    /// The results and then the parameters, each with whether it is a result.
    fn formals(&self) -> impl Iterator<Item = (Local, &Variable, bool)> {
        let syntax::Signature { results, parameters } = &self.syntax.signature;
        let formals = (0..).zip(results.iter().chain(parameters));
        formals.map(|(id, formal)| {
            (Local { id: LocalId(id), index: 0 }, formal, (id as usize) < results.len())
        })
    }

    pub(super) fn receive_arguments(&self) -> Result<(), Error> {
        if self.syntax.is_kernel {
            return Ok(());
        }
        let mut arguments = (0..).map(|index| self.b.argument(index));
        for (local, formal, is_result) in self.formals() {
            if is_by_address(formal) {
                let home = arguments.next().map(|at| (Symbol::Local(local), Home::Passed(at)));
                self.homes.borrow_mut().extend(home);
            } else if !is_result {
                let values: Vec<Value> = arguments.by_ref().take(pieces(formal).len()).collect();
                self.scatter(local, &values)?;
            }
        }
        Ok(())
    }

    /// The values that the function returns from here.
    pub(super) fn results(&self) -> Result<Vec<Value>, Error> {
        let mut values = Vec::new();
        for (local, formal, is_result) in self.formals() {
            if is_result && !is_by_address(formal) {
                values.extend(self.gather(local, &pieces(formal))?);
            }
        }
        Ok(values)
    }

    /// Reads a `.param` variable as pieces of any types, or a register as its own parts.
    fn gather(&self, local: Local, types: &[ir::Type]) -> Result<Vec<Value>, Error> {
        let b = &self.b;
        let numbered = (0..).zip(types);
        if self.locals.variable(local).space == Space::Register {
            return Ok(numbered.map(|(n, _)| b.read(self.register(local, n as u8))).collect());
        }
        let (space, start) = self.locate(Symbol::Local(local))?;
        let access = Access::weak(space.in_ir());
        Ok(numbered.map(|(n, &ty)| b.load(access, ty, b.add(start, n * ty.bytes()))).collect())
    }

    /// The reverse of [`Self::gather`].
    fn scatter(&self, local: Local, values: &[Value]) -> Result<(), Error> {
        let b = &self.b;
        let numbered = (0..).zip(values);
        if self.locals.variable(local).space == Space::Register {
            numbered
                .for_each(|(n, &value)| self.write_register(self.register(local, n as u8), value));
            return Ok(());
        }
        let start = self.frame_address(local)?;
        numbered
            .for_each(|(n, &value)| b.store(FRAME, b.add(start, n * b.ty(value).bytes()), value));
        Ok(())
    }

    fn frame_address(&self, local: Local) -> Result<Value, Error> {
        match self.locate(Symbol::Local(local))? {
            (space, address) if space.in_ir() == ir::Space::Local => Ok(address),
            _ => Err(Error::invalid("expected a `.param` variable that the function declares")),
        }
    }

    pub(super) fn require_defined(&self, symbol: SymbolId) -> Result<(), Error> {
        if self.module.is_device_runtime(symbol) {
            return Err(Error::unsupported(format!(
                "`{}` belongs to CUDA's device runtime, and device-side launch is not supported",
                self.module.name_of(symbol)
            )));
        }
        self.module.require_defined(symbol)
    }
}

pub(super) fn call(i: &Instruction) -> Result<(), Error> {
    i.flag("uni");
    let mut next = 0;
    let mut operand = |list: bool| {
        let found = (next < i.operand_count()).then(|| i.operand(next).ok()).flatten();
        found.filter(|o| matches!(o, Operand::List(_)) == list).inspect(|_| next += 1)
    };
    let (results, callee, arguments) = (operand(true), operand(false), operand(true));
    let targets = operand(false);
    let [results, arguments] = [results, arguments].map(|list| match list {
        Some(Operand::List(operands)) => &operands[..],
        _ => &[],
    });
    match (callee, targets) {
        _ if next < i.operand_count() => Err(Error::invalid("too many operands for `call`")),
        (Some(&Operand::Symbol(Symbol::Module(callee))), _) => {
            direct(i, callee, results, arguments)
        }
        (Some(pointer), Some(targets)) => indirect(i, pointer, targets, results, arguments),
        _ => Err(Error::invalid("`call` needs a function, or a register and a prototype")),
    }
}

fn indirect(
    i: &Instruction,
    pointer: &Operand,
    targets: &Operand,
    results: &[Operand],
    arguments: &[Operand],
) -> Result<(), Error> {
    let (b, function) = (i.b, i.function);
    let callees = function.module.possible_callees(&function.locals, targets)?;
    let address = i.get(pointer, Type::U64)?;
    let is_small = b.eq(b.unpack(address, ir::Type::I32, 1), 0);
    let selector = b.select(is_small, b.unpack(address, ir::Type::I32, 0), 0);
    let cases: Vec<_> = callees.iter().map(|&f| (function_address(f), b.new_block())).collect();
    let (default, after) = (b.new_block(), b.new_block());
    b.terminate(Terminator::Switch { selector, cases: cases.clone(), default });
    for (&callee, (_, block)) in callees.iter().zip(cases) {
        b.switch_to(block);
        direct(i, callee, results, arguments)?;
        b.jump(after);
    }
    b.switch_to(default);
    b.terminate(Terminator::Trap(Fault::BadCall));
    b.switch_to(after);
    Ok(())
}

fn direct(
    i: &Instruction,
    symbol: SymbolId,
    results: &[Operand],
    arguments: &[Operand],
) -> Result<(), Error> {
    let module = i.function.module;
    let (callee, name) = (module.function(symbol)?, module.name_of(symbol));
    let signature = &callee.signature;
    if callee.is_kernel {
        return Err(Error::invalid(format!("`{name}` is a kernel, and cannot be called")));
    }
    let is_variadic = signature.parameters.last().is_some_and(|it| it.dimensions[..] == [0]);
    let has_no_variable_part = is_variadic && arguments.len() + 1 == signature.parameters.len();
    if arguments.len() != signature.parameters.len() && !has_no_variable_part
        || results.len() > signature.results.len()
    {
        return Err(Error::invalid(format!("the call does not match the signature of `{name}`")));
    }
    i.function.require_defined(symbol)?;
    let mut values = Vec::new();
    for (n, formal) in signature.results.iter().enumerate().filter(|(_, r)| is_by_address(r)) {
        match results.get(n) {
            Some(result) => values.extend(pass(i, result, formal)?),
            None => values.push(i.b.slot_address(i.b.slot(formal.bytes() as u32, formal.align))),
        }
    }
    for (argument, formal) in arguments.iter().zip(&signature.parameters) {
        values.extend(pass(i, argument, formal)?);
    }
    values.extend(has_no_variable_part.then(|| i.b.u32(0)));
    let id = i.function.program.function_id(symbol);
    let mut returned =
        i.b.emit_with_results(ir::Op::Call(id), &values, &ir_signature(callee).1).into_iter();
    for (result, formal) in results.iter().zip(&signature.results) {
        if !is_by_address(formal) {
            let values: Vec<Value> = returned.by_ref().take(pieces(formal).len()).collect();
            receive(i, result, formal, &values)?;
        }
    }
    Ok(())
}

/// The variable that an operand names, if it can be moved in the pieces of `formal`.
fn whole_variable(
    i: &Instruction,
    operand: &Operand,
    formal: &Variable,
) -> Result<Option<Local>, Error> {
    let (Operand::Symbol(Symbol::Local(local)) | Operand::Register(local, None)) = *operand else {
        return Ok(None);
    };
    let actual = i.function.locals.variable(local);
    match actual.space {
        Space::Register => {
            Ok((pieces(actual) == pieces(formal) && !is_by_address(formal)).then_some(local))
        }
        // C lets a call through an old-style declaration disagree about an integer's width.
        Space::Parameter if formal.bytes() <= actual.bytes().next_multiple_of(8) => {
            Ok((formal.ty != Type::Pred).then_some(local))
        }
        Space::Parameter => Err(Error::invalid("a `.param` variable is too small for the call")),
        _ => Ok(None),
    }
}

/// The type as which a register or a constant stands for `formal`.
fn scalar_type(formal: &Variable) -> Result<Type, Error> {
    match pieces(formal)[..] {
        [_] if formal.dimensions.is_empty() => Ok(formal.ty),
        [word] if !is_by_address(formal) => {
            Ok(if word.bits() == 64 { Type::B64 } else { Type::B32 })
        }
        _ => Err(Error::invalid("a parameter of this size needs a `.param` variable")),
    }
}

fn pass(i: &Instruction, argument: &Operand, formal: &Variable) -> Result<Vec<Value>, Error> {
    match whole_variable(i, argument, formal)? {
        Some(local) if is_by_address(formal) => Ok(vec![i.function.frame_address(local)?]),
        Some(local) => i.function.gather(local, &pieces(formal)),
        None => Ok(vec![i.get_low(argument, scalar_type(formal)?)?]),
    }
}

fn receive(
    i: &Instruction,
    result: &Operand,
    formal: &Variable,
    values: &[Value],
) -> Result<(), Error> {
    match whole_variable(i, result, formal)? {
        Some(local) => i.function.scatter(local, values),
        None if *result == Operand::Sink => Ok(()),
        None => i.set_extended(result, values[0], scalar_type(formal)?.is_signed()),
    }
}
