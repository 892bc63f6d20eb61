//! Convolutions in the legacy API. Every algorithm runs the same way, and none needs a workspace.

use libs_core::{Address, Kind, Out, Result, Scalar, Unused, require};

use super::{Convolution, Pass};
use crate::activation::Activation;
use crate::descriptor::{Answers, Describes, Integers, descriptor, write_each};
use crate::formula::Formula;
use crate::handle::Dnn;
use crate::tensor::{Filter, Tensor};
use crate::types::*;
use crate::view::{Blend, View, factor};
use crate::window::Sliding;

#[derive(Clone)]
pub struct Settings {
    sliding: Sliding,
    mode: u32,
    compute_type: u32,
    groups: i64,
    math_type: u32,
}

descriptor!(
    Settings,
    CONVOLUTIONS,
    cudnnConvolutionDescriptor_t,
    cudnnCreateConvolutionDescriptor,
    cudnnDestroyConvolutionDescriptor
);

/// The groups and the math type may be set before the rest.
fn change(handle: cudnnConvolutionDescriptor_t, change: impl FnOnce(&mut Settings)) -> Result {
    let mut settings = handle.contents().unwrap_or(Settings {
        sliding: Sliding::default(),
        mode: CUDNN_CONVOLUTION,
        compute_type: CUDNN_DATA_FLOAT,
        groups: 1,
        math_type: CUDNN_DEFAULT_MATH,
    });
    change(&mut settings);
    handle.set(settings)
}

fn describe(
    handle: cudnnConvolutionDescriptor_t,
    [padding, strides, dilations]: [Vec<i64>; 3],
    mode: u32,
    compute_type: u32,
) -> Result {
    require!(mode <= CUDNN_CROSS_CORRELATION);
    let sliding = Sliding::new(padding.clone(), padding, strides, dilations)?;
    change(handle, |it| (it.sliding, it.mode, it.compute_type) = (sliding, mode, compute_type))
}

pub fn cudnnSetConvolution2dDescriptor(
    handle: cudnnConvolutionDescriptor_t,
    above: i64,
    beside: i64,
    down: i64,
    across: i64,
    h_dilation: i64,
    w_dilation: i64,
    mode: u32,
    ty: u32,
) -> Result {
    describe(
        handle,
        [vec![above, beside], vec![down, across], vec![h_dilation, w_dilation]],
        mode,
        ty,
    )
}

pub fn cudnnSetConvolutionNdDescriptor(
    handle: cudnnConvolutionDescriptor_t,
    rank: i64,
    padding: Integers,
    strides: Integers,
    dilations: Integers,
    mode: u32,
    ty: u32,
) -> Result {
    require!(rank <= CUDNN_DIM_MAX.into(), Kind::NotSupported);
    describe(handle, [padding.read(rank)?, strides.read(rank)?, dilations.read(rank)?], mode, ty)
}

pub fn cudnnGetConvolution2dDescriptor(
    settings: Settings,
    above: Answers,
    beside: Answers,
    down: Answers,
    across: Answers,
    h_dilation: Answers,
    w_dilation: Answers,
    mode: Out<u32>,
    ty: Out<u32>,
) -> Result {
    let Sliding { before, strides, dilations, .. } = settings.sliding;
    write_each(
        [above, beside, down, across, h_dilation, w_dilation],
        &[before, strides, dilations].concat(),
    )?;
    mode.set(settings.mode).and(ty.set(settings.compute_type))
}

pub fn cudnnGetConvolutionNdDescriptor(
    settings: Settings,
    room: i64,
    rank: Out<i32>,
    padding: Answers,
    strides: Answers,
    dilations: Answers,
    mode: Out<u32>,
    ty: Out<u32>,
) -> Result {
    let sliding = &settings.sliding;
    padding.write(room, &sliding.before).and(strides.write(room, &sliding.strides))?;
    dilations.write(room, &sliding.dilations).and(rank.set(sliding.before.len() as i32))?;
    mode.set(settings.mode).and(ty.set(settings.compute_type))
}

pub fn cudnnSetConvolutionGroupCount(handle: cudnnConvolutionDescriptor_t, groups: i64) -> Result {
    require!(groups > 0);
    change(handle, |it| it.groups = groups)
}

pub fn cudnnGetConvolutionGroupCount(settings: Settings, groups: Out<i32>) -> Result {
    groups.set(settings.groups as i32)
}

pub fn cudnnSetConvolutionMathType(handle: cudnnConvolutionDescriptor_t, math_type: u32) -> Result {
    require!(math_type <= CUDNN_FMA_MATH);
    change(handle, |it| it.math_type = math_type)
}

pub fn cudnnGetConvolutionMathType(settings: Settings, math_type: Out<u32>) -> Result {
    math_type.set(settings.math_type)
}

impl Settings {
    fn result(&self, x: &Tensor, w: &Filter) -> Result<Vec<i64>> {
        let w = &w.tensor.sizes;
        require!(w.len() > 2);
        self.sliding.result(&x.sizes, w[0], &w[2..])
    }

    fn convolution(&self, x: &Tensor, w: &Filter, y: &Tensor) -> Result<Convolution> {
        let convolution =
            Convolution::new(&self.sliding, self.mode == CUDNN_CONVOLUTION, [x, &w.tensor, y])?;
        require!(convolution.groups() == self.groups);
        Ok(convolution)
    }

    fn run(
        &self,
        dnn: Dnn,
        pass: Pass,
        (x, w, y): (Tensor, Filter, Tensor),
        data: [Address; 3],
        [alpha, beta]: [Address; 2],
    ) -> Result {
        let views = [x.at(data[0])?, w.tensor.at(data[1])?, y.at(data[2])?];
        self.convolution(&x, &w, &y)?.run(
            &dnn.queue,
            pass,
            views,
            Blend::read(alpha, beta, &views[0])?,
        )
    }
}

pub fn cudnnGetConvolution2dForwardOutputDim(
    settings: Settings,
    x: Tensor,
    w: Filter,
    n: Answers,
    c: Answers,
    height: Answers,
    width: Answers,
) -> Result {
    write_each([n, c, height, width], &settings.result(&x, &w)?)
}

pub fn cudnnGetConvolutionNdForwardOutputDim(
    settings: Settings,
    x: Tensor,
    w: Filter,
    rank: i64,
    sizes: Answers,
) -> Result {
    sizes.write(rank, &settings.result(&x, &w)?)
}

pub fn cudnnConvolutionForward(
    dnn: Dnn,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    w: Filter,
    w_data: Address,
    settings: Settings,
    _: Unused,
    _: Unused,
    _: Unused,
    beta: Address,
    y: Tensor,
    y_data: Address,
) -> Result {
    settings.run(dnn, Pass::Forward, (x, w, y), [x_data, w_data, y_data], [alpha, beta])
}

pub fn cudnnConvolutionBackwardData(
    dnn: Dnn,
    alpha: Address,
    w: Filter,
    w_data: Address,
    y: Tensor,
    y_data: Address,
    settings: Settings,
    _: Unused,
    _: Unused,
    _: Unused,
    beta: Address,
    x: Tensor,
    x_data: Address,
) -> Result {
    settings.run(dnn, Pass::DataGradient, (x, w, y), [x_data, w_data, y_data], [alpha, beta])
}

pub fn cudnnConvolutionBackwardFilter(
    dnn: Dnn,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    y: Tensor,
    y_data: Address,
    settings: Settings,
    _: Unused,
    _: Unused,
    _: Unused,
    beta: Address,
    w: Filter,
    w_data: Address,
) -> Result {
    settings.run(dnn, Pass::FilterGradient, (x, w, y), [x_data, w_data, y_data], [alpha, beta])
}

pub fn cudnnConvolutionBackwardBias(
    dnn: Dnn,
    alpha: Address,
    dy: Tensor,
    dy_data: Address,
    beta: Address,
    bias: Tensor,
    bias_data: Address,
) -> Result {
    let (dy, bias) = (dy.at(dy_data)?, bias.at(bias_data)?);
    require!(bias.sizes == [1, dy.sizes[1], 1, 1, 1]);
    Formula::new("a", &[dy]).blend(Blend::read(alpha, beta, &bias)?).sum(&dnn.queue, bias)
}

/// `y = activation(alpha conv(x) + z_factor z + bias)`, where `z` may be `y`.
pub fn cudnnConvolutionBiasActivationForward(
    dnn: Dnn,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    w: Filter,
    w_data: Address,
    settings: Settings,
    _: Unused,
    _: Unused,
    _: Unused,
    z_factor: Address,
    z: Tensor,
    z_data: Address,
    bias: Tensor,
    bias_data: Address,
    activation: Activation,
    y: Tensor,
    y_data: Address,
) -> Result {
    require!(activation.is_relu_or_identity(), Kind::NotSupported);
    let (queue, convolution, y) = (&dnn.queue, settings.convolution(&x, &w, &y)?, y.at(y_data)?);
    let (_sums, sums) = View::temporary(queue, y.compute(), y.sizes)?;
    let blend = Blend { alpha: factor(alpha, &y)?, beta: Scalar::ZERO };
    convolution.run(queue, Pass::Forward, [x.at(x_data)?, w.tensor.at(w_data)?, sums], blend)?;
    Formula::new("a + (p == 0 ? 0 : p * b) + c", &[sums, z.like(&y, z_data)?, bias.at(bias_data)?])
        .with_factors(factor(z_factor, &y)?, Scalar::ZERO)
        .store(queue, sums)?;
    activation.forward(queue, sums, Blend::OVERWRITE, y)
}

/// Declares the queries of one pass. Programs prefer algorithm 1, which is deterministic in each.
macro_rules! queries {
    ($report:ident, $count:ident, $get:ident, $find:ident, $find_with:ident, $size:ident,
     ($first:ident: $first_type:ty, $second:ident: $second_type:ty, $last:ident: $last_type:ty) => ($x:ident, $w:ident, $y:ident)) => {
        pub fn $count(_: Dnn, count: Out<i32>) -> Result {
            count.set(1)
        }

        pub fn $get(
            _: Dnn,
            $first: $first_type,
            $second: $second_type,
            settings: Settings,
            $last: $last_type,
            room: i32,
            count: Out<i32>,
            report: Out<$report>,
        ) -> Result {
            require!(room > 0);
            settings.convolution(&$x, &$w, &$y)?;
            count.set(1)?;
            report.set($report {
                algo: 1,
                status: CUDNN_STATUS_SUCCESS,
                time: 0.0,
                memory: 0,
                determinism: CUDNN_DETERMINISTIC,
                mathType: settings.math_type,
                reserved: [0; 3],
            })
        }

        pub use $get as $find;

        pub fn $find_with(
            dnn: Dnn,
            $first: $first_type,
            _: Unused,
            $second: $second_type,
            _: Unused,
            settings: Settings,
            $last: $last_type,
            _: Unused,
            room: i32,
            count: Out<i32>,
            report: Out<$report>,
            _: Unused,
            _: Unused,
        ) -> Result {
            $get(dnn, $first, $second, settings, $last, room, count, report)
        }

        pub fn $size(
            _: Dnn,
            $first: $first_type,
            $second: $second_type,
            settings: Settings,
            $last: $last_type,
            _: Unused,
            bytes: Out<usize>,
        ) -> Result {
            settings.convolution(&$x, &$w, &$y)?;
            bytes.set(0)
        }
    };
}

queries!(
    cudnnConvolutionFwdAlgoPerf_t, cudnnGetConvolutionForwardAlgorithmMaxCount,
    cudnnGetConvolutionForwardAlgorithm_v7, cudnnFindConvolutionForwardAlgorithm,
    cudnnFindConvolutionForwardAlgorithmEx, cudnnGetConvolutionForwardWorkspaceSize,
    (x: Tensor, w: Filter, y: Tensor) => (x, w, y)
);
queries!(
    cudnnConvolutionBwdDataAlgoPerf_t, cudnnGetConvolutionBackwardDataAlgorithmMaxCount,
    cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnFindConvolutionBackwardDataAlgorithm,
    cudnnFindConvolutionBackwardDataAlgorithmEx, cudnnGetConvolutionBackwardDataWorkspaceSize,
    (w: Filter, y: Tensor, x: Tensor) => (x, w, y)
);
queries!(
    cudnnConvolutionBwdFilterAlgoPerf_t, cudnnGetConvolutionBackwardFilterAlgorithmMaxCount,
    cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnnFindConvolutionBackwardFilterAlgorithm,
    cudnnFindConvolutionBackwardFilterAlgorithmEx, cudnnGetConvolutionBackwardFilterWorkspaceSize,
    (x: Tensor, y: Tensor, w: Filter) => (x, w, y)
);
