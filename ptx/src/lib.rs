//! Translates PTX to SPIR-V or OpenCL C, one kernel at a time.
//!
//! Text is parsed and linked into a `Module`. A kernel of it is lowered to IR, rewritten by a flat
//! list of passes for one [`target::Target`] and [`Variant`], and handed to a writer. The result comes
//! with an [`abi::Interface`] that tells the driver how to launch it.
//!
//! The crate is a part of the driver, not a library with a stable interface.

#![forbid(unsafe_code)]

mod library;
mod limits;
mod lower;
mod module;
mod syntax;
mod translate;

#[doc(hidden)]
pub use lower::lower;
pub use module::{
    Addresses, Global, Kernel, Layout, Module, Parameter, Resources, Routine, Segment, Source,
};
pub use ptx_codegen::Variant;
pub use ptx_codegen::target::released::Target;
pub use ptx_codegen::target::{self, Doubles, Language, Warps};
pub use ptx_ir::{Error, ErrorKind, Location};
pub use syntax::Opaque;
pub use translate::{Job, Output, Translation, trace_passes, translate, translate_to_ir};

/// The contract between a translated kernel and the driver that launches it.
pub mod abi {
    pub use ptx_codegen::{ENTRY_POINT, Form, Interface};
    /// The name that the first release gave to [`Implicit`].
    pub use ptx_ir::abi::Implicit as Hidden;
    pub use ptx_ir::abi::{
        Argument, Fault, Implicit, Reach, address, check, frame, services, texture,
    };
}

/// Differs between builds of the translator whose output may differ.
pub const BUILD_ID: &str = env!("PTX_BUILD_ID");
