//! The typed SSA form that sits between PTX and the writers.
//!
//! A [`Function`] is a graph of blocks. Each instruction yields one [`Value`]; constants are values
//! that belong to no block. Beside values there are [`Variable`]s, which can be assigned anywhere:
//! PTX registers start as variables, and so does whatever a pass carries along control flow that it
//! rearranges. A pass turns them into values again.

#![forbid(unsafe_code)]

pub mod abi;
pub mod analysis;
mod builder;
mod error;
mod evaluate;
mod function;
pub mod numeric;
mod op;
mod shape;
mod text;
mod types;
mod verify;

pub use builder::{Builder, Operand, window};
pub use error::{Error, ErrorKind, Location};
pub use evaluate::evaluate;
pub use function::*;
pub use op::*;
pub use shape::{BlockShape, MAX_BLOCK_THREADS, WARP_SIZE};
pub use types::Type;
pub use verify::verify;
