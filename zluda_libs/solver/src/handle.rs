//! Handles, and the objects that hold options.

use libs_core::{
    Address, Binding, Error, FromC, Handles, Out, Pointer, Queue, Result, Scalar, Stream, Type,
    Unused, require, version,
};
use libs_linalg::{Matrix, elementwise};

use crate::types::*;

#[derive(Clone, Copy)]
struct Settings {
    binding: Binding,
    /// The rest allow shortcuts that we never take, and are only given back.
    deterministic_mode: u32,
    math_mode: u32,
}

static HANDLES: Handles<Settings> = Handles::new();
/// Options choose among algorithms and steer Jacobi's method. We always converge to double precision.
static OPTIONS: Handles<()> = Handles::new();

/// A handle, for the length of one call.
pub struct Solver {
    pub queue: Queue,
}

impl FromC<cusolverDnHandle_t> for Solver {
    unsafe fn from_c(handle: cusolverDnHandle_t) -> Result<Self> {
        Ok(Self { queue: settings(handle)?.binding.queue()? })
    }
}

impl Solver {
    /// Sets `info` as LAPACK does, to minus the position of the first argument that is not valid.
    pub fn check(&self, info: Pointer, conditions: &[(i32, bool)]) -> Result {
        let Some((position, _)) = conditions.iter().find(|(_, holds)| !holds) else {
            return Ok(());
        };
        self.report(info, -position)?;
        Err(Error::invalid(format!("argument {position} after the handle is not valid")))
    }

    pub fn report(&self, info: Pointer, value: i32) -> Result {
        let length = (!info.is_null()).into();
        elementwise::fill(
            &self.queue,
            Matrix::dense(info, length, 1),
            Scalar::real(value.into()),
            1,
        )
    }
}

/// The matrix of a 64-bit function, which must have one of LAPACK's four types.
pub fn typed(address: Address, ty: Type) -> Result<Pointer> {
    require!(matches!(ty, Type::F32 | Type::F64 | Type::C32 | Type::C64));
    Ok(address.typed(ty))
}

fn settings(handle: cusolverDnHandle_t) -> Result<Settings> {
    Ok(*HANDLES.get(handle.addr())?.lock())
}

pub fn cusolverGetVersion(version: Out<i32>) -> Result {
    version.set((CUSOLVER_VER_MAJOR * 1000 + CUSOLVER_VER_MINOR * 100 + CUSOLVER_VER_PATCH) as i32)
}

pub fn cusolverGetProperty(which: u32, value: Out<i32>) -> Result {
    let version = [CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR, CUSOLVER_VER_PATCH];
    value.set(version::property(version, which)?)
}

pub fn cusolverDnCreate(handle: Out<cusolverDnHandle_t>) -> Result {
    handle.set(HANDLES.insert(Settings {
        binding: Binding::new()?,
        deterministic_mode: CUSOLVER_DETERMINISTIC_RESULTS,
        math_mode: CUSOLVER_DEFAULT_MATH,
    }))
}

pub fn cusolverDnDestroy(handle: cusolverDnHandle_t) -> Result {
    HANDLES.remove(handle.addr())
}

pub fn cusolverDnSetStream(handle: cusolverDnHandle_t, stream: Stream) -> Result {
    HANDLES.get(handle.addr())?.lock().binding.stream = stream;
    Ok(())
}

pub fn cusolverDnGetStream(handle: cusolverDnHandle_t, stream: Out<cudaStream_t>) -> Result {
    stream.set(settings(handle)?.binding.stream.raw())
}

pub fn cusolverDnSetDeterministicMode(handle: cusolverDnHandle_t, mode: u32) -> Result {
    require!(matches!(
        mode,
        CUSOLVER_DETERMINISTIC_RESULTS | CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS
    ));
    HANDLES.get(handle.addr())?.lock().deterministic_mode = mode;
    Ok(())
}

pub fn cusolverDnGetDeterministicMode(handle: cusolverDnHandle_t, mode: Out<u32>) -> Result {
    mode.set(settings(handle)?.deterministic_mode)
}

pub fn cusolverDnSetMathMode(handle: cusolverDnHandle_t, mode: u32) -> Result {
    HANDLES.get(handle.addr())?.lock().math_mode = mode;
    Ok(())
}

pub fn cusolverDnGetMathMode(handle: cusolverDnHandle_t, mode: Out<u32>) -> Result {
    mode.set(settings(handle)?.math_mode)
}

macro_rules! options {
    ($($type:ty: $create:ident, $destroy:ident, [$($set:ident),*];)*) => {$(
        pub fn $create(options: Out<$type>) -> Result {
            options.set(OPTIONS.insert(()))
        }

        pub fn $destroy(options: $type) -> Result {
            OPTIONS.remove(options.addr())
        }

        $(pub fn $set(options: $type, _: Unused) -> Result {
            OPTIONS.get(options.addr()).map(drop)
        })*
    )*};
}

options! {
    cusolverDnParams_t: cusolverDnCreateParams, cusolverDnDestroyParams, [];
    syevjInfo_t: cusolverDnCreateSyevjInfo, cusolverDnDestroySyevjInfo,
        [cusolverDnXsyevjSetTolerance, cusolverDnXsyevjSetMaxSweeps, cusolverDnXsyevjSetSortEig];
    gesvdjInfo_t: cusolverDnCreateGesvdjInfo, cusolverDnDestroyGesvdjInfo,
        [cusolverDnXgesvdjSetTolerance, cusolverDnXgesvdjSetMaxSweeps, cusolverDnXgesvdjSetSortEig];
}

pub fn cusolverDnSetAdvOptions(options: cusolverDnParams_t, _: Unused, _: Unused) -> Result {
    OPTIONS.get(options.addr()).map(drop)
}
