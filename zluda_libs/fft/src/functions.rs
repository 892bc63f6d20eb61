//! The entry points.
//!
//! A plan asks for no work area. What temporary memory a run needs is allocated in the order of its stream.

use std::sync::atomic::{AtomicU32, Ordering};

use libs_core::{
    Address, Binding, Error, Handles, Kind, Out, Pointer, Result, Shared, Stream, Type, require,
    slice, version,
};

use crate::plan::{Embedding, Plan};
use crate::types::*;

const BAD_TYPE: Kind = Kind::Status(CUFFT_INVALID_TYPE);
const MAX_RANK: i64 = 3;

struct Slot {
    binding: Binding,
    plan: Option<Plan>,
}

static SLOTS: Handles<Slot> = Handles::new();

type WorkSize = Option<Out<usize>>;

fn slot(handle: i32) -> Result<Shared<Slot>> {
    SLOTS
        .get(handle as usize)
        .map_err(|error| Error { message: "there is no such plan".into(), ..error })
}

fn create(handle: Out<i32>, plan: Option<Plan>) -> Result {
    static CREATED: AtomicU32 = AtomicU32::new(0);
    let number = CREATED.fetch_add(1, Ordering::Relaxed) % i32::MAX as u32 + 1;
    SLOTS.insert_at(number as usize, Slot { binding: Binding::new()?, plan });
    handle.set(number as i32)
}

fn make(handle: i32, plan: Result<Plan>, work: WorkSize) -> Result {
    slot(handle)?.lock().plan = Some(plan?);
    no_work(work)
}

fn no_work(work: WorkSize) -> Result {
    work.map_or(Ok(()), |it| it.set(0))
}

fn types(kind: u32) -> Result<[Type; 2]> {
    Ok(match kind {
        CUFFT_R2C => [Type::F32, Type::C32],
        CUFFT_C2R => [Type::C32, Type::F32],
        CUFFT_C2C => [Type::C32; 2],
        CUFFT_D2Z => [Type::F64, Type::C64],
        CUFFT_Z2D => [Type::C64, Type::F64],
        CUFFT_Z2Z => [Type::C64; 2],
        _ => return Err(Error::new(BAD_TYPE, format!("there is no transform of type {kind}"))),
    })
}

fn checked(types: [Type; 2], execution: Type) -> Result<[Type; 2]> {
    require!(
        types.iter().all(|ty| ty.real() == execution.real())
            && types.iter().any(|ty| ty.is_complex()),
        BAD_TYPE
    );
    require!(matches!(execution.real(), Type::F16 | Type::BF16 | Type::F32 | Type::F64), BAD_TYPE);
    Ok(types)
}

fn simple(sizes: &[i64], kind: u32, batch: i64) -> Result<Plan> {
    Plan::new(sizes.into(), batch, types(kind)?, None)
}

/// Without both embeddings, the strides and distances are ignored.
unsafe fn many<I: Copy + Into<i64>>(
    rank: i64,
    sizes: *mut I,
    layouts: [(*mut I, i64, i64); 2],
    types: [Type; 2],
    batch: i64,
) -> Result<Plan> {
    require!((1..=MAX_RANK).contains(&rank));
    let read = |array| {
        // SAFETY: the caller's promise.
        unsafe { slice::<I>(array, rank) }.map(|it| it.iter().map(|&size| size.into()).collect())
    };
    let [from, to] = layouts.map(|(sizes, stride, distance)| {
        Some(Embedding { sizes: read(sizes).ok()?, stride, distance })
    });
    Plan::new(read(sizes)?, batch, types, from.zip(to).map(Into::into))
}

pub fn cufftCreate(handle: Out<i32>) -> Result {
    create(handle, None)
}

pub fn cufftDestroy(handle: i32) -> Result {
    // Programs destroy plans that they never made, and ignore the answer.
    SLOTS.remove(handle as usize).map_err(Error::routine)
}

pub fn cufftPlan1d(handle: Out<i32>, nx: i64, kind: u32, batch: i64) -> Result {
    create(handle, Some(simple(&[nx], kind, batch)?))
}

pub fn cufftMakePlan1d(handle: i32, nx: i64, kind: u32, batch: i64, work: WorkSize) -> Result {
    make(handle, simple(&[nx], kind, batch), work)
}

pub fn cufftEstimate1d(nx: i64, kind: u32, batch: i64, work: WorkSize) -> Result {
    simple(&[nx], kind, batch).and(no_work(work))
}

pub fn cufftGetSize1d(handle: i32, nx: i64, kind: u32, batch: i64, work: WorkSize) -> Result {
    slot(handle).and(simple(&[nx], kind, batch)).and(no_work(work))
}

pub fn cufftPlan2d(handle: Out<i32>, nx: i64, ny: i64, kind: u32) -> Result {
    create(handle, Some(simple(&[nx, ny], kind, 1)?))
}

pub fn cufftMakePlan2d(handle: i32, nx: i64, ny: i64, kind: u32, work: WorkSize) -> Result {
    make(handle, simple(&[nx, ny], kind, 1), work)
}

pub fn cufftEstimate2d(nx: i64, ny: i64, kind: u32, work: WorkSize) -> Result {
    simple(&[nx, ny], kind, 1).and(no_work(work))
}

pub fn cufftGetSize2d(handle: i32, nx: i64, ny: i64, kind: u32, work: WorkSize) -> Result {
    slot(handle).and(simple(&[nx, ny], kind, 1)).and(no_work(work))
}

pub fn cufftPlan3d(handle: Out<i32>, nx: i64, ny: i64, nz: i64, kind: u32) -> Result {
    create(handle, Some(simple(&[nx, ny, nz], kind, 1)?))
}

pub fn cufftMakePlan3d(
    handle: i32,
    nx: i64,
    ny: i64,
    nz: i64,
    kind: u32,
    work: WorkSize,
) -> Result {
    make(handle, simple(&[nx, ny, nz], kind, 1), work)
}

pub fn cufftEstimate3d(nx: i64, ny: i64, nz: i64, kind: u32, work: WorkSize) -> Result {
    simple(&[nx, ny, nz], kind, 1).and(no_work(work))
}

pub fn cufftGetSize3d(handle: i32, nx: i64, ny: i64, nz: i64, kind: u32, work: WorkSize) -> Result {
    slot(handle).and(simple(&[nx, ny, nz], kind, 1)).and(no_work(work))
}

pub unsafe fn cufftPlanMany<I: Copy + Into<i64>>(
    handle: Out<i32>,
    rank: i64,
    sizes: *mut I,
    from: *mut I,
    from_stride: i64,
    from_distance: i64,
    to: *mut I,
    to_stride: i64,
    to_distance: i64,
    kind: u32,
    batch: i64,
) -> Result {
    // SAFETY: the program promises a size for each axis.
    let plan = unsafe {
        many(
            rank,
            sizes,
            [(from, from_stride, from_distance), (to, to_stride, to_distance)],
            types(kind)?,
            batch,
        )
    };
    create(handle, Some(plan?))
}

pub unsafe fn cufftMakePlanMany<I: Copy + Into<i64>>(
    handle: i32,
    rank: i64,
    sizes: *mut I,
    from: *mut I,
    from_stride: i64,
    from_distance: i64,
    to: *mut I,
    to_stride: i64,
    to_distance: i64,
    kind: u32,
    batch: i64,
    work: WorkSize,
) -> Result {
    // SAFETY: the program promises a size for each axis.
    let plan = unsafe {
        many(
            rank,
            sizes,
            [(from, from_stride, from_distance), (to, to_stride, to_distance)],
            types(kind)?,
            batch,
        )
    };
    make(handle, plan, work)
}

pub unsafe fn cufftEstimateMany<I: Copy + Into<i64>>(
    rank: i64,
    sizes: *mut I,
    from: *mut I,
    from_stride: i64,
    from_distance: i64,
    to: *mut I,
    to_stride: i64,
    to_distance: i64,
    kind: u32,
    batch: i64,
    work: WorkSize,
) -> Result {
    // SAFETY: the program promises a size for each axis.
    let plan = unsafe {
        many(
            rank,
            sizes,
            [(from, from_stride, from_distance), (to, to_stride, to_distance)],
            types(kind)?,
            batch,
        )
    };
    plan.and(no_work(work))
}

pub unsafe fn cufftGetSizeMany<I: Copy + Into<i64>>(
    handle: i32,
    rank: i64,
    sizes: *mut I,
    from: *mut I,
    from_stride: i64,
    from_distance: i64,
    to: *mut I,
    to_stride: i64,
    to_distance: i64,
    kind: u32,
    batch: i64,
    work: WorkSize,
) -> Result {
    // SAFETY: the program promises a size for each axis.
    let plan = unsafe {
        many(
            rank,
            sizes,
            [(from, from_stride, from_distance), (to, to_stride, to_distance)],
            types(kind)?,
            batch,
        )
    };
    slot(handle).and(plan).and(no_work(work))
}

pub unsafe fn cufftXtMakePlanMany<I: Copy + Into<i64>>(
    handle: i32,
    rank: i64,
    sizes: *mut I,
    from: *mut I,
    from_stride: i64,
    from_distance: i64,
    from_type: Type,
    to: *mut I,
    to_stride: i64,
    to_distance: i64,
    to_type: Type,
    batch: i64,
    work: WorkSize,
    execution: Type,
) -> Result {
    // SAFETY: the program promises a size for each axis.
    let plan = unsafe {
        many(
            rank,
            sizes,
            [(from, from_stride, from_distance), (to, to_stride, to_distance)],
            checked([from_type, to_type], execution)?,
            batch,
        )
    };
    make(handle, plan, work)
}

pub unsafe fn cufftXtGetSizeMany<I: Copy + Into<i64>>(
    handle: i32,
    rank: i64,
    sizes: *mut I,
    from: *mut I,
    from_stride: i64,
    from_distance: i64,
    from_type: Type,
    to: *mut I,
    to_stride: i64,
    to_distance: i64,
    to_type: Type,
    batch: i64,
    work: WorkSize,
    execution: Type,
) -> Result {
    // SAFETY: the program promises a size for each axis.
    let plan = unsafe {
        many(
            rank,
            sizes,
            [(from, from_stride, from_distance), (to, to_stride, to_distance)],
            checked([from_type, to_type], execution)?,
            batch,
        )
    };
    slot(handle).and(plan).and(no_work(work))
}

pub use self::{cufftGetSizeMany as cufftGetSizeMany64, cufftMakePlanMany as cufftMakePlanMany64};

pub fn cufftGetSize(handle: i32, work: WorkSize) -> Result {
    slot(handle).and(no_work(work))
}

pub fn cufftSetWorkArea(handle: i32, _: Address) -> Result {
    slot(handle).map(drop)
}

pub use cufftSetWorkArea as cufftXtSetWorkArea;

pub fn cufftSetAutoAllocation(handle: i32, _: i32) -> Result {
    slot(handle).map(drop)
}

pub fn cufftXtSetWorkAreaPolicy(handle: i32, _: u32, _: WorkSize) -> Result {
    slot(handle).map(drop)
}

pub fn cufftSetStream(handle: i32, stream: Stream) -> Result {
    slot(handle)?.lock().binding.stream = stream;
    Ok(())
}

fn execute(handle: i32, addresses: [u64; 2], types: Option<[Type; 2]>, direction: i32) -> Result {
    let slot = slot(handle)?;
    let Slot { binding, plan } = &mut *slot.lock();
    let plan = plan.as_mut().ok_or(Error::new(Kind::BadHandle, "the plan has not been made"))?;
    require!(types.is_none_or(|types| types == plan.types), BAD_TYPE);
    require!(direction.abs() == 1 || plan.types[0] != plan.types[1]);
    plan.run(&binding.queue()?, addresses, direction > 0)
}

pub fn cufftXtExec(handle: i32, input: Address, output: Address, direction: i32) -> Result {
    execute(handle, [input.address, output.address], None, direction)
}

pub fn cufftExecC2C(handle: i32, input: Pointer, output: Pointer, direction: i32) -> Result {
    execute(handle, [input.address, output.address], Some([input.ty, output.ty]), direction)
}

pub fn cufftExecR2C(handle: i32, input: Pointer, output: Pointer) -> Result {
    cufftExecC2C(handle, input, output, 0)
}

pub use self::{
    cufftExecC2C as cufftExecZ2Z, cufftExecR2C as cufftExecC2R, cufftExecR2C as cufftExecD2Z,
    cufftExecR2C as cufftExecZ2D,
};

pub fn cufftGetVersion(version: Out<i32>) -> Result {
    version.set(CUFFT_VERSION as i32)
}

pub fn cufftGetProperty(which: u32, value: Out<i32>) -> Result {
    value.set(version::property([CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VER_PATCH], which)?)
}
