//! The mode of an x86 processor in which float arithmetic takes and gives zeros for subnormals.
//! Intel's CPU runtime refuses SPIR-V's execution mode for that.

use ptx_ir::{Flushing, Op, Type, Value};
use spirv::{CLOp, FunctionControl, Op as Spv, StorageClass};

use super::Emitter;
use super::module::Id;
use super::vectors::mangled;

/// The bits FTZ and DAZ of the register MXCSR.
const FLUSH_BITS: u32 = 0x8040;

impl Emitter<'_> {
    /// Writes a function that calls the kernel's body in the mode. Only a call keeps LLVM from moving
    /// arithmetic across the change.
    pub(super) fn wrap_in_flush_mode(&mut self, body: Id, types: &[Id]) -> Id {
        let wrapper = self.declare_function(Type::Void, types, FunctionControl::INLINE);
        let module = &mut self.module;
        let (label, void, word) = (module.id(), module.ty(Type::Void), module.ty(Type::I32));
        let pointer = module.pointer(StorageClass::Function, word);
        let [save, set] = ["stmxcsr", "ldmxcsr"]
            .map(|name| module.import_with_ids(&format!("llvm.x86.sse.{name}"), void, &[pointer]));
        module.code.push(Spv::Label, &[label]);
        let [old, new] = [(); 2].map(|()| module.variable(StorageClass::Function, word));
        module.emit(Spv::FunctionCall, void, &[save, old]);
        let operands = [module.emit(Spv::Load, word, &[old]), module.word(FLUSH_BITS)];
        let mode = module.emit(Spv::BitwiseOr, word, &operands);
        module.code.push(Spv::Store, &[new, mode]);
        module.emit(Spv::FunctionCall, void, &[set, new]);
        module.emit(Spv::FunctionCall, void, &[&[body], &self.arguments[..]].concat());
        module.emit(Spv::FunctionCall, void, &[set, old]);
        module.code.push(Spv::Return, &[]);
        module.code.push(Spv::FunctionEnd, &[]);
        wrapper
    }

    /// The mode does the flushing. LLVM does not know of it, and must not fold `x * 1.0` to `x`.
    pub(super) fn flushing(&mut self, value: Value, op: Flushing, mut args: Vec<Id>) {
        let (function, ty) = (self.function, self.function[value].ty);
        let fence =
            self.module.import(&format!("llvm.arithmetic.fence.{}", mangled(ty)), ty, &[ty]);
        for (id, &arg) in args.iter_mut().zip(&function[value].args) {
            if !matches!(function[arg].op, Op::Flushing(_)) {
                let result = self.module.ty(ty);
                *id = self.module.emit(Spv::FunctionCall, result, &[fence, *id]);
            }
        }
        match op {
            Flushing::Fma => self.call(value, CLOp::fma, &args),
            Flushing::Binary(op) | Flushing::Contractable(op) => {
                self.binary(value, op, args[0], args[1])
            }
        }
    }
}
