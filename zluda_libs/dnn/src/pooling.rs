//! Maximum and average pooling.

use libs_core::{Address, Kernel, Out, Result, Source, require};

use crate::descriptor::{Answers, Describes, Integers, descriptor, write_each};
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::view::{Blend, VIEW_HEADER, View};
use crate::window::Sliding;

static POOL: Source =
    Source { name: "dnn_pooling", parts: &[VIEW_HEADER, include_str!("pooling.cl")] };

#[derive(Clone)]
pub struct Pooling {
    mode: u32,
    nans: u32,
    size: Vec<i64>,
    sliding: Sliding,
}

descriptor!(
    Pooling,
    POOLINGS,
    cudnnPoolingDescriptor_t,
    cudnnCreatePoolingDescriptor,
    cudnnDestroyPoolingDescriptor
);

impl Pooling {
    fn new(
        mode: u32,
        nans: u32,
        size: Vec<i64>,
        padding: Vec<i64>,
        strides: Vec<i64>,
    ) -> Result<Self> {
        require!(mode <= CUDNN_POOLING_MAX_DETERMINISTIC && size.iter().all(|&it| it > 0));
        Ok(Self {
            mode,
            nans,
            sliding: Sliding::new(padding.clone(), padding, strides, vec![1; size.len()])?,
            size,
        })
    }

    fn result(&self, x: &Tensor) -> Result<Vec<i64>> {
        self.sliding.result(&x.sizes, *x.sizes.get(1).unwrap_or(&1), &self.size)
    }

    /// The result is `y`, or else `dx` if there is one.
    fn run(&self, dnn: &Dnn, x: View, y: View, dx: Option<View>, blend: Blend) -> Result {
        require!(
            x.sizes[..2] == y.sizes[..2]
                && x.ty() == y.ty()
                && dx.is_none_or(|it| it.ty() == x.ty())
        );
        [x, y].iter().chain(&dx).try_for_each(|view| view.check(&dnn.queue))?;
        let (result, window) = (dx.unwrap_or(y), self.sliding.window(&self.size));
        let work = result.elements() * if dnn.queue.is_cpu() { window.taps().min(64) } else { 1 };
        Kernel::new(&dnn.queue, &POOL, x.compute())
            .stored("X", x.ty())
            .define(
                "IS_MAXIMUM",
                matches!(self.mode, CUDNN_POOLING_MAX | CUDNN_POOLING_MAX_DETERMINISTIC),
            )
            .define("COUNTS_PADDING", self.mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING)
            .define("KEEPS_NAN", self.nans == CUDNN_PROPAGATE_NAN)
            .define("IS_BACKWARD", dx.is_some())
            .launch_over(work, &[&window, &x, &y, &result, &blend])
    }
}

pub fn cudnnSetPooling2dDescriptor(
    handle: cudnnPoolingDescriptor_t,
    mode: u32,
    nans: u32,
    height: i64,
    width: i64,
    above: i64,
    beside: i64,
    down: i64,
    across: i64,
) -> Result {
    handle.set(Pooling::new(
        mode,
        nans,
        vec![height, width],
        vec![above, beside],
        vec![down, across],
    )?)
}

pub fn cudnnSetPoolingNdDescriptor(
    handle: cudnnPoolingDescriptor_t,
    mode: u32,
    nans: u32,
    rank: i64,
    size: Integers,
    padding: Integers,
    strides: Integers,
) -> Result {
    require!(rank <= CUDNN_DIM_MAX.into());
    handle.set(Pooling::new(
        mode,
        nans,
        size.read(rank)?,
        padding.read(rank)?,
        strides.read(rank)?,
    )?)
}

pub fn cudnnGetPoolingNdDescriptor(
    pooling: Pooling,
    room: i64,
    mode: Out<u32>,
    nans: Out<u32>,
    rank: Out<i32>,
    size: Answers,
    padding: Answers,
    strides: Answers,
) -> Result {
    mode.set(pooling.mode).and(nans.set(pooling.nans)).and(rank.set(pooling.size.len() as i32))?;
    size.write(room, &pooling.size)?;
    padding.write(room, &pooling.sliding.before).and(strides.write(room, &pooling.sliding.strides))
}

pub fn cudnnGetPooling2dForwardOutputDim(
    pooling: Pooling,
    x: Tensor,
    n: Answers,
    c: Answers,
    h: Answers,
    w: Answers,
) -> Result {
    write_each([n, c, h, w], &pooling.result(&x)?)
}

pub fn cudnnGetPoolingNdForwardOutputDim(
    pooling: Pooling,
    x: Tensor,
    rank: i64,
    sizes: Answers,
) -> Result {
    sizes.write(rank, &pooling.result(&x)?)
}

/// The result may be smaller or larger than its usual size, which lets programs round either way.
pub fn cudnnPoolingForward(
    dnn: Dnn,
    pooling: Pooling,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    beta: Address,
    y: Tensor,
    y_data: Address,
) -> Result {
    let y = y.at(y_data)?;
    pooling.run(&dnn, x.at(x_data)?, y, None, Blend::read(alpha, beta, &y)?)
}

/// Only a maximum needs `x`. It finds each window's first largest element again.
pub fn cudnnPoolingBackward(
    dnn: Dnn,
    pooling: Pooling,
    alpha: Address,
    _: cudnnTensorDescriptor_t,
    _: Address,
    dy: Tensor,
    dy_data: Address,
    x: cudnnTensorDescriptor_t,
    x_data: Address,
    beta: Address,
    dx: Tensor,
    dx_data: Address,
) -> Result {
    let dx = dx.at(dx_data)?;
    let is_maximum = matches!(pooling.mode, CUDNN_POOLING_MAX | CUDNN_POOLING_MAX_DETERMINISTIC);
    let x = if is_maximum { x.contents()?.like(&dx, x_data)? } else { dx };
    pooling.run(&dnn, x, dy.at(dy_data)?, Some(dx), Blend::read(alpha, beta, &dx)?)
}
