//! Rewrites a kernel from the SIMT level to the OpenCL level, and emits it.

#![forbid(unsafe_code)]

mod compilation;
mod cpu;
mod edit;
mod emit;
mod expand;
mod finish;

mod gpu;
mod interface;
mod legalise;
mod opt;
mod passes;
mod pipeline;
mod runtime;

pub mod target;
mod variant;
mod warps;
mod workarounds;

pub use compilation::{Finished, SharedMemory};
pub use emit::emit;
pub use interface::{ENTRY_POINT, Form, Interface};
pub use pipeline::Pipeline;
pub use variant::Variant;
