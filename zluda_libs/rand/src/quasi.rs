//! Sobol's sequences, with Joe and Kuo's direction numbers.

use std::sync::LazyLock;

use libs_core::{Kind, Queue, Result, Source, Type, require};
use sobol::params::JoeKuoD6;

use crate::distribution::{Distribution, HEADER, Request};
use crate::scramble;
use crate::types::CURAND_STATUS_LENGTH_NOT_MULTIPLE;

static SOBOL: Source = Source { name: "sobol", parts: &[HEADER, include_str!("quasi.cl")] };

pub const MAX_DIMENSIONS: usize = 20_000;

/// The first 32 vectors of each dimension have the 32-bit ones in their upper halves.
pub fn direction_vectors(dimensions: usize, is_scrambled: bool) -> Vec<[u64; 64]> {
    static FEW: LazyLock<JoeKuoD6> = LazyLock::new(JoeKuoD6::standard);
    static ALL: LazyLock<JoeKuoD6> = LazyLock::new(JoeKuoD6::extended);
    let parameters: &JoeKuoD6 = if dimensions <= FEW.max_dims { &FEW } else { &ALL };
    let vectors = sobol::Sobol::<u64>::init_direction_vals::<u32>(dimensions, 64, parameters);
    let plain = vectors.iter().map(|it| std::array::from_fn(|bit| it[bit]));
    if !is_scrambled {
        return plain.collect();
    }
    scramble::warn_of_difference();
    plain.enumerate().map(|(dimension, it)| scramble::vectors(dimension, it)).collect()
}

pub struct Sobol {
    pub is_wide: bool,
    pub is_scrambled: bool,
    pub dimensions: usize,
}

impl Sobol {
    /// For each dimension, its 64 direction vectors and then its first point.
    pub fn directions(&self) -> Vec<u32> {
        let dimensions = direction_vectors(self.dimensions, self.is_scrambled);
        let rows = dimensions.into_iter().enumerate().flat_map(|(dimension, vectors)| {
            let first = if self.is_scrambled { scramble::constant(dimension) } else { 0 };
            vectors.into_iter().chain([first])
        });
        rows.flat_map(|word| [word as u32, (word >> 32) as u32]).collect()
    }

    pub fn check(&self, distribution: Distribution, ty: Type, count: i64) -> Result {
        require!(
            distribution != Distribution::Bits || (ty == Type::I64) == self.is_wide,
            Kind::NotSupported
        );
        require!(
            count % self.dimensions as i64 == 0,
            Kind::Status(CURAND_STATUS_LENGTH_NOT_MULTIPLE)
        );
        Ok(())
    }

    /// The output holds one dimension after another. Gives the number of points.
    pub fn launch(&self, queue: &Queue, request: &Request) -> Result<i64> {
        let points = request.count / self.dimensions as i64;
        let kernel = request
            .distribution
            .kernel(queue, &SOBOL, request.output.ty)
            .define("IS_WIDE", self.is_wide);
        kernel.launch_over(
            request.count,
            &[
                &request.table,
                &request.position,
                &points,
                &request.output,
                &request.count,
                &request.shape,
            ],
        )?;
        Ok(points)
    }
}
