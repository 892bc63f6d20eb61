//! Whole vectors, for Intel's CPU runtime.
//!
//! Two things here are beyond SPIR-V, though the runtime takes them: calls of LLVM's masked accesses
//! by name, and casts of a vector of `Bool`s to its bits.

use ptx_ir::{Access, Space, Type, Value, VectorOp};
use spirv::Op as Spv;

use super::Emitter;
use super::memory::{flags, storage_class};
use super::module::Id;

/// The `spirv` crate lacks this capability and this instruction.
const MASKED_GATHER_SCATTER: u32 = 6427;
const OP_MASKED_GATHER: u32 = 6428;

/// LLVM's name for a type, as in `v8f32`.
pub(super) fn mangled(ty: Type) -> String {
    let element = format!("{}{}", if ty.lane().is_float() { 'f' } else { 'i' }, ty.lane().bits());
    if ty.is_vector() { format!("v{}{element}", ty.lanes()) } else { element }
}

impl Emitter<'_> {
    pub(super) fn vector(&mut self, value: Value, op: VectorOp, args: &[Id]) {
        let instruction = &self.function[value];
        match op {
            VectorOp::Splat => {
                let splat = self.splat(instruction.ty, args[0]);
                self.define(value, Spv::CopyObject, &[splat]);
            }
            VectorOp::Permute => {
                let indices = self.function.constant_lanes(instruction.args[1]).unwrap_or_default();
                let indices = indices.into_iter().map(|index| index as u32);
                self.define(
                    value,
                    Spv::VectorShuffle,
                    &[args[0], args[0]].into_iter().chain(indices).collect::<Vec<_>>(),
                );
            }
            VectorOp::Concat => {
                let operands: Vec<u32> =
                    args.iter().copied().chain(0..instruction.ty.lanes()).collect();
                self.define(value, Spv::VectorShuffle, &operands);
            }
            VectorOp::Extract => self.define(value, Spv::VectorExtractDynamic, args),
            VectorOp::Load(access) => self.consecutive(value, access, None),
            VectorOp::Store(access) => self.consecutive(value, access, Some(instruction.args[1])),
            VectorOp::Gather { access, scale } => self.gather(value, access, scale, args),
        }
    }

    /// Takes the even and the odd bytes as 16-bit numbers, in the form that becomes `pmaddwd`.
    pub(super) fn dot_product_in_halves(&mut self, value: Value, factors: [(Id, bool); 2]) {
        let (ty, module) = (self.function[value].ty, &mut self.module);
        let [narrow, wide] =
            [Type::I16, Type::I32].map(|it| Type::vector(it, 2 * ty.lanes() as usize));
        let (eight, [narrow, wide, result]) =
            (module.constant(narrow, 8), [narrow, wide, ty].map(|it| module.ty(it)));
        let [x, y] = factors.map(|(word, signed)| {
            let odd = module.emit(Spv::Bitcast, narrow, &[word]);
            let even = module.emit(Spv::ShiftLeftLogical, narrow, &[odd, eight]);
            let shift = if signed { Spv::ShiftRightArithmetic } else { Spv::ShiftRightLogical };
            [even, odd].map(|it| {
                let bytes = module.emit(shift, narrow, &[it, eight]);
                module.emit(Spv::SConvert, wide, &[bytes])
            })
        });
        let sums = [0, 1].map(|parity| {
            let products = module.emit(Spv::IMul, wide, &[x[parity], y[parity]]);
            let halves = [0, 1].map(|half| match ty.is_vector() {
                true => {
                    let indices = (0..ty.lanes()).map(|lane| 2 * lane + half);
                    module.emit(
                        Spv::VectorShuffle,
                        result,
                        &[products, products].into_iter().chain(indices).collect::<Vec<_>>(),
                    )
                }
                false => module.emit(Spv::CompositeExtract, result, &[products, half]),
            });
            module.emit(Spv::IAdd, result, &halves)
        });
        self.define(value, Spv::IAdd, &sums);
    }

    fn splat(&mut self, ty: Type, scalar: Id) -> Id {
        let (id, zeros) = (self.module.ty(ty), self.module.constant(ty, 0));
        let first = self.module.emit(Spv::CompositeInsert, id, &[scalar, zeros, 0]);
        self.module.emit(
            Spv::VectorShuffle,
            id,
            &[vec![first, first], vec![0; ty.lanes() as usize]].concat(),
        )
    }

    fn consecutive(&mut self, value: Value, access: Access, stored: Option<Value>) {
        let args = &self.function[value].args;
        let (ty, mask) = (self.function[stored.unwrap_or(value)].ty, args[args.len() - 1]);
        let (pointer, align) = (self.pointer(access.space, ty, args[0]), 1);
        let stored = stored.map(|it| self.id(it));
        if self.function.as_constant(mask) == Some(1) {
            return match stored {
                Some(data) => {
                    self.module.code.push(Spv::Store, &[pointer, data, flags(access), align])
                }
                None => self.define(value, Spv::Load, &[pointer, flags(access), align]),
            };
        }
        let space = match access.space {
            Space::Local => 0,
            Space::Shared => 3,
            _ => 1,
        };
        let mut operands = vec![pointer, self.module.word(align), self.id(mask)];
        let module = &mut self.module;
        let (data, suffix) = (module.ty(ty), format!("{}.p{space}", mangled(ty)));
        let mut types = vec![
            module.pointer(storage_class(access.space), data),
            module.ty(Type::I32),
            module.ty(ty.with_element(Type::Bool)),
        ];
        let position = if stored.is_some() { 0 } else { types.len() };
        types.insert(position, data);
        operands.insert(position, stored.unwrap_or_else(|| module.constant(ty, 0)));
        let (action, result) =
            if stored.is_some() { ("store", module.ty(Type::Void)) } else { ("load", data) };
        operands.insert(
            0,
            module.import_with_ids(&format!("llvm.masked.{action}.{suffix}"), result, &types),
        );
        self.define(value, Spv::FunctionCall, &operands);
    }

    fn gather(&mut self, value: Value, access: Access, scale: u8, args: &[Id]) {
        let instruction = &self.function[value];
        let (ty, wide) = (instruction.ty, instruction.ty.with_element(Type::I64));
        self.module.extend_numbered("SPV_INTEL_masked_gather_scatter", MASKED_GATHER_SCATTER);
        let start = self.pointer(access.space, Type::I8, instruction.args[0]);
        let indices =
            self.change(Spv::SConvert, args[1], self.function[instruction.args[1]].ty, wide);
        let (module, class) = (&mut self.module, storage_class(access.space));
        // LLVM finds a base and 32-bit indices only in a step over elements of the scale's size.
        let [step, element] = [Type::int(8 * u32::from(scale)), ty.lane()].map(|it| {
            let pointee = module.ty(it);
            module.pointer(class, pointee)
        });
        let [steps, elements] =
            [step, element].map(|it| module.declare(Spv::TypeVector, &[it, ty.lanes()]));
        let start = module.emit(Spv::Bitcast, step, &[start]);
        let pointers = module.emit(Spv::PtrAccessChain, steps, &[start, indices]);
        let pointers = module.emit(Spv::Bitcast, elements, &[pointers]);
        let zeros = module.constant(ty, 0);
        let operands =
            [self.module.ty(ty), self.id(value), pointers, ty.lane().bytes(), args[2], zeros];
        self.module.code.push_numbered(OP_MASKED_GATHER, &operands);
    }
}
