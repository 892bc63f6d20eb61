//! The spatial transformer: affine grids, and bilinear sampling. -1 and 1 are the centres of the corner
//! elements, and what lies outside the image is 0.

use libs_core::{Address, Kernel, Kind, Queue, Result, Source, require};

use crate::descriptor::{Describes, Integers, descriptor};
use crate::formula::Formula;
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::view::{Blend, VIEW_HEADER, View};

static SAMPLE: Source =
    Source { name: "dnn_sampler", parts: &[VIEW_HEADER, include_str!("sampler.cl")] };

/// The type and the shape of the sampled images.
#[derive(Clone)]
pub struct Transformer(Tensor);

descriptor!(
    Transformer,
    TRANSFORMERS,
    cudnnSpatialTransformerDescriptor_t,
    cudnnCreateSpatialTransformerDescriptor,
    cudnnDestroySpatialTransformerDescriptor
);

pub fn cudnnSetSpatialTransformerNdDescriptor(
    handle: cudnnSpatialTransformerDescriptor_t,
    sampler: u32,
    ty: u32,
    rank: i64,
    sizes: Integers,
) -> Result {
    require!(sampler == CUDNN_SAMPLER_BILINEAR && rank == 4, Kind::NotSupported);
    handle.set(Transformer(Tensor::packed(ty, CUDNN_TENSOR_NCHW, sizes.read(rank)?)?))
}

/// A grid has two coordinates for each place of the result, which are its two channels here.
fn grid_for(y: &View, data: Address) -> View {
    let [n, _, _, h, w] = y.sizes;
    View {
        pointer: data.typed(y.ty()),
        sizes: [n, 2, 1, h, w],
        strides: [h * w * 2, 1, 0, w * 2, 2],
    }
}

/// `items` are the elements that the kernel goes through.
fn launch(queue: &Queue, name: &'static str, items: i64, views: [View; 4], blend: Blend) -> Result {
    views.iter().try_for_each(|view| view.check(queue))?;
    let [x, grid, y, result] = views;
    require!(x.ty() == y.ty() && x.sizes[0] == y.sizes[0]);
    let kernel =
        Kernel::new(queue, &SAMPLE, x.compute()).stored("X", x.ty()).stored("RESULT", result.ty());
    kernel.define(name, true).launch_over(items, &[&x, &grid, &y, &result, &blend])
}

fn matrices(grid: &View, data: Address) -> View {
    View::dense(data.typed(grid.ty()), [grid.sizes[0], 2, 1, 1, 3])
}

pub fn cudnnSpatialTfGridGeneratorForward(
    dnn: Dnn,
    transformer: Transformer,
    theta: Address,
    grid: Address,
) -> Result {
    let grid = grid_for(&transformer.0.at(grid)?, grid);
    launch(
        &dnn.queue,
        "MAKES_GRID",
        grid.elements(),
        [matrices(&grid, theta), grid, grid, grid],
        Blend::OVERWRITE,
    )
}

pub fn cudnnSpatialTfGridGeneratorBackward(
    dnn: Dnn,
    transformer: Transformer,
    grid: Address,
    theta: Address,
) -> Result {
    let grid = grid_for(&transformer.0.at(grid)?, grid);
    let theta = matrices(&grid, theta);
    launch(
        &dnn.queue,
        "MAKES_THETA_GRADIENT",
        grid.elements(),
        [theta, grid, grid, theta],
        Blend::OVERWRITE,
    )
}

pub fn cudnnSpatialTfSamplerForward(
    dnn: Dnn,
    _: Transformer,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    grid: Address,
    beta: Address,
    y: Tensor,
    y_data: Address,
) -> Result {
    require!(x.sizes.len() == 4 && y.sizes.len() == 4 && x.sizes[1] == y.sizes[1]);
    let (x, y) = (x.at(x_data)?, y.at(y_data)?);
    launch(
        &dnn.queue,
        "SAMPLES",
        y.elements(),
        [x, grid_for(&y, grid), y, y],
        Blend::read(alpha, beta, &y)?,
    )
}

pub fn cudnnSpatialTfSamplerBackward(
    dnn: Dnn,
    _: Transformer,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    beta: Address,
    dx: Tensor,
    dx_data: Address,
    grid_alpha: Address,
    dy: Tensor,
    dy_data: Address,
    grid: Address,
    grid_beta: Address,
    grid_gradient: Address,
) -> Result {
    require!(x.sizes.len() == 4 && dy.sizes.len() == 4 && x.sizes[1] == dy.sizes[1]);
    let (queue, x, dy) = (&dnn.queue, x.at(x_data)?, dy.at(dy_data)?);
    let (dx, grid) = (dx.like(&x, dx_data)?, grid_for(&dy, grid));
    let blend = Blend::read(grid_alpha, grid_beta, &dx)?;
    launch(
        queue,
        "MAKES_GRID_GRADIENT",
        dy.elements(),
        [x, grid, dy, grid_for(&dy, grid_gradient)],
        blend,
    )?;
    let (_sums, sums) = View::temporary(queue, x.compute(), x.sizes)?;
    queue.clear(sums.pointer.address, sums.elements() * sums.ty().bytes())?;
    launch(queue, "SCATTERS", dy.elements(), [x, grid, dy, sums], Blend::OVERWRITE)?;
    Formula::new("a", &[sums]).blend(Blend::read(alpha, beta, &dx)?).store(queue, dx)
}
