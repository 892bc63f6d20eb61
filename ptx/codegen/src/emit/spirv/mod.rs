//! Writes SPIR-V for OpenCL.

mod arithmetic;
mod collective;
mod flush_mode;
mod frames;
mod memory;
mod module;
mod systolic;
mod uncached;
mod vectors;

use ptx_ir::analysis::{Cfg, Loops, latches};
use ptx_ir::{
    Block, Error, ErrorKind, Function, Op, RuntimeCall, Terminator, Type, Value, WorkItem,
};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{
    Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, LoopControl, Op as Spv,
};

use super::left_over;
use crate::compilation::{Finished, SharedMemory};
use crate::interface::ENTRY_POINT;
use crate::target::Target;
use memory::Arenas;
use module::{Id, Module, string};

/// An instruction holds at most 65,535 words.
const MAX_BRANCHES: usize = 16_000;

pub(crate) fn write(kernel: &Finished, target: &Target) -> Result<Vec<u8>, Error> {
    let mut module = Module::default();
    let mut services = FxHashMap::default();
    for (service, function) in &kernel.services {
        let mut emitter = Emitter::new(function, module, FxHashMap::default(), target);
        services.insert(*service, emitter.begin_service(kernel));
        emitter.body()?;
        module = emitter.module;
    }
    let mut emitter = Emitter::new(&kernel.function, module, services, target);
    let (mut id, types) = emitter.begin(kernel);
    emitter.body()?;
    if kernel.flush_mode {
        id = emitter.wrap_in_flush_mode(id, &types);
    }
    if target.takes_vectors() {
        id = emitter.wrap_in_mark(id, &types);
    }
    emitter.declare_entry(id, kernel);
    Ok(emitter.module.assemble())
}

struct Emitter<'a> {
    function: &'a Function,
    module: Module,
    labels: Vec<Id>,
    /// For each value its result, or 0 until that is needed.
    ids: Vec<Id>,
    arguments: Vec<Id>,
    built_ins: FxHashMap<WorkItem, Id>,
    arenas: Arenas,
    services: FxHashMap<RuntimeCall, Id>,
    target: &'a Target,
    rolled_loops: FxHashMap<Block, [Block; 2]>,
}

/// For each loop that is not to be unrolled, a block after it and its latch.
fn rolled_loops(function: &Function) -> FxHashMap<Block, [Block; 2]> {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let is_marked = |&header: &Block| {
        let data = &function[header];
        data.no_unroll && !matches!(data.terminator, Terminator::Switch { .. })
    };
    // A block may be the merge block of one loop only.
    let mut merges = FxHashSet::default();
    let ends = |header| {
        let (_, exit) = loops.exits(&cfg, header).find(|&(_, exit)| merges.insert(exit))?;
        Some((header, [exit, latches(&cfg, header).next()?]))
    };
    loops.headers().filter(is_marked).filter_map(ends).collect()
}

impl<'a> Emitter<'a> {
    fn new(
        function: &'a Function,
        mut module: Module,
        services: FxHashMap<RuntimeCall, Id>,
        target: &'a Target,
    ) -> Self {
        Self {
            function,
            labels: function.block_ids().map(|_| module.id()).collect(),
            module,
            ids: vec![0; function.instructions.len()],
            arguments: Vec::new(),
            built_ins: FxHashMap::default(),
            arenas: Arenas::default(),
            services,
            target,
            rolled_loops: rolled_loops(function),
        }
    }

    fn declare_function(&mut self, result: Type, types: &[Id], control: FunctionControl) -> Id {
        let module = &mut self.module;
        let result = module.ty(result);
        let signature = module.declare(Spv::TypeFunction, &[&[result], types].concat());
        let id = module.emit(Spv::Function, result, &[control.bits(), signature]);
        self.arguments =
            types.iter().map(|&ty| module.emit(Spv::FunctionParameter, ty, &[])).collect();
        id
    }

    /// The kernel's arenas follow a service's own parameters.
    fn begin_service(&mut self, kernel: &Finished) -> Id {
        let Function { parameters, results, .. } = self.function;
        let mut types: Vec<Id> = parameters.iter().map(|&ty| self.module.ty(ty)).collect();
        types.extend(Arenas::types(&mut self.module, kernel));
        let id = self.declare_function(results[0], &types, FunctionControl::DONT_INLINE);
        self.arenas = Arenas::received(kernel, &self.arguments[parameters.len()..]);
        id
    }

    fn body(&mut self) -> Result<(), Error> {
        self.function.block_ids().try_for_each(|block| self.block(block))?;
        self.module.code.push(Spv::FunctionEnd, &[]);
        Ok(())
    }

    /// Returns the function, and the types of its parameters.
    fn begin(&mut self, kernel: &Finished) -> (Id, Vec<Id>) {
        let module = &mut self.module;
        let mut types: Vec<Id> = kernel.argument_types.iter().map(|&ty| module.ty(ty)).collect();
        if kernel.shared == SharedMemory::Argument {
            types.push(memory::shared_argument_type(module));
        }
        let last_used = types.len().checked_sub(1);
        for _ in 0..kernel.spare_buffers {
            types.push(memory::byte_pointer(module, spirv::StorageClass::CrossWorkgroup));
        }
        let control = match (kernel.flush_mode, self.target.takes_vectors()) {
            (true, _) => FunctionControl::DONT_INLINE,
            (false, true) => FunctionControl::INLINE,
            (false, false) => FunctionControl::NONE,
        };

        let id = self.declare_function(Type::Void, &types, control);
        let module = &mut self.module;
        let prologue = module.id();
        module.code.push(Spv::Label, &[prologue]);
        self.arenas = Arenas::declare(module, kernel, last_used.map(|index| self.arguments[index]));
        module.code.push(Spv::Branch, &[self.labels[Block::ENTRY.index()]]);
        (id, types)
    }

    fn declare_entry(&mut self, id: Id, kernel: &Finished) {
        if kernel.large_registers {
            // Intel's compiler refuses `SPV_INTEL_maximum_registers`, but reads this.

            self.module.decorate(id, Decoration::UserSemantic, &string("num-thread-per-eu 4"));
        }
        let mut inputs: Vec<Id> = self.built_ins.values().copied().collect();
        inputs.sort_unstable();
        let entry = &mut self.module.entry;
        entry.push(
            Spv::EntryPoint,
            &[vec![ExecutionModel::Kernel as u32, id], string(ENTRY_POINT), inputs].concat(),
        );
        entry.push(Spv::ExecutionMode, &[id, ExecutionMode::ContractionOff as u32]);
        if let Some([x, y, z]) = kernel.local_size {
            entry.push(Spv::ExecutionMode, &[id, ExecutionMode::LocalSize as u32, x, y, z]);
        }
        const FLOAT4: u32 = 4 << 16 | 5;
        match kernel.lanes {
            None => {}
            Some(1) => {
                entry.push(Spv::ExecutionMode, &[id, ExecutionMode::VecTypeHint as u32, FLOAT4])
            }
            Some(lanes) => {
                entry.push(Spv::ExecutionMode, &[id, ExecutionMode::SubgroupSize as u32, lanes]);
                self.module.require(Capability::SubgroupDispatch);
            }
        }
    }

    fn id(&mut self, value: Value) -> Id {
        if self.ids[value.index()] == 0 {
            self.ids[value.index()] = match self.function[value].op {
                Op::Constant(bits) => self.module.constant(self.function[value].ty, bits),
                Op::KernelArgument(index) | Op::Argument(index) => self.arguments[index as usize],
                _ => self.module.id(),
            };
        }
        self.ids[value.index()]
    }

    /// Appends the instruction that defines a value.
    fn define(&mut self, value: Value, op: Spv, operands: &[u32]) {
        let head = [self.module.ty(self.function[value].ty), self.id(value)];
        self.module.code.push(op, &[&head, operands].concat());
    }

    fn block(&mut self, block: Block) -> Result<(), Error> {
        let data = &self.function[block];
        if data.phi_sources.len().max(data.terminator.targets().len()) > MAX_BRANCHES {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("more than {MAX_BRANCHES} branches meet at one place"),
            ));
        }
        self.module.code.push(Spv::Label, &[self.labels[block.index()]]);
        for &phi in &data.phis {
            let incoming = self.function[phi].args.iter().zip(&data.phi_sources);
            let operands: Vec<u32> = incoming
                .flat_map(|(&arg, from)| [self.id(arg), self.labels[from.index()]])
                .collect();
            self.define(phi, Spv::Phi, &operands);
        }
        if block == Block::ENTRY && self.target.takes_vectors() {
            self.save_all_registers();
        }
        data.body.iter().try_for_each(|&value| self.instruction(value))?;
        let operands: Vec<Id> = data.terminator.args().iter().map(|&it| self.id(it)).collect();
        if let Some([exit, latch]) = self.rolled_loops.get(&block) {
            let [exit, latch] = [exit, latch].map(|block| self.labels[block.index()]);
            self.module.code.push(Spv::LoopMerge, &[exit, latch, LoopControl::DONT_UNROLL.bits()]);
        }
        self.terminator(&data.terminator, operands);
        Ok(())
    }

    fn instruction(&mut self, value: Value) -> Result<(), Error> {
        let instruction = &self.function[value];
        let args: Vec<Id> = instruction.args.iter().map(|&arg| self.id(arg)).collect();
        match instruction.op {
            Op::KernelArgument(_) | Op::Argument(_) | Op::PtrAdd => {}
            Op::RuntimeCall(service) => {
                let operands = [vec![self.services[&service]], args, self.arenas.passed()];
                self.define(value, Spv::FunctionCall, &operands.concat());
            }
            Op::Unary(op) => self.unary(value, op, args[0]),
            Op::Binary(op) => self.binary(value, op, args[0], args[1]),
            Op::Compare(comparison) => {
                self.define(value, arithmetic::comparison(comparison), &args)
            }
            Op::Convert(conversion) => self.convert(value, conversion, args[0]),
            Op::Select => self.define(value, Spv::Select, &args),
            Op::Fma => self.call(value, spirv::CLOp::fma, &args),
            Op::Flushing(op) => self.flushing(value, op, args),
            Op::ExtractBits { signed: true } => {
                self.bit_instruction(value, Spv::BitFieldSExtract, &args)
            }
            Op::ExtractBits { signed: false } => {
                self.bit_instruction(value, Spv::BitFieldUExtract, &args)
            }
            Op::InsertBits => self.bit_instruction(value, Spv::BitFieldInsert, &args),
            Op::DotProduct { first_signed, second_signed } if self.target.takes_vectors() => {
                self.dot_product_in_halves(
                    value,
                    [(args[0], first_signed), (args[1], second_signed)],
                );
            }
            Op::DotProduct { first_signed, second_signed } => {
                let (first, second) = ((args[0], first_signed), (args[1], second_signed));
                self.dot_product(value, first, second, args.get(2).copied());
            }
            Op::BuildVector => self.define(value, Spv::CompositeConstruct, &args),
            Op::ExtractElement(lane) => {
                self.define(value, Spv::CompositeExtract, &[args[0], lane.into()])
            }
            Op::Load(access) => self.load(value, access, instruction.args[0]),
            Op::Store(access) => self.store(
                self.function[instruction.args[1]].ty,
                access,
                instruction.args[0],
                args[1],
            ),
            Op::Atomic(op, access) => self.atomic(value, op, access, &args),
            Op::Fence { scope, sequential } => self.fence(scope, sequential),
            Op::Group(op) => self.group(value, op, &args),
            Op::WorkItem(item, axis) => self.work_item(value, item, axis),
            Op::Clock => self.clock(value),
            Op::Vector(op) => self.vector(value, op, &args),
            op => return Err(left_over(op)),
        }
        Ok(())
    }

    fn terminator(&mut self, terminator: &Terminator, mut operands: Vec<Id>) {
        let label = |block: &Block| self.labels[block.index()];
        let op = match terminator {
            Terminator::Jump(target) => {
                operands.push(label(target));
                Spv::Branch
            }
            Terminator::Branch { then, otherwise, .. } => {
                operands.extend([label(then), label(otherwise)]);
                Spv::BranchConditional
            }
            Terminator::Switch { cases, default, .. } => {
                operands.push(label(default));
                operands.extend(cases.iter().flat_map(|(number, target)| [*number, label(target)]));
                Spv::Switch
            }
            Terminator::Return(values) if !values.is_empty() => Spv::ReturnValue,
            _ => Spv::Return,
        };
        self.module.code.push(op, &operands);
    }
}
