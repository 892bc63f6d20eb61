//! The argument and result types of each operation.

use crate::matrix::Matrix;
use crate::*;

pub(super) fn is_well_typed(function: &Function, op: Op, ty: Type, args: &[Type]) -> bool {
    use Type::{Bool, F32, I32, I64, Void};
    if let Some(well_typed) = check_vectors(function, op, ty, args) {
        return well_typed;
    }
    let signature = |parameters: &[Type], result| args == parameters && ty == result;
    let storable = |ty: Type| ty.lane().is_int() || ty.lane().is_float();
    match op {
        Op::Constant(_) | Op::Phi => false,
        Op::Read(variable) => {
            args.is_empty() && function.variables.get(variable.index()) == Some(&ty)
        }
        Op::Write(variable) => {
            function.variables.get(variable.index()).is_some_and(|&held| signature(&[held], Void))
        }
        Op::SlotAddress(slot) => slot.index() < function.slots.len() && signature(&[], I32),
        Op::Approx { function: Approx::Divide | Approx::DivideFast, .. } => {
            signature(&[F32; 2], F32)
        }
        Op::Approx { .. } => signature(&[F32], F32),
        Op::MBarrier(MBarrier::Init) => signature(&[I32; 2], Void),
        Op::MBarrier(MBarrier::Arrive) => signature(&[I32; 4], I64),
        Op::MBarrier(MBarrier::Test) => signature(&[I32; 2], Bool),
        Op::MBarrier(MBarrier::TokenParity | MBarrier::TokenPending) => signature(&[I64], I32),
        Op::Matrix(op) => signature(&matrix_parameters(op, args.len()), Void),
        Op::Texture(op) => ty == Void && fits_texture(op, args),
        Op::TextureSize(_) => signature(&[I64, I32], I32),
        Op::Unary(Unary::Not) => args == [ty] && (ty.is_int() || ty == Bool),
        Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::ReverseBits) => {
            args == [ty] && ty.is_int()
        }
        Op::Unary(Unary::Likely) => signature(&[Bool], Bool),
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
        Op::Select => args == [Bool, ty, ty] && !ty.is_vector(),
        Op::Fma => args == [ty, ty, ty] && ty.is_float(),
        Op::Flushing(Flushing::Fma) => signature(&[F32; 3], F32),
        Op::Flushing(Flushing::Binary(op) | Flushing::Contractable(op)) => {
            matches!(op, Binary::FAdd | Binary::FSub | Binary::FMul) && signature(&[F32; 2], F32)
        }
        Op::ExtractBits { .. } => args == [ty, I32, I32] && ty.is_int(),
        Op::InsertBits => args == [ty, ty, I32, I32] && ty.is_int(),
        Op::DotProduct { .. } => signature(&[I32, I32], I32) || signature(&[I32; 3], I32),
        Op::BuildVector => args.len() > 1 && args == vec![ty.lane(); ty.lanes() as usize],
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
        Op::Fence { .. }
        | Op::Yield
        | Op::Sleep
        | Op::Warp(Warp::Align { .. })
        | Op::Group(Group::Barrier) => signature(&[], Void),
        Op::DynamicShared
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
        Op::Result(_) => args == [Void],
        Op::Warp(Warp::Shuffle) | Op::Group(Group::Shuffle) => signature(&[I32, I32, I32], I32),
        Op::Warp(Warp::Ballot) | Op::Group(Group::Ballot) => signature(&[I32, Bool], I32),
        Op::Warp(Warp::Match | Warp::Reduce(_)) => signature(&[I32, I32], I32),
        Op::Barrier(Barrier::Sync | Barrier::Arrive) => signature(&[I32, I32, Bool], Void),
        Op::Barrier(Barrier::Count) => signature(&[I32, I32, Bool], I32),
        Op::Barrier(Barrier::Any) => signature(&[I32, I32, Bool], Bool),
        Op::Group(Group::Rearrange(_)) => {
            matches!(args, &[from] if from.bits() == ty.bits()) && matches!(ty.bits(), 64 | 128)
        }
        Op::Group(Group::Systolic { .. }) => {
            let words = Type::vector(I32, 4);
            matches!(args, &[rows, columns, sums] if rows.bits() == 64 && [columns, sums, ty] == [words; 3])
        }
        Op::Group(Group::Reduce(op)) => signature(&[ty], if op.is_float() { F32 } else { I32 }),
        Op::Group(Group::Any) => signature(&[Bool], Bool),
        Op::Group(Group::Sum) => signature(&[I32], I32),
        Op::KernelArgument(_) => args.is_empty(),
        Op::Lane => signature(&[], I32),
        Op::Vector(op) => fits_vector_op(op, ty, args),
        Op::PtrAdd => signature(&[I64, I64], I64),
    }
}

/// Checks an operation that acts on each lane of vectors. Gives nothing for any other.
fn check_vectors(function: &Function, op: Op, ty: Type, args: &[Type]) -> Option<bool> {
    if op == Op::Convert(Conversion::Bitcast) && args.first()?.lanes() != ty.lanes() {
        let is_cast = |mask: Type, bits: Type| {
            mask.lane() == Type::Bool && bits.is_int() && mask.bits() == bits.bits()
        };
        return Some(is_cast(ty, args[0]) || is_cast(args[0], ty));
    }
    if !ty.is_vector() || !op.is_lanewise() {
        return None;
    }
    let elements: Vec<Type> = args.iter().map(|arg| arg.lane()).collect();
    Some(
        args.iter().all(|arg| arg.lanes() == ty.lanes())
            && is_well_typed(function, op, ty.lane(), &elements),
    )
}

fn fits_vector_op(op: VectorOp, ty: Type, args: &[Type]) -> bool {
    let masks = |mask: Type, data: Type| data.is_vector() && mask == data.with_element(Type::Bool);
    match (op, args) {
        (VectorOp::Splat, &[scalar]) => ty.is_vector() && ty.lane() == scalar,
        (VectorOp::Permute, &[source, indices]) => {
            source.is_vector()
                && source.lane() == ty.lane()
                && indices == ty.with_element(Type::I32)
        }
        (VectorOp::Concat, &[low, high]) => {
            low == high && ty.lane() == low.lane() && ty.lanes() == 2 * low.lanes()
        }
        (VectorOp::Extract, &[source, Type::I32]) => source.is_vector() && source.lane() == ty,
        (VectorOp::Load(access), &[address, mask]) => {
            access.space.takes(address) && masks(mask, ty)
        }
        (VectorOp::Store(access), &[address, data, mask]) => {
            access.space.takes(address) && masks(mask, data)
        }
        (VectorOp::Gather { access, .. }, &[address, indices, mask]) => {
            access.space.takes(address) && masks(mask, ty) && masks(mask, indices)
        }
        _ => false,
    }
}

fn converts(conversion: Conversion, from: Type, to: Type) -> bool {
    let integers = from.is_int() && to.is_int();
    match conversion {
        Conversion::Bitcast => from != to && from.bits() == to.bits(),
        Conversion::Truncate => integers && to.bits() < from.bits(),
        Conversion::ZeroExtend | Conversion::SignExtend => integers && to.bits() > from.bits(),
        Conversion::FloatToFloat(_) => {
            from.is_float() && to.is_float() && (from == Type::F32) != (to == Type::F32)
        }
        Conversion::SignedToFloat(_) | Conversion::UnsignedToFloat(_) => {
            from.is_int() && to.is_float()
        }
        Conversion::FloatToSigned | Conversion::FloatToUnsigned => from.is_float() && to.is_int(),
    }
}

/// `count` is the number of arguments that the operation has.
fn matrix_parameters(op: Matrix, count: usize) -> Vec<Type> {
    match op {
        Matrix::Mma(mma) => {
            let [a, b, c, _] = mma.register_counts();
            vec![mma.a.register_type(); a + b + c + usize::from(mma.is_sparse())]
        }
        Matrix::Load(tile) => vec![tile.space.address_type(), Type::I32],
        Matrix::Store(tile) => {
            let registers = vec![tile.element.register_type(); tile.register_count()];
            [vec![tile.space.address_type(), Type::I32], registers].concat()
        }
        Matrix::LoadRows { .. } | Matrix::Transpose => vec![Type::I32],
        Matrix::StoreRows { .. } => vec![Type::I32; count.clamp(2, 5)],
    }
}

fn fits_texture(op: Texture, args: &[Type]) -> bool {
    let Some((position, own)) = args.split_at_checked(op.position_arguments()) else {
        return false;
    };
    let fits_action = match op.action {
        TextureAction::SampleLevel => own == [Type::F32],
        TextureAction::SampleGradients => own == vec![Type::F32; 2 * op.geometry.axes()],
        TextureAction::FetchLevel => own == [Type::I32],
        TextureAction::Store { formatted: true, .. } => own == [Type::I32; 4],
        TextureAction::Store { .. } => own.first().is_some_and(|ty| ty.is_int()),
        TextureAction::Reduce { .. } => matches!(own, [Type::I32 | Type::I64]),
        _ => own.is_empty(),
    };
    position[0] == Type::I64 && fits_action
}
