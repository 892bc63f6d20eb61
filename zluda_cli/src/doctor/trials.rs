//! The trials of `zluda doctor --report` that check results which only hardware can show.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use ext::cuda::CU_DEVICE_ATTRIBUTE_CLOCK_RATE;
use half::f16;

use super::bench::{Bench, grow};

/// It describes what it found, or fails.
pub type Trial = fn(&Bench) -> Result<String>;

pub const TRIALS: [(&str, Trial); 5] = [
    ("fences", fences),
    ("lock", lock),
    ("approximations", approximations),
    ("matrix rounding", matrix_rounding),
    ("clock", clock),
];

const BLOCKS: u32 = 64;

fn fences(bench: &Bench) -> Result<String> {
    let zeros = vec![0u32; BLOCKS as usize * 32 * 32];
    let (cells, counts) = (bench.array(&zeros)?, bench.array(&[0u32; 2])?);
    grow(1 << 18, |rounds| {
        bench.context.upload(cells, bytemuck::cast_slice(&zeros))?;
        bench.run("pass_messages", [BLOCKS, 32], &[cells, counts, rounds])
    })?;
    let counts: Vec<u32> = bench.read(counts, 2)?;
    let found = format!("{} stale reads, of {} that met a writer at work", counts[0], counts[1]);
    ensure!(counts[0] == 0, found);
    Ok(found)
}

fn lock(bench: &Bench) -> Result<String> {
    let (lock, count, mut expected) = (bench.array(&[0u32])?, bench.array(&[0u32])?, 0);
    grow(1 << 16, |rounds| {
        expected += rounds as u32 * BLOCKS;
        bench.run("count_under_lock", [BLOCKS, 32], &[lock, count, rounds])
    })?;
    let counted = bench.read::<u32>(count, 1)?[0];
    ensure!(counted == expected, "{BLOCKS} blocks counted to {counted}, not {expected}");
    Ok(format!("{BLOCKS} blocks counted to {counted}"))
}

/// An instruction, the range of its input, and the logarithm of the error that PTX allows there.
struct Approximation {
    name: &'static str,
    exact: fn(f64) -> f64,
    range: [f64; 2],
    bound: f64,
    is_relative: bool,
}

const fn within(
    name: &'static str,
    exact: fn(f64) -> f64,
    range: [f64; 2],
    bound: f64,
    is_relative: bool,
) -> Approximation {
    Approximation { name, exact, range, bound, is_relative }
}

const APPROXIMATIONS: [Approximation; 8] = [
    within("sin", f64::sin, [-PI, PI], -20.5, false),
    within("cos", f64::cos, [-PI, PI], -20.5, false),
    within("lg2", f64::log2, [0.5, 2.0], -22.0, false),
    within("ex2", f64::exp2, [-100.0, 100.0], -22.0, true),
    within("rcp", f64::recip, [0.01, 100.0], -23.0, true),
    within("sqrt", f64::sqrt, [0.01, 100.0], -23.0, true),
    within("rsqrt", |x| x.sqrt().recip(), [0.01, 100.0], -22.9, true),
    within("tanh", f64::tanh, [0.001, 10.0], -11.0, true),
];

fn approximations(bench: &Bench) -> Result<String> {
    const POINTS: u32 = 1 << 16;
    let (mut figures, mut are_within) = (Vec::new(), true);
    for Approximation { name, exact, range: [low, high], bound, is_relative } in APPROXIMATIONS {
        let point = |at| (low + (high - low) * f64::from(at) / f64::from(POINTS)) as f32;
        let inputs: Vec<f32> = (0..POINTS).map(point).collect();
        let values = bench.array(&inputs)?;
        bench.run(&format!("approximate_{name}"), [POINTS / 256, 256], &[values])?;
        let error = |(&x, y): (&f32, f32)| {
            let exact = exact(x.into());
            ((f64::from(y) - exact) / if is_relative { exact } else { 1.0 }).abs()
        };
        let errors = inputs.iter().zip(bench.read(values, inputs.len())?).map(error);
        let worst = errors.max_by(f64::total_cmp).unwrap_or_default().log2();
        are_within &= worst <= bound;
        figures.push(format!("{name} 2^{worst:.1} (2^{bound})"));
    }
    let found = format!("largest errors, with PTX's bounds: {}", figures.join(", "));
    ensure!(are_within, found);
    Ok(found)
}

/// All terms are positive, so a unit that truncates shows as a negative mean.
fn matrix_rounding(bench: &Bench) -> Result<String> {
    const ELEMENTS: usize = 256 * BLOCKS as usize;
    let numbers = |seed: usize| -> Vec<f16> {
        let fraction = |at: usize| (at * at + seed * at) % 1021;
        (0..ELEMENTS).map(|at| f16::from_f32(fraction(at) as f32 / 1021.0 + 0.01)).collect()
    };
    let (a, b, sums) = (numbers(17), numbers(401), bench.array(&[1f32; ELEMENTS])?);
    bench.run("multiply_tiles", [BLOCKS, 32], &[bench.array(&a)?, bench.array(&b)?, sums, 1])?;
    let error = |(at, sum): (usize, f32)| {
        let (row, column) = (&a[at / 16 * 16..][..16], &b[at / 256 * 256 + at % 16 * 16..][..16]);
        let exact = 1.0 + row.iter().zip(column).map(|(x, y)| x.to_f64() * y.to_f64()).sum::<f64>();
        (f64::from(sum) - exact) / (exact.log2().floor() - 23.0).exp2()
    };
    let errors: Vec<f64> = bench.read(sums, ELEMENTS)?.into_iter().enumerate().map(error).collect();
    let worst = errors.iter().map(|it| it.abs()).max_by(f64::total_cmp).unwrap_or_default();
    let mean = errors.iter().sum::<f64>() / ELEMENTS as f64;
    let found = format!(
        "sums of 16 products of f16 are off by {mean:+.2} ulp on average, and {worst:.2} at most"
    );
    ensure!(worst <= 16.0, found);
    Ok(found)
}

fn clock(bench: &Bench) -> Result<String> {
    let ticks = bench.array(&[0i64])?;
    let (_, seconds) = grow(1 << 28, |rounds| bench.run("count_ticks", [1, 1], &[ticks, rounds]))?;
    let measured = bench.read::<i64>(ticks, 1)?[0] as f64 / seconds / 1e6;
    let reported = f64::from(bench.driver.attribute(0, CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?) / 1e3;
    Ok(format!("clock64 counts at {measured:.0} MHz, and the device reports {reported:.0} MHz"))
}
