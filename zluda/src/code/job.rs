//! What the vendor's compiler is given, and what comes of it.

use std::ffi::CStr;

use ptx::Language;
use ptx::abi::{Interface, Reach};
use serde::{Deserialize, Serialize};

use crate::opencl::{self, Context, Program};

/// A kernel's code for the vendor's compiler, and how to launch it.
pub struct Translation {
    pub code: Vec<u8>,
    pub language: Language,
    pub interface: Interface,
    pub reach: Reach,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Otherwise the code is OpenCL C.
    pub is_spirv: bool,
    pub code: &'a [u8],
    pub options: &'a CStr,
}

#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub message: String,
    pub is_out_of_memory: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Built { binary: Vec<u8>, log: String },
    Refused(Refusal),
    Died(String),
    TooLate,
    NoHelper,
}

impl Job<'_> {
    pub fn run(self, context: &Context) -> Result<Program, Refusal> {
        let create = if self.is_spirv { Program::from_spirv } else { Program::from_source };
        Refusal::unless_built(create(context, self.code), self.options)
    }
}

impl Refusal {
    pub fn unless_built(
        created: Result<Program, opencl::Error>,
        options: &CStr,
    ) -> Result<Program, Self> {
        let program = created?;
        match program.build(options) {
            Ok(()) => Ok(program),
            Err(error) => Err(Self {
                message: format!(
                    "{error}, and the vendor's compiler says:\n{}",
                    program.build_log()
                ),
                ..error.into()
            }),
        }
    }
}

impl From<opencl::Error> for Refusal {
    fn from(error: opencl::Error) -> Self {
        Self {
            message: error.to_string(),
            is_out_of_memory: error.is_out_of_memory() || error.is_out_of_resources(),
        }
    }
}
