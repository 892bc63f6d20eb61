//! Activation functions.

use libs_core::{Address, Out, Queue, Result, require};

use crate::descriptor::{Describes, descriptor};
use crate::formula::Formula;
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::view::{Blend, View};

#[derive(Clone, Copy)]
pub struct Activation {
    mode: u32,
    nans: u32,
    /// The ceiling of a clipped ReLU, or ELU's alpha.
    coefficient: f64,
    swish_beta: f64,
}

descriptor!(
    Activation,
    ACTIVATIONS,
    cudnnActivationDescriptor_t,
    cudnnCreateActivationDescriptor,
    cudnnDestroyActivationDescriptor
);

impl Activation {
    pub fn forward(&self, queue: &Queue, x: View, blend: Blend, y: View) -> Result {
        let keeps_nan = self.nans == CUDNN_PROPAGATE_NAN;
        let text = match self.mode {
            CUDNN_ACTIVATION_SIGMOID => "sigmoid(a)",
            CUDNN_ACTIVATION_RELU if keeps_nan => "a < 0 ? 0 : a",
            CUDNN_ACTIVATION_RELU => "a > 0 ? a : 0",
            CUDNN_ACTIVATION_TANH => "tanh(a)",
            CUDNN_ACTIVATION_CLIPPED_RELU if keeps_nan => "a < 0 ? 0 : a > p ? p : a",
            CUDNN_ACTIVATION_CLIPPED_RELU => "a > 0 ? fmin(a, p) : 0",
            CUDNN_ACTIVATION_ELU => "a > 0 ? a : p * expm1(a)",
            CUDNN_ACTIVATION_SWISH => "a * sigmoid(q * a)",
            _ => "a",
        };
        Formula::new(text, &[x])
            .with(self.coefficient, self.swish_beta)
            .blend(blend)
            .store(queue, y)
    }

    /// Only swish reads `x`.
    pub fn backward(&self, queue: &Queue, [y, dy, x]: [View; 3], blend: Blend, dx: View) -> Result {
        let text = match self.mode {
            CUDNN_ACTIVATION_SIGMOID => "b * a * (1 - a)",
            CUDNN_ACTIVATION_RELU => "a > 0 ? b : 0",
            CUDNN_ACTIVATION_TANH => "b * (1 - a * a)",
            CUDNN_ACTIVATION_CLIPPED_RELU => "a > 0 && a < p ? b : 0",
            CUDNN_ACTIVATION_ELU => "a > 0 ? b : b * (a + p)",
            CUDNN_ACTIVATION_SWISH => "b * sigmoid(q * c) * (1 + q * c * sigmoid(-q * c))",
            _ => "b",
        };
        Formula::new(text, &[y, dy, x])
            .with(self.coefficient, self.swish_beta)
            .blend(blend)
            .store(queue, dx)
    }

    pub fn is_relu_or_identity(&self) -> bool {
        matches!(self.mode, CUDNN_ACTIVATION_RELU | CUDNN_ACTIVATION_IDENTITY)
    }
}

pub fn cudnnSetActivationDescriptor(
    handle: cudnnActivationDescriptor_t,
    mode: u32,
    nans: u32,
    coefficient: f64,
) -> Result {
    require!(mode <= CUDNN_ACTIVATION_SWISH && nans <= CUDNN_PROPAGATE_NAN);
    let swish_beta = handle.contents().map_or(1.0, |it| it.swish_beta);
    handle.set(Activation { mode, nans, coefficient, swish_beta })
}

pub fn cudnnGetActivationDescriptor(
    activation: Activation,
    mode: Out<u32>,
    nans: Out<u32>,
    coefficient: Out<f64>,
) -> Result {
    mode.set(activation.mode)
        .and(nans.set(activation.nans))
        .and(coefficient.set(activation.coefficient))
}

pub fn cudnnSetActivationDescriptorSwishBeta(
    handle: cudnnActivationDescriptor_t,
    swish_beta: f64,
) -> Result {
    handle.set(Activation { swish_beta, ..handle.contents()? })
}

pub fn cudnnGetActivationDescriptorSwishBeta(activation: Activation, beta: Out<f64>) -> Result {
    beta.set(activation.swish_beta)
}

pub fn cudnnActivationForward(
    dnn: Dnn,
    activation: Activation,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    beta: Address,
    y: Tensor,
    y_data: Address,
) -> Result {
    let y = y.at(y_data)?;
    activation.forward(&dnn.queue, x.like(&y, x_data)?, Blend::read(alpha, beta, &y)?, y)
}

pub fn cudnnActivationBackward(
    dnn: Dnn,
    activation: Activation,
    alpha: Address,
    y: Tensor,
    y_data: Address,
    dy: Tensor,
    dy_data: Address,
    x: Tensor,
    x_data: Address,
    beta: Address,
    dx: Tensor,
    dx_data: Address,
) -> Result {
    let dx = dx.at(dx_data)?;
    let inputs = [y.like(&dx, y_data)?, dy.like(&dx, dy_data)?, x.like(&dx, x_data)?];
    activation.backward(&dnn.queue, inputs, Blend::read(alpha, beta, &dx)?, dx)
}
