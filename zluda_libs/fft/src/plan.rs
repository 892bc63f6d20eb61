//! The shape of a batch of transforms, and the passes that it takes.

use libs_core::{Kind, Pointer, Queue, Result, Type, require};

use crate::pass::{Content, Lines, Loop, Pass};
use crate::types::CUFFT_INVALID_SIZE;
use crate::{device, host};

const BAD_SIZE: Kind = Kind::Status(CUFFT_INVALID_SIZE);
/// No offset overflows below this.
const MAX_ELEMENTS: i64 = 1 << 48;

/// An array's sizes as it is stored, the distance between its elements, and that between arrays.
pub struct Embedding {
    pub sizes: Vec<i64>,
    pub stride: i64,
    pub distance: i64,
}

pub struct Plan {
    sizes: Vec<i64>,
    count: i64,
    /// Of the input and the output.
    pub types: [Type; 2],
    embeddings: Option<[Embedding; 2]>,
    transforms: host::Transforms,
}

impl Plan {
    pub fn new(
        sizes: Vec<i64>,
        count: i64,
        types: [Type; 2],
        embeddings: Option<[Embedding; 2]>,
    ) -> Result<Self> {
        require!(sizes.iter().all(|&size| size > 0) && count > 0, BAD_SIZE);
        let product = |sizes: &[i64], first: i64| {
            sizes.iter().fold(first, |it, &size| it.saturating_mul(size))
        };
        require!(product(&sizes, count) < MAX_ELEMENTS, BAD_SIZE);
        for it in embeddings.iter().flatten() {
            require!(
                it.stride > 0 && it.distance >= 0 && it.sizes[1..].iter().all(|&size| size > 0)
            );
            require!(
                product(&it.sizes[1..], it.stride.saturating_mul(sizes[0])) < MAX_ELEMENTS,
                BAD_SIZE
            );
            require!(it.distance.saturating_mul(count) < MAX_ELEMENTS, BAD_SIZE);
        }
        Ok(Self { sizes, count, types, embeddings, transforms: host::Transforms::default() })
    }

    fn content(&self, side: usize) -> Content {
        match (self.types[side].is_complex(), self.types[1 - side].is_complex()) {
            (false, _) => Content::Real,
            (true, false) => Content::Half,
            (true, true) => Content::Complex,
        }
    }

    /// The batch is the first axis.
    fn extents(&self, side: usize) -> Vec<i64> {
        let mut extents = [&[self.count], &self.sizes[..]].concat();
        extents[self.sizes.len()] = self.content(side).stored(extents[self.sizes.len()]);
        extents
    }

    fn strides(&self, side: usize, is_in_place: bool) -> Vec<i64> {
        let (mut stored, mut stride) = (self.extents(side).split_off(1), 1);
        let embedding = self.embeddings.as_ref().map(|it| &it[side]);
        if let Some(embedding) = embedding {
            (stored, stride) = (embedding.sizes.clone(), embedding.stride);
        } else if is_in_place && self.content(side) == Content::Real {
            // A real row is padded to the size of its transform.
            let last = stored.len() - 1;
            stored[last] = 2 * Content::Half.stored(stored[last]);
        }
        let mut strides = vec![stride];
        for size in stored.iter().rev() {
            strides.insert(0, strides[0].saturating_mul(*size));
        }
        strides[0] = embedding.map_or(strides[0], |it| it.distance);
        strides
    }

    pub fn run(&mut self, queue: &Queue, [input, output]: [u64; 2], is_inverse: bool) -> Result {
        let mut pointers =
            [Pointer::new(input, self.types[0]), Pointer::new(output, self.types[1])];
        let strides = [0, 1].map(|side| self.strides(side, input == output));
        let span = |side: usize| {
            1 + self
                .extents(side)
                .iter()
                .zip(&strides[side])
                .map(|(size, stride)| (size - 1) * stride)
                .sum::<i64>()
        };
        for (side, pointer) in pointers.into_iter().enumerate() {
            require!(pointer.address.is_multiple_of(pointer.ty.bytes() as u64));
            queue.check_array(["the input", "the output"][side], pointer, span(side))?;
        }
        let is_hazard = input == output && !self.lines_stay_in_place(&strides);
        let copy = is_hazard.then(|| queue.scratch(self.types[0], span(0))).transpose()?;
        if let Some(copy) = &copy {
            queue.copy(copy.pointer.address, input, span(0) * self.types[0].bytes())?;
            pointers[0] = copy.pointer;
        }
        let passes = self.passes(pointers, &strides, is_inverse);
        if queue.is_cpu() {
            return self.transforms.run(queue, passes);
        }
        passes.into_iter().try_for_each(|pass| device::run(queue, pass))
    }

    /// Whether, in place, no line of the output overwrites another of the input.
    fn lines_stay_in_place(&self, strides: &[Vec<i64>; 2]) -> bool {
        let (rank, extents) = (self.sizes.len(), self.extents(0));
        let bytes = |side: usize, axis: usize| strides[side][axis] * self.types[side].bytes();
        let starts_agree =
            (0..rank).all(|axis| extents[axis] == 1 || bytes(0, axis) == bytes(1, axis));
        let steps = [strides[0][rank], strides[1][rank]];
        starts_agree
            && if self.content(0) == Content::Complex {
                steps[0] == steps[1]
            } else {
                steps == [1, 1]
            }
    }

    /// The last axis goes from the input to the output, and the others are transformed where the data are
    /// complex. So a transform to real numbers overwrites its input, as cuFFT's does.
    fn passes(
        &self,
        pointers: [Pointer; 2],
        strides: &[Vec<i64>; 2],
        is_inverse: bool,
    ) -> Vec<Pass> {
        let rank = self.sizes.len();
        let complex = usize::from(self.content(1) != Content::Real);
        let is_inverse =
            if self.content(0) == Content::Complex { is_inverse } else { complex == 0 };
        let extents = self.extents(complex);
        let pass = |axis: usize, [from, to]: [usize; 2]| {
            let lines = |side: usize| Lines {
                pointer: pointers[side],
                content: if axis == rank { self.content(side) } else { Content::Complex },
                step: strides[side][axis],
            };
            let others = (0..=rank).filter(|&other| other != axis);
            let loops = others.map(|it| Loop {
                count: extents[it],
                from: strides[from][it],
                to: strides[to][it],
            });
            Pass {
                length: self.sizes[axis - 1],
                is_inverse,
                from: lines(from),
                to: lines(to),
                loops: loops.collect(),
            }
            .simplified()
        };
        let others = (1..rank).rev().filter(|&axis| extents[axis] > 1);
        let mut passes: Vec<Pass> = others.map(|axis| pass(axis, [complex; 2])).collect();
        passes.insert(if complex == 1 { 0 } else { passes.len() }, pass(rank, [0, 1]));
        passes
    }
}
