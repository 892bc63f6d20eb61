//! Reading and writing an instruction's operands.
//!
//! `read` and `write` take an operand's number. `get` and `set` take an operand, or a part of one.
//! A value has the IR type that [`ir_type`] gives; a register takes any value of its width.

use ptx_ir::{self as ir, Error, Value};

use super::Instruction;
use super::function::{ir_type, parts_of};
use crate::syntax::{Local, Operand, Type};

const LANE_NAMES: [[&str; 2]; 4] = [["x", "r"], ["y", "g"], ["z", "b"], ["w", "a"]];

/// The lane of a vector that a selector such as `x` picks.
pub(super) fn lane_named(selector: &str) -> Option<u8> {
    LANE_NAMES.iter().position(|names| names.contains(&selector)).map(|lane| lane as u8)
}

impl<'a> Instruction<'a> {
    pub(super) fn read(&self, n: usize, ty: Type) -> Result<Value, Error> {
        self.get(self.operand(n)?, ty)
    }

    /// Operands 1 to `N`, all of one type.
    pub(super) fn sources<const N: usize>(&self, ty: Type) -> Result<[Value; N], Error> {
        let mut values = [self.read(1, ty)?; N];
        for (index, value) in values.iter_mut().enumerate().skip(1) {
            *value = self.read(index + 1, ty)?;
        }
        Ok(values)
    }

    /// `{a, b}` or a vector register. One element needs no braces.
    pub(super) fn read_vector(
        &self,
        n: usize,
        ty: Type,
        lanes: usize,
    ) -> Result<Vec<Value>, Error> {
        self.elements(self.operand(n)?, lanes)?.iter().map(|lane| self.get(lane, ty)).collect()
    }

    /// An operand that must be a constant integer.
    pub(super) fn immediate(&self, n: usize) -> Result<u64, Error> {
        match self.operand(n)? {
            Operand::Constant(constant) => constant.bits(Type::U64),
            _ => Err(Error::invalid(format!("operand {} must be a constant", n + 1))),
        }
    }

    pub(super) fn write(&self, n: usize, value: Value) -> Result<(), Error> {
        self.set(self.operand(n)?, value)
    }

    pub(super) fn write_vector(&self, n: usize, values: &[Value]) -> Result<(), Error> {
        let lanes = self.elements(self.operand(n)?, values.len())?;
        lanes.iter().zip(values).try_for_each(|(lane, &value)| self.set(lane, value))
    }

    /// The two sides of `a|b`, or a plain operand and `_`.
    pub(super) fn pair(&self, n: usize) -> Result<(&'a Operand<'a>, &'a Operand<'a>), Error> {
        Ok(match self.operand(n)? {
            Operand::Pair(sides) => (&sides[0], &sides[1]),
            single => (single, &Operand::Sink),
        })
    }

    /// The elements of a vector, however many there are. Any other operand is one element.
    pub(super) fn lanes(&self, operand: &Operand<'a>) -> Vec<Operand<'a>> {
        match *operand {
            Operand::Vector(ref elements) => elements.clone(),
            Operand::Register(register, None) => match self.declared(register).lanes {
                1 => vec![operand.clone()],
                lanes => {
                    let names = LANE_NAMES.iter().take(lanes.into());
                    names.map(|name| Operand::Register(register, Some(name[0]))).collect()
                }
            },
            _ => vec![operand.clone()],
        }
    }

    /// The elements of a vector that must have `count` of them.
    pub(super) fn elements(
        &self,
        operand: &Operand<'a>,
        count: usize,
    ) -> Result<Vec<Operand<'a>>, Error> {
        let elements = self.lanes(operand);
        if elements.len() != count {
            let found = elements.len();
            return Err(Error::invalid(format!("expected {count} elements, found {found}")));
        }
        Ok(elements)
    }

    pub(super) fn get(&self, operand: &Operand, ty: Type) -> Result<Value, Error> {
        self.fetch(operand, ty, false)
    }

    /// Like [`Self::get`], but a register may be wider than the type, as in `st` and `cvt`.
    pub(super) fn get_low(&self, operand: &Operand, ty: Type) -> Result<Value, Error> {
        self.fetch(operand, ty, true)
    }

    fn fetch(&self, operand: &Operand, ty: Type, may_be_wider: bool) -> Result<Value, Error> {
        let (b, wanted) = (self.b, ir_type(ty));
        if ty == Type::B128 {
            return Err(Error::invalid(format!("`{}` cannot take 128 bits here", self.opcode())));
        }
        let value = match operand {
            &Operand::Register(register, selector) => {
                let value = self.function.read_register(self.scalar_register(register, selector)?);
                self.check_width(register, ty.bits(), may_be_wider)?;
                value
            }
            Operand::Constant(constant) => b.constant(wanted, constant.bits(ty)?),
            Operand::Not(predicate) if ty == Type::Pred => b.not(self.get(predicate, ty)?),
            Operand::Vector(only) if only.len() == 1 => self.fetch(&only[0], ty, may_be_wider)?,
            &Operand::Special(name, selector) => super::special::read(self, name, selector)?,
            Operand::Offset(base, offset) if wanted.is_int() => {
                b.add(self.fetch(base, ty, may_be_wider)?, *offset)
            }
            Operand::Symbol(_) | Operand::Element(..) if wanted.is_int() => {
                self.symbol(operand, ty)?
            }
            _ => return Err(Error::invalid(format!("expected an operand of the type {ty}"))),
        };
        match (b.ty(value), wanted) {
            (found, _) if found == wanted => Ok(value),
            (ir::Type::Bool, _) | (_, ir::Type::Bool) => {
                Err(Error::invalid(format!("expected an operand of the type {ty}")))
            }
            _ => Ok(b.bitcast(b.resize_unsigned(b.bits_of(value), wanted.as_int()), wanted)),
        }
    }

    /// Writes a register of the value's width, or drops the value into `_`.
    pub(super) fn set(&self, operand: &Operand, value: Value) -> Result<(), Error> {
        self.assign(operand, value, None)
    }

    /// Like [`Self::set`], but a wider register gets the value extended, as in `ld` and `cvt`.
    pub(super) fn set_extended(
        &self,
        operand: &Operand,
        value: Value,
        signed: bool,
    ) -> Result<(), Error> {
        self.assign(operand, value, Some(signed))
    }

    fn assign(&self, operand: &Operand, value: Value, signed: Option<bool>) -> Result<(), Error> {
        let b = self.b;
        let (register, selector) = match operand {
            &Operand::Register(register, selector) => (register, selector),
            Operand::Vector(only) if only.len() == 1 => {
                return self.assign(&only[0], value, signed);
            }
            Operand::Sink => return Ok(()),
            _ => return Err(Error::invalid("a result must go to a register")),
        };
        let variable = self.scalar_register(register, selector)?;
        self.check_width(register, b.ty(value).bits(), signed.is_some())?;
        let ty = ir_type(self.declared(register).ty);
        if b.ty(value) == ty {
            self.function.write_register(variable, value);
        } else {
            let bits = b.resize(b.bits_of(value), ty.as_int(), signed == Some(true));
            self.function.write_register(variable, b.bitcast(bits, ty));
        }
        Ok(())
    }

    /// The low and the high half of a `.b128` register.
    pub(super) fn get_128(&self, operand: &Operand) -> Result<[Value; 2], Error> {
        if let Operand::Constant(constant) = operand {
            return Ok([self.b.u64(constant.bits(Type::B64)?), self.b.u64(0)]);
        }
        Ok(self.wide_register(operand)?.map(|half| self.b.read(half)))
    }

    pub(super) fn set_128(&self, operand: &Operand, halves: [Value; 2]) -> Result<(), Error> {
        if *operand != Operand::Sink {
            let variables = self.wide_register(operand)?;
            variables.into_iter().zip(halves).for_each(|(half, value)| self.b.write(half, value));
        }
        Ok(())
    }

    fn wide_register(&self, operand: &Operand) -> Result<[ir::Variable; 2], Error> {
        match *operand {
            Operand::Register(register, None) if self.declared(register).ty == Type::B128 => {
                Ok([0, 1].map(|half| self.function.register(register, half)))
            }
            Operand::Vector(ref only) if only.len() == 1 => self.wide_register(&only[0]),
            _ => Err(Error::invalid("expected a `.b128` register")),
        }
    }

    /// The type that a register was declared with. `None` for any other operand.
    pub(super) fn register_type(&self, operand: &Operand) -> Option<Type> {
        match *operand {
            Operand::Register(register, _) => Some(self.declared(register).ty),
            _ => None,
        }
    }

    fn declared(&self, register: Local) -> &crate::syntax::Variable {
        self.function.locals.variable(register)
    }

    fn register_name(&self, register: Local) -> String {
        let declared = self.declared(register);
        let stem = self.function.module.text_of(self.function.symbol).slice(declared.name);
        declared.range.map_or_else(|| stem.into(), |_| format!("{stem}{}", register.index))
    }

    fn scalar_register(&self, register: Local, lane: Option<&str>) -> Result<ir::Variable, Error> {
        let declared = self.declared(register);
        let part = match lane {
            None => (parts_of(declared) == 1).then_some(0),
            Some(_) if declared.lanes == 1 || declared.ty == Type::B128 => None,
            Some(lane) => lane_named(lane).filter(|&lane| lane < declared.lanes),
        };
        let part = part.ok_or_else(|| {
            let name = self.register_name(register);
            Error::invalid(match lane {
                Some(lane) => format!("`{name}` has no `.{lane}` here"),
                None => format!("`{name}` is too wide here"),
            })
        })?;
        Ok(self.function.register(register, part))
    }

    fn check_width(&self, register: Local, bits: u32, may_be_wider: bool) -> Result<(), Error> {
        let ty = self.declared(register).ty;
        if ty.bits() == bits || (may_be_wider && ty.bits() > bits && bits > 1) {
            return Ok(());
        }
        let wanted = if bits == 1 { "a predicate".into() } else { format!("{bits} bits") };
        let name = self.register_name(register);
        Err(Error::invalid(format!("`{name}` has the type {ty}, where {wanted} should be")))
    }
}
