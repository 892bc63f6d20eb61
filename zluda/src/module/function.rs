//! Functions: the kernels of a module.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use ext::cuda::*;
use parking_lot::Mutex;

use super::library::Kernel;
use crate::Result;
use crate::code::{AttributeOverrides, Attributes, JitKernel, Variables};
use crate::context::Context;
use crate::handles::{self, Handle, Object};

pub struct Function {
    pub handle: Handle,
    pub module: Handle,
    /// The library's kernel that stands for it, by which NVIDIA's runtime knows a node's function.
    pub kernel: OnceLock<Handle>,
    pub context: Arc<Context>,
    pub code: Arc<JitKernel>,
    pub variables: Arc<Variables>,
    pub legacy: Mutex<LegacyLaunch>,
    pub overrides: AttributeOverrides,
    /// False while the program has only seen it in a list of the module's functions.
    pub loaded: AtomicBool,
}

/// What `cuFuncSetBlockShape`, `cuParamSetv` and their kin prepare for `cuLaunchGrid`.
#[derive(Default)]
pub struct LegacyLaunch {
    pub block: Option<[u32; 3]>,
    pub shared_bytes: u32,
    pub parameters: Vec<u8>,
}

impl Object for Function {
    type Opaque = CUfunc_st;

    /// A library's kernel stands for its function in the current context.
    fn resolve(handle: CUfunction) -> Result<Arc<Self>> {
        let function: Arc<Self> = handles::get(handle.into())
            .or_else(|_| handles::get::<Kernel>(handle.into())?.function(&Context::current()?))?;
        function.context.check()?;
        Ok(function)
    }
}

impl Function {
    pub fn attributes(&self) -> Attributes<'_> {
        Attributes { code: &self.code, overrides: &self.overrides }
    }

    /// Reads the kernel and all that it calls. The build waits for a launch's block shape.
    pub fn load(&self) -> Result {
        self.code.resources()?;
        self.loaded.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// The function or kernel that a launch in `context` names.
    pub fn resolve_in(handle: CUfunction, context: &Arc<Context>) -> Result<Arc<Self>> {
        match handles::get::<Self>(handle.into()) {
            Ok(function) if function.context.id == context.id => Ok(function),
            _ => handles::get::<Kernel>(handle.into())?.function(context),
        }
    }
}
