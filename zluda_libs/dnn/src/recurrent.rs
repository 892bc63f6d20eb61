//! Recurrent networks. One product gives the input's terms for all steps. Each step is then a product with
//! the state, and a kernel for the cell.

pub mod descriptors;
mod record;
mod tokens;

use libs_core::{Address, Kernel, Out, Pointer, Queue, Result, Scalar, Source, Unused, require};
use libs_linalg::{Matrix, Output, Product};

use self::descriptors::{Network, Sequences, Weights};
use self::record::{Part, Record};
use self::tokens::Tokens;
use crate::formula::Formula;
use crate::handle::Dnn;
use crate::types::*;
use crate::view::{Blend, VIEW_HEADER, View};

static CELL: Source =
    Source { name: "dnn_cell", parts: &[VIEW_HEADER, include_str!("recurrent/cell.cl")] };

fn reserve_bytes(network: &Network, sequences: &Sequences) -> i64 {
    Record::new(network, sequences, 0).elements * Record::element_type(network).bytes()
}

pub fn cudnnGetRNNTempSpaceSizes(
    _: Dnn,
    network: Network,
    mode: u32,
    x: Sequences,
    work: Option<Out<usize>>,
    reserve: Option<Out<usize>>,
) -> Result {
    let bytes = if mode == CUDNN_FWD_MODE_TRAINING { reserve_bytes(&network, &x) } else { 0 };
    work.map_or(Ok(()), |it| it.set(0)).and(reserve.map_or(Ok(()), |it| it.set(bytes as usize)))
}

/// What the three passes share.
struct Run<'a> {
    queue: &'a Queue,
    network: Network,
    record: Record,
    space: Address,
}

impl<'a> Run<'a> {
    fn new(
        queue: &'a Queue,
        network: Network,
        [x, y]: [&Sequences; 2],
        (space, space_bytes): (Address, i64),
        (reserve, bytes): (u64, i64),
    ) -> Result<Self> {
        require!(
            x.width == network.input
                && y.width == network.width(1)
                && x.ty == network.ty
                && y.ty == network.ty
        );
        require!(x.layout == y.layout && x.steps == y.steps && x.lengths == y.lengths);
        require!(space_bytes >= network.weight_bytes() && bytes >= reserve_bytes(&network, x));
        queue.check("the reserve space", reserve, reserve_bytes(&network, x))?;
        Ok(Self { queue, network, record: Record::new(&network, x, reserve), space })
    }

    fn formula(&self, text: &str, inputs: &[Matrix], result: Matrix) -> Result {
        let inputs: Vec<View> = inputs.iter().copied().map(View::of).collect();
        Formula::new(text, &inputs).store(self.queue, View::of(result))
    }

    /// `c = a b + kept c`.
    fn multiply(&self, a: Matrix, b: Matrix, kept: Scalar, c: Matrix) -> Result {
        Product::new(a, b, Output::update(Scalar::ONE, kept, c)).run(self.queue)
    }

    /// The terms of the gates, from the input's side or the state's.
    fn linear(&self, from: Matrix, weights: &Weights, side: usize, terms: Matrix) -> Result {
        let bias =
            weights.biases[side].map(|row| row.transposed().broadcast(terms.rows).transposed());
        let output = Output { bias, ..Output::overwrite(terms) };
        Product::new(from, weights.matrices[side].transposed(), output).run(self.queue)
    }

    /// One part's block of an array of first or last states. The array may be null.
    fn theirs(&self, data: Address, part: i64, like: Matrix) -> Option<Matrix> {
        let pointer = data.typed(self.network.ty).offset(part * like.cells());
        (!data.is_null() && !like.is_empty())
            .then(|| Matrix::row_major(pointer, like.rows, like.columns))
    }

    /// Null stands for zeros.
    fn load_state(&self, data: Address, part: i64, ours: Matrix) -> Result {
        match self.theirs(data, part, ours) {
            Some(theirs) => self.formula("a", &[theirs], ours),
            None if ours.is_empty() => Ok(()),
            None => self.formula("p", &[], ours),
        }
    }

    fn store_state(&self, ours: Matrix, data: Address, part: i64) -> Result {
        self.theirs(data, part, ours).map_or(Ok(()), |theirs| self.formula("a", &[ours], theirs))
    }

    fn cell(&self, part: &Part, step: i64, live: Matrix, rest: &[Pointer]) -> Result {
        let (record, network, [before, after]) = (&self.record, &self.network, part.around(step));
        let blocks = [
            (live, step),
            (part.terms[0], step),
            (part.terms[1], step),
            (part.states, before),
            (part.cells, before),
            (part.cells, after),
        ];
        let arrays = blocks.map(|(matrix, index)| record.block(matrix, index).pointer);
        let mut arguments: Vec<&dyn libs_core::Argument> =
            vec![&record.batch, &network.hidden, &arrays];
        arguments.extend(rest.iter().map(|it| it as &dyn libs_core::Argument));
        // A cell costs a CPU about as much as so many light items.
        let weight = if self.queue.is_cpu() { 32 } else { 1 };
        Kernel::new(self.queue, &CELL, part.states.ty())
            .define("CELL", network.cell)
            .define("PROJECTS", network.projects())
            .define("IS_BACKWARD", rest.len() > 1)
            .launch_over(record.batch * network.hidden * weight, &arguments)
    }

    fn forward(&self, part: &Part, weights: &Weights, input: Matrix, live: Matrix) -> Result {
        let record = &self.record;
        self.linear(input, weights, 0, part.terms[0])?;
        for step in record.order(part) {
            let [before, after] = part.around(step).map(|index| record.block(part.states, index));
            self.linear(before, weights, 1, record.block(part.terms[1], step))?;
            let Some(projection) = weights.projection else {
                self.cell(part, step, live, &[after.pointer])?;
                continue;
            };
            let unprojected = record.block(part.unprojected, step);
            self.cell(part, step, live, &[unprojected.pointer])?;
            self.multiply(unprojected, projection.transposed(), Scalar::ZERO, after)?;
            self.formula("a != 0 ? b : c", &[record.block(live, step), after, before], after)?;
        }
        Ok(())
    }

    /// `above` is the gradient of the part's output. The other two are carried from step to step.
    fn backward(
        &self,
        part: &Part,
        weights: &Weights,
        above: Matrix,
        live: Matrix,
        [state, cell]: [Matrix; 2],
    ) -> Result {
        let record = &self.record;
        let scratch = self.queue.scratch(state.ty(), record.batch * self.network.hidden)?;
        for step in record.order(part).rev() {
            let (is_live, mut incoming) =
                (record.block(live, step), record.block(part.gradients, step));
            self.formula(
                "a != 0 ? b + c : 0",
                &[is_live, record.block(above, step), state],
                incoming,
            )?;
            if let Some(projection) = weights.projection {
                let unprojected =
                    Matrix::row_major(scratch.pointer, record.batch, self.network.hidden);
                self.multiply(incoming, projection, Scalar::ZERO, unprojected)?;
                self.formula("a != 0 ? 0 : b", &[is_live, state], state)?;
                incoming = unprojected;
            }
            self.cell(part, step, live, &[incoming.pointer, state.pointer, cell.pointer])?;
            self.multiply(
                record.block(part.terms[1], step),
                weights.matrices[1],
                Scalar::ONE,
                state,
            )?;
        }
        Ok(())
    }

    /// One direction's columns of a layer's output.
    fn share(&self, output: Matrix, part: i64) -> Matrix {
        let width = self.network.output;
        output.block([0, part % self.network.directions * width], [output.rows, width])
    }
}

pub fn cudnnRNNForward(
    dnn: Dnn,
    network: Network,
    mode: u32,
    _: Unused,
    x: Sequences,
    x_data: Address,
    y: Sequences,
    y_data: Address,
    _: Unused,
    first_states: Address,
    last_states: Address,
    _: Unused,
    first_cells: Address,
    last_cells: Address,
    space_bytes: i64,
    space: Address,
    _: Unused,
    _: Unused,
    bytes: i64,
    reserve: Address,
) -> Result {
    let (queue, ty, is_training) =
        (&dnn.queue, Record::element_type(&network), mode == CUDNN_FWD_MODE_TRAINING);
    let own = queue
        .scratch(ty, if is_training { 0 } else { reserve_bytes(&network, &x) / ty.bytes() })?;
    let reserve =
        if is_training { (reserve.address, bytes) } else { (own.pointer.address, i64::MAX) };
    let run = Run::new(queue, network, [&x, &y], (space, space_bytes), reserve)?;
    let (tokens, record) = (Tokens::new(queue, &x)?, &run.record);
    let result = queue.scratch(ty, x.steps * x.batch() * y.width)?;
    let result = Matrix::row_major(result.pointer, x.steps * x.batch(), y.width);
    tokens.import(&x, x_data, record.layers[0].input)?;
    for (depth, layer) in record.layers.iter().enumerate() {
        if is_training && depth > 0 {
            match network.dropout() {
                Some(dropout) => dropout.draw(queue, View::of(layer.mask))?,
                None => run.formula("1", &[], layer.mask)?,
            }
            run.formula("a * b", &[layer.input, layer.mask], layer.input)?;
        }
        let output = record.layers.get(depth + 1).map_or(result, |next| next.input);
        for (index, part) in (depth as i64 * network.directions..).zip(&layer.parts) {
            let [first, last] = record.ends(part);
            run.load_state(first_states, index, record.block(part.states, first))?;
            run.load_state(first_cells, index, record.block(part.cells, first))?;
            run.forward(part, &network.weights(run.space, index), layer.input, tokens.live())?;
            run.store_state(record.block(part.states, last), last_states, index)?;
            run.store_state(record.block(part.cells, last), last_cells, index)?;
            let states = record.blocks(part.states, part.around(0)[1], record.steps);
            run.formula("a != 0 ? b : 0", &[tokens.live(), states], run.share(output, index))?;
        }
    }
    tokens.export(result, &y, y_data)
}

pub fn cudnnRNNBackwardData_v8(
    dnn: Dnn,
    network: Network,
    _: Unused,
    y: Sequences,
    _: Unused,
    dy: Address,
    x: Sequences,
    dx: Address,
    _: Unused,
    _: Unused,
    last_states: Address,
    first_states: Address,
    _: Unused,
    _: Unused,
    last_cells: Address,
    first_cells: Address,
    space_bytes: i64,
    space: Address,
    _: Unused,
    _: Unused,
    bytes: i64,
    reserve: Address,
) -> Result {
    let (queue, ty, rows) = (&dnn.queue, Record::element_type(&network), x.steps * x.batch());
    let run = Run::new(queue, network, [&x, &y], (space, space_bytes), (reserve.address, bytes))?;
    let (tokens, record) = (Tokens::new(queue, &x)?, &run.record);
    let room = rows * x.width.max(y.width);
    let (between, carried) =
        (queue.scratch(ty, 2 * room)?, queue.scratch(ty, 2 * x.batch() * network.hidden)?);
    let state = Matrix::row_major(carried.pointer, x.batch(), network.output);
    let cell = Matrix::row_major(
        carried.pointer.offset(state.cells()),
        x.batch(),
        record.layers[0].parts[0].cells.columns,
    );
    let (mut above, mut spare) =
        (Matrix::row_major(between.pointer, rows, y.width), between.pointer.offset(room));
    tokens.import(&y, dy, above)?;
    for (depth, layer) in record.layers.iter().enumerate().rev() {
        let below = Matrix::row_major(spare, rows, layer.input.columns);
        for (index, part) in (depth as i64 * network.directions..).zip(&layer.parts) {
            let weights = network.weights(run.space, index);
            run.load_state(last_states, index, state)?;
            run.load_state(last_cells, index, cell)?;
            run.backward(part, &weights, run.share(above, index), tokens.live(), [state, cell])?;
            run.store_state(state, first_states, index)?;
            run.store_state(cell, first_cells, index)?;
            let kept = if part.is_reversed { Scalar::ONE } else { Scalar::ZERO };
            run.multiply(part.terms[0], weights.matrices[0], kept, below)?;
        }
        if depth > 0 {
            run.formula("a * b", &[below, layer.mask], below)?;
        }
        (above, spare) = (below, above.pointer);
    }
    tokens.export(above, &Sequences { padding: Scalar::ZERO, ..x }, dx)
}

pub fn cudnnRNNBackwardWeights_v8(
    dnn: Dnn,
    network: Network,
    mode: u32,
    _: Unused,
    x: Sequences,
    _: Unused,
    _: Unused,
    _: Unused,
    y: Sequences,
    _: Unused,
    space_bytes: i64,
    space: Address,
    _: Unused,
    _: Unused,
    bytes: i64,
    reserve: Address,
) -> Result {
    let run =
        Run::new(&dnn.queue, network, [&x, &y], (space, space_bytes), (reserve.address, bytes))?;
    let (record, kept) =
        (&run.record, if mode == CUDNN_WGRAD_MODE_ADD { Scalar::ONE } else { Scalar::ZERO });
    let parts =
        record.layers.iter().flat_map(|layer| layer.parts.iter().map(|part| (layer.input, part)));
    for (index, (input, part)) in (0..).zip(parts) {
        let gradients = network.weights(run.space, index);
        let sources = [input, record.blocks(part.states, part.around(0)[0], record.steps)];
        for (side, source) in sources.into_iter().enumerate() {
            run.multiply(part.terms[side].transposed(), source, kept, gradients.matrices[side])?;
            if let Some(bias) = gradients.biases[side] {
                let blend = Blend { alpha: Scalar::ONE, beta: kept };
                Formula::new("a", &[View::of(part.terms[side])])
                    .blend(blend)
                    .sum(&dnn.queue, View::of(bias))?;
            }
        }
        if let Some(projection) = gradients.projection {
            run.multiply(part.gradients.transposed(), part.unprojected, kept, projection)?;
        }
    }
    Ok(())
}
