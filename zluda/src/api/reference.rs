//! Texture and surface references, which objects have replaced.

use ptx::Opaque;

use super::prelude::*;
use crate::invalid_value;
use crate::module::Module;
use crate::module::function::Function;
use crate::module::reference::{SurfaceReference, TextureReference};
use crate::texture::{self, Format, Mipmap, Resource, TEXTURE_ALIGNMENT};

type Texture = Arc<TextureReference>;

pub fn cuModuleGetTexRef(texture: Out<CUtexref>, module: Arc<Module>, name: &str) -> Result {
    texture.set(module.references.find(&module, name, Opaque::Texture)?.raw())
}

pub fn cuModuleGetSurfRef(surface: Out<CUsurfref>, module: Arc<Module>, name: &str) -> Result {
    surface.set(module.references.find(&module, name, Opaque::Surface)?.raw())
}

pub fn cuTexRefCreate(texture: Out<CUtexref>) -> Result {
    let context = Context::current()?;
    texture.set(handles::insert(Some(context.id), Texture::default()))
}

/// One in a module lasts as long as the module.
pub fn cuTexRefDestroy(texture: CUtexref) -> Result {
    if !handles::get::<TextureReference>(texture.into())?.is_in_module() {
        handles::remove::<TextureReference>(texture.into())?;
    }
    Ok(())
}

/// A kernel reaches all the references of its module anyway.
pub fn cuParamSetTexRef(_: Arc<Function>, unit: c_int, _: Texture) -> Result {
    require!(unit == CU_PARAM_TR_DEFAULT)
}

fn bind_array(texture: &Texture, resource: Resource, first: &texture::Array, flags: u32) -> Result {
    require!(flags & !CU_TRSA_OVERRIDE_FORMAT == 0)?;
    let format = (first.shape.Format, first.shape.NumChannels);
    texture.change(|it| (it.resource, it.format) = (Some(resource), format))
}

pub fn cuTexRefSetArray(texture: Texture, array: CUarray, flags: c_uint) -> Result {
    bind_array(&texture, Resource::Array(array.into()), &*handles::get(array.into())?, flags)
}

pub fn cuTexRefSetMipmappedArray(
    texture: Texture,
    mipmap: CUmipmappedArray,
    flags: c_uint,
) -> Result {
    let levels = &handles::get::<Mipmap>(mipmap.into())?.levels;
    bind_array(&texture, Resource::Mipmap(mipmap.into()), &levels[0].1, flags)
}

/// Binds from the aligned address below, and tells the program how far below that is.
pub fn cuTexRefSetAddress_v2(
    offset: Option<Out<usize>>,
    texture: Texture,
    address: CUdeviceptr,
    bytes: usize,
) -> Result {
    let excess = address % TEXTURE_ALIGNMENT;
    require!(excess == 0 || offset.is_some())?;
    let (address, bytes) = (address - excess, bytes.saturating_add(excess as usize));
    texture.change(|it| {
        it.resource = Some(Resource::Linear { address, format: it.format, bytes });
    })?;
    Out::set_optional(offset, excess as usize)
}

pub fn cuTexRefSetAddress2D_v3(
    texture: Texture,
    rows: &CUDA_ARRAY_DESCRIPTOR,
    address: CUdeviceptr,
    pitch: usize,
) -> Result {
    let (format, sizes) = ((rows.Format, rows.NumChannels), [rows.Width, rows.Height]);
    let resource = Resource::Pitched { address, format, sizes, pitch };
    texture.change(|it| (it.resource, it.format) = (Some(resource), format))
}

pub use cuTexRefSetAddress2D_v3 as cuTexRefSetAddress2D_v2;

pub fn cuTexRefGetArray(array: Out<CUarray>, texture: Texture) -> Result {
    match texture.settings().resource {
        Some(Resource::Array(handle)) => array.set(handle.raw()),
        _ => Err(invalid_value()),
    }
}

pub fn cuTexRefGetMipmappedArray(mipmap: Out<CUmipmappedArray>, texture: Texture) -> Result {
    match texture.settings().resource {
        Some(Resource::Mipmap(handle)) => mipmap.set(handle.raw()),
        _ => Err(invalid_value()),
    }
}

pub fn cuTexRefGetAddress_v2(start: Option<Out<CUdeviceptr>>, texture: Texture) -> Result {
    match texture.settings().resource {
        Some(Resource::Linear { address, .. } | Resource::Pitched { address, .. }) => {
            Out::set_optional(start, address)
        }
        _ => Err(invalid_value()),
    }
}

pub fn cuTexRefSetFormat(texture: Texture, format: CUarray_format, channels: c_int) -> Result {
    Format::new(format, channels as c_uint)?;
    texture.change(|it| it.format = (format, channels as c_uint))
}

pub fn cuTexRefGetFormat(
    format: Option<Out<CUarray_format>>,
    channels: Option<Out<c_int>>,
    texture: Texture,
) -> Result {
    let settings = texture.settings();
    Out::set_optional(format, settings.format.0)?;
    Out::set_optional(channels, settings.format.1 as c_int)
}

pub fn cuTexRefSetAddressMode(texture: Texture, axis: c_int, mode: CUaddress_mode) -> Result {
    require!((0..3).contains(&axis))?;
    texture.change(|it| it.sampler.addressMode[axis as usize] = mode)
}

pub fn cuTexRefGetAddressMode(mode: Out<CUaddress_mode>, texture: Texture, axis: c_int) -> Result {
    require!((0..3).contains(&axis))?;
    mode.set(texture.settings().sampler.addressMode[axis as usize])
}

macro_rules! sampler_fields {
    ($($setter:ident, $getter:ident: $field:ident, $type:ty;)*) => {$(
        pub fn $setter(texture: Texture, value: $type) -> Result {
            texture.change(|it| it.sampler.$field = value)
        }

        pub fn $getter(value: Out<$type>, texture: Texture) -> Result {
            value.set(texture.settings().sampler.$field)
        }
    )*};
}

sampler_fields! {
    cuTexRefSetFilterMode, cuTexRefGetFilterMode: filterMode, CUfilter_mode;
    cuTexRefSetMipmapFilterMode, cuTexRefGetMipmapFilterMode: mipmapFilterMode, CUfilter_mode;
    cuTexRefSetMipmapLevelBias, cuTexRefGetMipmapLevelBias: mipmapLevelBias, f32;
    cuTexRefSetFlags, cuTexRefGetFlags: flags, c_uint;
}

pub fn cuTexRefSetMaxAnisotropy(texture: Texture, most: c_uint) -> Result {
    texture.change(|it| it.sampler.maxAnisotropy = most)
}

pub fn cuTexRefGetMaxAnisotropy(most: Out<c_int>, texture: Texture) -> Result {
    most.set(texture.settings().sampler.maxAnisotropy as c_int)
}

pub fn cuTexRefSetMipmapLevelClamp(texture: Texture, lowest: f32, highest: f32) -> Result {
    texture.change(|it| {
        (it.sampler.minMipmapLevelClamp, it.sampler.maxMipmapLevelClamp) = (lowest, highest);
    })
}

pub fn cuTexRefGetMipmapLevelClamp(
    lowest: Out<f32>,
    highest: Out<f32>,
    texture: Texture,
) -> Result {
    let sampler = texture.settings().sampler;
    lowest.set(sampler.minMipmapLevelClamp)?;
    highest.set(sampler.maxMipmapLevelClamp)
}

pub unsafe fn cuTexRefSetBorderColor(texture: Texture, colour: Array<f32>) -> Result {
    // SAFETY: a colour has four components.
    let colour = unsafe { colour.read(4) }?;
    texture.change(|it| it.sampler.borderColor.copy_from_slice(colour))
}

pub unsafe fn cuTexRefGetBorderColor(colour: Array<f32>, texture: Texture) -> Result {
    // SAFETY: a colour has four components.
    unsafe { colour.fill(4, texture.settings().sampler.borderColor) }
}

pub fn cuSurfRefSetArray(surface: Arc<SurfaceReference>, array: CUarray, flags: c_uint) -> Result {
    let shape = handles::get::<texture::Array>(array.into())?.shape;
    require!(flags == 0 && shape.Flags & CUDA_ARRAY3D_SURFACE_LDST != 0)?;
    surface.bind(array.into())
}

pub fn cuSurfRefGetArray(array: Out<CUarray>, surface: Arc<SurfaceReference>) -> Result {
    array.set(surface.array().ok_or_else(|| invalid_value())?.raw())
}
