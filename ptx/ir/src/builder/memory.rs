//! The builder's memory accesses. Each is aligned to its whole size, as in PTX.

use crate::{Access, Atomic, Builder, Op, Scope, Space, StackSlot, Type, Value};

/// Where a space starts among generic addresses. No real memory lies there.
pub fn window(space: Space) -> Option<u64> {
    match space {
        Space::Shared => Some(0x7ff1 << 48),
        Space::Local => Some(0x7ff2 << 48),
        _ => None,
    }
}

impl Space {
    pub fn address_type(self) -> Type {
        if matches!(self, Self::Generic | Self::Global) { Type::I64 } else { Type::I32 }
    }

    /// A late pass may extend the offsets into an arena.
    pub(crate) fn takes(self, address: Type) -> bool {
        address == self.address_type() || address == Type::I64 && self != Self::Parameter
    }
}

impl Builder {
    /// Every access cuts or extends its address to the width of its space.
    pub fn load(&self, access: Access, ty: Type, address: Value) -> Value {
        self.emit(Op::Load(access), ty, &[self.address_in(access.space, address)])
    }

    pub fn store(&self, access: Access, address: Value, value: Value) {
        self.emit(Op::Store(access), Type::Void, &[self.address_in(access.space, address), value]);
    }

    pub fn atomic(&self, op: Atomic, access: Access, address: Value, value: Value) -> Value {
        let address = self.address_in(access.space, address);
        self.emit(Op::Atomic(op, access), self.ty(value), &[address, value])
    }

    /// Gives the old value, which equals `expected` if the swap was made.
    pub fn compare_exchange(
        &self,
        access: Access,
        address: Value,
        expected: Value,
        value: Value,
    ) -> Value {
        let args = [self.address_in(access.space, address), value, expected];
        self.emit(Op::Atomic(Atomic::CompareExchange, access), self.ty(value), &args)
    }

    /// Replaces an `I32` or `I64` by a function of itself, atomically, and gives the old value.
    pub fn atomic_update(
        &self,
        access: Access,
        ty: Type,
        address: Value,
        update: impl FnOnce(Value) -> Value,
    ) -> Value {
        let seen = self.variable_with(self.load(access, ty, address));
        self.repeat_while(|| {
            let expected = self.read(seen);
            let found = self.compare_exchange(access, address, expected, update(expected));
            self.write(seen, found);
            self.ne(found, expected)
        });
        self.read(seen)
    }

    /// `base` plus an unsigned `I32`.
    pub fn offset_by(&self, base: Value, offset: Value) -> Value {
        self.add(base, self.resize_unsigned(offset, self.ty(base)))
    }

    pub fn fence(&self, scope: Scope, sequential: bool) {
        self.emit(Op::Fence { scope, sequential }, Type::Void, &[]);
    }

    pub fn slot_address(&self, slot: StackSlot) -> Value {
        self.emit(Op::SlotAddress(slot), Type::I32, &[])
    }

    /// PTX's `cvta`.
    pub fn generic_address(&self, space: Space, address: Value) -> Value {
        let address = self.address_in(space, address);
        match space {
            Space::Generic | Space::Global => address,
            _ => self.emit(Op::ToGeneric(space), Type::I64, &[address]),
        }
    }

    /// An address cut or extended to the width of a space. For a generic address in the global,
    /// shared or local space, this is PTX's `cvta.to`.
    pub fn address_in(&self, space: Space, address: Value) -> Value {
        self.resize_unsigned(address, space.address_type())
    }

    /// Whether a generic address is in the shared or the local space; for any other, in neither.
    pub fn is_in_space(&self, space: Space, address: Value) -> Value {
        match window(space) {
            Some(start) => self.eq(self.unpack(address, Type::I32, 1), start >> 32),
            None => {
                let shared = self.is_in_space(Space::Shared, address);
                self.not(self.or(shared, self.is_in_space(Space::Local, address)))
            }
        }
    }

    /// A vector for a store; one scalar stays as it is.
    pub fn build_vector(&self, lanes: &[Value]) -> Value {
        match lanes {
            [scalar] => *scalar,
            _ => self.emit(Op::BuildVector, Type::vector(self.ty(lanes[0]), lanes.len()), lanes),
        }
    }

    /// The elements of a loaded vector, or the one scalar.
    pub fn lanes_of(&self, vector: Value) -> Vec<Value> {
        match self.ty(vector) {
            ty @ Type::Vector { lanes, .. } => (0..lanes)
                .map(|lane| self.emit(Op::ExtractElement(lane), ty.lane(), &[vector]))
                .collect(),
            _ => vec![vector],
        }
    }
}
