//! The sections of a SPIR-V module, and the types, constants and features that it declares.

use std::collections::BTreeSet;

use ptx_ir::Type;
use rustc_hash::FxHashMap;
use spirv::{
    AddressingModel, Capability, Decoration, LinkageType, MemoryModel, Op, SourceLanguage,
    StorageClass,
};

pub(super) type Id = u32;

/// The first version with non-uniform group operations.
const VERSION_1_3: u32 = 0x0001_0300;

#[derive(Default)]
pub(super) struct Section(Vec<u32>);

impl Section {
    pub(super) fn push(&mut self, op: Op, operands: &[u32]) {
        self.push_numbered(op as u32, operands);
    }

    pub(super) fn push_numbered(&mut self, opcode: u32, operands: &[u32]) {
        self.0.push((operands.len() as u32 + 1) << 16 | opcode);
        self.0.extend(operands);
    }
}

pub(super) fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

#[derive(Default)]
pub(super) struct Module {
    last_id: Id,
    capabilities: BTreeSet<u32>,
    extensions: BTreeSet<&'static str>,
    declared: FxHashMap<(Op, Vec<u32>), Id>,
    opencl_std: Option<Id>,
    pub(super) entry: Section,
    decorations: Section,
    globals: Section,
    imported: FxHashMap<String, Id>,
    imports: Section,
    pub(super) code: Section,
}

impl Module {
    pub(super) fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability as u32);
    }

    pub(super) fn extend(&mut self, extension: &'static str, capability: Capability) {
        self.extend_numbered(extension, capability as u32);
    }

    pub(super) fn extend_numbered(&mut self, extension: &'static str, capability: u32) {
        self.extensions.insert(extension);
        self.capabilities.insert(capability);
    }

    pub(super) fn opencl_std(&mut self) -> Id {
        let id = self.opencl_std.unwrap_or_else(|| self.id());
        *self.opencl_std.insert(id)
    }

    pub(super) fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.push(Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    /// A type, declared once.
    pub(super) fn declare(&mut self, op: Op, operands: &[u32]) -> Id {
        self.declare_after(op, &[], operands)
    }

    /// `before` are the operands that come before the result.
    fn declare_after(&mut self, op: Op, before: &[u32], operands: &[u32]) -> Id {
        let key = (op, [before, operands].concat());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.id();
        self.globals.push(op, &[before, &[id], operands].concat());
        self.declared.insert(key, id);
        id
    }

    pub(super) fn ty(&mut self, ty: Type) -> Id {
        match ty {
            Type::I8 => self.require(Capability::Int8),
            Type::I16 => self.require(Capability::Int16),
            Type::F16 => self.require(Capability::Float16),
            Type::F64 => self.require(Capability::Float64),
            Type::Vector { lanes: 8 | 16, .. } => self.require(Capability::Vector16),
            Type::Vector { lanes: 17.., .. } => {
                self.extend("SPV_INTEL_vector_compute", Capability::VectorAnyINTEL)
            }
            _ => {}
        }
        match ty {
            Type::Void => self.declare(Op::TypeVoid, &[]),
            Type::Bool => self.declare(Op::TypeBool, &[]),
            Type::F16 | Type::F32 | Type::F64 => self.declare(Op::TypeFloat, &[ty.bits()]),
            Type::Vector { lanes, .. } => {
                let lane = self.ty(ty.lane());
                self.declare(Op::TypeVector, &[lane, lanes.into()])
            }
            _ => self.declare(Op::TypeInt, &[ty.bits(), 0]),
        }
    }

    pub(super) fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare(Op::TypePointer, &[class as u32, pointee])
    }

    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> Id {
        if ty.is_vector() && bits != 0 {
            let lanes = vec![self.constant(ty.lane(), bits); ty.lanes() as usize];
            let ty = self.ty(ty);
            return self.declare_after(Op::ConstantComposite, &[ty], &lanes);
        }
        let words = [bits as u32, (bits >> 32) as u32];
        let (op, words) = match ty {
            Type::Bool if bits != 0 => (Op::ConstantTrue, &words[..0]),
            Type::Bool => (Op::ConstantFalse, &words[..0]),
            _ if ty.lanes() > 1 => (Op::ConstantNull, &words[..0]),
            _ => (Op::Constant, &words[..ty.bits().div_ceil(32) as usize]),
        };
        let ty = self.ty(ty);
        self.declare_after(op, &[ty], words)
    }

    pub(super) fn word(&mut self, value: u32) -> Id {
        self.constant(Type::I32, value.into())
    }

    pub(super) fn variable(&mut self, class: StorageClass, pointee: Id) -> Id {
        let (ty, id) = (self.pointer(class, pointee), self.id());
        let section =
            if class == StorageClass::Function { &mut self.code } else { &mut self.globals };
        section.push(Op::Variable, &[ty, id, class as u32]);
        id
    }

    /// A function that the vendor's compiler knows by this name.
    pub(super) fn import(&mut self, name: &str, result: Type, parameters: &[Type]) -> Id {
        let result = self.ty(result);
        let parameters: Vec<Id> = parameters.iter().map(|&ty| self.ty(ty)).collect();
        self.import_with_ids(name, result, &parameters)
    }

    pub(super) fn import_with_ids(&mut self, name: &str, result: Id, parameters: &[Id]) -> Id {
        if let Some(&id) = self.imported.get(name) {
            return id;
        }
        let id = self.id();
        let signature = self.declare(Op::TypeFunction, &[&[result], parameters].concat());
        let linkage = [string(name), vec![LinkageType::Import as u32]].concat();
        self.require(Capability::Linkage);
        self.decorate(id, Decoration::LinkageAttributes, &linkage);
        self.imports.push(Op::Function, &[result, id, 0, signature]);
        for &ty in parameters {
            let parameter = self.id();
            self.imports.push(Op::FunctionParameter, &[ty, parameter]);
        }
        self.imports.push(Op::FunctionEnd, &[]);
        self.imported.insert(name.into(), id);
        id
    }

    /// Inline assembly that the compiler must leave where it is.
    pub(super) fn assembly(
        &mut self,
        text: &str,
        constraints: &str,
        result: Type,
        parameters: &[Type],
    ) -> Id {
        self.extend("SPV_INTEL_inline_assembly", Capability::AsmINTEL);
        let types: Vec<Id> = [result].iter().chain(parameters).map(|&ty| self.ty(ty)).collect();
        let signature = self.declare(Op::TypeFunction, &types);
        let target = self.declare(Op::AsmTargetINTEL, &string("spir64-unknown-unknown"));
        let (operands, known) =
            ([vec![signature, target], string(text), string(constraints)].concat(), self.last_id);
        let id = self.declare_after(Op::AsmINTEL, &types[..1], &operands);
        if id > known {
            self.decorate(id, Decoration::SideEffectsINTEL, &[]);
        }
        id
    }

    /// Appends an instruction that has a result.
    pub(super) fn emit(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.push(op, &[&[ty, id], operands].concat());
        id
    }

    pub(super) fn assemble(mut self) -> Vec<u8> {
        for needed in [Capability::Addresses, Capability::Kernel, Capability::Int64] {
            self.require(needed);
        }
        let mut head = Section(vec![spirv::MAGIC_NUMBER, VERSION_1_3, 0, self.last_id + 1, 0]);
        self.capabilities.iter().for_each(|&capability| head.push(Op::Capability, &[capability]));
        self.extensions.iter().for_each(|name| head.push(Op::Extension, &string(name)));
        if let Some(id) = self.opencl_std {
            head.push(Op::ExtInstImport, &[vec![id], string("OpenCL.std")].concat());
        }
        head.push(
            Op::MemoryModel,
            &[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32],
        );
        // Only for this version does Intel's CPU compiler drop the bus lock from local atomics.
        self.entry.push(Op::Source, &[SourceLanguage::OpenCL_C as u32, 300_000]);
        let sections = [head, self.entry, self.decorations, self.globals, self.imports, self.code];
        sections.iter().flat_map(|section| &section.0).flat_map(|word| word.to_le_bytes()).collect()
    }
}
