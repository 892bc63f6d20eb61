//! Constructs plane rotations. One kernel serves both pointer modes, so values on the host are copied.

use libs_core::{Address, Kernel, Kind, Pointer, Result, Source, Type, require};

use crate::handle::Blas;
use crate::level1::check_types;

static GIVENS: Source = Source { name: "givens", parts: &[include_str!("givens.cl")] };

/// Each operand comes with its length, and whether it is written.
fn construct(blas: &Blas, is_modified: bool, operands: &[(Pointer, i64, bool)]) -> Result {
    let (queue, ty) = (&blas.queue, operands[0].0.ty);
    require!(operands.iter().all(|(pointer, ..)| !pointer.is_null()));
    let kernel =
        Kernel::new(queue, &GIVENS, ty.widened()).group(1).define("IS_MODIFIED", is_modified);
    let kernel = kernel.stored("X", ty).stored("PART", ty.real());
    let mut places = [operands[0].0; 5];
    if blas.scalars_on_device {
        for (place, &(pointer, length, _)) in places.iter_mut().zip(operands) {
            queue.check_array("an operand", pointer, length)?;
            *place = pointer;
        }
        return kernel.launch(1, &[&places]);
    }
    let scratch = queue.scratch(ty, 9)?;
    for ((index, place), &(pointer, length, _)) in (0..).zip(&mut places).zip(operands) {
        *place = scratch.pointer.offset(index);
        // SAFETY: the program promises so many elements on the host.
        unsafe { queue.copy_any(place.address, pointer.address, length * pointer.ty.bytes()) }?;
    }
    kernel.launch(1, &[&places])?;
    for (place, &(pointer, length, _)) in places.iter().zip(operands).filter(|(_, it)| it.2) {
        // SAFETY: as above.
        unsafe { queue.fetch(pointer.address, place.address, length * pointer.ty.bytes()) }?;
    }
    Ok(())
}

pub fn rotg(blas: Blas, a: Pointer, b: Pointer, c: Pointer, s: Pointer) -> Result {
    construct(&blas, false, &[a, b, c, s].map(|it| (it, 1, true)))
}

pub fn rotmg(
    blas: Blas,
    d1: Pointer,
    d2: Pointer,
    x1: Pointer,
    y1: Pointer,
    parameters: Pointer,
) -> Result {
    construct(
        &blas,
        true,
        &[(d1, 1, true), (d2, 1, true), (x1, 1, true), (y1, 1, false), (parameters, 5, true)],
    )
}

pub fn cublasRotgEx(
    blas: Blas,
    a: Address,
    b: Address,
    ty: Type,
    c: Address,
    s: Address,
    factor_type: Type,
    execution: Type,
) -> Result {
    check_types(&[ty, factor_type], execution)?;
    rotg(blas, a.typed(ty), b.typed(ty), c.typed(ty.real()), s.typed(ty))
}

pub fn cublasRotmgEx(
    blas: Blas,
    d1: Address,
    ty: Type,
    d2: Address,
    d2_type: Type,
    x1: Address,
    x1_type: Type,
    y1: Address,
    y1_type: Type,
    parameters: Address,
    parameter_type: Type,
    execution: Type,
) -> Result {
    check_types(&[ty, d2_type, x1_type, y1_type, parameter_type], execution)?;
    require!(!ty.is_complex(), Kind::NotSupported);
    rotmg(blas, d1.typed(ty), d2.typed(ty), x1.typed(ty), y1.typed(ty), parameters.typed(ty))
}
