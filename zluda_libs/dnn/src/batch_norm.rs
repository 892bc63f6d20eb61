//! Batch normalisation. Statistics are taken along each axis where the parameters' size is 1.

use libs_core::{Address, Kind, Out, Queue, Result, Scalar, Unused, require};

use crate::descriptor::Describes;
use crate::formula::Formula;
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::view::{Blend, View};

const NORMALISED: &str = "(a - b) * c * d + e";
const INVERSE_DEVIATION: &str = "divide_real(1, root(a + p))";

fn parameter_sizes(x: &Tensor, mode: u32) -> Result<Vec<i64>> {
    require!(mode <= CUDNN_BATCHNORM_SPATIAL_PERSISTENT);
    let is_kept = |axis| axis == 1 || axis > 1 && mode == CUDNN_BATCHNORM_PER_ACTIVATION;
    Ok(x.sizes
        .iter()
        .enumerate()
        .map(|(axis, &size)| if is_kept(axis) { size } else { 1 })
        .collect())
}

pub fn cudnnDeriveBNTensorDescriptor(
    parameters: cudnnTensorDescriptor_t,
    x: Tensor,
    mode: u32,
) -> Result {
    let ty = if x.data_type == CUDNN_DATA_DOUBLE { CUDNN_DATA_DOUBLE } else { CUDNN_DATA_FLOAT };
    parameters.set(Tensor::packed(ty, CUDNN_TENSOR_NCHW, parameter_sizes(&x, mode)?)?)
}

fn samples(x: &View, statistic: &View) -> f64 {
    (x.elements() / statistic.elements()) as f64
}

/// Two passes keep the variance accurate where the mean is large.
fn measure(queue: &Queue, x: View, mean: View, variance: View) -> Result {
    let average = Blend { alpha: Scalar::real(samples(&x, &mean).recip()), beta: Scalar::ZERO };
    Formula::new("a", &[x]).blend(average).sum(queue, mean)?;
    Formula::new("(a - b) * (a - b)", &[x, mean]).blend(average).sum(queue, variance)
}

pub fn cudnnBatchNormalizationForwardInference(
    dnn: Dnn,
    mode: u32,
    alpha: Address,
    beta: Address,
    x: Tensor,
    x_data: Address,
    y: Tensor,
    y_data: Address,
    parameters: Tensor,
    scale: Address,
    bias: Address,
    mean: Address,
    variance: Address,
    epsilon: f64,
) -> Result {
    require!(parameters.sizes == parameter_sizes(&x, mode)? && epsilon >= 0.0);
    let (queue, x, variance) = (&dnn.queue, x.at(x_data)?, parameters.at(variance)?);
    let y = y.like(&x, y_data)?;
    let (_inverse, inverse) = View::temporary(queue, x.compute(), variance.sizes)?;
    Formula::new(INVERSE_DEVIATION, &[variance]).with(epsilon, 0.0).store(queue, inverse)?;
    let inputs = [x, parameters.at(mean)?, inverse, parameters.at(scale)?, parameters.at(bias)?];
    Formula::new(NORMALISED, &inputs).blend(Blend::read(alpha, beta, &y)?).store(queue, y)
}

pub fn cudnnBatchNormalizationForwardTraining(
    dnn: Dnn,
    mode: u32,
    alpha: Address,
    beta: Address,
    x: Tensor,
    x_data: Address,
    y: Tensor,
    y_data: Address,
    parameters: Tensor,
    scale: Address,
    bias: Address,
    momentum: f64,
    running_mean: Address,
    running_variance: Address,
    epsilon: f64,
    saved_mean: Address,
    saved_inverse: Address,
) -> Result {
    require!(parameters.sizes == parameter_sizes(&x, mode)? && epsilon >= 0.0);
    require!(
        running_mean.is_null() == running_variance.is_null()
            && saved_mean.is_null() == saved_inverse.is_null()
    );
    let (queue, x, scale) = (&dnn.queue, x.at(x_data)?, parameters.at(scale)?);
    let y = y.like(&x, y_data)?;
    let (_mean, mut mean) = View::temporary(queue, x.compute(), scale.sizes)?;
    let (_variance, variance) = View::temporary(queue, x.compute(), scale.sizes)?;
    let mut inverse = variance;
    if !saved_mean.is_null() {
        (mean, inverse) = (parameters.at(saved_mean)?, parameters.at(saved_inverse)?);
    }
    measure(queue, x, mean, variance)?;
    if !running_mean.is_null() {
        let count = samples(&x, &mean);
        let unbiased = count / (count - 1.0).max(1.0);
        for (statistic, weight, running) in
            [(mean, 1.0, running_mean), (variance, unbiased, running_variance)]
        {
            let blend = Blend {
                alpha: Scalar::real(momentum * weight),
                beta: Scalar::real(1.0 - momentum),
            };
            Formula::new("a", &[statistic]).blend(blend).store(queue, parameters.at(running)?)?;
        }
    }
    Formula::new(INVERSE_DEVIATION, &[variance]).with(epsilon, 0.0).store(queue, inverse)?;
    let inputs = [x, mean, inverse, scale, parameters.at(bias)?];
    Formula::new(NORMALISED, &inputs).blend(Blend::read(alpha, beta, &y)?).store(queue, y)
}

pub fn cudnnBatchNormalizationBackward(
    dnn: Dnn,
    mode: u32,
    alpha: Address,
    beta: Address,
    parameter_alpha: Address,
    parameter_beta: Address,
    x: Tensor,
    x_data: Address,
    dy: Tensor,
    dy_data: Address,
    dx: Tensor,
    dx_data: Address,
    parameters: Tensor,
    scale: Address,
    scale_gradient: Address,
    bias_gradient: Address,
    epsilon: f64,
    saved_mean: Address,
    saved_inverse: Address,
) -> Result {
    require!(
        parameters.sizes == parameter_sizes(&x, mode)?
            && saved_mean.is_null() == saved_inverse.is_null()
    );
    let (queue, x, scale) = (&dnn.queue, x.at(x_data)?, parameters.at(scale)?);
    let (dy, dx) = (dy.like(&x, dy_data)?, dx.like(&x, dx_data)?);
    let mut sizes = scale.sizes;
    sizes[0] = 4;
    let (_statistics, statistics) = View::temporary(queue, x.compute(), sizes)?;
    let [mut mean, mut inverse, plain, weighted] =
        [0, 1, 2, 3].map(|at| statistics.slice(0, at, 1));
    if saved_mean.is_null() {
        measure(queue, x, mean, inverse)?;
        Formula::new(INVERSE_DEVIATION, &[inverse]).with(epsilon, 0.0).store(queue, inverse)?;
    } else {
        (mean, inverse) = (parameters.at(saved_mean)?, parameters.at(saved_inverse)?);
    }
    Formula::new("a", &[dy]).sum(queue, plain)?;
    Formula::new("a * (b - c) * d", &[dy, x, mean, inverse]).sum(queue, weighted)?;
    let blend = Blend::read(parameter_alpha, parameter_beta, &dx)?;
    Formula::new("a", &[plain]).blend(blend).store(queue, parameters.at(bias_gradient)?)?;
    Formula::new("a", &[weighted]).blend(blend).store(queue, parameters.at(scale_gradient)?)?;
    // The last formula has room for only four inputs besides `dy` and `x`.
    let share = samples(&x, &mean).recip();
    Formula::new("a * b * p", &[weighted, inverse]).with(share, 0.0).store(queue, weighted)?;
    let gain = statistics.slice(0, 1, 1);
    Formula::new("a * b", &[scale, inverse]).store(queue, gain)?;
    Formula::new("(a - d * p - (b - c) * e) * f", &[dy, x, mean, plain, weighted, gain])
        .with(share, 0.0)
        .blend(Blend::read(alpha, beta, &dx)?)
        .store(queue, dx)
}

fn refuse_fusion(operations: u32) -> Result {
    require!(operations == CUDNN_BATCHNORM_OPS_BN, Kind::NotSupported);
    Ok(())
}

pub fn cudnnBatchNormalizationForwardTrainingEx(
    dnn: Dnn,
    mode: u32,
    operations: u32,
    alpha: Address,
    beta: Address,
    x: Tensor,
    x_data: Address,
    _: Unused,
    _: Unused,
    y: Tensor,
    y_data: Address,
    parameters: Tensor,
    scale: Address,
    bias: Address,
    momentum: f64,
    running_mean: Address,
    running_variance: Address,
    epsilon: f64,
    saved_mean: Address,
    saved_inverse: Address,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
) -> Result {
    refuse_fusion(operations)?;
    cudnnBatchNormalizationForwardTraining(
        dnn,
        mode,
        alpha,
        beta,
        x,
        x_data,
        y,
        y_data,
        parameters,
        scale,
        bias,
        momentum,
        running_mean,
        running_variance,
        epsilon,
        saved_mean,
        saved_inverse,
    )
}

pub fn cudnnBatchNormalizationBackwardEx(
    dnn: Dnn,
    mode: u32,
    operations: u32,
    alpha: Address,
    beta: Address,
    parameter_alpha: Address,
    parameter_beta: Address,
    x: Tensor,
    x_data: Address,
    _: Unused,
    _: Unused,
    dy: Tensor,
    dy_data: Address,
    _: Unused,
    _: Unused,
    dx: Tensor,
    dx_data: Address,
    parameters: Tensor,
    scale: Address,
    _: Unused,
    scale_gradient: Address,
    bias_gradient: Address,
    epsilon: f64,
    saved_mean: Address,
    saved_inverse: Address,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
) -> Result {
    refuse_fusion(operations)?;
    cudnnBatchNormalizationBackward(
        dnn,
        mode,
        alpha,
        beta,
        parameter_alpha,
        parameter_beta,
        x,
        x_data,
        dy,
        dy_data,
        dx,
        dx_data,
        parameters,
        scale,
        scale_gradient,
        bias_gradient,
        epsilon,
        saved_mean,
        saved_inverse,
    )
}

pub fn cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    _: Dnn,
    _: Unused,
    operations: u32,
    _: Unused,
    _: Unused,
    bytes: Out<usize>,
) -> Result {
    refuse_fusion(operations).and(bytes.set(0))
}

pub fn cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    _: Dnn,
    _: Unused,
    operations: u32,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    bytes: Out<usize>,
) -> Result {
    refuse_fusion(operations).and(bytes.set(0))
}

pub fn cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    _: Dnn,
    _: Unused,
    operations: u32,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    bytes: Out<usize>,
) -> Result {
    refuse_fusion(operations).and(bytes.set(0))
}
