//! The descriptors of a recurrent network and of its sequences, and where its weights lie.

use libs_core::{Address, Kind, Out, Result, Scalar, Type, Unused, require};
use libs_linalg::Matrix;

use crate::descriptor::{Describes, Integers, descriptor};
use crate::dropout::Dropout;
use crate::handle::Dnn;
use crate::tensor::{Tensor, element_type};
use crate::types::*;

/// A part is one direction of one layer.
#[derive(Clone, Copy)]
pub struct Network {
    pub cell: u32,
    /// Whether the input's gates have a bias, and whether the state's do.
    has_bias: [bool; 2],
    pub directions: i64,
    pub data_type: u32,
    pub ty: Type,
    pub input: i64,
    pub hidden: i64,
    /// The size of the state. It is less than `hidden` if an LSTM projects its output.
    pub output: i64,
    pub layers: i64,
    /// The descriptor, whose rate the program may change later.
    dropout: usize,
}

descriptor!(
    Network,
    NETWORKS,
    cudnnRNNDescriptor_t,
    cudnnCreateRNNDescriptor,
    cudnnDestroyRNNDescriptor
);

/// The weights of one part. In each matrix, one gate's rows follow another's.
pub struct Weights {
    /// For the input, and for the state.
    pub matrices: [Matrix; 2],
    /// Each is one row.
    pub biases: [Option<Matrix>; 2],
    pub projection: Option<Matrix>,
}

impl Network {
    pub fn gates(&self) -> i64 {
        match self.cell {
            CUDNN_LSTM => 4,
            CUDNN_GRU => 3,
            _ => 1,
        }
    }

    pub fn parts(&self) -> i64 {
        self.layers * self.directions
    }

    pub fn projects(&self) -> bool {
        self.output != self.hidden
    }

    /// The size of a layer's input.
    pub fn width(&self, layer: i64) -> i64 {
        if layer == 0 { self.input } else { self.output * self.directions }
    }

    pub fn dropout(&self) -> Option<Dropout> {
        (self.dropout as cudnnDropoutDescriptor_t).contents().ok().filter(|it| it.rate > 0.0)
    }

    /// The elements of the matrices of so many parts. All matrices come before all biases.
    fn matrices_before(&self, part: i64) -> i64 {
        let projection = if self.projects() { self.output * self.hidden } else { 0 };
        let each =
            |layer| self.gates() * self.hidden * (self.width(layer) + self.output) + projection;
        part.min(self.directions) * each(0) + (part - self.directions).max(0) * each(1)
    }

    fn biases_before(&self, part: i64) -> i64 {
        let each =
            self.has_bias.iter().filter(|&&it| it).count() as i64 * self.gates() * self.hidden;
        self.matrices_before(self.parts()) + part * each
    }

    pub fn weight_bytes(&self) -> i64 {
        self.biases_before(self.parts()) * self.ty.bytes()
    }

    pub fn weights(&self, space: Address, part: i64) -> Weights {
        let (space, rows) = (space.typed(self.ty), self.gates() * self.hidden);
        let from_input = Matrix::row_major(
            space.offset(self.matrices_before(part)),
            rows,
            self.width(part / self.directions),
        );
        let from_state =
            Matrix::row_major(from_input.pointer.offset(from_input.cells()), rows, self.output);
        let projection = Matrix::row_major(
            from_state.pointer.offset(from_state.cells()),
            self.output,
            self.hidden,
        );
        let bias = |side: usize| {
            let skipped = if side == 1 && self.has_bias[0] { rows } else { 0 };
            self.has_bias[side].then(|| {
                Matrix::row_major(space.offset(self.biases_before(part) + skipped), 1, rows)
            })
        };
        Weights {
            matrices: [from_input, from_state],
            biases: [bias(0), bias(1)],
            projection: self.projects().then_some(projection),
        }
    }
}

pub fn cudnnSetRNNDescriptor_v8(
    handle: cudnnRNNDescriptor_t,
    _: Unused,
    cell: u32,
    bias_mode: u32,
    direction_mode: u32,
    input_mode: u32,
    data_type: u32,
    _: Unused,
    _: Unused,
    input: i64,
    hidden: i64,
    output: i64,
    layers: i64,
    dropout: cudnnDropoutDescriptor_t,
    _: Unused,
) -> Result {
    require!(
        cell <= CUDNN_GRU
            && bias_mode <= CUDNN_RNN_SINGLE_REC_BIAS
            && direction_mode <= CUDNN_BIDIRECTIONAL
    );
    require!(
        input > 0
            && layers > 0
            && (1..=hidden).contains(&output)
            && (output == hidden || cell == CUDNN_LSTM)
    );
    require!(input_mode == CUDNN_LINEAR_INPUT, Kind::NotSupported);
    require!(
        (layers as f64) * (hidden as f64) * ((input + hidden) as f64) < 1e13,
        Kind::NotSupported
    );
    let has_bias = [CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_RNN_SINGLE_REC_BIAS]
        .map(|it| [it, CUDNN_RNN_DOUBLE_BIAS].contains(&bias_mode));
    let (directions, ty, dropout) =
        (i64::from(direction_mode) + 1, element_type(data_type)?, dropout.addr());
    handle.set(Network {
        cell,
        has_bias,
        directions,
        data_type,
        ty,
        input,
        hidden,
        output,
        layers,
        dropout,
    })
}

/// Nothing is built ahead for a size of batch.
pub fn cudnnBuildRNNDynamic(_: Dnn, _: Network, _: Unused) -> Result {
    Ok(())
}

pub fn cudnnGetRNNWeightSpaceSize(_: Dnn, network: Network, bytes: Out<usize>) -> Result {
    bytes.set(network.weight_bytes() as usize)
}

/// The input's gates are numbered first, then the state's, and then the projection.
pub fn cudnnGetRNNWeightParams(
    _: Dnn,
    network: Network,
    part: i64,
    bytes: i64,
    space: Address,
    id: i64,
    matrix_tensor: cudnnTensorDescriptor_t,
    matrix_address: Option<Out<*mut c_void>>,
    bias_tensor: cudnnTensorDescriptor_t,
    bias_address: Option<Out<*mut c_void>>,
) -> Result {
    let (gates, hidden) = (network.gates(), network.hidden);
    require!((0..network.parts()).contains(&part) && bytes >= network.weight_bytes());
    require!((0..2 * gates + i64::from(network.cell == CUDNN_LSTM)).contains(&id));
    let (weights, side, first) =
        (network.weights(space, part), (id / gates) as usize, id % gates * hidden);
    let of_gate = |matrix: Matrix| matrix.block([first, 0], [hidden, matrix.columns]);
    let (matrix, bias) = match side {
        2 => (weights.projection, None),
        _ => (
            Some(of_gate(weights.matrices[side])),
            weights.biases[side].map(|it| of_gate(it.transposed())),
        ),
    };
    for (found, tensor, address) in
        [(matrix, matrix_tensor, matrix_address), (bias, bias_tensor, bias_address)]
    {
        let described = |it: Matrix| {
            Tensor::packed(network.data_type, CUDNN_TENSOR_NCHW, vec![1, it.rows, it.columns])
        };
        if !tensor.is_null() {
            tensor.assign(found.map(described).transpose()?)?;
        }
        let start = found.map_or(0, |it| it.pointer.offset(it.offset).address);
        address.map_or(Ok(()), |it| it.set(start as *mut c_void))?;
    }
    Ok(())
}

#[derive(Clone)]
pub struct Sequences {
    pub ty: Type,
    pub layout: u32,
    pub steps: i64,
    pub width: i64,
    pub lengths: Vec<i64>,
    /// What a result holds beyond the end of a sequence.
    pub padding: Scalar,
}

descriptor!(
    Sequences,
    SEQUENCES,
    cudnnRNNDataDescriptor_t,
    cudnnCreateRNNDataDescriptor,
    cudnnDestroyRNNDataDescriptor
);

impl Sequences {
    pub fn batch(&self) -> i64 {
        self.lengths.len() as i64
    }
}

pub fn cudnnSetRNNDataDescriptor(
    handle: cudnnRNNDataDescriptor_t,
    data_type: u32,
    layout: u32,
    steps: i64,
    batch: i64,
    width: i64,
    lengths: Integers,
    padding: Address,
) -> Result {
    require!(
        layout <= CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED && steps > 0 && batch > 0 && width > 0
    );
    require!(steps * batch <= i32::MAX.into(), Kind::NotSupported);
    let (ty, lengths) = (element_type(data_type)?, lengths.read(batch)?);
    require!(lengths.iter().all(|it| (0..=steps).contains(it)));
    require!(
        layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED || lengths.is_sorted_by(|a, b| a >= b)
    );
    let padding = match padding.is_null() {
        true => Scalar::ZERO,
        // SAFETY: the program promises a value of the type.
        false => unsafe { Scalar::from_host(padding.typed(ty)) }?,
    };
    handle.set(Sequences { ty, layout, steps, width, lengths, padding })
}
