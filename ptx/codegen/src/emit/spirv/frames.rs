//! Lays out a CPU's stack frames as [`ptx_ir::abi::frame`] says.

use ptx_ir::Type;
use ptx_ir::abi::frame;
use spirv::{FunctionControl, MemoryAccess, Op as Spv, StorageClass};

use super::Emitter;
use super::module::Id;

impl Emitter<'_> {
    /// LLVM gives a function that calls this a frame pointer, and saves all callee-saved registers.
    pub(super) fn save_all_registers(&mut self) {
        let intrinsic = self.module.import("llvm.eh.unwind.init", Type::Void, &[]);
        let void = self.module.ty(Type::Void);
        self.module.emit(Spv::FunctionCall, void, &[intrinsic]);
    }

    /// Writes a function that calls the kernel's body with the mark in its frame.
    pub(super) fn wrap_in_mark(&mut self, body: Id, types: &[Id]) -> Id {
        let wrapper = self.declare_function(Type::Void, types, FunctionControl::NONE);
        let module = &mut self.module;
        let (label, void, word) = (module.id(), module.ty(Type::Void), module.ty(Type::I64));
        let [mark, zero] =
            [frame::mark(&self.function.name), 0].map(|it| module.constant(Type::I64, it));
        module.code.push(Spv::Label, &[label]);
        let place = module.variable(StorageClass::Function, word);
        self.save_all_registers();
        let module = &mut self.module;
        module.code.push(Spv::Store, &[place, mark, MemoryAccess::VOLATILE.bits()]);
        module.emit(Spv::FunctionCall, void, &[&[body], &self.arguments[..]].concat());
        module.code.push(Spv::Store, &[place, zero, MemoryAccess::VOLATILE.bits()]);
        module.code.push(Spv::Return, &[]);
        module.code.push(Spv::FunctionEnd, &[]);
        wrapper
    }
}
