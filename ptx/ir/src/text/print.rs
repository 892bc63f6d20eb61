//! Prints IR. Values are numbered in the order of their definitions.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::literal::print_constant;
use super::mnemonic::Mnemonic;
use crate::{Block, Function, Op, Program, SourceLocation, Terminator, Type, Value};

impl Display for Block {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.index())
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_mnemonic())
    }
}

/// The names that a function's values have in its text.
pub struct Names<'a> {
    function: &'a Function,
    numbers: FxHashMap<Value, usize>,
}

impl<'a> Names<'a> {
    pub fn of(function: &'a Function) -> Self {
        let values = function.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.body));
        let is_named =
            |&value: &Value| function[value].ty != Type::Void || function[value].op.has_results();
        Self { function, numbers: values.copied().filter(is_named).zip(0..).collect() }
    }

    pub fn value(&self, value: Value) -> String {
        match (self.function.as_constant(value), self.numbers.get(&value)) {
            (Some(bits), _) => print_constant(self.function[value].ty, bits),
            (None, Some(number)) => format!("v{number}"),
            (None, None) => "<undefined>".into(),
        }
    }

    pub fn instruction(&self, value: Value) -> String {
        let instruction = &self.function[value];
        let result = match instruction.ty {
            Type::Void if instruction.op.has_results() => format!("{} = ", self.value(value)),
            Type::Void => String::new(),
            ty => format!("{}: {ty} = ", self.value(value)),
        };
        let location = match instruction.location {
            SourceLocation { line: 0, .. } => String::new(),
            SourceLocation { unit: 0, line } => format!(" @{line}"),
            SourceLocation { unit, line } => format!(" @{unit}/{line}"),
        };
        let operands = instruction.args.iter().map(|&arg| self.value(arg));
        format!("{result}{}{location}", with_operands(&instruction.op.to_string(), operands))
    }

    pub fn terminator(&self, terminator: &Terminator) -> String {
        let mut targets: Vec<String> = terminator.targets().iter().map(Block::to_string).collect();
        let name = match terminator {
            Terminator::Open => "open".into(),
            Terminator::Jump(_) => "jump".into(),
            Terminator::Branch { .. } => "branch".into(),
            Terminator::Switch { cases, .. } => {
                for (target, (number, _)) in targets.iter_mut().zip(cases) {
                    *target = format!("{number} -> {target}");
                }
                "switch".into()
            }
            Terminator::Return(_) => "return".into(),
            Terminator::Exit => "exit".into(),
            Terminator::Trap(fault) => format!("trap.{}", fault.to_mnemonic()),
        };
        with_operands(&name, terminator.args().iter().map(|&arg| self.value(arg)).chain(targets))
    }
}

fn with_operands(name: &str, operands: impl Iterator<Item = String>) -> String {
    format!("{name} {}", operands.collect::<Vec<_>>().join(", ")).trim_end().into()
}

fn list(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "function {}({})", self.name, list(&self.parameters))?;
        if !self.results.is_empty() {
            write!(f, " -> {}", list(&self.results))?;
        }
        writeln!(f, " {{")?;
        for (index, ty) in self.variables.iter().enumerate() {
            writeln!(f, "  var{index}: {ty}")?;
        }
        for (index, slot) in self.slots.iter().enumerate() {
            writeln!(f, "  slot{index}: {} align {}", slot.size, slot.align)?;
        }
        let names = Names::of(self);
        for block in self.block_ids() {
            let data = &self[block];
            write!(f, "{block}:")?;
            if data.no_unroll {
                write!(f, " no_unroll")?;
            }
            if !data.phis.is_empty() {
                write!(f, " from")?;
                data.phi_sources.iter().try_for_each(|source| write!(f, " {source}"))?;
            }
            writeln!(f)?;
            for &value in data.phis.iter().chain(&data.body) {
                writeln!(f, "  {}", names.instruction(value))?;
            }
            writeln!(f, "  {}", names.terminator(&data.terminator))?;
        }
        writeln!(f, "}}")
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.lock_step {
            writeln!(f, "lock_step")?;
        }
        if self.shared_bytes > 0 {
            writeln!(f, "shared {}", self.shared_bytes)?;
        }
        if self.dynamic_shared_align > 0 {
            writeln!(f, "dynamic_shared_align {}", self.dynamic_shared_align)?;
        }
        self.functions.iter().try_for_each(|function| function.fmt(f))
    }
}
