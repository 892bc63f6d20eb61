//! Arithmetic on whole tensors, and softmax.

use libs_core::{Address, Error, Kind, Result, Scalar, Unused, require};

use crate::descriptor::{Describes, descriptor};
use crate::formula::Formula;
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::view::{Axes, Blend, View, factor};

pub fn cudnnAddTensor(
    dnn: Dnn,
    alpha: Address,
    a: Tensor,
    a_data: Address,
    beta: Address,
    c: Tensor,
    c_data: Address,
) -> Result {
    let c = c.at(c_data)?;
    Formula::new("a", &[a.at(a_data)?]).blend(Blend::read(alpha, beta, &c)?).store(&dnn.queue, c)
}

pub fn cudnnTransformTensor(
    dnn: Dnn,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    beta: Address,
    y: Tensor,
    y_data: Address,
) -> Result {
    require!(x.sizes == y.sizes);
    cudnnAddTensor(dnn, alpha, x, x_data, beta, y, y_data)
}

pub fn cudnnScaleTensor(dnn: Dnn, y: Tensor, data: Address, alpha: Address) -> Result {
    let y = y.at(data)?;
    let blend = Blend { alpha: Scalar::ZERO, beta: factor(alpha, &y)? };
    Formula::new("p", &[]).blend(blend).store(&dnn.queue, y)
}

pub fn cudnnSetTensor(dnn: Dnn, y: Tensor, data: Address, value: Address) -> Result {
    let y = y.at(data)?;
    // SAFETY: the program promises a value of the tensor's type.
    let value = unsafe { Scalar::from_host(value.typed(y.ty())) }?;
    Formula::new("p", &[]).with_factors(value, value).store(&dnn.queue, y)
}

/// The formula of one of `cudnnOpTensor`'s operations.
#[derive(Clone)]
pub struct Arithmetic(&'static str);

descriptor!(
    Arithmetic,
    OPERATIONS,
    cudnnOpTensorDescriptor_t,
    cudnnCreateOpTensorDescriptor,
    cudnnDestroyOpTensorDescriptor
);

pub fn cudnnSetOpTensorDescriptor(
    handle: cudnnOpTensorDescriptor_t,
    operation: u32,
    _: Unused,
    nans: u32,
) -> Result {
    let keeps_nan = nans == CUDNN_PROPAGATE_NAN;
    handle.set(Arithmetic(match operation {
        CUDNN_OP_TENSOR_ADD => "p * a + q * b",
        CUDNN_OP_TENSOR_MUL => "p * a * (q * b)",
        CUDNN_OP_TENSOR_MIN if keeps_nan => "isnan(a) || p * a < q * b ? p * a : q * b",
        CUDNN_OP_TENSOR_MAX if keeps_nan => "isnan(a) || p * a > q * b ? p * a : q * b",
        CUDNN_OP_TENSOR_MIN => "fmin(p * a, q * b)",
        CUDNN_OP_TENSOR_MAX => "fmax(p * a, q * b)",
        CUDNN_OP_TENSOR_SQRT => "root(p * a)",
        CUDNN_OP_TENSOR_NOT => "1 - p * a",
        _ => return Err(Error::invalid("there is no such operation")),
    }))
}

pub fn cudnnOpTensor(
    dnn: Dnn,
    operation: Arithmetic,
    a_factor: Address,
    a: Tensor,
    a_data: Address,
    b_factor: Address,
    b: Tensor,
    b_data: Address,
    beta: Address,
    c: Tensor,
    c_data: Address,
) -> Result {
    let c = c.at(c_data)?;
    Formula::new(operation.0, &[a.like(&c, a_data)?, b.at(b_data)?])
        .with_factors(factor(a_factor, &c)?, factor(b_factor, &c)?)
        .blend(Blend { alpha: Scalar::ONE, beta: factor(beta, &c)? })
        .store(&dnn.queue, c)
}

/// The shape with an element for each vector that is normalised.
fn softmax_sums(algorithm: u32, mode: u32, [n, _, d, h, w]: Axes) -> Result<Axes> {
    require!(
        algorithm <= CUDNN_SOFTMAX_LOG && mode <= CUDNN_SOFTMAX_MODE_CHANNEL,
        Kind::NotSupported
    );
    Ok(if mode == CUDNN_SOFTMAX_MODE_CHANNEL { [n, 1, d, h, w] } else { [n, 1, 1, 1, 1] })
}

pub fn cudnnSoftmaxForward(
    dnn: Dnn,
    algorithm: u32,
    mode: u32,
    alpha: Address,
    x: Tensor,
    x_data: Address,
    beta: Address,
    y: Tensor,
    y_data: Address,
) -> Result {
    let (queue, x) = (&dnn.queue, x.at(x_data)?);
    let (y, sizes) = (y.like(&x, y_data)?, softmax_sums(algorithm, mode, x.sizes)?);
    let (_largest, largest) = View::temporary(queue, x.compute(), sizes)?;
    let (_sums, sums) = View::temporary(queue, x.compute(), sizes)?;
    Formula::new("a", &[x]).maximum(queue, largest)?;
    Formula::new("exp(a - b)", &[x, largest]).sum(queue, sums)?;
    let text = if algorithm == CUDNN_SOFTMAX_LOG {
        "a - b - log(c)"
    } else {
        "divide_real(exp(a - b), c)"
    };
    Formula::new(text, &[x, largest, sums]).blend(Blend::read(alpha, beta, &y)?).store(queue, y)
}

pub fn cudnnSoftmaxBackward(
    dnn: Dnn,
    algorithm: u32,
    mode: u32,
    alpha: Address,
    y: Tensor,
    y_data: Address,
    dy: Tensor,
    dy_data: Address,
    beta: Address,
    dx: Tensor,
    dx_data: Address,
) -> Result {
    let (queue, y) = (&dnn.queue, y.at(y_data)?);
    let (dy, dx) = (dy.like(&y, dy_data)?, dx.like(&y, dx_data)?);
    let (_sums, sums) =
        View::temporary(queue, y.compute(), softmax_sums(algorithm, mode, y.sizes)?)?;
    let (term, text) = if algorithm == CUDNN_SOFTMAX_LOG {
        ("b", "b - exp(a) * c")
    } else {
        ("a * b", "a * (b - c)")
    };
    Formula::new(term, &[y, dy]).sum(queue, sums)?;
    Formula::new(text, &[y, dy, sums]).blend(Blend::read(alpha, beta, &dx)?).store(queue, dx)
}
