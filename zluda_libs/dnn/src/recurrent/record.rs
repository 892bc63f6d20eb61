//! What the forward pass keeps for the backward passes, in the program's reserve space.

use libs_core::{Pointer, Type};
use libs_linalg::Matrix;

use super::descriptors::{Network, Sequences};
use crate::types::*;

/// One direction of one layer. Each matrix has a block of rows for each step.
pub struct Part {
    pub is_reversed: bool,
    /// Each gate's term from the input, and from the state.
    pub terms: [Matrix; 2],
    /// These two have one block more: a step lies between two of them.
    pub states: Matrix,
    pub cells: Matrix,
    /// The outputs before a projection.
    pub unprojected: Matrix,
    /// The gradient of each step's output.
    pub gradients: Matrix,
}

impl Part {
    /// The blocks of the states before a step, and after it.
    pub fn around(&self, step: i64) -> [i64; 2] {
        if self.is_reversed { [step + 1, step] } else { [step, step + 1] }
    }
}

pub struct Layer {
    /// After dropout.
    pub input: Matrix,
    /// The factors of dropout.
    pub mask: Matrix,
    pub parts: Vec<Part>,
}

pub struct Record {
    pub layers: Vec<Layer>,
    pub steps: i64,
    pub batch: i64,
    pub elements: i64,
}

impl Record {
    pub fn element_type(network: &Network) -> Type {
        network.ty.widened()
    }

    pub fn new(network: &Network, sequences: &Sequences, address: u64) -> Self {
        let (start, mut elements) = (Pointer::new(address, Self::element_type(network)), 0);
        let (steps, batch) = (sequences.steps, sequences.batch());
        let mut next = |blocks: i64, width: i64| {
            let matrix = Matrix::row_major(start.offset(elements), blocks * batch, width);
            elements = elements.saturating_add(matrix.cells()).min(1 << 56);
            matrix
        };
        let only_if = |is_needed: bool, width: i64| if is_needed { width } else { 0 };
        let layer = |layer: i64| Layer {
            input: next(steps, network.width(layer)),
            mask: next(steps, only_if(layer > 0, network.width(layer))),
            parts: (0..network.directions)
                .map(|direction| Part {
                    is_reversed: direction == 1,
                    terms: [(); 2].map(|()| next(steps, network.gates() * network.hidden)),
                    states: next(steps + 1, network.output),
                    cells: next(steps + 1, only_if(network.cell == CUDNN_LSTM, network.hidden)),
                    unprojected: next(steps, only_if(network.projects(), network.hidden)),
                    gradients: next(steps, network.output),
                })
                .collect(),
        };
        let layers = (0..network.layers).map(layer).collect();
        Self { layers, steps, batch, elements }
    }

    /// So many blocks of a matrix's rows.
    pub fn blocks(&self, matrix: Matrix, first: i64, count: i64) -> Matrix {
        let pointer = matrix.pointer.offset(first * self.batch * matrix.row_stride);
        Matrix { pointer, rows: count * self.batch, ..matrix }
    }

    pub fn block(&self, matrix: Matrix, index: i64) -> Matrix {
        self.blocks(matrix, index, 1)
    }

    /// The steps in the order in which a part takes them.
    pub fn order(&self, part: &Part) -> impl DoubleEndedIterator<Item = i64> + use<> {
        let (steps, is_reversed) = (self.steps, part.is_reversed);
        (0..steps).map(move |turn| if is_reversed { steps - 1 - turn } else { turn })
    }

    /// The blocks of a part's first state, and of its last.
    pub fn ends(&self, part: &Part) -> [i64; 2] {
        if part.is_reversed { [self.steps, 0] } else { [0, self.steps] }
    }
}
