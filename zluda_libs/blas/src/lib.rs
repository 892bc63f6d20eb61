//! cuBLAS and cuBLASLt. Entry points convert and check; `libs_linalg` does the work.
//!
//! One function serves a routine in every precision and both index widths, since pointers carry their types.

// The functions have NVIDIA's names and parameters.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod batched;
mod copies;
mod gemm;
mod givens;
mod handle;
mod level1;
mod level2;
mod level3;
pub mod lt;
mod precision;
mod status;
#[allow(nonstandard_style, unused, clippy::all)]
#[rustfmt::skip]
#[path = "generated/cublas.rs"]
mod types;

use libs_core::entry::Library;
use types::*;

mod functions {
    pub(crate) use crate::{batched::*, copies::*, gemm::*, givens::*, handle::*};
    pub(crate) use crate::{level1::*, level2::*, level3::*, status::*};
}

pub static LIBRARY: Library =
    Library { title: c"cuBLAS", status: status::status, status_names: STATUS_NAMES };

include!("generated/cublas_table.rs");
