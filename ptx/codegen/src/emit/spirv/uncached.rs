//! Accesses that bypass caches, by the built-in functions of Intel's GPU compiler (its
//! `IGCBiF_Intrinsics_Lsc.cl`).

use ptx_ir::{Scope, Space, Type, Value};
use spirv::{Op as Spv, StorageClass};

use super::Emitter;
use super::module::Id;

/// How the functions move a value of some size.
struct Carrier {
    /// The OpenCL C name of `in_memory`.
    name: &'static str,
    in_memory: Type,
    in_register: Type,
}

impl Carrier {
    fn of(ty: Type) -> Self {
        let (name, in_memory) = match ty.bytes() {
            1 => ("uchar", Type::I8),
            2 => ("ushort", Type::I16),
            4 => ("uint", Type::I32),
            8 => ("ulong", Type::I64),
            16 => ("uint4", Type::vector(Type::I32, 4)),
            _ => ("uint8", Type::vector(Type::I32, 8)),
        };
        Self { name, in_memory, in_register: if ty.bytes() < 4 { Type::I32 } else { in_memory } }
    }

    fn function(&self, action: &str, widening: &str) -> String {
        let suffix = if self.in_memory == self.in_register { "" } else { widening };
        format!("__builtin_IB_lsc_{action}_global_{}{suffix}", self.name)
    }
}

impl Emitter<'_> {
    pub(super) fn load_uncached(&mut self, value: Value, scope: Scope, address: Value) {
        let ty = self.function[value].ty;
        let carrier = Carrier::of(ty);
        // To the compiler the load has no effect, and it would leave a spin loop. This call emits
        // no instruction, but nothing moves past it.
        let void = self.module.ty(Type::Void);
        let barrier = self.module.import("__builtin_IB_sub_group_barrier", Type::Void, &[]);
        self.module.emit(Spv::FunctionCall, void, &[barrier]);

        let name = carrier.function("load", "_to_uint");
        let loaded = self.call_builtin(&name, &carrier, scope, address, None);
        let bits = self.change(Spv::UConvert, loaded, carrier.in_register, carrier.in_memory);
        let op = if ty == carrier.in_memory { Spv::CopyObject } else { Spv::Bitcast };
        self.define(value, op, &[bits]);
    }

    pub(super) fn store_uncached(&mut self, ty: Type, scope: Scope, address: Value, stored: Id) {
        let carrier = Carrier::of(ty);
        let bits = self.change(Spv::Bitcast, stored, ty, carrier.in_memory);
        let data = self.change(Spv::UConvert, bits, carrier.in_memory, carrier.in_register);
        let name = carrier.function("store", "_from_uint");
        self.call_builtin(&name, &carrier, scope, address, Some(data));
    }

    pub(super) fn change(&mut self, op: Spv, id: Id, from: Type, to: Type) -> Id {
        if from == to {
            return id;
        }
        let ty = self.module.ty(to);
        self.module.emit(op, ty, &[id])
    }

    /// The parameters are a pointer, an offset, the data of a store, and the caches to bypass.
    fn call_builtin(
        &mut self,
        name: &str,
        carrier: &Carrier,
        scope: Scope,
        address: Value,
        data: Option<Id>,
    ) -> Id {
        const BYPASS_L1_AND_L3: u32 = 1;
        const BYPASS_L1: u32 = 2;
        let control = if scope == Scope::System { BYPASS_L1_AND_L3 } else { BYPASS_L1 };
        let pointer = self.pointer(Space::Global, carrier.in_memory, address);
        let module = &mut self.module;
        let (word, pointee) = (module.ty(Type::I32), module.ty(carrier.in_memory));
        let mut types = vec![module.pointer(StorageClass::CrossWorkgroup, pointee), word, word];
        let mut args = vec![pointer, module.word(0), module.word(control)];
        let mut result = module.ty(carrier.in_register);
        if let Some(data) = data {
            types.insert(2, result);
            args.insert(2, data);
            result = module.ty(Type::Void);
        }
        args.insert(0, module.import_with_ids(name, result, &types));
        module.emit(Spv::FunctionCall, result, &args)
    }
}
