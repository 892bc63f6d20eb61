//! Translates PTX to SPIR-V or OpenCL C, one kernel at a time.
//!
//! Text is parsed and linked into a `Module`. A kernel of it is lowered to IR, rewritten by a flat
//! list of passes for one [`target::Target`] and [`Variant`], and handed to a writer. The result comes
//! with an [`abi::Interface`] that tells the driver how to launch it.
//!
//! The crate is a part of the driver, not a library with a stable interface.

#![forbid(unsafe_code)]

pub mod abi;
mod analysis;
mod error;
mod ir;
mod library;
mod limits;
mod lower;
mod module;
mod numeric;
mod passes;
mod syntax;
pub mod target;
mod translate;
mod variant;
mod writer;

pub use error::{Error, ErrorKind, Location};
pub use module::{
    Addresses, Global, Kernel, Layout, Module, Parameter, Resources, Routine, Segment, Source,
};
pub use syntax::Opaque;
pub use target::released::Target;
pub use target::{Doubles, Language, Warps};
pub use translate::{Job, Output, Translation, trace_passes, translate, translate_to_ir};
pub use variant::Variant;

/// Differs between builds of the translator whose output may differ.
pub const BUILD_ID: &str = env!("PTX_BUILD_ID");
