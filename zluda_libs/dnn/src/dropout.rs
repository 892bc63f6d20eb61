//! Dropout. The generator's state is one word in the program's memory, so a replayed graph draws afresh.

use libs_core::{Address, Kernel, Out, Queue, Result, Source, Type, require};

use crate::descriptor::{Describes, descriptor};
use crate::formula::Formula;
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::view::View;

static DRAW: Source = Source { name: "dnn_dropout", parts: &[include_str!("dropout.cl")] };

const STATE_BYTES: i64 = 8;

#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub rate: f32,
    state: u64,
    seed: u64,
}

descriptor!(
    Dropout,
    DROPOUTS,
    cudnnDropoutDescriptor_t,
    cudnnCreateDropoutDescriptor,
    cudnnDestroyDropoutDescriptor
);

impl Dropout {
    /// The state becomes `state * kept + added`.
    fn change_state(&self, queue: &Queue, kept: u64, added: u64) -> Result {
        queue.check("the state of dropout", self.state, STATE_BYTES)?;
        Kernel::new(queue, &DRAW, Type::F32)
            .define("STEPS", true)
            .launch(1, &[&self.state, &kept, &added])
    }

    /// Fills a dense tensor with the factor of each element, which is 0 for one that is dropped.
    pub fn draw(&self, queue: &Queue, mask: View) -> Result {
        mask.check(queue)?;
        self.change_state(queue, 1, 1)?;
        let rate = f64::from(self.rate);
        let (threshold, scale) =
            ((rate * 2f64.powi(32)) as u64, libs_core::Scalar::real((1.0 - rate).recip()));
        let arguments: &[&dyn libs_core::Argument] =
            &[&self.state, &threshold, &scale, &mask.pointer, &mask.elements()];
        Kernel::new(queue, &DRAW, mask.ty()).launch_over(mask.elements(), arguments)
    }
}

pub fn cudnnDropoutGetStatesSize(_: Dnn, bytes: Out<usize>) -> Result {
    bytes.set(STATE_BYTES as usize)
}

pub fn cudnnRestoreDropoutDescriptor(
    handle: cudnnDropoutDescriptor_t,
    _: Dnn,
    rate: f32,
    state: Address,
    bytes: i64,
    seed: u64,
) -> Result {
    require!((0.0..=1.0).contains(&rate) && (state.is_null() || bytes >= STATE_BYTES));
    handle.set(Dropout { rate, state: state.address, seed })
}

/// Without a state, only the rate changes.
pub fn cudnnSetDropoutDescriptor(
    handle: cudnnDropoutDescriptor_t,
    dnn: Dnn,
    rate: f32,
    state: Address,
    bytes: i64,
    seed: u64,
) -> Result {
    require!((0.0..=1.0).contains(&rate));
    if state.is_null() {
        return handle.set(Dropout { rate, ..handle.contents().unwrap_or_default() });
    }
    require!(bytes >= STATE_BYTES);
    let dropout = Dropout { rate, state: state.address, seed };
    // Neighbouring seeds start far apart, so that they do not share their later masks.
    dropout.change_state(&dnn.queue, 0, seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))?;
    handle.set(dropout)
}

pub fn cudnnGetDropoutDescriptor(
    dropout: Dropout,
    _: Dnn,
    rate: Out<f32>,
    state: Option<Out<*mut c_void>>,
    seed: Option<Out<u64>>,
) -> Result {
    state.map_or(Ok(()), |it| it.set(dropout.state as *mut c_void))?;
    seed.map_or(Ok(()), |it| it.set(dropout.seed)).and(rate.set(dropout.rate))
}

fn mask_bytes(x: &View) -> i64 {
    x.elements() * x.compute().bytes()
}

fn mask(x: &View, reserve: Address, bytes: i64) -> Result<View> {
    require!(bytes >= mask_bytes(x));
    Ok(View::dense(reserve.typed(x.compute()), x.sizes))
}

pub fn cudnnDropoutGetReserveSpaceSize(x: Tensor, bytes: Out<usize>) -> Result {
    bytes.set(mask_bytes(&x.at(Address::default())?) as usize)
}

pub fn cudnnDropoutForward(
    dnn: Dnn,
    dropout: Dropout,
    x: Tensor,
    x_data: Address,
    y: Tensor,
    y_data: Address,
    reserve: Address,
    bytes: i64,
) -> Result {
    dropout.draw(&dnn.queue, mask(&x.at(x_data)?, reserve, bytes)?)?;
    cudnnDropoutBackward(dnn, dropout, x, x_data, y, y_data, reserve, bytes)
}

pub fn cudnnDropoutBackward(
    dnn: Dnn,
    _: Dropout,
    dy: Tensor,
    dy_data: Address,
    dx: Tensor,
    dx_data: Address,
    reserve: Address,
    bytes: i64,
) -> Result {
    let dy = dy.at(dy_data)?;
    Formula::new("a * b", &[dy, mask(&dy, reserve, bytes)?])
        .store(&dnn.queue, dx.like(&dy, dx_data)?)
}
