//! The loss of connectionist temporal classification, and its gradient. It runs on the host.

use libs_core::{
    Address, Error, Kernel, Kind, Out, Pointer, Result, Source, Type, Unused, parallel, require,
};
use libs_linalg::Matrix;
use libs_linalg::host::{Job, Staged};

use crate::descriptor::{Describes, Integers, descriptor};
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;

static COPY_LABELS: Source = Source { name: "dnn_copy_labels", parts: &[include_str!("ctc.cl")] };

const BLANK: usize = 0;

#[derive(Clone, Copy)]
pub struct Loss {
    /// The inputs are activations, and not yet probabilities.
    takes_softmax: bool,
    /// A sequence that is too short for its labels keeps the gradient that it had, and is not given zeros.
    skips_impossible: bool,
    longest_label: i64,
}

descriptor!(
    Loss,
    LOSSES,
    cudnnCTCLossDescriptor_t,
    cudnnCreateCTCLossDescriptor,
    cudnnDestroyCTCLossDescriptor
);

pub fn cudnnSetCTCLossDescriptor_v9(
    handle: cudnnCTCLossDescriptor_t,
    _: u32,
    normalisation: u32,
    impossible: u32,
    longest_label: i64,
) -> Result {
    require!(
        normalisation <= CUDNN_LOSS_NORMALIZATION_SOFTMAX && impossible <= 1 && longest_label >= 0
    );
    handle.set(Loss {
        takes_softmax: normalisation == CUDNN_LOSS_NORMALIZATION_SOFTMAX,
        skips_impossible: impossible == CUDNN_CTC_SKIP_OOB_GRADIENTS,
        longest_label,
    })
}

pub use cudnnSetCTCLossDescriptor_v9 as cudnnSetCTCLossDescriptor_v8;

pub fn cudnnSetCTCLossDescriptorEx(
    handle: cudnnCTCLossDescriptor_t,
    ty: u32,
    normalisation: u32,
    impossible: u32,
) -> Result {
    cudnnSetCTCLossDescriptor_v9(handle, ty, normalisation, impossible, 256)
}

pub fn cudnnSetCTCLossDescriptor(handle: cudnnCTCLossDescriptor_t, ty: u32) -> Result {
    cudnnSetCTCLossDescriptorEx(
        handle,
        ty,
        CUDNN_LOSS_NORMALIZATION_NONE,
        CUDNN_CTC_ZERO_OOB_GRADIENTS,
    )
}

pub fn cudnnGetCTCLossWorkspaceSize(
    _: Dnn,
    _: Tensor,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Loss,
    bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

pub fn cudnnGetCTCLossWorkspaceSize_v8(
    _: Dnn,
    _: Unused,
    _: Loss,
    _: Tensor,
    _: Unused,
    bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

/// All the labels one after another, each sequence's number of them, and each sequence's steps.
type Targets = [Vec<i64>; 3];

pub fn cudnnCTCLoss(
    dnn: Dnn,
    x: Tensor,
    x_data: Address,
    labels: Integers,
    label_lengths: Integers,
    lengths: Integers,
    costs: Address,
    dx: cudnnTensorDescriptor_t,
    dx_data: Address,
    _: Unused,
    loss: Loss,
    _: Unused,
    _: Unused,
) -> Result {
    require!(x.sizes.len() == 3);
    let (label_lengths, lengths) = (label_lengths.read(x.sizes[1])?, lengths.read(x.sizes[1])?);
    let targets = [labels.read(label_lengths.iter().sum())?, label_lengths, lengths];
    check(&targets, &x)?;
    loss.run(Job::new(&dnn.queue), x, x_data, costs, dx, dx_data, move || targets.clone())
}

/// The labels are on the device, where only their lengths tell how many there are.
pub fn cudnnCTCLoss_v8(
    dnn: Dnn,
    _: Unused,
    loss: Loss,
    x: Tensor,
    x_data: Address,
    labels: Pointer,
    label_lengths: Pointer,
    lengths: Pointer,
    costs: Address,
    dx: cudnnTensorDescriptor_t,
    dx_data: Address,
    _: Unused,
    _: Unused,
) -> Result {
    require!(x.sizes.len() == 3);
    let (queue, batch) = (&dnn.queue, x.sizes[1]);
    let room = batch.saturating_mul(loss.longest_label);
    let copy = queue.scratch(Type::I32, room)?;
    queue.check_array("the labels' lengths", label_lengths, batch)?;
    Kernel::new(queue, &COPY_LABELS, Type::I32)
        .launch(1, &[&labels, &label_lengths, &batch, &copy.pointer, &room])?;
    let mut job = Job::new(queue);
    let staged = [
        job.input_array(copy.pointer, room)?,
        job.input_array(label_lengths, batch)?,
        job.input_array(lengths, batch)?,
    ];
    loss.run(job, x, x_data, costs, dx, dx_data, move || staged.each_ref().map(|it| it.read(0)))
}

fn check([labels, label_lengths, lengths]: &Targets, x: &Tensor) -> Result {
    require!(
        lengths.iter().all(|it| (0..=x.sizes[0]).contains(it))
            && label_lengths.iter().all(|&it| it >= 0)
    );
    let used = labels
        .get(..label_lengths.iter().sum::<i64>() as usize)
        .ok_or(Error::invalid("the labels are too long"))?;
    require!(used.iter().all(|it| (0..x.sizes[2]).contains(it)));
    Ok(())
}

/// The axes are steps, sequences and classes. Each sequence becomes a matrix with a column for each step.
fn sequences(tensor: &Tensor, data: Address) -> Result<Matrix> {
    let (pointer, Tensor { sizes, strides, .. }) = (tensor.at(data)?.pointer, tensor);
    Ok(Matrix::strided(pointer, [sizes[2], sizes[0]], [strides[2], strides[0]]).batched(strides[1]))
}

impl Loss {
    fn run(
        self,
        mut job: Job,
        x: Tensor,
        x_data: Address,
        costs: Address,
        dx: cudnnTensorDescriptor_t,
        dx_data: Address,
        targets: impl Fn() -> Targets + Send + Sync + 'static,
    ) -> Result {
        require!(matches!(x.data_type, CUDNN_DATA_FLOAT | CUDNN_DATA_DOUBLE), Kind::NotSupported);
        let (batch, inputs) = (x.sizes[1], job.input(sequences(&x, x_data)?, x.sizes[1])?);
        let mut gradients = None;
        if !dx_data.is_null() {
            let dx = dx.contents()?;
            require!(dx.sizes == x.sizes);
            gradients = Some(job.output(sequences(&dx, dx_data)?, batch)?);
        }
        let costs = job.output_array(costs.typed(inputs.ty), batch)?;
        job.run(move || {
            let targets = targets();
            check(&targets, &x)?;
            let [labels, label_lengths, lengths] = &targets;
            let mut rest = &labels[..];
            let labels: Vec<_> =
                label_lengths.iter().filter_map(|&it| rest.split_off(..it as usize)).collect();
            parallel::for_each(batch as usize, &|member| {
                let logs = self.logarithms(&inputs, member, lengths[member] as usize);
                let found = evaluate(&logs, labels[member], self.takes_softmax);
                costs.set(0, member, found.as_ref().map_or(0.0, |it| it.0));
                if let Some(gradients) =
                    gradients.as_ref().filter(|_| found.is_some() || !self.skips_impossible)
                {
                    gradients.write(
                        member,
                        found.into_iter().flat_map(|it| it.1).chain(std::iter::repeat(0.0)),
                    );
                }
            });
            Ok(())
        })
    }

    /// Of each step's probabilities.
    fn logarithms(&self, inputs: &Staged, member: usize, steps: usize) -> Vec<Vec<f64>> {
        let of_step = |step: &[f64]| {
            let total = step.iter().copied().fold(f64::NEG_INFINITY, log_add);
            step.iter().map(|it| if self.takes_softmax { it - total } else { it.ln() }).collect()
        };
        inputs.read(member).chunks(inputs.rows).take(steps).map(of_step).collect()
    }
}

fn log_add(a: f64, b: f64) -> f64 {
    if a == f64::NEG_INFINITY { b } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// For each step and state, the logarithm of the probability of reaching it, without that step's own factor.
fn arrivals<'a>(logs: impl Iterator<Item = &'a Vec<f64>>, states: &[usize]) -> Vec<Vec<f64>> {
    let mut arriving: Vec<f64> =
        (0..states.len()).map(|s| if s < 2 { 0.0 } else { f64::NEG_INFINITY }).collect();
    let step = |logs: &Vec<f64>| {
        let leaving = |s: usize| arriving[s] + logs[states[s]];
        let sources = |s: usize| {
            s.saturating_sub(if s >= 2 && states[s] != states[s - 2] { 2 } else { 1 })..=s
        };
        let next = (0..states.len())
            .map(|s| sources(s).map(leaving).fold(f64::NEG_INFINITY, log_add))
            .collect();
        std::mem::replace(&mut arriving, next)
    };
    logs.map(step).collect()
}

/// The cost, and its gradient by the inputs. There is none if the steps are too few for the labels.
fn evaluate(logs: &[Vec<f64>], labels: &[i64], takes_softmax: bool) -> Option<(f64, Vec<f64>)> {
    let repeats = labels.windows(2).filter(|pair| pair[0] == pair[1]).count();
    if logs.is_empty() || labels.len() + repeats > logs.len() {
        return None;
    }
    let states: Vec<usize> =
        labels.iter().flat_map(|&label| [BLANK, label as usize]).chain([BLANK]).collect();
    let reversed: Vec<usize> = states.iter().rev().copied().collect();
    let (forward, backward) =
        (arrivals(logs.iter(), &states), arrivals(logs.iter().rev(), &reversed));
    let through = |t: usize, s: usize| {
        forward[t][s] + logs[t][states[s]] + backward[logs.len() - 1 - t][states.len() - 1 - s]
    };
    let total = (0..states.len()).map(|s| through(0, s)).fold(f64::NEG_INFINITY, log_add);
    let mut gradient = Vec::new();
    for (t, step) in logs.iter().enumerate() {
        let mut shares = vec![0.0; step.len()];
        (0..states.len()).for_each(|s| shares[states[s]] += (through(t, s) - total).exp());
        // NVIDIA's library gives a class that no path takes its probability, in either mode.
        let slope = |(log, share): (&f64, f64)| match takes_softmax || share == 0.0 {
            true => log.exp() - share,
            false => -share / log.exp(),
        };
        gradient.extend(step.iter().zip(shares).map(slope));
    }
    Some((-total, gradient))
}
