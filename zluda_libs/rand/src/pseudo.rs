//! The pseudo-random generators.
//!
//! Each is many subsequences, or lanes, which take turns. In its turn a lane gives one number, or a pair
//! of normal ones; Philox always gives four. Their states stay on the device, so a graph goes on where it was.

mod mrg;
mod xorwow;

use libs_core::{Kind, Queue, Result, Source, Type, div_ceil, require};

use crate::distribution::{Distribution, HEADER, Request};
use crate::types::*;

static PSEUDO: Source = Source { name: "random", parts: &[HEADER, include_str!("pseudo.cl")] };

/// As in `pseudo.cl`.
type State = [u32; 6];

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    Xorwow,
    Mrg32k3a,
    Philox,
}

pub struct Pseudo {
    pub algorithm: Algorithm,
    pub seed: u64,
    pub ordering: u32,
}

impl Pseudo {
    fn lanes(&self) -> u64 {
        match self.algorithm {
            Algorithm::Philox => 65536,
            Algorithm::Mrg32k3a if self.ordering != CURAND_ORDERING_PSEUDO_LEGACY => 81920,
            _ => 4096,
        }
    }

    /// Philox counts its position in numbers, and the others in turns.
    fn turns(&self, position: u64) -> u64 {
        if self.algorithm == Algorithm::Philox { position / 4 } else { position }
    }

    pub fn states(&self, position: u64) -> Vec<u32> {
        let (turns, lanes) = (self.turns(position), self.lanes());
        let (steps, ahead) = (turns / lanes, turns % lanes);
        let states = match self.algorithm {
            Algorithm::Xorwow => xorwow::states(
                self.seed,
                lanes,
                steps,
                ahead,
                self.ordering == CURAND_ORDERING_PSEUDO_SEEDED,
            ),
            Algorithm::Mrg32k3a => mrg::states(self.seed, lanes, steps, ahead),
            Algorithm::Philox => {
                let (key, counter) = (self.seed, |lane| steps + u64::from(lane < ahead));
                (0..lanes)
                    .map(|it| {
                        [counter(it), counter(it) >> 32, it, 0, key, key >> 32]
                            .map(|word| word as u32)
                    })
                    .collect()
            }
        };
        states.into_flattened()
    }

    pub fn check(&self, distribution: Distribution, ty: Type, count: i64) -> Result {
        require!(ty != Type::I64, Kind::NotSupported);
        let comes_in_pairs = distribution.is_normal() && self.algorithm != Algorithm::Philox;
        require!(
            !comes_in_pairs || count % 2 == 0,
            Kind::Status(CURAND_STATUS_LENGTH_NOT_MULTIPLE)
        );
        Ok(())
    }

    /// Gives how far the position moves.
    pub fn launch(&self, queue: &Queue, request: &Request) -> Result<i64> {
        let is_philox = self.algorithm == Algorithm::Philox;
        let each = if is_philox { 4 } else { 1 + i64::from(request.distribution.is_normal()) };
        let skipped = if is_philox { request.position as i64 & 3 } else { 0 };
        let lanes = self.lanes() as i64;
        let first_lane = self.turns(request.position) % self.lanes();
        let busy = div_ceil(skipped + request.count, each).min(lanes);
        let mut kernel = request.distribution.kernel(queue, &PSEUDO, request.output.ty);
        kernel = kernel
            .define("ALGORITHM", self.algorithm as i64)
            .define("LANES", lanes)
            .define("EACH", each);
        if self.algorithm == Algorithm::Mrg32k3a {
            kernel = kernel.stored("WIDE", Type::F64);
        }
        let groups = kernel.groups_for(if queue.is_cpu() { request.count } else { busy });
        kernel.launch(
            groups,
            &[
                &request.table,
                &first_lane,
                &busy,
                &skipped,
                &request.output,
                &request.count,
                &request.shape,
            ],
        )?;
        Ok(if is_philox { request.count } else { request.count / each })
    }
}

/// Applies a linear map so many times, by squaring.
fn power<M: Clone>(map: &M, times: u128, identity: M, compose: impl Fn(&M, &M) -> M) -> M {
    (0..128 - times.leading_zeros()).rev().fold(identity, |result, bit| {
        let squared = compose(&result, &result);
        if times >> bit & 1 == 1 { compose(&squared, map) } else { squared }
    })
}
