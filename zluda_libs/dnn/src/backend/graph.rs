//! Graphs of convolutions and pointwise operations, which run one operation at a time.

use std::sync::Arc;

use libs_core::{Address, Error, Kind, Queue, Result, Scalar, require};

use super::node::Node;
use crate::convolution::{Convolution, Pass};
use crate::formula::Formula;
use crate::tensor::Tensor;
use crate::types::*;
use crate::view::{Blend, View};
use crate::window::Sliding;

#[derive(Clone)]
struct Operand {
    id: i64,
    is_virtual: bool,
    tensor: Tensor,
}

impl Operand {
    fn new(node: &Node) -> Result<Self> {
        let (sizes, strides) = (
            node.integers(CUDNN_ATTR_TENSOR_DIMENSIONS)?,
            node.integers(CUDNN_ATTR_TENSOR_STRIDES)?,
        );
        let tensor =
            Tensor::new(node.integer(CUDNN_ATTR_TENSOR_DATA_TYPE)? as u32, sizes, strides)?;
        let (id, flag) =
            (node.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID)?, |name| node.integer(name).unwrap_or(0));
        let is_plain = flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE) == 0
            && flag(CUDNN_ATTR_TENSOR_REORDERING_MODE) == 0
            && flag(CUDNN_ATTR_TENSOR_VECTOR_COUNT) <= 1
            && node.link(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC).is_err();
        require!(is_plain, Kind::NotSupported);
        tensor.at(Address::default())?;
        Ok(Self { id, is_virtual: flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0, tensor })
    }
}

enum Work {
    Convolution(Convolution, Pass, Blend),
    /// A formula and its two constants.
    Pointwise(String, [f64; 2]),
}

struct Step {
    work: Work,
    operands: Vec<Operand>,
    /// The index of the operand that is written.
    result: usize,
}

impl Step {
    fn new(node: &Node) -> Result<Self> {
        match node.kind {
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => Self::convolution(
                node,
                Pass::Forward,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                ],
            ),
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR => Self::convolution(
                node,
                Pass::DataGradient,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                ],
            ),
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR => Self::convolution(
                node,
                Pass::FilterGradient,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                ],
            ),
            CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR => Self::pointwise(node),
            kind => Err(Error::unsupported(format!("operations of kind {kind} are not supported"))),
        }
    }

    fn convolution(
        node: &Node,
        pass: Pass,
        [settings, x, w, y, alpha, beta]: [u32; 6],
    ) -> Result<Self> {
        let operand = |name| Operand::new(&*node.link(name)?);
        let (settings, operands) = (node.link(settings)?, [operand(x)?, operand(w)?, operand(y)?]);
        let is_flipped =
            settings.integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE)? == CUDNN_CONVOLUTION.into();
        let convolution = Convolution::new(
            &sliding(&settings)?,
            is_flipped,
            operands.each_ref().map(|it| &it.tensor),
        )?;
        let blend = Blend {
            alpha: Scalar::real(node.real_or(alpha, 1.0)?),
            beta: Scalar::real(node.real_or(beta, 0.0)?),
        };
        let result = match pass {
            Pass::DataGradient => 0,
            Pass::FilterGradient => 1,
            Pass::Forward => 2,
        };
        Ok(Self {
            work: Work::Convolution(convolution, pass, blend),
            operands: operands.to_vec(),
            result,
        })
    }

    /// The result is the first operand.
    fn pointwise(node: &Node) -> Result<Self> {
        let (text, inputs) =
            pointwise_formula(&*node.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)?)?;
        let names = [
            CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
        ];
        let operands: Vec<_> = names[..=inputs]
            .iter()
            .map(|&it| Operand::new(&*node.link(it)?))
            .collect::<Result<_>>()?;
        let sizes = &operands[0].tensor.sizes;
        let fits = |it: &[i64]| {
            it.len() == sizes.len()
                && it.iter().zip(sizes).all(|(own, all)| *own == 1 || own == all)
        };
        require!(operands.iter().all(|it| fits(&it.tensor.sizes)));
        let first = node.real_or(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1.0)?;
        let second = node.real_or(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1.0)?;
        let text = text.replace('X', "(p * a)").replace('Y', "(q * b)");
        Ok(Self { work: Work::Pointwise(text, [first, second]), operands, result: 0 })
    }

    fn inputs(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().enumerate().filter(|(at, _)| *at != self.result).map(|(_, it)| it)
    }
}

fn sliding(settings: &Node) -> Result<Sliding> {
    Sliding::new(
        settings.integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)?,
        settings.integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)?,
        settings.integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)?,
        settings.integers(CUDNN_ATTR_CONVOLUTION_DILATIONS)?,
    )
}

/// In terms of `X` and `Y`, with the number of its inputs.
fn pointwise_formula(settings: &Node) -> Result<(String, usize)> {
    let number = |name, default| {
        settings.real_or(name, default).map(|it| format!("(T)as_float({}u)", (it as f32).to_bits()))
    };
    let text = match settings.integer(CUDNN_ATTR_POINTWISE_MODE)? as u32 {
        CUDNN_POINTWISE_ADD => "X + Y",
        CUDNN_POINTWISE_SUB => "X - Y",
        CUDNN_POINTWISE_MUL => "X * Y",
        CUDNN_POINTWISE_DIV => "divide_real(X, Y)",
        CUDNN_POINTWISE_MIN => "fmin(X, Y)",
        CUDNN_POINTWISE_MAX => "fmax(X, Y)",
        CUDNN_POINTWISE_IDENTITY => "X",
        CUDNN_POINTWISE_NEG => "-X",
        CUDNN_POINTWISE_ABS => "fabs(X)",
        CUDNN_POINTWISE_SQRT => "root(X)",
        CUDNN_POINTWISE_EXP => "exp(X)",
        CUDNN_POINTWISE_LOG => "log(X)",
        CUDNN_POINTWISE_TANH_FWD => "tanh(X)",
        CUDNN_POINTWISE_SIGMOID_FWD => "sigmoid(X)",
        CUDNN_POINTWISE_GELU_FWD => "X * erfc(-X * root((T)0.5f)) * 0.5f",
        CUDNN_POINTWISE_SWISH_FWD => {
            &format!("X * sigmoid({} * X)", number(CUDNN_ATTR_POINTWISE_SWISH_BETA, 1.0)?)
        }
        CUDNN_POINTWISE_ELU_FWD => {
            &format!("X > 0 ? X : {} * expm1(X)", number(CUDNN_ATTR_POINTWISE_ELU_ALPHA, 1.0)?)
        }
        CUDNN_POINTWISE_RELU_FWD => {
            let low = number(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0.0)?;
            let high = number(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, f64::INFINITY)?;
            let slope = number(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0.0)?;
            &format!(
                "X < {low} ? {low} + ({slope} == 0 ? 0 : {slope} * (X - {low})) : X > {high} ? {high} : X"
            )
        }
        mode => {
            return Err(Error::unsupported(format!("the pointwise mode {mode} is not supported")));
        }
    };
    Ok((text.into(), if text.contains('Y') { 2 } else { 1 }))
}

/// Refuses a descriptor that is not valid. One that is only beyond us passes, and its graph gets no engine.
pub fn check(node: &Node) -> Result {
    let outcome = match node.kind {
        CUDNN_BACKEND_TENSOR_DESCRIPTOR => Operand::new(node).map(drop),
        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => sliding(node).map(drop),
        CUDNN_BACKEND_POINTWISE_DESCRIPTOR => pointwise_formula(node).map(drop),
        _ => Step::new(node).map(drop),
    };
    outcome.or_else(|error| if error.kind == Kind::NotSupported { Ok(()) } else { Err(error) })
}

/// Each step comes after those that make its inputs.
pub struct Graph(Vec<Step>);

impl Graph {
    pub fn new(operations: &[Arc<Node>]) -> Result<Self> {
        let mut waiting: Vec<Step> =
            operations.iter().map(|it| Step::new(it)).collect::<Result<_>>()?;
        let mut ordered: Vec<Step> = Vec::new();
        while !waiting.is_empty() {
            let makes =
                |steps: &[Step], id| steps.iter().any(|step| step.operands[step.result].id == id);
            let is_ready = |it: &Operand| {
                !makes(&waiting, it.id) && (!it.is_virtual || makes(&ordered, it.id))
            };
            let next = waiting.iter().position(|step| step.inputs().all(is_ready));
            ordered.push(
                waiting.remove(
                    next.ok_or(Error::unsupported("the graph has a cycle, or a loose end"))?,
                ),
            );
        }
        Ok(Self(ordered))
    }

    pub fn run(&self, queue: &Queue, mut addresses: Vec<(i64, Address)>) -> Result {
        let mut temporaries = Vec::new();
        for step in &self.0 {
            let result = &step.operands[step.result];
            if result.is_virtual {
                let shape = result.tensor.at(Address::default())?;
                let (scratch, _) = View::temporary(queue, shape.ty(), shape.sizes)?;
                addresses.push((result.id, Address::new(scratch.pointer.address)));
                temporaries.push(scratch);
            }
            let view = |operand: &Operand| {
                let found = addresses.iter().rfind(|it| it.0 == operand.id);
                let view =
                    operand.tensor.at(found.ok_or(Error::invalid("a tensor has no address"))?.1)?;
                Ok(if operand.is_virtual { View::dense(view.pointer, view.sizes) } else { view })
            };
            let views: Vec<View> = step.operands.iter().map(view).collect::<Result<_>>()?;
            match &step.work {
                Work::Convolution(it, pass, blend) => {
                    it.run(queue, *pass, [views[0], views[1], views[2]], *blend)
                }
                Work::Pointwise(text, [p, q]) => {
                    Formula::new(text, &views[1..]).with(*p, *q).store(queue, views[0])
                }
            }?;
        }
        Ok(())
    }
}
