//! Evaluates an OpenCL C expression for each element of some tensors, and stores or reduces the values.

use libs_core::{Argument, Kernel, Queue, Result, Scalar, Source, Type, Words, require};

use crate::view::{Axes, Blend, VIEW_HEADER, View};

static FORMULA: Source =
    Source { name: "dnn_formula", parts: &[VIEW_HEADER, include_str!("formula.cl")] };

const INPUT_TYPES: [&str; 6] = ["A", "B", "C", "D", "E", "F"];
const OPERANDS: usize = INPUT_TYPES.len() + 1;
/// Longer lines would leave a CPU's cores too few of them, and make sums inaccurate.
const LONGEST_MERGED_LINE: i64 = 4096;

/// The inputs are called `a` to `f`, and the constants `p` and `q`. An input's axis of size 1 is broadcast.
pub struct Formula<'a> {
    text: &'a str,
    inputs: &'a [View],
    constants: [Scalar; 2],
    blend: Blend,
}

impl<'a> Formula<'a> {
    pub fn new(text: &'a str, inputs: &'a [View]) -> Self {
        Self { text, inputs, constants: [Scalar::ZERO; 2], blend: Blend::OVERWRITE }
    }

    pub fn with(self, p: f64, q: f64) -> Self {
        self.with_factors(Scalar::real(p), Scalar::real(q))
    }

    pub fn with_factors(self, p: Scalar, q: Scalar) -> Self {
        Self { constants: [p, q], ..self }
    }

    pub fn blend(self, blend: Blend) -> Self {
        Self { blend, ..self }
    }

    pub fn store(&self, queue: &Queue, result: View) -> Result {
        self.run(queue, "STORES", result.sizes, result)
    }

    /// Adds up along each axis where the result's size is 1.
    pub fn sum(&self, queue: &Queue, result: View) -> Result {
        self.run(queue, "SUMS", self.inputs[0].sizes, result)
    }

    pub fn maximum(&self, queue: &Queue, result: View) -> Result {
        self.run(queue, "MAXIMISES", self.inputs[0].sizes, result)
    }

    fn run(&self, queue: &Queue, kind: &'static str, sizes: Axes, result: View) -> Result {
        let operands: [View; OPERANDS] =
            std::array::from_fn(|at| *self.inputs.get(at).unwrap_or(&result));
        for operand in self.inputs.iter().chain([&result]) {
            let is_broadcastable =
                (0..5).all(|axis| [1, sizes[axis]].contains(&operand.sizes[axis]));
            require!(is_broadcastable);
            operand.check(queue)?;
        }
        let is_kept = |axis: usize| result.sizes[axis] == sizes[axis];
        let kept = Loops::new(sizes, (0..5).filter(|&axis| is_kept(axis)), &operands, OPERANDS - 1);
        let reduced = Loops::new(sizes, (0..5).filter(|&axis| !is_kept(axis)), &operands, 0);
        let has_doubles = operands.iter().any(|it| it.ty() == Type::F64);
        let kernel = Kernel::new(queue, &FORMULA, if has_doubles { Type::F64 } else { Type::F32 });
        let kernel = INPUT_TYPES
            .iter()
            .zip(self.inputs)
            .fold(kernel, |kernel, (name, it)| kernel.stored(name, it.ty()));
        let kernel = kernel
            .stored("RESULT", result.ty())
            .define(kind, true)
            .define_text("FORMULA", self.text);
        let groups = match kind != "STORES" && !queue.is_cpu() {
            true => result.elements().min(i32::MAX.into()),
            false => kernel.groups_for(sizes.iter().product()),
        };
        kernel.launch(
            groups,
            &[&kept, &reduced, &operands.map(|it| it.pointer), &self.constants, &self.blend],
        )
    }
}

/// A nest of five loops, each with its size and with every operand's stride.
struct Loops(Vec<(i64, [i64; OPERANDS])>);

impl Loops {
    /// The loops follow the memory of the operand that leads. Those that every operand runs on through merge.
    fn new(
        sizes: Axes,
        axes: impl Iterator<Item = usize>,
        operands: &[View; OPERANDS],
        leader: usize,
    ) -> Self {
        let strides =
            |axis: usize| operands.map(|it| if it.sizes[axis] == 1 { 0 } else { it.strides[axis] });
        let mut loops: Vec<_> = axes
            .filter(|&axis| sizes[axis] != 1)
            .map(|axis| (sizes[axis], strides(axis)))
            .collect();
        loops.sort_by_key(|(_, strides)| strides[leader]);
        loops.dedup_by(|outer, inner| {
            let merges = outer.0 * inner.0 <= LONGEST_MERGED_LINE
                && outer.1 == inner.1.map(|it| it * inner.0);
            inner.0 *= if merges { outer.0 } else { 1 };
            merges
        });
        loops.resize(5, (1, [0; OPERANDS]));
        Self(loops)
    }
}

impl Argument for Loops {
    fn write(&self, words: &mut Words) {
        self.0.iter().for_each(|(size, strides)| words.add(&[size, strides]));
    }
}
