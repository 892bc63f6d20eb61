//! The instructions that a thread runs by itself.

use smallvec::SmallVec;

use super::arithmetic::{bad_division, compute, flushed};
use super::memory::{Memory, check_alignment, resolve};
use super::thread::Thread;
use super::{Stop, vectors};
use crate::abi::Fault;
use crate::{
    self as ir, Access, Atomic, Binary, Instruction, MBarrier, Op, Scope, Space, Type, WorkItem,
};

const MAX_STACK_BYTES: u64 = 1 << 20;

/// Runs the thread's current instruction. `time` is what a clock reads.
pub(super) fn execute(
    thread: &mut Thread,
    instruction: &Instruction,
    memory: &mut Memory,
    time: u64,
) -> Result<(), Stop> {
    let Instruction { op, ty, ref args, .. } = *instruction;
    let (frame, launch) = (&mut thread.frame, memory.launch);
    let function = frame.code.function;
    let result = match op {
        Op::Read(variable) => {
            let start = frame.code.variable_starts[variable.index()];
            let held: Lanes = frame.registers[start..][..ty.lanes() as usize].into();
            frame.complete(&held);
            return Ok(());
        }
        Op::Write(variable) => {
            let start = frame.code.variable_starts[variable.index()];
            frame.registers.copy_within(frame.code.span(args[0]), start);
            0
        }
        Op::BuildVector => {
            frame.complete(&frame.get_all(args));
            return Ok(());
        }
        Op::Vector(op) => return vectors::execute(thread, op, instruction, memory),
        _ if op.is_lanewise() && (ty.is_vector() || function[args[0]].ty.is_vector()) => {
            return vectors::lanewise(frame, instruction);
        }
        Op::ExtractElement(lane) => frame.lanes(args[0])[usize::from(lane)],
        Op::Result(index) => frame.lanes(args[0])[index as usize],
        Op::Load(access) => return load(thread, memory, access, instruction),
        Op::Store(access) => return store(thread, memory, access, instruction),
        Op::Atomic(op, access) => {
            let args = frame.get_all(args);
            let old = memory.load(&mut thread.local, access, args[0], ty.bytes())?;
            let new = update(op, resolve(access.space, args[0]).0, ty, old, &args[1..]);
            memory.store(&mut thread.local, access, args[0], ty.bytes(), new)?;
            old
        }
        Op::MBarrier(op) => mbarrier(op, &frame.get_all(args), memory)?,
        Op::Fence { .. } | Op::Sleep => 0,
        Op::SlotAddress(slot) => frame.slot_addresses[slot.index()].into(),
        Op::DynamicShared => launch.dynamic_shared_start.into(),
        Op::ToGeneric(space) => memory.generic_address(space, frame.get(args[0])),
        Op::StackPointer => thread.stack_pointer.into(),
        Op::SetStackPointer => {
            let address = frame.get(args[0]);
            if address > MAX_STACK_BYTES {
                return Err(Stop::Trap(Fault::StackOverflow));
            }
            thread.set_stack_pointer(address as u32);
            0
        }
        Op::Thread(query) => place(query, thread.linear_id, memory).into(),
        Op::WorkItem(item, axis) => {
            let query = match item {
                WorkItem::LocalId => ir::Thread::Id(axis),
                WorkItem::GroupId => ir::Thread::BlockId(axis),
                WorkItem::GroupCount => ir::Thread::GridSize(axis),
            };
            place(query, thread.linear_id, memory).into()
        }
        Op::Implicit(argument) => (launch.implicit)(argument),
        Op::Clock => time,
        Op::Argument(index) => frame.arguments[index as usize],
        Op::KernelArgument(index) => launch.arguments[index as usize],
        Op::Texture(_) | Op::TextureSize(_) | Op::Yield | Op::Lane => {
            return Err(Stop::Unsupported(format!("`{op}`")));
        }
        _ => {
            let computed = compute(op, function[args[0]].ty, ty, &frame.get_all(args));
            computed.ok_or_else(bad_division)?
        }
    };
    thread.frame.complete(&[result]);
    Ok(())
}

type Lanes = SmallVec<[u64; 8]>;

fn place(query: ir::Thread, linear_id: u32, memory: &Memory) -> u32 {
    let (block, grid) = (memory.launch.block, memory.launch.grid);
    let coordinate = |linear: u32, sizes: [u32; 3], axis: u8| {
        let axis = usize::from(axis);
        linear / sizes[..axis].iter().product::<u32>() % sizes[axis]
    };
    match query {
        ir::Thread::Linear => linear_id,
        ir::Thread::Id(axis) => coordinate(linear_id, block, axis),
        ir::Thread::BlockId(axis) => coordinate(memory.block as u32, grid, axis),
        ir::Thread::BlockSize(axis) => block[usize::from(axis)],
        ir::Thread::GridSize(axis) => grid[usize::from(axis)],
    }
}

/// The address of each element of an access.
fn addresses(start: u64, ty: Type) -> Result<impl Iterator<Item = u64>, Stop> {
    check_alignment(start, ty.bytes())?;
    Ok((0..ty.lanes()).map(move |lane| start.wrapping_add((lane * ty.lane().bytes()).into())))
}

fn load(
    thread: &mut Thread,
    memory: &mut Memory,
    access: Access,
    load: &Instruction,
) -> Result<(), Stop> {
    let size = load.ty.lane().bytes();
    let addresses = addresses(thread.frame.get(load.args[0]), load.ty)?;
    let loaded = addresses.map(|address| memory.load(&mut thread.local, access, address, size));
    let loaded: Lanes = loaded.collect::<Result<_, _>>()?;
    thread.frame.complete(&loaded);
    Ok(())
}

fn store(
    thread: &mut Thread,
    memory: &mut Memory,
    access: Access,
    store: &Instruction,
) -> Result<(), Stop> {
    let (frame, value) = (&thread.frame, store.args[1]);
    let ty = frame.code.function[value].ty;
    for (address, &bits) in addresses(frame.get(store.args[0]), ty)?.zip(frame.lanes(value)) {
        memory.store(&mut thread.local, access, address, ty.lane().bytes(), bits)?;
    }
    thread.frame.complete(&[]);
    Ok(())
}

/// `operands` are the value, and what a compare-and-swap expects.
fn update(op: Atomic, space: Space, ty: Type, old: u64, operands: &[u64]) -> u64 {
    let combine = |op, x, y| compute(Op::Binary(op), ty, ty, &[x, y]).unwrap_or_default();
    let op = match op {
        Atomic::Exchange => return operands[0],
        Atomic::CompareExchange => return if old == operands[1] { operands[0] } else { old },
        // NVIDIA's hardware flushes single-precision subnormals when it adds in global memory.
        Atomic::FAdd if (ty, space) == (Type::F32, Space::Global) => {
            return flushed(combine(Binary::FAdd, flushed(old), flushed(operands[0])));
        }
        Atomic::FAdd => Binary::FAdd,
        Atomic::Add => Binary::Add,
        Atomic::And => Binary::And,
        Atomic::Or => Binary::Or,
        Atomic::Xor => Binary::Xor,
        Atomic::MinSigned => Binary::MinSigned,
        Atomic::MinUnsigned => Binary::MinUnsigned,
        Atomic::MaxSigned => Binary::MaxSigned,
        Atomic::MaxUnsigned => Binary::MaxUnsigned,
    };
    combine(op, old, operands[0])
}

fn mbarrier(op: MBarrier, args: &[u64], memory: &mut Memory) -> Result<u64, Stop> {
    let access = Access::relaxed(Space::Shared, Scope::Block);
    let pack = |pending: u64, expected: u64, transactions: u64, parity: u64| {
        pending & MBarrier::COUNT_MASK
            | (expected & MBarrier::COUNT_MASK) << MBarrier::EXPECTED_SHIFT
            | transactions << MBarrier::TRANSACTION_SHIFT & u64::MAX >> 1
            | parity << MBarrier::PHASE_SHIFT
    };
    Ok(match op {
        MBarrier::TokenParity => args[0] >> MBarrier::PHASE_SHIFT,
        MBarrier::TokenPending => args[0] & MBarrier::COUNT_MASK,
        MBarrier::Test => {
            let parity = memory.load(&mut [], access, args[0], 8)? >> MBarrier::PHASE_SHIFT;
            (parity != args[1]).into()
        }
        MBarrier::Init => {
            memory.store(&mut [], access, args[0], 8, pack(args[1], args[1], 0, 0))?;
            0
        }
        MBarrier::Arrive => {
            let old = memory.load(&mut [], access, args[0], 8)?;
            let pending = old.wrapping_sub(args[1]);
            let expected = (old >> MBarrier::EXPECTED_SHIFT).wrapping_sub(args[2]);
            let transactions = (old >> MBarrier::TRANSACTION_SHIFT) + args[3];
            let parity = old >> MBarrier::PHASE_SHIFT;
            let new = match pack(pending, 0, transactions, 0) {
                0 => pack(expected, expected, 0, parity ^ 1),
                _ => pack(pending, expected, transactions, parity),
            };
            memory.store(&mut [], access, args[0], 8, new)?;
            old
        }
    })
}
