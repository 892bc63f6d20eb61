//! Dense linear algebra on the device. Each operation is written once, for strided views of any type.

pub mod elementwise;
pub mod factor;
pub mod host;
mod matrix;
mod product;
pub mod reduce;
mod shaped;
pub mod triangular;

pub use matrix::{Matrix, Operation, Triangle};
pub use product::{Activation, Output, Product};
pub use shaped::{Mirror, Shaped};

/// The headers that other crates' kernels may start with.
pub const MATRIX_HEADER: &str = include_str!("matrix.cl");
