//! Runs passes on a GPU.
//!
//! One kernel transforms lines that fit in local memory. A longer line is split into two factors, and a
//! length with a large prime factor becomes a convolution, by Bluestein's algorithm.

use std::f64::consts::TAU;
use std::fmt::Write;

use libs_core::{
    Argument, Error, Kernel, Pointer, Queue, Result, Scratch, Source, Type, Words, div_ceil,
    round_up,
};

use crate::pass::{Content, Lines, Loop, Pass};

const LINES_HEADER: &str = include_str!("lines.cl");

static STOCKHAM: Source =
    Source { name: "fft", parts: &[LINES_HEADER, include_str!("stockham.cl")] };
static MOVE: Source = Source { name: "fft_move", parts: &[LINES_HEADER, include_str!("move.cl")] };

const LOCAL_BYTES: i64 = 32 << 10;
/// Larger copies would outgrow what the pool keeps, and be allocated at every call.
const LARGEST_COPY_BYTES: i64 = 64 << 20;
const ODD_RADICES: [i64; 7] = [19, 17, 13, 11, 7, 5, 3];
/// As in `lines.cl`.
const MAX_LOOPS: usize = 6;

impl Argument for Pass {
    fn write(&self, words: &mut Words) {
        words.add(&[
            &self.from.pointer,
            &self.to.pointer,
            &[self.from.step, self.to.step, self.length, self.lines()],
            &self.is_inverse,
        ]);
        for index in 0..MAX_LOOPS {
            self.loops.get(index).map_or([1, 0, 0], |it| [it.count, it.from, it.to]).write(words);
        }
    }
}

fn compute_type(pass: &Pass) -> Type {
    if pass.from.pointer.ty.real() == Type::F64 { Type::C64 } else { Type::C32 }
}

fn kernel<'a>(queue: &'a Queue, source: &'static Source, pass: &Pass) -> Result<Kernel<'a>> {
    if pass.loops.len() > MAX_LOOPS {
        return Err(Error::unsupported("the transform is too long"));
    }
    let kernel = Kernel::new(queue, source, compute_type(pass))
        .define("LOOPS", pass.loops.len().max(1) as i64);
    let kernel = kernel.stored("FROM", pass.from.pointer.ty).stored("TO", pass.to.pointer.ty);
    Ok(kernel
        .define("FROM_CONTENT", pass.from.content as i64)
        .define("TO_CONTENT", pass.to.content as i64))
}

/// The radices of a length's stages, if it has only small factors.
fn radices(length: i64, most_bits: u32) -> Option<Vec<i64>> {
    let bits = length.trailing_zeros();
    let stages = bits.div_ceil(most_bits);
    let mut radices: Vec<i64> = (0..stages).map(|stage| 1 << ((bits + stage) / stages)).collect();
    let mut rest = length >> bits;
    for radix in ODD_RADICES {
        while rest % radix == 0 {
            radices.insert(0, radix);
            rest /= radix;
        }
    }
    (rest == 1).then_some(if length == 1 { vec![1] } else { radices })
}

pub fn run(queue: &Queue, pass: Pass) -> Result {
    let (length, most) = (pass.length, LOCAL_BYTES / compute_type(&pass).bytes());
    let is_smooth = radices(length, 4).is_some();
    // Strided lines are read well only several at a time.
    let is_strided =
        pass.from.step != 1 && pass.loops.first().is_some_and(|it| it.from == 1 && it.count >= 4);
    if is_smooth && length <= if is_strided { most / 4 } else { most } {
        return in_local_memory(queue, &pass, length, Extra::None);
    }
    if is_smooth && pass.from.content == Content::Complex {
        return split(queue, &pass);
    }
    let padded =
        if is_smooth { length } else { (2 * length as u64 - 1).next_power_of_two() as i64 };
    let spectrum = (!is_smooth).then(|| chirp_spectrum(queue, &pass, padded)).transpose()?;
    match spectrum {
        Some(spectrum) if padded <= most => {
            in_local_memory(queue, &pass, padded, Extra::Convolution(spectrum.pointer))
        }
        spectrum => in_dense_copy(queue, &pass, padded, spectrum.as_ref().map(|it| it.pointer)),
    }
}

enum Extra {
    None,
    /// Element `k` of the line at place `j` of the innermost loop is multiplied by the root `j k` of this order.
    Twiddles(i64),
    /// The whole of Bluestein's algorithm, given the spectrum of its chirp.
    Convolution(Pointer),
}

fn in_local_memory(queue: &Queue, pass: &Pass, length: i64, extra: Extra) -> Result {
    let compute = compute_type(pass);
    let most_bits = if compute == Type::C32 && queue.traits.has_large_registers { 4 } else { 3 };
    let radices = radices(length, most_bits).unwrap_or_default();
    let is_across = |step, stride: fn(&Loop) -> i64| {
        step != 1 && pass.loops.first().is_some_and(|it| stride(it) < step)
    };
    let across = [is_across(pass.from.step, |it| it.from), is_across(pass.to.step, |it| it.to)];
    let (each, most) =
        (radices.iter().copied().max().unwrap_or(1).max(4), LOCAL_BYTES / compute.bytes());
    let wanted =
        if across == [false; 2] { 128 * each / length } else { (128 * each / length).max(16) };
    let lines = 1 << wanted.clamp(1, most / length).ilog2();

    let (mut stages, mut roots, mut done, mut first_root) = (String::new(), String::new(), 1, 0);
    for &radix in &radices {
        _ = write!(stages, "STAGE({radix}, {done}, {first_root}) ");
        for power in 0..radix {
            let (sine, cosine) = (-TAU * power as f64 / radix as f64).sin_cos();
            let suffix = if compute == Type::C32 { "f" } else { "" };
            _ = write!(roots, "{cosine:e}{suffix}, {sine:e}{suffix}, ");
        }
        (done, first_root) = (done * radix, first_root + radix);
    }
    let (mode, order, spectrum) = match extra {
        Extra::None => (0, 0, 0),
        Extra::Twiddles(order) => (1, order, 0),
        Extra::Convolution(spectrum) => (2, 0, spectrum.address),
    };
    let group = round_up(div_ceil(lines * length, each), 32).min(512);
    let registers =
        radices.iter().map(|radix| div_ceil(lines * length / radix, group) * radix).max();
    kernel(queue, &STOCKHAM, pass)?
        .group(group)
        .define("LENGTH", length)
        .define("LINES", lines)
        .define("REGISTERS", registers.unwrap_or(1))
        .define("READS_ACROSS", across[0])
        .define("WRITES_ACROSS", across[1])
        .define("EXTRA", mode)
        .define_text("STAGES", stages)
        .define_text("ROOTS", roots)
        .launch(div_ceil(pass.lines(), lines), &[pass, &order, &spectrum])
}

fn complex_lines(pointer: Pointer, step: i64) -> Lines {
    Lines { pointer, content: Content::Complex, step }
}

/// The pass's loops, for a copy in which each line takes so many elements: to it, and from it.
fn loops_through_copy(pass: &Pass, pitch: i64) -> [Vec<Loop>; 2] {
    let strides =
        pass.loops.iter().scan(pitch, |next, it| Some(std::mem::replace(next, *next * it.count)));
    let pairs = pass.loops.iter().zip(strides);
    let (to_copy, from_copy) = pairs
        .map(|(it, stride)| (Loop { to: stride, ..*it }, Loop { from: stride, ..*it }))
        .unzip();
    [to_copy, from_copy]
}

/// The line is a matrix whose columns are transformed, twiddled, and then its rows.
fn split(queue: &Queue, pass: &Pass) -> Result {
    let (length, compute) = (pass.length, compute_type(pass));
    let limit = (2 * length.isqrt()).min(LOCAL_BYTES / compute.bytes() / 4);
    let height = (2..=limit)
        .rev()
        .filter(|it| length % it == 0)
        .min_by_key(|&it| it.max(length / it))
        .unwrap_or(length);
    let (width, copy) = (length / height, queue.scratch(compute, length * pass.lines())?);
    let [mut to_copy, mut from_copy] = loops_through_copy(pass, length);
    to_copy.insert(0, Loop { count: width, from: pass.from.step, to: 1 });
    let from = Lines { step: pass.from.step * width, ..pass.from };
    let columns = Pass {
        length: height,
        from,
        to: complex_lines(copy.pointer, width),
        loops: to_copy,
        ..pass.clone()
    };
    in_local_memory(queue, &columns, height, Extra::Twiddles(length))?;
    from_copy.insert(0, Loop { count: height, from: width, to: pass.to.step });
    let to = Lines { step: pass.to.step * height, ..pass.to };
    run(
        queue,
        Pass {
            length: width,
            from: complex_lines(copy.pointer, 1),
            to,
            loops: from_copy,
            ..pass.clone()
        },
    )
}

fn dense_pass(pointer: Pointer, length: i64, count: i64) -> Pass {
    let (lines, loops) =
        (complex_lines(pointer, 1), vec![Loop { count, from: length, to: length }]);
    Pass { length, is_inverse: false, from: lines, to: lines, loops }
}

/// `action` is one of those in `move.cl`.
fn move_lines(
    queue: &Queue,
    action: &'static str,
    pass: &Pass,
    padded: i64,
    spectrum: Option<Pointer>,
) -> Result {
    let (kernel, spectrum) =
        (kernel(queue, &MOVE, pass)?.define(action, 1), spectrum.map_or(0, |it| it.address));
    kernel.launch_over(padded * pass.lines(), &[pass, &padded, &spectrum])
}

fn chirp_spectrum<'a>(queue: &'a Queue, pass: &Pass, padded: i64) -> Result<Scratch<'a>> {
    let spectrum = queue.scratch(compute_type(pass), padded)?;
    move_lines(queue, "MAKE_CHIRP", &dense_pass(spectrum.pointer, pass.length, 1), padded, None)?;
    run(queue, dense_pass(spectrum.pointer, padded, 1))?;
    Ok(spectrum)
}

/// Divides the outermost loop that has more than one turn.
fn halves(pass: &Pass) -> Option<[Pass; 2]> {
    let at = pass.loops.iter().rposition(|it| it.count > 1)?;
    let (Loop { count, from, to }, [mut first, mut second]) =
        (pass.loops[at], [(); 2].map(|()| pass.clone()));
    (first.loops[at].count, second.loops[at].count) = (count / 2, count - count / 2);
    second.from.pointer = pass.from.pointer.offset(count / 2 * from);
    second.to.pointer = pass.to.pointer.offset(count / 2 * to);
    Some([first, second])
}

/// For long lines that are real, or need Bluestein's algorithm.
fn in_dense_copy(queue: &Queue, pass: &Pass, padded: i64, spectrum: Option<Pointer>) -> Result {
    let bytes = padded * pass.lines() * compute_type(pass).bytes();
    if let Some(halves) = (bytes > LARGEST_COPY_BYTES).then(|| halves(pass)).flatten() {
        return halves.iter().try_for_each(|half| in_dense_copy(queue, half, padded, spectrum));
    }
    let copy = queue.scratch(compute_type(pass), padded * pass.lines())?;
    let ([to_copy, from_copy], lines) =
        (loops_through_copy(pass, padded), complex_lines(copy.pointer, 1));
    let dense = dense_pass(copy.pointer, padded, pass.lines());
    move_lines(
        queue,
        "GATHER",
        &Pass { to: lines, loops: to_copy, ..pass.clone() },
        padded,
        spectrum,
    )?;
    run(queue, dense.clone())?;
    if spectrum.is_some() {
        move_lines(queue, "FILTER", &dense, padded, spectrum)?;
        run(queue, dense)?;
    }
    move_lines(
        queue,
        "SCATTER",
        &Pass { from: lines, loops: from_copy, ..pass.clone() },
        padded,
        spectrum,
    )
}
