//! The instruction being lowered, and its modifiers.

use std::cell::Cell;

use ptx_ir::{Builder, Error, Value};

use super::dispatch::dispatch;
use super::function::Function;
use crate::syntax::{self, Operand, Type};

/// Its methods take `&self`, so that calls can nest as expressions do.
pub(super) struct Instruction<'a> {
    pub(super) b: &'a Builder,
    pub(super) function: &'a Function<'a>,
    syntax: &'a syntax::Instruction<'a>,
    /// One bit for each modifier that has been taken.
    taken: Cell<u64>,
    /// One bit for each operand that has been looked at.
    used: Cell<u64>,
}

impl<'a> Instruction<'a> {
    pub(super) fn lower(
        function: &'a Function<'a>,
        syntax: &'a syntax::Instruction<'a>,
    ) -> Result<(), Error> {
        let i = Self { b: &function.b, function, syntax, taken: 0.into(), used: 0.into() };
        match i.guard()? {
            Some(guard) if i.opcode() != "bra" => i.b.if_then(guard, || dispatch(&i))?,
            _ => dispatch(&i)?,
        }
        if let Some((_, modifier)) = i.remaining().next() {
            let message = format!("this form of `{}` cannot take `.{modifier}`", i.opcode());
            return Err(Error::unsupported(message));
        }
        if i.used.get().trailing_ones() as usize != i.operand_count() {
            return Err(Error::invalid(format!("too many operands for `{}`", i.opcode())));
        }
        Ok(())
    }

    pub(super) fn guard(&self) -> Result<Option<Value>, Error> {
        self.syntax.guard.as_ref().map(|guard| self.get(guard, Type::Pred)).transpose()
    }

    pub(super) fn opcode(&self) -> &'a str {
        self.syntax.opcode
    }

    pub(super) fn operand_count(&self) -> usize {
        self.syntax.operands.len()
    }

    /// Operands count from 0, results too.
    pub(super) fn operand(&self, n: usize) -> Result<&'a Operand<'a>, Error> {
        let operand = self.syntax.operands.get(n).filter(|_| n < 64);
        let operand = operand
            .ok_or_else(|| Error::invalid(format!("too few operands for `{}`", self.opcode())))?;
        self.used.set(self.used.get() | 1 << n);
        Ok(operand)
    }

    fn remaining(&self) -> impl Iterator<Item = (usize, &'a str)> {
        let modifiers = self.syntax.modifiers.iter().copied().enumerate();
        modifiers.filter(|(index, _)| self.taken.get() & 1 << index == 0)
    }

    /// Takes the first remaining modifier, in the order written, that `recognise` knows.
    /// Modifiers are spelled without their dot.
    pub(super) fn take<T>(&self, recognise: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, meaning) =
            self.remaining().find_map(|(n, name)| Some((n, recognise(name)?)))?;
        self.taken.set(self.taken.get() | 1 << index);
        Some(meaning)
    }

    /// Whether the modifier remains, without taking it.
    pub(super) fn has(&self, name: &str) -> bool {
        self.remaining().any(|(_, modifier)| modifier == name)
    }

    /// Takes the modifier if it is there.
    pub(super) fn flag(&self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    /// Takes `.ftz`. Before `sm_20`, single precision always flushes.
    pub(super) fn flushes(&self) -> bool {
        self.flag("ftz") || (10..20).contains(&self.function.program.kernel.architecture)
    }

    /// Takes the first modifier that is one of `names`.
    pub(super) fn one_of(&self, names: &[&str]) -> Option<&'a str> {
        self.take(|name| names.contains(&name).then_some(name))
    }

    /// Takes the first modifier that is in the table, and gives its meaning.
    pub(super) fn choice<T: Copy>(&self, table: &[(&str, T)]) -> Option<T> {
        self.take(|name| table.iter().find(|entry| entry.0 == name).map(|entry| entry.1))
    }

    /// Like [`Self::choice`], for a modifier that must be there.
    pub(super) fn require<T: Copy>(&self, table: &[(&str, T)]) -> Result<T, Error> {
        self.choice(table).ok_or_else(|| self.lacks(table.iter().map(|entry| entry.0)))
    }

    /// Like [`Self::one_of`], for a modifier that must be there.
    pub(super) fn require_one_of(&self, names: &[&str]) -> Result<&'a str, Error> {
        self.one_of(names).ok_or_else(|| self.lacks(names.iter().copied()))
    }

    fn lacks<'n>(&self, names: impl Iterator<Item = &'n str>) -> Error {
        let names: Vec<String> = names.map(|name| format!("`.{name}`")).collect();
        Error::invalid(format!("this form of `{}` needs {}", self.opcode(), names.join(" or ")))
    }

    /// The types that remain, in order, without taking them.
    pub(super) fn types(&self) -> impl Iterator<Item = Type> {
        self.remaining().filter_map(|(_, name)| Type::named(name))
    }

    /// Takes the next type.
    pub(super) fn ty(&self) -> Result<Type, Error> {
        self.take(Type::named).ok_or_else(|| {
            let unknown = self.remaining().last().map(|(_, name)| format!(", not `.{name}`"));
            Error::invalid(format!(
                "`{}` needs a type{}",
                self.opcode(),
                unknown.unwrap_or_default()
            ))
        })
    }

    /// Takes the next type, which must be one of `allowed`.
    pub(super) fn ty_among(&self, allowed: &[Type]) -> Result<Type, Error> {
        let ty = self.ty()?;
        if !allowed.contains(&ty) {
            let message = format!("this form of `{}` cannot take the type {ty}", self.opcode());
            return Err(Error::invalid(message));
        }
        Ok(ty)
    }
}
