//! What PTX's numeric instructions compute, as functions over the IR builder.
//!
//! Nothing here branches, and nothing on `F32` or narrower values uses `F64`.

pub mod convert;
pub mod float;
mod half;
pub mod narrow;
mod rounded;
pub mod video;

pub use convert::Integer;
pub use float::Extremum;
pub use half::{Clamp, Half};
pub use narrow::{Format, Narrowing};
pub use rounded::Arithmetic;
