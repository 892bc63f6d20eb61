//! The text form of the IR, for people to read.

use std::fmt::{self, Display, Formatter};

use crate::{Block, Function, Op, Program, Terminator, Type, Value};

impl Display for Block {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.index())
    }
}

impl Function {
    fn operand(&self, value: Value) -> String {
        match (self[value].op, self[value].ty) {
            (Op::Constant(bits), Type::Bool) => (bits != 0).to_string(),
            (Op::Constant(bits), Type::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Op::Constant(bits), Type::F64) => format!("{:?}", f64::from_bits(bits)),
            (Op::Constant(bits), ty) => ty.signed(bits).to_string(),
            _ => format!("v{}", value.index()),
        }
    }

    fn operands(&self, values: &[Value]) -> String {
        values
            .iter()
            .map(|&value| format!(" {}", self.operand(value)))
            .collect::<Vec<_>>()
            .join(",")
    }

    pub(crate) fn describe(&self, value: Value) -> String {
        let instruction = &self[value];
        let name = match instruction.op {
            Op::Unary(op) => format!("{op:?}"),
            Op::Binary(op) => format!("{op:?}"),
            Op::Compare(op) => format!("{op:?}"),
            Op::Convert(op) => format!("{op:?}"),
            Op::Load(access) => format!("Load.{:?}.{:?}", access.space, access.semantics),
            Op::Store(access) => format!("Store.{:?}.{:?}", access.space, access.semantics),
            Op::Atomic(op, access) => {
                format!("Atomic{op:?}.{:?}.{:?}", access.space, access.semantics)
            }
            op => format!("{op:?}"),
        };
        let operands = self.operands(&instruction.args);
        match instruction.ty {
            Type::Void => format!("{name}{operands}"),
            ty => format!("v{}: {ty} = {name}{operands}", value.index()),
        }
    }

    fn describe_terminator(&self, terminator: &Terminator) -> String {
        let operands = self.operands(terminator.args());
        match terminator {
            Terminator::Jump(target) => format!("Jump {target}"),
            Terminator::Branch { then, otherwise, .. } => {
                format!("Branch{operands}, {then}, {otherwise}")
            }
            Terminator::Switch { cases, default, .. } => {
                let cases: Vec<_> = cases.iter().map(|(n, to)| format!("{n} => {to}")).collect();
                format!("Switch{operands}, {}, _ => {default}", cases.join(", "))
            }
            Terminator::Return(_) => format!("Return{operands}"),
            other => format!("{other:?}"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {} {:?} -> {:?}", self.name, self.parameters, self.results)?;
        for block in self.block_ids() {
            let data = &self[block];
            write!(f, "{block}:")?;
            if !data.phis.is_empty() {
                data.phi_sources.iter().try_for_each(|source| write!(f, " <- {source}"))?;
            }
            writeln!(f)?;
            for &value in data.phis.iter().chain(&data.body) {
                writeln!(f, "    {}", self.describe(value))?;
            }
            writeln!(f, "    {}", self.describe_terminator(&data.terminator))?;
        }
        Ok(())
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.functions.iter().try_for_each(|function| function.fmt(f))
    }
}
