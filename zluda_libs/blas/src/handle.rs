//! A handle and its settings.

use libs_core::c::cudaStream_t;
use libs_core::{
    Address, Binding, FromC, Handles, Out, Pointer, Queue, Result, Scalar, Stream, require,
};

use crate::types::*;

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub binding: Binding,
    pointer_mode: u32,
    /// The rest allow shortcuts that we never take, and are only given back.
    math_mode: u32,
    atomics_mode: u32,
    emulation_strategy: u32,
    multiprocessors: i32,
}

/// A cuBLAS handle serves as one of cuBLASLt too.
pub static HANDLES: Handles<Settings> = Handles::new();

/// A handle, for the length of one call.
pub struct Blas {
    pub queue: Queue,
    pub scalars_on_device: bool,
}

impl FromC<cublasHandle_t> for Blas {
    unsafe fn from_c(handle: cublasHandle_t) -> Result<Self> {
        let settings = settings(handle)?;
        let scalars_on_device = settings.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
        Ok(Self { queue: settings.binding.queue()?, scalars_on_device })
    }
}

impl Blas {
    /// Only entry points call this, with a factor's pointer as the program gave it.
    pub fn scalar(&self, pointer: Pointer) -> Result<Scalar> {
        // SAFETY: the program promises that the pointer is valid where the pointer mode says.
        unsafe { Scalar::new(&self.queue, pointer, self.scalars_on_device) }
    }

    /// Lets work write a result to the device. One that belongs on the host is then waited for.
    pub fn answer(&self, result: Pointer, work: impl FnOnce(Pointer) -> Result) -> Result {
        // SAFETY: the program promises room for the result.
        unsafe { self.queue.answer(result, self.scalars_on_device, work) }
    }
}

fn settings(handle: cublasHandle_t) -> Result<Settings> {
    Ok(*HANDLES.get(handle.addr())?.lock())
}

fn change(handle: cublasHandle_t, is_valid: bool, change: impl FnOnce(&mut Settings)) -> Result {
    let settings = HANDLES.get(handle.addr())?;
    require!(is_valid);
    change(&mut settings.lock());
    Ok(())
}

pub fn cublasCreate(handle: Out<cublasHandle_t>) -> Result {
    handle.set(HANDLES.insert(Settings { binding: Binding::new()?, ..Settings::default() }))
}

pub fn cublasDestroy(handle: cublasHandle_t) -> Result {
    HANDLES.remove(handle.addr())
}

/// It gives up the workspace, which work on the old stream may still be using.
pub fn cublasSetStream(handle: cublasHandle_t, stream: Stream) -> Result {
    change(handle, true, |it| it.binding = Binding { stream, workspace: (0, 0), ..it.binding })
}

pub fn cublasGetStream(handle: cublasHandle_t, stream: Out<cudaStream_t>) -> Result {
    stream.set(settings(handle)?.binding.stream.raw())
}

pub fn cublasSetWorkspace(handle: cublasHandle_t, workspace: Address, bytes: i64) -> Result {
    change(handle, true, |it| it.binding.workspace = (workspace.address, bytes))
}

pub fn cublasSetPointerMode(handle: cublasHandle_t, mode: u32) -> Result {
    change(handle, mode <= CUBLAS_POINTER_MODE_DEVICE, |it| it.pointer_mode = mode)
}

pub fn cublasGetPointerMode(handle: cublasHandle_t, mode: Out<u32>) -> Result {
    mode.set(settings(handle)?.pointer_mode)
}

pub fn cublasSetMathMode(handle: cublasHandle_t, mode: u32) -> Result {
    change(handle, true, |it| it.math_mode = mode)
}

pub fn cublasGetMathMode(handle: cublasHandle_t, mode: Out<u32>) -> Result {
    mode.set(settings(handle)?.math_mode)
}

pub fn cublasSetAtomicsMode(handle: cublasHandle_t, mode: u32) -> Result {
    change(handle, mode <= CUBLAS_ATOMICS_ALLOWED, |it| it.atomics_mode = mode)
}

pub fn cublasGetAtomicsMode(handle: cublasHandle_t, mode: Out<u32>) -> Result {
    mode.set(settings(handle)?.atomics_mode)
}

pub fn cublasSetEmulationStrategy(handle: cublasHandle_t, strategy: u32) -> Result {
    change(handle, strategy <= CUBLAS_EMULATION_STRATEGY_EAGER, |it| {
        it.emulation_strategy = strategy
    })
}

pub fn cublasGetEmulationStrategy(handle: cublasHandle_t, strategy: Out<u32>) -> Result {
    strategy.set(settings(handle)?.emulation_strategy)
}

pub fn cublasSetSmCountTarget(handle: cublasHandle_t, count: i32) -> Result {
    change(handle, count >= 0, |it| it.multiprocessors = count)
}

pub fn cublasGetSmCountTarget(handle: cublasHandle_t, count: Out<i32>) -> Result {
    count.set(settings(handle)?.multiprocessors)
}
