//! What the maths libraries share: entry points, handles, statuses, and the way to the driver.
//!
//! A library is an ordinary client of `libcuda`. It opens that file, and never links the driver's crate.

pub mod c;
mod convert;
mod driver;
pub mod entry;
mod error;
mod handles;
mod host;
mod kernel;
pub mod log;
mod memory;
pub mod parallel;
mod pinned;
mod queue;
mod scalar;
mod types;
pub mod version;

pub use convert::{Address, FromC, Out, Pointer, Unused, slice, slice_mut};
pub use error::{Error, Kind, Result};
pub use handles::{Handles, Shared};
pub use kernel::{Argument, Kernel, Source, Words};
pub use memory::{Allocation, Table};
pub use pinned::Pinned;
pub use queue::{Binding, Queue, Scratch, Stream};
pub use scalar::Scalar;
pub use types::Type;

/// The quotient, rounded up. The dividend is not negative.
pub fn div_ceil(dividend: i64, divisor: i64) -> i64 {
    (dividend + divisor - 1) / divisor
}

pub fn round_up(number: i64, step: i64) -> i64 {
    div_ceil(number, step) * step
}
