//! The operations on whole vectors.

use smallvec::SmallVec;

use super::arithmetic::{bad_division, compute};
use super::memory::Memory;
use super::thread::{Frame, Thread};
use super::{JUNK, Stop};
use crate::{Access, Instruction, PAGE_BYTES, Space, Type, VectorOp};

type Lanes = SmallVec<[u64; 32]>;

pub(super) fn lanewise(frame: &mut Frame, instruction: &Instruction) -> Result<(), Stop> {
    let Instruction { op, ty, ref args, .. } = *instruction;
    let (from, first) = (frame.code.function[args[0]].ty, frame.lanes(args[0]));
    let lanes: Lanes = if !ty.is_vector() {
        [first.iter().rev().fold(0, |bits, lane| bits << 1 | lane)].into_iter().collect()
    } else if !from.is_vector() {
        (0..ty.lanes()).map(|lane| first[0] >> lane & 1).collect()
    } else {
        let args: SmallVec<[&[u64]; 3]> = args.iter().map(|&arg| frame.lanes(arg)).collect();
        let (from, to) = (from.lane(), ty.lane());
        let lane = |lane: usize| {
            let mut operands = [0; 3];
            operands.iter_mut().zip(&args).for_each(|(operand, arg)| *operand = arg[lane]);
            compute(op, from, to, &operands[..args.len()])
        };
        (0..first.len()).map(lane).collect::<Option<_>>().ok_or_else(bad_division)?
    };
    frame.complete(&lanes);
    Ok(())
}

pub(super) fn execute(
    thread: &mut Thread,
    op: VectorOp,
    instruction: &Instruction,
    memory: &mut Memory,
) -> Result<(), Stop> {
    let Thread { frame, local, .. } = thread;
    let arg = |index: usize| frame.lanes(instruction.args[index]);
    let type_of = |index: usize| frame.code.function[instruction.args[index]].ty;
    let element = instruction.ty.lane();
    let pick = |&index: &u64| arg(0).get(index as usize).copied().unwrap_or(JUNK & element.mask());
    let address = |space: Space, offset: i64| {
        let start =
            if space == Space::Global { arg(0)[0] } else { Type::I32.signed(arg(0)[0]) as u64 };
        start.wrapping_add_signed(offset)
    };
    let lanes: Lanes = match op {
        VectorOp::Splat => (0..instruction.ty.lanes()).map(|_| arg(0)[0]).collect(),
        VectorOp::Permute | VectorOp::Extract => arg(1).iter().map(pick).collect(),
        VectorOp::Concat => arg(0).iter().chain(arg(1)).copied().collect(),
        VectorOp::Store(access) => {
            let size = type_of(1).lane().bytes();
            for (lane, (&bits, &is_on)) in (0..).zip(arg(1).iter().zip(arg(2))) {
                if is_on != 0 {
                    memory.store(
                        local,
                        access,
                        address(access.space, lane * i64::from(size)),
                        size,
                        bits,
                    )?;
                }
            }
            Lanes::new()
        }
        VectorOp::Load(access) | VectorOp::Gather { access, .. } => {
            let offset = |lane: usize| match op {
                VectorOp::Gather { scale, .. } => {
                    type_of(1).signed(arg(1)[lane]).wrapping_mul(scale.into())
                }
                _ => lane as i64 * i64::from(element.bytes()),
            };
            let load = |(lane, &is_on): (usize, &u64)| match is_on {
                0 => Ok(JUNK & element.mask()),
                _ => load_element(
                    memory,
                    local,
                    access,
                    address(access.space, offset(lane)),
                    element,
                ),
            };
            arg(instruction.args.len() - 1)
                .iter()
                .enumerate()
                .map(load)
                .collect::<Result<_, _>>()?
        }
    };
    frame.complete(&lanes);
    Ok(())
}

fn load_element(
    memory: &mut Memory,
    local: &mut [u8],
    access: Access,
    address: u64,
    ty: Type,
) -> Result<u64, Stop> {
    memory.load(local, access, address, ty.bytes()).or_else(|_| {
        (0..ty.bytes().into()).try_fold(0, |bits, index: u64| {
            let address = address.wrapping_add(index);
            // An arena ends with a whole word.
            let unit = if access.space == Space::Global { PAGE_BYTES } else { 4 };
            let byte = memory.load(local, access, address, 1).or_else(|_| {
                memory.load(local, access, address / unit * unit, 1).map(|_| JUNK & 0xff)
            })?;
            Ok(bits | byte << (8 * index))
        })
    })
}
