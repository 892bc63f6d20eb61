//! Branches, the ways to end a function or a thread, and the stack.

use ptx_ir::abi::Fault;
use ptx_ir::{self as ir, Error, Op, Terminator};

use super::Instruction;
use crate::limits;
use crate::syntax::{Label, Operand, Type};

/// The only instruction that reads its own guard.
pub(super) fn bra(i: &Instruction) -> Result<(), Error> {
    i.flag("uni");
    let target = i.function.target(i.operand(0)?)?;
    match i.guard()? {
        Some(condition) => {
            let next = i.b.new_block();
            i.b.branch(condition, target, next);
            i.b.switch_to(next);
        }
        None => i.b.jump(target),
    }
    Ok(())
}

pub(super) fn brx(i: &Instruction) -> Result<(), Error> {
    i.require_one_of(&["idx"])?;
    i.flag("uni");
    let selector = i.read(0, Type::U32)?;
    let list = match *i.operand(1)? {
        Operand::Label(mention) => i.function.locals.target(mention).1,
        _ => &Label::Code,
    };
    let Label::BranchTargets(mentions) = list else {
        return Err(Error::invalid("expected the label of a `.branchtargets` list"));
    };
    let case = |(index, &mention)| Ok((index, i.function.target(&Operand::Label(mention))?));
    let mut cases = (0..).zip(mentions).map(case).collect::<Result<Vec<_>, Error>>()?;
    // An index past the end is undefined, so the last target can take those too.
    let (_, default) = cases.pop().ok_or_else(|| Error::invalid("the list of targets is empty"))?;
    i.b.terminate(Terminator::Switch { selector, cases, default });
    Ok(())
}

pub(super) fn ret(i: &Instruction) -> Result<(), Error> {
    i.flag("uni");
    i.function.leave()
}

pub(super) fn exit(i: &Instruction) -> Result<(), Error> {
    i.b.terminate(Terminator::Exit);
    Ok(())
}

/// Also `brkpt`, since no debugger is there to resume the thread.
pub(super) fn trap(i: &Instruction) -> Result<(), Error> {
    i.b.terminate(Terminator::Trap(Fault::Trap));
    Ok(())
}

/// Every allocation starts and ends at a multiple of this.
const STACK_ALIGNMENT: u64 = 16;

pub(super) fn alloca(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    i.flag("local");
    let ty = i.ty_among(&[Type::U32, Type::U64])?;
    let size = i.read(1, ty)?;
    let align = if i.operand_count() > 2 { i.immediate(2)? } else { 0 }.max(STACK_ALIGNMENT);
    if !align.is_power_of_two() || align > limits::ALIGNMENT {
        return Err(Error::invalid("the alignment must be a power of two up to 2^24"));
    }
    let round_up = |value, align: u64| b.and(b.add(value, align - 1), !(align - 1));
    let start = round_up(b.emit(Op::StackPointer, ir::Type::I32, &[]), align);
    // A size that would wrap the pointer still has to overflow the stack.
    let bytes = b.resize_unsigned(b.min_unsigned(size, 1 << 30), ir::Type::I32);
    b.emit(Op::SetStackPointer, ir::Type::Void, &[round_up(b.add(start, bytes), STACK_ALIGNMENT)]);
    i.write(0, b.resize_unsigned(start, b.ty(size)))
}

pub(super) fn stacksave(i: &Instruction) -> Result<(), Error> {
    let ty = ir::Type::int(i.ty_among(&[Type::U32, Type::U64])?.bits());
    i.write(0, i.b.resize_unsigned(i.b.emit(Op::StackPointer, ir::Type::I32, &[]), ty))
}

pub(super) fn stackrestore(i: &Instruction) -> Result<(), Error> {
    let pointer = i.read(0, i.ty_among(&[Type::U32, Type::U64])?)?;
    i.b.emit(Op::SetStackPointer, ir::Type::Void, &[i.b.resize_unsigned(pointer, ir::Type::I32)]);
    Ok(())
}
