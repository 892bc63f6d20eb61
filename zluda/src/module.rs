//! Modules: an image loaded into one context, with its own variables.

pub mod function;
pub mod library;
pub mod reference;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ext::cuda::*;
use parking_lot::Mutex;

use crate::Result;
use crate::code::{AttributeOverrides, Image, SharedVariables, Variables};
use crate::context::Context;
use crate::handles::{self, Handle, Object};
use crate::module::function::Function;
use crate::module::reference::References;
use crate::settings::SETTINGS;

pub struct Module {
    pub handle: Handle,
    pub context: Arc<Context>,
    pub image: Arc<Image>,
    /// Only the library may unload it.
    pub of_library: bool,
    pub variables: Arc<Variables>,
    pub references: References,
    /// By kernel index.
    functions: Mutex<HashMap<usize, Arc<Function>>>,
}

impl Object for Module {
    type Opaque = CUmod_st;

    fn check(&self) -> Result {
        self.context.check()
    }
}

impl Module {
    pub fn load(context: &Arc<Context>, image: Image) -> Result<Arc<Self>> {
        let shared = SharedVariables::new(&image, context.backend)?;
        Self::new(context, Arc::new(image), shared, false)
    }

    pub fn new(
        context: &Arc<Context>,
        image: Arc<Image>,
        shared: Arc<SharedVariables>,
        of_library: bool,
    ) -> Result<Arc<Self>> {
        let variables = Arc::new(Variables::new(&image, shared, context)?);
        Ok(handles::insert_with(Some(context.id), |handle| {
            let (context, functions) = (context.clone(), Mutex::default());
            let references = References::default();
            Arc::new(Self { handle, context, image, of_library, variables, references, functions })
        }))
    }

    pub fn function(&self, index: usize) -> Result<Arc<Function>> {
        let function = self.listed_function(index)?;
        function.loaded.store(true, Ordering::Relaxed);
        Ok(function)
    }

    /// A function that does not yet count as loaded.
    pub fn listed_function(&self, index: usize) -> Result<Arc<Function>> {
        let mut functions = self.functions.lock();
        if let Some(function) = functions.get(&index) {
            return Ok(function.clone());
        }
        let code = self.image.code(index, self.context.device())?;
        let function = handles::insert_with(Some(self.context.id), |handle| {
            Arc::new(Function {
                kernel: Default::default(),
                handle,
                module: self.handle,
                context: self.context.clone(),
                code,
                variables: self.variables.clone(),
                legacy: Mutex::default(),
                overrides: AttributeOverrides::default(),
                loaded: SETTINGS.eager_loading.into(),
            })
        });
        functions.insert(index, function.clone());
        Ok(function)
    }

    /// The address and size of a variable.
    pub fn global(&self, name: &str) -> Result<(u64, usize)> {
        self.variables.find(&self.image, name)
    }

    /// Waits for the work that may use the module's code and variables, then drops its handles.
    pub fn unload(&self) -> Result {
        self.context.drain()?;
        handles::remove::<Self>(self.handle)?;
        self.references.clear();
        for function in std::mem::take(&mut *self.functions.lock()).values() {
            handles::remove::<Function>(function.handle)?;
        }
        Ok(())
    }
}
