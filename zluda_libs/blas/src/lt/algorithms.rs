//! There is one algorithm. It chooses its kernel at each call, and needs no workspace.

use std::ffi::c_void;

use libs_core::{Address, Error, Kind, Out, Result, Type, require, slice_mut};

use super::descriptors::{Descriptor, answer};
use super::layout::LayoutDescriptor;
use super::matmul::{Matmul, MatmulDescriptor, check_types};
use super::types::*;
use crate::handle::HANDLES;

fn only_result() -> Result<cublasLtMatmulHeuristicResult_t> {
    let mut algo = cublasLtMatmulAlgo_t { data: [0; 8] };
    // SAFETY: the pointer is valid for the whole type.
    unsafe { Descriptor::initialise(&raw mut algo, size_of_val(&algo), &[]) }?;
    Ok(cublasLtMatmulHeuristicResult_t {
        algo,
        workspaceSize: 0,
        state: 0,
        wavesCount: 1.0,
        reserved: [0; 4],
    })
}

fn check(
    handle: cublasLtHandle_t,
    descriptor: &MatmulDescriptor,
    layouts: [LayoutDescriptor; 4],
) -> Result {
    HANDLES.get(handle.addr())?;
    let [a, b, c, d] = layouts.map(|layout| (layout, Address::default()));
    Matmul::of(descriptor, [a, b, c, d]).map(drop).map_err(Error::routine)
}

pub unsafe fn cublasLtMatmulAlgoGetHeuristic(
    handle: cublasLtHandle_t,
    descriptor: MatmulDescriptor,
    a: LayoutDescriptor,
    b: LayoutDescriptor,
    c: LayoutDescriptor,
    d: LayoutDescriptor,
    _: Descriptor<cublasLtMatmulPreferenceOpaque_t>,
    wanted: i64,
    results: *mut cublasLtMatmulHeuristicResult_t,
    found: Out<i32>,
) -> Result {
    require!(wanted > 0);
    let outcome = check(handle, &descriptor, [a, b, c, d]);
    if outcome.is_ok() {
        // SAFETY: the program promises room for as many as it wants.
        let results = unsafe { slice_mut(results, wanted) }?;
        results[0] = only_result()?;
        results[1..].iter_mut().for_each(|rest| rest.state = CUBLAS_STATUS_NOT_SUPPORTED);
    }
    found.set(outcome.is_ok().into()).and(outcome)
}

pub fn cublasLtMatmulAlgoCheck(
    handle: cublasLtHandle_t,
    descriptor: MatmulDescriptor,
    a: LayoutDescriptor,
    b: LayoutDescriptor,
    c: LayoutDescriptor,
    d: LayoutDescriptor,
    _: Descriptor<cublasLtMatmulAlgo_t>,
    result: Out<cublasLtMatmulHeuristicResult_t>,
) -> Result {
    check(handle, &descriptor, [a, b, c, d])?;
    result.set(only_result()?)
}

pub fn cublasLtMatmulAlgoGetIds(
    _: cublasLtHandle_t,
    compute: u32,
    scale: Type,
    a: Type,
    b: Type,
    c: Type,
    d: Type,
    wanted: i32,
    ids: Out<i32>,
    found: Out<i32>,
) -> Result {
    require!(wanted > 0);
    ids.set(0)?;
    found.set(check_types(compute, scale, [a, b, c, d]).is_ok().into())
}

pub fn cublasLtMatmulAlgoInit(
    _: cublasLtHandle_t,
    compute: u32,
    scale: Type,
    a: Type,
    b: Type,
    c: Type,
    d: Type,
    id: i32,
    algo: Out<cublasLtMatmulAlgo_t>,
) -> Result {
    require!(id >= 0, Kind::NotSupported);
    check_types(compute, scale, [a, b, c, d])?;
    algo.set(only_result()?.algo)
}

pub unsafe fn cublasLtMatmulAlgoCapGetAttribute(
    _: Descriptor<cublasLtMatmulAlgo_t>,
    attribute: u32,
    buffer: *mut c_void,
    bytes: usize,
    written: Option<Out<usize>>,
) -> Result {
    let (value, size): (u32, _) = match attribute {
        CUBLASLT_ALGO_CAP_TILE_IDS | CUBLASLT_ALGO_CAP_STAGES_IDS => (0, 0),
        CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT
        | CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT
        | CUBLASLT_ALGO_CAP_UPLO_SUPPORT
        | CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES..=CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES => {
            (1, 4)
        }
        CUBLASLT_ALGO_CAP_POINTER_MODE_MASK => (0x1f, 4),
        CUBLASLT_ALGO_CAP_EPILOGUE_MASK => (0x3ff, 4),
        CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS => (1, 8),
        ..=CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT => (0, 4),
        _ => return Err(Error::invalid(format!("there is no attribute {attribute}"))),
    };
    // SAFETY: the caller's promise.
    unsafe {
        answer(
            &u64::from(value).to_le_bytes()[..size],
            buffer,
            if size == 0 { 0 } else { bytes },
            written,
        )
    }
}

/// There is nothing to cache.
pub fn cublasLtHeuristicsCacheGetCapacity(capacity: Out<usize>) -> Result {
    capacity.set(0)
}

pub fn cublasLtHeuristicsCacheSetCapacity(_: usize) -> Result {
    Ok(())
}
