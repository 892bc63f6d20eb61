//! Runs passes on a CPU device, whose memory the host can use.

use std::ptr;
use std::sync::Arc;

use half::{bf16, f16};
use libs_core::{Queue, Result, Type, parallel};
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::num_traits::Zero;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use crate::pass::{Content, Lines, Pass};

/// Lines that lie side by side are gathered together, so that each cache line is read once.
const BLOCK_LINES: usize = 16;
const BLOCK_ELEMENTS: usize = 1 << 15;
/// Fewer elements than this are not worth another thread.
const LEAST_SHARE: usize = 1 << 13;

/// A type in which parts are stored, and computed with as `T`.
trait Part<T>: Copy + 'static {
    fn widen(self) -> T;
    fn narrow(value: T) -> Self;
}

macro_rules! parts {
    ($($stored:ty => $wide:ty, $narrow:expr;)*) => {$(
        impl Part<$wide> for $stored {
            fn widen(self) -> $wide {
                self.into()
            }

            fn narrow(value: $wide) -> Self {
                $narrow(value)
            }
        }
    )*};
}

parts! {
    f32 => f32, std::convert::identity;
    f64 => f64, std::convert::identity;
    f16 => f32, f16::from_f32;
    bf16 => f32, bf16::from_f32;
}

enum Transform<T> {
    Complex(Arc<dyn Fft<T>>),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

/// The planners keep what they have made, for the plan's later runs.
struct Planners<T: FftNum>(FftPlanner<T>, RealFftPlanner<T>);

impl<T: FftNum> Planners<T> {
    fn new() -> Self {
        Self(FftPlanner::new(), RealFftPlanner::new())
    }

    fn queue<S: Part<T>>(&mut self, queue: &Queue, passes: Vec<Pass>) -> Result {
        let mut transform = |pass: &Pass| match (pass.from.content, pass.length as usize) {
            (Content::Real, length) => Transform::FromReal(self.1.plan_fft_forward(length)),
            (Content::Half, length) => Transform::ToReal(self.1.plan_fft_inverse(length)),
            (Content::Complex, length) => {
                let direction =
                    if pass.is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
                Transform::Complex(self.0.plan_fft(length, direction))
            }
        };
        let work: Vec<_> = passes.into_iter().map(|pass| (transform(&pass), pass)).collect();
        queue.on_host(move || {
            for (transform, pass) in &work {
                let lines = pass.lines() as usize;
                let worth = (lines * pass.length as usize / LEAST_SHARE).clamp(1, lines);
                let shares = if worth > 1 { worth.min(parallel::threads()) } else { 1 };
                let start = |share: usize| lines * share / shares;
                // SAFETY: the plan has checked both arrays, and no two lines overlap.
                parallel::for_each(shares, &|share| unsafe {
                    run::<T, S>(transform, pass, start(share), start(share + 1))
                });
            }
        })
    }
}

#[derive(Default)]
pub struct Transforms {
    single: Option<Planners<f32>>,
    double: Option<Planners<f64>>,
}

impl Transforms {
    pub fn run(&mut self, queue: &Queue, passes: Vec<Pass>) -> Result {
        match passes[0].from.pointer.ty.real() {
            Type::F64 => self.double.get_or_insert_with(Planners::new).queue::<f64>(queue, passes),
            Type::F16 => self.single.get_or_insert_with(Planners::new).queue::<f16>(queue, passes),
            Type::BF16 => {
                self.single.get_or_insert_with(Planners::new).queue::<bf16>(queue, passes)
            }
            _ => self.single.get_or_insert_with(Planners::new).queue::<f32>(queue, passes),
        }
    }
}

/// Visits each element of some lines in the order of their addresses, with its place in a buffer that holds
/// the lines one after another.
#[inline(always)]
fn visit<E>(lines: &Lines, starts: &[i64], length: usize, mut each: impl FnMut(*mut E, usize)) {
    let at = |start: i64| {
        ptr::with_exposed_provenance_mut::<E>(lines.pointer.offset(start).address as usize)
    };
    if lines.step == 1 {
        for (line, &start) in starts.iter().enumerate() {
            let first = at(start);
            (0..length).for_each(|index| each(first.wrapping_add(index), line * length + index));
        }
        return;
    }
    let first = at(0);
    for index in 0..length {
        let row = first.wrapping_add(index * lines.step as usize);
        for (line, &start) in starts.iter().enumerate() {
            each(row.wrapping_add(start as usize), line * length + index);
        }
    }
}

/// # Safety
/// The pass's lines are in the host's memory, and nothing else uses those in this range.
unsafe fn run<T: FftNum, S: Part<T>>(
    transform: &Transform<T>,
    pass: &Pass,
    first: usize,
    end: usize,
) {
    let length = pass.length as usize;
    let (kept, room) = match transform {
        Transform::Complex(fft) => (length, fft.get_inplace_scratch_len()),
        Transform::FromReal(fft) => (length / 2 + 1, fft.get_scratch_len()),
        Transform::ToReal(fft) => (length / 2 + 1, fft.get_scratch_len()),
    };
    let mut scratch = vec![Complex::zero(); room];
    let is_direct = size_of::<S>() == size_of::<T>() && (pass.from.step, pass.to.step) == (1, 1);
    if let (Transform::Complex(fft), true) = (transform, is_direct) {
        for line in first..end {
            let [from, to] = pass.offsets(line as i64);
            let [from, to] = [pass.from.pointer.offset(from), pass.to.pointer.offset(to)]
                .map(|it| it.address as *mut Complex<T>);
            // SAFETY: the caller's promise. `S` is `T`, since their sizes are equal.
            unsafe {
                if from != to {
                    to.copy_from(from, length);
                }
                fft.process_with_scratch(std::slice::from_raw_parts_mut(to, length), &mut scratch);
            }
        }
        return;
    }

    let block = (BLOCK_ELEMENTS / length).clamp(1, BLOCK_LINES).min(end - first);
    let mut complex = vec![Complex::<T>::zero(); block * kept];
    let mut real =
        vec![T::zero(); if pass.from.content == Content::Complex { 0 } else { block * length }];
    for start in (first..end).step_by(block) {
        let count = block.min(end - start);
        let (mut from, mut to) = ([0; BLOCK_LINES], [0; BLOCK_LINES]);
        (0..count).for_each(|line| [from[line], to[line]] = pass.offsets((start + line) as i64));
        let (from, to) = (&from[..count], &to[..count]);
        let (reals, numbers) = (real.as_mut_ptr(), complex.as_mut_ptr());
        // SAFETY: the caller's promise, and the buffers hold a block of lines.
        unsafe {
            match pass.from.content {
                Content::Real => visit(&pass.from, from, length, |it: *mut S, place| {
                    *reals.add(place) = (*it).widen()
                }),
                _ => visit(&pass.from, from, kept, |it: *mut [S; 2], place| {
                    *numbers.add(place) = Complex::new((*it)[0].widen(), (*it)[1].widen())
                }),
            }
        }
        transform_block(transform, &mut real, &mut complex[..count * kept], &mut scratch, length);
        let (reals, numbers) = (real.as_ptr(), complex.as_ptr());
        // SAFETY: as above.
        unsafe {
            match pass.to.content {
                Content::Real => visit(&pass.to, to, length, |it: *mut S, place| {
                    *it = S::narrow(*reals.add(place))
                }),
                _ => visit(&pass.to, to, kept, |it: *mut [S; 2], place| {
                    *it = [S::narrow((*numbers.add(place)).re), S::narrow((*numbers.add(place)).im)]
                }),
            }
        }
    }
}

fn transform_block<T: FftNum>(
    transform: &Transform<T>,
    real: &mut [T],
    complex: &mut [Complex<T>],
    scratch: &mut [Complex<T>],
    length: usize,
) {
    const SIZES: &str = "the buffers have the sizes that the transform asks for";
    let pairs = real.chunks_mut(length);
    match transform {
        Transform::Complex(fft) => fft.process_with_scratch(complex, scratch),
        Transform::FromReal(fft) => {
            for (signal, spectrum) in pairs.zip(complex.chunks_mut(length / 2 + 1)) {
                fft.process_with_scratch(signal, spectrum, scratch).expect(SIZES);
            }
        }
        Transform::ToReal(fft) => {
            for (signal, spectrum) in pairs.zip(complex.chunks_mut(length / 2 + 1)) {
                // A real signal has no imaginary part at these two frequencies.
                spectrum[0].im = T::zero();
                if length.is_multiple_of(2) {
                    spectrum[length / 2].im = T::zero();
                }
                fft.process_with_scratch(spectrum, signal, scratch).expect(SIZES);
            }
        }
    }
}
