//! Checks the invariants that the passes and the writers rely on:
//!
//! - every reachable block has a terminator, and none jumps to the entry;
//! - the phis of a block have one argument for each predecessor;
//! - every use is dominated by its definition;
//! - every instruction has the argument and result types of its operation.

use crate::analysis::{Cfg, Dominators};
use crate::{
    Atomic, Barrier, Binary, Block, Comparison, Conversion, Error, Function, Group, Op, Space,
    Terminator, Type, Unary, Value, Warp,
};

pub fn verify(function: &Function) -> Result<(), Error> {
    let cfg = Cfg::of(function);
    let mut definitions = vec![None; function.instructions.len()];
    for &block in cfg.reverse_postorder() {
        for (position, value) in
            function[block].phis.iter().chain(&function[block].body).enumerate()
        {
            definitions[value.index()] = Some((block, position));
        }
    }
    let dominators = Dominators::of(&cfg);
    let verifier = Verifier { function, cfg: &cfg, dominators, definitions };
    cfg.reverse_postorder().iter().try_for_each(|&block| {
        let fault =
            |problem| Error::internal(format!("{problem}, in {block} of {}", function.name));
        verifier.check_block(block).map_err(fault)
    })
}

struct Verifier<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    dominators: Dominators,
    definitions: Vec<Option<(Block, usize)>>,
}

impl Verifier<'_> {
    fn is_available(&self, value: Value, block: Block, position: usize) -> bool {
        match self.definitions[value.index()] {
            Some((defining_block, defined_at)) if defining_block == block => defined_at < position,
            Some((defining_block, _)) => self.dominators.dominates(defining_block, block),
            None => self.function.as_constant(value).is_some(),
        }
    }

    fn check_block(&self, block: Block) -> Result<(), String> {
        let function = self.function;
        let data = &function[block];
        self.check_phis(block)?;
        for (position, &value) in (data.phis.len()..).zip(&data.body) {
            let blame = |problem| format!("`{}` {problem}", function.describe(value));
            if !function[value].args.iter().all(|&arg| self.is_available(arg, block, position)) {
                return Err(blame("uses a value that is not defined there".into()));
            }
            let types: Vec<Type> =
                function[value].args.iter().map(|&arg| function[arg].ty).collect();
            if !is_well_typed(function, function[value].op, function[value].ty, &types) {
                let line = function[value].location.line;
                return Err(blame(format!("from line {line} has arguments of types {types:?}")));
            }
        }
        let terminator = &data.terminator;
        let types: Vec<Type> = terminator.args().iter().map(|&arg| function[arg].ty).collect();
        let well_formed = match terminator {
            Terminator::Open => false,
            Terminator::Branch { .. } => types == [Type::Bool],
            Terminator::Switch { .. } => types == [Type::I32],
            Terminator::Return(_) => types == function.results,
            _ => true,
        };
        let available = terminator.args().iter().all(|&a| self.is_available(a, block, usize::MAX));
        if !well_formed || !available || terminator.targets().contains(&Block::ENTRY) {
            return Err(format!("bad terminator {terminator:?}"));
        }
        Ok(())
    }

    fn check_phis(&self, block: Block) -> Result<(), String> {
        let function = self.function;
        let data = &function[block];
        if data.phis.is_empty() {
            return Ok(());
        }
        let mut sources = data.phi_sources.clone();
        sources.retain(|&source| self.cfg.is_reachable(source));
        let mut predecessors = self.cfg.predecessors(block).to_vec();
        sources.sort();
        predecessors.sort();
        if sources != predecessors {
            return Err("the phis' sources are not the predecessors".into());
        }
        for &phi in &data.phis {
            let fits = |(&arg, &source): (&Value, &Block)| {
                !self.cfg.is_reachable(source)
                    || function[arg].ty == function[phi].ty
                        && self.is_available(arg, source, usize::MAX)
            };
            let args = &function[phi].args;
            if args.len() != data.phi_sources.len() || !args.iter().zip(&data.phi_sources).all(fits)
            {
                return Err(format!("bad phi `{}`", function.describe(phi)));
            }
        }
        Ok(())
    }
}

fn is_well_typed(function: &Function, op: Op, ty: Type, args: &[Type]) -> bool {
    use Type::{Bool, I32, I64, Void};
    let signature = |parameters: &[Type], result| args == parameters && ty == result;
    let storable = |ty: Type| ty.lane().is_int() || ty.lane().is_float();
    match op {
        Op::Constant(_) | Op::Phi => false,
        Op::Read(variable) => signature(&[], function.variables[variable.index()]),
        Op::Write(variable) => signature(&[function.variables[variable.index()]], Void),
        Op::Unary(Unary::Not) => args == [ty] && (ty.is_int() || ty == Bool),
        Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::ReverseBits) => {
            args == [ty] && ty.is_int()
        }
        Op::Unary(Unary::Native(_)) => signature(&[Type::F32], Type::F32),
        Op::Unary(_) => args == [ty] && ty.is_float(),
        Op::Binary(Binary::And | Binary::Or | Binary::Xor) if ty == Bool => args == [ty, ty],
        Op::Binary(op) | Op::Contractable(op) => {
            args == [ty, ty] && if op.is_float() { ty.is_float() } else { ty.is_int() }
        }
        Op::Compare(comparison) => {
            use Comparison::{FEqual, FLe, FLt, FUnordered};
            let float = matches!(comparison, FEqual | FLt | FLe | FUnordered);
            matches!(args, &[a, b] if a == b && if float { a.is_float() } else { a.is_int() })
                && ty == Bool
        }
        Op::Convert(conversion) => matches!(args, &[from] if converts(conversion, from, ty)),
        Op::Select => args == [Bool, ty, ty] && ty.lanes() == 1,
        Op::Fma => args == [ty, ty, ty] && ty.is_float(),
        Op::ExtractBits { .. } => args == [ty, I32, I32] && ty.is_int(),
        Op::InsertBits => args == [ty, ty, I32, I32] && ty.is_int(),
        Op::DotProduct { .. } => signature(&[I32, I32], I32),
        Op::BuildVector => {
            matches!(args.len(), 2 | 4 | 8) && args == vec![ty.lane(); ty.lanes() as usize]
        }
        Op::ExtractElement(lane) => {
            matches!(args, &[v] if v.lane() == ty && u32::from(lane) < v.lanes())
        }
        Op::Load(access) => {
            matches!(args, &[address] if access.space.takes(address)) && storable(ty)
        }
        Op::Store(access) => {
            matches!(args, &[address, value] if access.space.takes(address) && storable(value))
                && access.space != Space::Parameter
        }
        Op::Atomic(atomic, access) => {
            let address = args.first().copied().filter(|&address| access.space.takes(address));
            let all = [address.unwrap_or(Type::Void), ty, ty];
            let count = if atomic == Atomic::CompareExchange { 3 } else { 2 };
            let fits = if atomic == Atomic::FAdd { ty.is_float() } else { matches!(ty, I32 | I64) };
            args == &all[..count] && fits
        }
        Op::Fence { .. } | Op::Yield | Op::Warp(Warp::Converge) | Op::Group(Group::Barrier) => {
            signature(&[], Void)
        }
        Op::SlotAddress(_)
        | Op::DynamicShared
        | Op::StackPointer
        | Op::Thread(_)
        | Op::Group(Group::ActiveLanes)
        | Op::Warp(Warp::ActiveMask) => signature(&[], I32),
        Op::ToGeneric(_) => signature(&[I32], I64),
        Op::SetStackPointer | Op::Warp(Warp::Sync) | Op::Group(Group::SubgroupBarrier) => {
            signature(&[I32], Void)
        }
        Op::Implicit(implicit) => signature(&[], Type::int(implicit.size() * 8)),
        Op::Clock | Op::WorkItem(..) => signature(&[], I64),
        Op::Argument(index) => function.parameters.get(index as usize) == Some(&ty),
        Op::Call(_) => ty == Void,
        Op::RuntimeCall(service) => (args, ty) == service.signature(),
        Op::CallResult(_) => args == [Void],
        Op::Warp(Warp::Shuffle) | Op::Group(Group::Shuffle) => signature(&[I32, I32, I32], I32),
        Op::Warp(Warp::Ballot) | Op::Group(Group::Ballot) => signature(&[I32, Bool], I32),
        Op::Warp(Warp::Match | Warp::Reduce(_)) => signature(&[I32, I32], I32),
        Op::Barrier(Barrier::Sync | Barrier::Arrive) => signature(&[I32, I32, Bool], Void),
        Op::Barrier(Barrier::Count) => signature(&[I32, I32, Bool], I32),
        Op::Barrier(Barrier::Any) => signature(&[I32, I32, Bool], Bool),
        Op::Group(Group::Any) => signature(&[Bool], Bool),
        Op::Group(Group::Sum) => signature(&[I32], I32),
        Op::KernelArgument(_) => args.is_empty(),
        Op::Post => signature(&[I32], I32),
        Op::PtrAdd => signature(&[I64, I64], I64),
    }
}

fn converts(conversion: Conversion, from: Type, to: Type) -> bool {
    let integers = from.is_int() && to.is_int();
    match conversion {
        Conversion::Bitcast => {
            from.is_float() && to == from.as_int() || to.is_float() && from == to.as_int()
        }
        Conversion::Truncate => integers && to.bits() < from.bits(),
        Conversion::ZeroExtend | Conversion::SignExtend => integers && to.bits() > from.bits(),
        Conversion::FloatToFloat(_) => from.is_float() && to.is_float() && from != to,
        Conversion::SignedToFloat(_) | Conversion::UnsignedToFloat(_) => {
            from.is_int() && to.is_float()
        }
        Conversion::FloatToSigned | Conversion::FloatToUnsigned => from.is_float() && to.is_int(),
        Conversion::HalfToFloat => (from, to) == (Type::I16, Type::F32),
        Conversion::FloatToHalf => (from, to) == (Type::F32, Type::I16),
    }
}
