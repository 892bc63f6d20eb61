//! The typed SSA form that sits between PTX and the emitters.
//!
//! A [`Function`] is a graph of blocks. Each instruction yields one [`Value`]; constants are values
//! that belong to no block. Beside values there are [`Variable`]s, which can be assigned anywhere:
//! PTX registers start as variables, and so does whatever a pass carries along control flow that it
//! rearranges. mem2reg turns them into values again.
//!
//! A kernel starts at one [`Level`] and ends at another. The [`interpreter`] defines both.

#![forbid(unsafe_code)]

pub mod abi;
pub mod analysis;
mod builder;
mod error;
mod evaluate;
mod function;
pub mod interpreter;
pub mod matrix;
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
pub use text::Names;
pub use types::Type;
pub use verify::{Level, verify};
