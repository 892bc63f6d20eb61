//! A convolution and its two gradients, as matrix products.
//!
//! The input is unfolded (im2col) into a matrix with a row for each channel and tap of the filter, and a
//! column for each place in the result. That is done a piece at a time, to bound the memory.

pub mod legacy;

use libs_core::{Kernel, Queue, Result, Scalar, Scratch, Source, require};
use libs_linalg::{Matrix, Output, Product};

use crate::formula::Formula;
use crate::tensor::Tensor;
use crate::view::{Blend, VIEW_HEADER, View};
use crate::window::{Sliding, Window};

static UNFOLD: Source =
    Source { name: "dnn_unfold", parts: &[VIEW_HEADER, include_str!("convolution/unfold.cl")] };

/// The most elements in one piece of the unfolded input. A CPU's should stay in its caches.
const CPU_PIECE: i64 = 2 << 20;
const GPU_PIECE: i64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Forward,
    DataGradient,
    FilterGradient,
}

/// A convolution whose shapes agree. The tensors' channels tell the number of groups.
#[derive(Clone, Copy)]
pub struct Convolution {
    window: Window,
    groups: i64,
}

/// Some channels of some groups.
struct Piece {
    group: i64,
    groups: i64,
    channel: i64,
    channels: i64,
}

fn steps(total: i64, step: i64) -> impl Iterator<Item = (i64, i64)> {
    (0..total).step_by(step as usize).map(move |start| (start, step.min(total - start)))
}

impl Convolution {
    pub fn new(sliding: &Sliding, is_flipped: bool, [x, w, y]: [&Tensor; 3]) -> Result<Self> {
        require!(
            w.sizes.len() > 2 && y.sizes == sliding.result(&x.sizes, w.sizes[0], &w.sizes[2..])?
        );
        let groups = x.sizes[1] / w.sizes[1];
        require!(groups * w.sizes[1] == x.sizes[1] && w.sizes[0] % groups == 0);
        require!(x.data_type == w.data_type, libs_core::Kind::NotSupported);
        let window = sliding.window(&w.sizes[2..]);
        Ok(Self { window: if is_flipped { window.flipped() } else { window }, groups })
    }

    pub fn groups(&self) -> i64 {
        self.groups
    }

    /// The pass tells which of the three is the result.
    pub fn run(&self, queue: &Queue, pass: Pass, [x, w, y]: [View; 3], blend: Blend) -> Result {
        [x, w, y].iter().try_for_each(|view| view.check(queue))?;
        let (_filter, filter) = self.dense_filter(queue, pass, w)?;
        let room = if queue.is_cpu() { CPU_PIECE } else { GPU_PIECE };
        let images = (room / (x.sizes[1] * self.window.taps()).saturating_mul(y.area())).max(1);
        for (first, count) in steps(x.sizes[0], images) {
            let (x, y) = (x.slice(0, first, count), y.slice(0, first, count));
            // Products need each channel's elements in one row, through all the images.
            let ty = if pass == Pass::Forward { x.compute() } else { y.ty() };
            let (_rows, rows) = View::temporary(queue, ty, y.swapped(0, 1).sizes)?;
            if pass != Pass::Forward {
                Formula::new("a", &[y.swapped(0, 1)]).store(queue, rows)?;
            }
            for piece in
                self.pieces(w.sizes[1], room / self.window.taps().saturating_mul(count * y.area()))
            {
                self.multiply(queue, pass, &piece, [x, filter, rows], blend, first == 0)?;
            }
            if pass == Pass::Forward {
                Formula::new("a", &[rows.swapped(0, 1)]).blend(blend).store(queue, y)?;
            }
        }
        match pass {
            Pass::FilterGradient => Formula::new("a", &[filter]).blend(blend).store(queue, w),
            _ => Ok(()),
        }
    }

    /// The filter with no gaps and in the order of its axes, or else room for the sums of its gradient.
    fn dense_filter<'a>(
        &self,
        queue: &'a Queue,
        pass: Pass,
        w: View,
    ) -> Result<(Option<Scratch<'a>>, View)> {
        let is_result = pass == Pass::FilterGradient;
        if w.is_dense() && !is_result {
            return Ok((None, w));
        }
        let (scratch, dense) =
            View::temporary(queue, if is_result { w.compute() } else { w.ty() }, w.sizes)?;
        if !is_result {
            Formula::new("a", &[w]).store(queue, dense)?;
        }
        Ok((Some(scratch), dense))
    }

    /// A piece is whole groups if there is room for one.
    fn pieces(&self, group_channels: i64, most_channels: i64) -> impl Iterator<Item = Piece> {
        steps(self.groups, (most_channels / group_channels).max(1)).flat_map(
            move |(group, groups)| {
                steps(group_channels, most_channels.max(1)).map(move |(channel, channels)| Piece {
                    group,
                    groups,
                    channel,
                    channels,
                })
            },
        )
    }

    fn multiply(
        &self,
        queue: &Queue,
        pass: Pass,
        piece: &Piece,
        [x, filter, rows]: [View; 3],
        blend: Blend,
        is_first_image: bool,
    ) -> Result {
        let (taps, outputs, places) =
            (self.window.taps(), filter.sizes[0] / self.groups, rows.strides[0]);
        let (depth, whole_depth) = (piece.channels * taps, filter.sizes[1] * taps);
        let x = x.slice(
            1,
            piece.group * filter.sizes[1] + piece.channel,
            piece.groups * piece.channels,
        );
        let ty = if pass == Pass::DataGradient { x.compute() } else { x.ty() };
        let scratch = queue.scratch(ty, (piece.groups * depth).saturating_mul(places))?;
        let unfolded = Matrix::row_major(scratch.pointer, depth, places);
        let weights = Matrix::row_major(
            filter.pointer.offset(piece.group * outputs * whole_depth),
            outputs,
            whole_depth,
        );
        let weights = weights.block([0, piece.channel * taps], [outputs, depth]);
        let results =
            Matrix::row_major(rows.pointer.offset(piece.group * outputs * places), outputs, places);

        let [down, across] = [self.window.stride[1], self.window.stride[2]];
        let kernel = Kernel::new(queue, &UNFOLD, x.compute()).stored("X", x.ty());
        let arguments: &[&dyn libs_core::Argument] =
            &[&self.window, &x, &rows, &scratch.pointer, &blend];
        let product = |a, b, sums, is_first: bool| {
            let output = Output::update(
                Scalar::ONE,
                if is_first { Scalar::ZERO } else { Scalar::ONE },
                sums,
            );
            Product::new(a, b, output).batch(piece.groups).run(queue)
        };
        if pass == Pass::DataGradient {
            product(weights.transposed(), results, unfolded, true)?;
            let kernel = kernel.define("FOLDS", true).define("DOWN", down).define("ACROSS", across);
            return kernel
                .launch_over(x.elements() * if queue.is_cpu() { taps } else { 1 }, arguments);
        }
        kernel.launch_over(piece.groups * depth * places, arguments)?;
        match pass {
            Pass::Forward => product(weights, unfolded, results, piece.channel == 0),
            _ => product(results, unfolded.transposed(), weights, is_first_image),
        }
    }
}
