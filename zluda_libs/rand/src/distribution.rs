//! What a generator's words are turned into.

use libs_core::{Argument, Kernel, Pointer, Queue, Result, Scalar, Source, Table, Type, Words};

pub const HEADER: &str = include_str!("distribution.cl");

#[derive(Clone, Copy, PartialEq)]
pub enum Distribution {
    Bits,
    Uniform,
    /// With a mean and a standard deviation.
    Normal(f64, f64),
    LogNormal(f64, f64),
    Poisson(f64),
}

impl Distribution {
    pub fn is_normal(self) -> bool {
        matches!(self, Self::Normal(..) | Self::LogNormal(..))
    }

    pub fn kernel<'a>(self, queue: &'a Queue, source: &'static Source, ty: Type) -> Kernel<'a> {
        let name = match self {
            Self::Bits => "BITS",
            Self::Uniform => "UNIFORM",
            Self::Normal(..) => "NORMAL",
            Self::LogNormal(..) => "LOG_NORMAL",
            Self::Poisson(_) => "POISSON",
        };
        Kernel::new(queue, source, if ty == Type::F64 { ty } else { Type::F32 })
            .define(name, 1)
            .stored("OUT", ty)
    }
}

/// One call's work.
pub struct Request {
    pub distribution: Distribution,
    pub shape: Shape,
    /// The address of the engine's states, or of its direction vectors.
    pub table: u64,
    pub position: u64,
    pub output: Pointer,
    pub count: i64,
}

/// The kernels' `Shape`.
pub struct Shape {
    moments: [Scalar; 2],
    /// The address of the thresholds, their number, and the least count.
    poisson: [u64; 3],
}

impl Argument for Shape {
    fn write(&self, words: &mut Words) {
        words.add(&[&self.moments, &self.poisson]);
    }
}

/// The cumulative Poisson distribution for the last mean, as thresholds of a word.
#[derive(Default)]
pub struct Thresholds {
    table: Table,
    mean: f64,
    length: u64,
    least: u64,
}

impl Thresholds {
    pub fn shape(&mut self, queue: &Queue, distribution: Distribution) -> Result<Shape> {
        let mut shape = Shape { moments: [Scalar::ZERO; 2], poisson: [0; 3] };
        match distribution {
            Distribution::Normal(mean, deviation) | Distribution::LogNormal(mean, deviation) => {
                shape.moments = [mean, deviation].map(Scalar::real);
            }
            Distribution::Poisson(mean) => {
                if mean != self.mean {
                    let (least, thresholds) = thresholds(mean);
                    self.table.replace(queue, &thresholds)?;
                    (self.mean, self.length, self.least) = (mean, thresholds.len() as u64, least);
                }
                shape.poisson = [self.table.address(queue)?, self.length, self.least];
            }
            Distribution::Bits | Distribution::Uniform => {}
        }
        Ok(shape)
    }
}

/// Counts further from the mean than these are rarer than one word in 2^32.
fn thresholds(mean: f64) -> (u64, Vec<u32>) {
    let reach = 7.0 * mean.sqrt() + 12.0;
    let (least, most) = ((mean - reach).max(0.0) as u64, (mean + reach) as u64);
    let next = |weight: &mut f64, count: u64| {
        Some(std::mem::replace(weight, *weight * mean / (count + 1) as f64))
    };
    let weights: Vec<f64> = (least..=most).scan(1.0, next).collect();
    let scale = 2f64.powi(32) / weights.iter().sum::<f64>();
    let sums = weights.iter().scan(0.0, |sum, weight| {
        *sum += weight;
        Some((*sum * scale) as u32)
    });
    (least, sums.collect())
}
