//! Texture and surface objects.

use super::prelude::*;
use crate::invalid_value;
use crate::texture::{Description, Resource, Textures};

fn read_resource(resource: &CUDA_RESOURCE_DESC) -> Result<Resource> {
    require!(resource.flags == 0)?;
    // SAFETY: each member of the union is plain numbers, and only the tagged one is used.
    let (array, mipmap, linear, rows) = unsafe {
        (resource.res.array, resource.res.mipmap, resource.res.linear, resource.res.pitch2D)
    };
    Ok(match resource.resType {
        CU_RESOURCE_TYPE_ARRAY => Resource::Array(array.hArray.into()),
        CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => Resource::Mipmap(mipmap.hMipmappedArray.into()),
        CU_RESOURCE_TYPE_LINEAR => Resource::Linear {
            address: linear.devPtr,
            format: (linear.format, linear.numChannels),
            bytes: linear.sizeInBytes,
        },
        CU_RESOURCE_TYPE_PITCH2D => Resource::Pitched {
            address: rows.devPtr,
            format: (rows.format, rows.numChannels),
            sizes: [rows.width, rows.height],
            pitch: rows.pitchInBytes,
        },
        _ => return Err(invalid_value()),
    })
}

fn write_resource(resource: Resource) -> CUDA_RESOURCE_DESC {
    let mut written = CUDA_RESOURCE_DESC::default();
    let res = &mut written.res;
    written.resType = match resource {
        Resource::Array(handle) => {
            res.array.hArray = handle.raw();
            CU_RESOURCE_TYPE_ARRAY
        }
        Resource::Mipmap(handle) => {
            res.mipmap.hMipmappedArray = handle.raw();
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY
        }
        Resource::Linear { address, format, bytes } => {
            (res.linear.devPtr, res.linear.sizeInBytes) = (address, bytes);
            (res.linear.format, res.linear.numChannels) = format;
            CU_RESOURCE_TYPE_LINEAR
        }
        Resource::Pitched { address, format, sizes, pitch } => {
            (res.pitch2D.devPtr, res.pitch2D.pitchInBytes) = (address, pitch);
            (res.pitch2D.format, res.pitch2D.numChannels) = format;
            [res.pitch2D.width, res.pitch2D.height] = sizes;
            CU_RESOURCE_TYPE_PITCH2D
        }
    };
    written
}

fn create(object: Out<u64>, description: Description) -> Result {
    let context = Context::current()?;
    object.set(context.part::<Textures>().create(&context, description)?)
}

fn description(object: u64) -> Result<Description> {
    Context::current()?.part::<Textures>().description(object)
}

pub unsafe fn cuTexObjectCreate(
    texture: Out<CUtexObject>,
    resource: &CUDA_RESOURCE_DESC,
    sampler: &CUDA_TEXTURE_DESC,
    view: Array<CUDA_RESOURCE_VIEW_DESC>,
) -> Result {
    // SAFETY: the program passes one view or none.
    let view = unsafe { view.read(usize::from(!view.is_null())) }?.first().copied();
    let resource = read_resource(resource)?;
    create(texture, Description { resource, sampler: *sampler, view, is_surface: false })
}

pub fn cuSurfObjectCreate(surface: Out<CUsurfObject>, resource: &CUDA_RESOURCE_DESC) -> Result {
    match read_resource(resource)? {
        Resource::Array(array) => create(surface, Description::of_surface(array)),
        _ => Err(invalid_value()),
    }
}

pub fn cuTexObjectDestroy(texture: CUtexObject) -> Result {
    Context::current()?.part::<Textures>().destroy(texture);
    Ok(())
}

pub fn cuTexObjectGetResourceDesc(out: Out<CUDA_RESOURCE_DESC>, texture: CUtexObject) -> Result {
    out.set(write_resource(description(texture)?.resource))
}

pub use cuTexObjectDestroy as cuSurfObjectDestroy;
pub use cuTexObjectGetResourceDesc as cuSurfObjectGetResourceDesc;

/// NVIDIA's driver does not give the border colour back.
pub fn cuTexObjectGetTextureDesc(sampler: Out<CUDA_TEXTURE_DESC>, texture: CUtexObject) -> Result {
    sampler.set(CUDA_TEXTURE_DESC { borderColor: [0.0; 4], ..description(texture)?.sampler })
}

pub fn cuTexObjectGetResourceViewDesc(
    view: Out<CUDA_RESOURCE_VIEW_DESC>,
    texture: CUtexObject,
) -> Result {
    view.set(description(texture)?.view.unwrap_or_default())
}
