//! Libraries: images that belong to no context, and become a module in each one that uses them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use ext::cuda::*;
use parking_lot::Mutex;

use super::Module;
use super::function::Function;
use crate::Result;
use crate::code::{Image, JitKernel, SharedVariables};
use crate::context::{Context, current};
use crate::device::Device;
use crate::handles::{self, Handle, Object};

pub struct Library {
    pub handle: Handle,
    pub image: Arc<Image>,
    shared: Mutex<Option<Arc<SharedVariables>>>,
    /// A module goes with its context, and is made again on demand.
    modules: Mutex<Vec<Weak<Module>>>,
    /// By kernel index.
    kernels: Mutex<HashMap<usize, Handle>>,
}

impl Object for Library {
    type Opaque = CUlib_st;
}

pub struct Kernel {
    pub library: Arc<Library>,
    index: usize,
}

impl Object for Kernel {
    type Opaque = CUkern_st;
}

impl Library {
    pub fn load(image: Image) -> Arc<Self> {
        handles::insert_with(None, |handle| {
            let (shared, modules, kernels) = Default::default();
            Arc::new(Self { handle, image: Arc::new(image), shared, modules, kernels })
        })
    }

    fn shared_variables(&self, device: &'static Device) -> Result<Arc<SharedVariables>> {
        let mut shared = self.shared.lock();
        match &*shared {
            Some(variables) => Ok(variables.clone()),
            None => {
                Ok(shared.insert(SharedVariables::new(&self.image, device.backend()?)?).clone())
            }
        }
    }

    /// The address and size of a managed variable. This needs no context.
    pub fn managed(&self, name: &str) -> Result<(u64, usize)> {
        let device = current::slot().map(|slot| slot.device).or_else(|_| crate::device::get(0))?;
        self.shared_variables(device)?.find(&self.image, name)
    }

    pub fn module(&self, context: &Arc<Context>) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock();
        if let Some(module) =
            modules.iter().filter_map(Weak::upgrade).find(|it| it.context.id == context.id)
        {
            return Ok(module);
        }
        let shared = self.shared_variables(context.device())?;
        let module = Module::new(context, self.image.clone(), shared, true)?;
        modules.retain(|module| module.strong_count() > 0);
        modules.push(Arc::downgrade(&module));
        Ok(module)
    }

    pub fn kernel(self: &Arc<Self>, index: usize) -> CUkernel {
        let register =
            || handles::insert(None, Arc::new(Kernel { library: self.clone(), index })).into();
        self.kernels.lock().entry(index).or_insert_with(register).raw()
    }

    pub fn unload(&self) -> Result {
        let modules: Vec<Arc<Module>> =
            self.modules.lock().iter().filter_map(Weak::upgrade).collect();
        modules.iter().try_for_each(|module| module.unload())?;
        handles::remove::<Self>(self.handle)?;
        for handle in std::mem::take(&mut *self.kernels.lock()).into_values() {
            handles::remove::<Kernel>(handle)?;
        }
        Ok(())
    }
}

impl Kernel {
    pub fn function(&self, context: &Arc<Context>) -> Result<Arc<Function>> {
        let function = self.library.module(context)?.function(self.index)?;
        function.kernel.get_or_init(|| self.library.kernel(self.index).into());
        Ok(function)
    }

    pub fn code(&self, device: &'static Device) -> Result<Arc<JitKernel>> {
        self.library.image.code(self.index, device)
    }

    /// For the facts that are the same on every device.
    pub fn any_code(&self) -> Result<Arc<JitKernel>> {
        self.code(crate::device::get(0)?)
    }
}
