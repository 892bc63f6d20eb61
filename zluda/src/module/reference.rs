//! Texture and surface references: variables of a module that hold the handle of a hidden object.

use std::collections::HashMap;
use std::sync::Arc;

use ext::cuda::*;
use parking_lot::Mutex;
use ptx::Opaque;

use super::Module;
use crate::code::Variables;
use crate::context::Context;
use crate::handles::{self, Handle, Object};
use crate::texture::description::FLAGS;
use crate::texture::{Description, Resource, Textures};
use crate::{Result, require};

/// A reference's place in its module's memory.
struct Variable {
    context: Arc<Context>,
    address: u64,
    _memory: Arc<Variables>,
    /// The object that it holds, or 0.
    object: Mutex<u64>,
}

impl Variable {
    /// Launches that are queued keep the earlier binding, so this waits for them.
    fn bind(&self, description: Option<Description>) -> Result {
        let (context, textures) = (&self.context, self.context.part::<Textures>());
        let handle = description.map_or(Ok(0), |it| textures.create(context, it))?;
        context.drain()?;
        let mut object = self.object.lock();
        context.backend.upload(self.address, &handle.to_le_bytes())?;
        textures.destroy(std::mem::replace(&mut object, handle));
        Ok(())
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        self.context.part::<Textures>().destroy(*self.object.get_mut());
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub resource: Option<Resource>,
    /// It applies to linear memory, also after that is bound.
    pub format: (CUarray_format, c_uint),
    pub sampler: CUDA_TEXTURE_DESC,
}

impl Default for Settings {
    fn default() -> Self {
        let modes = [CU_TR_ADDRESS_MODE_CLAMP; 3];
        let sampler = CUDA_TEXTURE_DESC { addressMode: modes, ..Default::default() };
        Self { resource: None, format: (CU_AD_FORMAT_FLOAT, 1), sampler }
    }
}

impl Settings {
    fn description(&self) -> Option<Description> {
        let resource = self.resource.filter(|it| !it.is_null())?;
        // NVIDIA's driver takes any number for these.
        let mut sampler = self.sampler;
        sampler.addressMode.iter_mut().for_each(|mode| mode.0 &= 3);
        sampler.filterMode.0 &= 1;
        sampler.mipmapFilterMode.0 &= 1;
        Some(Description { resource, sampler, view: None, is_surface: false })
    }
}

#[derive(Default)]
pub struct TextureReference {
    /// `cuTexRefCreate` makes references that no kernel can name.
    variable: Option<Variable>,
    settings: Mutex<Settings>,
}

impl Object for TextureReference {
    type Opaque = CUtexref_st;
}

impl TextureReference {
    pub fn is_in_module(&self) -> bool {
        self.variable.is_some()
    }

    pub fn settings(&self) -> Settings {
        *self.settings.lock()
    }

    /// Changes nothing if the new settings are wrong.
    pub fn change(&self, change: impl FnOnce(&mut Settings)) -> Result {
        let mut settings = self.settings();
        // Programs free an array and then change its reference, on their way to binding another.
        settings.resource = settings.resource.filter(Resource::exists);
        change(&mut settings);
        require!(settings.sampler.flags & !FLAGS == 0)?;
        if let Some(Resource::Linear { format, .. } | Resource::Pitched { format, .. }) =
            &mut settings.resource
        {
            *format = settings.format;
        }
        self.variable.as_ref().map_or(Ok(()), |variable| variable.bind(settings.description()))?;
        *self.settings.lock() = settings;
        Ok(())
    }
}

pub struct SurfaceReference {
    variable: Variable,
    array: Mutex<Option<Handle>>,
}

impl Object for SurfaceReference {
    type Opaque = CUsurfref_st;
}

impl SurfaceReference {
    pub fn array(&self) -> Option<Handle> {
        *self.array.lock()
    }

    pub fn bind(&self, array: Handle) -> Result {
        self.variable.bind(Some(Description::of_surface(array)))?;
        *self.array.lock() = Some(array);
        Ok(())
    }
}

/// The references of a module that the program has asked for, by address.
#[derive(Default)]
pub struct References(Mutex<HashMap<u64, Handle>>);

impl References {
    pub fn find(&self, module: &Module, name: &str, wanted: Opaque) -> Result<Handle> {
        let global = module.image.module()?.global(name).filter(|it| it.opaque == Some(wanted));
        let address =
            module.variables.addresses().device + global.ok_or(CUDA_ERROR_NOT_FOUND)?.offset;
        let register = || {
            let (context, _memory) = (module.context.clone(), module.variables.clone());
            let variable = Variable { context, address, _memory, object: Mutex::new(0) };
            let owner = Some(module.context.id);
            if wanted == Opaque::Surface {
                let reference = SurfaceReference { variable, array: Mutex::default() };
                return handles::insert(owner, Arc::new(reference)).into();
            }
            let reference = TextureReference { variable: Some(variable), ..Default::default() };
            handles::insert(owner, Arc::new(reference)).into()
        };
        Ok(*self.0.lock().entry(address).or_insert_with(register))
    }

    pub fn clear(&self) {
        for handle in std::mem::take(&mut *self.0.lock()).into_values() {
            // It is of one of the two kinds.
            let _ = handles::remove::<TextureReference>(handle);
            let _ = handles::remove::<SurfaceReference>(handle);
        }
    }
}
