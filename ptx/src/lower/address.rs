//! State spaces, and the addresses of variables and of `[operands]`.

use ptx_ir::abi::Implicit;
use ptx_ir::{self as ir, Access, Error, Op, Semantics, Value};

use super::Instruction;
use super::function::{Function, Home};
use crate::limits;
use crate::module::function_address;
use crate::syntax::{Operand, Space, Symbol, Type, Variable};

/// The state space that an instruction names, or that a variable is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StateSpace {
    Generic,
    Global,
    /// Its addresses are offsets from [`Implicit::Globals`].
    Constant,
    Shared,
    /// Also the parameters of functions.
    Local,
    /// The parameters of the kernel.
    Parameter,
}

/// A finished address, ready for a load or a store.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub(super) space: ir::Space,
    /// Has the width of its space.
    pub(super) value: Value,
    /// It is in the constant space.
    pub(super) is_constant: bool,
}

impl StateSpace {
    pub(super) fn in_ir(self) -> ir::Space {
        match self {
            Self::Generic => ir::Space::Generic,
            Self::Global | Self::Constant => ir::Space::Global,
            Self::Shared => ir::Space::Shared,
            Self::Local => ir::Space::Local,
            Self::Parameter => ir::Space::Parameter,
        }
    }
}

impl Function<'_> {
    /// A variable's space and its address there, or a function's address.
    pub(super) fn locate(&self, symbol: Symbol) -> Result<(StateSpace, Value), Error> {
        let b = &self.b;
        if let Symbol::Module(symbol) = symbol {
            self.require_defined(symbol)?;
        }
        let (variable, offset) = match (self.module.variable(&self.locals, symbol), symbol) {
            (Some(variable), Symbol::Local(_)) => (variable, 0),
            (Some(variable), Symbol::Module(id)) => (variable, self.module.entry(id).offset),
            (None, Symbol::Module(id)) => {
                return Ok((StateSpace::Generic, b.u64(function_address(id).into())));
            }
            (None, Symbol::Local(_)) => return Err(Error::internal("a local is no variable")),
        };
        if variable.has_initial_state {
            return Err(Error::unsupported("texture and sampler initialisers are not supported"));
        }
        Ok(match variable.space {
            Space::Global => {
                let base = if variable.managed { Implicit::Managed } else { Implicit::Globals };
                (StateSpace::Global, b.add(b.implicit(base), offset))
            }
            Space::Constant => (StateSpace::Constant, b.u64(offset)),
            Space::Shared => (StateSpace::Shared, self.shared_address(symbol, variable)?),
            Space::Local if matches!(symbol, Symbol::Module(_)) && !self.syntax.is_kernel => {
                return Err(Error::unsupported(
                    "only a kernel can use a `.local` variable that is declared outside it",
                ));
            }
            _ => match self.kernel_parameter_offset(symbol) {
                Some(offset) => (StateSpace::Parameter, b.u32(offset)),
                None => (StateSpace::Local, self.local_address(symbol, variable)?),
            },
        })
    }

    fn kernel_parameter_offset(&self, symbol: Symbol) -> Option<u32> {
        match symbol {
            Symbol::Local(local) if self.syntax.is_kernel => {
                Some(self.program.kernel.parameters.get(local.id.0 as usize)?.offset)
            }
            _ => None,
        }
    }

    fn shared_address(&self, symbol: Symbol, variable: &Variable) -> Result<Value, Error> {
        if self.module.is_dynamic(symbol, variable) {
            return Ok(self.dynamic_shared(variable.align));
        }
        let layout = &mut self.program.state.borrow_mut().shared;
        Ok(self.b.u32(layout.place(self.symbol, symbol, variable)?))
    }

    /// Programs cast dynamic shared memory to any type, whatever alignment they declare it with.
    pub(super) fn dynamic_shared(&self, align: u32) -> Value {
        let needed = &mut self.program.state.borrow_mut().dynamic_shared_align;
        *needed = align.max(*needed).max(16);
        self.b.emit(Op::DynamicShared, ir::Type::I32, &[])
    }

    fn local_address(&self, symbol: Symbol, variable: &Variable) -> Result<Value, Error> {
        limits::check(variable.bytes(), limits::ARENA_BYTES, "bytes of local memory")?;
        let new_slot = || {
            let (size, align) = (variable.bytes() as u32, variable.align);
            // Calls move parameters in whole words, whatever their size.
            let word = if variable.space == Space::Parameter { 8 } else { 1 };
            Home::Slot(self.b.slot(size.max(1).next_multiple_of(word), align.max(word)))
        };
        let home = *self.homes.borrow_mut().entry(symbol).or_insert_with(new_slot);
        Ok(match home {
            Home::Slot(slot) => self.b.slot_address(slot),
            Home::Passed(address) => address,
        })
    }
}

impl Instruction<'_> {
    /// Takes the state space. Without one, addresses are generic.
    pub(super) fn space(&self) -> StateSpace {
        let own_parameters =
            if self.function.syntax.is_kernel { StateSpace::Parameter } else { StateSpace::Local };
        let space = self.choice(&[
            ("global", StateSpace::Global),
            ("const", StateSpace::Constant),
            ("shared", StateSpace::Shared),
            ("shared::cta", StateSpace::Shared),
            // Every launch has clusters of one block.
            ("shared::cluster", StateSpace::Shared),
            ("local", StateSpace::Local),
            ("param", own_parameters),
            ("param::func", StateSpace::Local),
            ("param::entry", StateSpace::Parameter),
        ]);
        space.unwrap_or(StateSpace::Generic)
    }

    /// Operand `n`, which is `[address]` in `space` or an element of an array.
    pub(super) fn address(&self, n: usize, space: StateSpace) -> Result<Address, Error> {
        match self.operand(n)? {
            Operand::Address(parts) if parts.len() == 1 => self.resolve(&parts[0], space),
            element @ Operand::Element(..) => self.resolve(element, space),
            _ => Err(Error::invalid(format!("operand {} must be an address in brackets", n + 1))),
        }
    }

    /// An address in `space`, without brackets. That of a variable is in the variable's own space.
    pub(super) fn resolve(&self, operand: &Operand, space: StateSpace) -> Result<Address, Error> {
        let b = self.b;
        let (space, address) = self.evaluate(operand, space)?;
        if matches!(space, StateSpace::Generic | StateSpace::Global) && b.ty(address).bits() < 64 {
            return Err(Error::invalid("a global or generic address must have 64 bits"));
        }
        let is_constant = space == StateSpace::Constant;
        let value = b.address_in(space.in_ir(), address);
        let value = if is_constant { b.add(b.implicit(Implicit::Globals), value) } else { value };
        Ok(Address { space: space.in_ir(), value, is_constant })
    }

    fn evaluate(&self, operand: &Operand, space: StateSpace) -> Result<(StateSpace, Value), Error> {
        let b = self.b;
        match operand {
            &Operand::Symbol(symbol) => self.function.locate(symbol),
            Operand::Offset(base, offset) => {
                let (space, base) = self.evaluate(base, space)?;
                let narrow = space.in_ir().address_type() == ir::Type::I32;
                let base = if narrow { b.resize_unsigned(base, ir::Type::I32) } else { base };
                Ok((space, b.add(base, *offset)))
            }
            &Operand::Element(array, ref index) => {
                let (space, base) = self.function.locate(array)?;
                let variable = self.function.module.variable(&self.function.locals, array);
                let size = variable.ok_or_else(|| Error::invalid("a function is no array"))?;
                let index = b.resize_signed(self.evaluate(index, space)?.1, b.ty(base));
                Ok((space, b.add(base, b.mul(index, size.element_bytes()))))
            }
            _ => {
                let bits = self.register_type(operand).map_or(64, Type::bits);
                let ty = match bits {
                    8 => Type::U8,
                    16 => Type::U16,
                    32 => Type::U32,
                    _ => Type::U64,
                };
                Ok((space, self.get(operand, ty)?))
            }
        }
    }

    /// What a name gives as a source: its address, or the handle in a texture or surface reference.
    pub(super) fn symbol(&self, operand: &Operand, ty: Type) -> Result<Value, Error> {
        let (space, address) = self.evaluate(operand, StateSpace::Generic)?;
        if space == StateSpace::Global && ty.bits() < 64 {
            return Err(Error::invalid("the address of a global variable has 64 bits"));
        }
        if let Operand::Symbol(symbol) = *operand
            && let Some(variable) = self.function.module.variable(&self.function.locals, symbol)
            && let Some(opaque) = variable.opaque
        {
            let semantics =
                if space == StateSpace::Global { Semantics::ReadOnly } else { Semantics::Weak };
            let handle =
                self.b.load(Access { space: space.in_ir(), semantics }, ir::Type::I64, address);
            return Ok(super::texture::mark_reference(self.b, handle, opaque));
        }
        Ok(address)
    }
}
