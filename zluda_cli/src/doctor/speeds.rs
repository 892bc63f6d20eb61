//! The trials of `zluda doctor --report` that take times.

use std::ffi::c_int;

use anyhow::{Result, ensure};
use half::f16;

use super::bench::{Bench, grow};
use super::trials::Trial;
use crate::driver::load_library;
use crate::installation::Installation;
use crate::system;

pub const SPEEDS: [(&str, Trial); 6] = [
    ("launches", launches),
    ("memory", memory),
    ("arithmetic", arithmetic),
    ("matrix instructions", matrix_instructions),
    ("cuBLAS in f32", |bench| products(bench, 1f32, CUDA_R_32F)),
    ("cuBLAS in f16", |bench| products(bench, f16::ONE, CUDA_R_16F)),
];

const CUDA_R_32F: c_int = 0;
const CUDA_R_16F: c_int = 2;
const CUBLAS_COMPUTE_32F: c_int = 68;
const MOST_BLOCKS: u64 = 4096;

/// The seconds of one run.
fn repeated(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let (count, seconds) = grow(1 << 20, |count| (0..count).try_for_each(|_| work()))?;
    Ok(seconds / count as f64)
}

fn launches(bench: &Bench) -> Result<String> {
    let seconds = repeated(|| bench.run("nothing", [1, 32], &[]))?;
    Ok(format!("{:.1} µs for an empty kernel, with the wait", seconds * 1e6))
}

fn memory(bench: &Bench) -> Result<String> {
    const BLOCK_BYTES: u64 = 1024;
    let words: Vec<u32> = (0..1 << 25).collect();
    let (from, to) = (bench.array(&words)?, bench.array(&vec![0u32; words.len()])?);
    let copy = |blocks: u64| bench.run("copy_words", [blocks as u32, 256], &[from, to]);
    let (blocks, _) = grow(words.len() as u64 / 256, copy)?;
    let words = &words[..blocks as usize * 256];
    ensure!(bench.read::<u32>(to, words.len())? == words, "a kernel's copy is wrong");
    let rate = |seconds: f64| (blocks * BLOCK_BYTES) as f64 / seconds / 1e9;
    let within = 2.0 * rate(repeated(|| copy(blocks))?);
    let inward = rate(repeated(|| bench.context.upload(from, bytemuck::cast_slice(words)))?);
    Ok(format!("{within:.1} GB/s in a kernel's copy, and {inward:.1} GB/s from the host"))
}

/// A kernel gets more blocks until it has all, and then more rounds. Gives the rounds of one block in a second.
fn rounds_per_second(bench: &Bench, kernel: &str, arrays: &[u64]) -> Result<f64> {
    let (amount, seconds) = grow(1 << 30, |amount| {
        let blocks = amount.min(MOST_BLOCKS);
        bench.run(kernel, [blocks as u32, 256], &[arrays, &[amount / blocks]].concat())
    })?;
    Ok(amount as f64 / seconds)
}

fn arithmetic(bench: &Bench) -> Result<String> {
    let values = bench.array(&vec![0f32; MOST_BLOCKS as usize * 256])?;
    let operations = rounds_per_second(bench, "multiply_add", &[values])? * 256.0 * 8.0 * 2.0;
    Ok(format!("{:.0} GFLOP/s in f32", operations / 1e9))
}

fn matrix_instructions(bench: &Bench) -> Result<String> {
    const WARPS: usize = 8;
    let elements = MOST_BLOCKS as usize * WARPS * 256;
    let (tiles, sums) =
        (bench.array(&vec![f16::ONE; elements])?, bench.array(&vec![0f32; elements])?);
    let rounds = rounds_per_second(bench, "multiply_tiles", &[tiles, tiles, sums])?;
    Ok(format!("{:.0} GFLOP/s in f16", rounds * (WARPS * 2 * 16 * 16 * 16) as f64 / 1e9))
}

/// Multiplies square matrices of ones, with sums in f32.
fn products<T: bytemuck::Pod>(bench: &Bench, one: T, ty: c_int) -> Result<String> {
    const LARGEST: usize = 4096;
    type Create = unsafe extern "C" fn(*mut usize) -> c_int;
    #[rustfmt::skip]
    type Gemm = unsafe extern "C" fn(
        usize, c_int, c_int, c_int, c_int, c_int, &f32, u64, c_int, c_int, u64, c_int, c_int,
        &f32, u64, c_int, c_int, c_int, c_int,
    ) -> c_int;
    let library = load_library(&Installation::find()?.library(system::LIBRARIES)?)?;
    let ones = bench.array(&[one].repeat(LARGEST * LARGEST))?;
    let (sums, mut handle) = (bench.context.allocate(4 * LARGEST * LARGEST)?, 0);
    // SAFETY: the signatures are those of `cublas_api.h`, and the pointer is valid.
    let (created, gemm) = unsafe {
        (
            library.get::<Create>(b"zluda_cublasCreate_v2")?(&mut handle),
            library.get::<Gemm>(b"zluda_cublasGemmEx")?,
        )
    };
    ensure!(created == 0, "cublasCreate gave status {created}");
    let multiply = |order: u64| {
        let n = order as c_int;
        // SAFETY: each matrix has room for the largest order.
        let status = unsafe {
            gemm(
                handle,
                0,
                0,
                n,
                n,
                n,
                &1.0,
                ones,
                ty,
                n,
                ones,
                ty,
                n,
                &0.0,
                sums,
                CUDA_R_32F,
                n,
                CUBLAS_COMPUTE_32F,
                0,
            )
        };
        ensure!(status == 0, "cublasGemmEx gave status {status}");
        bench.read::<f32>(sums, 1).map(drop)
    };
    // Each order may build a kernel of its own, so the first product of each is not timed.
    let (mut order, mut seconds) = (64, repeated(|| multiply(64))?);
    while seconds < 0.05 && order < LARGEST as u64 {
        order *= 2;
        seconds = repeated(|| multiply(order))?;
    }
    let results: Vec<f32> = bench.read(sums, (order * order) as usize)?;
    ensure!(results.iter().all(|&sum| sum == order as f32), "a product of order {order} is wrong");
    Ok(format!("{:.0} GFLOP/s at order {order}", 2.0 * (order as f64).powi(3) / seconds / 1e9))
}
