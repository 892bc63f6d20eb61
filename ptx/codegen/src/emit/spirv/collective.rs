//! Work-item queries, and operations of work-groups and sub-groups.

use ptx_ir::{Binary, Group, Type, Value, WorkItem};
use spirv::{
    BuiltIn, Capability, Decoration, GroupOperation, MemorySemantics, Op as Spv, Scope,
    StorageClass,
};

use super::Emitter;
use super::memory::all_memory;
use super::module::Id;

impl Emitter<'_> {
    pub(super) fn work_item(&mut self, value: Value, item: WorkItem, axis: u8) {
        let module = &mut self.module;
        let triple = module.ty(Type::vector(Type::I64, 3));
        let variable = *self.built_ins.entry(item).or_insert_with(|| {
            let built_in = match item {
                WorkItem::LocalId => BuiltIn::LocalInvocationId,
                WorkItem::GroupId => BuiltIn::WorkgroupId,
                WorkItem::GroupCount => BuiltIn::NumWorkgroups,
            };
            let variable = module.variable(StorageClass::Input, triple);
            module.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
            module.decorate(variable, Decoration::Constant, &[]);
            variable
        });
        let all = module.emit(Spv::Load, triple, &[variable]);
        self.define(value, Spv::CompositeExtract, &[all, axis.into()]);
    }

    /// `OpReadClockKHR` would do, but older validators take a module that has it for a shader.
    pub(super) fn clock(&mut self, value: Value) {
        let name = match self.target.features.clock {
            true => "_Z20clock_read_sub_groupv",
            false => "__builtin_IB_read_cycle_counter",
        };
        let function = self.module.import(name, Type::I64, &[]);
        self.define(value, Spv::FunctionCall, &[function]);
    }

    pub(super) fn group(&mut self, value: Value, op: Group, args: &[Id]) {
        let whole = matches!(op, Group::Barrier | Group::Any | Group::Sum);
        let scope = self.module.word(if whole { Scope::Workgroup } else { Scope::Subgroup } as u32);
        match op {
            Group::Barrier | Group::SubgroupBarrier => {
                let semantics = self.module.word(all_memory(MemorySemantics::ACQUIRE_RELEASE));
                self.module.code.push(Spv::ControlBarrier, &[scope, scope, semantics]);
            }
            Group::Any => {
                self.module.require(Capability::Groups);
                self.define(value, Spv::GroupAny, &[scope, args[0]]);
            }
            Group::Sum => {
                self.module.require(Capability::Groups);
                self.define(
                    value,
                    Spv::GroupIAdd,
                    &[scope, GroupOperation::Reduce as u32, args[0]],
                );
            }
            Group::Rearrange(order) => self.rearrange(value, order, args[0]),
            Group::Systolic { rows, columns } => self.systolic(value, rows, columns, args),
            Group::Reduce(op) => {
                let op = match op {
                    Binary::And => Spv::GroupNonUniformBitwiseAnd,
                    Binary::Or => Spv::GroupNonUniformBitwiseOr,
                    Binary::Xor => Spv::GroupNonUniformBitwiseXor,
                    Binary::MinSigned => Spv::GroupNonUniformSMin,
                    Binary::MinUnsigned => Spv::GroupNonUniformUMin,
                    Binary::MaxSigned => Spv::GroupNonUniformSMax,
                    Binary::MaxUnsigned => Spv::GroupNonUniformUMax,
                    Binary::FAdd => Spv::GroupNonUniformFAdd,
                    _ => Spv::GroupNonUniformIAdd,
                };
                self.module.require(Capability::GroupNonUniformArithmetic);
                self.define(value, op, &[scope, GroupOperation::Reduce as u32, args[0]]);
            }
            Group::Shuffle => {
                self.module.require(Capability::GroupNonUniformShuffle);
                self.define(value, Spv::GroupNonUniformShuffle, &[scope, args[1], args[2]]);
            }
            Group::Ballot | Group::ActiveLanes => {
                self.module.require(Capability::GroupNonUniformBallot);
                let predicate =
                    args.get(1).copied().unwrap_or_else(|| self.module.constant(Type::Bool, 1));
                let words = self.module.ty(Type::vector(Type::I32, 4));
                let ballot =
                    self.module.emit(Spv::GroupNonUniformBallot, words, &[scope, predicate]);
                self.define(value, Spv::CompositeExtract, &[ballot, 0]);
            }
        }
    }
}
