//! Loads, stores, atomics and fences. All memory is addressed by byte offsets.

use ptx_ir::{
    Access, Atomic, Binary, Function, Instruction, Op, Scope, Semantics, Space, Type, Value,
};
use spirv::{Capability, Decoration, MemoryAccess, MemorySemantics, Op as Spv, StorageClass};

use super::Emitter;
use super::module::{Id, Module};
use crate::compilation::{ARENA_ALIGN, Finished, SharedMemory};
use crate::target::Caches;

/// Byte pointers to the starts of shared and local memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Arenas {
    shared: Id,
    local: Id,
}

/// A type whose size and alignment are an arena's.
fn arena_unit(module: &mut Module) -> Id {
    module.ty(Type::vector(Type::I64, ARENA_ALIGN as usize / 8))
}

pub(super) fn shared_argument_type(module: &mut Module) -> Id {
    let unit = arena_unit(module);
    module.pointer(StorageClass::Workgroup, unit)
}

pub(super) fn byte_pointer(module: &mut Module, class: StorageClass) -> Id {
    let byte = module.ty(Type::I8);
    module.pointer(class, byte)
}

impl Arenas {
    /// The arenas that exist, as a service is passed them.
    pub(super) fn passed(self) -> Vec<Id> {
        [self.shared, self.local].into_iter().filter(|&arena| arena != 0).collect()
    }

    pub(super) fn types(module: &mut Module, kernel: &Finished) -> Vec<Id> {
        let shared = (kernel.shared != SharedMemory::Unused).then_some(StorageClass::Workgroup);
        let local = kernel.local_bytes().map(|_| StorageClass::Function);
        shared.into_iter().chain(local).map(|class| byte_pointer(module, class)).collect()
    }

    pub(super) fn received(kernel: &Finished, passed: &[Id]) -> Self {
        Self {
            shared: if kernel.shared == SharedMemory::Unused { 0 } else { passed[0] },
            local: kernel.local_bytes().map_or(0, |_| passed[passed.len() - 1]),
        }
    }

    pub(super) fn declare(
        module: &mut Module,
        kernel: &Finished,
        last_argument: Option<Id>,
    ) -> Self {
        let mut array = |class, bytes: u32| {
            let operands = [module.ty(Type::I8), module.word(bytes.next_multiple_of(ARENA_ALIGN))];
            let ty = module.declare(Spv::TypeArray, &operands);
            let variable = module.variable(class, ty);
            module.decorate(variable, Decoration::Alignment, &[ARENA_ALIGN]);
            variable
        };
        let local = kernel.local_bytes().map(|bytes| array(StorageClass::Function, bytes));
        let shared = match kernel.shared {
            SharedMemory::Unused => None,
            SharedMemory::Variable { bytes } => Some(array(StorageClass::Workgroup, bytes)),
            SharedMemory::Argument => last_argument,
        };
        let mut as_bytes = |class, start: Option<Id>| {
            start.map_or(0, |start| {
                let ty = byte_pointer(module, class);
                module.emit(Spv::Bitcast, ty, &[start])
            })
        };
        Self {
            shared: as_bytes(StorageClass::Workgroup, shared),
            local: as_bytes(StorageClass::Function, local),
        }
    }
}

pub(super) fn storage_class(space: Space) -> StorageClass {
    match space {
        Space::Shared => StorageClass::Workgroup,
        Space::Local => StorageClass::Function,
        _ => StorageClass::CrossWorkgroup,
    }
}

fn spirv_scope(scope: Scope) -> spirv::Scope {
    match scope {
        Scope::Block => spirv::Scope::Workgroup,
        Scope::Device => spirv::Scope::Device,
        Scope::System => spirv::Scope::CrossDevice,
    }
}

pub(super) fn all_memory(order: MemorySemantics) -> u32 {
    (order | MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY).bits()
}

impl Emitter<'_> {
    pub(super) fn pointer(&mut self, space: Space, ty: Type, address: Value) -> Id {
        let class = storage_class(space);
        let (start, offset) = match space {
            Space::Shared => (self.arenas.shared, address),
            Space::Local => (self.arenas.local, address),
            _ => {
                let parts = &self.function[address].args;
                let (pointer, base) = (byte_pointer(&mut self.module, class), self.id(parts[0]));
                (self.module.emit(Spv::ConvertUToPtr, pointer, &[base]), parts[1])
            }
        };
        let (bytes, elements) = split_offset(self.function, offset, ty);
        let mut pointer = start;
        if let Some(bytes) = bytes {
            pointer = self.step(class, Type::I8, pointer, bytes);
        }
        if ty != Type::I8 {
            let pointee = self.module.ty(ty);
            let typed = self.module.pointer(class, pointee);
            pointer = self.module.emit(Spv::Bitcast, typed, &[pointer]);
        }
        elements.map_or(pointer, |elements| self.step(class, ty, pointer, elements))
    }

    fn step(&mut self, class: StorageClass, ty: Type, from: Id, count: Value) -> Id {
        let (mut id, pointee) = (self.id(count), self.module.ty(ty));
        if self.function[count].ty != Type::I64 {
            let wide = self.module.ty(Type::I64);
            id = self.module.emit(Spv::SConvert, wide, &[id]);
        }
        let pointer = self.module.pointer(class, pointee);
        self.module.emit(Spv::PtrAccessChain, pointer, &[from, id])
    }

    /// The pointer, scope and semantics of a relaxed atomic operation.
    fn atomic_operands(&mut self, access: Access, ty: Type, address: Value) -> [Id; 3] {
        if ty == Type::I64 {
            self.module.require(Capability::Int64Atomics);
        }
        let scope = spirv_scope(access.scope());
        [
            self.pointer(access.space, ty, address),
            self.module.word(scope as u32),
            self.module.word(0),
        ]
    }

    fn names_caches(&self, access: Access) -> bool {
        matches!(access.semantics, Semantics::Uncached(_))
            && self.target.features.caches == Caches::Controlled
    }

    pub(super) fn load(&mut self, value: Value, access: Access, address: Value) {
        if self.names_caches(access) {
            return self.load_uncached(value, access.scope(), address);
        }
        let ty = self.function[value].ty;
        if must_be_atomic(access, ty) {
            let operands = self.atomic_operands(access, ty, address);
            return self.define(value, Spv::AtomicLoad, &operands);
        }
        let pointer = self.pointer(access.space, ty, address);
        self.define(value, Spv::Load, &[pointer, flags(access), ty.bytes()]);
    }

    pub(super) fn store(&mut self, ty: Type, access: Access, address: Value, stored: Id) {
        if self.names_caches(access) {
            return self.store_uncached(ty, access.scope(), address, stored);
        }
        if must_be_atomic(access, ty) {
            let [pointer, scope, semantics] = self.atomic_operands(access, ty, address);
            return self.module.code.push(Spv::AtomicStore, &[pointer, scope, semantics, stored]);
        }
        let pointer = self.pointer(access.space, ty, address);
        self.module.code.push(Spv::Store, &[pointer, stored, flags(access), ty.bytes()]);
    }

    pub(super) fn atomic(&mut self, value: Value, op: Atomic, access: Access, args: &[Id]) {
        let ty = self.function[value].ty;
        let mut operands = self.atomic_operands(access, ty, self.function[value].args[0]).to_vec();
        let op = match op {
            Atomic::Add => Spv::AtomicIAdd,
            Atomic::And => Spv::AtomicAnd,
            Atomic::Or => Spv::AtomicOr,
            Atomic::Xor => Spv::AtomicXor,
            Atomic::MinSigned => Spv::AtomicSMin,
            Atomic::MinUnsigned => Spv::AtomicUMin,
            Atomic::MaxSigned => Spv::AtomicSMax,
            Atomic::MaxUnsigned => Spv::AtomicUMax,
            Atomic::Exchange => Spv::AtomicExchange,
            Atomic::CompareExchange => {
                operands.push(self.module.word(0));
                Spv::AtomicCompareExchange
            }
            Atomic::FAdd => {
                let double = ty == Type::F64;
                let needed = if double {
                    Capability::AtomicFloat64AddEXT
                } else {
                    Capability::AtomicFloat32AddEXT
                };
                self.module.extend("SPV_EXT_shader_atomic_float_add", needed);
                Spv::AtomicFAddEXT
            }
        };
        operands.extend(&args[1..]);
        self.define(value, op, &operands);
    }

    pub(super) fn fence(&mut self, scope: Scope, sequential: bool) {
        let scope = spirv_scope(scope);
        let order = if sequential {
            MemorySemantics::SEQUENTIALLY_CONSISTENT
        } else {
            MemorySemantics::ACQUIRE_RELEASE
        };
        let operands = [self.module.word(scope as u32), self.module.word(all_memory(order))];
        self.module.code.push(Spv::MemoryBarrier, &operands);
    }
}

/// An offset as bytes plus elements. Intel's CPU compiler finds consecutive accesses only in the
/// latter.
fn split_offset(function: &Function, offset: Value, ty: Type) -> (Option<Value>, Option<Value>) {
    let elements = |value: Value| {
        let Instruction { op, args, .. } = &function[value];
        let is_scaled = *op == Op::Binary(Binary::Mul)
            && function[value].ty == Type::I64
            && function.as_constant(args[1]) == Some(ty.bytes().into());
        is_scaled.then(|| args[0])
    };
    let terms = match function[offset].args[..] {
        [a, b] if function[offset].op == Op::Binary(Binary::Add) => {
            vec![(Some(a), b), (Some(b), a)]
        }
        _ => vec![(None, offset)],
    };
    let split = terms.into_iter().find_map(|(rest, term)| Some((rest, Some(elements(term)?))));
    split.unwrap_or((Some(offset), None))
}

/// A volatile access alone may be served by a cache that other blocks do not see.
fn must_be_atomic(access: Access, ty: Type) -> bool {
    access.is_racy() && access.space == Space::Global && matches!(ty, Type::I32 | Type::I64)
}

pub(super) fn flags(access: Access) -> u32 {
    let volatile = if access.is_volatile() { MemoryAccess::VOLATILE } else { MemoryAccess::NONE };
    (MemoryAccess::ALIGNED | volatile).bits()
}
