//! Runs the vendor's compiler: in a helper process if there is one, and otherwise here.
//!
//! Here it makes static objects as it runs. Exit destroys the newest first, and so pulls them from
//! under a build long before the driver's own handler runs.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ext::cuda::*;

use super::Failure;
use super::helper::Helper;
use super::job::{Job, Outcome, Refusal};
use crate::device::DeviceContext;
use crate::lifetime::builds::{self, Building};
use crate::opencl::Program;
use crate::os;

/// Vendors' compilers recurse, and the program's thread may have a small stack.
const STACK_BYTES: usize = 64 << 20;
static COMPILER_IS_GONE: AtomicBool = AtomicBool::new(false);

pub struct Built {
    pub program: Program,
    pub log: String,
    /// Present if it is at hand already.
    pub binary: Option<Vec<u8>>,
}

pub enum Setback {
    Refused(Refusal),
    /// What became of the helper. Other code might fare better.
    Died(String),
    Failed(Failure),
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

fn too_late() -> Failure {
    Failure::new(CUDA_ERROR_DEINITIALIZED, "the process is exiting, so it is too late to build it")
}

/// Stays on the calling thread. That may hold the dynamic linker's lock, which any other would wait for.
pub fn on_large_stack<T>(build: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let fault = || Failure::new(CUDA_ERROR_INVALID_PTX, "the translator has a fault");
    stacker::grow(STACK_BYTES, || catch_unwind(AssertUnwindSafe(build)))
        .unwrap_or_else(|_| Err(fault()))
}

/// Lets the vendor's runtime read or make code.
fn guarded<T>(call: impl FnOnce() -> T) -> Result<T, Failure> {
    let _deferred = os::signals::Deferred::handlers();
    let _in_progress = Building::begin().ok_or_else(too_late)?;
    let outcome = os::signals::preserving(call);
    os::at_exit(builds::stop_others);
    Ok(outcome)
}

pub fn load(backend: &DeviceContext, binary: &[u8], options: &CStr) -> Result<Program, Setback> {
    let load = || Refusal::unless_built(Program::from_binary(&backend.opencl, binary), options);
    guarded(load)?.map_err(Setback::Refused)
}

/// A helper starts when this is made, and gets ready while the kernel is translated.
pub struct Compiler<'a> {
    backend: &'a DeviceContext,
    helper: Option<Helper>,
}

impl<'a> Compiler<'a> {
    pub fn new(backend: &'a DeviceContext) -> Self {
        Self { backend, helper: Helper::take(backend.device) }
    }

    pub fn build(self, job: Job) -> Result<Built, Setback> {
        match self.helper.map_or(Outcome::NoHelper, |helper| helper.build(job)) {
            Outcome::Built { binary, log } => {
                let program = load(self.backend, &binary, job.options)?;
                Ok(Built { program, log, binary: Some(binary) })
            }
            Outcome::Refused(refusal) => Err(Setback::Refused(refusal)),
            Outcome::Died(how) => Err(Setback::Died(how)),
            Outcome::TooLate => Err(too_late().into()),
            Outcome::NoHelper => build_here(self.backend, job),
        }
    }
}

fn build_here(backend: &DeviceContext, job: Job) -> Result<Built, Setback> {
    extern "C" fn note_its_end() {
        COMPILER_IS_GONE.store(true, SeqCst);
    }
    if COMPILER_IS_GONE.load(SeqCst) {
        return Err(too_late().into());
    }
    let outcome = guarded(|| job.run(&backend.opencl))?;
    os::at_exit(note_its_end);
    let program = outcome.map_err(Setback::Refused)?;
    Ok(Built { log: program.build_log(), program, binary: None })
}

impl From<Setback> for Failure {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Refused(Refusal { message, is_out_of_memory: true }) => {
                Self::new(CUDA_ERROR_OUT_OF_MEMORY, message)
            }
            Setback::Refused(Refusal { message, .. }) => Self::new(CUDA_ERROR_INVALID_PTX, message),
            Setback::Died(how) => {
                Self::new(CUDA_ERROR_INVALID_PTX, format!("the vendor's compiler {how}"))
            }
            Setback::Failed(failure) => failure,
        }
    }
}
